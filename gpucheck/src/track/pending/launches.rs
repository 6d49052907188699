//! One queue's launches, counted by site, kernel and tick.

use super::Tick;
use crate::site::Origin;
use crate::track::queue::this_thread;
use crate::track::suspect::LaunchKey;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use std::sync::Arc;

/// Compacting waits until the counts are twice as many as it left, plus this.
const SLACK: usize = 32;
/// Beyond this many counts, a site's older ones are merged.
const MOST_EXACT_COUNTS: usize = 2048;
/// Programs that compile kernels as they run make new names without end.
const MOST_NAMES: usize = 4096;

#[derive(Default)]
pub(super) struct Launches {
    /// The calls that have not returned, each with the thread that began it.
    calls: Vec<(LaunchKey, u64)>,
    returned: FxHashMap<(LaunchKey, Tick), u64>,
    len_after_compacting: usize,
    /// So that launching a kernel again allocates nothing.
    kernel_names: FxHashSet<Arc<str>>,
}

impl Launches {
    pub(super) fn begin_call(&mut self, key: LaunchKey, kernel: Option<&str>) {
        let kernel = kernel.map(|name| self.intern(name));
        self.calls.push((LaunchKey { kernel, ..key }, this_thread()));
    }

    fn intern(&mut self, name: &str) -> Arc<str> {
        if let Some(known) = self.kernel_names.get(name) {
            return known.clone();
        }
        if self.kernel_names.len() == MOST_NAMES {
            self.kernel_names.clear();
        }
        let name = Arc::<str>::from(name);
        self.kernel_names.insert(name.clone());
        name
    }

    fn index_of_call(&self, origin: Origin) -> Option<usize> {
        // A future may have moved to another thread.
        self.index_of_own_call(origin).or_else(|| self.calls.iter().position(|(key, _)| key.origin == origin))
    }

    fn index_of_own_call(&self, origin: Origin) -> Option<usize> {
        self.calls.iter().rposition(|(key, thread)| key.origin == origin && *thread == this_thread())
    }

    /// The one that this thread is making there.
    pub(super) fn own_call(&self, origin: Origin) -> Option<&LaunchKey> {
        Some(&self.calls[self.index_of_own_call(origin)?].0)
    }

    pub(super) fn end_call(&mut self, origin: Origin) -> LaunchKey {
        self.index_of_call(origin).map_or(LaunchKey::at(origin), |index| self.calls.remove(index).0)
    }

    pub(super) fn withdraw_call(&mut self, origin: Origin) {
        let earliest = self.calls.iter().position(|(key, thread)| key.origin == origin && *thread == this_thread());
        earliest.or_else(|| self.index_of_call(origin)).map(|index| self.calls.remove(index));
    }

    pub(super) fn add(&mut self, key: LaunchKey, tick: Tick, count: u64) {
        *self.returned.entry((key, tick)).or_default() += count;
    }

    pub(super) fn absorb(&mut self, other: Self) {
        other.returned.into_iter().for_each(|((key, tick), count)| self.add(key, tick, count));
    }

    pub(super) fn has_grown(&self) -> bool {
        self.returned.len() >= 2 * self.len_after_compacting + SLACK
    }

    /// Drops what has finished.
    pub(super) fn compact(&mut self, finished_before: Tick) {
        self.returned.retain(|&(_, tick), _| tick >= finished_before);
        if self.returned.len() > MOST_EXACT_COUNTS {
            self.merge_older_half(|key| key);
        }
        if self.returned.len() > MOST_EXACT_COUNTS + MOST_NAMES {
            self.merge_older_half(|key| LaunchKey::at(key.origin));
        }
        self.len_after_compacting = self.returned.len();
        // Or one burst would make every later sweep slow.
        self.returned.shrink_to(4 * self.returned.len() + 2 * SLACK);
    }

    /// A merged count takes its latest launch's tick, so it can be too high after a wait that covered
    /// only a part, and is never too low.
    fn merge_older_half(&mut self, merged_key: impl Fn(LaunchKey) -> LaunchKey) {
        let mut ticks: Vec<_> = self.returned.keys().map(|&(_, tick)| tick).collect();
        let median = *ticks.select_nth_unstable(self.returned.len() / 2).1;
        let mut merged = FxHashMap::<LaunchKey, (Tick, u64)>::default();
        for ((key, tick), count) in self.returned.extract_if(|&(_, tick), _| tick <= median) {
            let (latest, total) = merged.entry(merged_key(key)).or_default();
            (*latest, *total) = (tick.max(*latest), *total + count);
        }
        merged.into_iter().for_each(|(key, (tick, count))| self.add(key, tick, count));
    }

    pub(super) fn has_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.calls.is_empty() && self.returned.is_empty()
    }

    pub(super) fn latest(&self) -> Option<Tick> {
        self.returned.keys().map(|&(_, tick)| tick).max()
    }

    pub(super) fn calls(&self, is_wanted: impl Fn(u64) -> bool) -> impl Iterator<Item = (&LaunchKey, u64)> {
        self.calls.iter().filter(move |(_, thread)| is_wanted(*thread)).map(|(key, _)| (key, 1))
    }

    pub(super) fn during(&self, ticks: Range<Tick>) -> impl Iterator<Item = (&LaunchKey, u64)> {
        self.returned.iter().filter(move |((_, tick), _)| ticks.contains(tick)).map(|((key, _), &count)| (key, count))
    }
}
