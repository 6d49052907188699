//! Undoes the invisible groups that `macro_rules!` puts around its fragments.

use proc_macro2::{Delimiter, Group, Punct, Spacing, TokenStream, TokenTree};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Type, TypeParen};

/// Opens the invisible group around a `$statement` that is a `let`, which syn cannot parse.
pub fn open_let_fragments(tokens: TokenStream) -> Option<TokenStream> {
    let (mut opened, mut has_changed) = (Vec::new(), false);
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        let is_macro_input = matches!(opened.last(), Some(TokenTree::Punct(bang)) if bang.as_char() == '!');
        match &token {
            TokenTree::Group(group) if group.delimiter() == Delimiter::None && starts_with_let(group) => {
                opened.extend(group.stream());
                if !matches!(tokens.peek(), Some(TokenTree::Punct(end)) if end.as_char() == ';') {
                    opened.push(Punct::new(';', Spacing::Alone).into());
                }
                has_changed = true;
            }
            TokenTree::Group(group) if !is_macro_input => match open_let_fragments(group.stream()) {
                Some(inside) => {
                    let mut rebuilt = Group::new(group.delimiter(), inside);
                    rebuilt.set_span(group.span());
                    opened.push(rebuilt.into());
                    has_changed = true;
                }
                None => opened.push(token),
            },
            _ => opened.push(token),
        }
    }
    has_changed.then(|| opened.into_iter().collect())
}

fn starts_with_let(group: &Group) -> bool {
    matches!(group.stream().into_iter().next(), Some(TokenTree::Ident(first)) if first == "let")
}

/// Removes those around `$e` and `$t`. rustc ignores them in a
/// procedural macro's output, which turns `$e * 2` into `1 + 1 * 2`. Without them, syn's printer adds
/// real parentheses where they are needed.
pub struct Ungroup;

impl VisitMut for Ungroup {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        while let Expr::Group(group) = expr {
            let inner = std::mem::replace(&mut *group.expr, Expr::PLACEHOLDER);
            let attributes = std::mem::take(&mut group.attrs);
            *expr = if attributes.is_empty() {
                inner
            } else {
                Expr::Paren(syn::ExprParen {
                    attrs: attributes,
                    paren_token: Default::default(),
                    expr: Box::new(inner),
                })
            };
        }
        visit_mut::visit_expr_mut(self, expr);
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        if let Type::Group(group) = ty
            && matches!(&*group.elem, Type::TraitObject(object) if object.bounds.len() > 1)
        {
            *ty =
                Type::Paren(TypeParen { attrs: Vec::new(), paren_token: Default::default(), elem: group.elem.clone() });
        }
        visit_mut::visit_type_mut(self, ty);
    }
}
