//! The checks around a launch or a replay.

use super::buffer::Buffer;
use super::deferred::retire_all;
use super::job::{Item, MOST_COMPARED, MOST_SNAPSHOTS, step};
use super::snapshots::Snapshot;
use super::state::Sanitizer;
use super::turn::{Ticket, Turn};
use super::words::Word;
use crate::driver::{Handle, Status};
use crate::lock::lock;
use crate::protocol::record::{Position, Record, Stream};
use crate::writer::Writer;

/// A launch or a replay, whose record has been written.
pub struct Work<'a> {
    pub stream: Stream,
    pub position: Position,
    /// The kernel, or the executable graph.
    pub code: Handle,
    pub words: &'a [Word],
}

/// The checks of one launch.
#[derive(Default)]
struct Plan {
    before: Vec<Item>,
    /// The checks behind the launch, one for each live buffer.
    after: Vec<Item>,
    /// The launch may spread poison, or NaNs are asked for.
    is_watched: bool,
    /// An argument is a freed buffer that no launch has been given before.
    has_new_freed_argument: bool,
    /// Other streams have yet to prepare the buffers that these words point into.
    unprepared: Vec<(Word, Ticket)>,
    /// What the launch can reach: the range from each pointer to its buffer's end.
    reaches: Vec<Item>,
}

impl Sanitizer {
    pub fn around_launch(&self, work: &Work<'_>, writer: &Writer, launch: impl FnOnce() -> Status) -> Status {
        let checker = self.checker(work.stream.context, writer);
        let Some(turn) = checker.as_ref().and_then(|checker| checker.turn(work.stream, writer)) else {
            self.note_unchecked(work, writer);
            return launch();
        };
        turn.checker.board.forward(writer);
        let plan = self.plan(work, &turn, writer);
        if plan.has_new_freed_argument {
            writer.wait_until_read();
        }
        // CUDA requires a use to be ordered behind its allocation, but a program that leaves that out mostly works. The
        // poison must not break it. A word inside a struct may be stale, and the other stream may wait for this kernel.
        for (word, ticket) in &plan.unprepared {
            if word.is_whole_argument { turn.come_behind(ticket) } else { turn.wait_a_while_for(ticket) }
        }
        if plan.after.is_empty() {
            _ = turn.finish(work.position, &plan.before);
            return launch();
        }
        _ = turn.check(work.position, &plan.before);
        let status = launch();
        _ = turn.finish(work.position, &plan.after);
        status
    }

    /// No later launch may be blamed for what this one does.
    #[cold]
    fn note_unchecked(&self, work: &Work<'_>, writer: &Writer) {
        let mut heap = lock(&self.heap);
        for word in work.words {
            if let Some(buffer) = heap.around(word.address) {
                buffer.has_had_unchecked_launch = true;
            }
        }
        drop(heap);
        writer.write(Record::Unsampled { launch: work.position });
    }

    fn plan(&self, work: &Work<'_>, turn: &Turn<'_>, writer: &Writer) -> Plan {
        let freed = self.deferred.take(work.stream);
        let mut plan = Plan { is_watched: self.checks.finds_nans, ..Plan::default() };
        let mut heap = lock(&self.heap);
        for word in work.words {
            if let Some(buffer) = heap.around(word.address) {
                plan.add(buffer, *word, work.code, turn);
            }
        }
        plan.before.extend(retire_all(freed, &mut heap, turn));
        drop(heap);
        let has_places = self.checks.finds_nans || turn.wait_for_places(writer);
        if !has_places {
            plan.do_without_checks_ahead();
        } else if plan.is_watched {
            plan.add_counts(if self.checks.finds_nans { 0 } else { step::SAMPLE });
        }
        if self.checks.finds_races {
            let may_matter = lock(&self.snapshots).note_launch(work.stream);
            if may_matter && has_places && !turn.checker.board.are_checks_off() {
                self.plan_snapshots(&mut plan, work, turn, writer);
            } else {
                writer.write(Record::Unsampled { launch: work.position });
            }
        }
        plan
    }

    fn plan_snapshots(&self, plan: &mut Plan, work: &Work<'_>, turn: &Turn<'_>, writer: &Writer) {
        let mut snapshots = lock(&self.snapshots);
        let reaches = snapshots.inherit(work.stream, work.position, &plan.reaches).unwrap_or_else(|| {
            add_step(&mut plan.before, step::SNAPSHOT_BEFORE_LAUNCH, &plan.reaches);
            std::mem::take(&mut plan.reaches)
        });
        add_step(&mut plan.after, step::SNAPSHOT_AFTER_LAUNCH, &reaches);
        snapshots.keep(Snapshot { stream: work.stream, ticket: turn.ticket(), next_position: writer.now(), reaches });
    }

    /// Keeps the words of a node that point into buffers.
    pub fn set_node(&self, executable: Handle, node: Handle, mut words: Vec<Word>) {
        let mut heap = lock(&self.heap);
        words.retain(|word| heap.around(word.address).is_some());
        drop(heap);
        lock(&self.graphs).entry(executable).or_default().insert(node, words);
    }

    pub fn forget_nodes(&self, executable: Handle) {
        lock(&self.graphs).remove(&executable);
    }

    pub fn words_in(&self, executable: Handle) -> Vec<Word> {
        let graphs = lock(&self.graphs);
        let mut words: Vec<Word> =
            graphs.get(&executable).into_iter().flat_map(|nodes| nodes.values()).flatten().copied().collect();
        words.sort_unstable();
        words.dedup();
        words
    }
}

impl Plan {
    fn add(&mut self, buffer: &mut Buffer, word: Word, code: Handle, turn: &Turn<'_>) {
        if buffer.is_freed {
            self.is_watched |= buffer.watches(code);
            if word.is_whole_argument && !buffer.is_announced {
                buffer.is_announced = true;
                self.has_new_freed_argument = true;
            }
            return;
        }
        let is_prepared = turn.is_behind(&buffer.prepared);
        if !is_prepared {
            self.unprepared.push((word, buffer.prepared.clone()));
        }
        if !buffer.is_enlisted(turn) {
            self.add_canaries(buffer, code, turn);
        }
        // A word inside a struct counts only at a buffer's very start.
        let inside = buffer.layout.start..buffer.layout.end();
        let is_use = if word.is_whole_argument {
            inside.contains(&word.address)
        } else {
            is_prepared && word.address == inside.start
        };
        let is_new =
            || self.reaches.len() < MOST_SNAPSHOTS && self.reaches.iter().all(|reach| reach.start != word.address);
        if is_use && buffer.is_enlisted(turn) && is_new() {
            let bytes = inside.end - word.address;
            let snapshot_at = self.reaches.len() as u16;
            self.reaches.push(Item { start: word.address, bytes, snapshot_at, ..buffer.item(0) });
        }
    }

    fn add_canaries(&mut self, buffer: &mut Buffer, code: Handle, turn: &Turn<'_>) {
        self.is_watched |= buffer.watches(code);
        let Some(item) = buffer.enlist(step::CHECK_CANARIES, turn) else { return };
        self.after.push(item);
        // A buffer without poison is one that the host can reach, and the launch must not be blamed for the host's
        // writes.
        if std::mem::take(&mut buffer.has_had_unchecked_launch) || !buffer.has_poison() {
            self.before.push(Item { steps: step::CHECK_CANARIES | step::BLAME_NO_LAUNCH, ..item });
        }
    }

    /// With no look ahead of the launch, a changed canary that the host can reach may be the host's work.
    fn do_without_checks_ahead(&mut self) {
        for ahead in self.before.drain(..) {
            match self.after.iter_mut().find(|item| item.has_range_of(&ahead)) {
                Some(item) => item.steps |= ahead.steps,
                None => self.after.push(ahead),
            }
        }
    }

    fn add_counts(&mut self, sample: u32) {
        for (index, item) in (0..).zip(&mut self.after).take(MOST_COMPARED) {
            item.compared_at = index;
            item.steps |= step::COUNT_AFTER_LAUNCH | sample;
            self.before.push(Item { steps: step::COUNT_BEFORE_LAUNCH | sample, ..*item });
        }
    }
}

/// A reach shares the launch's item for the same range, if there is one.
fn add_step(items: &mut Vec<Item>, step: u32, reaches: &[Item]) {
    for reach in reaches {
        let is_same = |item: &&mut Item| item.has_range_of(reach) && item.steps & step::BLAME_NO_LAUNCH == 0;
        match items.iter_mut().find(is_same) {
            Some(item) => *item = Item { steps: item.steps | step, snapshot_at: reach.snapshot_at, ..*item },
            None => items.push(Item { steps: step, ..*reach }),
        }
    }
}
