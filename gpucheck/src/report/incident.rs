//! A failure with what the call itself revealed, before anything is asked of the driver.

use super::request::Request;
use crate::blame::{self, Target, Timing};
use crate::check::site::{Fate, Origin, Word};
use crate::driver::runtime;
use crate::library::code;
use crate::status::Failure;
use crate::{ErrorKind, Library};

pub struct Incident {
    pub(crate) origin: Origin,
    pub(crate) failure: Failure,
    pub(crate) target: Target,
    pub(crate) timing: Timing,
    pub(crate) kernel: Option<String>,
    pub(crate) request: Option<Request>,
    /// The driver's reason, where it is settled already and the log must not be searched.
    pub(crate) heard: Option<Vec<String>>,
    pub(crate) is_launcher: bool,
    /// The call's value cannot carry the failure.
    pub(crate) has_no_status: bool,
}

impl Incident {
    pub(crate) fn new(origin: Origin, failure: Failure) -> Box<Self> {
        Box::new(Self {
            origin,
            failure,
            target: Target::UNKNOWN,
            timing: Timing::Unknown,
            kernel: None,
            request: None,
            heard: None,
            is_launcher: false,
            has_no_status: false,
        })
    }

    /// Collects the notes that the call's arguments left. `value_type` names what it would have given.
    pub(crate) fn of_call(origin: Origin, failure: Failure, value_type: &str) -> Box<Self> {
        let mut incident = Self::new(origin, failure);
        if origin.site.is(Word::Begins)
            && let Some(pending) = blame::take()
        {
            (incident.target, incident.timing) = (pending.target, pending.timing());
        }
        incident.request = Request::noted_at(origin.site, value_type);
        incident
    }

    /// Code cannot handle a failure that it has no way to see.
    pub(crate) fn fate(&self) -> Fate {
        match self.origin.site.fate() {
            Fate::Handled | Fate::Escalated | Fate::Tried if self.has_no_status => Fate::Dropped,
            fate => fate,
        }
    }

    pub(crate) fn clear_runtime_slot(&self) {
        let code = self.failure.code;
        if self.failure.kind != ErrorKind::NotReady && (self.failure.library == Library::Runtime || self.is_launcher) {
            runtime::clear_if(code);
        }
        // The log gives the driver's code for a bad launch; a runtime before 13 keeps another.
        if self.is_launcher && code == code::INVALID_VALUE {
            runtime::clear_if(code::INVALID_CONFIGURATION);
        }
    }
}
