//! `#[gpu_checked]`: parses and validates the item, and has gpucheck-syntax walk it with a `Rewriter`.

mod body;
mod call;
mod nested;
mod rewriter;

use gpucheck_syntax::fragments::{self, Ungroup};
use gpucheck_syntax::{depth, walk, Options};
use proc_macro2::TokenStream;
use quote::{quote, ToTokens};
use rewriter::Rewriter;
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

/// `None` if there is nothing to check.
fn try_expand(options: TokenStream, item: TokenStream) -> syn::Result<Option<TokenStream>> {
    let options: Options = syn::parse2(options)?;
    depth::check(item.clone())?;
    let mut item: Item = syn::parse2(fragments::spell_out(item.clone()).unwrap_or(item))?;
    validate(&item)?;
    Ungroup.visit_item_mut(&mut item);
    let mut rewriter = Rewriter::default();
    walk::item(&mut item, &options, &mut rewriter);
    Ok(rewriter.has_changed.then(|| item.into_token_stream()))
}

fn validate(item: &Item) -> syn::Result<()> {
    const TARGETS: &str = "`#[gpu_checked]` goes on a function with a body, an impl block, a trait or an inline module";
    match item {
        Item::Fn(function) => function.sig.constness.map_or(Ok(()), |constness| {
            Err(Error::new_spanned(constness, "a `const fn` cannot call the GPU: remove `const` or `#[gpu_checked]`"))
        }),
        Item::Static(_) | Item::Const(_) => Ok(()),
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
