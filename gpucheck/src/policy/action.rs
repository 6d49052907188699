//! Chooses what the attribute does with a failure, and does it.

use super::conversion::{self, ConversionGuard};
use super::handlers::{fatal, report};
use super::{destructor, intake};
use crate::report::{Error, Incident, latest};
use crate::site::{Callee, Function, ResultUse, Role, Site};
use crate::status::{ErrorKind, Failure, code};
use crate::track::{self, Call};

/// What the attribute does with a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Action {
    /// The status is no failure.
    Ignore,
    /// `allow(..)` names it.
    Allow,
    /// The code deals with it. Only the first fatal fault is reported, and a launch that gpucheck has refused.
    Remember,
    /// The code has chosen not to look at it.
    Report,
    /// The code passes it on in a way of its own, or must go on.
    TakeAndReport,
    /// As `TakeAndReport`, but the first fatal fault leaves the function.
    ReportRelease,
    /// The failure ends the function.
    Leave,
}

impl Action {
    /// Where gpucheck takes the failure over from the code, no later check may find it again.
    fn choose(call: &Call, incident: &mut Incident) -> Self {
        let site = call.site();
        let failure = &incident.failure;
        let is_noise = || only_clears(site, failure) || is_too_late(site.role(), site.function, failure);
        let action = match incident.result_use(site) {
            ResultUse::Tried => Self::Leave,
            _ if failure.kind == ErrorKind::NotReady => Self::Ignore,
            ResultUse::Dropped | ResultUse::Discarded if is_noise() => Self::Ignore,
            ResultUse::Dropped | ResultUse::Discarded if site.function.allows(failure) => Self::Allow,
            ResultUse::Dropped if site.function.options.reports_and_goes_on => Self::TakeAndReport,
            ResultUse::Dropped if site.role() == Role::Release => Self::ReportRelease,
            ResultUse::Dropped => Self::Leave,
            ResultUse::Discarded => Self::Report,
            ResultUse::Escalated => Self::TakeAndReport,
            ResultUse::Handled => Self::Remember,
        };
        if matches!(action, Self::Allow | Self::TakeAndReport | Self::ReportRelease | Self::Leave) {
            intake::clear_last_error(call, incident);
        }
        action
    }

    /// Whether an error that is not returned as an `Error` must be reported.
    fn reports(self, error: &Error) -> bool {
        match self {
            Self::Ignore | Self::Allow => false,
            // A refusal is gpucheck's own, and its status says nothing of the arguments.
            Self::Remember => is_first_fault(error) || error.kind() == ErrorKind::KernelArguments,
            Self::Report | Self::TakeAndReport | Self::ReportRelease | Self::Leave => !error.is_not_ready(),
        }
    }
}

/// Gathers a failure, and reports it if the policy says so. Returns the error if it should leave the function.
#[cold]
pub(crate) fn apply(call: &Call, mut incident: Box<Incident>) -> Option<Error> {
    let action = Action::choose(call, &mut incident);
    if action == Action::Ignore
        || (action == Action::Remember && conversion::is_restated(call.site(), &incident.failure))
    {
        return None;
    }
    let error = intake::gather(call, incident);
    if action == Action::Leave || (action == Action::ReportRelease && is_first_fault(&error)) {
        return Some(error);
    }
    if action.reports(&error) {
        report(&error);
    }
    None
}

/// As `apply`, for a failure that the code is about to convert and pass on by itself. `in_value` is what the call's
/// value shows, which may only come near the failure.
#[cold]
pub(crate) fn apply_before_conversion(
    call: &Call,
    mut incident: Box<Incident>,
    in_value: Option<Failure>,
    guard: &mut ConversionGuard,
) {
    let action = Action::choose(call, &mut incident);
    if action == Action::Ignore || conversion::is_restated(call.site(), &incident.failure) {
        return;
    }
    let converted = in_value.unwrap_or_else(|| incident.failure.clone());
    let error = intake::gather(call, incident);
    latest::keep_across(|| *guard = ConversionGuard::NONE);
    let must_be_reported = action.reports(&error);
    *guard = ConversionGuard::new(error, &converted, must_be_reported);
}

fn is_first_fault(error: &Error) -> bool {
    error.is_fatal() && error.report().follows.is_none()
}

/// Reports an error that an earlier check has returned, and that this function throws away.
#[cold]
pub(crate) fn report_ignored(error: &Error, function: &Function) {
    let facts = error.report();
    let role = facts.origin.site.role();
    let is_excused = facts.failure.as_ref().is_some_and(|failure| {
        function.allows(failure) || only_clears(facts.origin.site, failure) || is_too_late(role, function, failure)
    });
    if !is_excused && !error.is_not_ready() {
        report(error);
    }
}

fn only_clears(call: Site, failure: &Failure) -> bool {
    call.role() == Role::GetLastError && !track::is_fault(call, failure)
}

/// At exit the driver may unload before the last destructors run.
fn is_too_late(role: Role, function: &Function, failure: &Failure) -> bool {
    let is_cleanup = role == Role::Release || function.options.reports_and_goes_on || destructor::is_cleaning_up();
    is_cleanup && failure.common_code() == Some(code::SHUTTING_DOWN)
}

/// Whether the action is `Leave` for any failure of this call. The optimiser works it out from the site.
#[inline(always)]
pub(crate) fn always_leaves(site: Site) -> bool {
    let is_ordinary =
        site.callee() == Callee::CFunction && site.library().has_common_codes() && site.role() == Role::Plain;
    let has_no_exceptions = site.function.options.allowed.is_empty() && !site.function.options.reports_and_goes_on;
    site.result_use() == ResultUse::Dropped && is_ordinary && has_no_exceptions
}

/// Handles an error that should leave a function whose type cannot carry it.
#[cold]
#[inline(never)]
#[track_caller]
pub(crate) fn cannot_return(error: Error) {
    let code_returns_itself = error.report().origin.site.result_use() == ResultUse::Tried;
    if !code_returns_itself && !destructor::is_cleaning_up() {
        fatal(&error);
    } else if !error.is_not_ready() {
        report(&error);
    }
}

/// Handles a failed `gpu_expect!` on a call with no value to make up. Returns if the program must go on.
#[cold]
#[track_caller]
pub(crate) fn give_up_unless_cleaning_up(error: &Error) {
    let facts = error.report();
    let is_release = facts.origin.site.role() == Role::Release;
    if is_release && facts.common_code() == Some(code::SHUTTING_DOWN) {
        return;
    }
    if std::thread::panicking() || (facts.follows.is_some() && (is_release || destructor::is_cleaning_up())) {
        report(error)
    } else {
        fatal(error)
    }
}
