//! A call's beginning and its end. A good call passes here, so all that is rare stands in functions of its own.

use super::record::{Call, Stage};
use crate::backend::{Handle, log};
use crate::site::{Callee, Role};
use crate::status::Failure;
use crate::track::arguments::{GivenArguments, Mismatch};
use crate::track::blame::{FoundFault, Timing};
use crate::track::events;
use crate::track::launch::Launch;
use crate::track::progress::Tick;
use std::any::Any;
use std::sync::Arc;

impl Call {
    /// Whether a launch on a known stream is a plain repeat, with the right arguments. If not, the caller goes on to
    /// `compare_arguments` and `approve_launch`. All three come before `begin`.
    #[inline(always)]
    pub(crate) fn repeats_launch<Module>(
        &mut self,
        function: Handle,
        module: &Arc<Module>,
        arguments: GivenArguments<'_>,
    ) -> bool {
        let Some(launch) = Launch::repeat(self.origin, function, module, &self.target, arguments) else { return false };
        self.launch = Some(launch);
        self.stage = Stage::PreparedPlainly;
        true
    }

    /// Lets the next launch like this one be a plain repeat, if it can be.
    pub(crate) fn approve_launch(&self, module: &Arc<impl Any + Send + Sync>, arguments: GivenArguments<'_>) {
        if let Some(launch) = &self.launch {
            launch.approve(module, arguments);
        }
    }

    /// With `is_strict`, a mismatch that lets the launch go on is given each time, and otherwise only once.
    pub(crate) fn compare_arguments(
        &mut self,
        arguments: GivenArguments<'_>,
        is_strict: bool,
    ) -> Option<Box<Mismatch>> {
        log::listen();
        let launch = self.launch.insert(Launch::prepare(self.origin, self.kernel, &self.target));
        launch.mismatch(self.kernel?, &self.target, arguments, is_strict)
    }

    /// Prepares a method of one of cudarc's objects. The site's role is a constant, so this picks the path at compile
    /// time.
    #[inline(always)]
    pub(crate) fn prepare_method(&mut self) {
        if !self.is_gpu_call() {
            return;
        }
        match self.role {
            // The buffer is recorded from the call's value.
            Role::Allocate if log::has_started() => self.stage = Stage::PreparedPlainly,
            // The record only serves to explain a failure, as that of a kernel's look-up does.
            Role::Plain => self.stage = Stage::PreparedPlainly,
            Role::Enqueue | Role::AllocateFilled => self.stage = Stage::MayRepeat,
            _ => {}
        }
    }

    /// Comes after the last argument, and just before the call.
    #[inline(never)]
    pub(crate) fn begin(&mut self) {
        self.begin_inline();
    }

    #[inline(always)]
    pub(crate) fn begin_inline(&mut self) {
        match self.stage {
            Stage::NotBegun => self.begin_any(),
            Stage::MayRepeat => self.begin_likely_repeat(),
            Stage::PreparedPlainly => self.begin_plainly(),
            Stage::Begun | Stage::BegunPlainly | Stage::Ended => {}
        }
    }

    #[inline(always)]
    fn begin_plainly(&mut self) {
        if let Some(launch) = &self.launch {
            launch.begin_plainly();
        }
        self.stage = Stage::BegunPlainly;
        self.log_position = log::position();
    }

    #[inline(never)]
    fn begin_likely_repeat(&mut self) {
        let Some(launch) = Launch::repeat_without_kernel(self.origin, &self.target) else { return self.begin_any() };
        self.launch = Some(launch);
        self.begin_plainly();
    }

    #[inline(never)]
    fn begin_any(&mut self) {
        if !self.is_gpu_call() {
            return;
        }
        if self.launch.is_none() {
            self.prepare();
        }
        if let Some(launch) = &mut self.launch {
            launch.begin(self.role, self.no_sync, &mut self.target);
        }
        self.stage = if self.success_tells_nothing() { Stage::BegunPlainly } else { Stage::Begun };
        self.log_position = log::position();
    }

    #[inline]
    fn success_tells_nothing(&self) -> bool {
        match (self.role, self.site().callee()) {
            (_, Callee::Launcher) => false,
            (Role::Launch | Role::Enqueue | Role::AllocateFilled, _) => {
                self.launch.as_ref().is_some_and(Launch::is_plain)
            }
            _ => false,
        }
    }

    #[inline]
    fn prepare(&mut self) {
        if self.site().has_handles() && !self.needs_handles_only_to_fail() {
            self.read_handles();
        }
        let backend = self.target.backend();
        if self.site().callee() == Callee::Launcher {
            if !backend.listen() {
                self.earlier_error = backend.last_error();
            }
        } else if self.role.enqueues_work() || self.role.allocates() {
            backend.listen();
        }
        if self.event != 0 && self.role != Role::Wait {
            events::forget(self.event);
        }
        match self.role {
            role if role.enqueues_work() => self.launch = Some(Launch::prepare(self.origin, self.kernel, &self.target)),
            Role::Wait if self.event != 0 => {
                self.tick = events::recording_of(self.event).map(|recording| recording.tick)
            }
            Role::Wait | Role::RecordEvent => self.tick = Some(Tick::next()),
            _ => {}
        }
    }

    /// Ends a good call that only has to count its launch, if it has one, and says whether this was such a call.
    #[inline(always)]
    pub(crate) fn succeed_plainly(&mut self) -> bool {
        if self.stage != Stage::BegunPlainly {
            return false;
        }
        if let Some(launch) = self.launch.take() {
            launch.end_plainly();
        }
        if self.kept.is_some() {
            self.drop_kept();
        }
        self.stage = Stage::Ended;
        true
    }

    #[inline(never)]
    fn drop_kept(&mut self) {
        self.kept = None;
    }

    #[inline]
    pub(crate) fn has_ended(&self) -> bool {
        self.stage == Stage::Ended
    }

    /// The call has done what it was asked. Only `sync-check` can find anything wrong here.
    #[inline]
    pub(crate) fn succeed(&mut self) -> Option<FoundFault> {
        if !self.role.enqueues_work() {
            self.remember();
            return None;
        }
        if !self.has_begun() {
            self.begin_late();
        }
        let launch = self.launch.take()?;
        if let Some(evidence) = self.has_waited() {
            launch.end_finished(evidence);
            return None;
        }
        launch.end(self.kernel, &self.target)
    }

    #[inline]
    fn has_begun(&self) -> bool {
        matches!(self.stage, Stage::Begun | Stage::BegunPlainly)
    }

    /// Begins a call after it has returned, since its arguments left no earlier place. Nothing that it may have waited
    /// for counts as proven.
    #[cold]
    fn begin_late(&mut self) {
        let launch = self.launch.get_or_insert_with(|| Launch::prepare(self.origin, self.kernel, &self.target));
        launch.begin_late(self.role, self.no_sync, &self.target);
        self.is_certain = false;
    }

    pub(crate) fn kernel_name(&self) -> Option<String> {
        self.launch.as_ref()?.kernel_name()
    }

    /// The call has failed. Says what is known of when a fault came, should this be one.
    pub(crate) fn fail(&mut self, failure: &Failure) -> Timing {
        if self.needs_handles_only_to_fail() {
            self.read_handles();
        }
        match self.launch.take() {
            Some(launch) if self.has_begun() => launch.fail(failure, self.log_position),
            _ => Timing::Unknown,
        }
    }

    /// Ends a call that a panic or an early return has cut short, and that may have enqueued work. For a call that has
    /// ended, this does nothing.
    #[inline(never)]
    pub(crate) fn abandon(&mut self) {
        self.kept = None;
        if let Some(launch) = self.launch.take()
            && self.has_begun()
        {
            launch.abandon();
        }
    }
}
