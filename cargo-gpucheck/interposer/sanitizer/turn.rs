//! Enqueues the checks of one call.
//!
//! A stream with unfinished checks has a lane. Whoever has the lane's turn enqueues there, and that work gets one ticket.
//!
//! The checks run on the lane's helper stream, and the program's stream waits for them. In that stream itself they could not be
//! called off, and would hold it up for good beside a kernel that fills the card and waits for it.

use super::board::{LANES, SIDE_LANE};
use super::checker::Checker;
use super::job::{Item, Job, LANE_BYTES, MOST_ITEMS, THREADS_IN_BLOCK};
use super::lanes::Lanes;
use super::patience::{wait_until, wait_while_work_gets_on};
use crate::driver::{self, Handle, Status};
use crate::lock::{Guard, lock};
use crate::protocol::record::{Position, Record, Stream};
use crate::quiet::quietly;
use crate::streams::PER_THREAD;
use crate::writer::Writer;
use std::sync::Arc;
use std::time::Duration;

const AT_LEAST: u32 = 0;

/// Stands for the checks of one turn.
#[derive(Clone)]
pub struct Ticket {
    checker: Arc<Checker>,
    lane: usize,
    number: u64,
}

pub struct Turn<'a> {
    pub checker: &'a Arc<Checker>,
    stream: Handle,
    lane: usize,
    /// The lane's latest ticket, which is the previous turn's until this one has finished.
    latest: Guard<'a, u64>,
    number: u64,
}

impl Checker {
    /// `None` while every lane stands still with another stream.
    pub fn turn<'a>(self: &'a Arc<Self>, stream: Stream, writer: &Writer) -> Option<Turn<'a>> {
        let turnstile = lock(&self.turnstile);
        let mut lanes = lock(&self.lanes);
        let mut lane = lanes.of(stream, &self.board);
        if lane.is_none() && !lanes.is_crowded {
            drop(lanes);
            let has_idle_lane = || lock(&self.lanes).next_idle(&self.board).is_some();
            // The side stream's work frees no lane, and other threads can add to it for good.
            let progress = || self.board.progress()[SIDE_LANE + 1..].iter().sum::<u64>();
            let is_crowded = !wait_while_work_gets_on(has_idle_lane, progress);
            if is_crowded {
                writer.write(Record::LackedRoom);
            }
            lanes = lock(&self.lanes);
            lanes.is_crowded = is_crowded;
            lane = lanes.of(stream, &self.board);
        }
        drop(turnstile);
        Some(self.take_turn(lanes, lane?, stream.handle))
    }

    pub fn side_turn<'a>(self: &'a Arc<Self>) -> Turn<'a> {
        self.take_turn(lock(&self.lanes), SIDE_LANE, self.helper_streams[SIDE_LANE])
    }

    fn take_turn<'a>(self: &'a Arc<Self>, mut lanes: Guard<'_, Lanes>, lane: usize, stream: Handle) -> Turn<'a> {
        lanes.enter(lane);
        drop(lanes);
        let latest = lock(&self.tickets[lane]);
        // The number in between is for the checks ahead of a launch.
        Turn { checker: self, stream, lane, number: *latest + 2, latest }
    }
}

impl Ticket {
    /// Whether it is that checker's, and beyond its lane's progress.
    pub fn is_later_than(&self, checker: &Arc<Checker>, progress: &[u64; LANES]) -> bool {
        Arc::ptr_eq(&self.checker, checker) && self.number > progress[self.lane]
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.checker.board.has_finished(self.lane, self.number)
    }
}

/// Waits for the tickets, and returns whether they were done in time.
pub fn wait_for(tickets: &[Ticket], patience: Duration) -> bool {
    wait_until(|| tickets.iter().all(Ticket::is_done), patience)
}

impl Turn<'_> {
    /// Whoever keeps the ticket must finish the turn.
    pub fn ticket(&self) -> Ticket {
        Ticket { checker: self.checker.clone(), lane: self.lane, number: self.number }
    }

    pub fn has(&self, ticket: &Ticket) -> bool {
        self.is_on_lane_of(ticket) && ticket.number == self.number
    }

    fn is_on_lane_of(&self, ticket: &Ticket) -> bool {
        self.lane == ticket.lane && Arc::ptr_eq(self.checker, &ticket.checker)
    }

    /// Whether this turn's work is sure to run behind that of the ticket.
    pub fn is_behind(&self, ticket: &Ticket) -> bool {
        self.is_on_lane_of(ticket) || ticket.is_done()
    }

    /// Has the stream wait for the ticket, unless it is behind that anyway.
    pub fn come_behind(&self, ticket: &Ticket) {
        if !self.is_behind(ticket) {
            let progress = ticket.checker.board.progress_on_device(ticket.lane);
            _ = quietly(|| driver::cuStreamWaitValue32_v2(self.stream, progress, ticket.number as u32, AT_LEAST));
        }
    }

    /// As `come_behind`, but the stream gives up after about a second.
    pub fn wait_a_while_for(&self, ticket: &Ticket) {
        if let Some(item) = self.once_done(ticket, Item::default()).filter(|item| item.progress != 0) {
            _ = self.in_context(|| launch(self.checker.wait_function, [1, 1], 1, self.stream, &item));
        }
    }

    /// Makes the kernel skip the item unless the ticket is done by then. `None` for another context's ticket, whose
    /// progress the kernel cannot see.
    pub fn once_done(&self, ticket: &Ticket, item: Item) -> Option<Item> {
        if self.is_behind(ticket) {
            return Some(item);
        }
        let progress = ticket.checker.board.progress_on_device(ticket.lane);
        Arc::ptr_eq(self.checker, &ticket.checker).then_some(Item { progress, ready_at: ticket.number, ..item })
    }

    /// With checks on both sides of it, a launch takes five places in a queue that is four times as long. So this waits
    /// as a full queue does, and returns false if the stream stands still and may need all of its own.
    pub fn wait_for_places(&self, writer: &Writer) -> bool {
        const MOST_TURNS_AHEAD: u64 = 500;
        let Checker { board, lanes, .. } = &**self.checker;
        let earlier = self.number.saturating_sub(2 * MOST_TURNS_AHEAD);
        if board.has_finished(self.lane, earlier) {
            return true;
        }
        if lock(lanes).is_still_stuck(self.lane, board) {
            return false;
        }
        let has_places =
            wait_while_work_gets_on(|| board.has_finished(self.lane, earlier), || board.progress_of(self.lane));
        if !has_places {
            lock(lanes).note_stuck(self.lane, board);
            writer.write(Record::LackedRoom);
        }
        has_places
    }

    /// Enqueues the checks ahead of a launch. The turn must be finished with a check.
    pub fn check(&self, occasion: Position, items: &[Item]) -> Result<(), Status> {
        if items.is_empty() { Ok(()) } else { self.enqueue(self.number - 1, occasion, items, 1) }
    }

    /// Enqueues the turn's last checks. With none, nobody can have kept its ticket.
    pub fn finish(mut self, occasion: Position, items: &[Item]) -> Result<(), Status> {
        if items.is_empty() {
            return Ok(());
        }
        *self.latest = self.number;
        self.enqueue(self.number, occasion, items, 1)
    }

    /// Like `finish`, for a few pairs of items. Each item of the second half runs behind its partner in the first.
    pub fn finish_in_pairs(mut self, items: &[Item]) -> Result<(), Status> {
        *self.latest = self.number;
        self.enqueue(self.number, 0, items, 2)
    }

    /// The lane's progress becomes `number` once these checks are done.
    fn enqueue(&self, number: u64, position: Position, items: &[Item], items_in_row: usize) -> Result<(), Status> {
        let board = &self.checker.board;
        let launch_jobs = || self.launch_jobs(number, position, items, items_in_row);
        self.in_context(|| {
            if self.lane == SIDE_LANE {
                board.gates()[SIDE_LANE].reach(number);
                return if board.are_checks_off() { Ok(()) } else { launch_jobs() };
            }
            // The helper stream learns of an event 4 µs sooner than of the value, which is for the host.
            let event = self.checker.events[self.lane];
            driver::cuEventRecord(event, self.stream)?;
            driver::cuStreamWriteValue32_v2(self.stream, board.reached_on_device(self.lane), number as u32, 0)?;
            if board.are_checks_off() {
                return Ok(());
            }
            // Each wait is enqueued behind what it waits for, since two streams may share one of the card's queues.
            driver::cuStreamWaitEvent(self.checker.helper_streams[self.lane], event, 0)?;
            launch_jobs()?;
            driver::cuStreamWaitValue32_v2(self.stream, board.progress_on_device(self.lane), number as u32, AT_LEAST)
        })
    }

    fn launch_jobs(&self, number: u64, position: Position, items: &[Item], items_in_row: usize) -> Result<(), Status> {
        let Checker { board, check_function, scratch, .. } = &**self.checker;
        let jobs = items.len().div_ceil(MOST_ITEMS);
        for (count, items) in (1..).zip(items.chunks(MOST_ITEMS)) {
            let mut job = Job {
                lane: scratch + 8 + self.lane as u64 * LANE_BYTES,
                messages_so_far: *scratch,
                messages: board.messages_on_device(),
                gate: board.progress_on_device(self.lane),
                are_checks_off: board.are_checks_off_on_device(),
                ticket: if count == jobs { number } else { 0 },
                position,
                count: items.len() as u64,
                items: [Item::default(); MOST_ITEMS],
            };
            job.items[..items.len()].copy_from_slice(items);
            let blocks = items.iter().map(Item::blocks).max().unwrap_or(1);
            let rows = (items.len() / items_in_row) as u32;
            launch(*check_function, [blocks, rows], THREADS_IN_BLOCK, self.checker.helper_streams[self.lane], &job)?;
        }
        Ok(())
    }

    fn in_context(&self, work: impl FnOnce() -> Result<(), Status>) -> Result<(), Status> {
        // The null and per-thread handles mean a stream of the current context, which may be a green one.
        let is_implicit = self.stream <= PER_THREAD;
        quietly(|| if is_implicit { work() } else { driver::try_in_context(self.checker.context, work) })
    }
}

fn launch<T>(
    kernel: Handle,
    [columns, rows]: [u32; 2],
    threads: u32,
    stream: Handle,
    argument: &T,
) -> Result<(), Status> {
    let argument = std::ptr::from_ref(argument).cast();
    driver::cuLaunchKernel(kernel, columns, rows, 1, threads, 1, 1, 0, stream, &argument, 0)
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        lock(&self.checker.lanes).leave(self.lane, *self.latest);
    }
}
