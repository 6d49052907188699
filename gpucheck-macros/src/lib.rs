//! The procedural macros behind [gpucheck](https://docs.rs/gpucheck). Depend on that crate, which
//! re-exports and documents them.

mod attribute;
mod builder;
mod clues;
mod explicit;
mod fragments;
mod names;
mod site;
mod syntax;
#[cfg(test)]
mod tests;
mod text;

use proc_macro::TokenStream;

#[allow(missing_docs, reason = "rustdoc would add it to the text at the re-export")]
#[proc_macro_attribute]
pub fn gpu_checked(options: TokenStream, item: TokenStream) -> TokenStream {
    attribute::expand(options.into(), item.into()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn explicit(input: TokenStream) -> TokenStream {
    explicit::expand(input.into()).into()
}
