//! How a call turned out to have failed, before anything is asked of the driver.

use super::cause::Cause;
use super::request::Request;
use crate::backend::log;
use crate::site::{ResultUse, Site};
use crate::status::Failure;
use crate::track::{Call, Timing};

pub struct Incident {
    pub(crate) failure: Failure,
    pub(crate) timing: Timing,
    /// The name that a launch's kernel had just before.
    pub(super) kernel: Option<String>,
    pub(crate) request: Option<Request>,
    pub(crate) cause: Option<Cause>,
    /// The driver's reasons, if they have been read from its log already.
    pub(crate) reasons: Option<Vec<String>>,
    /// Where this thread's log stood as the call began, if it had a record.
    pub(crate) log_start: Option<log::Position>,
    /// The call's value cannot carry the failure.
    pub(crate) has_no_status: bool,
    /// gpucheck has taken the failure over from the code, and out of the runtime's last-error slot.
    pub(crate) is_taken_over: bool,
}

impl Incident {
    pub(crate) fn new(failure: Failure) -> Box<Self> {
        Box::new(Self {
            failure,
            timing: Timing::Unknown,
            kernel: None,
            request: None,
            cause: None,
            reasons: None,
            log_start: None,
            has_no_status: false,
            is_taken_over: false,
        })
    }

    /// Ends the record of a call that has failed.
    pub(crate) fn of_failed_call(call: &mut Call, failure: Failure) -> Box<Self> {
        let mut incident = Self::new(failure);
        incident.kernel = call.kernel_name();
        incident.timing = call.fail(&incident.failure);
        incident.log_start = Some(call.log_position);
        // A launcher's status may show that its handles are not whose they were taken for.
        if incident.failure.library.platform().is_some_and(|platform| platform != call.target.platform) {
            *call = Call::of_failure(call.origin, &incident.failure);
        }
        incident
    }

    /// Whether the program goes on as if the call had worked.
    pub(super) fn is_ignored(&self, site: Site) -> bool {
        match self.result_use(site) {
            ResultUse::Discarded => true,
            ResultUse::Dropped => site.function.options.reports_and_goes_on || site.function.allows(&self.failure),
            ResultUse::Tried | ResultUse::Escalated | ResultUse::Handled => false,
        }
    }

    /// Code cannot handle a failure that it has no way to see.
    pub(crate) fn result_use(&self, site: Site) -> ResultUse {
        match site.result_use() {
            ResultUse::Handled | ResultUse::Escalated | ResultUse::Tried if self.has_no_status => ResultUse::Dropped,
            result_use => result_use,
        }
    }
}
