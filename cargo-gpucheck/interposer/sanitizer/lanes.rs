//! Which streams of a context have unfinished checks.

use super::board::{Board, LANES, SIDE_LANE};
use crate::protocol::record::Stream;
use crate::system::AddressMap;

/// So many lanes have a helper stream to themselves, and the others share those. The driver makes streams in lots of about
/// 43 and waits for running kernels at each lot. So ours are one whole lot, made ahead of the first launch.
pub const HELPER_STREAMS: usize = 43;

#[derive(Clone, Copy, Default)]
struct Lane {
    /// How many threads have or await its turn.
    users: usize,
    latest_ticket: u64,
    /// Its progress as a launch last gave up waiting for it.
    stuck_at: Option<u64>,
}

pub struct Lanes {
    by_stream: AddressMap<Stream, usize>,
    all: [Lane; LANES],
    last_given: usize,
}

impl Lanes {
    pub fn new() -> Self {
        Self { by_stream: AddressMap::default(), all: [Lane::default(); LANES], last_given: SIDE_LANE }
    }

    /// `None` while every lane is busy with another stream. The search goes round, so that a stream keeps its lane for long.
    pub fn of(&mut self, stream: Stream, board: &Board) -> Option<usize> {
        if let Some(&lane) = self.by_stream.get(&stream) {
            return Some(lane);
        }
        let unshared = (self.last_given + 1..HELPER_STREAMS).chain(1..HELPER_STREAMS);
        let lane = unshared.chain(HELPER_STREAMS..LANES).find(|&lane| self.is_idle(lane, board))?;
        self.by_stream.retain(|_, &mut other| other != lane);
        self.by_stream.insert(stream, lane);
        self.last_given = lane;
        Some(lane)
    }

    pub fn forget(&mut self, stream: Stream) {
        self.by_stream.remove(&stream);
    }

    pub fn enter(&mut self, lane: usize) {
        self.all[lane].users += 1;
    }

    pub fn leave(&mut self, lane: usize, latest_ticket: u64) {
        self.all[lane].users -= 1;
        self.all[lane].latest_ticket = latest_ticket;
    }

    pub fn latest_ticket(&self, lane: usize) -> u64 {
        self.all[lane].latest_ticket
    }

    pub fn note_stuck(&mut self, lane: usize, board: &Board) {
        self.all[lane].stuck_at = Some(board.progress_of(lane));
    }

    pub fn is_still_stuck(&self, lane: usize, board: &Board) -> bool {
        self.all[lane].stuck_at == Some(board.progress_of(lane))
    }

    fn is_idle(&self, lane: usize, board: &Board) -> bool {
        self.all[lane].users == 0 && board.has_finished(lane, self.all[lane].latest_ticket)
    }

    pub fn are_all_idle(&self, board: &Board) -> bool {
        (0..LANES).all(|lane| self.is_idle(lane, board))
    }
}
