//! One process's findings under `sanitize`. Each is printed at once, and only once for each pair of places.

use super::describe::Describer;
use crate::cli::{Check, Sanitize};
use crate::explain::demangled;
use crate::history::{History, Stack};
use crate::protocol::record::{Position, Record};
use crate::races::{Race, Races, Verdict};
use crate::report::{Place, Report};
use crate::verdicts::{Coverage, Finding, Problem, Verdicts};
use std::collections::HashMap;
use std::io::Write;
use std::mem::{Discriminant, discriminant};
use std::rc::Rc;

/// Any further findings are only counted.
const MOST_REPORTS: usize = 100;
/// A program that recurses may have any number of stacks.
const MOST_STACKS: usize = 10_000;

/// What all processes have come to.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub coverage: Coverage,
    pub errors: usize,
    pub warnings: usize,
    pub excused_races: usize,
}

pub struct Findings {
    verdicts: Verdicts,
    finds_memory_errors: bool,
    races: Option<Races>,
    ignored: Vec<glob::Pattern>,
    reports: Vec<Report>,
    /// The index of each report, by its level, its title and the places of its stacks.
    by_places: HashMap<(bool, String, [Place; 3]), usize>,
    /// The same with no need to read a stack, or `None` if it is ignored. The stacks keep the key's addresses from being used again.
    by_stacks: HashMap<Key, (Option<usize>, [Rc<Stack>; 3])>,
    errors: usize,
    warnings: usize,
}

/// What tells a finding from others with no need for its report.
struct Identity<'a> {
    /// `None` unless it is a memory error.
    problem: Option<Discriminant<Problem>>,
    is_error: bool,
    /// Those of the kernels, or of the driver's functions.
    names: [Option<&'a str>; 2],
    /// The buffer's, and those of the one or two uses.
    stacks: [Rc<Stack>; 3],
}

type Key = (Option<Discriminant<Problem>>, bool, [Option<String>; 2], [*const Stack; 3]);

impl Totals {
    pub fn add(&mut self, other: Self) {
        self.coverage.add(other.coverage);
        self.errors += other.errors;
        self.warnings += other.warnings;
        self.excused_races += other.excused_races;
    }
}

impl Findings {
    pub fn new(options: &Sanitize) -> Self {
        Self {
            verdicts: Verdicts::new(options.nan),
            finds_memory_errors: options.only != Some(Check::Streams),
            races: (options.only != Some(Check::Memory)).then(Races::default),
            ignored: options.ignore.clone(),
            reports: Vec::new(),
            by_places: HashMap::new(),
            by_stacks: HashMap::new(),
            errors: 0,
            warnings: 0,
        }
    }

    /// The history has just had that record.
    pub fn judge(&mut self, position: Position, record: Record<'_>, history: &History, describer: &Describer<'_>) {
        if let Record::LacksQueues = record {
            let stacks = [(); 3].map(|()| history.stack(&[]));
            let identity = Identity { problem: None, is_error: false, names: [None; 2], stacks };
            self.count(identity, describer, || describer.too_few_queues());
        }
        for finding in self.verdicts.judge(position, record, history) {
            let Finding { problem, buffer, occasion } = &finding;
            if !self.finds_memory_errors && !matches!(problem, Problem::Nans { .. }) {
                continue;
            }
            let stack = occasion.stack().unwrap_or(&buffer.stack);
            let identity = Identity {
                problem: Some(discriminant(problem)),
                is_error: problem.is_error(),
                names: [occasion.kernel(), None],
                stacks: [&buffer.stack, stack, stack].map(Rc::clone),
            };
            if self.count(identity, describer, || describer.finding(&finding))
                && matches!(problem, Problem::Nans { .. })
            {
                self.verdicts.ignore_later_nans();
            }
        }
        let races = self.races.as_mut().map(|races| races.apply(position, record, history));
        self.count_races(races.unwrap_or_default(), describer);
    }

    fn count_races(&mut self, races: Vec<Race>, describer: &Describer<'_>) {
        for race in races {
            let [first, second] = &race.uses;
            let identity = Identity {
                problem: None,
                is_error: race.verdict == Verdict::Error,
                names: [first, second].map(|one| one.actor.name()),
                stacks: [&first.buffer.stack, &first.actor.stack, &second.actor.stack].map(Rc::clone),
            };
            self.count(identity, describer, || describer.race(&race));
        }
    }

    /// Says whether it counts, or is ignored.
    fn count(&mut self, identity: Identity<'_>, describer: &Describer<'_>, report: impl FnOnce() -> Report) -> bool {
        let names = identity.names.map(|name| name.map(Into::into));
        let key = (identity.problem, identity.is_error, names, identity.stacks.each_ref().map(Rc::as_ptr));
        let index = match self.by_stacks.get(&key) {
            Some(&(Some(index), _)) => {
                self.repeat(index);
                Some(index)
            }
            Some(&(None, _)) => None,
            None => self.add(report(), &identity, describer),
        };
        if self.by_stacks.len() >= MOST_STACKS {
            self.by_stacks.clear();
        }
        self.by_stacks.insert(key, (index, identity.stacks));
        index.is_some()
    }

    fn repeat(&mut self, index: usize) {
        if let Some(report) = self.reports.get_mut(index) {
            report.repeats += 1;
        }
    }

    /// For a finding with new stacks. Gives its report's index, unless it is ignored.
    fn add(&mut self, report: Report, identity: &Identity<'_>, describer: &Describer<'_>) -> Option<usize> {
        let places = identity.stacks.each_ref().map(|stack| describer.place_of(stack));
        let actors = identity.names.iter().flatten().flat_map(|&name| [name.into(), demangled(name)]);
        let callers = places[1..].iter().chain([&report.place]).filter_map(|place| place.function.clone());
        if actors.chain(report.call.clone()).chain(callers).any(|name| self.is_ignored(&name)) {
            return None;
        }
        let next = self.by_places.len();
        let index = *self.by_places.entry((report.is_warning, report.title.clone(), places)).or_insert(next);
        if index != next {
            self.repeat(index);
            return Some(index);
        }
        match report.is_warning {
            true => self.warnings += 1,
            false => self.errors += 1,
        }
        if index < MOST_REPORTS {
            // A closed stderr must not change the program's status.
            _ = std::io::stderr().write_all(report.text().as_bytes());
            self.reports.push(report);
        }
        Some(index)
    }

    /// A template's name counts with its arguments and without, and so does the namespace.
    fn is_ignored(&self, name: &str) -> bool {
        let template = name.split('<').next().unwrap_or_default();
        let forms = [name, template, template.rsplit("::").next().unwrap_or_default()];
        self.ignored.iter().any(|pattern| forms.iter().any(|form| pattern.matches(form)))
    }

    pub fn finish(mut self, describer: &Describer<'_>) -> (Vec<Report>, Totals) {
        let races = self.races.as_mut().map(Races::finish);
        self.count_races(races.unwrap_or_default(), describer);
        let excused_races = self.races.as_ref().map_or(0, Races::excused);
        let Self { verdicts, reports, errors, warnings, .. } = self;
        (reports, Totals { coverage: verdicts.coverage, errors, warnings, excused_races })
    }
}
