//! A failure's facts, as data. `gather` collects them once; `help` and `render` work from those alone.

mod cause;
mod environment;
mod error;
mod gather;
mod help;
mod hip;
pub(crate) mod history;
mod incident;
mod left_in_slot;
mod other_processes;
mod passed_on;
mod process;
mod reason;
mod render;
mod request;
pub(crate) mod subject;
mod usage;

use crate::backend::device::{Device, LaunchLimits};
use crate::backend::kernel::KernelLimits;
use crate::backend::log::recent::RecentFailure;
use crate::site::Origin;
use crate::status::{ErrorKind, Failure, Platform};
use crate::track::allocations::Holder;
use crate::track::{Blame, Stall};
pub(crate) use cause::Cause;
use environment::Environment;
pub use error::{Error, Result};
pub(crate) use gather::{gather, refuse, stalled};
pub(crate) use incident::{Incident, Logged};
use other_processes::Card;
use process::Process;
pub(crate) use request::Request;
use std::backtrace::Backtrace;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use subject::Shape;
pub use usage::Usage;

#[derive(Clone)]
pub(crate) struct Report {
    pub origin: Origin,
    pub function: Option<String>,
    pub kind: ErrorKind,
    pub platform: Platform,
    /// `None` where gpucheck refused the request itself; `reason` then says why.
    pub failure: Option<Failure>,
    /// The user's, innermost first.
    pub messages: Vec<String>,
    pub place: Place,
    pub process: Option<Process>,
    pub environment: Environment,
    pub kernel: Option<String>,
    /// These two are for a launch that was refused.
    pub shape: Option<Shape>,
    pub kernel_limits: Option<KernelLimits>,
    pub cause: Option<Cause>,
    pub reason: Vec<String>,
    pub request: Option<Request>,
    pub usage: Option<Usage>,
    /// In place of that, where there is no context to ask.
    pub cards: Vec<Card>,
    pub pinned: Vec<Holder>,
    pub sighting: Option<passed_on::Sighting>,
    /// The checked call that met this very failure first.
    pub passed_on_from: Option<Origin>,
    /// The safe layer had kept the error from some `Drop`, and the call only passed it on.
    pub is_deferred: bool,
    /// The fatal code behind a library's failure.
    pub underlying_fault: Option<i32>,
    pub blame: Option<Blame>,
    pub stall: Option<Stall>,
    /// For a fault, the failures that the program went on from.
    pub ignored: Vec<RecentFailure>,
    pub capture_breakers: Vec<RecentFailure>,
    /// The earlier fault that this is a consequence of.
    pub follows: Option<Error>,
    pub backtrace: Option<Arc<Backtrace>>,
    /// How often it has happened, once it is only being counted.
    pub times: Option<u64>,
    /// The whole report has been formatted or reported. Copies share it.
    pub was_shown: Arc<AtomicBool>,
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
            platform: Platform::Cuda,
            failure: None,
            messages: Vec::new(),
            place: Place::NotAsked,
            process: None,
            environment: Environment::default(),
            kernel: None,
            shape: None,
            kernel_limits: None,
            cause: None,
            reason: Vec::new(),
            request: None,
            usage: None,
            cards: Vec::new(),
            pinned: Vec::new(),
            sighting: None,
            passed_on_from: None,
            is_deferred: false,
            underlying_fault: None,
            blame: None,
            stall: None,
            ignored: Vec::new(),
            capture_breakers: Vec::new(),
            follows: None,
            backtrace: None,
            times: None,
            was_shown: Arc::default(),
        }
    }

    /// For the same failure, met again by a check that knows less.
    fn take_facts_from(&mut self, first: &Self) {
        self.passed_on_from = first.passed_on_from.or(Some(first.origin).filter(|origin| !origin.site.call.is_empty()));
        (self.kernel, self.cause) = (first.kernel.clone(), first.cause.clone());
        (self.shape, self.kernel_limits) = (first.shape, first.kernel_limits);
        (self.reason, self.request) = (first.reason.clone(), first.request.clone());
    }

    pub(crate) fn cuda_code(&self) -> Option<i32> {
        self.failure.as_ref()?.cuda_code()
    }

    pub(crate) fn common_code(&self) -> Option<i32> {
        self.failure.as_ref()?.common_code()
    }
}
