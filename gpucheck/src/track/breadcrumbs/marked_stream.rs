//! One stream's marks.

use crate::backend::stream::MappedWords;
use crate::backend::{DriverResult, Handle};
use crate::lock::{Guard, Lock, lock};
use crate::site::Origin;
use crate::status::code;
use crate::track::blockers::Blocked;
use crate::track::place::FaultPlace;
use crate::track::progress::Tick;
use crate::track::queue::QueueId;
use crate::track::suspect::{LaunchKey, Suspect};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

/// Reading a mark that the GPU has just written misses the cache, so it is done only this often.
const PRUNE_EVERY: u32 = 64;
/// How many unfinished marks a stream may have while another is blocked. Its queue has about 1,000 places.
const MOST_MARKS_NEAR_A_BLOCKER: usize = 16;

pub(in crate::track) struct MarkedStream {
    pub queue: QueueId,
    pub place: FaultPlace,
    stream: Handle,
    pub(super) page: Arc<MappedWords>,
    pub(super) slot: usize,
    /// How many launches it has had. Locked while a mark is enqueued, which blocks if the queue is full.
    sequence: Lock<u32>,
    /// Never locked across a driver call, so that it can be read while the program hangs.
    marks: Lock<Marks>,
}

#[derive(Default)]
struct Marks {
    unfinished: VecDeque<MarkedLaunch>,
    /// With the tick at which it began.
    last_finished: Option<(Origin, Tick)>,
    latest_sequence: u32,
}

struct MarkedLaunch {
    sequence: u32,
    key: LaunchKey,
    /// These show when two threads' launches on one stream overlapped, so that their order is not known.
    began: Tick,
    marked: Tick,
}

/// The first launch of a busy stream whose mark has not arrived.
#[derive(Clone)]
pub(crate) struct Candidate {
    pub launch: Suspect,
    pub stream: Handle,
    pub launches_since: u32,
    /// The last launch on the stream that is known to have finished.
    pub last_finished: Option<Origin>,
}

impl MarkedStream {
    pub(super) fn new(queue: QueueId, stream: Handle, place: FaultPlace, page: Arc<MappedWords>, slot: usize) -> Self {
        page.words()[slot].store(0, Release);
        Self { queue, place, stream, page, slot, sequence: Lock::new(0), marks: Lock::default() }
    }

    pub(super) fn enqueue_mark(&self, key: LaunchKey, began: Tick, blocked: Blocked) -> DriverResult<()> {
        let mut next = lock(&self.sequence);
        *next = next.wrapping_add(1);
        let sequence = *next;
        if blocked != Blocked::No {
            let mut marks = self.pruned();
            marks.latest_sequence = sequence;
            if blocked == Blocked::Itself || marks.unfinished.len() >= MOST_MARKS_NEAR_A_BLOCKER {
                return Err(code::NOT_READY);
            }
        }
        // A mark refused because of a fault is as telling as one that never lands.
        self.page
            .enqueue_write(self.stream, self.slot, sequence)
            .or_else(|code| if code::is_stuck(code) { Ok(()) } else { Err(code) })?;
        let mut marks = if sequence.is_multiple_of(PRUNE_EVERY) { self.pruned() } else { lock(&self.marks) };
        marks.latest_sequence = sequence;
        marks.unfinished.push_back(MarkedLaunch { sequence, key, began, marked: Tick::next() });
        Ok(())
    }

    /// Without the launches whose marks have arrived.
    fn pruned(&self) -> Guard<'_, Marks> {
        let mut marks = lock(&self.marks);
        let arrived = self.page.words()[self.slot].load(Acquire);
        while let Some(launch) =
            marks.unfinished.front().filter(|launch| arrived.wrapping_sub(launch.sequence).cast_signed() >= 0)
        {
            marks.last_finished = Some((launch.key.origin, launch.began));
            marks.unfinished.pop_front();
        }
        marks
    }

    pub(super) fn start_of_last_finished(&self) -> Option<Tick> {
        Some(self.pruned().last_finished?.1)
    }

    /// No two launches have the same.
    pub(in crate::track) fn start_of_first_unfinished(&self) -> Option<Tick> {
        Some(self.pruned().unfinished.front()?.began)
    }

    /// The first unfinished launch, and any that overlapped it.
    pub(in crate::track) fn candidates(&self) -> Vec<Candidate> {
        let marks = self.pruned();
        let Some(first) = marks.unfinished.front() else { return Vec::new() };
        let candidate = |launch: &MarkedLaunch| Candidate {
            launch: Suspect::new(&launch.key, 1),
            stream: self.stream,
            launches_since: marks.latest_sequence.wrapping_sub(launch.sequence),
            last_finished: marks.last_finished.map(|(origin, _)| origin),
        };
        marks.unfinished.iter().filter(|launch| launch.began < first.marked).map(candidate).collect()
    }
}
