//! Which lines hold memory.
//!
//! Buffers are cudarc's own, so nothing tells gpucheck when one is freed. It asks the driver instead:
//! an allocation is live while its address still has the buffer id that it was born with.

use crate::check::site::Origin;
use crate::driver::memory::buffer_id;
use crate::report::request::{Memory, Size};
use crate::{Location, lock};
use std::collections::BTreeMap;
use std::sync::Mutex;

const SHARD_COUNT: usize = 16;
/// A shard is swept when it reaches twice what was live at its last sweep, plus this.
const SLACK: usize = 64;
const LINES_SHOWN: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct Holding {
    pub origin: Origin,
    pub bytes: usize,
    pub memory: Memory,
    pub device: usize,
}

struct Shard {
    by_address: BTreeMap<u64, (u64, Holding)>,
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

pub(super) fn record(address: u64, holding: Holding) {
    // An allocation inside a capture has no id, and no memory until its graph runs.
    let Some(id) = buffer_id(address) else { return };
    let mut shard = lock(&SHARDS[crate::spread(address, SHARD_COUNT)]);
    shard.by_address.insert(address, (id, holding));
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
pub(crate) fn holders(is_wanted: impl Fn(&Holding) -> bool) -> Vec<Holder> {
    let mut by_line = BTreeMap::new();
    for shard in &SHARDS {
        let mut shard = lock(shard);
        shard.sweep();
        for (_, holding) in shard.by_address.values().filter(|(_, holding)| is_wanted(holding)) {
            let location = holding.origin.location();
            let holder =
                by_line.entry((location.file, location.line)).or_insert(Holder { location, bytes: 0, count: 0 });
            holder.bytes += holding.bytes;
            holder.count += 1;
        }
    }
    let mut holders: Vec<_> = by_line.into_values().collect();
    holders.sort_by_key(|holder| std::cmp::Reverse(holder.bytes));
    holders
}

pub(crate) fn table(holders: &[Holder]) -> Vec<String> {
    let (shown, rest) = holders.split_at(holders.len().min(LINES_SHOWN));
    let row = |Holder { location, bytes, count }: &Holder| {
        format!(
            "{:>11}  {}:{} ({count} buffer{})",
            Size::of(*bytes),
            location.file,
            location.line,
            if *count == 1 { "" } else { "s" }
        )
    };
    let others = (!rest.is_empty())
        .then(|| format!("{:>11}  {} more lines", Size::of(rest.iter().map(Holder::bytes).sum()), rest.len()));
    shown.iter().map(row).chain(others).collect()
}
