//! Says whether the program fits under `--memory-limit`.

use super::aftermath::Aftermath;
use super::remarks::Remarks;
use super::table::{Heading, Table, conclude};
use super::trial::{Plan, Runner};
use super::verdict::{Verdict, judge};
use crate::cli::Inject;
use crate::outcome::Outcome;
use crate::report::{Kind, size};
use anyhow::{bail, ensure};
use serde_json::json;

struct Answer {
    text: String,
    /// The most that one process has held on a device. `None` if the program does not fit.
    peak: Option<u64>,
}

pub fn try_once(limit: u64, options: &Inject, runner: &Runner<'_>, table: &mut Table) -> anyhow::Result<Outcome> {
    let Answer { text, peak } = answer(limit, options, runner, table)?;
    let fits = peak.is_some();
    conclude(&text);
    table.write_json(&json!({"reason": "summary", "fits": fits, "limit": limit, "peak": peak, "message": text}))?;
    Ok(if fits { Outcome::Clean } else { Outcome::Findings })
}

fn answer(limit: u64, options: &Inject, runner: &Runner<'_>, table: &mut Table) -> anyhow::Result<Answer> {
    let mut aftermath = Aftermath::default();
    let plan = Plan { timeout: options.timeout, shows_output: true, is_only_run: true };
    let ending = runner.run(plan, |record, describer| aftermath.listen(record, describer))?;
    if let Some(reason) = ending.why_unseen {
        bail!(reason);
    }
    let limit = size(limit);
    if aftermath.processes.values().any(|process| process.real_shortages > 0) {
        ending.print_reports();
        bail!("the real card has run out of memory below the limit, so it cannot stand for one of {limit}");
    }
    let peaks: Vec<u64> = aftermath.processes.values().map(|process| process.peak).filter(|&peak| peak != 0).collect();
    let has_launched = aftermath.processes.values().any(|process| process.has_launched);
    let judgement = judge(aftermath, &ending, None);
    if judgement.denials.is_empty() {
        ending.print_reports();
        ensure!(ending.status.success(), "the program {}, though {limit} was enough until then", ending.text());
        let has_complained = ending.output.remarks.new_complaint(&Remarks::default()).is_some();
        ensure!(
            has_launched || !(has_complained || peaks.is_empty()),
            "the program has launched no kernel, so it may have given up at the sight of a card of {limit}"
        );
        return Ok(fits(&limit, &peaks));
    }
    let mut reports = ending.explanations.iter().flat_map(|explanation| &explanation.reports);
    let has_got_over_it = !reports.any(|report| matches!(report.kind, Kind::OutOfMemory));
    if has_got_over_it && !ending.status.success() && judgement.verdict != Verdict::Ignored {
        ending.print_reports();
        bail!("the program {} after it has got over a failed allocation, so {limit} may be enough", ending.text());
    }
    table.add(&Heading::of_denial(&judgement), &judgement, &ending)?;
    if judgement.has_recovered && !table.has_errors() {
        return Ok(fits(&format!("{limit} after a failed allocation"), &peaks));
    }
    if !table.has_errors() {
        ending.print_reports();
    }
    Ok(Answer { text: format!("it does not fit in {limit}"), peak: None })
}

/// Each process has the limit to itself, since nothing tells whether they would share a card.
fn fits(room: &str, peaks: &[u64]) -> Answer {
    let peak = peaks.iter().copied().max().unwrap_or(0);
    let largest = size(peak);
    let text = match peaks.len() {
        0 | 1 => format!("it fits in {room}: its buffers take {largest} at most"),
        count => format!(
            "each of its {count} processes fits in {room}: one's buffers take {largest} at most, and on one card all may take {}",
            size(peaks.iter().sum())
        ),
    };
    Answer { text, peak: Some(peak) }
}
