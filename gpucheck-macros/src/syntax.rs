//! Small questions about expressions, and small changes to them.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::{Attribute, Block, Expr, ExprMethodCall, Ident, Member, Path, Stmt, Token, UnOp};

/// A span at the user's token that still counts as macro output, so lints pass over it and its
/// variables cannot meet the user's.
pub fn generated_at(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}

pub fn last_name(path: &Path) -> Option<&Ident> {
    Some(&path.segments.last()?.ident)
}

pub fn is_named(path: &Path, name: &str) -> bool {
    last_name(path).is_some_and(|last| last == name)
}

/// Whether it is one of the tails that `#[cfg]` chooses between.
pub fn is_conditional(expr: &Expr) -> bool {
    let attributes = match expr {
        Expr::Block(expr) => &expr.attrs,
        Expr::Unsafe(expr) => &expr.attrs,
        Expr::Call(expr) => &expr.attrs,
        Expr::MethodCall(expr) => &expr.attrs,
        _ => return false,
    };
    attributes.iter().any(|attribute| attribute.path().is_ident("cfg"))
}

fn tail(block: &mut Block) -> Option<&mut Expr> {
    match block.stmts.last_mut()? {
        Stmt::Expr(tail, None) if !is_conditional(tail) => Some(tail),
        _ => None,
    }
}

pub fn is_result_call(call: &ExprMethodCall) -> bool {
    call.args.is_empty() && call.method == "result"
}

/// The expression that gives this one its value, inside parentheses, blocks and `unsafe`.
pub fn core_of(expr: &mut Expr) -> &mut Expr {
    let has_core = match expr {
        Expr::Paren(_) => true,
        Expr::Unsafe(inner) => tail(&mut inner.block).is_some(),
        Expr::Block(inner) => inner.label.is_none() && tail(&mut inner.block).is_some(),
        _ => false,
    };
    match (has_core, expr) {
        (true, Expr::Paren(inner)) => core_of(&mut inner.expr),
        (true, Expr::Unsafe(syn::ExprUnsafe { block, .. }) | Expr::Block(syn::ExprBlock { block, .. })) => {
            core_of(tail(block).expect("checked above"))
        }
        (_, expr) => expr,
    }
}

/// `core_of`, and then past a `.result()`.
pub fn call_in(value: &mut Expr) -> &mut Expr {
    let core = core_of(value);
    if !matches!(core, Expr::MethodCall(call) if is_result_call(call)) {
        return core;
    }
    let Expr::MethodCall(call) = core else { unreachable!() };
    core_of(&mut call.receiver)
}

/// The name that a call is known by: a function's, a method's, or that of a field holding a pointer.
pub fn callee_name(call: &Expr) -> Option<&Ident> {
    fn name_of(callee: &Expr) -> Option<&Ident> {
        match callee {
            Expr::Path(callee) => last_name(&callee.path),
            Expr::Paren(callee) => name_of(&callee.expr),
            Expr::Field(syn::ExprField { member: Member::Named(name), .. }) => Some(name),
            _ => None,
        }
    }
    match call {
        Expr::Call(call) => name_of(&call.func),
        Expr::MethodCall(call) => Some(&call.method),
        _ => None,
    }
}

/// Where a call is said to stand: at a method's name, or at the start of anything else.
pub fn callee_span(call: &Expr) -> Span {
    match call {
        Expr::MethodCall(call) => call.method.span(),
        Expr::Call(call) => callee_span(&call.func),
        Expr::Path(callee) if callee.qself.is_none() && callee.path.leading_colon.is_none() => {
            callee.path.segments[0].ident.span()
        }
        other => other.to_token_stream().into_iter().next().map_or_else(Span::call_site, |first| first.span()),
    }
}

/// The span of an expression's first token, which is the user's own.
pub fn first_span(expr: &Expr) -> Span {
    match expr {
        Expr::MethodCall(call) => first_span(&call.receiver),
        Expr::Try(tried) => first_span(&tried.expr),
        other => callee_span(other),
    }
}

pub fn arguments(call: &mut Expr) -> Option<&mut Punctuated<Expr, Token![,]>> {
    match call {
        Expr::Call(call) => Some(&mut call.args),
        Expr::MethodCall(call) => Some(&mut call.args),
        _ => None,
    }
}

/// A `#[cfg]` on a call must govern whatever replaces it.
pub fn take_attributes(call: &mut Expr) -> Vec<Attribute> {
    match call {
        Expr::Call(call) => std::mem::take(&mut call.attrs),
        Expr::MethodCall(call) => std::mem::take(&mut call.attrs),
        _ => Vec::new(),
    }
}

/// The printer takes the result for one unit, so `wrap` must give a call or parentheses.
pub fn replace(expr: &mut Expr, wrap: impl FnOnce(&Expr) -> TokenStream) {
    *expr = Expr::Verbatim(wrap(expr));
}

/// Whether borrowing it a second time neither moves nor changes anything.
pub fn is_simple_place(expr: &Expr) -> bool {
    is_place(expr, false)
}

/// An index by a variable moves it unless it is `Copy`. That is taken on trust only before a method
/// whose name no slice or map would have.
pub fn has_simple_receiver(call: &ExprMethodCall) -> bool {
    is_place(&call.receiver, call.method == "synchronize" || call.method.to_string().contains('_'))
}

fn is_place(expr: &Expr, trusts_index: bool) -> bool {
    match expr {
        // A unit struct or a variant is made anew at each mention. A static is in capitals.
        Expr::Path(place) => last_name(&place.path).map(ToString::to_string).is_some_and(|name| {
            !name.starts_with(char::is_uppercase) || (name.len() > 1 && !name.contains(char::is_lowercase))
        }),
        Expr::Field(place) => is_place(&place.base, trusts_index),
        Expr::Paren(place) => is_place(&place.expr, trusts_index),
        Expr::Unary(place) => matches!(place.op, UnOp::Deref(_)) && is_place(&place.expr, trusts_index),
        Expr::Index(place) => {
            let is_simple_index = match &*place.index {
                Expr::Lit(_) => true,
                Expr::Reference(key) => key.mutability.is_none() && is_simple_place(&key.expr),
                Expr::Cast(number) => is_simple_place(&number.expr),
                variable => trusts_index && is_simple_place(variable),
            };
            is_simple_index && is_place(&place.expr, trusts_index)
        }
        _ => false,
    }
}

/// Whether it is a temporary, which can be moved through a binding.
pub fn is_temporary(expr: &Expr) -> bool {
    match expr {
        Expr::Paren(inner) => is_temporary(&inner.expr),
        // A call that has been rewritten.
        Expr::Verbatim(_) => true,
        other => matches!(
            other,
            Expr::Call(_) | Expr::MethodCall(_) | Expr::Try(_) | Expr::Await(_) | Expr::Unsafe(_) | Expr::Reference(_)
        ),
    }
}

pub fn has_ident(tokens: TokenStream, name: &str) -> bool {
    tokens.into_iter().any(|token| match token {
        proc_macro2::TokenTree::Ident(ident) => ident == name,
        proc_macro2::TokenTree::Group(group) => has_ident(group.stream(), name),
        _ => false,
    })
}
