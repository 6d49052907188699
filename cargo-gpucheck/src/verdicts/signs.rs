//! Judges what the GPU has seen in canaries and poison.

use super::finding::{Finding, Occasion, Problem, Taint};
use super::freed;
use super::recent::Recent;
use crate::history::{Buffer, History, Parameter, Pointer, Sent};
use crate::protocol::record::{Position, Sign, Span, Tally};
use std::collections::VecDeque;
use std::rc::Rc;

/// The signs of several streams' launches may come mixed.
const MOST_WAITING: usize = 256;

pub struct Signs {
    /// NaNs spread, so only the first launch that leaves some is told of.
    pub wants_nans: bool,
    /// The buffers with unwritten words, each with its launch, whose taint is still to come.
    unwritten: VecDeque<(Position, Rc<Buffer>, Tally)>,
    /// The same for the buffers whose own free has poisoned them before their launch was over.
    freed_meanwhile: VecDeque<(Position, Rc<Buffer>)>,
}

pub struct Seen {
    pub sign: Sign,
    pub buffer: Rc<Buffer>,
    pub position: Position,
    pub tally: Tally,
}

impl Signs {
    pub fn new(wants_nans: bool) -> Self {
        Self { wants_nans, unwritten: VecDeque::new(), freed_meanwhile: VecDeque::new() }
    }

    pub fn judge<'a>(&mut self, seen: Seen, recent: &Recent, history: &'a History) -> Vec<Finding<'a>> {
        let Seen { sign, ref buffer, position, tally } = seen;
        let finding =
            |problem: Problem, occasion: Occasion<'a>| vec![Finding { problem, buffer: buffer.clone(), occasion }];
        if let Some(copy) = recent.copy(position) {
            let problem = match sign {
                _ if may_be_chance(tally, copy.transfer.from) => return Vec::new(),
                Sign::Freed => Problem::CopiedFreed(tally),
                // To copy a list's spare room within the card is everyday.
                _ if !copy.is_download && tally.count < tally.of => return Vec::new(),
                _ => Problem::CopiedUnwritten { unwritten: tally, is_download: copy.is_download },
            };
            return finding(problem, Occasion::Call(copy.call.clone()));
        }
        match sign {
            Sign::FrontCanary => finding(Problem::WroteBefore(tally), occasion_of(position, buffer, history)),
            Sign::BackCanary => finding(Problem::WrotePast(tally), occasion_of(position, buffer, history)),
            Sign::Changed | Sign::ChangedWholly | Sign::ChangedAtPointer => Vec::new(),
            Sign::FreedChanged => finding(Problem::WroteFreed(tally), Occasion::Unknown),
            Sign::Unwritten => {
                let is_replay = || history.queues.at(position).iter().any(|sent| sent.replay.is_some());
                if !(buffer.is_filled_by_a_graph.get() && is_replay()) {
                    keep_waiting(&mut self.unwritten, (position, buffer.clone(), tally));
                }
                Vec::new()
            }
            Sign::HasFreedPoison => {
                if buffer.free.get().is_some() {
                    keep_waiting(&mut self.freed_meanwhile, (position, buffer.clone()));
                }
                Vec::new()
            }
            Sign::Freed | Sign::Nans | Sign::SpreadNans | Sign::MoreUnwritten => self.judge_taint(&seen, history),
        }
    }

    fn judge_taint<'a>(&mut self, seen: &Seen, history: &'a History) -> Vec<Finding<'a>> {
        let &Seen { sign, buffer: ref tainted, position, tally } = seen;
        let is_nan = matches!(sign, Sign::Nans | Sign::SpreadNans);
        let taint = || Taint { buffer: tainted.clone(), is_nan };
        let finding = |problem: Problem, buffer: &Rc<Buffer>| Finding {
            problem,
            buffer: buffer.clone(),
            occasion: occasion_of(position, buffer, history),
        };
        let mut unwritten: Vec<_> = self.unwritten.iter().filter(|(of, ..)| *of == position).cloned().collect();
        self.unwritten.retain(|(of, ..)| *of != position);
        // A launch's output starts out unwritten too, and an input that nothing has touched is the likeliest source.
        unwritten.sort_by_key(|(_, buffer, tally)| (Rc::ptr_eq(buffer, tainted), tally.count < tally.of));

        let launches = history.queues.at(position);
        // A buffer that was all unwritten and now has NaNs may as well be a new output, or be filled with INT_MAX.
        let is_telling =
            |(_, buffer, tally): &(Position, Rc<Buffer>, Tally)| !Rc::ptr_eq(buffer, tainted) || tally.count < tally.of;
        let may_be_poison = unwritten.iter().any(is_telling);
        let mut findings = Vec::new();
        if is_nan && self.wants_nans {
            findings.push(finding(Problem::Nans { tally, may_be_poison }, tainted));
        }
        if !may_be_poison && (self.wants_nans || launches.iter().all(|sent| may_be_a_fill(sent, tainted))) {
            unwritten.clear();
        }
        let is_stale = |pointer: &Pointer<'_>| freed::is_stale(pointer, position, &history.buffers);
        let is_freed_meanwhile = |pointer: &Pointer<'_>| {
            self.freed_meanwhile.iter().any(|(of, buffer)| *of == position && Rc::ptr_eq(buffer, pointer.buffer))
        };
        let mut pointers = launches.iter().flat_map(|sent| sent.launch.pointers());
        match (sign, pointers.find(|(_, _, pointer)| is_stale(pointer) || is_freed_meanwhile(pointer))) {
            (Sign::SpreadNans, _) => {}
            // A whole argument has been told of before the launch.
            (_, Some((_, true, pointer))) if is_stale(&pointer) => {}
            (Sign::Nans | Sign::Freed, Some((argument, _, pointer))) => {
                findings.push(finding(Problem::MayHaveReadFreed { argument, taint: taint() }, pointer.buffer));
            }
            (Sign::Freed, None) => findings.push(finding(Problem::SpreadFreed(tally), tainted)),
            _ => {
                if let Some(((_, buffer, tally), rest)) = unwritten.split_first() {
                    let others = rest.iter().map(|(_, other, _)| other).filter(|other| !Rc::ptr_eq(other, tainted));
                    let others = others.cloned().collect();
                    findings.push(finding(
                        Problem::MayHaveReadUnwritten { unwritten: *tally, others, taint: taint() },
                        buffer,
                    ));
                }
            }
        }
        findings
    }
}

fn keep_waiting<T>(list: &mut VecDeque<T>, new: T) {
    if list.len() == MOST_WAITING {
        list.pop_front();
    }
    list.push_back(new);
}

/// One word in four billion of random data is a poison. A grid that falls short leaves the last ones unwritten.
fn may_be_chance(tally: Tally, copied: Span) -> bool {
    let has_last_word = tally.highest + 8 > copied.address + copied.bytes;
    let most_by_chance = (tally.of >> 28) + u64::from(tally.of > 4096);
    tally.count <= most_by_chance && !has_last_word
}

/// Whether the launch has no other buffer, or is given INT_MAX.
fn may_be_a_fill(sent: &Sent<'_>, filled: &Rc<Buffer>) -> bool {
    let has_int_max = |parameter: Parameter<'_>| parameter.bytes.as_chunks().0.contains(&i32::MAX.to_ne_bytes());
    sent.launch.pointers().all(|(_, _, pointer)| Rc::ptr_eq(pointer.buffer, filled))
        || sent.launch.parameters().any(has_int_max)
}

fn occasion_of<'a>(position: Position, buffer: &Rc<Buffer>, history: &'a History) -> Occasion<'a> {
    let mut all = history.queues.at(position);
    all.retain(|sent| sent.launch.pointers().any(|(_, _, pointer)| Rc::ptr_eq(pointer.buffer, buffer)));
    if all.is_empty() { Occasion::Unknown } else { Occasion::Launch(all) }
}
