//! Which arguments would no longer compile if they passed through an identity function.

use crate::expr;
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use syn::Expr;

const GIVE_NO_CLOSURE: [&str; 9] =
    ["gpu_try", "gpu_expect", "vec", "format", "concat", "stringify", "env", "include_str", "include_bytes"];

/// Whether the call's argument at this position has to reach the callee as it is written.
#[must_use]
pub fn must_stay_bare(call: &Expr, position: usize) -> bool {
    let mut arguments = expr::arguments(call).into_iter().flatten().skip(position);
    let Some(argument) = arguments.next() else { return false };
    // In `launch(buffer, buffer.len())`, a `&mut` is reborrowed only after the last argument.
    let is_read_later = |place: Vec<String>| arguments.any(|later| overlaps(later.to_token_stream(), &place));
    contains_closure(argument) || place_of(argument).is_some_and(is_read_later)
}

/// A closure takes its parameters' types from the function that it is passed to.
pub(crate) fn contains_closure(argument: &Expr) -> bool {
    match argument {
        Expr::Closure(_) => true,
        // The user's own macro may give one.
        Expr::Macro(inner) => !GIVE_NO_CLOSURE.iter().any(|name| expr::is_named(&inner.mac.path, name)),
        Expr::Reference(reference) => contains_closure(&reference.expr),
        Expr::Call(syn::ExprCall { args: parts, .. })
        | Expr::Tuple(syn::ExprTuple { elems: parts, .. })
        | Expr::Array(syn::ExprArray { elems: parts, .. }) => parts.iter().any(contains_closure),
        Expr::Struct(literal) => literal.fields.iter().any(|field| contains_closure(&field.expr)),
        Expr::If(choice) => expr::tail(&choice.then_branch).is_some_and(contains_closure),
        Expr::Match(choice) => choice.arms.iter().any(|arm| contains_closure(&arm.body)),
        other => expr::unwrapped(other).is_some_and(contains_closure),
    }
}

/// The variable and the fields that lead to a place. An index counts as no step.
fn place_of(argument: &Expr) -> Option<Vec<String>> {
    match argument {
        Expr::Path(variable) => Some(vec![variable.path.get_ident()?.to_string()]),
        Expr::Field(field) => Some([place_of(&field.base)?, vec![field.member.to_token_stream().to_string()]].concat()),
        Expr::Index(syn::ExprIndex { expr, .. })
        | Expr::Paren(syn::ExprParen { expr, .. })
        | Expr::Unary(syn::ExprUnary { expr, op: syn::UnOp::Deref(_), .. }) => place_of(expr),
        _ => None,
    }
}

/// Whether the tokens name that place, a part of it, or something that it is a part of.
fn overlaps(tokens: TokenStream, place: &[String]) -> bool {
    let tokens: Vec<_> = tokens.into_iter().collect();
    tokens.iter().enumerate().any(|(at, token)| match token {
        TokenTree::Group(group) => overlaps(group.stream(), place),
        TokenTree::Ident(name) => *name == place[0] && !turns_off(&tokens[at + 1..], &place[1..]),
        _ => false,
    })
}

/// Whether the tokens begin with fields that lead elsewhere than these.
fn turns_off(tokens: &[TokenTree], fields: &[String]) -> bool {
    match (tokens, fields) {
        ([_, _, TokenTree::Group(call), ..], _) if call.delimiter() == Delimiter::Parenthesis => false,
        ([TokenTree::Punct(dot), name, rest @ ..], [field, deeper @ ..]) if dot.as_char() == '.' => {
            name.to_string() != *field || turns_off(rest, deeper)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::must_stay_bare;

    #[test]
    fn closures_and_places_that_a_later_argument_reads_stay_bare() {
        for (call, expected) in [
            ("f(self, self.n)", true),
            ("f(self.b, self.b.len())", true),
            ("f(self.b, self.len())", true),
            ("f(b[0], g(b[0].len()))", true),
            ("f(*b, b.len())", true),
            ("f({ let k = 1; move |x| x + k })", true),
            ("f(Some(&|x| x))", true),
            ("f(self.stream, self.n)", false),
            ("f(self.gpu.stream, self.gpu.sizes.len())", false),
            ("f(&stream, stream.len())", false),
            ("f(streams.iter().find(|s| s.is_idle()))", false),
        ] {
            assert_eq!(must_stay_bare(&syn::parse_str(call).unwrap(), 0), expected, "{call}");
        }
    }
}
