//! The uses that the host has not waited for. Two are compared once both have finished, when their changes are known.

use super::clock::StreamId;
use super::uses::{Action, Change, Use};
use super::verdict::{Verdict, judge};
use crate::protocol::record::Position;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::RangeInclusive;
use std::rc::Rc;

/// A stream's queue holds fewer launches, so an older use has run.
const MOST_ON_A_STREAM: usize = 1 << 14;
/// For each buffer. Beyond so many, the first and the latest are kept.
const MOST_FINISHED: usize = 256;
/// For each use.
const MOST_RIVALS: usize = 8;
const MOST_SUSPECTS: usize = 256;

pub struct Race {
    pub verdict: Verdict,
    /// In the order of their calls.
    pub uses: [Rc<Use>; 2],
}

/// A use's position, and its number among all.
type Key = (Position, u64);

/// One buffer's uses, for as long as any is unfinished.
struct Uses {
    unfinished: BTreeMap<Key, Rc<Use>>,
    /// `None` once a second stream has used it.
    only_stream: Option<StreamId>,
    /// Each with when the host learnt that. It may yet race with an unfinished use from before then.
    finished: VecDeque<(Position, Rc<Use>)>,
    /// Pairs whose verdict waits for the unfinished uses from before that position, since those may have disturbed them.
    suspects: VecDeque<(Position, [Rc<Use>; 2])>,
}

#[derive(Default)]
pub struct Pending {
    /// By the position of the buffer's allocation.
    by_buffer: HashMap<Position, Uses>,
    /// Each with its buffer.
    by_stream: HashMap<StreamId, VecDeque<(Key, Position)>>,
    uses_so_far: u64,
    /// Whoever adds or finishes uses empties it.
    pub races: Vec<Race>,
}

impl Pending {
    pub fn add(&mut self, new: Use) {
        new.note_if_written();
        let stream = new.moment.stream.id;
        let now = new.moment.position;
        let buffer = new.buffer.position;
        self.uses_so_far += 1;
        let key = (now, self.uses_so_far);
        let uses = self.by_buffer.entry(buffer).or_insert_with(|| Uses::on(stream));
        uses.only_stream.take_if(|only| *only != stream);
        uses.unfinished.insert(key, Rc::new(new));
        let queue = self.by_stream.entry(stream).or_default();
        queue.push_back((key, buffer));
        // A large graph's uses all have one position, and must stay until their changes have come.
        if queue.len() > MOST_ON_A_STREAM
            && let Some(&(oldest @ (position, _), its_buffer)) = queue.front()
            && position < now
        {
            queue.pop_front();
            self.retire(its_buffer, oldest, now, true);
        }
    }

    /// For the launch at that position, and its pointer into that buffer.
    pub fn note_change(&self, buffer: Position, position: Position, pointer: u64, change: Change) {
        let Some(uses) = self.by_buffer.get(&buffer) else { return };
        for (_, one) in uses.unfinished.range((position, 0)..(position + 1, 0)) {
            if matches!(one.action, Action::Pointer { .. }) && one.range.start == pointer {
                one.change.set(change);
                one.note_if_written();
            }
        }
    }

    /// For launches that may have written with nobody looking.
    pub fn doubt(&self, launches: RangeInclusive<Position>) {
        for queue in self.by_stream.values() {
            let recent = queue.iter().rev().take_while(|((position, _), _)| position >= launches.start());
            for (key, buffer) in recent.filter(|((position, _), _)| position <= launches.end()) {
                self.by_buffer[buffer].unfinished[key].doubt();
            }
        }
    }

    /// Unless the host `has_waited`, the work only counts as finished, and its changes may be still to come.
    pub fn finish(&mut self, stream: StreamId, until: Position, now: Position, has_waited: bool) {
        let Some(mut queue) = self.by_stream.remove(&stream) else { return };
        for (key, buffer) in queue.drain(..queue.partition_point(|&((position, _), _)| position <= until)) {
            self.retire(buffer, key, now, has_waited);
        }
        if !queue.is_empty() {
            self.by_stream.insert(stream, queue);
        }
    }

    fn retire(&mut self, buffer: Position, key: Key, now: Position, has_waited: bool) {
        let Some(uses) = self.by_buffer.get_mut(&buffer) else { return };
        let Some(one) = uses.unfinished.remove(&key) else { return };
        if !has_waited {
            one.doubt();
        }
        if uses.only_stream.is_none() {
            uses.compare(&one, now);
            uses.remember(one, now);
            uses.conclude(&mut self.races);
        }
        if uses.unfinished.is_empty() {
            self.by_buffer.remove(&buffer);
        }
    }
}

impl Uses {
    fn on(stream: StreamId) -> Self {
        Self {
            unfinished: BTreeMap::new(),
            only_stream: Some(stream),
            finished: VecDeque::new(),
            suspects: VecDeque::new(),
        }
    }

    fn compare(&mut self, one: &Rc<Use>, now: Position) {
        let mut rivals = 0;
        for (_, other) in self.finished.iter().rev().take_while(|(learnt, _)| one.moment.position < *learnt) {
            let may_conflict = (one.may_write() || other.may_write()) && one.overlaps(other);
            if !may_conflict || one.moment.is_in_order_with(&other.moment) {
                continue;
            }
            one.is_disturbed.set(one.is_disturbed.get() || other.may_write());
            other.is_disturbed.set(other.is_disturbed.get() || one.may_write());
            if rivals < MOST_RIVALS && judge(one, other).is_some() {
                rivals += 1;
                self.suspects.push_back((now, [other.clone(), one.clone()]));
            }
        }
    }

    /// Weights that a loop reads would fill the list. Of two such reads, the later races with all that the earlier does.
    fn remember(&mut self, one: Rc<Use>, now: Position) {
        let is_outdone = |other: &Use| {
            other.moment.has_same_waits_as(&one.moment)
                && other.action == one.action
                && other.range == one.range
                && !other.may_write()
        };
        if !one.may_write()
            && let Some(index) = self.finished.iter().rposition(|(_, other)| is_outdone(other))
        {
            self.finished.remove(index);
        }
        if self.finished.len() == MOST_FINISHED {
            self.finished.remove(MOST_FINISHED / 2);
        }
        self.finished.push_back((now, one));
    }

    fn conclude(&mut self, races: &mut Vec<Race>) {
        let oldest = self.unfinished.first_key_value().map(|(&(position, _), _)| position);
        let is_past = |position: Position| oldest.is_none_or(|oldest| position < oldest);
        self.finished.drain(..self.finished.partition_point(|&(learnt, _)| is_past(learnt)));
        let due = self.suspects.partition_point(|&(position, _)| is_past(position));
        for (_, mut uses) in self.suspects.drain(..due.max(self.suspects.len().saturating_sub(MOST_SUSPECTS))) {
            uses.sort_by_key(|one| one.moment.position);
            races.extend(judge(&uses[0], &uses[1]).map(|verdict| Race { verdict, uses }));
        }
    }
}
