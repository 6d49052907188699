//! One queue's launches, counted by site and tick.

use super::Tick;
use crate::site::Origin;
use crate::track::queue::this_thread;
use rustc_hash::FxHashMap;

/// Compacting waits until the counts are twice as many as it left, plus this.
const SLACK: usize = 32;
/// Beyond this many counts, a site's older ones are merged.
const MOST_EXACT_COUNTS: usize = 2048;

#[derive(Default)]
pub(super) struct Launches {
    /// The calls that have not returned, each with the thread that began it.
    calls: Vec<(Origin, u64)>,
    returned: FxHashMap<(Origin, Tick), u64>,
    len_after_compacting: usize,
}

impl Launches {
    pub(super) fn begin_call(&mut self, origin: Origin) {
        self.calls.push((origin, this_thread()));
    }

    pub(super) fn end_call(&mut self, origin: Origin) {
        let own = self.calls.iter().position(|&call| call == (origin, this_thread()));
        // A future may have moved to another thread.
        if let Some(index) = own.or_else(|| self.calls.iter().position(|&(known, _)| known == origin)) {
            self.calls.swap_remove(index);
        }
    }

    pub(super) fn add(&mut self, origin: Origin, tick: Tick, count: u64) {
        *self.returned.entry((origin, tick)).or_default() += count;
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        other.returned.iter().for_each(|(&(origin, tick), &count)| self.add(origin, tick, count));
    }

    pub(super) fn has_grown(&self) -> bool {
        self.returned.len() >= 2 * self.len_after_compacting + SLACK
    }

    /// Drops what has finished. A merged count takes its latest launch's tick, so it can be too high
    /// after a wait that covered only a part, and is never too low.
    pub(super) fn compact(&mut self, finished_before: Tick) {
        self.returned.retain(|&(_, tick), _| tick >= finished_before);
        if self.returned.len() > MOST_EXACT_COUNTS {
            let mut ticks: Vec<_> = self.returned.keys().map(|&(_, tick)| tick).collect();
            let median = *ticks.select_nth_unstable(self.returned.len() / 2).1;
            let mut merged = FxHashMap::<Origin, (Tick, u64)>::default();
            for ((origin, tick), count) in self.returned.extract_if(|&(_, tick), _| tick <= median) {
                let (latest, total) = merged.entry(origin).or_default();
                (*latest, *total) = (tick.max(*latest), *total + count);
            }
            merged.into_iter().for_each(|(origin, (tick, count))| self.add(origin, tick, count));
        }
        self.len_after_compacting = self.returned.len();
        // Or one burst would make every later sweep slow.
        self.returned.shrink_to(4 * self.returned.len() + 2 * SLACK);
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

    pub(super) fn calls(&self, with_this_threads: bool) -> impl Iterator<Item = (Origin, u64)> {
        let is_wanted = move |(_, thread): &&(Origin, u64)| with_this_threads || *thread != this_thread();
        self.calls.iter().filter(is_wanted).map(|&(origin, _)| (origin, 1))
    }

    pub(super) fn since(&self, first: Tick) -> impl Iterator<Item = (Origin, u64)> {
        self.returned.iter().filter(move |&(&(_, tick), _)| tick >= first).map(|(&(origin, _), &count)| (origin, count))
    }
}
