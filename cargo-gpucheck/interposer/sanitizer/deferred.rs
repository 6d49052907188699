//! Frees whose checks wait for the next that their stream gets, since a launch costs more than the work.
//!
//! An event stands behind them, so that a stream which gets no more checks does not keep their memory for good.

use super::checker::Checker;
use super::heap::{Heap, Spare};
use super::job::Item;
use super::turn::Turn;
use crate::driver::{self, Handle};
use crate::lock::{Lock, lock};
use crate::protocol::record::Stream;
use std::sync::Arc;

struct OfStream {
    /// `None` once the stream has been destroyed, since a later stream may get the handle.
    stream: Option<Stream>,
    checker: Arc<Checker>,
    event: Handle,
    spares: Vec<Spare>,
}

/// This lock is taken before the heap's. An entry with no spares only keeps its event for another stream.
#[derive(Default)]
pub struct Deferred(Lock<Vec<OfStream>>);

impl Deferred {
    /// Defers a spare that is not yet listed, and returns whether it could. It cannot if the stream has `most` already.
    pub fn add(&self, spare: Spare, stream: Stream, checker: &Arc<Checker>, most: usize) -> bool {
        let mut all = lock(&self.0);
        let is_free = |entry: &OfStream| entry.spares.is_empty() && Arc::ptr_eq(&entry.checker, checker);
        let own = all.iter().position(|entry| entry.stream == Some(stream) && !entry.spares.is_empty());
        let mut entry = match own.or_else(|| all.iter().position(is_free)) {
            Some(index) if all[index].spares.len() >= most => return false,
            Some(index) => all.swap_remove(index),
            None => {
                let Ok(event) = driver::try_in_context(checker.context, driver::create_event) else { return false };
                OfStream { stream: None, checker: checker.clone(), event, spares: Vec::new() }
            }
        };
        drop(all);
        let is_taken = driver::cuEventRecord(entry.event, stream.handle).is_ok();
        entry.stream = Some(stream);
        if is_taken {
            entry.spares.push(spare);
        }
        lock(&self.0).push(entry);
        is_taken
    }

    /// The spares of that stream, whose turn the caller has.
    pub fn take(&self, stream: Stream) -> Vec<Spare> {
        self.take_if(|entry| entry.stream == Some(stream))
    }

    /// The spares of that context which their streams have got past.
    pub fn take_finished(&self, checker: &Arc<Checker>) -> Vec<Spare> {
        let is_finished = |entry: &OfStream| {
            checker.board.is_closed() || driver::relaxed(|| driver::cuEventQuery(entry.event)).is_ok()
        };
        self.take_if(|entry| Arc::ptr_eq(&entry.checker, checker) && is_finished(entry))
    }

    fn take_if(&self, is_wanted: impl Fn(&OfStream) -> bool) -> Vec<Spare> {
        let mut all = lock(&self.0);
        let wanted = all.iter_mut().filter(|entry| !entry.spares.is_empty() && is_wanted(entry));
        wanted.flat_map(|entry| entry.spares.drain(..)).collect()
    }

    pub fn forget_streams(&self, has_ended: impl Fn(Stream) -> bool) {
        for entry in lock(&self.0).iter_mut() {
            entry.stream.take_if(|stream| has_ended(*stream));
        }
    }

    pub fn forget_context(&self, checker: &Arc<Checker>) {
        lock(&self.0).retain(|entry| !Arc::ptr_eq(&entry.checker, checker));
    }
}

/// Puts the spares in quarantine, and gives their checks. That turn is behind their frees, and must run them.
pub fn retire_all(spares: Vec<Spare>, heap: &mut Heap, turn: &Turn<'_>) -> Vec<Item> {
    let mut items = Vec::new();
    for spare in spares {
        items.extend(heap.get(spare.key).map(|buffer| buffer.retire(true, turn)));
        heap.list(spare);
    }
    items
}
