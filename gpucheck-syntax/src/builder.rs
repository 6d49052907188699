//! Launch builders in the source: their chains, and the variables whose arguments can be followed.

use crate::expr;
use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use std::collections::BTreeMap;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Ident, Local, Pat};

/// These give back the builder that they are called on.
const CHAINING: [&str; 2] = ["arg", "record_kernel_launch"];
const LAUNCHING: [&str; 2] = ["launch", "launch_cooperative"];
/// An `.arg` in a loop may push any number. This many of those are compared.
const ARGUMENTS_FROM_LOOPS: usize = 24;

/// Whether a method of this name only makes or fills a builder.
pub(crate) fn is_step(name: &str) -> bool {
    name == "launch_builder" || CHAINING.contains(&name)
}

fn is_among(name: &Ident, names: &[&str]) -> bool {
    names.iter().any(|known| name == known)
}

/// Whether it is a call with the name and the one argument of a builder's launch.
#[must_use]
pub fn is_launch(call: &Expr) -> bool {
    matches!(call, Expr::MethodCall(call) if call.args.len() == 1 && is_among(&call.method, &LAUNCHING))
}

/// Each `a` of `builder.arg(a).arg(b)` that can be looked at, first to last.
pub fn arguments_in_chain(chain: &mut Expr) -> Vec<&mut Expr> {
    let has_argument = pushed_argument(chain).is_some();
    let Expr::MethodCall(call) = chain else { return Vec::new() };
    if !is_among(&call.method, &CHAINING) {
        return Vec::new();
    }
    let mut arguments = arguments_in_chain(&mut call.receiver);
    if has_argument {
        arguments.extend(call.args.first_mut());
    }
    arguments
}

/// The variable that `builder.arg(a).arg(b)` starts from.
pub(crate) fn variable_in_chain(chain: &Expr) -> Option<&Ident> {
    match chain {
        Expr::MethodCall(call) if is_among(&call.method, &CHAINING) => variable_in_chain(&call.receiver),
        Expr::Path(variable) => variable.path.get_ident(),
        _ => None,
    }
}

/// The same for the receiver of a builder's launch.
pub(crate) fn launched_variable(launch: &Expr) -> Option<&Ident> {
    match launch {
        Expr::MethodCall(call) if is_launch(launch) => variable_in_chain(&call.receiver),
        _ => None,
    }
}

/// The `a` of `builder.arg(a)`, if it can be looked at.
pub(crate) fn pushed_argument(step: &mut Expr) -> Option<&mut Expr> {
    let Expr::MethodCall(call) = step else { return None };
    if call.args.len() != 1 || call.method != "arg" {
        return None;
    }
    let argument = &mut call.args[0];
    (!expr::has_attribute(argument) && !crate::argument::contains_closure(argument)).then_some(argument)
}

pub(crate) fn variable_of(pattern: &Pat) -> Option<&Ident> {
    match pattern {
        Pat::Type(typed) => variable_of(&typed.pat),
        Pat::Ident(binding) if binding.by_ref.is_none() && binding.subpat.is_none() => Some(&binding.ident),
        _ => None,
    }
}

/// Whether it is `let b = b.arg(x);`.
pub(crate) fn is_rebound_to_itself(local: &Local) -> bool {
    let Some(init) = &local.init else { return false };
    variable_in_chain(&init.expr).is_some_and(|source| variable_of(&local.pat) == Some(source))
}

/// The names in one function that are launched as builders, and that only a `let` or the signature ever sets.
#[derive(Default)]
pub(crate) struct BuilderNames {
    by_name: BTreeMap<String, Uses>,
}

#[derive(Default)]
struct Uses {
    is_launched: bool,
    /// An assignment or a pattern may put another builder behind the name.
    is_set_otherwise: bool,
}

impl BuilderNames {
    /// Reads the function once, so that the walk stays linear however many builders there are.
    pub(crate) fn of(function: &mut Block) -> Self {
        let mut names = Self::default();
        names.visit_block_mut(function);
        names
    }

    pub(crate) fn can_follow(&self, variable: &Ident) -> bool {
        self.by_name.get(&variable.to_string()).is_some_and(|uses| uses.is_launched && !uses.is_set_otherwise)
    }

    fn uses(&mut self, variable: &Ident) -> &mut Uses {
        self.by_name.entry(variable.to_string()).or_default()
    }

    fn note_assigned(&mut self, target: &Expr) {
        match target {
            Expr::Tuple(syn::ExprTuple { elems: parts, .. })
            | Expr::Array(syn::ExprArray { elems: parts, .. })
            | Expr::Call(syn::ExprCall { args: parts, .. }) => parts.iter().for_each(|part| self.note_assigned(part)),
            Expr::Struct(parts) => parts.fields.iter().for_each(|field| self.note_assigned(&field.expr)),
            Expr::Paren(inner) => self.note_assigned(&inner.expr),
            Expr::Path(variable) => {
                if let Some(variable) = variable.path.get_ident() {
                    self.uses(variable).is_set_otherwise = true;
                }
            }
            _ => {}
        }
    }

    /// The same for a macro's arguments, which need not parse.
    fn read_tokens(&mut self, tokens: TokenStream) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        for (index, token) in tokens.iter().enumerate() {
            match (token, &tokens[index + 1..]) {
                (TokenTree::Group(group), _) => self.read_tokens(group.stream()),
                (TokenTree::Ident(name), [TokenTree::Punct(sign), ..])
                    if sign.as_char() == '=' && sign.spacing() == Spacing::Alone =>
                {
                    self.uses(name).is_set_otherwise = true;
                }
                (TokenTree::Ident(name), rest) if leads_to_launch(rest) => self.uses(name).is_launched = true,
                _ => {}
            }
        }
    }
}

/// Whether the tokens begin with `.launch(..)`, perhaps after some `.arg(..)`.
fn leads_to_launch(mut tokens: &[TokenTree]) -> bool {
    while let [TokenTree::Punct(dot), TokenTree::Ident(method), TokenTree::Group(arguments), rest @ ..] = tokens
        && dot.as_char() == '.'
        && arguments.delimiter() == Delimiter::Parenthesis
    {
        if !is_among(method, &CHAINING) {
            return is_among(method, &LAUNCHING);
        }
        tokens = rest;
    }
    false
}

impl VisitMut for BuilderNames {
    fn visit_expr_mut(&mut self, visited: &mut Expr) {
        if let Some(variable) = launched_variable(visited) {
            self.uses(variable).is_launched = true;
        }
        if let Expr::Assign(assignment) = visited {
            self.note_assigned(&assignment.left);
        }
        visit_mut::visit_expr_mut(self, visited);
    }

    fn visit_local_mut(&mut self, local: &mut Local) {
        match (variable_of(&local.pat), &mut local.init) {
            (Some(_), Some(init)) => self.visit_local_init_mut(init),
            _ => visit_mut::visit_local_mut(self, local),
        }
    }

    fn visit_pat_ident_mut(&mut self, binding: &mut syn::PatIdent) {
        self.uses(&binding.ident).is_set_otherwise = true;
        visit_mut::visit_pat_ident_mut(self, binding);
    }

    fn visit_macro_mut(&mut self, invocation: &mut syn::Macro) {
        self.read_tokens(invocation.tokens.clone());
    }

    /// A function inside has variables of its own.
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

/// A builder in a variable, while the walk is in its scope.
pub(crate) struct FollowedBuilder {
    pub variable: Ident,
    /// How many loops stand around its `let`.
    loop_depth: usize,
    pushes: usize,
    is_pushed_in_loop: bool,
    /// Something names the list of its arguments, so that has to be declared.
    pub is_used: bool,
}

impl FollowedBuilder {
    pub(crate) fn new(variable: Ident, loop_depth: usize) -> Self {
        Self { variable, loop_depth, pushes: 0, is_pushed_in_loop: false, is_used: false }
    }

    pub(crate) fn count_push(&mut self, loop_depth: usize) {
        self.pushes += 1;
        self.is_pushed_in_loop |= loop_depth > self.loop_depth;
        self.is_used = true;
    }

    /// How many arguments the list needs room for.
    pub(crate) fn capacity(&self) -> usize {
        self.pushes + if self.is_pushed_in_loop { ARGUMENTS_FROM_LOOPS } else { 0 }
    }
}
