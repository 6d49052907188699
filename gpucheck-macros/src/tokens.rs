//! Small tools for writing code among the user's.

use proc_macro2::{Ident, Span, TokenStream};
use std::fmt::Debug;
use syn::{Block, Expr, Item, Stmt};

/// A span at the user's token that still counts as macro output, so lints pass over it and its
/// variables cannot meet the user's.
pub fn generated_at(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}

/// The name of one of gpucheck-syntax's flags, which the runtime crate re-exports.
pub fn variant(flag: impl Debug, span: Span) -> Ident {
    Ident::new(&format!("{flag:?}"), span)
}

/// The printer takes the result for one unit, so `wrap` must give a call or parentheses.
pub fn replace(expr: &mut Expr, wrap: impl FnOnce(&Expr) -> TokenStream) {
    *expr = Expr::Verbatim(wrap(expr));
}

pub fn statements(tokens: TokenStream) -> Stmt {
    Stmt::Item(Item::Verbatim(tokens))
}

pub fn prepend(block: &mut Block, tokens: TokenStream) {
    block.stmts.insert(0, statements(tokens));
}
