//! Small tools for writing code among the user's.

use gpucheck_syntax::Options;
use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{quote_spanned, ToTokens};
use syn::{Block, Expr, Item, Stmt, Token};

/// The name that each rewritten function imports `gpucheck::__private` under.
pub const SUPPORT: &str = "__gpucheck";

/// The path of `gpucheck::__private`. It is no `TokenStream`, since each use of one is a round trip to the compiler.
pub struct Support {
    /// `$crate`, in a macro that has that.
    root: Option<TokenTree>,
    name: Ident,
}

impl Support {
    pub fn imported(span: Span) -> Self {
        Self { root: None, name: Ident::new(SUPPORT, span) }
    }

    pub fn of_crate(root: TokenTree, span: Span) -> Self {
        Self { root: Some(root), name: Ident::new("__private", span) }
    }
}

impl ToTokens for Support {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        if let Some(root) = &self.root {
            root.to_tokens(tokens);
            Token![::](self.name.span()).to_tokens(tokens);
        }
        self.name.to_tokens(tokens);
    }
}

/// The path of gpucheck itself.
pub fn root_of(options: &Options) -> TokenStream {
    options.root.as_ref().map_or_else(|| quote_spanned!(Span::mixed_site()=> ::gpucheck), ToTokens::to_token_stream)
}

/// A span at the user's token that still counts as macro output, so lints pass over it and its
/// variables cannot meet the user's.
pub fn generated_at(span: Span) -> Span {
    Span::mixed_site().located_at(span)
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
