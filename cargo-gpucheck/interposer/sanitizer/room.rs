//! Calls a context's checks off while the card has no room for them.
//!
//! No kernel starts while another fills the card, and that one may wait for a call that stands behind a check.

use super::board::{Board, LANES};
use super::gate::Gate;
use super::patience::wait_until;
use crate::protocol::record::Record;
use crate::writer::Writer;
use std::time::Duration;

/// The pause between two looks at the lanes. Looks are counted, since the clock goes on while the process is stopped.
pub const BETWEEN_LOOKS: Duration = Duration::from_millis(10);
const LOOKS_FOR_A_START: u32 = 100;
/// A check that has started has room, and needs far less than this.
const LOOKS_FOR_AN_END: u32 = 3000;
/// Each time holds the program up, and it may fill the card a thousand times.
const MOST_RESUMPTIONS: u32 = 4;

/// How long a lane's stream has waited at the same checks.
#[derive(Clone, Copy, Default)]
struct Wait {
    progress: Option<u64>,
    looks: u32,
}

pub struct Room {
    waits: [Wait; LANES],
    /// Each lane's progress as the checks were called off. `None` while they are on, or off for good.
    pub checked_until: Option<[u64; LANES]>,
    times_called_off: u32,
}

impl Room {
    pub fn new() -> Self {
        Self { waits: [Wait::default(); LANES], checked_until: None, times_called_off: 0 }
    }

    /// Takes one look at the lanes.
    pub fn watch(&mut self, board: &Board, writer: &Writer) {
        if self.has_waited_too_long(board) && !board.are_checks_off() {
            self.call_off(board, writer);
        }
    }

    /// This needs the room's lock, so that the checks cannot be taken up again meanwhile.
    pub fn let_streams_through(&self, board: &Board) {
        if board.are_checks_off() {
            board.gates().iter().for_each(Gate::let_through);
        }
    }

    fn has_waited_too_long(&mut self, board: &Board) -> bool {
        let mut is_too_long = false;
        for (wait, gate) in self.waits.iter_mut().zip(board.gates()) {
            let progress = gate.waits_at();
            let looks = if progress.is_some() && progress == wait.progress { wait.looks + 1 } else { 0 };
            *wait = Wait { progress, looks };
            is_too_long |= looks >= if gate.is_at_work() { LOOKS_FOR_AN_END } else { LOOKS_FOR_A_START };
        }
        is_too_long
    }

    #[cold]
    fn call_off(&mut self, board: &Board, writer: &Writer) {
        let progress = board.progress();
        board.forward(writer);
        board.call_off();
        wait_until(|| !board.gates().iter().any(Gate::is_at_work), LOOKS_FOR_AN_END * BETWEEN_LOOKS);
        writer.write(Record::LackedRoom);
        self.times_called_off += 1;
        self.checked_until = (self.times_called_off <= MOST_RESUMPTIONS).then_some(progress);
    }
}
