//! Where and when each event was last recorded by a checked call. A wait for one that has been forgotten proves nothing.

use super::progress::Tick;
use super::queue::QueueId;
use crate::backend::Handle;
use crate::bounded::BoundedMap;
use crate::lock::{Guard, Lock, lock, shard_of};

const SHARDS: usize = 16;

type Recordings = BoundedMap<Handle, Recording, 256>;

#[derive(Clone, Copy)]
pub(super) struct Recording {
    pub queue: QueueId,
    /// The event is behind that queue's launches from before this tick. No other recording has the same.
    pub tick: Tick,
}

fn recordings_around(event: Handle) -> Guard<'static, Recordings> {
    static RECORDINGS: [Lock<Recordings>; SHARDS] = [const { Lock::new(BoundedMap::new()) }; SHARDS];
    lock(&RECORDINGS[shard_of(event as u64, SHARDS)])
}

pub(super) fn remember(event: Handle, recording: Recording) {
    recordings_around(event).insert(event, recording);
}

pub(crate) fn forget(event: Handle) {
    recordings_around(event).remove(event);
}

pub(super) fn recording_of(event: Handle) -> Option<Recording> {
    recordings_around(event).get(event).copied()
}
