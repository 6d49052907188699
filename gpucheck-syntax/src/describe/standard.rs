//! Names that are surely no GPU call. Wrapping one could only do harm: it hides a `#[must_use]`, draws
//! an "unreachable" warning if the call never returns, and takes a stored status for a new failure.

use crate::words;
use std::collections::HashSet;
use std::sync::LazyLock;

static STANDARD: LazyLock<HashSet<&str>> =
    LazyLock::new(|| [NAMES, ADAPTORS, NEVER_RETURN].iter().flat_map(|names| names.split_whitespace()).collect());

const NAMES: &str = "\
    Err Ok Self Some add alloc alloc_zeroed append assert_unchecked assume_init assume_init_drop assume_init_read cast \
    clear clone collect compare_exchange compiler_fence copy copy_from copy_from_nonoverlapping copy_from_slice \
    copy_nonoverlapping copy_to copy_to_nonoverlapping count dealloc default drop drop_in_place extend extend_from_slice \
    fence fetch_add fetch_and fetch_or fetch_sub fill forget from from_raw from_raw_parts from_raw_parts_mut get get_mut \
    get_unchecked get_unchecked_mut insert into into_inner into_iter into_raw iter iter_mut leak lock memcpy memmove \
    memset new next offset pop push push_str read read_unaligned read_volatile realloc remove replace reserve set \
    set_len store sub swap swap_nonoverlapping swap_remove take transmute transmute_copy truncate try_from try_into \
    write write_bytes write_unaligned write_volatile zeroed";

/// They only pass on what their receiver or their closure gives, and that is looked at.
const ADAPTORS: &str = "\
    and and_then context err expect expect_err inspect inspect_err is_err is_ok map map_err ok or then try_for_each \
    unwrap unwrap_err unwrap_or unwrap_or_default unwrap_unchecked with_context";

const NEVER_RETURN: &str = "\
    _Exit _exit abort exit handle_alloc_error longjmp panic_any pthread_exit quick_exit resume_unwind siglongjmp \
    unreachable_unchecked";

pub(crate) fn is_standard(name: &str) -> bool {
    STANDARD.contains(name)
}

/// Whether the name has a word that such functions often have. `comm_abort` shows that it proves nothing.
pub(crate) fn may_never_return(name: &str) -> bool {
    const FINAL_WORDS: &str = "abort bail die exit fail fatal longjmp panic terminate throw unreachable unwind";
    let words = words::words_of(name);
    let has = |wanted: &str| words.iter().any(|word| word == wanted);
    (FINAL_WORDS.split(' ').any(has) && !has("launch")) || NEVER_RETURN.split(' ').any(|known| known == name)
}
