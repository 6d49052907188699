//! Which lines hold memory.
//!
//! Buffers are the bindings' own, so nothing tells gpucheck when one is freed. It asks the driver instead:
//! an allocation is live while its address still has the buffer id that it was born with.

use crate::backend::memory::buffer_id;
use crate::lock::{lock, shard_of};
use crate::site::{Location, Origin};
use std::collections::BTreeMap;
use std::sync::Mutex;

const SHARD_COUNT: usize = 16;
/// A shard is swept when it reaches twice what was live at its last sweep, plus this.
const SLACK: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Memory {
    Device,
    Host,
    Pinned,
    Managed,
}

#[derive(Clone, Copy)]
pub(crate) struct Allocation {
    pub origin: Origin,
    pub bytes: usize,
    pub memory: Memory,
    pub device: usize,
}

struct Shard {
    by_address: BTreeMap<u64, (u64, Allocation)>,
    sweep_at: usize,
}

static SHARDS: [Mutex<Shard>; SHARD_COUNT] =
    [const { Mutex::new(Shard { by_address: BTreeMap::new(), sweep_at: SLACK }) }; SHARD_COUNT];

impl Shard {
    fn sweep(&mut self) {
        self.by_address.retain(|&address, (id, _)| buffer_id(address) == Some(*id));
        self.sweep_at = 2 * self.by_address.len() + SLACK;
    }
}

pub(crate) fn record(address: u64, allocation: Allocation) {
    // An allocation inside a capture has no id, and no memory until its graph runs.
    let Some(id) = buffer_id(address) else { return };
    let mut shard = lock(&SHARDS[shard_of(address, SHARD_COUNT)]);
    shard.by_address.insert(address, (id, allocation));
    if shard.by_address.len() >= shard.sweep_at {
        shard.sweep();
    }
}

/// The live allocations that one line made through the helpers.
#[derive(Clone, Debug)]
pub struct Holder {
    location: Location,
    bytes: usize,
    count: usize,
}

impl Holder {
    /// The line. If it has several calls, the column is one of theirs.
    #[must_use]
    pub fn location(&self) -> Location {
        self.location
    }

    /// The bytes that they asked for together.
    #[must_use]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// How many they are.
    #[must_use]
    pub fn count(&self) -> usize {
        self.count
    }
}

/// Largest first.
pub(crate) fn holders(is_wanted: impl Fn(&Allocation) -> bool) -> Vec<Holder> {
    let mut by_line = BTreeMap::new();
    for shard in &SHARDS {
        let mut shard = lock(shard);
        shard.sweep();
        for (_, allocation) in shard.by_address.values().filter(|(_, allocation)| is_wanted(allocation)) {
            let location = allocation.origin.location();
            let holder =
                by_line.entry((location.file, location.line)).or_insert(Holder { location, bytes: 0, count: 0 });
            holder.bytes += allocation.bytes;
            holder.count += 1;
        }
    }
    let mut holders: Vec<_> = by_line.into_values().collect();
    holders.sort_by_key(|holder| std::cmp::Reverse(holder.bytes));
    holders
}
