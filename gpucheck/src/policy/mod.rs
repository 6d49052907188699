//! What becomes of a failure: it is returned, it is reported, or it stops the program.

#[allow(missing_docs, reason = "public only to expansions")]
pub(crate) mod destructor;
mod handlers;
mod intake;
#[allow(missing_docs, reason = "public only to expansions")]
pub(crate) mod offer;
mod process;

use crate::report::{Error, Incident};
use crate::site::{Callee, ResultUse, Role, Site};
use crate::status::{ErrorKind, Failure, code};
use crate::track;
pub(crate) use handlers::{fatal, report};
pub use handlers::{set_fatal_handler, set_observer, set_reporter};
pub(crate) use intake::{gather, refusal, refuse, wrong_arguments};
use offer::Offer;
pub(crate) use process::start;

/// What the attribute does with a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// It is none.
    Ignore,
    /// `allow(..)` names it.
    Allow,
    /// The code deals with it. Only the first fatal fault is reported, and a launch that gpucheck has refused.
    Remember,
    /// The code has chosen not to look at it.
    Report,
    /// The code passes it on in a way of its own, or must go on.
    TakeAndReport,
    /// The same, but a fatal fault that is news leaves the function.
    ReportRelease,
    Leave,
}

impl Action {
    pub(crate) fn for_incident(incident: &Incident) -> Self {
        let (site, failure, result_use) = (incident.origin.site, &incident.failure, incident.result_use());
        let is_noise = only_clears(site, failure) || is_too_late(site.role, site, failure);
        match result_use {
            ResultUse::Tried => Self::Leave,
            _ if failure.kind == ErrorKind::NotReady => Self::Ignore,
            ResultUse::Dropped | ResultUse::Discarded if is_noise => Self::Ignore,
            ResultUse::Dropped | ResultUse::Discarded if site.allows(failure) => Self::Allow,
            ResultUse::Dropped if site.reports_and_goes_on => Self::TakeAndReport,
            ResultUse::Dropped if site.role == Role::Release => Self::ReportRelease,
            ResultUse::Dropped => Self::Leave,
            ResultUse::Discarded => Self::Report,
            ResultUse::Escalated => Self::TakeAndReport,
            ResultUse::Handled => Self::Remember,
        }
    }

    /// Whether gpucheck takes the failure over from the code, so that no later check may find it again.
    pub(crate) fn takes_over(self) -> bool {
        matches!(self, Self::Allow | Self::TakeAndReport | Self::ReportRelease | Self::Leave)
    }

    /// Does all that leaves the flow alone. An error that comes back should leave the function.
    pub(crate) fn carry_out(self, incident: Box<Incident>) -> Option<Error> {
        if self == Self::Ignore || (self == Self::Remember && offer::is_restated_by(&incident)) {
            return None;
        }
        let error = gather(incident);
        if self == Self::Leave || (self == Self::ReportRelease && is_first_fault(&error)) {
            return Some(error);
        }
        if self.reports(&error) {
            handlers::report(&error);
        }
        None
    }

    /// The same for a failure that the code is about to convert, as `converted`, and pass on by itself.
    pub(crate) fn offer(self, incident: Box<Incident>, converted: &Failure) -> Offer {
        if self == Self::Ignore || offer::is_restated_by(&incident) {
            return Offer::NONE;
        }
        let error = gather(incident);
        let must_be_reported = self.reports(&error);
        Offer::new(error, converted, must_be_reported)
    }

    /// For an error that does not leave the function as it is.
    fn reports(self, error: &Error) -> bool {
        match self {
            Self::Ignore | Self::Allow => false,
            // A refusal is gpucheck's own, and its status says nothing of the arguments.
            Self::Remember => is_first_fault(error) || error.kind() == ErrorKind::KernelArguments,
            Self::Report | Self::TakeAndReport | Self::ReportRelease | Self::Leave => !error.is_not_ready(),
        }
    }
}

fn is_first_fault(error: &Error) -> bool {
    error.is_fatal() && error.report().follows.is_none()
}

/// For an error that an earlier check has returned, and that the function with this `site` throws away.
#[cold]
pub(crate) fn report_ignored(error: &Error, site: &Site) {
    let facts = error.report();
    let role = facts.origin.site.role;
    let is_excused = facts.failure.as_ref().is_some_and(|failure| {
        site.allows(failure) || only_clears(facts.origin.site, failure) || is_too_late(role, site, failure)
    });
    if !is_excused && !error.is_not_ready() {
        report(error);
    }
}

fn only_clears(call: &Site, failure: &Failure) -> bool {
    call.role == Role::GetLastError && !track::is_fault(call, failure)
}

/// At exit the driver may unload before the last destructors run.
fn is_too_late(role: Role, site: &Site, failure: &Failure) -> bool {
    let is_cleanup = role == Role::Release || site.reports_and_goes_on || destructor::is_cleaning_up();
    is_cleanup && failure.common_code() == Some(code::SHUTTING_DOWN)
}

/// Whether the action is `Leave` for any failure of this call. The optimiser works it out from the site.
#[inline(always)]
pub(crate) fn always_leaves(site: &Site) -> bool {
    let is_ordinary = site.callee == Callee::CFunction && site.library.has_common_codes() && site.role == Role::Plain;
    let has_no_exceptions = site.allowed.is_empty() && !site.reports_and_goes_on;
    site.result_use == ResultUse::Dropped && is_ordinary && has_no_exceptions
}

/// For an error that should leave a function whose type cannot carry it.
#[cold]
#[inline(never)]
#[track_caller]
pub(crate) fn cannot_return(error: Error) {
    let code_returns_itself = error.report().origin.site.result_use == ResultUse::Tried;
    if !code_returns_itself && !destructor::is_cleaning_up() {
        fatal(&error);
    } else if !error.is_not_ready() {
        report(&error);
    }
}

/// For `gpu_expect!` on a call with no value to make up. Returns if the program must go on.
#[cold]
#[track_caller]
pub(crate) fn give_up_unless_cleaning_up(error: &Error) {
    let facts = error.report();
    let is_release = facts.origin.site.role == Role::Release;
    if is_release && facts.common_code() == Some(code::SHUTTING_DOWN) {
        return;
    }
    if std::thread::panicking() || (facts.follows.is_some() && (is_release || destructor::is_cleaning_up())) {
        report(error)
    } else {
        fatal(error)
    }
}
