//! Fills a call's record from its arguments.
//!
//! Each public method is an identity function around one argument. None is inlined, which keeps the
//! user's function small.

mod ending;
mod subjects;

use crate::adapter::buffers::{MayHoldBuffer, NewBuffer};
use crate::adapter::resource::{Module, Seen, Stream, StreamOption};
use crate::adapter::{bindings, operands, runtime};
use crate::backend::{Handle, log, stream};
use crate::cast;
use crate::report::subject::{Shape, Subject};
use crate::settings::{BlameMode, SETTINGS};
use crate::site::{Callee, ImpliedTarget, Origin, Role, Site};
use crate::status::{Library, Platform};
use crate::track::arguments::Mismatch;
use crate::track::{CopyDestination, Kernel, Record, Scope, Target};
use std::sync::Weak;

/// The type of a call's value, as far as it matters here.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Gives {
    CudarcStatus,
    Bool,
    Other,
}

impl Gives {
    #[inline]
    pub(super) fn of<V>() -> Self {
        match (bindings::is_status::<V>(), cast::is::<V, bool>()) {
            (true, _) => Self::CudarcStatus,
            (false, true) => Self::Bool,
            (false, false) => Self::Other,
        }
    }
}

pub struct Notes {
    pub(super) record: Record,
    /// The value's type says that this is a GPU call.
    counts: bool,
    gives: Gives,
    /// How many are still to come before the call is made.
    remaining: u8,
    /// The stream that an argument has shown.
    stream_argument: Option<Scope>,
    /// Where the call may drop its stream, this says afterwards whether it has.
    pub(super) stream_owner: Option<Weak<Stream>>,
    has_ended: bool,
    elements: Option<usize>,
    /// Where the call writes the event, the address or the executable graph that it makes.
    place: Option<usize>,
    graph: Option<Handle>,
    shape: Shape,
    subject: Subject,
    pub(super) module: Option<Weak<Module>>,
    device_for_context: Option<u16>,
    /// The driver must not be asked about the kernel once the call is over.
    may_drop_kernel: bool,
    deferred_error: Option<i32>,
    /// For a launcher on HIP, or on a driver with no log.
    last_error_before: Option<i32>,
    /// The expansion has a way around the launch.
    pub(super) may_refuse: bool,
    /// Why the launch must not be made.
    pub(super) refusal: Option<Box<Mismatch>>,
}

impl Notes {
    #[inline]
    pub(super) fn new(origin: Origin, counts: bool, is_certain: bool, gives: Gives) -> Self {
        let site = origin.site;
        let target = match site.implied_target {
            ImpliedTarget::Unknown => Target::UNKNOWN,
            ImpliedTarget::NullStream => Target::raw_stream(stream::NULL),
            ImpliedTarget::CurrentContext => Target::CURRENT_CONTEXT,
        };
        let platform = if gives == Gives::CudarcStatus || !counts { Platform::Cuda } else { Platform::of_call(site) };
        let mut record = Record::new(origin, site.role, Target { platform, ..target });
        record.is_certain = is_certain;
        if (site.role, site.implied_target) == (Role::CopyToHost, ImpliedTarget::NullStream) {
            record.destination = CopyDestination::WaitedFor;
        }
        Self {
            record,
            counts,
            gives,
            remaining: site.notes,
            stream_argument: None,
            stream_owner: None,
            has_ended: false,
            elements: None,
            place: None,
            graph: None,
            shape: Shape::default(),
            subject: Subject::Nothing,
            module: None,
            device_for_context: None,
            may_drop_kernel: false,
            deferred_error: None,
            last_error_before: None,
            may_refuse: true,
            refusal: None,
        }
    }

    #[inline]
    pub(super) fn site(&self) -> &'static Site {
        self.record.origin.site
    }

    fn begin(&mut self) {
        let platform = self.record.target.platform;
        if self.site().callee == Callee::Launcher && (platform == Platform::Hip || !log::listen()) {
            self.last_error_before = runtime::last_error(platform);
        }
        self.record.begin();
    }

    #[inline]
    pub(super) fn noted<T>(&mut self, argument: T) -> T {
        self.remaining -= 1;
        if self.remaining == 0 && self.counts {
            self.begin();
        }
        argument
    }

    /// A handle of cudarc's own type. Where the tables say what stands here, any pointer will do, since
    /// other bindings have types of their own.
    #[inline]
    fn handle<T>(&self, argument: &T, own_type: Option<Handle>) -> Option<Handle> {
        own_type.or_else(|| cast::pointer(argument).filter(|_| self.site().callee == Callee::CFunction))
    }

    /// A raw handle may reach the driver only where the user answers for it with `unsafe`. Elsewhere
    /// nothing says whose it is by now, so the stream counts as unknown.
    fn raw_stream(&self, handle: Handle) -> Option<Target> {
        (self.site().is_unsafe || stream::is_implicit(handle)).then(|| Target::raw_stream(handle))
    }

    /// For an argument that is evaluated after all the operands, and may leave the function.
    #[inline(never)]
    pub fn __last_argument<T>(&mut self, argument: T) -> T {
        self.noted(argument)
    }

    #[inline(never)]
    pub fn __stream<T>(&mut self, argument: T) -> T {
        let raw = || self.raw_stream(self.handle(&argument, operands::raw_stream(&argument))?);
        if let Some(target) = operands::safe_stream(&argument).or_else(raw) {
            // The user's own function may take two, and launch on either.
            let is_only_one = *self.stream_argument.get_or_insert(target.scope) == target.scope;
            self.record.set_target(if is_only_one { target } else { Target::UNKNOWN });
            self.stream_argument = Some(self.record.target.scope);
            self.stream_owner = operands::moved_stream(&argument).or(self.stream_owner.take());
        }
        self.noted(argument)
    }

    /// `stream = ..`. It comes first, so what the call itself shows replaces it.
    #[inline(never)]
    pub fn __stream_option<S: StreamOption + ?Sized>(&mut self, stream: &S) {
        let target = stream.target();
        let trusted = if S::IS_RAW { target.stream().and_then(|handle| self.raw_stream(handle)) } else { Some(target) };
        if let Some(target) = trusted.filter(|_| self.record.target.scope == Scope::Unknown) {
            self.record.set_target(target);
            self.stream_owner = stream.owner();
        }
        self.noted(());
    }

    #[inline(never)]
    pub fn __launch_config<T>(&mut self, argument: T) -> T {
        // SAFETY: the pointer is on its way into a launch that the user answers for, which reads it too.
        let config = self.site().is_unsafe.then(|| unsafe { operands::read_launch_config(&argument) });
        if let Some((stream, shape)) = config.flatten() {
            self.record.set_target(Target::raw_stream(stream));
            self.shape = shape;
        }
        self.noted(argument)
    }

    #[inline(never)]
    pub fn __kernel<T>(&mut self, argument: T) -> T {
        let own_type = operands::raw_function(&argument);
        let is_runtimes = own_type.is_none() && self.site().library == Library::Runtime;
        // Other bindings may have a runtime of their own, and a default build starts no second one to ask.
        let may_ask = !is_runtimes || self.gives == Gives::CudarcStatus || SETTINGS.blame_mode != BlameMode::Suspects;
        let handle = self.handle(&argument, own_type).filter(|_| self.site().is_unsafe && may_ask);
        self.record.kernel = handle.and_then(|handle| match self.record.target.platform {
            Platform::Hip => {
                let is_module_function = std::any::type_name::<T>().ends_with("::ihipModuleSymbol_t");
                (handle != 0).then_some(Kernel::OfHip { handle, is_module_function })
            }
            Platform::Cuda if is_runtimes => Some(Kernel::OfRuntime(handle, runtime::driver_function)),
            Platform::Cuda => Some(Kernel::OfDriver(handle)),
        });
        self.noted(argument)
    }

    #[inline(never)]
    pub fn __event<T>(&mut self, argument: T) -> T {
        self.record.event = operands::safe_event(&argument).or(self.handle(&argument, operands::raw_event(&argument)));
        self.record.is_certain &= self.record.event.is_some();
        self.noted(argument)
    }

    #[inline(never)]
    pub fn __place<T>(&mut self, argument: T) -> T {
        let is_for_address = cast::is::<T, *mut u64>() || cast::is::<T, *mut usize>();
        let name = std::any::type_name::<T>();
        // A `cudaPitchedPtr` starts with its address.
        let is_for_pointer = name.starts_with("*mut *") || name.ends_with("::cudaPitchedPtr");
        let is_readable = (is_for_address || is_for_pointer) && self.site().is_unsafe;
        self.place = cast::pointer(&argument).filter(|&place| place != 0 && is_readable);
        self.noted(argument)
    }

    /// Takes the value of one of the safe or `result` layer's allocations on its way to its check. See `choice`
    /// for the tag.
    #[inline(never)]
    pub fn buffer<V: MayHoldBuffer<Tag>, Tag>(value: V, _: Tag, notes: &mut Self) -> V {
        let is_buffer = |buffer: &NewBuffer| buffer.bytes.is_some() || notes.site().callee == Callee::CudarcFunction;
        if let Some(NewBuffer { address, bytes, device }) = V::buffer(&value).filter(is_buffer) {
            notes.hold(address, bytes, device);
        }
        value
    }

    #[inline(never)]
    pub fn __graph<T>(&mut self, argument: T) -> T {
        self.graph = cast::pointer(&argument);
        self.noted(argument)
    }

    #[inline(never)]
    pub fn __executable<T>(&mut self, argument: T) -> T {
        self.record.kernel = cast::pointer(&argument).map(Kernel::Graph);
        self.noted(argument)
    }

    #[inline]
    pub fn __may_drop_kernel(&mut self) {
        self.may_drop_kernel = true;
    }

    #[inline]
    pub fn __cannot_refuse(&mut self) {
        self.may_refuse = false;
    }

    /// Null means the current one.
    #[inline(never)]
    pub fn __context<T>(&mut self, argument: T) -> T {
        let handle = self.handle(&argument, None).filter(|&handle| handle == 0 || self.site().is_unsafe);
        self.record.target.context = handle.filter(|&handle| handle != 0);
        self.record.is_certain &= handle.is_some();
        self.noted(argument)
    }

    #[inline(never)]
    pub fn __bytes<T>(&mut self, argument: T) -> T {
        self.record.bytes = size_in(&argument);
        self.noted(argument)
    }

    #[inline(never)]
    pub fn __elements<T>(&mut self, argument: T) -> T {
        self.elements = size_in(&argument);
        self.noted(argument)
    }

    #[inline]
    pub(super) fn take_in(&mut self, seen: Seen) {
        // `CudaEvent::is_complete` gives no status.
        self.counts |= self.gives == Gives::Bool && seen.event.is_some();
        if seen.target.scope != Scope::Unknown {
            self.record.target = seen.target;
        }
        (self.record.event, self.record.kernel, self.deferred_error) = (seen.event, seen.kernel, seen.deferred_error);
    }
}

impl Drop for Notes {
    fn drop(&mut self) {
        if !self.has_ended {
            self.record.abandon();
        }
    }
}

#[inline]
fn size_in<T>(argument: &T) -> Option<usize> {
    cast::view::<T, usize>(argument).copied().or(cast::view::<T, u64>(argument).map(|&size| size as usize))
}
