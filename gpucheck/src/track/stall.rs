//! Work that has not ended in time. The watchdog and `sync-check` find it, in the middle of the
//! program's own call or on a thread of their own, so the facts go to a callback.

use super::blame::{Blame, Verdict};
use super::place::FaultPlace;
use super::progress::Tick;
use super::suspect::Suspect;
use super::{breadcrumbs, slots};
use crate::backend::device::Device;
use std::sync::OnceLock;
use std::time::Duration;

#[derive(Clone)]
pub(crate) struct Stall {
    /// The launch that has not ended, or with `Verdict::EarlierWork` the one that waited behind it.
    pub launch: Suspect,
    pub duration: Duration,
    /// `sync-check` has stopped waiting for it.
    pub was_given_up: bool,
}

type OnStall = fn(Stall, Blame, Option<Device>);

static ON_STALL: OnceLock<OnStall> = OnceLock::new();

pub(crate) fn on_stall(callback: OnStall) {
    let _ = ON_STALL.set(callback);
}

/// The launch `began` at that tick, and can be waiting only for what came before. This calls nothing in the driver.
pub(super) fn announce(stall: Stall, verdict: Verdict, began: Tick, place: FaultPlace) {
    breadcrumbs::clear_launches_ahead_of_marks();
    let earlier = slots::unfinished(place, began, |_| false).likely;
    if let Some(callback) = ON_STALL.get() {
        callback(stall, Blame::new(place.platform.backend().blame_mode(), verdict, earlier), place.known_device());
    }
}
