//! Which of a function's names may be read. A value that goes into any other is thrown away.

use proc_macro2::{TokenStream, TokenTree};
use std::collections::HashSet;
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Ident, Macro, Pat};

/// Another variable with the same name counts as a read, and so does any word in a macro.
#[derive(Default)]
pub(crate) struct Reads(Option<HashSet<String>>);

impl Reads {
    pub(crate) fn in_function(function: &mut Block) -> Self {
        let mut collector = Collector::default();
        collector.visit_block_mut(function);
        Self(Some(collector.names))
    }

    pub(crate) fn in_expression(value: &Expr) -> Self {
        let mut collector = Collector::default();
        collector.visit_expr_mut(&mut value.clone());
        Self(Some(collector.names))
    }

    /// With no code to go by, any name may be read.
    pub(crate) fn may_read(&self, variable: &Ident) -> bool {
        self.0.as_ref().is_none_or(|names| names.contains(&variable.unraw().to_string()))
    }

    /// The same for a pattern that is one variable. A name in capitals may be a constant, which the value is held against.
    pub(crate) fn may_read_binding(&self, pattern: &Pat) -> bool {
        crate::builder::variable_of(pattern)
            .is_none_or(|variable| self.may_read(variable) || variable.to_string().starts_with(char::is_uppercase))
    }
}

#[derive(Default)]
struct Collector {
    names: HashSet<String>,
}

impl Collector {
    fn add_words(&mut self, tokens: TokenStream) {
        for token in tokens {
            match token {
                TokenTree::Group(group) => self.add_words(group.stream()),
                TokenTree::Ident(name) => _ = self.names.insert(name.unraw().to_string()),
                // A format string may have a name in it.
                TokenTree::Literal(literal) => {
                    let text = literal.to_string();
                    let words = text.split(|letter: char| letter != '_' && !letter.is_alphanumeric());
                    self.names.extend(words.map(str::to_owned));
                }
                TokenTree::Punct(_) => {}
            }
        }
    }
}

impl VisitMut for Collector {
    fn visit_expr_mut(&mut self, value: &mut Expr) {
        match value {
            Expr::Path(variable) => self.names.extend(variable.path.get_ident().map(|name| name.unraw().to_string())),
            Expr::Verbatim(tokens) => self.add_words(tokens.clone()),
            _ => visit_mut::visit_expr_mut(self, value),
        }
    }

    fn visit_macro_mut(&mut self, invocation: &mut Macro) {
        self.add_words(invocation.tokens.clone());
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_name_that_is_nothing_but_declared_is_never_read() {
        for (code, is_read) in [
            ("{ let s = f(); let mut s: u32 = g(); }", false),
            ("{ let s = f(); s }", true),
            ("{ let s = f(); own!(s == 1); }", true),
            ("{ let s = f(); println!(\"{s:?}\"); }", true),
            ("{ let r#s = f(); || s; }", true),
        ] {
            let reads = super::Reads::in_function(&mut syn::parse_str(code).unwrap());
            assert_eq!(reads.may_read(&syn::parse_quote!(s)), is_read, "{code}");
        }
    }
}
