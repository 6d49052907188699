//! The thread that looks after the checks between the program's calls, and their return once the card has room again.

use super::checker::Checker;
use super::room::BETWEEN_LOOKS;
use super::state::Sanitizer;
use crate::lock::lock;
use crate::writer::Writer;
use std::sync::Arc;

impl Sanitizer {
    /// Forwards what the checks see, since the program may hang, or be aborted for a fault, before its next call. An
    /// exit is held back for longer than the pause between two rounds.
    pub fn keep_watching(&self, writer: &Writer) -> ! {
        loop {
            let checkers = self.all_checkers();
            for checker in &checkers {
                checker.board.forward(writer);
                lock(&checker.room).watch(&checker.board, writer);
            }
            pause_between_looks(&checkers);
        }
    }

    /// Takes the checks up again, once all that were called off have left the card.
    #[cold]
    pub(super) fn resume_checks(&self, checker: &Arc<Checker>, writer: &Writer) {
        let mut room = lock(&checker.room);
        let Some(progress) = room.checked_until else { return };
        if !checker.are_helper_streams_idle() {
            return;
        }
        room.let_streams_through(&checker.board);
        let mut heap = lock(&self.heap);
        let has_resumed = checker.if_all_lanes_are_idle(|| {
            for buffer in heap.all().filter(|buffer| buffer.prepared.is_later_than(checker, &progress)) {
                buffer.go_without_preparation();
            }
            checker.board.resume(writer);
        });
        drop(heap);
        if has_resumed {
            room.checked_until = None;
            drop(room);
            // The next launch must not be blamed for what the unchecked ones have done.
            self.check_all(checker);
        }
    }
}

/// Meanwhile, it lets the streams through whose checks are off.
fn pause_between_looks(checkers: &[Arc<Checker>]) {
    const STEPS: u32 = 50;
    if !checkers.iter().any(|checker| checker.board.are_checks_off()) {
        return std::thread::sleep(BETWEEN_LOOKS);
    }
    for _ in 0..STEPS {
        checkers.iter().for_each(|checker| lock(&checker.room).let_streams_through(&checker.board));
        std::thread::sleep(BETWEEN_LOOKS / STEPS);
    }
}
