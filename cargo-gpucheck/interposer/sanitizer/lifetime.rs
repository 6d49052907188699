//! The checks at a wait, and as a stream, a context or the process ends.

use super::buffer::Home;
use super::checker::Checker;
use super::state::Sanitizer;
use super::turn::wait_for;
use crate::driver::{self, Handle};
use crate::lock::lock;
use crate::protocol::record::{Memory, Stream};
use crate::quiet::quietly;
use crate::writer::Writer;
use std::sync::Arc;
use std::time::Duration;

/// A kernel that never ends may keep the last checks from running.
const PATIENCE_AT_THE_END: Duration = Duration::from_secs(2);

impl Sanitizer {
    pub fn forward(&self, writer: &Writer) {
        for checker in self.all_checkers() {
            checker.board.forward(writer);
        }
    }

    pub fn after_wait(&self, writer: &Writer) {
        for checker in self.all_checkers() {
            if checker.board.are_checks_off() {
                self.resume_checks(&checker, writer);
            }
            self.retire_finished(&checker);
            self.trim(checker.device);
            checker.board.forward(writer);
        }
    }

    pub fn end_stream(&self, stream: Stream) {
        self.forget_streams(stream.context, |other| other == stream);
    }

    /// A checker of its own would wait for other contexts' kernels, and take its streams from the program's lot.
    pub fn add_green_context(&self, context: Handle, primary: Handle, writer: &Writer) {
        let checker = self.checker(primary, writer);
        lock(&self.checkers).insert(context, checker);
    }

    /// Its memory and its checks are the primary context's, and stay.
    pub fn end_green_context(&self, context: Handle) {
        self.forget_streams(context, |stream| stream.context == context);
        lock(&self.checkers).remove(&context);
    }

    /// A later stream may get the handle of one of these, and is not in order with it.
    fn forget_streams(&self, context: Handle, has_ended: impl Fn(Stream) -> bool) {
        self.deferred.forget_streams(&has_ended);
        if let Some(Some(checker)) = lock(&self.checkers).get(&context) {
            lock(&checker.lanes).forget(has_ended);
        }
    }

    /// Finds what kernels have done through pointers that they were not given.
    pub fn before_exit(&self, writer: &Writer) {
        for checker in self.all_checkers() {
            self.check_all(&checker);
            checker.board.forward(writer);
        }
    }

    /// A context's end waits for its work anyway.
    pub fn before_context_end(&self, context: Handle, writer: &Writer) {
        let Some(checker) = lock(&self.checkers).get(&context).cloned().flatten() else { return };
        let finish = || {
            if checker.wait_as_a_free_does().is_ok() {
                self.check_all(&checker);
            }
            checker.board.forward(writer);
        };
        quietly(|| driver::in_context(context, finish));
    }

    /// Comes behind a context's end, which takes the memory of `cuMemAlloc` and its kin.
    pub fn end_context(&self, context: Handle) {
        let Some(checker) = lock(&self.checkers).remove(&context).flatten() else { return };
        checker.board.close();
        let is_its_own = |other: &Arc<Checker>| Arc::ptr_eq(other, &checker);
        lock(&self.checkers).retain(|_, of_green| !of_green.as_ref().is_some_and(is_its_own));
        let mut spares = self.deferred.take_finished(&checker);
        self.deferred.forget_context(&checker);
        let mut heap = lock(&self.heap);
        let ended = heap.all().filter(|buffer| !buffer.is_freed && buffer.memory != Memory::Pooled);
        let keys: Vec<_> =
            ended.filter(|buffer| is_its_own(&buffer.checker)).map(|buffer| buffer.extent().start).collect();
        for key in keys {
            if let Some(mut buffer) = heap.remove(key).filter(|buffer| matches!(buffer.home, Home::Mapping(_))) {
                buffer.mark_freed();
                spares.push(heap.keep_freed(buffer));
            }
        }
        while let Some(spare) = heap.take_spare(|_, buffer| is_its_own(&buffer.checker)) {
            spares.push(spare);
        }
        drop(heap);
        for spare in spares {
            self.release(spare, Duration::ZERO);
        }
    }

    pub(super) fn check_all(&self, checker: &Arc<Checker>) {
        self.retire_finished(checker);
        let turn = checker.side_turn();
        let mut items = Vec::new();
        for buffer in lock(&self.heap).all().filter(|buffer| Arc::ptr_eq(&buffer.checker, checker)) {
            items.extend(buffer.enlist(buffer.check_for_writes(), &turn));
        }
        let ticket = turn.ticket();
        if turn.finish(0, &items).is_ok() && !items.is_empty() {
            wait_for(&[ticket], PATIENCE_AT_THE_END);
        }
    }
}
