//! What `sanitize` says last.

use super::describe::text_of;
use super::findings::Totals;
use crate::finding::counted;
use crate::report::Report;
use crate::verdicts::Coverage;
use gpucheck_syntax::printable;

/// For a report that was printed as it first came, and has come again.
pub fn repetition(report: &Report) -> Option<String> {
    if report.repeats == 0 {
        return None;
    }
    let place = Some(text_of(&report.place)).filter(|place| !place.is_empty()).map(|place| format!(", at {place}"));
    let line = format!("{} times in all: {}{}", report.repeats + 1, report.title, place.unwrap_or_default());
    Some(format!("gpucheck: {}\n", printable(&line)))
}

/// The faults and hangs are among the errors.
pub fn line(Totals { coverage, errors, warnings, excused_races }: Totals, has_failed: bool) -> String {
    let Coverage { launches, guarded, with_canaries, unprotected, refusal, has_lacked_room } = coverage;
    let verdict = match (errors, warnings) {
        (0, 0) => "no errors".into(),
        (0, _) => format!("no errors and {}", counted(warnings, "warning")),
        (_, 0) => counted(errors, "error"),
        _ => format!("{} and {}", counted(errors, "error"), counted(warnings, "warning")),
    };
    let launches = if launches == 1 { "1 launch".into() } else { format!("{launches} launches") };
    let mut line =
        format!("gpucheck: {verdict} in {launches} and {}", counted(guarded + with_canaries + unprotected, "buffer"));
    if with_canaries != 0 {
        line += &format!("; {with_canaries} had canaries alone");
    }
    if unprotected != 0 {
        line += &format!("; {unprotected} could not be guarded at all");
    }
    if has_lacked_room {
        line += "; some checks were left out, so as not to hold the program up";
    }
    if excused_races != 0 {
        line += &format!("; {} looked like double buffering", counted(excused_races, "overlap"));
    }
    if let Some(status) = refusal {
        line += &format!("; the driver refused the checks in a context, with status {status}");
    }
    if has_failed && errors == 0 {
        line += "; the program has failed all the same";
    }
    line + "\n"
}
