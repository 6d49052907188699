//! The sites that have launched since their last good sync, kept with no driver call.
//!
//! Each thread writes to a ledger of its own, in static memory, so a launch allocates nothing and
//! meets no other launch at a lock (threads beyond 64 share). A sync visits only the ledgers that hold its stream.
//!
//! A raw call does not show its context, so whether a context's sync covered a launch often cannot be
//! told at the time. The entry then remembers the sync, and `list` settles it once the fault shows
//! which device matters.

use super::tally::{Key, Tallies};
use super::{Queue, Suspect, Target};
use crate::check::site::Origin;
use crate::driver::{self, Handle, stream};
use crate::lock;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::*};

const LEDGER_COUNT: usize = 64;
const LEDGER_CAPACITY: usize = 128;
/// Beyond this many spilled entries, new ones forget their stream, which leaves one for each site.
const SPILL_LIMIT: usize = 4096;

const UNKNOWN: usize = usize::MAX;
const SYNC_OF_UNKNOWN_CONTEXT: u64 = 1 << 63;

/// Plain numbers with `UNKNOWN`, not `Option`s, so that an empty ledger is all zero bytes and takes
/// no room in the binary.
#[derive(Clone, Copy)]
struct Entry {
    origin: Origin,
    stream: Handle,
    context: Handle,
    device: usize,
    count: u64,
    tick: u64,
    /// One bit for each device whose context has had a sync that may have covered this.
    maybe_synced: u64,
}

struct Ledger {
    entries: [Option<Entry>; LEDGER_CAPACITY],
    len: usize,
    /// Where the last search ended. Programs launch in cycles, so the next one ends here or just after.
    cursor: usize,
}

#[repr(align(128))]
struct Shelf {
    /// A `stream_bit` for each entry.
    streams: AtomicU64,
    ledger: Mutex<Ledger>,
    tallies: Tallies,
}

static SHELVES: [Shelf; LEDGER_COUNT] = [const {
    Shelf {
        streams: AtomicU64::new(0),
        tallies: Tallies::new(),
        ledger: Mutex::new(Ledger { entries: [None; LEDGER_CAPACITY], len: 0, cursor: 0 }),
    }
}; LEDGER_COUNT];
static THREADS: AtomicUsize = AtomicUsize::new(0);

static SPILLED: Mutex<BTreeMap<Key, Entry>> = Mutex::new(BTreeMap::new());
static HAS_SPILLED: AtomicBool = AtomicBool::new(false);

/// Ticks as each sync starts, so that a sync spares what another thread launched meanwhile.
static CLOCK: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static OWN_SHELF: Cell<Option<&'static Shelf>> = const { Cell::new(None) };
}

#[inline]
fn own_shelf() -> &'static Shelf {
    OWN_SHELF.get().unwrap_or_else(|| {
        let shelf = &SHELVES[THREADS.fetch_add(1, Relaxed) % LEDGER_COUNT];
        OWN_SHELF.set(Some(shelf));
        shelf
    })
}

fn shelves_in_use() -> &'static [Shelf] {
    &SHELVES[..THREADS.load(Relaxed).min(LEDGER_COUNT)]
}

fn stream_bit(stream: Handle) -> u64 {
    1 << crate::spread(stream as u64, 64)
}

fn device_bit(device: usize) -> u64 {
    if device < 63 { 1 << device } else { 0 }
}

/// The per-thread stream has one handle for all threads, so the shelf stands in for the thread.
#[inline]
fn stream_key(target: &Target) -> Handle {
    match target.stream() {
        Some(stream::PER_THREAD) => std::ptr::from_ref(own_shelf()).addr(),
        stream => stream.unwrap_or(UNKNOWN),
    }
}

#[inline]
fn key(origin: Origin, stream: Handle, context: Handle) -> Key {
    let (site, caller) = origin.address();
    [site, caller, stream, context]
}

impl Ledger {
    fn find(&mut self, key: Key) -> Option<&mut Entry> {
        let is_it = |&index: &usize| self.entries[index].is_some_and(|entry| entry.key() == key);
        self.cursor = (self.cursor..self.len).chain(0..self.cursor).find(is_it)?;
        self.entries[self.cursor].as_mut()
    }
}

impl Entry {
    fn with_repeats(self, tallies: &Tallies) -> Self {
        Self { count: self.count + tallies.slot(self.key()).repeats_of(self.key(), self.tick), ..self }
    }

    fn key(&self) -> Key {
        key(self.origin, self.stream, self.context)
    }

    fn absorb(&mut self, newer: &Self) {
        let earlier = if self.maybe_synced == 0 { self.count } else { 0 };
        *self = Self { count: earlier + newer.count, ..*newer };
    }

    /// Applies a good sync, and says whether the entry is still needed.
    fn survives(&mut self, sync: &Target, synced_stream: Handle, tick: u64) -> bool {
        if self.tick > tick || (sync.queue != Queue::WholeContext && self.stream != synced_stream) {
            return true;
        }
        if sync.stream().is_some_and(|stream| !stream::is_implicit(stream)) {
            return false;
        }
        match sync.context {
            Some(context) if self.context != UNKNOWN => return self.context != context,
            _ => self.maybe_synced |= sync.device.map_or(SYNC_OF_UNKNOWN_CONTEXT, device_bit),
        }
        true
    }
}

#[inline]
pub(super) fn note(origin: Origin, target: &Target) {
    let (stream, context, tick) = (stream_key(target), target.context.unwrap_or(UNKNOWN), CLOCK.load(SeqCst));
    let (shelf, key) = (own_shelf(), key(origin, stream, context));
    if !shelf.tallies.slot(key).count(key, tick) {
        let device = target.device.unwrap_or(UNKNOWN);
        enter(shelf, Entry { origin, stream, context, device, count: 1, tick, maybe_synced: 0 });
    }
}

#[inline(never)]
fn enter(shelf: &Shelf, launch: Entry) {
    let (ledger, tally) = (&mut *lock(&shelf.ledger), shelf.tallies.slot(launch.key()));
    if let Some(owner) = tally.owner().and_then(|key| ledger.find(key)) {
        *owner = owner.with_repeats(&shelf.tallies);
    }
    tally.restart(launch.key(), launch.tick);
    if let Some(entry) = ledger.find(launch.key()) {
        return entry.absorb(&launch);
    }
    if ledger.len == LEDGER_CAPACITY {
        spill(ledger, &shelf.tallies);
    }
    ledger.entries[ledger.len] = Some(launch);
    ledger.cursor = ledger.len;
    ledger.len += 1;
    shelf.streams.store(shelf.streams.load(Relaxed) | stream_bit(launch.stream), Relaxed);
}

#[cold]
fn spill(ledger: &mut Ledger, tallies: &Tallies) {
    let mut spilled = lock(&SPILLED);
    for mut entry in ledger.entries.iter_mut().filter_map(Option::take) {
        entry = entry.with_repeats(tallies);
        // Its next launch must come back to the ledger.
        tallies.slot(entry.key()).release(entry.key(), entry.tick);
        if spilled.len() >= SPILL_LIMIT && !spilled.contains_key(&entry.key()) {
            (entry.stream, entry.context) = (UNKNOWN, UNKNOWN);
        }
        let kept = spilled.entry(entry.key()).or_insert(Entry { count: 0, ..entry });
        // An entry that may be synced already must not hide one that is not.
        if entry.maybe_synced == 0 || kept.maybe_synced != 0 {
            kept.absorb(&Entry { tick: entry.tick.max(kept.tick), ..entry });
        }
    }
    ledger.len = 0;
    HAS_SPILLED.store(true, Relaxed);
}

pub(super) fn start_sync() -> u64 {
    CLOCK.fetch_add(1, SeqCst)
}

pub(super) fn clear(sync: &Target, tick: u64) {
    let stream = stream_key(sync);
    let wanted = match sync.queue {
        // An event's sync, for one.
        Queue::Unknown => return,
        Queue::Stream(_) => stream_bit(stream),
        Queue::WholeContext => u64::MAX,
    };
    for shelf in shelves_in_use().iter().filter(|shelf| shelf.streams.load(Relaxed) & wanted != 0) {
        let ledger = &mut *lock(&shelf.ledger);
        let (mut kept, mut streams) = (0, 0);
        for index in 0..ledger.len {
            if let Some(mut entry) = ledger.entries[index].take()
                && entry.survives(sync, stream, tick)
            {
                ledger.entries[kept] = Some(entry);
                kept += 1;
                streams |= stream_bit(entry.stream);
            }
        }
        (ledger.len, ledger.cursor) = (kept, 0);
        shelf.streams.store(streams, Relaxed);
    }
    if HAS_SPILLED.load(Relaxed) {
        let mut spilled = lock(&SPILLED);
        spilled.retain(|_, entry| entry.survives(sync, stream, tick));
        HAS_SPILLED.store(!spilled.is_empty(), Relaxed);
    }
}

/// The suspects for a fault on a device, in source order.
pub(super) fn list(device: Option<usize>) -> Vec<Suspect> {
    let covering_syncs = device
        .map_or(0, |device| device_bit(device) | if is_only_one_in_use(device) { SYNC_OF_UNKNOWN_CONTEXT } else { 0 });
    let mut entries = Vec::new();
    for shelf in shelves_in_use() {
        entries.extend(lock(&shelf.ledger).entries.iter().flatten().map(|entry| entry.with_repeats(&shelf.tallies)));
    }
    entries.extend(lock(&SPILLED).values().copied());
    let mut sites = BTreeMap::new();
    for entry in entries {
        let is_elsewhere = entry.device != UNKNOWN && device.is_some_and(|device| device != entry.device);
        if !is_elsewhere && entry.maybe_synced & covering_syncs == 0 {
            sites.entry(entry.origin.location()).or_insert(Suspect { origin: entry.origin, count: 0 }).count +=
                entry.count;
        }
    }
    sites.into_values().collect()
}

fn is_only_one_in_use(device: usize) -> bool {
    match driver::device_count() {
        Ok(1) => true,
        Ok(count) => (0..count).all(|other| driver::has_primary_context(other) == (other == device)),
        Err(_) => false,
    }
}
