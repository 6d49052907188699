//! The launches that nothing has proven finished.
//!
//! One clock orders launches and waits. A wait takes a tick before its call, and a launch reads the
//! clock after its own, so a wait covers exactly the launches with an earlier tick. A good wait then
//! only raises a mark, on its stream or its context, and costs the same however much is pending.
//! What lies below the marks is left out of a listing, and swept away as the tables grow.

mod launches;
#[cfg(test)]
mod tests;

use super::Timing;
use super::queue::{QueueId, QueueInfo, this_thread};
use super::suspect::{LaunchKey, Suspect};
use crate::backend::Handle;
use crate::lock::{lock, shard_of};
use crate::site::Origin;
use crate::status::Platform;
use launches::Launches;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

/// So that threads on different streams seldom share a lock.
const SHARDS: usize = 64;
/// A shard is swept when it has this many queues, and keeps at most half.
const QUEUES_PER_SHARD: usize = 32;

pub(super) static PENDING: PendingLaunches = PendingLaunches::new();

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Tick(u64);

pub(super) struct PendingLaunches {
    clock: AtomicU64,
    shards: [Shard; SHARDS],
    /// Locked after a shard, never before.
    contexts: Mutex<FxHashMap<Handle, ContextMarks>>,
}

#[repr(align(128))]
struct Shard(Mutex<FxHashMap<QueueId, Queue>>);

struct Queue {
    info: QueueInfo,
    finished_before: Tick,
    launches: Launches,
}

#[derive(Clone, Copy, Default)]
struct ContextMarks {
    all_finished_before: Tick,
    blocking_finished_before: Tick,
}

/// Where a fault was noticed, as far as is known.
#[derive(Clone, Copy)]
pub(crate) struct FaultPlace {
    pub platform: Platform,
    pub context: Option<Handle>,
    pub device: Option<usize>,
}

impl Queue {
    fn new(info: QueueInfo) -> Self {
        Self { info, finished_before: Tick(0), launches: Launches::default() }
    }
}

impl PendingLaunches {
    const fn new() -> Self {
        Self {
            clock: AtomicU64::new(0),
            shards: [const { Shard(Mutex::new(FxHashMap::with_hasher(FxBuildHasher))) }; SHARDS],
            contexts: Mutex::new(FxHashMap::with_hasher(FxBuildHasher)),
        }
    }

    fn shard(&self, id: QueueId) -> &Mutex<FxHashMap<QueueId, Queue>> {
        let key = match id {
            QueueId::Stream(number) | QueueId::PerThreadStream { thread: number, .. } => number,
            QueueId::NullStream { context }
            | QueueId::InContext { context }
            | QueueId::Unknown { current: context } => context as u64,
        };
        &self.shards[shard_of(key, SHARDS)].0
    }

    /// For a wait that is about to be made. It is later than every launch whose call has returned.
    pub(super) fn tick(&self) -> Tick {
        Tick(self.clock.fetch_add(1, SeqCst) + 1)
    }

    /// Lists a launch whose call is about to be made. No wait can clear it before `end_call`.
    pub(super) fn begin_call(
        &self,
        id: QueueId,
        key: LaunchKey,
        kernel: Option<&str>,
        ask_info: impl FnOnce() -> QueueInfo,
    ) {
        if let Some(queue) = lock(self.shard(id)).get_mut(&id) {
            return queue.launches.begin_call(key, kernel);
        }
        let info = ask_info();
        let mut queues = lock(self.shard(id));
        if queues.len() >= QUEUES_PER_SHARD {
            self.sweep(&mut queues);
        }
        queues.entry(id).or_insert_with(|| Queue::new(info)).launches.begin_call(key, kernel);
    }

    /// The launch that this thread has begun there, with the kernel that it was listed with.
    pub(super) fn own_call(&self, id: QueueId, origin: Origin) -> LaunchKey {
        let listed = lock(self.shard(id)).get(&id).and_then(|queue| queue.launches.own_call(origin).cloned());
        listed.unwrap_or(LaunchKey::at(origin))
    }

    /// The call has returned. The launch stays listed if it `is_unfinished`.
    pub(super) fn end_call(&self, id: QueueId, origin: Origin, is_unfinished: bool) {
        let mut queues = lock(self.shard(id));
        let Some(queue) = queues.get_mut(&id) else { return };
        let key = queue.launches.end_call(origin);
        if is_unfinished {
            queue.launches.add(key, Tick(self.clock.load(SeqCst)), 1);
            if queue.launches.has_grown() {
                queue.launches.compact(self.finished_before(id, queue));
            }
        }
    }

    /// Takes back the first listing of a call that has been listed again since, perhaps on the same queue.
    pub(super) fn withdraw_call(&self, id: QueueId, origin: Origin) {
        if let Some(queue) = lock(self.shard(id)).get_mut(&id) {
            queue.launches.withdraw_call(origin);
        }
    }

    /// A wait for the stream, made at `tick`, has succeeded.
    pub(super) fn finish_stream(&self, id: QueueId, tick: Tick) {
        match id {
            QueueId::NullStream { context } => {
                raise(&mut lock(&self.contexts).entry(context).or_default().blocking_finished_before, tick);
            }
            QueueId::Stream(_) | QueueId::PerThreadStream { .. } => {
                if let Some(queue) = lock(self.shard(id)).get_mut(&id) {
                    raise(&mut queue.finished_before, tick);
                }
            }
            QueueId::InContext { .. } | QueueId::Unknown { .. } => {}
        }
    }

    /// Likewise for a whole context.
    pub(super) fn finish_context(&self, context: Handle, tick: Tick) {
        if context != 0 {
            raise(&mut lock(&self.contexts).entry(context).or_default().all_finished_before, tick);
        }
    }

    pub(super) fn has_context_finished(&self, context: Handle, tick: Tick) -> bool {
        self.marks_of(context).all_finished_before > tick
    }

    fn marks_of(&self, context: Handle) -> ContextMarks {
        lock(&self.contexts).get(&context).copied().unwrap_or_default()
    }

    /// Whatever fault may come.
    fn finished_before(&self, id: QueueId, queue: &Queue) -> Tick {
        if matches!(id, QueueId::Unknown { .. }) {
            return Tick(0);
        }
        let marks = self.marks_of(queue.info.context);
        let through_null_stream = if queue.info.is_blocking { marks.blocking_finished_before } else { Tick(0) };
        queue.finished_before.max(marks.all_finished_before).max(through_null_stream)
    }

    /// The launches before this tick cannot have caused a fault at that place.
    fn innocent_before(&self, id: QueueId, queue: &Queue, fault: FaultPlace) -> Tick {
        let is_elsewhere = queue.info.platform != fault.platform
            || queue.info.device.zip(fault.device).is_some_and(|(own, faulted)| own != faulted);
        if !matches!(id, QueueId::Unknown { .. }) {
            return if is_elsewhere { Tick(u64::MAX) } else { self.finished_before(id, queue) };
        }
        // It ran in the context that has faulted, or else in the one that was current: a fault spreads
        // to every context on its card.
        let in_faulted = self.marks_of(fault.context.unwrap_or(0)).all_finished_before;
        if is_elsewhere || queue.info.context == 0 {
            in_faulted
        } else {
            in_faulted.min(self.marks_of(queue.info.context).all_finished_before)
        }
    }

    /// Drops the queues with nothing pending. If too many are left, the oldest lose their identity, and
    /// then only a sync of their context clears their launches.
    fn sweep(&self, queues: &mut FxHashMap<QueueId, Queue>) {
        queues.retain(|&id, queue| {
            queue.launches.compact(self.finished_before(id, queue));
            !queue.launches.is_empty()
        });
        let is_idle_stream = |(id, queue): &(&QueueId, &Queue)| {
            matches!(id, QueueId::Stream(_) | QueueId::PerThreadStream { .. }) && !queue.launches.has_calls()
        };
        let mut streams: Vec<_> =
            queues.iter().filter(is_idle_stream).map(|(&id, queue)| (queue.launches.latest(), id)).collect();
        streams.sort_by_key(|&(latest, _)| latest);
        for (_, id) in streams.into_iter().take(queues.len().saturating_sub(QUEUES_PER_SHARD / 2)) {
            let Some(Queue { info, launches, .. }) = queues.remove(&id) else { continue };
            let merged = queues.entry(QueueId::InContext { context: info.context });
            merged.or_insert_with(|| Queue::new(QueueInfo { is_blocking: false, ..info })).launches.absorb(launches);
        }
    }

    /// In source order.
    pub(super) fn suspects(&self, fault: FaultPlace, timing: &Timing) -> Vec<Suspect> {
        // A launch that met its own fault has no rival in itself, or in the wrappers that it stands in.
        let with_this_threads = !matches!(timing, Timing::During(_) | Timing::Blocking(_));
        let until = if matches!(timing, Timing::Blocking(_)) { Tick(0) } else { Tick(u64::MAX) };
        self.list(fault, until, |thread| with_this_threads || thread != this_thread())
    }

    /// Those at that place whose calls had returned by then.
    pub(super) fn unfinished_from_before(&self, tick: Tick, place: FaultPlace) -> Vec<Suspect> {
        self.list(place, tick, |_| false)
    }

    /// The launches that returned before `until`, and the calls under way on the wanted threads.
    fn list(&self, fault: FaultPlace, until: Tick, is_wanted: impl Fn(u64) -> bool) -> Vec<Suspect> {
        let mut counts = FxHashMap::<LaunchKey, u64>::default();
        for shard in &self.shards {
            for (&id, queue) in lock(&shard.0).iter() {
                let innocent_before = self.innocent_before(id, queue, fault);
                let calls = queue.launches.calls(&is_wanted).filter(|_| innocent_before != Tick(u64::MAX));
                let launches = calls.chain(queue.launches.during(innocent_before..until));
                launches.for_each(|(key, count)| *counts.entry(key.clone()).or_default() += count);
            }
        }
        Suspect::merged(counts.iter().map(|(key, &count)| Suspect::new(key, count)))
    }
}

fn raise(mark: &mut Tick, tick: Tick) {
    *mark = tick.max(*mark);
}
