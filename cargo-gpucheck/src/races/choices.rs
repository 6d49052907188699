//! Excuses a kernel that is given both of two buffers, and an index to choose by.
//!
//! One place fills those buffers in turn, and each launch seems to race on the one that it leaves alone. A missing wait
//! mostly has a launch race on both. Where the host waits at each step the two look the same, so the excuses are counted.
//! Buffers that take only one turn look like a missing wait too, and that draws a warning.

use super::pending::Race;
use super::uses::{Actor, Use};
use super::verdict::Verdict;
use crate::history::Buffer;
use crate::protocol::record::Position;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::rc::Rc;

const MOST_HELD: usize = 256;
/// The records of about 100,000 calls.
const LONGEST_HOLD: Position = 1 << 22;

/// A kernel's buffers of one size, in the order of its arguments.
type Choice = Vec<Position>;

/// The buffers on which there have been races.
#[derive(Default)]
struct Contested {
    /// Each with the gravest verdict.
    by_launch: BTreeMap<Position, BTreeMap<Position, Verdict>>,
    /// No two writers have the same stack.
    by_writer: Vec<(Rc<Actor>, BTreeSet<Position>)>,
    /// The write that each buffer's races are with. `None` once there have been several.
    only_writes: HashMap<Position, Option<Position>>,
}

/// A race from the side of a kernel that may have left the buffer alone.
struct Side<'a> {
    choice: Choice,
    kernel: &'a Use,
    writer: &'a Use,
    verdict: Verdict,
}

#[derive(Default)]
pub struct Choices {
    /// The races that later ones may excuse, each with when it was found.
    held: VecDeque<(Position, Race)>,
    contested: HashMap<Choice, Contested>,
    pub excused: usize,
}

impl Choices {
    /// Takes the new races, and gives those that stand. At `Position::MAX`, it holds none back.
    pub fn sift(&mut self, races: Vec<Race>, now: Position) -> Vec<Race> {
        let mut standing = Vec::new();
        for race in races {
            let sides = sides_of(&race);
            if sides.is_empty() {
                standing.push(race);
                continue;
            }
            for side in sides {
                self.contested.entry(side.choice.clone()).or_default().note(&side);
            }
            self.held.push_back((now, race));
        }
        while let Some(race) = self.take_due(now) {
            let sides = sides_of(&race);
            let on_a_side = |holds: fn(&Contested, &Side<'_>) -> bool| {
                sides.iter().any(|side| self.contested.get(&side.choice).is_some_and(|known| holds(known, side)))
            };
            if on_a_side(Contested::excuses) {
                self.excused += 1;
            } else if on_a_side(Contested::may_be_a_single_turn) {
                standing.push(Race { verdict: Verdict::Warning, ..race });
            } else {
                standing.push(race);
            }
        }
        if self.contested.len() > 4 * MOST_HELD {
            let needed = self.held.iter().flat_map(|(_, race)| sides_of(race));
            self.contested = needed.filter_map(|side| self.contested.remove_entry(&side.choice)).collect();
        }
        standing
    }

    fn take_due(&mut self, now: Position) -> Option<Race> {
        let &(found, _) = self.held.front()?;
        if self.held.len() <= MOST_HELD && now < found.saturating_add(LONGEST_HOLD) {
            return None;
        }
        self.held.pop_front().map(|(_, race)| race)
    }
}

impl Contested {
    fn note(&mut self, &Side { kernel, writer, verdict, .. }: &Side<'_>) {
        const MOST_LAUNCHES: usize = 1 << 15;
        const MOST_WRITERS: usize = 64;
        let buffer = kernel.buffer.position;
        let gravest = self.by_launch.entry(kernel.moment.position).or_default().entry(buffer).or_insert(verdict);
        *gravest = verdict.max(*gravest);
        if self.by_launch.len() > MOST_LAUNCHES {
            self.by_launch.pop_first();
        }
        let write = writer.moment.position;
        self.only_writes.entry(buffer).or_insert(Some(write)).take_if(|earlier| *earlier != write);
        let has_room = self.by_writer.len() < MOST_WRITERS;
        match self.by_writer.iter_mut().find(|(known, _)| Rc::ptr_eq(&known.stack, &writer.actor.stack)) {
            Some((_, buffers)) => _ = buffers.insert(buffer),
            None if has_room => self.by_writer.push((writer.actor.clone(), [buffer].into())),
            None => {}
        }
    }

    /// Whether the writer's place also writes a buffer that this launch spares. Beside an index, any place with that call will do.
    fn excuses(&self, side @ Side { kernel, writer, .. }: &Side<'_>) -> bool {
        let is_alike = |other: &Actor| {
            Rc::ptr_eq(&other.stack, &writer.actor.stack)
                || (kernel.buffer.comes_with_an_index.get() && other.name() == writer.actor.name())
        };
        let mut written = self.by_writer.iter().filter(|(other, _)| is_alike(other)).flat_map(|(_, buffers)| buffers);
        written.any(|&buffer| self.spares(side, buffer))
    }

    /// Whether one write has all of the buffer's races, and its like has filled a buffer that this launch spares.
    fn may_be_a_single_turn(&self, side @ Side { choice, kernel, writer, .. }: &Side<'_>) -> bool {
        let is_filled_alike =
            |other: &Buffer| writer.actor.name().is_some_and(|name| other.writers.borrow().contains(name));
        let mut others = kernel.actor.buffers.iter().filter(|other| choice.contains(&other.position));
        kernel.buffer.comes_with_an_index.get()
            && self.only_writes.get(&kernel.buffer.position).is_some_and(Option::is_some)
            && others.any(|other| self.spares(side, other.position) && is_filled_alike(other))
    }

    /// Whether that is another of the launch's buffers, on which it has no race as grave. A warning there may only mean that another
    /// stream's kernel has seen the buffer change.
    fn spares(&self, Side { kernel, verdict, .. }: &Side<'_>, buffer: Position) -> bool {
        let gravest = self.by_launch.get(&kernel.moment.position).and_then(|raced| raced.get(&buffer));
        buffer != kernel.buffer.position && gravest.is_none_or(|gravest| gravest < verdict)
    }
}

fn sides_of(Race { uses: [first, second], verdict }: &Race) -> Vec<Side<'_>> {
    [side_of(first, second, *verdict), side_of(second, first, *verdict)].into_iter().flatten().collect()
}

/// `None` unless the kernel has another buffer of the same size.
fn side_of<'a>(kernel: &'a Use, writer: &'a Use, verdict: Verdict) -> Option<Side<'a>> {
    if !writer.is_known_write() {
        return None;
    }
    let alike = kernel.actor.buffers.iter().filter(|buffer| buffer.bytes == kernel.buffer.bytes);
    let choice: Choice = alike.map(|buffer| buffer.position).collect();
    choice.iter().any(|&buffer| buffer != kernel.buffer.position).then_some(Side { choice, kernel, writer, verdict })
}
