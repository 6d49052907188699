//! After each launch, its stream writes a sequence number to host memory. The numbers survive a
//! fault, so the first launch whose number is missing is the one that was running.

use super::holds::{self, Held};
use super::pending::{PENDING, Tick};
use super::queue::{self, QueueId};
use super::suspect::LaunchKey;
use super::{Suspect, Target};
use crate::backend::stream::{self, MappedWords};
use crate::backend::{ContextGuard, DriverResult, Handle, context};
use crate::lock::lock;
use crate::site::Origin;
use crate::status::code;
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU32, Ordering::*};
use std::sync::{Arc, Mutex};

/// How many streams of one context can have unfinished marked work at once: one page of marks.
const SLOTS: usize = 1024;
/// Reading a mark that the GPU has just written misses the cache, so it is done only this often.
const PRUNE_EVERY: u32 = 64;
/// How many unfinished marks a stream may have while another is held. Its queue has about 1,000 places.
const MOST_MARKS_NEAR_A_HOLD: usize = 16;

struct MarkedLaunch {
    sequence: u32,
    key: LaunchKey,
    /// These show when two threads' launches on one stream overlapped, so that their order is not known.
    began: Tick,
    marked: Tick,
}

#[derive(Default)]
struct Marks {
    unfinished: VecDeque<MarkedLaunch>,
    /// With the tick at which it began.
    last_finished: Option<(Origin, Tick)>,
    sequence: u32,
}

/// One stream's marks. Its own lock is the one held while enqueueing, which can block.
struct MarkedStream {
    queue: QueueId,
    stream: Handle,
    device: usize,
    page: Arc<MappedWords>,
    slot: usize,
    marks: Mutex<Marks>,
}

struct Page {
    context: Handle,
    words: Arc<MappedWords>,
    free_slots: Vec<usize>,
}

struct MarkedStreams {
    by_stream_id: BTreeMap<u64, Arc<MarkedStream>>,
    pages: Vec<Page>,
    /// The memory of pages whose context is gone.
    spare: Vec<&'static [AtomicU32]>,
}

static MARKED_STREAMS: Mutex<MarkedStreams> =
    Mutex::new(MarkedStreams { by_stream_id: BTreeMap::new(), pages: Vec::new(), spare: Vec::new() });

/// The first launch of a busy stream whose mark never arrived.
#[derive(Clone)]
pub(crate) struct Candidate {
    pub launch: Suspect,
    pub stream: Handle,
    pub launches_since: u32,
    /// The last launch on the stream that is known to have finished.
    pub last_finished: Option<Origin>,
}

/// What was settled ahead of a launch. Afterwards its own fault may already stop the driver from
/// answering, above all while a first launch maps its page.
#[derive(Clone, Copy)]
pub(super) struct PreparedMark {
    stream_id: u64,
    began: Tick,
}

pub(super) fn prepare(queue: QueueId, target: &Target) -> Option<PreparedMark> {
    let stream = target.stream().filter(|_| queue::context_of(target) != 0);
    let (stream, _guard) = (stream?, ContextGuard::enter(target.context).ok()?);
    // Also for the null stream, whose id cannot be asked while a blocking stream captures.
    if stream::is_capturing(stream).ok()? {
        return None;
    }
    let stream_id = stream::id(stream).ok()?;
    lock(&MARKED_STREAMS).ensure(stream_id, queue, stream).ok()?;
    Some(PreparedMark { stream_id, began: PENDING.tick() })
}

/// A launch that gets no mark must stay a suspect.
pub(super) fn try_mark(key: LaunchKey, target: &Target, prepared: Option<PreparedMark>) -> bool {
    // The call may have dropped its stream.
    let prepared = prepared.filter(|_| target.stream().is_some());
    prepared.is_some_and(|prepared| enqueue_mark(key, target, prepared).is_ok())
}

fn enqueue_mark(key: LaunchKey, target: &Target, prepared: PreparedMark) -> DriverResult<()> {
    let _guard = ContextGuard::enter(target.context)?;
    // A launch that waits for a captured event joins that capture, and no mark may go into a graph.
    if target.stream().is_some_and(|stream| stream::is_capturing(stream) == Ok(true)) {
        return Err(code::CAPTURE_UNSUPPORTED);
    }
    let marked_stream = lock(&MARKED_STREAMS).by_stream_id.get(&prepared.stream_id).cloned().ok_or(code::NOT_FOUND)?;
    let held = holds::state_of(marked_stream.queue, target);
    let marks = &mut *lock(&marked_stream.marks);
    marks.sequence = marks.sequence.wrapping_add(1);
    let sequence = marks.sequence;
    if held != Held::No {
        marked_stream.prune(marks);
        if held == Held::Itself || marks.unfinished.len() >= MOST_MARKS_NEAR_A_HOLD {
            return Err(code::NOT_READY);
        }
    }
    // A mark refused because of a fault is as telling as one that never lands.
    marked_stream
        .page
        .enqueue_write(marked_stream.stream, marked_stream.slot, sequence)
        .or_else(|code| if code::is_stuck(code) { Ok(()) } else { Err(code) })?;
    let (began, marked) = (prepared.began, PENDING.tick());
    marks.unfinished.push_back(MarkedLaunch { sequence, key, began, marked });
    if sequence.is_multiple_of(PRUNE_EVERY) {
        marked_stream.prune(marks);
    }
    Ok(())
}

impl MarkedStream {
    fn prune(&self, marks: &mut Marks) {
        let mark = self.page.words()[self.slot].load(Acquire);
        while let Some(launch) =
            marks.unfinished.front().filter(|launch| mark.wrapping_sub(launch.sequence).cast_signed() >= 0)
        {
            marks.last_finished = Some((launch.key.origin, launch.began));
            marks.unfinished.pop_front();
        }
    }
}

impl MarkedStreams {
    fn ensure(&mut self, id: u64, queue: QueueId, stream: Handle) -> DriverResult<()> {
        if self.by_stream_id.contains_key(&id) {
            return Ok(());
        }
        let device = context::current_device()?;
        let index = self.page_of(context::current()?)?;
        let page = &mut self.pages[index];
        if page.free_slots.is_empty() {
            self.by_stream_id.retain(|_, marked_stream| {
                let is_done =
                    Arc::ptr_eq(&marked_stream.page, &page.words) && Arc::strong_count(marked_stream) == 1 && {
                        let marks = &mut *lock(&marked_stream.marks);
                        marked_stream.prune(marks);
                        marks.unfinished.is_empty()
                    };
                page.free_slots.extend(is_done.then_some(marked_stream.slot));
                !is_done
            });
        }
        let slot = page.free_slots.pop().ok_or(code::OUT_OF_MEMORY)?;
        page.words.words()[slot].store(0, Release);
        let marked_stream =
            Arc::new(MarkedStream { queue, stream, device, page: page.words.clone(), slot, marks: Mutex::default() });
        self.by_stream_id.insert(id, marked_stream);
        Ok(())
    }

    fn page_of(&mut self, context: Handle) -> DriverResult<usize> {
        #[repr(align(4096))]
        struct Aligned([AtomicU32; SLOTS]);

        if let Some(index) = self.pages.iter().position(|page| page.context == context) {
            if self.pages[index].words.is_still_mapped() {
                return Ok(index);
            }
            // After a fault it may not look mapped either, and its marks are needed more than ever.
            context::stuck_fault().map_or(Ok(()), Err)?;
            let dead = self.pages.swap_remove(index);
            self.by_stream_id.retain(|_, marked_stream| !Arc::ptr_eq(&marked_stream.page, &dead.words));
            self.spare.push(dead.words.words());
        }
        let fresh = || &Box::leak(Box::new(Aligned([const { AtomicU32::new(0) }; SLOTS]))).0[..];
        let memory = self.spare.pop().unwrap_or_else(fresh);
        let words = Arc::new(MappedWords::map(memory).inspect_err(|_| self.spare.push(memory))?);
        self.pages.push(Page { context, words, free_slots: (0..SLOTS).collect() });
        Ok(self.pages.len() - 1)
    }
}

/// A mark that has arrived also clears the unmarked launches ahead of it.
pub(super) fn clear_launches_ahead_of_marks() {
    for marked_stream in streams_on(None) {
        let marks = &mut *lock(&marked_stream.marks);
        marked_stream.prune(marks);
        if let Some((_, began)) = marks.last_finished {
            PENDING.finish_stream(marked_stream.queue, began);
        }
    }
}

fn streams_on(device: Option<usize>) -> Vec<Arc<MarkedStream>> {
    let is_here = |marked_stream: &&Arc<MarkedStream>| device.is_none_or(|device| device == marked_stream.device);
    lock(&MARKED_STREAMS).by_stream_id.values().filter(is_here).cloned().collect()
}

/// The first unfinished launch of each busy stream on the device, and any that overlapped it.
pub(super) fn candidates(device: Option<usize>) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for marked_stream in streams_on(device) {
        let marks = &mut *lock(&marked_stream.marks);
        marked_stream.prune(marks);
        let Some(first) = marks.unfinished.front() else { continue };
        candidates.extend(marks.unfinished.iter().filter(|launch| launch.began < first.marked).map(|launch| {
            Candidate {
                launch: Suspect::new(&launch.key, 1),
                stream: marked_stream.stream,
                launches_since: marks.sequence.wrapping_sub(launch.sequence),
                last_finished: marks.last_finished.map(|(origin, _)| origin),
            }
        }));
    }
    candidates
}
