//! Follows a launch back to the `launch_builder` that made its builder.
//!
//! cudarc keeps a builder's stream and kernel private, so they are cheap to learn only there.

use crate::expr;
use crate::receiver::{self, ReceiverKind};
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr, Ident, Local, Pat, Stmt};

/// These give back the builder that they are called on.
const CHAINING: [&str; 2] = ["arg", "record_kernel_launch"];
const LAUNCHING: [&str; 2] = ["launch", "launch_cooperative"];

/// Whether a method of this name only makes or fills a builder.
pub(crate) fn is_step(name: &str) -> bool {
    name == "launch_builder" || CHAINING.contains(&name)
}

/// Where the builder in `builder.arg(a).arg(b).launch(c)` comes from. `None` for any other call.
pub fn source_of(launch: &mut Expr) -> Option<&mut Expr> {
    fn root_of(chain: &mut Expr) -> &mut Expr {
        if !matches!(chain, Expr::MethodCall(call) if CHAINING.iter().any(|name| call.method == name)) {
            return chain;
        }
        let Expr::MethodCall(call) = chain else { unreachable!("checked above") };
        root_of(&mut call.receiver)
    }
    let Expr::MethodCall(launch) = launch else { return None };
    LAUNCHING.iter().any(|name| launch.method == name).then(|| root_of(&mut launch.receiver))
}

/// Whether it is `stream.launch_builder(function)`, with both in sight.
#[must_use]
pub fn is_making(expr: &Expr) -> bool {
    let Expr::MethodCall(call) = expr else { return false };
    call.method == "launch_builder"
        && call.args.len() == 1
        && !call.args.iter().any(|function| expr::has_attribute(function) || crate::argument::holds_closure(function))
        && receiver::kind_of(&call.receiver) != ReceiverKind::Other
}

pub(crate) fn variable_of(local: &Local) -> Option<&Ident> {
    let pattern = if let Pat::Type(typed) = &local.pat { &*typed.pat } else { &local.pat };
    match pattern {
        Pat::Ident(binding) if binding.by_ref.is_none() && binding.subpat.is_none() => Some(&binding.ident),
        _ => None,
    }
}

/// Whether the variable still holds the same builder wherever the later statements name it.
pub(crate) fn stays_the_same(variable: &Ident, later: &[Stmt]) -> bool {
    let is_rebinding =
        |next: &Stmt| matches!(next, Stmt::Local(next) if next.attrs.is_empty() && variable_of(next) == Some(variable));
    later.iter().take_while(|next| !is_rebinding(next)).all(|next| only_builds(next.to_token_stream(), variable))
}

/// Whether each mention of the variable is a call of one of a builder's methods.
fn only_builds(tokens: TokenStream, variable: &Ident) -> bool {
    let tokens: Vec<_> = tokens.into_iter().collect();
    tokens.iter().enumerate().all(|(index, token)| match (token, &tokens[index + 1..]) {
        (TokenTree::Group(group), _) => only_builds(group.stream(), variable),
        (TokenTree::Ident(name), [TokenTree::Punct(dot), TokenTree::Ident(method), ..]) if name == variable => {
            dot.as_char() == '.' && CHAINING.iter().chain(&LAUNCHING).any(|known| method == known)
        }
        (TokenTree::Ident(name), _) => name != variable,
        _ => true,
    })
}
