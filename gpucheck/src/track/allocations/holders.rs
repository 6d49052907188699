//! Which lines hold memory.

use super::table::{Allocation, Entry, Table};
use crate::location::Location;
use crate::lock::lock;
use crate::site::Origin;
use crate::status::Platform;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// The live allocations that one line has made, for one caller.
#[derive(Clone, Debug)]
pub struct Holder {
    location: Location,
    caller: Option<Location>,
    bytes: usize,
    count: usize,
}

impl Holder {
    /// The line. If it has several calls, the column is one of theirs.
    #[must_use]
    pub fn location(&self) -> Location {
        self.location
    }

    /// The caller, if the line is in a `#[track_caller]` function. For a helper,
    /// [`location`](Self::location) is that caller already.
    #[must_use]
    pub fn caller(&self) -> Option<Location> {
        self.caller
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

/// Largest first. It asks the driver about every buffer.
pub(crate) fn holders(platform: Platform, is_wanted: impl Fn(&Allocation) -> bool + Sync) -> Vec<Holder> {
    let mut by_origin = FxHashMap::<Origin, (usize, usize)>::default();
    let table = &*Table::of(platform);
    let has_wanted = |entry: &Entry| entry.allocation.is_some_and(|(_, allocation)| is_wanted(&allocation));
    let mut wanted: Vec<_> = table
        .by_address
        .iter()
        .filter(|(_, entry)| has_wanted(entry))
        .map(|(&address, entry)| (address, entry))
        .collect();
    // The driver searches a tree for each address, and neighbours share their way through it.
    wanted.sort_unstable_by_key(|&(address, _)| address);
    platform.backend().in_one_go(&mut || {
        for &(address, entry) in &wanted {
            if let Some(live) = entry.if_live(platform, address) {
                let (bytes, count) = by_origin.entry(live.origin).or_default();
                *bytes += live.bytes;
                *count += 1;
            }
        }
    });
    let mut by_line = BTreeMap::new();
    for (origin, (bytes, count)) in by_origin {
        let location = origin.location();
        let caller = origin.caller();
        let lines = (location.file, location.line, caller.map(|caller| (caller.file, caller.line)));
        let holder = by_line.entry(lines).or_insert(Holder { location, caller, bytes: 0, count: 0 });
        holder.bytes += bytes;
        holder.count += count;
    }
    let mut holders: Vec<_> = by_line.into_values().collect();
    holders.sort_by_key(|holder| std::cmp::Reverse(holder.bytes));
    holders
}

/// For a failure. In a retry loop with many buffers, only some of the failures get the list.
pub(crate) fn holders_within_budget(
    platform: Platform,
    is_wanted: impl Fn(&Allocation) -> bool + Sync,
) -> Option<Vec<Holder>> {
    /// How many buffers each failure pays for. The driver takes up to a microsecond for each.
    const BUFFERS_PER_FAILURE: usize = 250;
    /// What a loop starts with, so that a few retries all get the list.
    const BUFFERS_PER_LOOP: usize = 20_000;
    const END_OF_A_LOOP: Duration = Duration::from_secs(1);
    /// When the latest failure was, and how many buffers have been paid for and not yet listed.
    static LOOP: Mutex<Option<(Instant, usize)>> = Mutex::new(None);

    let buffers = Table::of(platform).by_address.len();
    let in_a_loop = lock(&LOOP).filter(|(latest, _)| latest.elapsed() < END_OF_A_LOOP);
    let paid = in_a_loop.map_or(buffers + BUFFERS_PER_LOOP, |(_, paid)| paid + BUFFERS_PER_FAILURE);
    let left = paid.checked_sub(buffers);
    let listed = left.map(|_| holders(platform, is_wanted));
    *lock(&LOOP) = Some((Instant::now(), left.map_or(paid, |left| left.min(BUFFERS_PER_LOOP))));
    listed
}
