//! Excuses a kernel that is given both of two buffers, and an index to choose by.
//!
//! Each of its launches seems to race on the buffer that it leaves alone. That is one buffer and then the other, whereas a
//! missing wait concerns the same argument each time, or both at once.

use super::pending::Race;
use super::uses::{Action, Use};
use crate::protocol::record::Position;
use std::collections::{BTreeMap, HashMap, VecDeque};

const MOST_HELD: usize = 256;
/// The records of about 100,000 calls.
const LONGEST_HOLD: Position = 1 << 22;
const MOST_LAUNCHES: usize = 2 * MOST_HELD;
/// With so many buffers that take turns, each is still the chosen one often enough.
const MOST_BUFFERS: usize = 4;

/// A kernel's name, and its buffers of one size in the order of the arguments.
type Choice = (String, Vec<Position>);

struct RacingLaunch {
    values: u64,
    buffers: Vec<Position>,
}

#[derive(Default)]
pub struct Choices {
    /// The races that later ones may excuse, each with when it was found.
    held: VecDeque<(Position, Race)>,
    launches: HashMap<Choice, BTreeMap<Position, RacingLaunch>>,
}

impl Choices {
    /// Takes the new races, and gives those that stand. At `Position::MAX`, it holds none back.
    pub fn sift(&mut self, races: Vec<Race>, now: Position) -> Vec<Race> {
        let mut standing = Vec::new();
        for race in races {
            let choices = choices_in(&race);
            if choices.is_empty() {
                standing.push(race);
                continue;
            }
            for (choice, one) in choices {
                self.note(choice, one);
            }
            self.held.push_back((now, race));
        }
        while let Some(&(found, _)) = self.held.front()
            && (self.held.len() > MOST_HELD || now >= found.saturating_add(LONGEST_HOLD))
        {
            standing.extend(self.release_oldest());
        }
        standing
    }

    fn note(&mut self, choice: Choice, one: &Use) {
        if self.launches.len() > 4 * MOST_HELD {
            let needed = self.held.iter().flat_map(|(_, race)| choices_in(race));
            self.launches = needed.filter_map(|(choice, _)| self.launches.remove_entry(&choice)).collect();
        }
        let launches = self.launches.entry(choice).or_default();
        let new = || RacingLaunch { values: one.actor.values, buffers: Vec::new() };
        let buffers = &mut launches.entry(one.moment.position).or_insert_with(new).buffers;
        if !buffers.contains(&one.buffer.position) {
            buffers.push(one.buffer.position);
        }
        if launches.len() > MOST_LAUNCHES {
            launches.pop_first();
        }
    }

    /// `None` if it is excused.
    fn release_oldest(&mut self) -> Option<Race> {
        let (_, race) = self.held.pop_front()?;
        let is_excused = choices_in(&race).iter().any(|(choice, one)| self.takes_turns(choice, one));
        (!is_excused).then_some(race)
    }

    /// Whether launches with other values race on another of the buffers in place of this one.
    fn takes_turns(&self, choice: &Choice, one: &Use) -> bool {
        let Some(launches) = self.launches.get(choice) else { return false };
        let spares = |launch: &&RacingLaunch| {
            launch.values != one.actor.values && !launch.buffers.contains(&one.buffer.position)
        };
        // The first and the last launches have fewer rivals, which is no sign of a choice.
        let sparing = launches.values().filter(spares).count();
        sparing != 0 && (sparing + 1) * MOST_BUFFERS > launches.len()
    }
}

/// Each side whose kernel has another buffer of the same size. An allocation or a free is never excused.
fn choices_in(race: &Race) -> Vec<(Choice, &Use)> {
    if race.uses.iter().any(|one| matches!(one.action, Action::Allocation | Action::Free)) {
        return Vec::new();
    }
    race.uses.iter().filter_map(|one| Some((choice_of(one)?, &**one))).collect()
}

fn choice_of(one: &Use) -> Option<Choice> {
    let alike = one.actor.buffers.iter().filter(|buffer| buffer.bytes == one.buffer.bytes);
    let buffers: Vec<_> = alike.map(|buffer| buffer.position).collect();
    let has_choice = buffers.iter().any(|&buffer| buffer != one.buffer.position);
    let kernel = one.actor.kernel.as_ref()?;
    has_choice.then(|| (kernel.name.clone(), buffers))
}
