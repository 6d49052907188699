//! The two waits that `sync-check` puts around a launch, and what each proves.

use super::blame::{FoundFault, Timing, Verdict};
use super::breadcrumbs;
use super::place::FaultPlace;
use super::progress::{self, Evidence, Tick};
use super::slots::Slot;
use super::stall::{self, Stall};
use super::sync_check::{self, Waited};
use super::target::Target;

/// Which of a launch's two waits it is.
#[derive(Clone, Copy)]
enum Moment {
    Before,
    After,
}

fn wait_and_clear(slot: &Slot, target: &Target, moment: Moment) -> Waited {
    let queue = slot.queue.id;
    let tick = Tick::next();
    let waited = sync_check::wait(queue, target, |duration, was_given_up| {
        let launch = slot.this_launch();
        let verdict = match moment {
            // The watchdog tells of a launch that has a mark.
            Moment::Before if breadcrumbs::has_unfinished_marks(queue) => return,
            Moment::Before => Verdict::EarlierWork { last_verified: sync_check::last_verified() },
            Moment::After => Verdict::ThisLaunch(launch.clone()),
        };
        stall::announce(Stall { launch, duration, was_given_up }, verdict, tick, FaultPlace::locate(target));
    });
    // With the launch's stream unknown, the wait was for the null stream, which may not be that one.
    if matches!(waited, Waited::Idle) && target.stream().is_some() {
        progress::finish_stream(queue, tick, Evidence::Proof);
    }
    waited
}

pub(super) fn before(slot: &Slot, target: &Target) -> Waited {
    wait_and_clear(slot, target, Moment::Before)
}

/// The launch stays listed as a call meanwhile, since another thread may be the first to meet its fault.
pub(super) fn after(slot: &Slot, target: &Target, before: Waited) -> Option<FoundFault> {
    let is_unfinished = match wait_and_clear(slot, target, Moment::After) {
        Waited::Faulted(code) => {
            let timing = match before {
                Waited::Idle => Timing::During(slot.this_launch()),
                Waited::Faulted(_) => Timing::Before,
                Waited::Capturing | Waited::Skipped => Timing::Unknown,
            };
            return Some(FoundFault { code, timing });
        }
        Waited::Idle if target.stream().is_some() => {
            sync_check::note_verified(slot.key.origin);
            false
        }
        Waited::Capturing => false,
        Waited::Idle | Waited::Skipped => true,
    };
    slot.end_call(is_unfinished);
    None
}
