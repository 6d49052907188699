//! Whether the card has room for a check.
//!
//! A kernel may fill the card while it waits for the host. A check on another stream cannot start before its end, and
//! would hold up the very call that it waits for. So the first launch of each kernel is tried for that.

use super::checker::{Checker, Ticket, Turn, wait_for};
use super::job::Item;
use crate::driver::Handle;
use crate::lock::{Lock, lock};
use crate::protocol::record::Stream;
use crate::system::AddressMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// How long a launch gets to finish, and then a check to get past it.
const PATIENCE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Habit {
    MakesWay,
    FillsCard,
}

/// A launch of a kernel or a graph that is not known to make way.
#[derive(Clone)]
struct Launch {
    code: Handle,
    stream: Stream,
    /// The ticket of the checks behind it.
    ticket: Ticket,
}

#[derive(Default)]
struct Known {
    habits: AddressMap<Handle, Habit>,
    launches: Vec<Launch>,
}

#[derive(Default)]
pub struct Room {
    known: Lock<Known>,
    has_launches: AtomicBool,
}

impl Room {
    /// Notes a launch of several blocks. Says whether the turn's ticket has been kept.
    pub fn note_launch(&self, code: Handle, stream: Stream, turn: &Turn<'_>) -> bool {
        let mut known = lock(&self.known);
        known.drop_finished();
        let is_listed = |launch: &Launch| launch.code == code && launch.stream == stream;
        let is_kept = match known.habits.get(&code) {
            Some(Habit::MakesWay) => false,
            Some(Habit::FillsCard) => true,
            None => !known.launches.iter().any(is_listed),
        };
        if is_kept {
            known.launches.retain(|launch| !is_listed(launch));
            known.launches.push(Launch { code, stream, ticket: turn.ticket() });
        }
        self.has_launches.store(!known.launches.is_empty(), Relaxed);
        is_kept
    }

    /// For a check on that stream, or else on the side stream. The caller must have no turn.
    #[inline]
    pub fn is_there(&self, checker: &Arc<Checker>, stream: Option<Stream>) -> bool {
        !self.has_launches.load(Relaxed) || self.do_others_make_way(checker, stream)
    }

    fn do_others_make_way(&self, checker: &Arc<Checker>, stream: Option<Stream>) -> bool {
        let mut known = lock(&self.known);
        known.drop_finished();
        let is_beside = |launch: &&Launch| launch.stream.context == checker.context && Some(launch.stream) != stream;
        let others: Vec<Launch> = known.launches.iter().filter(is_beside).cloned().collect();
        drop(known);
        others.iter().all(|launch| self.habit_of(launch, checker) == Habit::MakesWay)
    }

    fn habit_of(&self, launch: &Launch, checker: &Arc<Checker>) -> Habit {
        if let Some(&habit) = lock(&self.known).habits.get(&launch.code) {
            return habit;
        }
        let makes_way = wait_for(std::slice::from_ref(&launch.ticket), PATIENCE) || can_run_a_check(checker);
        let habit = if makes_way { Habit::MakesWay } else { Habit::FillsCard };
        lock(&self.known).habits.insert(launch.code, habit);
        habit
    }
}

impl Known {
    fn drop_finished(&mut self) {
        for launch in self.launches.extract_if(.., |launch| launch.ticket.is_done()) {
            self.habits.entry(launch.code).or_insert(Habit::MakesWay);
        }
    }
}

fn can_run_a_check(checker: &Arc<Checker>) -> bool {
    let turn = checker.side_turn();
    let ticket = turn.ticket();
    turn.finish(0, &[Item::default()]).is_err() || wait_for(&[ticket], PATIENCE)
}
