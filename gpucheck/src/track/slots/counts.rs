//! How many of a slot's launches may be unfinished, in a fixed amount of memory.

use crate::track::progress::Tick;
use std::ops::Range;

/// Launches that are cleared together, when a wait has covered the latest. So a count can be too high after a wait
/// that covered only some, and is never too low.
#[derive(Clone, Copy, Default)]
struct Batch {
    count: u64,
    earliest: Tick,
    latest: Tick,
}

impl Batch {
    fn absorb(&mut self, other: Self) {
        if self.count == 0 {
            *self = other;
        } else if other.count != 0 {
            self.count += other.count;
            self.earliest = self.earliest.min(other.earliest);
            self.latest = self.latest.max(other.latest);
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    /// A launch in an unknown context can be a suspect even after the wait that seemed to cover it.
    likely_finished: Batch,
    /// This batch takes no more launches, so that a pipeline's waits catch up with it.
    older: Batch,
    recent: Batch,
}

impl Counts {
    #[inline]
    pub(super) fn add_one(&mut self, now: Tick, likely_finished_before: impl FnOnce() -> Tick) {
        if self.recent.count == 0 || self.recent.latest != now {
            self.move_on_to(now, likely_finished_before());
        }
        self.recent.count += 1;
    }

    /// For launches with the tick of the one that was added last.
    pub(super) fn add_to_latest(&mut self, count: u64) {
        self.recent.count += count;
    }

    fn move_on_to(&mut self, now: Tick, likely_finished_before: Tick) {
        if self.older.count == 0 || self.older.latest < likely_finished_before {
            self.likely_finished.absorb(self.older);
            self.older = std::mem::take(&mut self.recent);
        }
        if self.recent.count == 0 {
            self.recent.earliest = now;
        }
        self.recent.latest = now;
    }

    /// Takes over those of the other's launches that are from this tick on.
    pub(super) fn absorb(&mut self, other: &Self, finished_before: Tick) {
        for batch in other.batches().filter(|batch| batch.latest >= finished_before) {
            self.older.absorb(batch);
        }
    }

    fn batches(&self) -> impl Iterator<Item = Batch> {
        [self.likely_finished, self.older, self.recent].into_iter()
    }

    pub(super) fn during(&self, ticks: Range<Tick>) -> u64 {
        let overlapping = self.batches().filter(|batch| batch.latest >= ticks.start && batch.earliest < ticks.end);
        overlapping.map(|batch| batch.count).sum()
    }
}
