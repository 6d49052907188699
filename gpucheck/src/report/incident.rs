//! A failure with what the call itself revealed, before anything is asked of the driver.

use super::subject::Shape;
use super::{Cause, Request};
use crate::backend::log;
use crate::site::{Origin, ResultUse};
use crate::status::{Failure, Platform};
use crate::track::{FoundFault, Kernel, Record, Target, Timing};

pub struct Incident {
    pub(crate) origin: Origin,
    pub(crate) failure: Failure,
    pub(crate) target: Target,
    pub(crate) timing: Timing,
    pub(crate) kernel: Option<Kernel>,
    pub(crate) request: Option<Request>,
    pub(crate) shape: Option<Shape>,
    pub(crate) cause: Option<Cause>,
    pub(crate) logged: Logged,
    /// Where this thread's log stood as the call began, if it had a record.
    pub(crate) log_start: Option<log::Position>,
    /// An error from some `Drop` that the safe layer was holding as the call began.
    pub(crate) deferred_error: Option<i32>,
    /// The call's value cannot carry the failure.
    pub(crate) has_no_status: bool,
    /// gpucheck has taken it out of the runtime's last-error slot.
    pub(crate) has_cleared_slot: bool,
}

/// Where the driver's reason is to be found.
pub(crate) enum Logged {
    /// In the lines since the call began, or else in this thread's latest failure, if that fits the call.
    Perhaps,
    Known(Vec<String>),
}

impl Incident {
    pub(crate) fn new(origin: Origin, failure: Failure) -> Box<Self> {
        Box::new(Self {
            origin,
            target: Target { platform: Platform::of_failure(origin.site, &failure), ..Target::UNKNOWN },
            failure,
            timing: Timing::Unknown,
            kernel: None,
            request: None,
            shape: None,
            cause: None,
            logged: Logged::Perhaps,
            log_start: None,
            deferred_error: None,
            has_no_status: false,
            has_cleared_slot: false,
        })
    }

    /// Ends the record of a call that has failed.
    pub(crate) fn of_failed_call(record: &Record, failure: Failure) -> Box<Self> {
        let mut incident = Self::new(record.origin, failure);
        // A launcher's status may show that its handles are not whose they were taken for.
        if incident.failure.library.platform().is_none_or(|platform| platform == record.target.platform) {
            (incident.target, incident.kernel) = (record.target, record.kernel);
        }
        incident.timing = record.fail(&incident.failure);
        incident.log_start = Some(record.log_position);
        incident
    }

    /// For a call that succeeded, and whose work then faulted. `failure` has the fault's code.
    pub(crate) fn of_found_fault(record: &Record, found: FoundFault, failure: Failure) -> Box<Self> {
        let mut incident = Self::new(record.origin, failure);
        (incident.target, incident.timing) = (record.target, found.timing);
        incident.logged = Logged::Known(Vec::new());
        incident
    }

    /// Whether the program goes on as if the call had worked.
    pub(super) fn is_ignored(&self) -> bool {
        let site = self.origin.site;
        match self.result_use() {
            ResultUse::Discarded => true,
            ResultUse::Dropped => site.reports_and_goes_on || site.allows(&self.failure),
            ResultUse::Tried | ResultUse::Escalated | ResultUse::Handled => false,
        }
    }

    /// Code cannot handle a failure that it has no way to see.
    pub(crate) fn result_use(&self) -> ResultUse {
        match self.origin.site.result_use {
            ResultUse::Handled | ResultUse::Escalated | ResultUse::Tried if self.has_no_status => ResultUse::Dropped,
            result_use => result_use,
        }
    }
}
