//! Tells a failure that a second check has met from a new one.
//!
//! A stored status may be checked again, and so may the error of a checked wrapper. The driver logs
//! each of its failures, so where it logged the last one and nothing since, this is that one.

use super::{Error, Incident, history};
use crate::backend::log;
use crate::site::Callee;

pub(super) fn first_report(incident: &Incident) -> Option<Error> {
    let first = history::last_error()?;
    let (logged_until, failure) = (first.report().logged_until?, first.report().failure.as_ref()?);
    let is_same = (failure.library, failure.code) == (incident.failure.library, incident.failure.code);
    let could_pass_on = match (incident.origin.site.callee, incident.log_start) {
        (Callee::CFunction, _) => false,
        (Callee::Unlisted, _) => true,
        // A wrapper passes on what failed inside it. The safe layer's own calls fail unlogged if it has parked an error.
        (_, start) => start.is_some_and(|start| start < logged_until),
    };
    (is_same && could_pass_on && logged_until == log::position()).then_some(first)
}
