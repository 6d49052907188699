//! Undoes the invisible groups that `macro_rules!` puts around its fragments.

use proc_macro2::{Delimiter, Group, Punct, Spacing, TokenStream, TokenTree};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Type, TypeParen};

/// Spells out the fragments that syn would misread: a `$statement` that is a `let` or has no `;`
/// after it, and the `$pattern` in `name @ $pattern`. Gives `None` if there is none.
pub fn spell_out(tokens: TokenStream) -> Option<TokenStream> {
    let mut opened = Vec::new();
    let mut has_changed = false;
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        let is_macro_input = is_punct(opened.last(), '!');
        let starts_statement = opened.is_empty() || is_punct(opened.last(), ';');
        match &token {
            TokenTree::Group(group) if group.delimiter() == Delimiter::None && is_punct(opened.last(), '@') => {
                opened.push(Group::new(Delimiter::Parenthesis, group.stream()).into());
                has_changed = true;
            }
            TokenTree::Group(group)
                if group.delimiter() == Delimiter::None
                    && (starts_with_let(group) || (starts_statement && is_unended_statement(group, tokens.peek()))) =>
            {
                opened.extend(group.stream());
                if !is_punct(tokens.peek(), ';') {
                    opened.push(Punct::new(';', Spacing::Alone).into());
                }
                has_changed = true;
            }
            TokenTree::Group(group) if !is_macro_input => match spell_out(group.stream()) {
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

fn is_punct(token: Option<&TokenTree>, character: char) -> bool {
    matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == character)
}

fn is_unended_statement(group: &Group, next: Option<&TokenTree>) -> bool {
    let another_follows = match next {
        Some(TokenTree::Ident(word)) => !["as", "else", "if", "in"].iter().any(|keyword| word == keyword),
        Some(TokenTree::Group(next)) => next.delimiter() == Delimiter::None,
        _ => false,
    };
    another_follows && syn::parse2::<Expr>(group.stream()).is_ok()
}

fn starts_with_let(group: &Group) -> bool {
    matches!(group.stream().into_iter().next(), Some(TokenTree::Ident(first)) if first == "let")
}

/// Removes the groups around `$e` and `$t`. rustc ignores them in a procedural macro's output, which
/// turns `$e * 2` into `1 + 1 * 2`. Without them, syn's printer adds real parentheses where they are needed.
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
