//! One thread's launches of one kernel from one site on one queue.

use super::counts::Counts;
use crate::lock::lock;
use crate::track::kernel::KnownKernel;
use crate::track::progress::{Queue, Tick};
use crate::track::suspect::{LaunchKey, Suspect};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

pub(in crate::track) struct Slot {
    pub key: LaunchKey,
    pub queue: Arc<Queue>,
    pub kernel: Option<Arc<KnownKernel>>,
    /// A launch with the wrong arguments that goes on all the same is reported once.
    pub has_reported_arguments: AtomicBool,
    pub(super) thread: u64,
    /// Another thread takes this lock only to list or to sweep.
    pub(super) state: Mutex<State>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct State {
    /// The calls that have not returned. No wait can clear those.
    pub calls: u64,
    pub returned: Counts,
}

impl Slot {
    pub(super) fn new(key: LaunchKey, queue: Arc<Queue>, kernel: Option<Arc<KnownKernel>>, thread: u64) -> Self {
        Self { key, queue, kernel, has_reported_arguments: AtomicBool::new(false), thread, state: Mutex::default() }
    }

    /// Lists a launch whose call is about to be made.
    #[inline]
    pub(in crate::track) fn begin_call(&self) {
        lock(&self.state).calls += 1;
    }

    /// The call has returned. The launch stays listed if it `is_unfinished`.
    #[inline]
    pub(in crate::track) fn end_call(&self, is_unfinished: bool) {
        let mut state = lock(&self.state);
        state.calls -= 1;
        if is_unfinished {
            state.returned.add_one(Tick::now(), || self.queue.likely_finished_before());
        }
    }

    /// The launch that is being made.
    pub(in crate::track) fn this_launch(&self) -> Suspect {
        Suspect::new(&self.key, 1)
    }
}
