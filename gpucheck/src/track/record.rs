//! What is learnt about one call, from its first argument to its outcome.
//!
//! It is plain data in the caller's frame, so calls can nest, and an `.await` can come between two
//! arguments.

use super::events::{self, Recording};
use super::launch::{FoundFault, Launch};
use super::pending::{PENDING, Tick};
use super::queue::{self, QueueId};
use super::{Kernel, Scope, Target, Timing};
use crate::backend::memory::MemoryType;
use crate::backend::{Handle, log};
use crate::site::{ImpliedTarget, Origin, Role};
use crate::status::{Failure, Platform};

#[derive(Clone, Copy)]
pub(crate) enum CopyDestination {
    Unknown,
    /// Host memory of a kind that the driver waits for.
    WaitedFor,
    Address(u64),
}

#[derive(Clone, Copy)]
pub(crate) struct Record {
    pub origin: Origin,
    /// The site's, but a helper's site has several.
    pub role: Role,
    pub no_sync: bool,
    pub target: Target,
    pub kernel: Option<Kernel>,
    pub event: Option<Handle>,
    pub bytes: Option<usize>,
    pub destination: CopyDestination,
    /// Whether the call is what its name says for certain. If not, its success proves nothing.
    pub is_certain: bool,
    /// Where this thread's log stood as the call began.
    pub log_position: log::Position,
    stage: Stage,
}

#[derive(Clone, Copy)]
enum Stage {
    NotBegun,
    /// A copy that may wait has a tick too.
    Launching(Launch, Option<Tick>),
    Waiting(Tick, Option<Recording>),
    RecordingEvent(Tick),
    Untracked,
}

impl Record {
    #[inline]
    pub(crate) fn new(origin: Origin, role: Role, target: Target) -> Self {
        Self {
            origin,
            role,
            no_sync: origin.site.no_sync,
            target,
            kernel: None,
            event: None,
            bytes: None,
            destination: CopyDestination::Unknown,
            is_certain: true,
            log_position: log::position(),
            stage: Stage::NotBegun,
        }
    }

    /// Its platform stays.
    #[inline]
    pub(crate) fn set_target(&mut self, target: Target) {
        self.target = Target { platform: self.target.platform, ..target };
    }

    /// Comes after the last argument, and just before the call.
    pub(crate) fn begin(&mut self) {
        if self.target.platform == Platform::Cuda && (self.role.enqueues_work() || self.role.allocates()) {
            log::listen();
        }
        if self.role != Role::Wait {
            self.event.into_iter().for_each(events::forget);
        }
        self.stage = match self.role {
            Role::Copy | Role::CopyToHost => {
                Stage::Launching(self.begin_launch(), self.bytes.is_some_and(|bytes| bytes > 0).then(|| PENDING.tick()))
            }
            role if role.enqueues_work() => Stage::Launching(self.begin_launch(), None),
            Role::Wait => Stage::Waiting(PENDING.tick(), self.event.and_then(events::recording_of)),
            Role::RecordEvent => Stage::RecordingEvent(PENDING.tick()),
            _ => Stage::Untracked,
        };
        self.log_position = log::position();
    }

    fn begin_launch(&mut self) -> Launch {
        Launch::begin(self.origin, self.role, self.no_sync, &mut self.target, self.kernel)
    }

    /// The call has done what it was asked. Only `sync-check` can find anything wrong here.
    pub(crate) fn succeed(&mut self) -> Option<FoundFault> {
        match (self.stage, self.event) {
            (Stage::Launching(launch, Some(tick)), _) if self.has_waited() => launch.end_finished(self.origin, tick),
            (Stage::Launching(launch, _), _) => return launch.end(self.origin, &self.target, self.kernel),
            (Stage::NotBegun, _) if self.role.enqueues_work() => {
                let launch = Launch::begin_late(self.origin, self.role, self.no_sync, &self.target, self.kernel);
                return launch.end(self.origin, &self.target, self.kernel);
            }
            (Stage::Waiting(tick, recording), _) if self.is_certain => self.finish_wait(tick, recording),
            (Stage::RecordingEvent(tick), Some(event)) => self.remember_event(event, tick),
            (_, Some(event)) if matches!(self.role, Role::CreateEvent | Role::RecordEvent) => events::forget(event),
            _ => {}
        }
        None
    }

    /// The call has failed. Says what is known of when a fault came, should this be one.
    pub(crate) fn fail(&self, failure: &Failure) -> Timing {
        match self.stage {
            Stage::Launching(launch, _) => launch.fail(self.origin, failure, self.log_position),
            _ => Timing::Unknown,
        }
    }

    /// The call has panicked, or an early return has come between. It may have enqueued work.
    pub(crate) fn abandon(&self) {
        if let Stage::Launching(launch, _) = self.stage {
            launch.abandon(self.origin);
        }
    }

    /// Whether the driver has waited for this copy, and so for all that was ahead of it.
    fn has_waited(&self) -> bool {
        let is_blocking_call = self.origin.site.implied_target == ImpliedTarget::NullStream;
        self.is_certain
            && self.target.stream().is_some()
            && match self.destination {
                CopyDestination::Unknown => false,
                CopyDestination::WaitedFor => true,
                CopyDestination::Address(address) => match self.target.platform.memory_type(address) {
                    Ok(MemoryType::Pageable) => true,
                    Ok(MemoryType::Pinned) => is_blocking_call,
                    Ok(MemoryType::Device) | Err(_) => false,
                },
            }
    }

    fn finish_wait(&self, tick: Tick, recording: Option<Recording>) {
        match (self.event, self.target.scope) {
            // If another thread has recorded it anew meanwhile, this may have waited for that.
            (Some(event), _) => {
                if let Some(Recording { queue, tick }) = recording.filter(|_| events::recording_of(event) == recording)
                {
                    PENDING.finish_stream(queue, tick);
                }
            }
            (None, Scope::Stream(_)) => {
                self.running_queue().into_iter().for_each(|queue| PENDING.finish_stream(queue, tick))
            }
            (None, Scope::WholeContext) => PENDING.finish_context(queue::context_of(&self.target), tick),
            (None, Scope::Unknown) => {}
        }
    }

    fn remember_event(&self, event: Handle, tick: Tick) {
        match self.is_certain.then(|| self.running_queue()).flatten() {
            Some(queue) => events::remember(event, Recording { queue, tick }),
            None => events::forget(event),
        }
    }

    /// Its stream's, unless that is capturing. Even a wait succeeds then, if it is the user's own.
    fn running_queue(&self) -> Option<QueueId> {
        let is_running = self.target.stream().is_some() && queue::is_capturing(&self.target) == Ok(false);
        is_running.then(|| QueueId::of(&self.target).ok()).flatten()
    }
}
