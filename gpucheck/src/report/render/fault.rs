//! The words for a fault's cause. They never claim more than the build could know.

use crate::settings::BlameMode;
use crate::track::{Blame, Candidate, Suspect, Verdict};

/// How many places fit in the one-line form.
const BRIEF: usize = 3;

fn brief(places: impl ExactSizeIterator<Item = String>) -> String {
    let more = places.len().saturating_sub(BRIEF);
    let shown = places.take(BRIEF).collect::<Vec<_>>().join(", ");
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}

fn brief_suspects(suspects: &[Suspect]) -> String {
    brief(suspects.iter().map(|suspect| suspect.origin.location().to_string()))
}

fn candidate(candidate: &Candidate) -> String {
    let kernel = candidate.kernel.as_ref().map(|kernel| format!("kernel `{kernel}`, ")).unwrap_or_default();
    let age = match candidate.launches_since {
        0 => "the latest launch".into(),
        1 => "1 launch ago".into(),
        count => format!("{count} launches ago"),
    };
    format!("{} ({kernel}{age})", candidate.origin.location())
}

fn verdict(blame: &Blame, kernel: Option<&str>) -> String {
    let is_certain = blame.suspects.is_empty();
    match &blame.verdict {
        Verdict::OnlyNoticed if is_certain => {
            "only noticed here; no checked launch is unfinished, so it came from earlier, unchecked work".into()
        }
        Verdict::OnlyNoticed => "only noticed here; an earlier launch faulted".into(),
        Verdict::ThisLaunch => {
            let kernel = kernel.map(|kernel| format!(" of kernel `{kernel}`")).unwrap_or_default();
            match is_certain {
                true => format!("caused by this launch{kernel}, unless by unchecked work on another stream"),
                false => format!("surfaced during this launch{kernel}, while other work was unfinished"),
            }
        }
        Verdict::EarlierWork { last_verified } => {
            let after = last_verified.map(|origin| format!(", after the checked launch at {}", origin.location()));
            let or_suspect = if is_certain { "" } else { ", or from a suspect" };
            format!("only noticed here; it came from earlier, unchecked work{}{or_suspect}", after.unwrap_or_default())
        }
        Verdict::Marked(candidates) => match &candidates[..] {
            [one] if is_certain => {
                format!("only noticed here; caused by the launch at {}, unless by unchecked work", candidate(one))
            }
            [one] => format!("only noticed here; the launch at {} was in flight", candidate(one)),
            several => format!("only noticed here; {} launches were in flight", several.len()),
        },
    }
}

pub(super) fn summary(blame: &Blame, kernel: Option<&str>) -> String {
    let mut summary = verdict(blame, kernel);
    if let Verdict::Marked(candidates) = &blame.verdict
        && candidates.len() > 1
    {
        summary += &format!(": {}", brief(candidates.iter().map(candidate)));
    }
    if !blame.suspects.is_empty() {
        let label = if matches!(blame.verdict, Verdict::OnlyNoticed) { "suspects" } else { "other suspects" };
        summary += &format!("; {label}: {}", brief_suspects(&blame.suspects));
    }
    summary
}

pub(super) fn details(blame: &Blame) -> Vec<String> {
    let mut lines = vec![verdict(blame, None)];
    if let Verdict::Marked(candidates) = &blame.verdict {
        if let [one] = &candidates[..] {
            lines.push(format!("  `{}`", one.origin.site.call));
            let since = one.last_finished.map(|origin| format!(" since {}", origin.location())).unwrap_or_default();
            lines.push(format!(
                "unchecked work would look the same if it ran on another stream, or ahead of it on this one{since}"
            ));
        } else {
            lines.push("the first unfinished launch of each busy stream, and any that raced it there:".into());
            lines.extend(
                candidates
                    .iter()
                    .map(|one| format!("  stream {:#x}: {}  `{}`", one.stream, candidate(one), one.origin.site.call)),
            );
            lines.push(
                "unchecked work would look the same if it ran on another stream, or ahead of one of these".into(),
            );
        }
    }
    if !blame.suspects.is_empty() {
        let which = match blame.mode {
            BlameMode::SyncCheck => "not seen to finish",
            BlameMode::Breadcrumbs => "launched without a mark",
            BlameMode::Suspects => "launched",
        };
        lines.push(format!("suspects, {which} since the last good sync:"));
        let row = |suspect: &Suspect| {
            format!("{:>7} × {}  `{}`", suspect.count, suspect.origin.location(), suspect.origin.site.call)
        };
        lines.extend(blame.suspects.iter().map(row));
    }
    lines
}

pub(super) fn next_steps(blame: &Blame) -> Vec<&'static str> {
    let narrow = match &blame.verdict {
        _ if blame.mode == BlameMode::Suspects && !blame.suspects.is_empty() => {
            Some("to name the launch, run again with GPUCHECK=breadcrumbs, which needs no rebuild and adds no sync")
        }
        _ if !blame.suspects.is_empty() => {
            Some("a suspect can be named exactly where its stream is known (`stream = ..`) and not stuck behind a wait")
        }
        Verdict::OnlyNoticed | Verdict::EarlierWork { .. } => {
            Some("put the code that launches under `#[gpu_checked]`, and foreign launchers under `gpu_launch!`")
        }
        Verdict::Marked(candidates) if candidates.len() > 1 => Some("gpucheck's `sync-check` feature tells them apart"),
        Verdict::Marked(_) | Verdict::ThisLaunch => None,
    };
    narrow
        .into_iter()
        .chain(["the context is lost: every later call in it fails, until the process restarts"])
        .collect()
}
