//! Work that has not ended in time. The watchdog and `sync-check` find it, in the middle of the
//! program's own call or on a thread of their own, so the facts go to a callback.

use super::pending::{FaultPlace, PENDING, Tick};
use super::{Blame, Suspect, Target, Verdict, breadcrumbs, queue, watchdog};
use crate::backend::device::Device;
use crate::lock::lock;
use crate::settings::SETTINGS;
use crate::status::Platform;
use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};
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
/// Asked for ahead of time, since the driver may not answer during a hang.
static DEVICES: Mutex<BTreeMap<(Platform, usize), Device>> = Mutex::new(BTreeMap::new());

/// Also starts the watchdog, if it was asked for.
pub(crate) fn on_stall(callback: OnStall) {
    if ON_STALL.set(callback).is_ok()
        && let Some(limit) = SETTINGS.watchdog
    {
        watchdog::start(limit);
    }
}

/// Asks, on the launching thread, all that a report will need to know of the place.
pub(super) fn locate(target: &Target) -> FaultPlace {
    let context = Some(queue::context_of(target)).filter(|&context| context != 0);
    let platform = target.platform;
    let device = target.device.or_else(|| platform.device_of(context));
    let unknown = device.filter(|&ordinal| !lock(&DEVICES).contains_key(&(platform, ordinal)));
    if let Some(found) = unknown.and_then(|ordinal| platform.device(ordinal).ok()) {
        lock(&DEVICES).insert((platform, found.ordinal()), found);
    }
    FaultPlace { platform, context, device }
}

/// The launch `began` at that tick, and can be waiting only for what came before. It calls nothing in the driver.
pub(super) fn announce(stall: Stall, verdict: Verdict, began: Tick, place: FaultPlace) {
    breadcrumbs::clear_launches_ahead_of_marks();
    let earlier = PENDING.unfinished_from_before(began, place);
    let device = place.device.and_then(|ordinal| lock(&DEVICES).get(&(place.platform, ordinal)).cloned());
    if let Some(callback) = ON_STALL.get() {
        callback(stall, Blame::new(SETTINGS.blame_mode_on(place.platform), verdict, earlier), device);
    }
}
