//! Ends a call's record with its outcome.

use super::Notes;
use crate::adapter::resource::Stream;
use crate::adapter::{self, debug_output};
use crate::backend::Handle;
use crate::backend::module::Container;
use crate::report::subject::Subject;
use crate::report::{Cause, Incident, Logged, Request};
use crate::settings::SETTINGS;
use crate::site::{Callee, Role};
use crate::status::{ErrorKind, Failure, Platform};
use crate::support::launcher;
use crate::track::allocations::{self, Allocation, Memory};
use crate::track::{self, Kernel, Target, captures};
use std::sync::Arc;

impl Notes {
    /// Gives what keeps the stream alive while the driver is asked about it.
    fn end(&mut self) -> Option<Arc<Stream>> {
        self.has_ended = true;
        self.record.kernel = self.record.kernel.filter(|_| !self.may_drop_kernel);
        let stream = self.stream_owner.take()?.upgrade();
        if stream.is_none() {
            self.record.set_target(Target { device: self.record.target.device, ..Target::UNKNOWN });
        }
        stream
    }

    /// The call's value shows a failure. `value_type` is the name of that value's type.
    #[cold]
    pub(in crate::support) fn end_failed(&mut self, failure: Failure, value_type: &str) -> Box<Incident> {
        let (_stream, subject) = (self.end(), std::mem::take(&mut self.subject));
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
        let memory = self.memory();
        let in_bytes =
            self.record.bytes.filter(|_| self.record.role.allocates()).map(|bytes| Request::bytes(memory, bytes));
        incident.request = in_bytes.or(self.elements.map(|count| Request::for_buffer(memory, count, value_type)));
        (incident.deferred_error, incident.shape) =
            (self.deferred_error, Some(self.shape).filter(|shape| shape.is_known));
        incident.cause = self.find_cause(subject, &incident.failure);
        // For any other failure, the ordinal may well be no device's.
        if incident.failure.kind == ErrorKind::OutOfMemory {
            incident.target.device = self.device_for_context.map(usize::from).or(incident.target.device);
        }
        incident
    }

    fn find_cause(&self, mut subject: Subject, failure: &Failure) -> Option<Cause> {
        // The call's own expression may have dropped the module.
        let module = self.module.as_ref().and_then(std::sync::Weak::upgrade);
        if let (Subject::Lookup(container, _), Some(module)) = (&mut subject, &module) {
            *container = debug_output::module_handle(module).map(Container::Module);
        }
        Cause::find(subject, &self.record, failure)
    }

    fn memory(&self) -> Memory {
        if self.record.role == Role::AllocatePinned { Memory::Pinned } else { Memory::Device }
    }

    /// For the buffer that the call has made.
    pub(super) fn hold(&self, address: u64, bytes: Option<usize>, device: Option<usize>) {
        let platform = self.record.target.platform;
        // A graph's allocation has no id, and HIP's refusal to give one would overwrite the program's last error.
        if platform == Platform::Hip && track::is_capturing(&self.record.target) == Ok(true) {
            return;
        }
        // A pitched allocation's size is the driver's choice.
        let asked = || {
            (address != 0 && !SETTINGS.is_sanitized)
                .then(|| platform.range_around(address).ok())?
                .map(|(_, bytes)| bytes)
        };
        let bytes = bytes.or(self.record.bytes).or_else(asked).filter(|&bytes| bytes != 0);
        if let Some((bytes, device)) = bytes.zip(device.or_else(|| self.record.target.ask_device())) {
            allocations::record(
                platform,
                address,
                Allocation { origin: self.record.origin, bytes, memory: self.memory(), device },
            );
        }
    }

    /// Keeps what a good call has made or freed.
    fn remember(&mut self, subject: &Subject, returned_event: Option<Handle>) {
        // SAFETY: the user answers for the pointer, and the call has just written a handle or an address there.
        let written = self.place.map(|place| unsafe { std::ptr::with_exposed_provenance::<Handle>(place).read() });
        match (subject, self.graph, self.record.kernel, written) {
            (Subject::Free(pointer), ..) => {
                allocations::record_free(self.record.target.platform, pointer.address, self.record.origin)
            }
            (_, Some(graph), Some(Kernel::Graph(executable)), _) | (_, Some(graph), _, Some(executable)) => {
                captures::instantiate(executable, graph);
            }
            (.., Some(address)) if self.record.role.allocates() => self.hold(address as u64, None, None),
            _ => self.record.event = returned_event.or(written).or(self.record.event),
        }
    }

    /// The call's value shows none, or it `has_status` not at all.
    pub(in crate::support) fn end_good(
        &mut self,
        has_status: bool,
        returned_event: Option<Handle>,
    ) -> Option<Box<Incident>> {
        let subject = std::mem::take(&mut self.subject);
        if !self.counts {
            return None;
        }
        let _stream = self.end();
        self.remember(&subject, returned_event);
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
        launcher::hidden_failure(
            (site, self.record.target.platform),
            self.record.log_position,
            self.last_error_before,
            has_status,
        )
    }

    #[cold]
    fn hidden_incident(&self, failure: Failure, reasons: Vec<String>) -> Box<Incident> {
        let mut incident = Incident::of_failed_call(&self.record, failure);
        incident.logged = Logged::Known(reasons);
        incident
    }
}
