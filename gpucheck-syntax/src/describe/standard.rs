//! Names that are surely no GPU call. Wrapping one could only do harm: it hides a `#[must_use]`, and
//! draws an "unreachable" warning if the call never returns.

use std::collections::HashSet;
use std::sync::LazyLock;

static STANDARD: LazyLock<HashSet<&str>> = LazyLock::new(|| NAMES.split_whitespace().collect());

const NAMES: &str = "\
    add alloc alloc_zeroed append assert_unchecked assume_init assume_init_drop assume_init_read cast clear clone \
    compare_exchange compiler_fence copy copy_from copy_from_nonoverlapping copy_from_slice copy_nonoverlapping copy_to \
    copy_to_nonoverlapping dealloc default drop drop_in_place extend extend_from_slice fence fetch_add fetch_and fetch_or \
    fetch_sub fill forget from from_raw from_raw_parts from_raw_parts_mut get get_mut get_unchecked get_unchecked_mut insert \
    into into_raw leak lock map memcpy memmove memset new next offset ok pop push push_str read read_unaligned read_volatile \
    realloc remove replace reserve set set_len store sub swap swap_nonoverlapping take transmute transmute_copy truncate \
    try_from try_into unwrap expect unwrap_unchecked write write_bytes write_unaligned write_volatile zeroed";

/// Words in the names of functions that never return.
const FINAL_WORDS: [&str; 13] = [
    "exit",
    "abort",
    "panic",
    "unreachable",
    "die",
    "fatal",
    "bail",
    "terminate",
    "longjmp",
    "siglongjmp",
    "throw",
    "unwind",
    "fail",
];

pub(crate) fn is_standard(name: &str) -> bool {
    let is_constructor = matches!(name, "Ok" | "Err" | "Some" | "Self");
    let never_returns =
        name == "handle_alloc_error" || name.to_lowercase().split('_').any(|word| FINAL_WORDS.contains(&word));
    is_constructor || never_returns || STANDARD.contains(name)
}
