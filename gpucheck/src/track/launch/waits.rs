//! The two waits that `sync-check` puts around a launch, and what each proves.

use super::{FoundFault, this_launch};
use crate::site::Origin;
use crate::track::pending::PENDING;
use crate::track::queue::QueueId;
use crate::track::stall::{self, Stall};
use crate::track::sync_check::{self, Waited};
use crate::track::{Target, Timing, Verdict, breadcrumbs};

/// Which of a launch's two waits it is.
#[derive(Clone, Copy)]
enum Moment {
    Before,
    After,
}

fn wait_and_clear(queue: QueueId, origin: Origin, target: &Target, moment: Moment) -> Waited {
    let tick = PENDING.tick();
    let waited = sync_check::wait(queue, target, |duration, was_given_up| {
        let launch = this_launch(queue, origin);
        let verdict = match moment {
            // The watchdog tells of that one.
            Moment::Before if breadcrumbs::has_unfinished_marks(queue) => return,
            Moment::Before => Verdict::EarlierWork { last_verified: sync_check::last_verified() },
            Moment::After => Verdict::ThisLaunch(launch.clone()),
        };
        stall::announce(Stall { launch, duration, was_given_up }, verdict, tick, stall::locate(target));
    });
    // With its stream unknown, the wait was for the null stream, which may not be its own.
    if matches!(waited, Waited::Idle) && target.stream().is_some() {
        PENDING.finish_stream(queue, tick);
    }
    waited
}

pub(super) fn before(origin: Origin, queue: QueueId, target: &Target) -> Waited {
    wait_and_clear(queue, origin, target, Moment::Before)
}

/// The launch stays listed as a call meanwhile, since another thread may be the first to meet its fault.
pub(super) fn after(origin: Origin, queue: QueueId, target: &Target, before: Waited) -> Option<FoundFault> {
    let is_unfinished = match wait_and_clear(queue, origin, target, Moment::After) {
        Waited::Faulted(code) => {
            let timing = match before {
                Waited::Idle => Timing::During(this_launch(queue, origin)),
                Waited::Faulted(_) => Timing::Before,
                Waited::Capturing | Waited::Skipped => Timing::Unknown,
            };
            return Some(FoundFault { code, timing });
        }
        Waited::Idle if target.stream().is_some() => {
            sync_check::note_verified(origin);
            false
        }
        Waited::Capturing => false,
        Waited::Idle | Waited::Skipped => true,
    };
    PENDING.end_call(queue, origin, is_unfinished);
    None
}
