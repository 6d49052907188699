//! Whether an expression may be put in a labelled block, where a plain `break` or `continue` is an error.

use crate::{expr, macro_names};
use proc_macro2::{TokenStream, TokenTree};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Item, Macro};

/// Whether a `break` or a `continue` with no label may leave the expression. Any unknown macro may hide one.
#[must_use]
pub fn may_jump(value: &Expr) -> bool {
    let mut finder = Finder { has_found: false };
    finder.visit_expr_mut(&mut value.clone());
    finder.has_found
}

struct Finder {
    has_found: bool,
}

impl VisitMut for Finder {
    fn visit_expr_mut(&mut self, value: &mut Expr) {
        match value {
            Expr::Break(syn::ExprBreak { label: None, .. }) | Expr::Continue(syn::ExprContinue { label: None, .. }) => {
                self.has_found = true;
            }
            Expr::ForLoop(inner) => self.visit_expr_mut(&mut inner.expr),
            Expr::Loop(_) | Expr::While(_) | Expr::Closure(_) | Expr::Async(_) => {}
            _ => visit_mut::visit_expr_mut(self, value),
        }
    }

    fn visit_macro_mut(&mut self, invocation: &mut Macro) {
        let is_known = expr::last_name(&invocation.path).is_some_and(|name| is_transparent(&name.to_string()));
        self.has_found |= !is_known || may_hide_jump(invocation.tokens.clone());
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}
}

/// A program may have a logging macro of its own, such as a `warn!` that goes on to the next turn of a loop.
fn is_transparent(name: &str) -> bool {
    macro_names::is_known_macro(name) && !macro_names::LOGGING.contains(&name)
}

fn may_hide_jump(tokens: TokenStream) -> bool {
    let tokens: Vec<_> = tokens.into_iter().collect();
    (0..tokens.len()).any(|index| match &tokens[index..] {
        [TokenTree::Ident(name), TokenTree::Punct(bang), TokenTree::Group(_), ..] if bang.as_char() == '!' => {
            !is_transparent(&name.to_string())
        }
        [TokenTree::Ident(word), ..] => word == "break" || word == "continue",
        [TokenTree::Group(group), ..] => may_hide_jump(group.stream()),
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_jump_that_may_leave_the_expression_counts() {
        for (code, expected) in [
            ("b.launch(match c { Some(c) => c, None => continue })", true),
            ("b.launch(or_skip!(c))", true),
            ("b.launch(f(vec![or_skip!(c)]))", true),
            ("b.launch(f(format!(\"{}\", { break })))", true),
            ("b.launch(loop { break c })", false),
            ("b.launch(match c { Some(c) => c, None => continue 'outer })", false),
            ("b.launch(f(vec![1], matches!(a, B)))", false),
        ] {
            assert_eq!(super::may_jump(&syn::parse_str(code).unwrap()), expected, "{code}");
        }
    }
}
