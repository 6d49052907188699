//! Macros whose arguments are known to be ordinary expressions. All others are left alone.

use super::body::Body;
use super::position::{Fate, Position};
use crate::fragments::Ungroup;
use crate::syntax;
use crate::{explicit, text};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::visit_mut::VisitMut;
use syn::{Expr, Macro, Token};

const LISTS: &str = "\
    assert assert_eq assert_ne debug_assert debug_assert_eq debug_assert_ne print println eprint eprintln format format_args \
    write writeln panic unreachable todo unimplemented vec anyhow bail ensure error warn info debug trace";

pub fn rewrite(body: &mut Body<'_>, invocation: &mut Macro) {
    let Some(name) = syntax::last_name(&invocation.path).map(ToString::to_string) else { return };
    let tokens = invocation.tokens.clone();
    let before = body.changes;
    let rewritten = if explicit::MACROS.contains(&&*name) {
        rewrite_explicit(body, tokens)
    } else if name == "matches" {
        rewrite_matches(body, tokens)
    } else if LISTS.split_whitespace().any(|known| known == name) {
        rewrite_list(body, &name, tokens)
    } else {
        None
    };
    if let Some(rewritten) = rewritten.filter(|_| body.changes > before) {
        invocation.tokens = rewritten;
    }
}

fn first_expression(tokens: TokenStream) -> Option<(Expr, TokenStream)> {
    let (mut first, rest) = (|input: ParseStream<'_>| Ok((input.parse()?, input.parse()?))).parse2(tokens).ok()?;
    Ungroup.visit_expr_mut(&mut first);
    Some((first, rest))
}

/// The macro checks its own call. Calls nested in that one are the attribute's.
fn rewrite_explicit(body: &mut Body<'_>, tokens: TokenStream) -> Option<TokenStream> {
    let (mut value, rest) = first_expression(tokens)?;
    let mut as_written = value.clone();
    let (before, no_sync) = (body.changes, body.options.no_sync);
    body.expression(&mut value, Position::of(Fate::Checked));
    body.changes += usize::from(no_sync);
    (body.changes > before).then(|| {
        let (support, text) = (&body.support, text::of(syntax::call_in(&mut as_written)));
        quote_spanned!(Span::mixed_site()=> #support::hinted!(#text, #no_sync, #value) #rest)
    })
}

fn rewrite_matches(body: &mut Body<'_>, tokens: TokenStream) -> Option<TokenStream> {
    let (mut value, rest) = first_expression(tokens)?;
    body.expression(&mut value, Position::HANDLED);
    let split = |input: ParseStream<'_>| {
        let head: (Token![,], _, Token![if]) =
            (input.parse()?, syn::Pat::parse_multi_with_leading_vert(input)?, input.parse()?);
        Ok((head, input.parse()?))
    };
    let guarded = split.parse2(rest.clone()).ok().and_then(|((comma, pattern, keyword), guard)| {
        let (mut guard, rest) = first_expression(guard)?;
        body.expression(&mut guard, Position::HANDLED);
        Some(quote!(#comma #pattern #keyword #guard #rest))
    });
    let rest = guarded.unwrap_or(rest);
    Some(quote!(#value #rest))
}

fn rewrite_list(body: &mut Body<'_>, name: &str, tokens: TokenStream) -> Option<TokenStream> {
    let Ok(mut arguments) = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(tokens.clone()) else {
        // `vec![element; count]`
        let (mut element, rest) = first_expression(tokens).filter(|_| name == "vec")?;
        let (semicolon, mut count) =
            (|input: ParseStream<'_>| Ok((input.parse::<Token![;]>()?, input.parse()?))).parse2(rest).ok()?;
        Ungroup.visit_expr_mut(&mut count);
        body.visit_expr_mut(&mut element);
        body.visit_expr_mut(&mut count);
        return Some(quote!(#element #semicolon #count));
    };
    // With no message, these print their condition, which must stay the user's.
    let message = match (name, arguments.first()) {
        ("assert" | "debug_assert", Some(condition)) if arguments.len() == 1 => {
            Some(format!("assertion failed: {}", text::of(condition)))
        }
        ("ensure", Some(_)) if arguments.len() == 1 => return None,
        _ => None,
    };
    for argument in &mut arguments {
        Ungroup.visit_expr_mut(argument);
        body.visit_expr_mut(argument);
    }
    Some(match (message, arguments.first()) {
        (Some(message), Some(condition)) => {
            let message = message.replace('{', "{{").replace('}', "}}");
            quote!(#condition, #message)
        }
        _ => arguments.into_token_stream(),
    })
}
