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

/// Whether it is a call with the name and the one argument of a builder's launch.
#[must_use]
pub fn is_launch(call: &Expr) -> bool {
    matches!(call, Expr::MethodCall(call) if call.args.len() == 1 && LAUNCHING.iter().any(|name| call.method == name))
}

/// Where the builder in `builder.arg(a).arg(b)` comes from, and each `a` that can be looked at, first to last.
pub fn chain(chained: &mut Expr) -> (&mut Expr, Vec<&mut Expr>) {
    if !matches!(chained, Expr::MethodCall(call) if CHAINING.iter().any(|name| call.method == name)) {
        return (chained, Vec::new());
    }
    let has_argument = pushed_argument(chained).is_some();
    let Expr::MethodCall(call) = chained else { unreachable!("checked above") };
    let (source, mut arguments) = chain(&mut call.receiver);
    arguments.extend(call.args.first_mut().filter(|_| has_argument));
    (source, arguments)
}

/// The same for the receiver of a builder's launch. `None` for any other call.
pub fn chain_of_launch(launch: &mut Expr) -> Option<(&mut Expr, Vec<&mut Expr>)> {
    let is_launch = is_launch(launch);
    let Expr::MethodCall(launch) = launch else { return None };
    is_launch.then(|| chain(&mut launch.receiver))
}

/// The `a` of `builder.arg(a)`, if it can be looked at.
pub(crate) fn pushed_argument(step: &mut Expr) -> Option<&mut Expr> {
    let Expr::MethodCall(call) = step else { return None };
    let is_push = call.method == "arg" && call.args.len() == 1;
    call.args.first_mut().filter(|argument| is_push && can_be_wrapped(argument))
}

fn can_be_wrapped(argument: &Expr) -> bool {
    !expr::has_attribute(argument) && !crate::argument::holds_closure(argument)
}

/// Whether it is `stream.launch_builder(function)`, with both in sight.
#[must_use]
pub fn is_making(expr: &Expr) -> bool {
    let Expr::MethodCall(call) = expr else { return false };
    call.method == "launch_builder"
        && call.args.len() == 1
        && call.args.iter().all(can_be_wrapped)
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
    later
        .iter()
        .map_while(|next| match next {
            Stmt::Local(next) if next.attrs.is_empty() && variable_of(next) == Some(variable) => {
                next.init.as_ref().filter(|_| is_rebound_to_itself(next)).map(|init| init.expr.to_token_stream())
            }
            _ => Some(next.to_token_stream()),
        })
        .all(|tokens| only_builds(tokens, variable))
}

/// Whether it is `let b = b.arg(x);`.
pub(crate) fn is_rebound_to_itself(local: &Local) -> bool {
    let Some((variable, init)) = variable_of(local).zip(local.init.as_ref()) else { return false };
    let steps = std::iter::successors(Some(&*init.expr), |step| match step {
        Expr::MethodCall(call) if CHAINING.iter().any(|name| call.method == name) => Some(&*call.receiver),
        _ => None,
    });
    matches!(steps.skip(1).last(), Some(Expr::Path(source)) if source.path.is_ident(variable))
}

/// Whether each mention of the variable is a call of one of a builder's methods.
fn only_builds(tokens: TokenStream, variable: &Ident) -> bool {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let is_dot = |token: &TokenTree| matches!(token, TokenTree::Punct(punct) if punct.as_char() == '.');
    let is_field = |index: usize| tokens[..index].iter().rev().take_while(|token| is_dot(token)).count() == 1;
    tokens.iter().enumerate().all(|(index, token)| match (token, &tokens[index + 1..]) {
        (TokenTree::Ident(_), _) if is_field(index) => true,
        (TokenTree::Group(group), _) => only_builds(group.stream(), variable),
        (TokenTree::Ident(name), [TokenTree::Punct(dot), TokenTree::Ident(method), ..]) if name == variable => {
            dot.as_char() == '.' && CHAINING.iter().chain(&LAUNCHING).any(|known| method == known)
        }
        (TokenTree::Ident(name), _) => name != variable,
        _ => true,
    })
}
