//! Refuses code that is nested so deeply that parsing or walking it would overflow the stack.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree, token_stream};

/// How many brackets may stand inside each other.
pub const MOST_LEVELS: usize = 200;
/// Each operator of a chain such as `a.b().c()` nests too, at a tenth of the stack that a bracket takes.
const OPERATORS_PER_LEVEL: usize = 10;
/// `||` may start a closure, which takes more.
const OPERATORS_PER_CLOSURE: usize = 4;

struct Level {
    tokens: token_stream::IntoIter,
    /// In operators, as is the next.
    depth_at_start: usize,
    depth: usize,
    /// The token before is one that an operand may end with.
    follows_operand: bool,
}

/// This takes no stack itself.
///
/// # Errors
///
/// At the first token that is too deep.
pub fn check(tokens: TokenStream) -> syn::Result<()> {
    let mut levels = vec![Level { tokens: tokens.into_iter(), depth_at_start: 0, depth: 0, follows_operand: false }];
    while let Some(level) = levels.last_mut() {
        let Some(token) = level.tokens.next() else {
            levels.pop();
            continue;
        };
        if level.depth > MOST_LEVELS * OPERATORS_PER_LEVEL {
            let most_operators = MOST_LEVELS * OPERATORS_PER_LEVEL;
            let message = format!(
                "this is nested more deeply than gpucheck reads, which is {MOST_LEVELS} brackets or a chain of {most_operators} operators: move it into a function of its own, with no check on it"
            );
            return Err(syn::Error::new(token.span(), message));
        }
        let is_operand =
            !matches!(&token, TokenTree::Punct(_)) && !matches!(&token, TokenTree::Ident(word) if word == "move");
        let follows_operand = std::mem::replace(&mut level.follows_operand, is_operand);
        match token {
            TokenTree::Punct(sign) => match (sign.as_char(), sign.spacing()) {
                (',' | ';', _) => level.depth = level.depth_at_start,
                ('|', Spacing::Joint) if !follows_operand => level.depth += OPERATORS_PER_CLOSURE,
                // `..=`, `||` and `::` are one operator or none, but `!!` is two. Attributes do not nest.
                (':' | '#', _) | ('.' | '=' | '|', Spacing::Joint) => {}
                ('&' | '<' | '>' | '!', Spacing::Joint) if follows_operand => {}
                _ => level.depth += 1,
            },
            TokenTree::Group(group) => {
                let depth = level.depth + OPERATORS_PER_LEVEL;
                // A block mostly ends its statement, its item or its arm.
                if group.delimiter() == Delimiter::Brace {
                    level.depth = level.depth_at_start;
                }
                levels.push(Level {
                    tokens: group.stream().into_iter(),
                    depth_at_start: depth,
                    depth,
                    follows_operand: false,
                });
            }
            TokenTree::Ident(_) | TokenTree::Literal(_) => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    fn is_read(code: &str) -> bool {
        super::check(code.parse().unwrap()).is_ok()
    }

    #[test]
    fn depth_is_refused_and_length_is_not() {
        let nested = |levels: usize| format!("{}1{}", "(".repeat(levels), ")".repeat(levels));
        assert!(is_read(&nested(200)) && !is_read(&nested(201)));
        assert!(is_read(&".abs()".repeat(1900)) && !is_read(&".abs()".repeat(2100)));
        assert!(!is_read(&format!("{}1", "|| ".repeat(1000))));
        assert!(is_read(&"x == 1 || x <= 2 && ".repeat(490)));
        for part in ["a += b.c();", "-1,", "#[inline] fn f() -> u8 {}", "1 => {}", "/// Docs.\n"] {
            assert!(is_read(&part.repeat(10_000)), "{part}");
        }
    }
}
