//! Follows a launch back to the `launch_builder` that made its builder.
//!
//! ```text
//! let mut b = s.launch_builder(&f);   let mut b = (note s, s.launch_builder(note &f)).1; let __builder_b = built();
//! b.launch(cfg)                       begins with `__builder_b`
//! ```
//!
//! Where that cannot be done for certain, the runtime crate asks the builder itself, which is slower.

use crate::{clues, syntax};
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote_spanned};
use syn::{Expr, Ident, Local, Pat, Stmt};

/// These give back the builder that they are called on.
const CHAINING: [&str; 2] = ["arg", "record_kernel_launch"];

fn root_of(chain: &mut Expr) -> &mut Expr {
    if !matches!(chain, Expr::MethodCall(call) if CHAINING.iter().any(|name| call.method == name)) {
        return chain;
    }
    let Expr::MethodCall(call) = chain else { unreachable!() };
    root_of(&mut call.receiver)
}

/// If this is `stream.launch_builder(function)`, makes it note both for `built()`.
fn note_making(expr: &mut Expr, support: &TokenStream, span: Span) -> bool {
    let Expr::MethodCall(call) = expr else { return false };
    if call.method != "launch_builder" || call.args.len() != 1 || !clues::keeps_notes_valid(&call.args[0]) {
        return false;
    }
    let builds = quote_spanned!(span=> builds());
    let look = syntax::has_simple_receiver(call).then(|| clues::look_at(support, span, &call.receiver, &builds));
    if look.is_none() && !clues::look_in_passing(support, span, &mut call.receiver, &builds) {
        return false;
    }
    syntax::replace(&mut call.args[0], |function| quote_spanned!(span=> #support::function_argument(#function)));
    if let Some(look) = look {
        syntax::replace(expr, |making| quote_spanned!(span=> (#look, #making).1));
    }
    true
}

fn companion(variable: &Ident, span: Span) -> Ident {
    format_ident!("__builder_{variable}", span = span)
}

/// An expression for where the launch on this receiver goes, if its builder can be followed.
pub fn target_of(receiver: &mut Expr, variables: &[Ident], support: &TokenStream, span: Span) -> Option<TokenStream> {
    let keeps_notes = clues::keeps_notes_valid(receiver);
    match root_of(receiver) {
        Expr::Path(path) => {
            let variable = path.path.get_ident().filter(|&name| variables.contains(name))?;
            Some(companion(variable, span).into_token_stream())
        }
        root => (keeps_notes && note_making(root, support, span)).then(|| quote_spanned!(span=> #support::built())),
    }
}

pub fn variable_of(local: &Local) -> Option<&Ident> {
    let pattern = if let Pat::Type(typed) = &local.pat { &*typed.pat } else { &local.pat };
    match pattern {
        Pat::Ident(binding) if binding.by_ref.is_none() && binding.subpat.is_none() => Some(&binding.ident),
        _ => None,
    }
}

/// If `local` makes a builder that nothing in `later` can replace or shadow, notes the making and
/// gives the statement that must follow it.
pub fn follow(local: &mut Local, later: &[Stmt], support: &TokenStream) -> Option<TokenStream> {
    let variable = variable_of(local).filter(|_| local.attrs.is_empty())?.clone();
    let making = &mut *local.init.as_mut()?.expr;
    let span = syntax::generated_at(variable.span());
    let is_rebinding = |statement: &&Stmt| matches!(statement, Stmt::Local(next) if next.attrs.is_empty() && variable_of(next) == Some(&variable));
    let is_followed = matches!(making, Expr::MethodCall(call) if call.method == "launch_builder")
        && later
            .iter()
            .take_while(|next| !is_rebinding(next))
            .all(|next| only_builds(next.to_token_stream(), &variable))
        && note_making(making, support, span);
    let companion = companion(&variable, span);
    is_followed.then(|| quote_spanned!(span=> let #companion = #support::built();))
}

/// Whether each mention of the variable is a call of one of a builder's methods.
fn only_builds(tokens: TokenStream, variable: &Ident) -> bool {
    let tokens: Vec<_> = tokens.into_iter().collect();
    tokens.iter().enumerate().all(|(index, token)| match (token, &tokens[index + 1..]) {
        (TokenTree::Group(group), _) => only_builds(group.stream(), variable),
        (TokenTree::Ident(name), [TokenTree::Punct(dot), TokenTree::Ident(method), ..]) if name == variable => {
            dot.as_char() == '.'
                && CHAINING.iter().chain(&["launch", "launch_cooperative"]).any(|known| method == known)
        }
        (TokenTree::Ident(name), _) => name != variable,
        _ => true,
    })
}
