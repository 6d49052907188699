//! Which streams of a context have unfinished checks.

use super::board::{Board, LANES, SIDE_LANE};
use crate::protocol::checks::{chosen_queues, most_checked_streams};
use crate::protocol::record::Stream;
use crate::system::AddressMap;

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
    /// The card has too few queues for the lanes beyond this one.
    last_usable: usize,
    last_given: usize,
    /// No lane is usable, or a stream has waited in vain for one and none has been given since.
    pub is_crowded: bool,
}

impl Lanes {
    pub fn new() -> Self {
        let last_usable = chosen_queues().map_or(0, most_checked_streams);
        Self {
            by_stream: AddressMap::default(),
            all: [Lane::default(); LANES],
            last_usable,
            last_given: SIDE_LANE,
            is_crowded: last_usable == SIDE_LANE,
        }
    }

    pub fn is_any_usable(&self) -> bool {
        self.last_usable != SIDE_LANE
    }

    /// `None` while every lane is busy with another stream.
    pub fn of(&mut self, stream: Stream, board: &Board) -> Option<usize> {
        if let Some(&lane) = self.by_stream.get(&stream) {
            return Some(lane);
        }
        let lane = self.next_idle(board)?;
        self.by_stream.retain(|_, &mut other| other != lane);
        self.by_stream.insert(stream, lane);
        self.last_given = lane;
        self.is_crowded = false;
        Some(lane)
    }

    /// The search goes round, so that a stream keeps its lane for long.
    pub fn next_idle(&self, board: &Board) -> Option<usize> {
        (self.last_given + 1..=self.last_usable).chain(1..=self.last_given).find(|&lane| self.is_idle(lane, board))
    }

    pub fn forget(&mut self, has_ended: impl Fn(Stream) -> bool) {
        self.by_stream.retain(|&stream, _| !has_ended(stream));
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
