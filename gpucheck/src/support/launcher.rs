//! Finds what went wrong inside a foreign launcher that does not say so itself.
//!
//! A C++ library usually has its own static runtime, whose last error Rust cannot reach. The driver's
//! log hears its failures all the same.

use crate::adapter::{self, runtime};
use crate::backend::log::recent::{self, Claim};
use crate::backend::{context, hip, log};
use crate::site::{Callee, Origin, Role, Site};
use crate::status::{ErrorKind, Failure, Library, Platform, code};

/// The failure, and the driver's reasons. `last_error_before` is HIP's, or the shared runtime's where there is no log.
pub(super) fn hidden_failure(
    (site, platform): (&Site, Platform),
    began: log::Position,
    last_error_before: Option<i32>,
    has_status: bool,
) -> Option<(Failure, Vec<String>)> {
    if let Some(before) = last_error_before {
        let is_new = |now: i32| ![0, code::NOT_READY, before].contains(&now);
        let counts = |&now: &i32| is_new(now) && (!has_status || code::is_only_from_launch(now));
        let library = if platform == Platform::Hip { Library::Hip } else { Library::Runtime };
        let now = runtime::last_error(platform).filter(counts)?;
        return Some((unless_refused_by_hip(site, adapter::failure(library, now)), Vec::new()));
    }
    log::failures_since(began)
        .into_iter()
        // A launcher that has a status has dealt with its failures, except that a launch is easy to forget.
        .filter(|logged| !has_status || logged.role() == Some(Role::Launch))
        .map(|logged| (adapter::failure(Library::Driver, logged.code.unwrap_or(code::UNKNOWN)), logged.reasons))
        // The first that is not allowed, or else the first.
        .min_by_key(|(failure, _)| site.allows(failure))
}

/// A launcher has returned as if all were well. Whatever failed inside it is now known to be its own.
pub(super) fn claim_survived_failures(origin: Origin, began: log::Position) {
    if origin.site.callee == Callee::Launcher && log::position() != began {
        recent::claim(Claim::Since(began), origin, true);
    }
}

/// Reads an integer as a code. From a launcher it may as well be a count, so it is a fault only
/// if the driver knows of one.
pub(super) fn failure_from_integer(site: &Site, integer: i32) -> Failure {
    let gives_runtimes_code = (site.callee, site.library) == (Callee::Launcher, Library::Runtime);
    let library =
        if gives_runtimes_code && Platform::of_call(site) == Platform::Hip { Library::Hip } else { site.library };
    let mut failure = unless_refused_by_hip(site, adapter::failure(library, integer));
    let is_known = || match library {
        Library::Hip => Platform::Hip.stuck_fault().is_some(),
        _ => log::has_heard_fault() || context::stuck_fault().is_some() || context::lost_primary().is_some(),
    };
    if failure.kind == ErrorKind::Fault && site.callee == Callee::Launcher && !is_known() {
        failure.kind = ErrorKind::Other;
        failure.reason.push("no context has faulted, so this number may be no status at all".into());
    }
    failure
}

/// HIP gives `hipErrorLaunchFailure` for a launch that it only refuses, too.
pub(super) fn unless_refused_by_hip(site: &Site, mut failure: Failure) -> Failure {
    let could_be = (failure.library, failure.code, site.role) == (Library::Hip, code::LAUNCH_FAILED, Role::Launch);
    if could_be && hip::is_loaded() && Platform::Hip.stuck_fault().is_none() {
        failure.kind = ErrorKind::Other;
    }
    failure
}
