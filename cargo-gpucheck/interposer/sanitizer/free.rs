//! Answers the program's frees.

use super::buffer::{Buffer, Home};
use super::checker::Checker;
use super::deferred::retire_all;
use super::heap::{Heap, Spare};
use super::job::MOST_ITEMS;
use super::patience::MOMENT;
use super::state::Sanitizer;
use super::turn::{Turn, wait_for};
use crate::captures::Captures;
use crate::driver::{self, INVALID_VALUE, Status};
use crate::lock::lock;
use crate::protocol::record::{Memory, Record, Stream};
use crate::quiet::quietly;
use crate::writer::Writer;
use std::sync::Arc;

/// A larger buffer's memory may be needed at once.
const LARGEST_DEFERRED: u64 = 2 << 20;

/// Which of the driver's functions the program has called.
#[derive(Clone, Copy)]
pub enum Free {
    Device,
    OnStream(Stream),
    Pinned,
}

impl Free {
    fn takes(self, memory: Memory) -> bool {
        match self {
            Self::Device => memory != Memory::Pinned,
            Self::OnStream(_) => matches!(memory, Memory::Device | Memory::Pooled),
            Self::Pinned => memory == Memory::Pinned,
        }
    }
}

impl Sanitizer {
    /// `None` leaves the call to the driver as it is.
    pub fn free(
        &self,
        address: u64,
        how: Free,
        stack: &[u64],
        captures: &Captures,
        writer: &Writer,
    ) -> Option<Result<(), Status>> {
        let mut heap = lock(&self.heap);
        let buffer = heap.around(address)?;
        if buffer.is_freed || buffer.layout.start != address || !how.takes(buffer.memory) {
            return Some(Err(INVALID_VALUE));
        }
        let memory = buffer.memory;
        let owner = buffer.checker.clone();
        drop(heap);
        let free = || match how {
            Free::OnStream(stream) if captures.include(stream) => Err(INVALID_VALUE),
            Free::OnStream(stream) => match self.checker(stream.context, writer) {
                Some(checker) => self.free_on_stream(address, stream, &checker, stack, writer),
                None => {
                    driver::relaxed(|| driver::cuStreamSynchronize(stream.handle))?;
                    self.free_at_once(address, &owner, stack, writer)
                }
            },
            Free::Device | Free::Pinned => {
                if memory != Memory::Pooled {
                    owner.wait_as_a_free_does()?;
                    owner.board.forward(writer);
                }
                self.free_at_once(address, &owner, stack, writer)
            }
        };
        Some(quietly(free))
    }

    /// Takes the buffer out of the heap and records its free. This fails if another thread has freed it meanwhile.
    fn take_live(&self, heap: &mut Heap, address: u64, stack: &[u64], writer: &Writer) -> Result<Buffer, Status> {
        let key = heap.around(address).filter(|buffer| !buffer.is_freed).map(|buffer| buffer.extent().start);
        let mut buffer = key.and_then(|key| heap.remove(key)).ok_or(INVALID_VALUE)?;
        writer.write(Record::Freed { address, bytes: 1, is_handle: false, began: writer.now(), stack });
        buffer.mark_freed();
        Ok(buffer)
    }

    /// All of the program's work on the buffer is over. No kernel of ours is left running either, since on some systems
    /// the host may not touch managed memory meanwhile.
    fn free_at_once(&self, address: u64, owner: &Arc<Checker>, stack: &[u64], writer: &Writer) -> Result<(), Status> {
        // A pool's buffer may outlive its context.
        let checker = if owner.board.is_closed() {
            self.checker(driver::current_context(), writer).ok_or(INVALID_VALUE)?
        } else {
            owner.clone()
        };
        let turn = checker.side_turn();
        let mut heap = lock(&self.heap);
        let mut buffer = self.take_live(&mut heap, address, stack, writer)?;
        let is_kept = must_stay(&buffer, &turn);
        // A pool's buffer that was never used may be freed before its stream has prepared it.
        let item = turn.is_behind(&buffer.prepared).then(|| buffer.retire(is_kept, &turn));
        if is_kept {
            let spare = heap.keep_freed(buffer);
            drop(heap);
            let outcome = turn.finish(0, item.as_slice()).and_then(|()| checker.wait_for_side_stream());
            self.put_in_quarantine(spare, self.may_unmap_early());
            return outcome;
        }
        drop(heap);
        turn.finish(0, item.as_slice())?;
        checker.wait_for_side_stream()?;
        // A stale pointer in another thread's launch may have led to a check of this buffer.
        wait_for(&buffer.tickets, 1000 * MOMENT);
        match buffer.memory {
            Memory::Pinned => driver::cuMemFreeHost(buffer.layout.first()),
            _ => driver::cuMemFree_v2(buffer.layout.first()),
        }
    }

    /// The host waits for nothing here.
    fn free_on_stream(
        &self,
        address: u64,
        stream: Stream,
        checker: &Arc<Checker>,
        stack: &[u64],
        writer: &Writer,
    ) -> Result<(), Status> {
        let turn = checker.turn(stream, writer);
        let mut heap = lock(&self.heap);
        let mut buffer = self.take_live(&mut heap, address, stack, writer)?;
        let Some(turn) = turn else {
            let spare = heap.keep_freed(buffer);
            drop(heap);
            return if self.deferred.add(spare, stream, checker, usize::MAX) { Ok(()) } else { Err(INVALID_VALUE) };
        };
        let prepared = buffer.prepared.clone();
        if !must_stay(&buffer, &turn) {
            drop(heap);
            turn.come_behind(&prepared);
            let item = buffer.retire(false, &turn);
            turn.finish(0, &[item])?;
            return driver::cuMemFreeAsync(buffer.layout.first(), stream.handle);
        }
        let is_small = matches!(buffer.home, Home::Mapping(_)) && buffer.layout.bytes <= LARGEST_DEFERRED;
        let spare = heap.keep_freed(buffer);
        drop(heap);
        turn.come_behind(&prepared);
        let is_early = self.may_unmap_early();
        if is_small && !is_early && self.deferred.add(spare, stream, checker, MOST_ITEMS - 1) {
            return Ok(());
        }
        let earlier = self.deferred.take(stream);
        let mut heap = lock(&self.heap);
        let mut items = retire_all(earlier, &mut heap, &turn);
        items.extend(heap.get(spare.key).map(|buffer| buffer.retire(true, &turn)));
        drop(heap);
        let outcome = turn.finish(0, &items);
        self.put_in_quarantine(spare, is_early);
        outcome
    }

    fn put_in_quarantine(&self, mut spare: Spare, is_early: bool) {
        if is_early {
            spare.is_due = true;
            self.release(spare, MOMENT);
        } else {
            lock(&self.heap).list(spare);
            self.trim(spare.device);
        }
    }
}

/// A pool's buffer goes back to the driver at once, unless a check on another stream has yet to look at it.
fn must_stay(buffer: &Buffer, turn: &Turn<'_>) -> bool {
    let is_awaited = || !buffer.tickets.iter().all(|ticket| turn.is_behind(ticket));
    matches!(buffer.home, Home::Mapping(_)) || (buffer.memory == Memory::Pooled && is_awaited())
}
