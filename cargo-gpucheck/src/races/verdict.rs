//! The verdict on two uses that overlap, and that nothing orders.

use super::uses::{Action, Change, Use};
use std::ops::Range;

/// Kernels on several streams often add to a few words atomically, and one may happen to add nothing.
const MOST_BYTES_OF_A_COUNTER: u64 = 64;
/// The 16 samples of check.cu are evenly spread, so each of this many equal parts has a whole one.
const MOST_PARTS_WITH_A_SAMPLE: u64 = 7;
const BYTES_OF_A_WORD: u64 = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Verdict {
    Warning,
    Error,
}

pub fn judge(one: &Use, other: &Use) -> Option<Verdict> {
    use Action::{Allocation, Free, Pointer, Read, Write};
    match (one.action, other.action) {
        // A word inside a struct may be left over from anything.
        (Allocation | Free, action) | (action, Allocation | Free) => {
            (!matches!(action, Pointer { is_whole_argument: false, .. })).then_some(Verdict::Error)
        }
        (Pointer { .. }, Pointer { .. }) => between_kernels(one, other),
        (Pointer { .. }, _) => beside_a_copy(one, other),
        (_, Pointer { .. }) => beside_a_copy(other, one),
        (Read { .. }, Read { .. }) => None,
        (Read { has_gaps } | Write { has_gaps }, Read { has_gaps: other_has } | Write { has_gaps: other_has }) => {
            verdict(!has_gaps && !other_has, one.range.start == other.range.start, true)
        }
    }
}

/// A word inside a struct makes each finding one step weaker.
fn verdict(is_certain: bool, is_possible: bool, has_whole_arguments: bool) -> Option<Verdict> {
    match has_whole_arguments {
        true if is_certain => Some(Verdict::Error),
        true => is_possible.then_some(Verdict::Warning),
        false => is_certain.then_some(Verdict::Warning),
    }
}

fn between_kernels(one: &Use, other: &Use) -> Option<Verdict> {
    let has_whole_arguments = one.is_whole_argument() && other.is_whole_argument();
    // While both run, each sees the other's writes too. So only one that has seen no change is sure to be the reader.
    let (writer, reader) = if one.change.get() == Change::None { (other, one) } else { (one, other) };
    let has_reader = reader.change.get() == Change::None;
    if one.range.start != other.range.start {
        let covers =
            writer.has_changed_each_run() && !writer.is_disturbed.get() && writer.range.start < reader.range.start;
        return verdict(false, has_reader && covers, has_whole_arguments);
    }
    // Two launches of one kernel do the same with an argument, whatever each has happened to change.
    let have_one_role = one.actor.kernel == other.actor.kernel && one.action == other.action;
    let is_counter = one.range.end - one.range.start <= MOST_BYTES_OF_A_COUNTER;
    // The reader may keep to the bytes that the writer leaves alone.
    let has_written_all = writer.has_written_throughout() && writer.change.get() == Change::EachByte;
    let is_certain = has_reader && has_written_all && !have_one_role && !is_counter;
    let share_out_the_work = have_one_role && (one.actor.works_on_a_part || other.actor.works_on_a_part);
    let is_possible = (one.is_known_write() || other.is_known_write()) && one.is_placed() && !share_out_the_work;
    verdict(is_certain, is_possible, has_whole_arguments)
}

fn beside_a_copy(kernel: &Use, copy: &Use) -> Option<Verdict> {
    let has_pointer = copy.range.contains(&kernel.range.start);
    let is_whole_copy = has_pointer && copy.range.end >= kernel.range.end;
    let is_whole_buffer = copy.range == (copy.buffer.address..copy.buffer.end());
    let may_meet = is_whole_copy || (has_pointer && kernel.is_placed());
    let (is_certain, is_possible) = match copy.action {
        Action::Write { has_gaps } => (is_whole_copy && !has_gaps, may_meet),
        Action::Read { has_gaps: false } if is_whole_buffer && kernel.has_written_somewhere() => (true, true),
        Action::Read { has_gaps } if kernel.has_written_throughout() && copy.range.start >= kernel.range.start => {
            let may_pick_a_field = has_gaps || copy.range.end - copy.range.start < BYTES_OF_A_WORD;
            let may_be_spared = may_pick_a_field && kernel.change.get() != Change::EachByte;
            (has_a_sample(&copy.range, &kernel.range) && !may_be_spared, true)
        }
        _ => (false, may_meet && kernel.is_known_write()),
    };
    verdict(is_certain, is_possible, kernel.is_whole_argument())
}

/// A kernel may spare any part between two samples, as an elimination does its pivot row. Both ends are sampled.
fn has_a_sample(part: &Range<u64>, reach: &Range<u64>) -> bool {
    let is_long = (part.end - part.start) * MOST_PARTS_WITH_A_SAMPLE >= reach.end - reach.start;
    is_long || part.start == reach.start || part.end >= reach.end
}
