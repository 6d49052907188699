//! Views and kernel arguments, whose work cudarc enqueues out of gpucheck's sight.
//!
//! cudarc records an event behind that work only while the stream's `CudaContext` has a created stream.
//! The other streams that safe code can have are the null stream and the per-thread ones, and a wait for
//! the first covers them all.

use crate::backend::{DriverResult, Handle, stream};
use crate::status::code;
use std::thread::{self, ThreadId};

/// Whose per-thread stream is meant.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Threads {
    One(ThreadId),
    Any,
}

impl Threads {
    fn this_one() -> Self {
        Self::One(thread::current().id())
    }

    fn add_to(self, known: &mut Option<Self>) {
        *known = Some(if known.is_none_or(|known| known == self) { self } else { Self::Any });
    }
}

/// All that a buffer has lent for reading, or for writing, since the host last waited.
#[derive(Clone, Copy, Default)]
pub(super) struct Loan {
    /// Where kernels ran with no event behind them.
    kernels: Option<Threads>,
    /// How many views no helper has been seen to use, and who took them.
    views: usize,
    viewers: Option<Threads>,
    has_unrecorded_view: bool,
}

impl Loan {
    pub(super) fn add_unrecorded_kernel(&mut self, stream: Handle) {
        if stream == stream::PER_THREAD { Threads::this_one() } else { Threads::Any }.add_to(&mut self.kernels);
    }

    pub(super) fn add_view(&mut self, is_recorded: bool) {
        self.views += 1;
        self.has_unrecorded_view |= !is_recorded;
        Threads::this_one().add_to(&mut self.viewers);
    }

    /// A helper has put an event behind a view. Says whether this loan had one.
    pub(super) fn settle_view(&mut self) -> bool {
        self.views.checked_sub(1).map(|left| self.views = left).is_some()
    }

    /// `records_now` says whether cudarc still would: it stops once the last created stream is dropped.
    fn unrecorded_viewers(self, records_now: bool) -> Option<Threads> {
        self.viewers.filter(|_| self.views > 0 && (self.has_unrecorded_view || !records_now))
    }

    pub(super) fn has_unrecorded_work(self, records_now: bool) -> bool {
        self.kernels.or(self.unrecorded_viewers(records_now)).is_some()
    }

    /// Fails with `CAPTURE_IMPLICIT` where the wait would break a capture.
    pub(super) fn wait_for_unrecorded_work(self, records_now: bool) -> DriverResult<()> {
        let this_thread = Threads::this_one();
        match self.kernels {
            Some(threads) if threads == this_thread => synchronize(stream::PER_THREAD)?,
            Some(_) => synchronize(stream::NULL)?,
            None => {}
        }
        let Some(viewers) = self.unrecorded_viewers(records_now) else { return Ok(()) };
        // A view may have gone to any thread. But another thread's capture must not fail this one's work.
        match synchronize(stream::NULL) {
            Err(code::CAPTURE_IMPLICIT) if viewers == this_thread => synchronize(stream::PER_THREAD),
            outcome => outcome,
        }
    }
}

fn synchronize(stream: Handle) -> DriverResult<()> {
    if stream::is_capturing(stream)? { Err(code::CAPTURE_IMPLICIT) } else { stream::synchronize(stream) }
}
