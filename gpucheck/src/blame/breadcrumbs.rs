//! After each launch, its stream writes a sequence number to host memory. The numbers survive a
//! fault, so the first launch whose number is missing is the one that was running.

use super::{Candidate, Target};
use crate::check::site::Origin;
use crate::driver::stream::{self, MappedWords};
use crate::driver::{self, Answer, Aside, Handle};
use crate::library::code;
use crate::lock;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::*};
use std::sync::{Arc, Mutex};

/// How many streams of one context can have unfinished marked work at once: one page of marks.
const SLOTS: usize = 1024;
/// Reading a mark that the GPU has just written misses the cache, so it is done only this often.
const PRUNE_EVERY: u32 = 64;

struct Crumb {
    sequence: u32,
    origin: Origin,
    kernel: Option<Arc<str>>,
    /// `CLOCK` as the launch began, and once its mark was enqueued.
    began: u64,
    marked: u64,
}

#[derive(Default)]
struct Crumbs {
    unfinished: VecDeque<Crumb>,
    last_finished: Option<Origin>,
    sequence: u32,
    kernel_names: BTreeSet<Arc<str>>,
}

/// One stream's crumbs. Its own lock is the one held while enqueueing, which can block.
struct Trail {
    stream: Handle,
    device: usize,
    page: Arc<MappedWords>,
    slot: usize,
    crumbs: Mutex<Crumbs>,
}

struct Page {
    context: Handle,
    words: Arc<MappedWords>,
    free_slots: Vec<usize>,
}

struct Trails {
    by_stream_id: BTreeMap<u64, Arc<Trail>>,
    pages: Vec<Page>,
    /// The memory of pages whose context is gone.
    spare: Vec<&'static [AtomicU32]>,
}

static TRAILS: Mutex<Trails> =
    Mutex::new(Trails { by_stream_id: BTreeMap::new(), pages: Vec::new(), spare: Vec::new() });

/// Shows when two threads' launches on one stream overlapped, so that their order is not known.
static CLOCK: AtomicU64 = AtomicU64::new(0);

/// What was settled ahead of a launch. Afterwards its own fault may already stop the driver from
/// answering, above all while a first launch maps its page.
#[derive(Clone, Copy)]
pub(super) enum Prepared {
    Trail {
        stream_id: u64,
        began: u64,
    },
    /// The launch is recorded into a graph, not run.
    Capturing,
}

pub(super) fn prepare(target: &Target) -> Option<Prepared> {
    let (stream, _aside) = (target.stream()?, Aside::enter(target.context).ok()?);
    if stream::is_capturing(stream).ok()? {
        return Some(Prepared::Capturing);
    }
    let stream_id = stream::id(stream).ok()?;
    lock(&TRAILS).ensure(stream_id, stream).ok()?;
    Some(Prepared::Trail { stream_id, began: CLOCK.load(SeqCst) })
}

/// Says whether the launch is accounted for. If not, it must become a suspect.
pub(super) fn leave(origin: Origin, target: &Target, prepared: Option<Prepared>) -> bool {
    // The runtime may have made its context only in this launch.
    match prepared.or_else(|| prepare(target)) {
        Some(Prepared::Trail { stream_id, began }) => mark(origin, target, stream_id, began).is_ok(),
        Some(Prepared::Capturing) => true,
        None => false,
    }
}

fn mark(origin: Origin, target: &Target, stream_id: u64, began: u64) -> Answer<()> {
    let _aside = Aside::enter(target.context)?;
    let trail = lock(&TRAILS).by_stream_id.get(&stream_id).cloned().ok_or(code::NOT_FOUND)?;
    let crumbs = &mut *lock(&trail.crumbs);
    let kernel = target.kernel.and_then(|kernel| kernel.name(|name| crumbs.intern(name)));
    let sequence = crumbs.sequence.wrapping_add(1);
    // A mark refused because of a fault is as telling as one that never lands.
    trail
        .page
        .enqueue_write(trail.stream, trail.slot, sequence)
        .or_else(|code| if code::is_stuck(code) { Ok(()) } else { Err(code) })?;
    crumbs.sequence = sequence;
    crumbs.unfinished.push_back(Crumb { sequence, origin, kernel, began, marked: CLOCK.fetch_add(1, SeqCst) + 1 });
    if sequence.is_multiple_of(PRUNE_EVERY) {
        trail.prune(crumbs);
    }
    Ok(())
}

impl Crumbs {
    fn intern(&mut self, name: &str) -> Arc<str> {
        if let Some(known) = self.kernel_names.get(name) {
            return known.clone();
        }
        // Programs that compile kernels as they run make new names without end.
        if self.kernel_names.len() == SLOTS {
            self.kernel_names.clear();
        }
        let name = Arc::<str>::from(name);
        self.kernel_names.insert(name.clone());
        name
    }
}

impl Trail {
    fn prune(&self, crumbs: &mut Crumbs) {
        let mark = self.page.words()[self.slot].load(Acquire);
        while let Some(crumb) =
            crumbs.unfinished.front().filter(|crumb| mark.wrapping_sub(crumb.sequence).cast_signed() >= 0)
        {
            crumbs.last_finished = Some(crumb.origin);
            crumbs.unfinished.pop_front();
        }
    }
}

impl Trails {
    fn ensure(&mut self, id: u64, stream: Handle) -> Answer<()> {
        if self.by_stream_id.contains_key(&id) {
            return Ok(());
        }
        let device = driver::current_device()?;
        let index = self.page_of(driver::current_context()?)?;
        let page = &mut self.pages[index];
        if page.free_slots.is_empty() {
            self.by_stream_id.retain(|_, trail| {
                let is_done = Arc::ptr_eq(&trail.page, &page.words) && Arc::strong_count(trail) == 1 && {
                    let crumbs = &mut *lock(&trail.crumbs);
                    trail.prune(crumbs);
                    crumbs.unfinished.is_empty()
                };
                page.free_slots.extend(is_done.then_some(trail.slot));
                !is_done
            });
        }
        let slot = page.free_slots.pop().ok_or(code::OUT_OF_MEMORY)?;
        page.words.words()[slot].store(0, Release);
        let trail = Arc::new(Trail { stream, device, page: page.words.clone(), slot, crumbs: Mutex::default() });
        self.by_stream_id.insert(id, trail);
        Ok(())
    }

    fn page_of(&mut self, context: Handle) -> Answer<usize> {
        #[repr(align(4096))]
        struct Aligned([AtomicU32; SLOTS]);

        if let Some(index) = self.pages.iter().position(|page| page.context == context) {
            if self.pages[index].words.is_still_mapped() {
                return Ok(index);
            }
            // After a fault it may not look mapped either, and its trails are needed more than ever.
            driver::stuck_fault().map_or(Ok(()), Err)?;
            let dead = self.pages.swap_remove(index);
            self.by_stream_id.retain(|_, trail| !Arc::ptr_eq(&trail.page, &dead.words));
            self.spare.push(dead.words.words());
        }
        let fresh = || &Box::leak(Box::new(Aligned([const { AtomicU32::new(0) }; SLOTS]))).0[..];
        let memory = self.spare.pop().unwrap_or_else(fresh);
        let words = Arc::new(MappedWords::map(memory).inspect_err(|_| self.spare.push(memory))?);
        self.pages.push(Page { context, words, free_slots: (0..SLOTS).collect() });
        Ok(self.pages.len() - 1)
    }
}

/// The first unfinished launch of each busy stream on the device, and any that overlapped it.
pub(super) fn candidates(device: Option<usize>) -> Vec<Candidate> {
    let is_here = |trail: &&Arc<Trail>| device.is_none_or(|device| device == trail.device);
    let trails: Vec<_> = lock(&TRAILS).by_stream_id.values().filter(is_here).cloned().collect();
    let mut candidates = Vec::new();
    for trail in trails {
        let crumbs = &mut *lock(&trail.crumbs);
        trail.prune(crumbs);
        let Some(first) = crumbs.unfinished.front() else { continue };
        candidates.extend(crumbs.unfinished.iter().filter(|crumb| crumb.began < first.marked).map(|crumb| Candidate {
            origin: crumb.origin,
            kernel: crumb.kernel.clone(),
            stream: trail.stream,
            launches_since: crumbs.sequence.wrapping_sub(crumb.sequence),
            after: crumbs.last_finished,
        }));
    }
    candidates
}
