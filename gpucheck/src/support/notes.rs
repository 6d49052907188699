//! Fills a call's record from its arguments.
//!
//! Each public method is an identity function around one argument. None is inlined, which keeps the
//! user's function small.

use super::launcher;
use crate::adapter::resource::{Seen, Stream, StreamOption};
use crate::adapter::{self, bindings, operands, runtime};
use crate::backend::{Handle, log, stream};
use crate::cast;
use crate::report::{Cause, Incident, Logged, Request};
use crate::settings::{BlameMode, SETTINGS};
use crate::site::{Callee, ImpliedTarget, Origin, Role, Site};
use crate::status::{ErrorKind, Failure, Library};
use crate::track::allocations::Memory;
use crate::track::arguments::Mismatch;
use crate::track::{CopyDestination, Kernel, Record, Scope, Target};
use std::sync::{Arc, Weak};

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
    /// Where the call writes the event that it makes.
    place_for_event: Option<usize>,
    deferred_error: Option<i32>,
    /// For a launcher on a driver with no log.
    last_error_before: Option<i32>,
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
        let mut record = Record::new(origin, site.role, target);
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
            place_for_event: None,
            deferred_error: None,
            last_error_before: None,
            refusal: None,
        }
    }

    #[inline]
    pub(super) fn site(&self) -> &'static Site {
        self.record.origin.site
    }

    fn begin(&mut self) {
        if self.site().callee == Callee::Launcher && !log::listen() {
            self.last_error_before = runtime::peek();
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
            self.record.target = if is_only_one { target } else { Target::UNKNOWN };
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
            (self.record.target, self.stream_owner) = (target, stream.owner());
        }
        self.noted(());
    }

    #[inline(never)]
    pub fn __launch_config<T>(&mut self, argument: T) -> T {
        // SAFETY: the pointer is on its way into a launch that the user answers for, which reads it too.
        let stream = self.site().is_unsafe.then(|| unsafe { operands::stream_in_launch_config(&argument) });
        self.record.target = stream.flatten().map_or(self.record.target, Target::raw_stream);
        self.noted(argument)
    }

    #[inline(never)]
    pub fn __kernel<T>(&mut self, argument: T) -> T {
        let own_type = operands::raw_function(&argument);
        let is_runtimes = own_type.is_none() && self.site().library == Library::Runtime;
        // Other bindings may have a runtime of their own, and a default build starts no second one to ask.
        let may_ask = !is_runtimes || self.gives == Gives::CudarcStatus || SETTINGS.blame_mode != BlameMode::Suspects;
        let handle = self.handle(&argument, own_type).filter(|_| self.site().is_unsafe && may_ask);
        self.record.kernel = handle.map(|handle| {
            if is_runtimes { Kernel::OfRuntime(handle, runtime::driver_function) } else { Kernel::OfDriver(handle) }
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
    pub fn __new_event<T>(&mut self, argument: T) -> T {
        self.place_for_event =
            operands::place_for_event(&argument).filter(|&place| place != 0 && self.site().is_unsafe);
        self.noted(argument)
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

    #[inline(never)]
    pub fn __destination<T>(&mut self, argument: T) -> T {
        let address =
            cast::pointer(&argument).map(|address| address as u64).or(cast::view::<T, u64>(&argument).copied());
        if let Some(address) = address.filter(|_| self.site().is_unsafe) {
            self.record.destination = CopyDestination::Address(address);
        }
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

    /// Gives what keeps the stream alive while the driver is asked about it.
    fn end(&mut self) -> Option<Arc<Stream>> {
        self.has_ended = true;
        let stream = self.stream_owner.take()?.upgrade();
        if stream.is_none() {
            self.record.target = Target { device: self.record.target.device, ..Target::UNKNOWN };
        }
        stream
    }

    /// The call's value shows a failure. `value_type` is the name of that value's type.
    #[cold]
    pub(super) fn end_failed(&mut self, failure: Failure, value_type: &str) -> Box<Incident> {
        let _stream = self.end();
        // A status that would pass in silence must not hide a refused launch.
        let is_harmless = |failure: &Failure| self.site().allows(failure) || failure.kind == ErrorKind::NotReady;
        if is_harmless(&failure)
            && self.site().result_use.is_ignored()
            && let Some((refusal, reasons)) = self.hidden_failure(true).filter(|(hidden, _)| !is_harmless(hidden))
        {
            return self.hidden_incident(refusal, reasons);
        }
        if let Some(mismatch) = self.refusal.take() {
            let mut incident =
                self.hidden_incident(Failure { kind: ErrorKind::KernelArguments, ..failure }, Vec::new());
            incident.cause = Some(Cause::Arguments { mismatch: *mismatch, was_launched: false });
            return incident;
        }
        let mut incident = Incident::of_failed_call(&self.record, failure);
        let memory = if self.record.role == Role::AllocatePinned { Memory::Pinned } else { Memory::Device };
        let in_bytes =
            self.record.bytes.filter(|_| self.record.role.allocates()).map(|bytes| Request::bytes(memory, bytes));
        incident.request = in_bytes.or(self.elements.map(|count| Request::for_buffer(memory, count, value_type)));
        incident.deferred_error = self.deferred_error;
        incident
    }

    /// The call's value shows none, or it `has_status` not at all.
    pub(super) fn end_good(&mut self, has_status: bool, returned_event: Option<Handle>) -> Option<Box<Incident>> {
        if !self.counts {
            return None;
        }
        let _stream = self.end();
        // SAFETY: the user answers for the pointer, and the call has just written a handle there.
        let written_event =
            self.place_for_event.map(|place| unsafe { std::ptr::with_exposed_provenance::<Handle>(place).read() });
        self.record.event = returned_event.or(written_event).or(self.record.event);
        let mut incident = match self.hidden_failure(has_status) {
            Some((failure, reasons)) => self.hidden_incident(failure, reasons),
            None => {
                launcher::claim_survived_failures(self.record.origin, self.record.log_position);
                adapter::end_good_call(&mut self.record)?
            }
        };
        incident.has_no_status = !has_status;
        Some(incident)
    }

    fn hidden_failure(&self, has_status: bool) -> Option<(Failure, Vec<String>)> {
        let site = Some(self.site()).filter(|site| site.callee == Callee::Launcher)?;
        launcher::hidden_failure(site, self.record.log_position, self.last_error_before, has_status)
    }

    #[cold]
    fn hidden_incident(&self, failure: Failure, reasons: Vec<String>) -> Box<Incident> {
        let mut incident = Incident::of_failed_call(&self.record, failure);
        incident.logged = Logged::Known(reasons);
        incident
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
