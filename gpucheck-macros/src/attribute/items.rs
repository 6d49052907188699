//! Finds the functions inside an item.

use super::body;
use super::options::Options;
use crate::syntax;
use proc_macro2::TokenStream;
use syn::punctuated::Punctuated;
use syn::{
    Attribute, Block, ImplItem, Item, ItemImpl, ItemMod, ItemTrait, Meta, ReturnType, Signature, Token, TraitItem,
    parse_quote,
};

/// Says whether anything changed.
pub fn rewrite(item: &mut Item, options: &Options) -> bool {
    if let Item::Impl(ItemImpl { attrs, .. }) | Item::Trait(ItemTrait { attrs, .. }) | Item::Mod(ItemMod { attrs, .. }) =
        item
        && hand_on(attrs, options)
    {
        return true;
    }
    let inner = options.inherited();
    let mut changed = false;
    match item {
        Item::Fn(function) => {
            changed = rewrite_function(&mut function.attrs, &function.sig, &mut function.block, options, None)
        }
        Item::Impl(block) => {
            let is_drop = block.trait_.as_ref().is_some_and(|(path, _)| syntax::is_named(path, "Drop"));
            for item in &mut block.items {
                if let ImplItem::Fn(method) = item {
                    // An option on `impl Drop` can be meant for nothing but `drop`.
                    let options = if is_drop { options } else { &inner };
                    changed |=
                        rewrite_function(&mut method.attrs, &method.sig, &mut method.block, options, Some(is_drop));
                }
            }
        }
        Item::Trait(definition) => {
            for item in &mut definition.items {
                if let TraitItem::Fn(syn::TraitItemFn { attrs, sig, default: Some(block), .. }) = item {
                    changed |= rewrite_function(attrs, sig, block, &inner, Some(false));
                }
            }
        }
        Item::Mod(module) => {
            for item in module.content.iter_mut().flat_map(|(_, items)| items) {
                changed |= rewrite(item, &inner);
            }
        }
        _ => {}
    }
    changed
}

/// `is_drop` is `None` where the impl block cannot be seen.
fn rewrite_function(
    attributes: &mut Vec<Attribute>,
    signature: &Signature,
    block: &mut Block,
    options: &Options,
    is_drop: Option<bool>,
) -> bool {
    let looks_like_drop = || {
        signature.ident == "drop"
            && signature.receiver().is_some()
            && signature.inputs.len() == 1
            && matches!(signature.output, ReturnType::Default)
    };
    hand_on(attributes, options)
        || (signature.constness.is_none()
            && body::rewrite(signature, block, options, is_drop.unwrap_or_else(looks_like_drop)))
}

/// If the item has an attribute of its own, leaves the work to it and passes it these options.
fn hand_on(attributes: &mut Vec<Attribute>, options: &Options) -> bool {
    for attribute in attributes.iter_mut() {
        if merge(&mut attribute.meta, options) {
            return true;
        }
        if attribute.path().is_ident("cfg_attr")
            && let Ok(mut parts) = attribute.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)
            && parts.iter_mut().skip(1).any(|part| merge(part, options))
        {
            attribute.meta = parse_quote!(cfg_attr(#parts));
            let (condition, root, outer) = (&parts[0], options.root(), options.around(&TokenStream::new()));
            attributes.push(parse_quote!(#[cfg_attr(not(#condition), #root::gpu_checked(#outer))]));
            return true;
        }
    }
    false
}

fn merge(meta: &mut Meta, options: &Options) -> bool {
    let own = match &meta {
        _ if !syntax::is_named(meta.path(), "gpu_checked") => return false,
        Meta::List(list) => list.tokens.clone(),
        Meta::Path(_) => TokenStream::new(),
        Meta::NameValue(_) => return true,
    };
    let (path, merged) = (meta.path(), options.around(&own));
    *meta = parse_quote!(#path(#merged));
    true
}
