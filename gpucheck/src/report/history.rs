//! The faults that the process has had.

use super::error::Error;
use super::facts::Report;
use super::latest;
use super::process::Process;
use crate::backend::log::{self, LoggedFailure, recent};
use crate::lock::{Lock, lock};
use crate::site::{Callee, Role, Site};
use crate::status::{ErrorKind, Failure, Library, Platform};
use crate::track::{Blame, FaultPlace, Timing};
use std::sync::OnceLock;

/// The first fault of each device, oldest first.
static FAULTS: Lock<Vec<Error>> = Lock::new(Vec::new());

/// The first fatal fault that any thread has met. Asking does not clear it, and never waits for the GPU.
///
/// ```
/// fn healthy() -> bool {
///     gpucheck::first_fault().is_none()
/// }
/// # assert!(healthy());
/// ```
///
/// One that only unchecked code has met counts too, on a driver for CUDA 12.9 or later. It has no line and
/// no device, until a checked call meets it and its report takes that place.
#[must_use]
pub fn first_fault() -> Option<Error> {
    log::listen_if_loaded();
    faults().into_iter().next()
}

/// The first of each device, oldest first. It calls nothing in the driver.
pub(crate) fn faults() -> Vec<Error> {
    static UNCHECKED: OnceLock<Error> = OnceLock::new();
    let checked = lock(&FAULTS).clone();
    match log::first_fault() {
        Some(logged) if checked.is_empty() => vec![UNCHECKED.get_or_init(|| unchecked_fault(logged)).clone()],
        _ => checked,
    }
}

/// For a fault that only the listener has heard. This calls nothing in the driver, and runs once.
fn unchecked_fault(logged: &'static LoggedFailure) -> Error {
    let site = Site::leak("unchecked code", (&logged.function, 0, 0, Site::flags_of(Callee::Unlisted, Role::Plain)));
    let place = FaultPlace { platform: Platform::Cuda, context: None, device: None };
    Error::new(Report {
        failure: logged.code.map(|code| Failure::new(Library::Driver, code)),
        process: Some(Process::current()),
        blame: Some(Blame::find(logged.code, Timing::Unknown, place)),
        ignored: recent::ignored(),
        ..Report::bare(site.into(), ErrorKind::Fault)
    })
}

/// Builds a fault's error, given the earlier fault that it follows from. One thread at a time gets
/// here, so that exactly one error is the first.
pub(crate) fn record_fault(
    platform: Platform,
    device: Option<usize>,
    build: impl FnOnce(Option<Error>) -> Error,
) -> Error {
    let mut faults = lock(&FAULTS);
    let same_device =
        |fault: &&Error| fault.report().platform == platform && (device.is_none() || fault.device() == device);
    let earlier = faults.iter().find(same_device).cloned();
    let is_first = earlier.is_none();
    let error = build(earlier);
    if is_first {
        faults.push(error.clone());
    }
    error
}

/// Puts a fuller version of an error wherever the plain one is kept.
pub(crate) fn amend(plain: &Error, fuller: &Error) {
    if let Some(mut record) = latest::get() {
        record.error = fuller.clone();
        latest::set(record);
    }
    if plain.is_fatal() {
        for fault in lock(&FAULTS).iter_mut().filter(|fault| fault.is_same(plain)) {
            *fault = fuller.clone();
        }
    }
}
