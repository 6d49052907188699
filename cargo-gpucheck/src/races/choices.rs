//! Excuses a kernel that is given both of two buffers, and an index to choose by.
//!
//! One place fills those buffers in turn, and each launch seems to race on the one that it leaves alone. A missing wait
//! mostly has a launch race on both. Where the host waits at each step the two look the same, so the excuses are counted.

use super::pending::Race;
use super::uses::Use;
use crate::history::Stack;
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
    by_launch: BTreeMap<Position, BTreeSet<Position>>,
    by_writer: Vec<(Rc<Stack>, BTreeSet<Position>)>,
}

/// A race from the side of a kernel that may have left the buffer alone.
struct Side<'a> {
    choice: Choice,
    kernel: &'a Use,
    writer: &'a Use,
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
            let excuses =
                |side: &Side<'_>| self.contested.get(&side.choice).is_some_and(|known| known.excuses(side.kernel));
            match sides_of(&race).iter().any(excuses) {
                true => self.excused += 1,
                false => standing.push(race),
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
    fn note(&mut self, Side { kernel, writer, .. }: &Side<'_>) {
        const MOST_LAUNCHES: usize = 1 << 15;
        const MOST_WRITERS: usize = 64;
        let buffer = kernel.buffer.position;
        self.by_launch.entry(kernel.moment.position).or_default().insert(buffer);
        if self.by_launch.len() > MOST_LAUNCHES {
            self.by_launch.pop_first();
        }
        let has_room = self.by_writer.len() < MOST_WRITERS;
        match self.by_writer.iter_mut().find(|(stack, _)| Rc::ptr_eq(stack, &writer.actor.stack)) {
            Some((_, buffers)) => _ = buffers.insert(buffer),
            None if has_room => self.by_writer.push((writer.actor.stack.clone(), [buffer].into())),
            None => {}
        }
    }

    /// Whether one place writes that buffer and another, on which this launch has no race.
    fn excuses(&self, kernel: &Use) -> bool {
        let of_launch = self.by_launch.get(&kernel.moment.position);
        let is_spared = |buffer: &Position| {
            *buffer != kernel.buffer.position && of_launch.is_none_or(|raced| !raced.contains(buffer))
        };
        self.by_writer
            .iter()
            .any(|(_, buffers)| buffers.contains(&kernel.buffer.position) && buffers.iter().any(is_spared))
    }
}

fn sides_of(Race { uses: [first, second], .. }: &Race) -> Vec<Side<'_>> {
    [side_of(first, second), side_of(second, first)].into_iter().flatten().collect()
}

/// `None` unless the kernel has another buffer of the same size.
fn side_of<'a>(kernel: &'a Use, writer: &'a Use) -> Option<Side<'a>> {
    if !writer.is_known_write() {
        return None;
    }
    let alike = kernel.actor.buffers.iter().filter(|buffer| buffer.bytes == kernel.buffer.bytes);
    let choice: Choice = alike.map(|buffer| buffer.position).collect();
    choice.iter().any(|&buffer| buffer != kernel.buffer.position).then_some(Side { choice, kernel, writer })
}
