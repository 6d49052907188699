//! Refuses code that is nested so deeply that parsing or walking it would overflow the stack.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree, token_stream};

/// How many brackets may stand inside each other in a macro's input, which has the compiler's stack.
const MOST_LEVELS: usize = 200;
/// Each operator of a chain such as `a.b().c()` nests too, at a tenth of the stack that a bracket takes.
const OPERATORS_PER_LEVEL: usize = 10;
/// `||` may start a closure, which takes more.
const OPERATORS_PER_CLOSURE: usize = 4;

const NESTING_WORDS: [&str; 6] = ["as", "break", "if", "match", "return", "while"];

struct Level {
    tokens: token_stream::IntoIter,
    /// Both depths are counted in operators.
    depth_at_start: usize,
    depth: usize,
    /// The token before is one that an operand may end with.
    follows_operand: bool,
    /// How many `else`s the chain has so far. Each nests the rest of it.
    branches: usize,
}

/// Checks that a macro's input is shallow enough to parse. The check itself does not recurse.
///
/// # Errors
///
/// At the first token that is too deep.
pub fn check(tokens: TokenStream) -> syn::Result<()> {
    check_within(tokens, MOST_LEVELS)
}

/// Like [`check`], for a thread whose stack has room for `most_levels` brackets.
///
/// # Errors
///
/// At the first token that is too deep.
pub fn check_within(tokens: TokenStream, most_levels: usize) -> syn::Result<()> {
    let mut levels =
        vec![Level { tokens: tokens.into_iter(), depth_at_start: 0, depth: 0, follows_operand: false, branches: 0 }];
    while let Some(level) = levels.last_mut() {
        let Some(token) = level.tokens.next() else {
            levels.pop();
            continue;
        };
        if level.depth > most_levels * OPERATORS_PER_LEVEL {
            let most_operators = most_levels * OPERATORS_PER_LEVEL;
            let message = format!(
                "this is nested more deeply than gpucheck reads, which is {most_levels} brackets or a chain of {most_operators} operators: split it into parts with names of their own"
            );
            return Err(syn::Error::new(token.span(), message));
        }
        // Each comparison with an `Ident` would spell it out anew.
        let word = if let TokenTree::Ident(word) = &token { word.to_string() } else { String::new() };
        let is_operand = !matches!(&token, TokenTree::Punct(_)) && word != "move";
        let follows_operand = std::mem::replace(&mut level.follows_operand, is_operand);
        match token {
            TokenTree::Punct(sign) => match (sign.as_char(), sign.spacing()) {
                (',' | ';', _) => {
                    level.depth = level.depth_at_start;
                    level.branches = 0;
                }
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
                    branches: 0,
                });
            }
            TokenTree::Ident(_) if word == "else" => {
                level.branches += 1;
                level.depth = level.depth_at_start + level.branches;
            }
            TokenTree::Ident(_) if NESTING_WORDS.contains(&word.as_str()) => {
                if level.depth == level.depth_at_start {
                    level.branches = 0;
                }
                level.depth += 1;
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
        assert!(!is_read(&"if a {} else ".repeat(2100)) && !is_read(&"return ".repeat(2100)));
        for part in [
            "a += b.c();",
            "-1,",
            "#[inline] fn f() -> u8 {}",
            "1 => {}",
            "/// Docs.\n",
            "if a {} else if b {} else {} ",
        ] {
            assert!(is_read(&part.repeat(10_000)), "{part}");
        }
    }
}
