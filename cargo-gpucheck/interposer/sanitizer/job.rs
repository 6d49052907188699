//! The parameter of the kernels in check.cu.

use crate::protocol::checks::LONG_CANARY;

pub const MOST_ITEMS: usize = 12;
/// So many buffers of a launch can have their counts compared.
pub const MOST_COMPARED: usize = 512;
/// So many pointers of a launch can be watched for writes.
pub const MOST_SNAPSHOTS: usize = 64;
/// The size of a `Lane`: its first four fields, its tallies, its counts and its snapshots.
pub const LANE_BYTES: u64 = (24 + MOST_ITEMS * 8 * 24 + MOST_COMPARED * 12 + MOST_SNAPSHOTS * 512) as u64;
pub const THREADS_IN_BLOCK: u32 = 256;

pub mod step {
    pub const SET_CANARIES: u32 = 1;
    pub const CHECK_CANARIES: u32 = 2;
    pub const POISON_AS_UNWRITTEN: u32 = 4;
    pub const POISON_AS_FREED: u32 = 8;
    pub const CHECK_FREED: u32 = 16;
    pub const COUNT_BEFORE_LAUNCH: u32 = 32;
    pub const COUNT_AFTER_LAUNCH: u32 = 64;
    pub const COUNT_FOR_COPY: u32 = 128;
    pub const SAMPLE: u32 = 256;
    pub const BLAME_NO_LAUNCH: u32 = 512;
    pub const SNAPSHOT_BEFORE_LAUNCH: u32 = 1024;
    pub const SNAPSHOT_AFTER_LAUNCH: u32 = 2048;
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Item {
    pub buffer: u64,
    pub start: u64,
    pub bytes: u64,
    pub progress: u64,
    pub ready_at: u64,
    pub front: u32,
    pub back: u32,
    pub steps: u32,
    pub compared_at: u16,
    pub snapshot_at: u16,
}

#[repr(C)]
pub struct Job {
    pub lane: u64,
    pub messages_so_far: u64,
    pub messages: u64,
    pub gate: u64,
    pub are_checks_off: u64,
    pub ticket: u64,
    pub position: u64,
    pub count: u64,
    pub items: [Item; MOST_ITEMS],
}

impl Item {
    /// A power of two, as the kernel needs.
    pub fn blocks(&self) -> u32 {
        const BYTES_FOR_A_BLOCK: u64 = 16 << 10;
        /// Each word of a canary then has a thread, since a thread's loads wait for each other.
        const FEWEST_BLOCKS: u64 = LONG_CANARY / 4 / THREADS_IN_BLOCK as u64;
        const MOST_BLOCKS: u64 = 1024;
        const POISON: u32 = step::POISON_AS_UNWRITTEN | step::POISON_AS_FREED | step::CHECK_FREED;
        const COUNTS: u32 = step::COUNT_BEFORE_LAUNCH | step::COUNT_AFTER_LAUNCH | step::COUNT_FOR_COPY;
        let touches_little = self.steps & (POISON | COUNTS) == 0 || self.steps & step::SAMPLE != 0;
        let wanted = if touches_little { 0 } else { self.bytes / BYTES_FOR_A_BLOCK };
        wanted.clamp(FEWEST_BLOCKS, MOST_BLOCKS).next_power_of_two() as u32
    }

    pub fn has_range_of(&self, other: &Self) -> bool {
        (self.buffer, self.start) == (other.buffer, other.start)
    }
}
