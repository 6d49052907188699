//! What `sanitize` asks of the interposer.

use super::field::{Field, fields};

pub const VARIABLE: &str = "GPUCHECK_CHECKS";

/// So many addresses on each side of a guarded buffer's mapping are left unmapped.
pub const GAP: u64 = 128 << 20;
/// The most bytes of canary on each side of a guarded buffer, and those in front of a pinned or managed one.
pub const LONG_CANARY: u64 = 4096;
/// Those of any other. Each of the two keeps a buffer as well aligned as the driver's are.
pub const SHORT_CANARY: u64 = 512;
/// The card's queues that the command asks the driver for. It gives no more, and 8 by default.
pub const QUEUES: usize = 32;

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
