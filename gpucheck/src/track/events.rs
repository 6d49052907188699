//! Where and when each event was last recorded by a checked call.

use super::pending::Tick;
use super::queue::QueueId;
use crate::backend::Handle;
use crate::lock::{lock, shard_of};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::sync::Mutex;

const SHARDS: usize = 16;
/// Nothing says when an event is dropped, so a full shard forgets its older half. A wait for one of
/// those then proves nothing.
const EVENTS_PER_SHARD: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Recording {
    pub queue: QueueId,
    /// The event is behind that queue's launches from before this.
    pub tick: Tick,
}

fn shard(event: Handle) -> &'static Mutex<FxHashMap<Handle, Recording>> {
    static RECORDINGS: [Mutex<FxHashMap<Handle, Recording>>; SHARDS] =
        [const { Mutex::new(FxHashMap::with_hasher(FxBuildHasher)) }; SHARDS];
    &RECORDINGS[shard_of(event as u64, SHARDS)]
}

pub(super) fn remember(event: Handle, recording: Recording) {
    let mut recordings = lock(shard(event));
    if recordings.len() >= EVENTS_PER_SHARD {
        let mut ticks: Vec<_> = recordings.values().map(|known| known.tick).collect();
        let median = *ticks.select_nth_unstable(EVENTS_PER_SHARD / 2).1;
        recordings.retain(|_, known| known.tick > median);
    }
    recordings.insert(event, recording);
}

pub(crate) fn forget(event: Handle) {
    lock(shard(event)).remove(&event);
}

pub(super) fn recording_of(event: Handle) -> Option<Recording> {
    lock(shard(event)).get(&event).copied()
}
