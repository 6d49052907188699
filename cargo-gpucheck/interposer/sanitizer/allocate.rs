//! Answers the program's allocations.

use super::buffer::{Buffer, Home, Layout};
use super::checker::Checker;
use super::heap::{Fit, Heap};
use super::job::{Item, MOST_ITEMS};
use super::mapping::Mapping;
use super::state::{Card, Sanitizer};
use super::turn::{Ticket, Turn};
use crate::driver::{self, Handle, INVALID_VALUE, OUT_OF_MEMORY, Status};
use crate::lock::lock;
use crate::protocol::checks::{LONG_CANARY, SHORT_CANARY};
use crate::protocol::record::{Memory, Record, Stream};
use crate::quiet::quietly;
use crate::writer::Writer;
use std::sync::Arc;

/// How the program has asked for a buffer.
#[derive(Clone, Copy)]
pub enum Source {
    Device,
    /// From the given pool, or else from the stream's own.
    Pool(Stream, Option<Handle>),
    /// This variant and the next hold the call's flags.
    Managed(u32),
    Pinned(u32),
}

pub struct Allocation<'a> {
    pub source: Source,
    pub bytes: u64,
    /// False where the driver's own call has to be made, since that may fail or do more.
    pub may_map: bool,
    pub stack: &'a [u64],
}

/// Where a new buffer lies.
struct Place {
    layout: Layout,
    home: Home,
    /// The ticket of the checks that have prepared the buffer ahead, if any have.
    prepared: Option<Ticket>,
    /// The last check of the freed buffer that was here, and then those of the buffers that are prepared along with it.
    last_checks: Vec<Item>,
    others: Vec<Item>,
}

impl Place {
    fn new(layout: Layout, home: Home) -> Self {
        Self { layout, home, prepared: None, last_checks: Vec::new(), others: Vec::new() }
    }
}

impl Source {
    pub fn memory(self) -> Memory {
        match self {
            Self::Device => Memory::Device,
            Self::Pool(..) => Memory::Pooled,
            Self::Managed(_) => Memory::Managed,
            Self::Pinned(_) => Memory::Pinned,
        }
    }

    fn allocate(self, address: &mut u64, bytes: u64) -> Result<(), Status> {
        match self {
            Self::Device => driver::cuMemAlloc_v2(address, bytes),
            Self::Pool(stream, None) => driver::cuMemAllocAsync(address, bytes, stream.handle),
            Self::Pool(stream, Some(pool)) => driver::cuMemAllocFromPoolAsync(address, bytes, pool, stream.handle),
            Self::Managed(flags) => driver::cuMemAllocManaged(address, bytes, flags),
            Self::Pinned(flags) => driver::cuMemHostAlloc(address, bytes as usize, flags),
        }
    }
}

impl Sanitizer {
    /// Gives the buffer's address. `None` leaves the call to the driver as it is.
    pub fn allocate(&self, allocation: &Allocation<'_>, writer: &Writer) -> Option<Result<u64, Status>> {
        const LARGEST: u64 = 1 << 48;
        if !(1..LARGEST).contains(&allocation.bytes) {
            return None;
        }
        let stream = if let Source::Pool(stream, _) = allocation.source { Some(stream) } else { None };
        let checker = self.checker(stream.map_or_else(driver::current_context, |stream| stream.context), writer)?;
        let card = self.card_to_map_on(allocation, checker.device);
        let on_stream = stream.and_then(|stream| checker.turn(stream, writer));
        let is_on_stream = on_stream.is_some();
        let mut turn = on_stream.unwrap_or_else(|| checker.side_turn());
        let reused = card.and_then(|card| self.reuse(allocation.bytes, card, &turn));
        let place = match reused {
            Some(place) => place,
            None => {
                // The search for memory may need the side stream's turn.
                let kept = is_on_stream.then_some(turn);
                let mapped = card.and_then(|card| self.map(allocation, card, &checker));
                // A pool's own memory is there only in its stream's order, so the side stream cannot prepare it.
                if mapped.is_none() && stream.is_some() && !is_on_stream {
                    return None;
                }
                let place = match mapped.map_or_else(|| self.ask_driver(allocation), Ok) {
                    Ok(place) => place,
                    Err(OUT_OF_MEMORY | INVALID_VALUE) => return None,
                    Err(status) => return Some(Err(status)),
                };
                turn = kept.unwrap_or_else(|| checker.side_turn());
                place
            }
        };
        let Place { layout, home, prepared, mut last_checks, others } = place;
        let memory = allocation.source.memory();
        let id = writer.write(Record::Allocated {
            address: layout.start,
            bytes: allocation.bytes,
            memory,
            protection: Buffer::protection(home),
            context: checker.context,
            device: checker.device.into(),
            stack: allocation.stack,
        });
        let is_prepared = prepared.is_some();
        let buffer = Buffer::new(id, layout, memory, home, &turn, prepared.unwrap_or_else(|| turn.ticket()));
        let preparation = buffer.preparation();
        let is_usable = buffer.prepared.is_done() || is_on_stream;
        lock(&self.heap).insert(buffer);
        let mut outcome = if is_prepared {
            turn.finish(0, &[])
        } else if last_checks.is_empty() {
            turn.finish(0, &[preparation])
        } else {
            last_checks.push(preparation);
            turn.finish_in_pairs(&[last_checks, others].concat())
        };
        if !is_usable {
            outcome = outcome.and_then(|()| checker.wait_for_side_stream());
        }
        Some(outcome.map(|()| layout.start))
    }

    /// `None` for a buffer that is to have canaries alone.
    fn card_to_map_on(&self, allocation: &Allocation<'_>, device: u32) -> Option<Card> {
        let is_mappable = matches!(allocation.source, Source::Device | Source::Pool(..));
        if !self.checks.has_guards || !allocation.may_map || !is_mappable {
            return None;
        }
        let card = self.card(device)?;
        // A swarm of small buffers must leave room for the large ones that come later.
        let budget = if allocation.bytes < card.granule { card.budget / 4 * 3 } else { card.budget };
        let waste = allocation.bytes.next_multiple_of(card.granule) - allocation.bytes;
        let has_room = waste == 0 || lock(&self.heap).overhead(device).waste + waste <= budget;
        (has_room && allocation.bytes <= card.total).then_some(card)
    }

    /// A small size that is in demand gets several buffers prepared at once, since a launch costs more than the work.
    fn reuse(&self, bytes: u64, card: Card, turn: &Turn<'_>) -> Option<Place> {
        let mut heap = lock(&self.heap);
        if let Some(ready) = heap.reuse(Fit::Prepared(bytes), turn, true) {
            let prepared = (!ready.is_bare).then_some(ready.prepared);
            return Some(Place { prepared, ..Place::new(ready.layout, ready.home) });
        }
        let is_urgent = heap.overhead(turn.checker.device).spare >= card.budget;
        let fit = Fit::Mapping(bytes.next_multiple_of(card.granule));
        let take = |heap: &mut Heap, is_urgent: bool| {
            let freed = heap.reuse(fit, turn, is_urgent)?;
            let Home::Mapping(mapping) = freed.home else { return None };
            Some((Layout::in_mapping(mapping, bytes, self.checks), freed))
        };
        let (layout, freed) = take(&mut heap, is_urgent)?;
        let mut place = Place::new(layout, freed.home);
        place.last_checks.push(freed.item(freed.check_for_writes()));
        if bytes <= card.granule && heap.is_in_demand(bytes) {
            while place.last_checks.len() < MOST_ITEMS / 2
                && let Some((layout, freed)) = take(&mut heap, false)
            {
                let other = Buffer::new(freed.id, layout, Memory::Device, freed.home, turn, turn.ticket());
                place.last_checks.push(freed.item(freed.check_for_writes()));
                place.others.push(other.preparation());
                heap.keep_prepared(other);
            }
        }
        Some(place)
    }

    fn map(&self, allocation: &Allocation<'_>, card: Card, checker: &Arc<Checker>) -> Option<Place> {
        let Allocation { bytes, source, .. } = *allocation;
        let device = checker.device;
        // A stream that has ended gets no more checks, and the program may never wait.
        self.retire_finished(checker);
        self.trim(device);
        let attempt = || quietly(|| Mapping::new(bytes.next_multiple_of(card.granule), device));
        let mut outcome = attempt();
        if matches!(outcome, Err(OUT_OF_MEMORY)) && self.release_finished() {
            outcome = attempt();
        }
        if matches!((outcome, source), (Err(OUT_OF_MEMORY), Source::Pool(..))) && self.release_pending(bytes, checker) {
            outcome = attempt();
        }
        let mapping = outcome.ok()?;
        for &peer in lock(&self.peers).iter().filter(|&&peer| peer != device) {
            _ = quietly(|| mapping.open_to(peer));
        }
        Some(Place::new(Layout::in_mapping(mapping, bytes, self.checks), Home::Mapping(mapping)))
    }

    fn ask_driver(&self, allocation: &Allocation<'_>) -> Result<Place, Status> {
        // With no guards the start is the driver's, which an IPC handle needs.
        let front = match allocation.source {
            Source::Managed(_) | Source::Pinned(_) => LONG_CANARY,
            Source::Device | Source::Pool(..) if self.checks.has_guards => SHORT_CANARY,
            Source::Device | Source::Pool(..) => 0,
        };
        let mut first = 0;
        let mut attempt =
            || quietly(|| allocation.source.allocate(&mut first, front + allocation.bytes + SHORT_CANARY));
        match attempt() {
            Err(OUT_OF_MEMORY) if self.release_finished() => attempt()?,
            outcome => outcome?,
        }
        Ok(Place::new(
            Layout { start: first + front, bytes: allocation.bytes, front, back: SHORT_CANARY },
            Home::Driver,
        ))
    }
}
