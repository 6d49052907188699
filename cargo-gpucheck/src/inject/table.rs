//! Prints the rows to stdout, and the reports and the progress to stderr.

use super::survey::Known;
use super::trial::Ending;
use super::verdict::{Judgement, Verdict};
use crate::finding::counted;
use crate::report::{Kind, Place, Report, Row, size};
use crate::run::{open_json, text_of};
use crate::terminal;
use anyhow::Context;
use gpucheck_syntax::printable;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{IsTerminal, Write};
use std::path::Path;

const CHECK_THE_STATUS: &str = "check that allocation's status. In Rust, `#[gpu_checked]` on its function does";

pub struct Table {
    json: Option<File>,
    counts: BTreeMap<Verdict, usize>,
}

/// A row's left side.
pub struct Heading {
    /// `None` under a limit, where no site is chosen.
    number: Option<usize>,
    place: Place,
    through: Option<String>,
    callers: Vec<Place>,
    /// Which it is, of the sites that read the same.
    among_twins: Option<String>,
}

impl Heading {
    pub fn of_site(number: usize, all: &[Known]) -> Self {
        let site = &all[number - 1].site;
        let twins = |known: &[Known]| known.iter().filter(|other| other.site.reads_like(site)).count();
        Self {
            number: Some(number),
            place: site.places().next().cloned().unwrap_or_default(),
            through: site.through().map(Into::into),
            callers: site.telling_callers(all.iter().map(|known| &known.site)).into_iter().cloned().collect(),
            among_twins: (twins(all) > 1).then(|| format!(" ({} of {})", twins(&all[..number]), twins(all))),
        }
    }

    pub fn of_denial(Judgement { denials, .. }: &Judgement) -> Self {
        let trace = denials.first().map(|denial| &denial.trace);
        Self {
            number: None,
            place: trace.and_then(|trace| trace.places.first().cloned()).unwrap_or_default(),
            through: trace.and_then(|trace| trace.through.clone()),
            callers: Vec::new(),
            among_twins: None,
        }
    }

    fn line(&self) -> String {
        let place = Some(text_of(&self.place)).filter(|text| !text.is_empty()).unwrap_or("an unknown place".into());
        let through = self.through.as_ref().map(|function| format!(", through {function}")).unwrap_or_default();
        format!("{place}{through}{}", self.among_twins.as_deref().unwrap_or_default())
    }
}

impl Table {
    pub fn new(json: Option<&Path>) -> anyhow::Result<Self> {
        Ok(Self { json: json.map(open_json).transpose()?, counts: BTreeMap::new() })
    }

    pub fn has_errors(&self) -> bool {
        self.counts.keys().any(|verdict| verdict.is_error())
    }

    pub fn has_reached_none(&self) -> bool {
        self.counts.keys().all(|&verdict| verdict == Verdict::NotReached)
    }

    pub fn add(&mut self, heading: &Heading, judgement: &Judgement, ending: &Ending) -> anyhow::Result<()> {
        let verdict = judgement.verdict;
        *self.counts.entry(verdict).or_default() += 1;
        if verdict != Verdict::Handled || !terminal::is_quiet() {
            std::io::stdout().write_all(row(heading, judgement).as_bytes())?;
        }
        let report = report(heading, judgement);
        let mut text = report.text();
        // An ignored failure's fault is only its consequence.
        if let Some(misuse) = &judgement.misuse {
            text.extend(misuse.shortage.iter().map(Report::text));
        } else {
            text.extend(ending.explanations.iter().flat_map(|explanation| &explanation.reports).map(Report::text));
        }
        if verdict.is_error() {
            _ = std::io::stderr().write_all(text.as_bytes());
            ending.explanations.iter().flat_map(|explanation| &explanation.error).for_each(terminal::print_error);
        }
        let mut object = report.json();
        object["kind"] = verdict.name().replace(' ', "-").into();
        object["level"] = level_of(verdict).into();
        object["number"] = heading.number.into();
        object["rendered"] = text.into();
        self.write_json(&object)
    }

    pub fn write_json(&mut self, object: &serde_json::Value) -> anyhow::Result<()> {
        let Some(file) = &mut self.json else { return Ok(()) };
        writeln!(file, "{object}").context("cannot write the file for `--json`")
    }

    pub fn summary(&self) -> String {
        let counts: Vec<_> = self.counts.iter().map(|(verdict, count)| format!("{count} {}", verdict.name())).collect();
        format!("{}: {}", counted(self.counts.values().sum(), "place"), counts.join(", "))
    }
}

fn level_of(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Handled => "note",
        _ if verdict.is_error() => "error",
        _ => "warning",
    }
}

fn row(heading: &Heading, judgement: &Judgement) -> String {
    let number = heading.number.map(|number| number.to_string()).unwrap_or_default();
    let callers = heading.callers.iter().map(|caller| format!("called from {}", text_of(caller)));
    let further = callers.chain([judgement.detail.clone()]).map(|line| format!("{:17}{}\n", "", printable(&line)));
    format!("{number:>3}  {:11} {}\n", judgement.verdict.name(), printable(&heading.line()))
        + &further.collect::<String>()
}

fn report(heading: &Heading, Judgement { verdict, detail, denials, misuse, .. }: &Judgement) -> Report {
    let failed = denials.iter().flat_map(|denial| {
        [format!("`{}` of {}", denial.function, size(denial.bytes))].into_iter().chain(denial.trace.lines())
    });
    let used = misuse.iter().flat_map(|misuse| {
        let argument = misuse.argument.map(|argument| format!(", in argument {argument}")).unwrap_or_default();
        [format!("by {}{argument}", misuse.name())].into_iter().chain(misuse.trace.lines())
    });
    let repeat = heading
        .number
        .map(|number| format!("`inject --only {number}` repeats that run, and shows the program's output"));
    let title = match verdict {
        Verdict::Handled => "the program handles a failed allocation",
        Verdict::Panicked => "the program panics after a failed allocation",
        Verdict::Ignored => "the program ignores a failed allocation, and uses the null pointer",
        Verdict::Crashed => "the program crashes after a failed allocation",
        Verdict::Hung => "the program hangs after a failed allocation",
        Verdict::NotReached => "a later run has not reached an allocation",
    };
    Report {
        kind: Kind::OutOfMemory,
        is_warning: false,
        repeats: 0,
        title: title.into(),
        call: denials.first().map(|denial| denial.function.clone()),
        place: heading.place.clone(),
        rows: vec![
            Row::new("failed", failed),
            Row::new("used", used),
            Row::new("then", misuse.is_none().then_some(detail)),
            Row::new("help", misuse.iter().map(|_| CHECK_THE_STATUS.to_owned()).chain(repeat)),
        ],
    }
}

/// It stands on a terminal while the work runs.
pub fn with_progress<T>(text: &str, work: impl FnOnce() -> T) -> T {
    let is_shown = std::io::stderr().is_terminal() && !terminal::is_quiet();
    if is_shown {
        _ = write!(std::io::stderr(), "{text}");
    }
    let value = work();
    if is_shown {
        _ = write!(std::io::stderr(), "\r{:1$}\r", "", text.len());
    }
    value
}

pub fn conclude(summary: &str) {
    if !terminal::is_quiet() {
        _ = writeln!(std::io::stderr(), "gpucheck: {summary}");
    }
}
