//! One launch, from just before its call until it is listed, marked or waited for.

mod waits;

use super::breadcrumbs::{self, PreparedMark};
use super::holds;
use super::pending::{PENDING, Tick};
use super::queue::{self, QueueId};
use super::suspect::LaunchKey;
use super::sync_check::Waited;
use super::{Kernel, Suspect, Target, Timing, captures, journal, stall, watchdog};
use crate::backend::{log, stream};
use crate::settings::{BlameMode, SETTINGS};
use crate::site::{Callee, Origin, Role, Site};
use crate::status::{ErrorKind, Failure, Platform, code};

#[derive(Clone, Copy)]
pub(super) struct Launch {
    /// Where it is listed. `None` if it is being recorded into a graph, and not run.
    queue: Option<QueueId>,
    /// The driver refused a question about its stream with a fault.
    follows_fault: bool,
    watch: Watch,
    /// The watchdog times its call.
    is_timed: bool,
}

/// What the blame mode does about a launch, and what it found ahead of the call.
#[derive(Clone, Copy)]
enum Watch {
    Nothing,
    /// `CUDA_LAUNCH_BLOCKING=1`, with no fault heard so far.
    Blocking,
    Mark(Option<PreparedMark>),
    Wait(Waited),
    /// It may block its stream, which must then get no wait and no mark.
    Hold,
}

/// A fault that `sync-check` met behind a launch.
pub(crate) struct FoundFault {
    pub code: i32,
    pub timing: Timing,
}

impl Launch {
    pub(super) fn begin(
        origin: Origin,
        role: Role,
        no_sync: bool,
        target: &mut Target,
        kernel: Option<Kernel>,
    ) -> Self {
        let mut launch = Self::begin_late(origin, role, no_sync, target, kernel);
        if SETTINGS.blame_mode_on(target.platform) != BlameMode::Suspects {
            target.locate();
        }
        launch.watch = match (launch.watch, launch.queue) {
            (Watch::Wait(_), Some(queue)) => Watch::Wait(waits::before(origin, queue, target)),
            (Watch::Mark(_), Some(queue)) => Watch::Mark(breadcrumbs::prepare(queue, target)),
            (watch, _) => watch,
        };
        let is_timed = target.platform == Platform::Cuda
            && SETTINGS.launches_block
            && SETTINGS.watchdog.is_some()
            && role == Role::Launch;
        if let Some(queue) = launch.queue.filter(|_| is_timed) {
            launch.is_timed = true;
            watchdog::begin_blocking_call(PENDING.own_call(queue, origin), stall::locate(target));
        }
        launch
    }

    /// Lists the launch, and leaves out what only makes sense ahead of its call.
    pub(super) fn begin_late(
        origin: Origin,
        role: Role,
        no_sync: bool,
        target: &Target,
        kernel: Option<Kernel>,
    ) -> Self {
        let (queue, follows_fault) = list(origin, target, kernel.filter(|&kernel| !is_named_late(kernel)));
        let watch = match (SETTINGS.blame_mode_on(target.platform), role) {
            (BlameMode::SyncCheck | BlameMode::Breadcrumbs, Role::BlockStream) => Watch::Hold,
            (BlameMode::SyncCheck, _) if !no_sync => Watch::Wait(Waited::Skipped),
            _ if target.platform == Platform::Hip => Watch::Nothing,
            (_, Role::Launch) if SETTINGS.launches_block && log::listen() && !log::has_heard_fault() => Watch::Blocking,
            (BlameMode::Breadcrumbs, _) => Watch::Mark(None),
            (BlameMode::SyncCheck, _) if SETTINGS.watchdog.is_some() => Watch::Mark(None),
            _ => Watch::Nothing,
        };
        Self { queue, follows_fault, watch, is_timed: false }
    }

    fn stop_timing(self) {
        if self.is_timed {
            watchdog::end_blocking_call();
        }
    }

    /// The driver has accepted it.
    pub(super) fn end(self, origin: Origin, target: &Target, kernel: Option<Kernel>) -> Option<FoundFault> {
        self.stop_timing();
        let Some(queue) = self.relist(origin, target, kernel) else {
            captures::add(target, key_of(origin, target), kernel);
            return None;
        };
        let is_unfinished = match self.watch {
            Watch::Wait(before) => return waits::after(origin, queue, target, before),
            // The runtime may have made its context only in this launch.
            Watch::Mark(prepared) => {
                let prepared = prepared.or_else(|| breadcrumbs::prepare(queue, target));
                let is_marked = breadcrumbs::try_mark(PENDING.own_call(queue, origin), target, prepared);
                !is_marked || SETTINGS.blame_mode == BlameMode::SyncCheck
            }
            Watch::Nothing | Watch::Blocking | Watch::Hold => true,
        };
        PENDING.end_call(queue, origin, is_unfinished);
        if let Watch::Hold = self.watch {
            holds::add(queue, target);
        }
        None
    }

    /// The runtime makes a thread's context current only inside its first call, and HIP names a kernel only now.
    fn relist(self, origin: Origin, target: &Target, kernel: Option<Kernel>) -> Option<QueueId> {
        let first = self.queue?;
        if first != (QueueId::Unknown { current: 0 }) && !kernel.is_some_and(is_named_late) {
            return Some(first);
        }
        let (queue, _) = list(origin, target, kernel);
        PENDING.withdraw_call(first, origin);
        queue
    }

    /// The driver has waited for it, and for all that its stream had before `tick`.
    pub(super) fn end_finished(self, origin: Origin, tick: Tick) {
        if let Some(queue) = self.queue {
            PENDING.end_call(queue, origin, false);
            PENDING.finish_stream(queue, tick);
        }
    }

    pub(super) fn abandon(self, origin: Origin) {
        self.stop_timing();
        if let Some(queue) = self.queue {
            PENDING.end_call(queue, origin, true);
        }
    }

    pub(super) fn fail(self, origin: Origin, failure: &Failure, log_position: log::Position) -> Timing {
        self.stop_timing();
        let Some(queue) = self.queue else { return Timing::Unknown };
        let follows_fault = self.follows_fault || matches!(self.watch, Watch::Wait(Waited::Faulted(_)));
        let is_fault = is_fault(origin.site, failure);
        let may_have_run = !follows_fault && may_have_run(origin, is_fault, log_position);
        match self.watch {
            // These stay listed as calls, for any other thread that notices the same fault.
            Watch::Blocking if may_have_run && is_fault => return Timing::Blocking(this_launch(queue, origin)),
            Watch::Wait(Waited::Idle) if may_have_run && is_fault => return Timing::During(this_launch(queue, origin)),
            _ => PENDING.end_call(queue, origin, may_have_run),
        }
        if follows_fault && matches!(self.watch, Watch::Wait(_)) { Timing::Before } else { Timing::Unknown }
    }
}

/// A math library reports a lost context in its own words, and some of CUDA's errors only may lose it.
pub(crate) fn is_fault(site: &Site, failure: &Failure) -> bool {
    failure.kind == ErrorKind::Fault
        || (failure.common_code().is_none_or(code::may_stick)
            && Platform::of_failure(site, failure).stuck_fault().is_some())
}

fn is_named_late(kernel: Kernel) -> bool {
    matches!(kernel, Kernel::OfHip { .. })
}

/// Gives its queue, and whether the driver answered with a fault.
fn list(origin: Origin, target: &Target, kernel: Option<Kernel>) -> (Option<QueueId>, bool) {
    let queue = match queue::is_capturing(target) {
        Ok(true) => return (None, false),
        Ok(false) => QueueId::of(target),
        Err(code) => Err(code),
    };
    let id = queue.unwrap_or_else(|_| QueueId::without_stream(target));
    let captured = if let Some(Kernel::Graph(executable)) = kernel { captures::held_by(executable) } else { None };
    let key = LaunchKey { captured, ..key_of(origin, target) };
    let ask_info = || {
        let info = id.info(target);
        journal::keep_context(&info);
        info
    };
    let begin_call = |name: Option<&str>| {
        journal::note(&key, name);
        PENDING.begin_call(id, key.clone(), name, ask_info);
    };
    kernel.and_then(|kernel| kernel.name(|name| begin_call(Some(name)))).unwrap_or_else(|| begin_call(None));
    (Some(id), queue.is_err_and(code::is_stuck) || is_null_stream_lost(target))
}

/// The null stream is asked nothing ahead of a launch, until some call has returned a fault.
fn is_null_stream_lost(target: &Target) -> bool {
    target.stream() == Some(stream::NULL)
        && log::has_heard_fault()
        && target.platform.enter(target.context).is_ok_and(|_guard| target.platform.stuck_fault().is_some())
}

fn key_of(origin: Origin, target: &Target) -> LaunchKey {
    let site = origin.site;
    // A wrapper of the user's may have the name of one of the safe layer's copies, but it shows no stream.
    let is_cudas_own = matches!(site.callee, Callee::CFunction | Callee::CudarcFunction | Callee::CudarcMethod)
        && site.library.has_common_codes()
        && target.stream().is_some();
    LaunchKey { runs_no_kernel: is_cudas_own && site.role != Role::Launch, ..LaunchKey::at(origin) }
}

fn this_launch(queue: QueueId, origin: Origin) -> Suspect {
    Suspect::new(&PENDING.own_call(queue, origin), 1)
}

/// Whether a call that failed may have enqueued work all the same.
fn may_have_run(origin: Origin, is_fault: bool, log_position: log::Position) -> bool {
    match origin.site.callee {
        // It may have made several launches, of which only the last was refused.
        Callee::Launcher | Callee::Unlisted | Callee::CName => true,
        _ if !is_fault => false,
        _ if SETTINGS.launches_block || !origin.site.library.is_driver_or_runtime() => true,
        Callee::CFunction => false,
        // The safe layer records events behind a launch, and one of those may meet its fault.
        Callee::CudarcFunction | Callee::CudarcMethod => log::failures_since(log_position)
            .first()
            .is_none_or(|first| matches!(first.role(), Some(Role::CreateEvent | Role::RecordEvent))),
    }
}
