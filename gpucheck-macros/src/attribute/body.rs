//! Declares what the checks in one body share.
//!
//! ```text
//! let __path = ReturnPath::<R>::NONE.__or_driver_error().__or_gpucheck_error();   // How it can return a failure.
//! let mut __guard = ConversionGuard::NONE;                                         // Reports what nobody converts.
//! ```

use crate::tokens::{generated_at, prepend, Support};
use gpucheck_syntax::walk::Body;
use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{format_ident, quote_spanned, ToTokens};
use syn::{Block, Expr, Stmt};

pub fn declare_in(block: &mut Block, body: &Body) {
    if body.is_left_by_a_failure || body.must_return.is_some() {
        declare_return_path(block, body);
    }
    if body.has_converted_call {
        let span = Span::mixed_site();
        let support = Support::imported(Span::mixed_site());
        prepend(block, quote_spanned!(span=> let mut __guard = #support::ConversionGuard::NONE;));
    }
}

fn declare_return_path(block: &mut Block, body: &Body) {
    let span = Span::mixed_site();
    let support = Support::imported(span);
    let returns = body.returns.as_ref().map_or_else(|| quote_spanned!(span=> ()), |ty| quietly(ty.to_token_stream()));
    let errors = body.libraries.iter().map(|library| library.to_lowercase()).chain(["gpucheck".to_owned()]);
    let mut declaration = if body.has_macro {
        let steps = errors.map(|error| format_ident!("__maybe_{error}_error", span = span));
        quote_spanned! {span=>
            let __path = #support::ReturnPath::<_>::NONE;
            if false { return __path.infer_holes(); }
            let __path = __path #(.#steps(0))*;
        }
    } else {
        let steps = errors.map(|error| format_ident!("__or_{error}_error", span = span));
        quote_spanned!(span=> let __path = #support::ReturnPath::<#returns>::NONE #(.#steps())*;)
    };
    if body.has_holes {
        declaration.extend(quote_spanned!(span=> if false { return __path.infer_holes(); }));
    }
    declaration.extend(body.must_return.map(|option| quote_spanned!(generated_at(option)=> __path.must_exist();)));
    // An item in the block could shadow a name in the type. The braces are the user's own, since
    // their edition decides when the tail's temporaries are dropped.
    if block.stmts.len() > 1 && block.stmts.iter().any(|statement| matches!(statement, Stmt::Item(_))) {
        let inner = Block { brace_token: block.brace_token, stmts: std::mem::take(&mut block.stmts) };
        block
            .stmts
            .push(Stmt::Expr(Expr::Block(syn::ExprBlock { attrs: Vec::new(), label: None, block: inner }), None));
    }
    prepend(block, declaration);
}

/// Marks a copy of the user's tokens as macro output, so that no lint fires on them twice.
fn quietly(tokens: TokenStream) -> TokenStream {
    let respan = |mut token: TokenTree| {
        if let TokenTree::Group(group) = &token {
            token = Group::new(group.delimiter(), quietly(group.stream())).into();
        }
        // `$crate` means nothing without its own span.
        if !matches!(&token, TokenTree::Ident(ident) if ident == "$crate") {
            token.set_span(Span::call_site().located_at(token.span()));
        }
        token
    };
    tokens.into_iter().map(respan).collect()
}
