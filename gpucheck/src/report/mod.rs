//! A failure's facts, as data. Gathering, advice and rendering each have a file.

mod gather;
mod help;
mod incident;
mod process;
pub(crate) mod reason;
pub(crate) mod render;
pub(crate) mod request;

use crate::blame::Blame;
use crate::check::site::Origin;
use crate::library::bindings::Source;
use crate::mem::Usage;
use crate::mem::holdings::Holder;
use crate::status::Failure;
use crate::{Device, Error, ErrorKind};
pub(crate) use gather::{converted, gather, refusal, refuse};
pub(crate) use incident::Incident;
use process::Process;
use request::Request;
use std::backtrace::Backtrace;
use std::sync::Arc;

#[derive(Clone)]
pub(crate) struct Report {
    pub origin: Origin,
    pub function: Option<String>,
    pub kind: ErrorKind,
    /// `None` where gpucheck refused the request itself; `reason` then says why.
    pub failure: Option<Failure>,
    pub source: Option<Source>,
    /// The user's, innermost first.
    pub messages: Vec<String>,
    pub place: Place,
    pub process: Option<Process>,
    pub kernel: Option<String>,
    pub reason: Vec<String>,
    pub request: Option<Request>,
    pub usage: Option<Usage>,
    pub pinned: Vec<Holder>,
    /// cudarc parked the error in some `Drop`, and the call only passed it on.
    pub is_parked: bool,
    /// The fatal code behind a library's failure.
    pub underlying_fault: Option<i32>,
    pub blame: Option<Blame>,
    /// The earlier fault that this is a consequence of.
    pub follows: Option<Error>,
    pub help: Vec<String>,
    pub backtrace: Option<Arc<Backtrace>>,
    /// How often it has happened, once it is only being counted.
    pub times: Option<u64>,
}

#[derive(Clone)]
pub(crate) enum Place {
    Device(Device),
    NoContext,
    NoDriver,
    HostCallback,
    NotAsked,
}

impl Place {
    pub(crate) fn device(&self) -> Option<&Device> {
        match self {
            Self::Device(device) => Some(device),
            _ => None,
        }
    }
}

impl Report {
    /// What is known without asking anyone.
    pub(crate) fn bare(origin: Origin, kind: ErrorKind) -> Self {
        Self {
            origin,
            function: origin.site.function(),
            kind,
            failure: None,
            source: None,
            messages: Vec::new(),
            place: Place::NotAsked,
            process: None,
            kernel: None,
            reason: Vec::new(),
            request: None,
            usage: None,
            pinned: Vec::new(),
            is_parked: false,
            underlying_fault: None,
            blame: None,
            follows: None,
            help: Vec::new(),
            backtrace: None,
            times: None,
        }
    }

    pub(crate) fn cuda_code(&self) -> Option<i32> {
        self.failure.as_ref()?.cuda_code()
    }
}
