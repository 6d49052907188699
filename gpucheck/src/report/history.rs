//! The failures that a program can ask for afterwards.

use super::{Error, gather};
use crate::backend::log;
use crate::lock::lock;
use crate::status::Platform;
use std::cell::RefCell;
use std::sync::{Mutex, OnceLock};

thread_local! {
    static LAST: RefCell<Option<Error>> = const { RefCell::new(None) };
}

/// The first fault of each device, oldest first.
static FAULTS: Mutex<Vec<Error>> = Mutex::new(Vec::new());

/// This thread's latest failure, also one that the code handled itself. Asking does not clear it.
#[must_use]
pub fn last_error() -> Option<Error> {
    LAST.try_with(|last| last.borrow().clone()).ok().flatten()
}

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
        Some(logged) if checked.is_empty() => vec![UNCHECKED.get_or_init(|| gather::unchecked_fault(logged)).clone()],
        _ => checked,
    }
}

pub(crate) fn remember(error: &Error) {
    // A destructor may fail after this thread's storage is gone.
    let _ = LAST.try_with(|last| last.replace(Some(error.clone())));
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
    remember(fuller);
    if plain.is_fatal() {
        for fault in lock(&FAULTS).iter_mut().filter(|fault| fault.is_same(plain)) {
            *fault = fuller.clone();
        }
    }
}
