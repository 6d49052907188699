//! The slots of all threads, for the one that meets a fault.
//!
//! A slot that its thread has evicted, or whose thread has ended, is retired: only the registry still has it. Such
//! slots are dropped once they have finished, and merged if too many have not.

use super::slot::Slot;
use crate::lock::{Lock, lock};
use crate::track::place::FaultPlace;
use crate::track::progress::{Queue, Tick};
use crate::track::queue::{QueueId, QueueInfo};
use crate::track::suspect::{LaunchKey, Suspect};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The registry is swept when it has twice what the last sweep left, plus this.
const SLACK: usize = 64;
pub(super) const MOST_RETIRED: usize = 4096;

static REGISTRY: Lock<Registry> = Lock::new(Registry { slots: Vec::new(), length_to_sweep_at: SLACK });

#[derive(Default)]
struct Registry {
    /// The oldest retired ones come first.
    slots: Vec<Arc<Slot>>,
    length_to_sweep_at: usize,
}

/// What merged slots give up.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Loss {
    Thread,
    /// Only a sync of the context then clears their launches.
    Stream,
    StreamAndKernel,
}

pub(super) fn add(slot: Arc<Slot>) {
    let mut registry = lock(&REGISTRY);
    if registry.slots.len() >= registry.length_to_sweep_at {
        registry.slots = swept(std::mem::take(&mut registry.slots));
        registry.length_to_sweep_at = 2 * registry.slots.len() + SLACK;
    }
    registry.slots.push(slot);
}

#[cfg(test)]
pub(super) fn len() -> usize {
    lock(&REGISTRY).slots.len()
}

fn swept(slots: Vec<Arc<Slot>>) -> Vec<Arc<Slot>> {
    let (retired, in_use): (Vec<_>, Vec<_>) = slots.into_iter().partition(|slot| Arc::strong_count(slot) == 1);
    let mut retired = merged(retired, Loss::Thread);
    for loss in [Loss::Stream, Loss::StreamAndKernel] {
        if retired.len() > MOST_RETIRED {
            let newest = retired.split_off(retired.len() - MOST_RETIRED / 2);
            retired = merged(retired, loss);
            retired.extend(newest);
        }
    }
    retired.extend(in_use);
    retired
}

/// Leaves out what has finished.
fn merged(slots: Vec<Arc<Slot>>, loss: Loss) -> Vec<Arc<Slot>> {
    let mut merged = Vec::new();
    let mut indices = FxHashMap::default();
    for slot in slots {
        let state = slot.state();
        let finished_before = slot.queue.finished_before();
        // A call that has met its own fault stays listed.
        if state.calls > 0 {
            merged.push(slot);
        } else if slot.queue.id != QueueId::Capturing && state.returned.during(finished_before..Tick::END) > 0 {
            let (key, queue) = what_is_left(&slot, loss);
            let index = *indices.entry((key.clone(), queue.id)).or_insert_with(|| {
                merged.push(Arc::new(Slot::new(key, queue, None, slot.thread)));
                merged.len() - 1
            });
            merged[index].absorb(&state.returned, finished_before);
        }
    }
    merged
}

fn what_is_left(slot: &Slot, loss: Loss) -> (LaunchKey, Arc<Queue>) {
    let info = slot.queue.info;
    let queue = match slot.queue.id {
        QueueId::Stream(_) | QueueId::PerThreadStream { .. } if loss != Loss::Thread => {
            Queue::with_id(QueueId::InContext { context: info.context }, || QueueInfo { is_blocking: false, ..info })
        }
        _ => slot.queue.clone(),
    };
    let key = match loss {
        Loss::Thread | Loss::Stream => slot.key.clone(),
        Loss::StreamAndKernel => LaunchKey { kernel: None, captured: None, ..slot.key },
    };
    (key, queue)
}

/// In source order: the launches at that place whose calls had returned before `until`, and the calls that are under
/// way on the wanted threads.
pub(in crate::track) fn unfinished(place: FaultPlace, until: Tick, is_wanted: impl Fn(u64) -> bool) -> Vec<Suspect> {
    let mut counts = FxHashMap::<LaunchKey, u64>::default();
    for slot in &lock(&REGISTRY).slots {
        let innocent_before = slot.queue.innocent_before(place);
        let state = slot.state();
        let calls = if is_wanted(slot.thread) && innocent_before != Tick::END { state.calls } else { 0 };
        let count = calls + state.returned.during(innocent_before..until);
        if count > 0 {
            *counts.entry(slot.key.clone()).or_default() += count;
        }
    }
    Suspect::merged(counts.iter().map(|(key, &count)| Suspect::new(key, count)))
}
