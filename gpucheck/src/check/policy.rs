//! What becomes of a failure under the attribute.

use super::site::{Fate, Word};
use crate::handlers::{fatal, tell};
use crate::library::code;
use crate::report::{self, Incident};
use crate::{Error, ErrorKind};

/// Gathers a failure that gpucheck takes over from the code, so no later check may find it again.
pub(super) fn take(incident: Box<Incident>) -> Error {
    incident.clear_runtime_slot();
    report::gather(incident)
}

/// For a call whose flow never changes.
pub(super) fn observe(incident: Box<Incident>) {
    if let Some(error) = judge(incident) {
        tell(&error);
    }
}

/// Does all that leaves the flow alone. An error that comes back should leave the function.
pub(super) fn judge(incident: Box<Incident>) -> Option<Error> {
    let (site, failure) = (incident.origin.site, &incident.failure);
    let fate = incident.fate();
    let is_ignored = matches!(fate, Fate::Dropped | Fate::Discarded);
    let only_clears = site.is(Word::Clears) && failure.kind != ErrorKind::Fault;
    // At exit the driver may unload before the last destructors run.
    let is_too_late =
        failure.cuda_code() == Some(code::SHUTTING_DOWN) && (site.is(Word::Release) || site.is(Word::Report));
    if failure.kind == ErrorKind::NotReady || (is_ignored && (only_clears || is_too_late)) {
        return None;
    }
    if is_ignored && failure.name.as_ref().is_some_and(|name| site.allows(name)) {
        take(incident);
        return None;
    }
    match fate {
        Fate::Tried => return Some(take(incident)),
        Fate::Dropped => {
            let error = take(incident);
            let goes_on = site.is(Word::Report) || (site.is(Word::Release) && !error.is_fatal());
            if !goes_on {
                return Some(error);
            }
            tell(&error);
        }
        Fate::Escalated => tell(&take(incident)),
        Fate::Discarded => tell(&report::gather(incident)),
        Fate::Handled => {
            let error = report::gather(incident);
            if error.is_fatal() && error.report().follows.is_none() {
                tell(&error);
            }
        }
    }
    None
}

/// For an error from `judge` that the function's type cannot carry.
#[track_caller]
pub(super) fn cannot_return(error: &Error) {
    let code_returns_itself = error.report().origin.site.fate() == Fate::Tried;
    if code_returns_itself || std::thread::panicking() {
        tell(error);
    } else {
        fatal(error);
    }
}
