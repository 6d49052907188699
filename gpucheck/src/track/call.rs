//! What is learnt about one call, from its first argument to its outcome.
//!
//! A `Call` is plain data in its caller's frame, so calls can nest, and an `.await` can come between two arguments.

use super::allocations::{self, Allocation, Memory};
use super::arguments::{GivenArguments, Mismatch};
use super::blame::{FoundFault, Timing};
use super::captures;
use super::events::{self, Recording};
use super::kernel::Kernel;
use super::launch::Launch;
use super::operands::{Kind, Operand, Operands};
use super::progress::{self, Tick};
use super::queue::QueueId;
use super::target::{Scope, Target};
use crate::backend::memory::MemoryType;
use crate::backend::module::Image;
use crate::backend::{Handle, log, stream};
use crate::settings::{BlameMode, SETTINGS};
use crate::site::{Callee, ImpliedTarget, Origin, Parameter, Role, Site};
use crate::status::{Failure, Library, Platform};
use std::any::Any;
use std::ffi::CString;
use std::sync::{Arc, Weak};

/// The type of a call's value, as far as it is known before the call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ValueType {
    CudarcStatus,
    /// Another status, or whatever a launcher gives.
    OtherStatus,
    /// This makes it a GPU call only on an event, whose `is_complete` has no status.
    Bool,
    Other,
}

/// The one thing that a call may need beyond words.
pub(crate) enum Kept {
    /// The stream or the module that the call was given, and may drop.
    Owner(Weak<dyn Any + Send + Sync>),
    /// A name that the call consumes.
    Name(CString),
    /// Gives the code that the call consumes.
    Image(Box<dyn FnOnce() -> Option<Image> + Send + Sync>),
    /// Why the launch must not be made.
    Refusal(Box<Mismatch>),
}

pub struct Call {
    pub(crate) origin: Origin,
    /// The site's, but a helper's site has several.
    pub(crate) role: Role,
    pub(crate) no_sync: bool,
    pub(crate) value_type: ValueType,
    /// Whether the call is what its name says for certain. If not, its success proves nothing.
    pub(crate) is_certain: bool,
    has_stream_argument: bool,
    pub(crate) target: Target,
    pub(crate) kernel: Option<Kernel>,
    /// 0 if there is none.
    pub(crate) event: Handle,
    /// For the safe layer, the error from some `Drop` that its context had parked. For a launcher on HIP or on a
    /// driver with no log, what the last-error slot had.
    pub(crate) earlier_error: Option<i32>,
    /// Where this thread's log stood as the call began.
    pub(crate) log_position: log::Position,
    stage: Stage,
    pub(crate) kept: Option<Kept>,
    pub(crate) operands: Operands,
}

enum Stage {
    NotBegun,
    /// A builder's launch has found its slot, to have its arguments compared.
    Prepared(Launch),
    Launching(Launch),
    /// A wait for an event has the tick of that event's recording.
    Waiting(Option<Tick>),
    RecordingEvent(Tick),
    /// It needs nothing more, or it has ended.
    Idle,
}

impl Call {
    #[inline]
    pub(crate) fn new(origin: Origin, value_type: ValueType) -> Self {
        let site = origin.site;
        let target = match site.implied_target() {
            ImpliedTarget::Unknown => Target::UNKNOWN,
            ImpliedTarget::NullStream => Target::raw_stream(stream::NULL),
            ImpliedTarget::CurrentContext => Target::CURRENT_CONTEXT,
        };
        let platform = if value_type == ValueType::OtherStatus { Platform::of_call(site) } else { Platform::Cuda };
        // A name is borne out by cudarc's own types, or for other bindings by the user's `unsafe`. A method's name is
        // borne out by its receiver alone, which comes later.
        let is_borne_out = site.is_unsafe() || value_type == ValueType::CudarcStatus;
        Self {
            origin,
            role: site.role(),
            no_sync: site.function.no_sync,
            value_type,
            is_certain: is_borne_out && site.callee() != Callee::CudarcMethod,
            has_stream_argument: false,
            target: target.on(platform),
            kernel: None,
            event: 0,
            earlier_error: None,
            log_position: log::position(),
            stage: Stage::NotBegun,
            kept: None,
            operands: Operands::NONE,
        }
    }

    /// For a call that gpucheck makes itself.
    #[inline]
    pub(crate) fn of_helper(origin: Origin, role: Role, target: Target) -> Self {
        Self { role, target, ..Self::new(origin, ValueType::CudarcStatus) }
    }

    /// For a call that needed no record until it failed.
    pub(crate) fn of_failure(origin: Origin, failure: &Failure) -> Self {
        Self::of_helper(origin, origin.site.role(), Target::UNKNOWN.on(Platform::of_failure(origin.site, failure)))
    }

    #[inline]
    pub(crate) fn site(&self) -> Site {
        self.origin.site
    }

    /// Whether its types say that this is a GPU call.
    #[inline]
    pub(crate) fn counts(&self) -> bool {
        match self.value_type {
            ValueType::CudarcStatus | ValueType::OtherStatus => true,
            ValueType::Bool => self.event != 0 && self.site().callee() == Callee::CudarcMethod,
            ValueType::Other => false,
        }
    }

    #[inline]
    pub(crate) fn operand(&self, parameter: Parameter) -> Option<Operand> {
        self.operands.get(self.site(), parameter)
    }

    /// A raw handle may reach the driver only where the user answers for it with `unsafe`. Elsewhere nothing says
    /// whose it is by now.
    #[inline]
    pub(crate) fn trusted_stream(&self, handle: Handle) -> Option<Target> {
        (self.site().is_unsafe() || stream::is_implicit(handle)).then(|| Target::raw_stream(handle))
    }

    /// The user's own function may take two streams, and launch on either.
    #[inline]
    pub(crate) fn note_stream_argument(&mut self, target: Target) {
        let is_only_one = !self.has_stream_argument || self.target.stream() == target.stream();
        self.target = if is_only_one { target } else { Target::UNKNOWN }.on(self.target.platform);
        self.has_stream_argument = true;
    }

    /// Reads the operands that say where the work goes and what it is.
    #[inline]
    fn read_handles(&mut self) {
        let site = self.site();
        for (parameter, slot) in site.parameters() {
            let operand = self.operands.at(slot);
            // Other bindings have handles of their own types, so where the tables have a handle any pointer will do.
            let handle = if site.callee() == Callee::CFunction { operand.pointer() } else { None };
            match parameter {
                Parameter::Stream => {
                    if let Some(target) = handle.and_then(|handle| self.trusted_stream(handle)) {
                        self.note_stream_argument(target);
                    }
                }
                Parameter::Kernel if operand.kind == Kind::Function => self.note_kernel(operand),
                Parameter::Kernel if handle.is_some() => self.note_kernel(operand),
                Parameter::Executable => self.kernel = operand.pointer().map(Kernel::Graph),
                Parameter::Event => {
                    self.event = if operand.kind == Kind::Event { operand.word as Handle } else { handle.unwrap_or(0) };
                    self.is_certain &= self.event != 0;
                }
                // Null means the current context.
                Parameter::Context => match handle {
                    Some(context) if context == 0 || site.is_unsafe() => self.target = self.target.in_context(context),
                    _ => self.is_certain = false,
                },
                _ => {}
            }
        }
    }

    fn note_kernel(&mut self, operand: Operand) {
        let handle = operand.word as Handle;
        let is_runtimes = operand.kind != Kind::Function && self.site().library() == Library::Runtime;
        // Other bindings may have a runtime of their own, and a default build starts no second one to ask.
        let may_ask_runtime =
            || self.value_type == ValueType::CudarcStatus || SETTINGS.blame_mode != BlameMode::Suspects;
        self.kernel = match self.target.platform {
            _ if !self.site().is_unsafe() => None,
            Platform::Hip if handle == 0 => None,
            Platform::Hip => Some(Kernel::OfHip { handle, is_module_function: operand.kind == Kind::HipFunction }),
            Platform::Cuda if is_runtimes => may_ask_runtime().then_some(Kernel::OfRuntime(handle)),
            Platform::Cuda => Some(Kernel::OfDriver(handle)),
        };
    }

    /// For a launch whose stream and kernel are known, ahead of `begin`. With `is_strict`, a mismatch that lets the
    /// launch go on is given each time, and otherwise only once.
    #[inline]
    pub(crate) fn compare_arguments(
        &mut self,
        arguments: GivenArguments<'_>,
        is_strict: bool,
    ) -> Option<Box<Mismatch>> {
        log::listen();
        let launch = Launch::prepare(self.origin, self.kernel, &self.target);
        let mismatch = self.kernel.and_then(|kernel| launch.mismatch(kernel, &self.target, arguments, is_strict));
        self.stage = Stage::Prepared(launch);
        mismatch
    }

    /// Comes after the last argument, and just before the call.
    #[inline(never)]
    pub(crate) fn begin(&mut self) {
        if !self.counts() {
            return;
        }
        let prepared = match std::mem::replace(&mut self.stage, Stage::Idle) {
            Stage::Prepared(launch) => Some(launch),
            _ => None,
        };
        if prepared.is_none() {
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
        self.stage = match self.role {
            role if role.enqueues_work() => {
                let mut launch = prepared.unwrap_or_else(|| Launch::prepare(self.origin, self.kernel, &self.target));
                launch.begin(role, self.no_sync, &mut self.target);
                Stage::Launching(launch)
            }
            Role::Wait if self.event == 0 => Stage::Waiting(Some(Tick::next())),
            Role::Wait => Stage::Waiting(events::recording_of(self.event).map(|recording| recording.tick)),
            Role::RecordEvent => Stage::RecordingEvent(Tick::next()),
            _ => Stage::Idle,
        };
        self.log_position = log::position();
    }

    /// Keeps the call's stream or module alive while the driver is asked about it. If the call has dropped its
    /// stream, that counts as unknown from now on.
    #[inline]
    pub(crate) fn take_owner(&mut self) -> Option<Arc<dyn Any + Send + Sync>> {
        let Some(Kept::Owner(owner)) = self.kept.take_if(|kept| matches!(kept, Kept::Owner(_))) else { return None };
        let owner = owner.upgrade();
        if owner.is_none() {
            self.target = Target::UNKNOWN.on(self.target.platform).on_device(self.target.device());
        }
        owner
    }

    /// The call has done what it was asked. Only `sync-check` can find anything wrong here.
    #[inline]
    pub(crate) fn succeed(&mut self) -> Option<FoundFault> {
        let mut late = match std::mem::replace(&mut self.stage, Stage::Idle) {
            Stage::Launching(launch) if self.has_waited() => {
                launch.end_finished();
                return None;
            }
            Stage::Launching(launch) => return launch.end(self.kernel, &self.target),
            Stage::Prepared(launch) => launch,
            Stage::NotBegun if self.role.enqueues_work() => Launch::prepare(self.origin, self.kernel, &self.target),
            stage => {
                self.remember(&stage);
                return None;
            }
        };
        late.begin_late(self.role, self.no_sync, &self.target);
        late.end(self.kernel, &self.target)
    }

    /// The call has failed. Says what is known of when a fault came, should this be one.
    pub(crate) fn fail(&mut self, failure: &Failure) -> Timing {
        match std::mem::replace(&mut self.stage, Stage::Idle) {
            Stage::Launching(launch) => launch.fail(failure, self.log_position),
            _ => Timing::Unknown,
        }
    }

    /// The call has panicked, or an early return has come between. It may have enqueued work.
    #[inline(never)]
    pub(crate) fn abandon(&mut self) {
        self.kept = None;
        if let Stage::Launching(launch) = std::mem::replace(&mut self.stage, Stage::Idle) {
            launch.abandon();
        }
    }

    /// Whether this is a copy that the driver has waited for, and so for all that was ahead of it.
    #[inline]
    fn has_waited(&self) -> bool {
        matches!(self.role, Role::Copy | Role::CopyToHost) && self.has_copy_waited()
    }

    fn has_copy_waited(&self) -> bool {
        let site = self.site();
        let has_bytes = self.operands.bytes(site).is_some_and(|bytes| bytes > 0);
        if !self.is_certain || self.target.stream().is_none() || !has_bytes {
            return false;
        }
        let is_blocking_call = site.implied_target() == ImpliedTarget::NullStream;
        let destination = self.operand(Parameter::Destination);
        if (is_blocking_call && self.role == Role::CopyToHost) || destination.is_some_and(|to| to.kind == Kind::NewVec)
        {
            return true;
        }
        let is_trusted = site.is_unsafe() || site.callee() == Callee::CudarcMethod;
        match destination.and_then(Operand::address) {
            Some(address) if is_trusted => match self.target.backend().memory_type(address) {
                Ok(MemoryType::Pageable) => true,
                Ok(MemoryType::Pinned) => is_blocking_call,
                Ok(MemoryType::Device) | Err(_) => false,
            },
            _ => false,
        }
    }

    /// Keeps what a good call that enqueues nothing has proven, made or freed.
    fn remember(&mut self, stage: &Stage) {
        match (stage, self.role) {
            (&Stage::Waiting(Some(tick)), _) if self.is_certain => self.finish_wait(tick),
            (&Stage::RecordingEvent(tick), _) if self.event != 0 => self.remember_event(tick),
            (_, Role::CreateEvent | Role::RecordEvent) => {
                events::forget(self.written(Parameter::NewEvent).unwrap_or(self.event))
            }
            (_, Role::Allocate | Role::AllocatePinned) => {
                if let Some(address) = self.written(Parameter::NewPointer) {
                    self.record_allocation(address as u64, None, None);
                }
            }
            (_, Role::Release) => {
                let freed = self.operand(Parameter::Freed).or_else(|| self.operand(Parameter::FreedPinned));
                if let Some(address) = freed.and_then(Operand::address)
                    && self.site().is_unsafe()
                {
                    allocations::record_free(self.target.platform, address, self.origin);
                }
            }
            _ => {
                let executable = self.kernel.map(Kernel::handle).or_else(|| self.written(Parameter::NewExecutable));
                if let Some((executable, graph)) =
                    executable.zip(self.operand(Parameter::Graph).and_then(Operand::pointer))
                {
                    captures::instantiate(executable, graph);
                }
            }
        }
    }

    /// The handle or the address that the call has written through that operand.
    fn written(&self, parameter: Parameter) -> Option<Handle> {
        let place = self.operand(parameter)?;
        let is_readable = place.kind == Kind::PointerToWord && place.word != 0 && self.site().is_unsafe();
        // SAFETY: the user answers for the pointer, and the call has just written a word there.
        is_readable.then(|| unsafe { std::ptr::with_exposed_provenance::<Handle>(place.word as usize).read() })
    }

    pub(crate) fn memory(&self) -> Memory {
        if self.role == Role::AllocatePinned { Memory::Pinned } else { Memory::Device }
    }

    /// For the buffer that the call has made. What is `None` comes from the operands, or from the driver.
    #[inline]
    pub(crate) fn record_allocation(&self, address: u64, bytes: Option<usize>, device: Option<usize>) {
        let backend = self.target.backend();
        let bytes = bytes.or_else(|| self.operands.bytes(self.site()));
        if address == 0 || bytes == Some(0) {
            return;
        }
        let Some(id) = backend.id_of_new_buffer(address, self.target.stream()) else { return };
        // A pitched allocation's size is the driver's choice.
        let bytes = match bytes {
            None if !SETTINGS.is_sanitized => backend.range_around(address).ok().map(|(_, bytes)| bytes),
            known => known,
        };
        if let Some((bytes, device)) = bytes.zip(device.or_else(|| self.target.ask_device())) {
            let allocation = Allocation { origin: self.origin, bytes, memory: self.memory(), device };
            allocations::record_with_id(self.target.platform, address, id, allocation);
        }
    }

    fn finish_wait(&self, tick: Tick) {
        if self.event != 0 {
            // If another thread has recorded the event anew meanwhile, this call may have waited for that.
            if let Some(recording) = events::recording_of(self.event).filter(|recording| recording.tick == tick) {
                progress::finish_stream(recording.queue, tick);
            }
        } else if self.target.scope == Scope::WholeContext {
            progress::finish_context(self.target.context_or_current(), tick);
        } else if let Some(queue) = QueueId::if_running(&self.target) {
            progress::finish_stream(queue, tick);
        }
    }

    fn remember_event(&self, tick: Tick) {
        let queue = if self.is_certain { QueueId::if_running(&self.target) } else { None };
        match queue {
            Some(queue) => events::remember(self.event, Recording { queue, tick }),
            None => events::forget(self.event),
        }
    }
}
