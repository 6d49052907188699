//! The calls of Rust's standard library that a check would harm.

use crate::{expr, words};
use syn::Expr;

/// These give back a value that was there before, and a stored status is no new failure. Each has its number of
/// arguments, a method's receiver included, which leaves most functions of the user's own with these names to be checked.
const GIVE_STORED_VALUE: [(&str, usize); 19] = [
    ("Err", 1),
    ("Ok", 1),
    ("Self", 1),
    ("Some", 1),
    ("assume_init", 1),
    ("assume_init_read", 1),
    ("clone", 1),
    ("get", 1),
    ("into", 1),
    ("into_inner", 1),
    ("read", 1),
    ("read_unaligned", 1),
    ("read_volatile", 1),
    ("remove", 2),
    ("replace", 2),
    ("swap_remove", 2),
    ("take", 1),
    ("transmute", 1),
    ("transmute_copy", 1),
];

/// These methods only pass on what their receiver or their closure gives, and that is looked at.
const ADAPTORS: &str = "\
    and and_then collect context count err expect expect_err inspect inspect_err is_err is_ok last map map_err ok or then \
    try_for_each unwrap unwrap_err unwrap_or unwrap_or_default unwrap_unchecked with_context";

/// Whether a check of the call would be wrong, or could find nothing.
pub(crate) fn is_standard(call: &Expr, name: &str) -> bool {
    let is_method = matches!(call, Expr::MethodCall(_));
    let arity = expr::arguments(call).map_or(0, |arguments| arguments.len()) + usize::from(is_method);
    let root = expr::callee_path(call).filter(|path| path.segments.len() > 1).map(|path| &path.segments[0].ident);
    root.is_some_and(|root| root == "std" || root == "core" || root == "libc")
        || GIVE_STORED_VALUE.contains(&(name, arity))
        || (is_method && ADAPTORS.split(' ').any(|adaptor| adaptor == name))
        || (!is_method && matches!(name, "drop" | "forget"))
}

/// Whether it is the name of one of Rust's or C's functions that never return.
pub(crate) fn never_returns(name: &str) -> bool {
    matches!(name, "_Exit" | "_exit" | "abort" | "exit" | "panic_any" | "resume_unwind" | "unreachable_unchecked")
}

/// Whether the name has a word that such functions often have. The call is checked all the same, and this only keeps
/// its check from drawing a warning.
pub(crate) fn may_never_return(name: &str) -> bool {
    const FINAL_WORDS: &str =
        "abort bail die error exit fail fatal longjmp panic siglongjmp terminate throw unreachable unwind";
    words::words_of(name).iter().any(|word| FINAL_WORDS.split(' ').any(|known| known == word))
}
