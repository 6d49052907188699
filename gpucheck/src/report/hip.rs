//! Asks HIP about a failure, once. It leaves the thread's last error and any capture as they were.

use super::environment::Environment;
use super::process::Process;
use super::{Incident, Place, Report, Usage, gather, left_in_slot};
use crate::backend::{Handle, hip};
use crate::status::{ErrorKind, Platform, code};
use crate::track::Timing;

/// Gives the failure's context, if its stream shows one.
pub(super) fn ask(report: &mut Report, incident: &mut Incident) -> Option<Handle> {
    let code = incident.failure.common_code();
    let left_by = left_in_slot::follow(incident);
    report.reason = std::mem::take(&mut incident.failure.reason);
    report.failure = Some(incident.failure.clone());
    (report.request, report.cause) = (incident.request.take(), incident.cause.take().or(left_by));
    match &incident.timing {
        Timing::During(launch) => report.kernel = launch.kernel.clone(),
        _ => report.shape = incident.shape.filter(|_| report.kind == ErrorKind::Other),
    }
    // A library on top of HIP reports a fault in its own words.
    if let Some(fault) = code.is_none().then(|| Platform::Hip.stuck_fault()).flatten() {
        (report.kind, report.underlying_fault) = (ErrorKind::Fault, Some(fault));
    }

    // HIP may have just rejected the stream, and not survive being asked about it.
    if !matches!(code, Some(code::INVALID_HANDLE | code::INVALID_VALUE | code::CONTEXT_IS_DESTROYED)) {
        incident.target.locate();
    }
    let ordinal = Platform::Hip.device_of(incident.target.context);
    report.environment = Environment::of_hip();
    report.place = match ordinal.and_then(|ordinal| Platform::Hip.device(ordinal).ok()) {
        Some(device) => Place::Device(device),
        None if !report.environment.has_driver => Place::NoDriver,
        None if report.kind == ErrorKind::Fault => Place::NotAsked,
        None => Place::NoContext,
    };
    report.process = Some(Process::current());
    if report.kind == ErrorKind::OutOfMemory && !gather::describe_host_memory(report) {
        let ordinal = ordinal.filter(|&own| hip::current_device() == Ok(own));
        report.usage = ordinal.and_then(|ordinal| Usage::of_hip(ordinal).ok()).map(Usage::for_failure);
    }
    report.backtrace = gather::backtrace();
    incident.target.context
}
