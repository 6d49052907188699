//! `#[gpu_checked]`.
//!
//! `items` finds the functions, `body` finds the calls and what becomes of their values, `wrap`
//! rewrites each call, and `frame` works out how the body around it can return.

mod body;
mod frame;
mod items;
mod known_macros;
mod options;
mod position;
mod wrap;

use crate::fragments::{self, Ungroup};
use options::Options;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit_mut::VisitMut;
use syn::{Error, Item};

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    match try_expand(options, item.clone()) {
        Ok(Some(rewritten)) => rewritten,
        Ok(None) => item,
        // The item stays, so that one mistake gives one error and editors keep working.
        Err(error) => {
            let error = error.into_compile_error();
            quote!(#item #error)
        }
    }
}

fn try_expand(options: TokenStream, item: TokenStream) -> syn::Result<Option<TokenStream>> {
    let options: Options = syn::parse2(options)?;
    let mut item: Item = syn::parse2(fragments::spell_out(item.clone()).unwrap_or(item))?;
    validate(&item)?;
    Ungroup.visit_item_mut(&mut item);
    Ok(items::rewrite(&mut item, &options).then(|| item.into_token_stream()))
}

fn validate(item: &Item) -> syn::Result<()> {
    const TARGETS: &str = "`#[gpu_checked]` goes on a function with a body, an impl block, a trait or an inline module";
    match item {
        Item::Fn(function) => function.sig.constness.map_or(Ok(()), |constness| {
            Err(Error::new_spanned(constness, "a `const fn` cannot call the GPU: remove `const` or `#[gpu_checked]`"))
        }),
        Item::Impl(_) | Item::Trait(_) | Item::Mod(syn::ItemMod { content: Some(_), .. }) => Ok(()),
        Item::Struct(item) => {
            Err(Error::new_spanned(item.struct_token, format!("{TARGETS}: put it on this type's `impl`")))
        }
        Item::Enum(item) => {
            Err(Error::new_spanned(item.enum_token, format!("{TARGETS}: put it on this type's `impl`")))
        }
        other => Err(Error::new_spanned(other, TARGETS)),
    }
}
