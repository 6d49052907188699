//! The procedural macros behind [gpucheck](https://docs.rs/gpucheck). Depend on that crate, which
//! re-exports and documents them.
//!
//! gpucheck-syntax finds the calls, and this crate writes the code around them. The runtime crate's
//! `support` module opens with a worked expansion, and the traps that shape it.

mod attribute;
mod builder;
mod explicit;
mod kernel;
mod receiver;
mod record;
mod site;
#[cfg(test)]
mod snapshots;
mod statuses;
mod tokens;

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

#[doc(hidden)]
#[proc_macro]
pub fn kernel(input: TokenStream) -> TokenStream {
    kernel::expand(input.into()).into()
}
