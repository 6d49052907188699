//! One of `sanitize`'s findings as a report.

use super::arguments::exact_size;
use super::{Describer, GET_LINES};
use crate::explain::{demangled, kernel_in_words};
use crate::finding::counted;
use crate::history::{Buffer, Sent};
use crate::protocol::record::{Position, Protection, Tally};
use crate::report::{Kind, Report, Row, at_most, triple};
use crate::verdicts::{Finding, Occasion, Problem, Taint};
use std::rc::Rc;

const MOST_NODES: usize = 6;

const FIND_THE_LINE: &str =
    "for the kernel's line, run with `--align 4`, or `--align 1` for bytes: the write then faults";
const FIND_THE_UNDERRUN: &str = "for the kernel's line, run with `--underruns`: the write then faults";
const COMPARE_SIZES: &str = "compare the offset and the length that it is given with the buffer's size in bytes";
const UNLESS_INTEGERS: &str =
    "if that buffer holds integers, this is INT_MAX and no NaN: `--ignore` leaves out the kernel";
const UNLESS_UNUSED: &str =
    "if the program never looks at those bytes, `--ignore` takes the name of the function that copies them";
const FREE_BEHIND_THE_LAUNCH: &str = "the program has freed that buffer since. If it did so on another stream, \
                                      have that wait for the launch's, or free it on the launch's own";
const WRITE_IT_FIRST: &str =
    "a new buffer holds whatever was there before: fill it first, and check that each grid covers it";

/// The part of a report that depends on the problem.
struct Words {
    kind: Kind,
    title: String,
    cause: Vec<String>,
    help: Vec<&'static str>,
}

impl Describer<'_> {
    pub fn finding(&self, finding: &Finding<'_>) -> Report {
        let Finding { problem, buffer, occasion } = finding;
        let Words { kind, title, cause, mut help } = self.words(finding);
        let allocated = self.trace(&buffer.stack);
        let trace = occasion.stack().map_or_else(|| allocated.clone(), |stack| self.trace(stack));
        let mut rows = vec![Row::new("cause", cause), Row::new("buffer", self.buffer_lines(buffer))];
        if let Some(free) = buffer.free.get()
            && is_about_its_free(problem)
        {
            let lines = free.stack.as_ref().map(|stack| self.trace(stack).lines());
            rows.push(Row::new("freed", lines.unwrap_or_else(|| vec!["with its context".into()])));
        }
        rows.extend(self.occasion_rows(occasion));
        if matches!(problem, Problem::SpreadFreed(_) | Problem::CopiedFreed(_)) {
            rows.push(self.frees_row(position_of(occasion)));
        }
        help.extend((trace.is_own && !trace.has_line()).then_some(GET_LINES));
        rows.extend([
            Row::new("on", [format!("device {}, {}", buffer.device, self.process())]),
            Row::new("help", help),
        ]);
        let function = if let Occasion::Call(call) = occasion { Some(call.function.to_string()) } else { None };
        Report {
            kind,
            is_warning: !problem.is_error(),
            repeats: 0,
            title,
            call: occasion.kernel().map(demangled).or(function),
            place: trace.places.into_iter().next().unwrap_or_default(),
            rows,
        }
    }

    fn words(&self, Finding { problem, buffer, occasion }: &Finding<'_>) -> Words {
        let who = subject_of(occasion);
        let words = |kind: Kind, title: String, cause: String, help: &[&'static str]| Words {
            kind,
            title,
            cause: vec![cause],
            help: help.into(),
        };
        let has_read_freed = |cause: String| {
            let is_freed_later = buffer.free.get().is_some() && buffer.freed_before(position_of(occasion)).is_none();
            let help = is_freed_later.then_some(FREE_BEHIND_THE_LAUNCH);
            words(Kind::UseAfterFree, format!("{who} has most likely read freed memory"), cause, help.as_slice())
        };
        match problem {
            Problem::WroteBefore(tally) => {
                let cause = changed(tally, buffer, "byte");
                self.with_when(
                    words(
                        Kind::OutOfBounds,
                        format!("{who} wrote before the start of a buffer"),
                        cause,
                        (buffer.protection == Protection::Guard).then_some(FIND_THE_UNDERRUN).as_slice(),
                    ),
                    occasion,
                )
            }
            Problem::WrotePast(tally) => {
                let cause = format!("{}, where the buffer ends at {}", changed(tally, buffer, "byte"), buffer.bytes);
                let help: &[_] = if ends_near_its_gap(buffer) { &[FIND_THE_LINE] } else { &[COMPARE_SIZES] };
                self.with_when(
                    words(Kind::OutOfBounds, format!("{who} wrote past the end of a buffer"), cause, help),
                    occasion,
                )
            }
            Problem::WroteFreed(tally) => words(
                Kind::UseAfterFree,
                "a kernel wrote to a freed buffer".into(),
                format!("{} since its free", changed(tally, buffer, "word")),
                &[
                    "look for its pointer in a table or a struct, and for work on another stream that the free did not wait for",
                ],
            ),
            Problem::Overreaches(span) => {
                let start = span.address.wrapping_sub(buffer.address) as i64;
                let cause = format!("it takes {} from offset {start}, and has been refused", exact_size(span.bytes));
                words(Kind::OutOfBounds, format!("{who} reaches outside a buffer"), cause, &[COMPARE_SIZES])
            }
            Problem::GivenFreed { argument, is_certain } => {
                let what = argument.map_or("it has".into(), |number| format!("argument {number} is"));
                let doubt = if *is_certain {
                    ""
                } else {
                    ". That is harmless if the node has been replaced, or the memory was only unregistered or unmapped in part"
                };
                let is_graph = matches!(occasion, Occasion::Node { .. })
                    || matches!(occasion, Occasion::Launch(all) if all.iter().any(|sent| sent.replay.is_some()));
                let help = "a graph keeps the addresses that it was captured with: keep that buffer and copy into it, or capture anew";
                let cause = format!("{what} a pointer into the buffer below{doubt}");
                words(
                    Kind::UseAfterFree,
                    format!("{who} is given freed memory"),
                    cause,
                    is_graph.then_some(help).as_slice(),
                )
            }
            Problem::MayHaveReadFreed { argument, taint } => {
                let cause =
                    format!("a word in argument {argument} points into the buffer below, and {}", self.taint(taint));
                has_read_freed(cause)
            }
            Problem::SpreadFreed(tally) => {
                let cause = format!(
                    "a freed buffer's poison has come into the buffer below as it ran, {}",
                    from_offset(tally, buffer)
                );
                has_read_freed(cause)
            }
            Problem::MayHaveReadUnwritten { unwritten, others, taint } => {
                let is_own = Rc::ptr_eq(&taint.buffer, buffer);
                let part =
                    if unwritten.count == unwritten.of { "the buffer below" } else { "a part of the buffer below" };
                let effect = if is_own { "the launch has left NaNs in it".into() } else { self.taint(taint) };
                let title = format!(
                    "{who} {} read memory that nothing has written",
                    if is_own { "may have" } else { "has most likely" }
                );
                let mut words = words(
                    Kind::Unwritten,
                    title,
                    format!("nothing had written {part}, and {effect}"),
                    &[WRITE_IT_FIRST],
                );
                words.cause.extend(
                    others.iter().map(|other| format!("it was also given unwritten words in {}", self.buffer(other))),
                );
                words.help.extend(taint.is_nan.then_some(UNLESS_INTEGERS));
                words
            }
            Problem::CopiedUnwritten { unwritten, is_download } => {
                let title = format!(
                    "{who} {} memory that nothing has written",
                    if *is_download { "downloads" } else { "copies" }
                );
                let cause = match unwritten.count == unwritten.of {
                    true => "all that it reads is a new buffer's poison: nothing has written there, or only copied such poison".into(),
                    false => format!(
                        "{} of the {} were unwritten just ahead of it, {}",
                        4 * unwritten.count,
                        counted(4 * unwritten.of as usize, "byte"),
                        from_offset(unwritten, buffer)
                    ),
                };
                words(Kind::Unwritten, title, cause, &[WRITE_IT_FIRST, UNLESS_UNUSED])
            }
            Problem::CopiedFreed(tally) => {
                let cause = format!(
                    "a kernel has put a freed buffer's poison into the buffer below, {}",
                    from_offset(tally, buffer)
                );
                words(Kind::UseAfterFree, format!("{who} copies data that came from freed memory"), cause, &[])
            }
            Problem::Nans { tally, may_be_poison } => {
                let cause = format!(
                    "the buffer below now has {} with the GPU's own NaN, {}",
                    counted(tally.count as usize, "word"),
                    from_offset(tally, buffer)
                );
                let mut words =
                    words(Kind::Nan, format!("{who} is the first to leave a NaN"), cause, &[UNLESS_INTEGERS]);
                if *may_be_poison {
                    words.cause.push("it was given unwritten memory, whose poison is NaN too".into());
                }
                words
            }
            Problem::Unsupported { needs_alignment: true } => words(
                Kind::Unsupported,
                format!("{who} needs a buffer that is aligned to more than `sanitize` gives it"),
                "the driver has refused the call".into(),
                &["run with `--align 512`"],
            ),
            Problem::Unsupported { needs_alignment: false } => words(
                Kind::Unsupported,
                format!("{who} cannot share a buffer that `sanitize` has placed"),
                "the call has been refused".into(),
                &["run with `--no-guards`, which leaves the buffers to the driver"],
            ),
        }
    }

    fn taint(&self, Taint { buffer, is_nan }: &Taint) -> String {
        format!("the launch has left {} in {}", if *is_nan { "NaNs" } else { "its poison" }, self.buffer(buffer))
    }

    pub(super) fn buffer_lines(&self, buffer: &Buffer) -> Vec<String> {
        let mut lines = self.trace(&buffer.stack).lines();
        lines[0] = self.buffer(buffer);
        lines
    }

    fn occasion_rows(&self, occasion: &Occasion<'_>) -> Vec<Row> {
        match occasion {
            Occasion::Launch(all) => {
                let Some((sent, others)) = all.split_first() else { return Vec::new() };
                let shape = sent.launch.shape;
                let node =
                    |sent: &Sent<'_>| format!("{}, from {}", kernel_of(sent), self.trace(&sent.launch.stack).line());
                let mut rows = vec![Row::new(
                    if sent.replay.is_some() { "node" } else { "launch" },
                    self.trace(&sent.launch.stack).lines(),
                )];
                rows.push(Row::new("shape", [format!("grid {}, block {}", triple(shape.grid), triple(shape.block))]));
                rows.push(Row::new("args", self.argument_lines(sent)));
                rows.push(Row::new("or", at_most(MOST_NODES, others.iter().map(node).collect())));
                rows.extend(sent.replay.map(|stack| Row::new("replay", self.trace(stack).lines())));
                rows
            }
            Occasion::Call(call) => vec![Row::new("call", self.trace(&call.stack).lines())],
            Occasion::Node { captured, replay } => {
                let captured = captured.iter().flat_map(|stack| self.trace(stack).lines());
                vec![Row::new("node", captured), Row::new("replay", self.trace(replay).lines())]
            }
            Occasion::Unknown => Vec::new(),
        }
    }

    /// A canary is looked at behind each launch that is given its buffer, so any other write is seen only later.
    fn with_when(&self, mut words: Words, occasion: &Occasion<'_>) -> Words {
        let when = match occasion {
            Occasion::Launch(_) => {
                "that showed behind this launch. It is this kernel's doing, unless another has found the pointer in memory"
            }
            _ if self.history.has_lacked_room => {
                "that was a launch whose checks were left out, the host, or a kernel that found the pointer in memory"
            }
            _ => {
                "no launch that was given the buffer did that: it was the host, or a kernel that found the pointer in memory"
            }
        };
        words.cause.push(when.into());
        words
    }
}

/// Under `--underruns` a buffer starts where its mapping does.
fn ends_near_its_gap(buffer: &Buffer) -> bool {
    const GRANULE: u64 = 2 << 20;
    buffer.protection == Protection::Guard && !buffer.address.is_multiple_of(GRANULE)
}

fn is_about_its_free(problem: &Problem) -> bool {
    matches!(problem, Problem::WroteFreed(_) | Problem::GivenFreed { .. } | Problem::MayHaveReadFreed { .. })
}

fn kernel_of(sent: &Sent<'_>) -> String {
    match &*sent.launch.kernel.name {
        "" => "a kernel".into(),
        name => kernel_in_words(name),
    }
}

fn subject_of(occasion: &Occasion<'_>) -> String {
    match occasion {
        Occasion::Launch(all) => match all.as_slice() {
            [only] if only.replay.is_some() => format!("a graph's {}", kernel_of(only).trim_start_matches("a ")),
            [only] => kernel_of(only),
            _ => "one of a graph's kernels".into(),
        },
        Occasion::Call(call) => format!("`{}`", call.function),
        Occasion::Node { .. } => "a graph's copy or fill".into(),
        Occasion::Unknown => "something".into(),
    }
}

fn position_of(occasion: &Occasion<'_>) -> Position {
    match occasion {
        Occasion::Launch(all) => all.first().map_or(Position::MAX, |sent| sent.position),
        Occasion::Call(call) => call.position,
        _ => Position::MAX,
    }
}

fn offset(address: u64, buffer: &Buffer) -> i64 {
    address.wrapping_sub(buffer.address) as i64
}

fn changed(tally: &Tally, buffer: &Buffer, unit: &str) -> String {
    let lowest = offset(tally.lowest, buffer);
    match tally.count {
        1 => format!("the {unit} at offset {lowest} has changed"),
        count => format!("{count} {unit}s at offsets {lowest} to {} have changed", offset(tally.highest, buffer)),
    }
}

fn from_offset(tally: &Tally, buffer: &Buffer) -> String {
    format!("from offset {}", offset(tally.lowest, buffer))
}
