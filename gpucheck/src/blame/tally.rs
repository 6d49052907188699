//! Counts a launch that repeats, with no lock.
//!
//! Until the next sync starts, a site's ledger entry cannot be cleared, and another launch from it
//! changes only its count. So that count gathers here, and joins the entry when the ledger is next
//! locked for it.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// A site, its caller, a stream and a context.
pub(super) type Key = [usize; 4];

const SLOTS: usize = 64;

/// Written by one thread, so loads and stores will do; atomic because a report reads it from another.
pub(super) struct Tally {
    key: [AtomicUsize; 4],
    tick: AtomicU64,
    repeats: AtomicU64,
}

pub(super) struct Tallies([Tally; SLOTS]);

impl Tallies {
    pub(super) const fn new() -> Self {
        Self(
            [const { Tally { key: [const { AtomicUsize::new(0) }; 4], tick: AtomicU64::new(0), repeats: AtomicU64::new(0) } };
                SLOTS],
        )
    }

    #[inline]
    pub(super) fn slot(&self, [site, caller, stream, _]: Key) -> &Tally {
        &self.0[crate::spread((site ^ caller ^ stream) as u64, SLOTS)]
    }
}

impl Tally {
    #[inline]
    fn is_for(&self, key: Key, tick: u64) -> bool {
        self.tick.load(Relaxed) == tick && self.key.iter().zip(key).all(|(own, part)| own.load(Relaxed) == part)
    }

    /// Says whether it could.
    #[inline]
    pub(super) fn count(&self, key: Key, tick: u64) -> bool {
        let is_repeat = self.is_for(key, tick);
        if is_repeat {
            self.repeats.store(self.repeats.load(Relaxed) + 1, Relaxed);
        }
        is_repeat
    }

    pub(super) fn repeats_of(&self, key: Key, tick: u64) -> u64 {
        if self.is_for(key, tick) { self.repeats.load(Relaxed) } else { 0 }
    }

    /// Whose repeats it holds, if it holds any.
    pub(super) fn owner(&self) -> Option<Key> {
        (self.repeats.load(Relaxed) > 0).then(|| self.key.each_ref().map(|part| part.load(Relaxed)))
    }

    pub(super) fn release(&self, key: Key, tick: u64) {
        if self.is_for(key, tick) {
            self.restart(Key::default(), 0);
        }
    }

    pub(super) fn restart(&self, key: Key, tick: u64) {
        self.key.iter().zip(key).for_each(|(own, part)| own.store(part, Relaxed));
        self.tick.store(tick, Relaxed);
        self.repeats.store(0, Relaxed);
    }
}
