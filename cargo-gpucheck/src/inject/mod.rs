//! `cargo gpucheck inject`

mod aftermath;
mod limit;
mod output;
mod remarks;
mod site;
mod survey;
mod table;
mod trial;
mod verdict;

use crate::cli::Inject;
use crate::finding::counted;
use crate::outcome::Outcome;
use crate::run::{GET_LINES, Reply};
use crate::terminal;
use aftermath::Aftermath;
use annotate_snippets::Level;
use anyhow::{bail, ensure};
use std::os::unix::fs::FileTypeExt;
use std::time::Duration;
use survey::{Known, Survey};
use table::{Heading, Table, conclude, with_progress};
use trial::{Ending, Plan, Runner};
use verdict::judge;

/// A fault's dump may take most of this.
const SPARE_TIME: Duration = Duration::from_secs(20);
const TIMES_THE_FIRST_RUN: u32 = 10;
const PIPED_INPUT: &str =
    "the program gets no input from a pipe, which cannot be read again for each run: use `< FILE`";
const NONE_REACHED: &str = "no later run has reached its place, so nothing was tested. The first may have left a cache";
const NO_OWN_FRAME: &str =
    "some places have no frame of yours. Under Python, the lines that make the same native calls are one place";

pub fn run(options: &Inject) -> anyhow::Result<Outcome> {
    let mut table = Table::new(options.json.as_deref())?;
    let runner = Runner::new(options)?;
    match (options.memory_limit, options.only) {
        (Some(limit), None) => limit::try_once(limit, options, &runner, &mut table),
        _ => try_sites(options, &runner, &mut table),
    }
}

fn try_sites(options: &Inject, runner: &Runner<'_>, table: &mut Table) -> anyhow::Result<Outcome> {
    if std::fs::metadata(trial::INPUT).is_ok_and(|input| input.file_type().is_fifo()) {
        terminal::print_aside(Level::NOTE, PIPED_INPUT);
    }
    let (all, usual) = learn(options, runner)?;
    ensure!(!all.is_empty(), "the program allocates nothing, so there is nothing to fail");
    if let Some(number) = options.only {
        ensure!(number <= all.len(), "there is no place {number}: the program has {}", counted(all.len(), "place"));
    }
    let timeout = options.timeout.unwrap_or(usual.time * TIMES_THE_FIRST_RUN + SPARE_TIME);
    let plan = Plan { timeout: Some(timeout), shows_output: options.only.is_some(), is_only_run: false };
    for number in options.only.map_or(1..=all.len(), |only| only..=only) {
        let mut aftermath = Aftermath::of_failing(&all[number - 1]);
        let progress =
            if plan.shows_output { String::new() } else { format!("failing place {number} of {}", all.len()) };
        let ending =
            with_progress(&progress, || runner.run(plan, |record, describer| aftermath.listen(record, describer)))?;
        let untried =
            aftermath.sites.iter().filter(|&site| all.binary_search_by(|known| known.site.cmp(site)).is_err()).count();
        let mut judgement = judge(aftermath, &ending, Some(&usual));
        if untried != 0 {
            judgement.detail +=
                &format!("; its fallback allocates at {}, left untested", counted(untried, "new place"));
        }
        table.add(&Heading::of_site(number, &all), &judgement, &ending)?;
    }
    if all.iter().any(|known| !known.site.is_own) {
        terminal::print_aside(Level::NOTE, NO_OWN_FRAME);
    } else if all.iter().all(|known| known.site.places().all(|place| place.line.is_none())) {
        terminal::print_aside(Level::HELP, GET_LINES);
    }
    if table.has_reached_none() {
        terminal::print_aside(Level::WARNING, NONE_REACHED);
    }
    conclude(&table.summary());
    Ok(if table.has_errors() { Outcome::Findings } else { Outcome::Clean })
}

fn learn(options: &Inject, runner: &Runner<'_>) -> anyhow::Result<(Vec<Known>, Ending)> {
    let mut survey = Survey::default();
    let plan = Plan { timeout: options.timeout, shows_output: false, is_only_run: false };
    let mut ending = with_progress("learning the places that allocate", || {
        runner.run(plan, |record, describer| {
            survey.listen(record, describer);
            Reply::None
        })
    })?;
    if !ending.status.success() {
        std::io::copy(&mut ending.output.tail, &mut std::io::stderr())?;
        ending.print_reports();
        let when =
            if options.memory_limit.is_some() { "under the limit alone" } else { "even with no failure injected" };
        bail!("the program {} {when}, so no verdict would mean anything", ending.text());
    }
    if let Some(reason) = ending.why_unseen {
        bail!(reason);
    }
    Ok((survey.into_known(), ending))
}
