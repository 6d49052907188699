//! Tells a failure that a second check has met from a new one.
//!
//! A stored status may be checked again, and so may the error of a checked wrapper. The driver logs
//! each of its failures, so where it logged the last one and nothing since, this may be that one.

use super::{Error, Incident, history};
use crate::backend::log;
use crate::site::Callee;

/// What is kept with a failure that the driver has logged, to know it again.
#[derive(Clone, Copy)]
pub(crate) struct Sighting {
    /// Where its thread's log stood after it.
    position: log::Position,
    /// How many failures all threads had logged by then.
    failures_in_process: u64,
    /// The program may have stored its status.
    is_left_to_code: bool,
    /// So it may have that of the failure before, which had the same code.
    has_twin: bool,
}

impl Sighting {
    pub(super) fn of(incident: &Incident, is_passed_on: bool) -> Self {
        let twin = latest_with_status_of(incident).filter(|_| !is_passed_on);
        Self {
            position: log::position(),
            failures_in_process: log::failures_in_process(),
            is_left_to_code: !incident.has_cleared_slot && !incident.is_ignored(),
            has_twin: twin.is_some_and(|(_, sighting)| sighting.is_left_to_code),
        }
    }
}

fn latest_with_status_of(incident: &Incident) -> Option<(Error, Sighting)> {
    let latest = history::last_error()?;
    let (sighting, failure) = (latest.report().sighting?, latest.report().failure.as_ref()?);
    ((failure.library, failure.code) == (incident.failure.library, incident.failure.code)).then_some((latest, sighting))
}

pub(super) fn first_report(incident: &Incident) -> Option<Error> {
    let ((first, sighting), site) = (latest_with_status_of(incident)?, incident.origin.site);
    let is_passed_on = match (site.callee, incident.log_start) {
        (Callee::CFunction, _) => false,
        // A `from` gets any error, also one that the program has made up.
        (Callee::Unlisted, _) if site.call.is_empty() => false,
        // Its value may be from any time and any thread, so there must be no other failure that it could be.
        (Callee::Unlisted, _) => !sighting.has_twin && sighting.failures_in_process == log::failures_in_process(),
        // A wrapper passes on what failed inside it. The safe layer's own calls fail unlogged if it has parked an error.
        (_, start) => start.is_some_and(|start| start < sighting.position),
    };
    (is_passed_on && sighting.position == log::position()).then_some(first)
}
