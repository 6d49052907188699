//! Asks HIP about a failure, once. It leaves the thread's last error and any capture as they were.

use super::describe::describe_host_memory;
use super::environment::Environment;
use super::facts::{Place, Report};
use super::incident::Incident;
use super::process::Process;
use super::trace::Trace;
use super::usage::Usage;
use crate::backend::hip;
use crate::status::{ErrorKind, code};
use crate::track::{Call, Target, Timing};

pub(super) fn ask(report: &mut Report, call: &Call, incident: &Incident, target: &mut Target) {
    let backend = target.backend();
    let code = incident.failure.common_code();
    if let Timing::During(launch) = &incident.timing {
        report.kernel = launch.kernel.clone();
    } else if report.kind == ErrorKind::Other {
        report.shape = call.operands.shape(call.site());
    }
    // A library on top of HIP reports a fault in its own words, and HIP itself has a few codes that may be one.
    if code.is_none_or(|code| backend.may_stick(code))
        && let Some(fault) = backend.stuck_fault()
    {
        report.kind = ErrorKind::Fault;
        report.underlying_fault = Some(fault);
    }

    // HIP may have just rejected the stream, and not survive being asked about it.
    if !matches!(code, Some(code::INVALID_HANDLE | code::INVALID_VALUE | code::CONTEXT_IS_DESTROYED)) {
        target.locate();
    }
    let ordinal = backend.device_of(target.context());
    report.environment = Environment::of_hip();
    report.place = match ordinal.and_then(|ordinal| backend.device(ordinal).ok()) {
        Some(device) => Place::Device(device),
        None if !report.environment.has_driver => Place::NoDriver,
        None if report.kind == ErrorKind::Fault => Place::NotAsked,
        None => Place::NoContext,
    };
    report.process = Some(Process::current());
    if report.kind == ErrorKind::OutOfMemory && !describe_host_memory(report) {
        let ordinal = ordinal.filter(|&own| hip::current_device() == Ok(own));
        report.usage = ordinal.and_then(|ordinal| Usage::of_hip(ordinal).ok()).map(Usage::for_failure);
    }
    report.backtrace = Trace::capture();
}
