//! The macros whose arguments are known to be ordinary expressions.

/// The names of the macros that check one call.
pub const EXPLICIT_CHECKS: [&str; 4] = ["gpu_try", "gpu_check", "gpu_expect", "gpu_launch"];

const LISTS: &str = "\
    assert assert_eq assert_ne debug_assert debug_assert_eq debug_assert_ne print println eprint eprintln format format_args \
    write writeln panic unreachable todo unimplemented vec";

/// Many programs have macros of their own with these names, some of which print their arguments.
pub(crate) const LOGGING: [&str; 8] = ["anyhow", "bail", "ensure", "error", "warn", "info", "debug", "trace"];
pub(crate) const LOGGING_CRATES: [&str; 4] = ["anyhow", "eyre", "log", "tracing"];

/// Whether the attribute looks into the ordinary uses of a macro with this name.
#[must_use]
pub fn is_known_macro(name: &str) -> bool {
    name == "matches" || takes_a_list(name) || LOGGING.contains(&name) || EXPLICIT_CHECKS.contains(&name)
}

/// Whether it is one of the standard library's that takes a list of expressions.
pub(crate) fn takes_a_list(name: &str) -> bool {
    LISTS.split_whitespace().any(|known| known == name)
}
