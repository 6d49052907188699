//! What `sanitize` asks of the interposer.

use super::field::{Field, fields};

pub const VARIABLE: &str = "GPUCHECK_CHECKS";

/// So many addresses on each side of a guarded buffer's mapping are left unmapped.
pub const GAP: u64 = 128 << 20;
/// The most bytes of canary on each side of a guarded buffer, and those in front of a pinned or managed one.
pub const LONG_CANARY: u64 = 4096;
/// Those of any other. Each of the two keeps a buffer as well aligned as the driver's are.
pub const SHORT_CANARY: u64 = 512;
pub const QUEUES_VARIABLE: &str = "CUDA_DEVICE_MAX_CONNECTIONS";
/// The card's queues that the command asks the driver for. It gives no more.
pub const QUEUES: usize = 32;
const DEFAULT_QUEUES: usize = 8;

/// How many streams of a context may have unfinished checks. Those behind a kernel that waits block two of the card's queues,
/// and a stream that finds none free is held up. So the program keeps the queues that it has by default.
pub const fn most_checked_streams(queues: usize) -> usize {
    queues.saturating_sub(DEFAULT_QUEUES) / 2
}

/// The queues that this process's environment asks for, if it does.
pub fn chosen_queues() -> Option<usize> {
    let value = std::env::var_os(QUEUES_VARIABLE)?;
    Some(value.to_string_lossy().trim().parse().unwrap_or(DEFAULT_QUEUES).min(QUEUES))
}

fields! {
    pub struct Checks {
        /// A power of two, to which each guarded buffer's start is aligned.
        pub alignment: u64,
        pub has_guards: bool,
        /// The start stands against the gap, and not the end.
        pub guards_start: bool,
        pub finds_nans: bool,
        pub finds_races: bool,
    }
}
