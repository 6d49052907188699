//! Hands a checked call's report to the `Error::from` inside the conversion that follows it.
//!
//! In `call.map_err(MyError::from)?`, only cudarc's error travels from the call to the user's `from`. So
//! the check leaves its report here, and an `Offer` in the caller's frame withdraws it when the
//! conversion is over. If nothing has taken it by then, it is reported, or not, as the policy said.
//!
//! The reports are in no thread-local, since a future may move and the exit hook must find them.

use super::handlers;
use crate::backend::log;
use crate::lock::lock;
use crate::report::{Error, Incident};
use crate::site::Callee;
use crate::status::{Failure, Library};
use crate::track::this_thread;
use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Lives as long as a conversion. Until its call fails it is empty, and the optimiser removes it.
pub struct Offer(Option<NonZeroU64>);

struct Offered {
    error: Error,
    must_be_reported: bool,
    /// `None` once its thread has had a later failure.
    taker: Option<Taker>,
}

/// What a `from` must show to get the report.
#[derive(PartialEq)]
struct Taker {
    thread: u64,
    status: (Library, i32),
    log_position: log::Position,
}

static OFFERED: Mutex<BTreeMap<NonZeroU64, Offered>> = Mutex::new(BTreeMap::new());

impl Taker {
    fn with(failure: &Failure) -> Self {
        Self { thread: this_thread(), status: (failure.library, failure.code), log_position: log::position() }
    }
}

impl Offer {
    pub const NONE: Self = Self(None);

    /// `converted` is the failure as the conversion will get it.
    pub(crate) fn new(error: Error, converted: &Failure, must_be_reported: bool) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let id = NonZeroU64::MIN.saturating_add(COUNT.fetch_add(1, Relaxed));
        lock(&OFFERED).insert(id, Offered { error, must_be_reported, taker: Some(Taker::with(converted)) });
        Self(Some(id))
    }
}

impl Drop for Offer {
    #[inline]
    fn drop(&mut self) {
        if let Some(id) = self.0 {
            withdraw(id);
        }
    }
}

#[cold]
fn withdraw(id: NonZeroU64) {
    let offered = lock(&OFFERED).remove(&id);
    offered.into_iter().for_each(Offered::settle);
}

impl Offered {
    fn settle(self) {
        if self.must_be_reported {
            handlers::report(&self.error);
        }
    }
}

/// The report that this thread has on offer for that very failure. It is given once.
pub(crate) fn take(failure: &Failure) -> Option<Error> {
    let (taker, mut all) = (Some(Taker::with(failure)), lock(&OFFERED));
    let id = *all.iter().find(|(_, offered)| offered.taker == taker)?.0;
    Some(all.remove(&id)?.error)
}

/// Whether the check stands inside an adaptor, and only restates the status that is being converted there.
pub(crate) fn is_restated_by(incident: &Incident) -> bool {
    let taker = Some(Taker::with(&incident.failure));
    incident.origin.site.callee == Callee::Unlisted && lock(&OFFERED).values().any(|offered| offered.taker == taker)
}

/// This thread has had another failure, so a `from` could be for either.
pub(super) fn expire() {
    for offered in lock(&OFFERED).values_mut() {
        offered.taker.take_if(|taker| taker.thread == this_thread());
    }
}

/// For a conversion that ends the process.
pub(super) fn withdraw_all() {
    let all = std::mem::take(&mut *lock(&OFFERED));
    all.into_values().for_each(Offered::settle);
}
