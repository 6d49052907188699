//! Asks the driver and the system about a failure, once. It leaves the current context, any capture
//! and any error that the safe layer is holding as they were.

use super::environment::Environment;
use super::process::Process;
use super::{Card, Error, Incident, Place, Report, Usage, hip, history, left_in_slot, passed_on, reason};
use crate::backend::device::Device;
use crate::backend::log::{LoggedFailure, recent};
use crate::backend::{self, ContextGuard, DriverResult, Handle, context, log};
use crate::site::{Callee, Origin, Site};
use crate::status::{ErrorKind, Failure, Library, Platform, code};
use crate::track::allocations::{self, Allocation, Memory};
use crate::track::{Blame, FaultPlace, Stall, Target, Timing, Verdict, demangled};
use std::backtrace::{Backtrace, BacktraceStatus};
use std::sync::Arc;

#[cold]
pub(crate) fn gather(mut incident: Box<Incident>) -> Error {
    let mut report = Report::bare(incident.origin, incident.failure.kind);
    if report.kind == ErrorKind::NotReady {
        report.failure = Some(incident.failure);
        return Error::new(report);
    }
    report.platform = incident.target.platform;
    let context = match report.platform {
        Platform::Cuda => ask_driver(&mut report, &mut incident),
        Platform::Hip => hip::ask(&mut report, &mut incident),
    };
    let error =
        if report.kind == ErrorKind::Fault { fault(report, incident.timing, context) } else { Error::new(report) };
    history::remember(&error);
    error
}

fn fault(mut report: Report, timing: Timing, context: Option<Handle>) -> Error {
    let (platform, is_cudas) = (report.platform, report.platform == Platform::Cuda);
    // After a fault on any device, HIP fails the calls on all.
    let device = report.place.device().map(Device::ordinal).filter(|_| is_cudas);
    let context = context.or_else(|| Some(platform.current_context()));
    history::record_fault(platform, device, |earlier| {
        if earlier.is_none() {
            let code = report.underlying_fault.or(report.common_code());
            report.blame = Some(Blame::find(code, timing, FaultPlace { platform, context, device }));
            report.ignored = if is_cudas { recent::ignored() } else { Vec::new() };
        }
        report.follows = earlier;
        Error::new(report)
    })
}

/// Gives the failure's context, if that is not just the current one.
fn ask_driver(report: &mut Report, incident: &mut Incident) -> Option<Handle> {
    let first = passed_on::first_report(incident);
    // A driver that was absent earlier may be there by now.
    let logged = backend::is_present().then(|| reason::find(incident)).flatten();
    report.is_deferred = first.is_none() && is_deferred(incident, logged.is_some());
    report.sighting = (logged.is_some() || first.is_some()).then(|| passed_on::Sighting::of(incident, first.is_some()));
    let left_by = left_in_slot::follow(incident);
    let Incident { mut target, kernel, shape, .. } = *incident;
    let (mut failure, request, cause) = (incident.failure.clone(), incident.request.take(), incident.cause.take());
    let (cuda_code, uses_context) = (failure.cuda_code(), failure.library != Library::Nvrtc);
    report.reason = std::mem::take(&mut failure.reason);
    report.reason.extend(logged.into_iter().flatten());
    report.request = request.filter(|_| !report.is_deferred);
    (report.failure, report.cause) = (Some(failure), cause.or(left_by).filter(|_| !report.is_deferred));
    let drop_broke_capture = report.is_deferred && cuda_code.is_some_and(code::breaks_capture);
    if cuda_code == Some(code::CAPTURE_INVALIDATED) || drop_broke_capture {
        report.capture_breakers = recent::capture_breakers();
    }

    locate(&mut target, cuda_code, report.kind);
    let guard = ContextGuard::enter(target.context);
    let launch_was_refused =
        matches!(cuda_code, Some(code::INVALID_VALUE | code::INVALID_CONFIGURATION | code::LAUNCH_OUT_OF_RESOURCES));
    if let Timing::During(launch) | Timing::Blocking(launch) = &incident.timing {
        report.kernel = launch.kernel.clone();
    } else if launch_was_refused && !report.is_deferred {
        let found = kernel
            .filter(|_| guard.is_ok())
            .and_then(|kernel| kernel.look_up(|handle, name| (handle, demangled(name))));
        report.kernel_limits = found.as_ref().and_then(|(handle, _)| handle.limits().ok());
        (report.kernel, report.shape) = (found.map(|(_, name)| name), shape);
    }
    if let Some(first) = first {
        report.take_facts_from(first.report());
    }
    // A library reports a lost context in its own words, as if only the one call had failed.
    if guard.is_ok()
        && uses_context
        && cuda_code.is_none_or(code::may_stick)
        && let Some(fault) = context::stuck_fault()
    {
        (report.kind, report.underlying_fault) = (ErrorKind::Fault, Some(fault));
    }
    describe(report, &target, &guard);
    target.context
}

/// For a fault that only the listener has heard. It calls nothing in the driver, and runs once.
pub(super) fn unchecked_fault(logged: &'static LoggedFailure) -> Error {
    let site = &*Box::leak(Box::new(Site { call: &logged.function, file: "unchecked code", ..Site::BLANK }));
    Error::new(Report {
        failure: logged.code.map(|code| Failure::new(Library::Driver, code)),
        process: Some(Process::current()),
        blame: Some(Blame::find(
            logged.code,
            Timing::Unknown,
            FaultPlace { platform: Platform::Cuda, context: None, device: None },
        )),
        ignored: recent::ignored(),
        ..Report::bare(Origin::from(site), ErrorKind::Fault)
    })
}

/// It calls nothing in the driver.
pub(crate) fn stalled(stall: Stall, blame: Blame, device: Option<Device>) -> Error {
    let is_this_launch = !matches!(blame.verdict, Verdict::EarlierWork { .. });
    let bare = Report::bare(stall.launch.origin, ErrorKind::Stalled);
    Error::new(Report {
        place: device.map_or(Place::NotAsked, Place::Device),
        process: Some(Process::current()),
        kernel: stall.launch.kernel.clone().filter(|_| is_this_launch),
        blame: Some(blame),
        stall: Some(stall),
        ..bare
    })
}

/// Whether the safe layer only passed on an error from some `Drop`, which may have run on any thread.
fn is_deferred(incident: &Incident, was_logged: bool) -> bool {
    let Some(code) = incident.failure.cuda_code().filter(|_| incident.failure.kind != ErrorKind::Fault) else {
        return false;
    };
    let was_seen_waiting = incident.deferred_error == Some(code);
    let could_be = was_seen_waiting || (incident.origin.site.callee == Callee::CudarcMethod && !was_logged);
    (could_be && log::take_failed_release(code)) || was_seen_waiting
}

fn locate(target: &mut Target, cuda_code: Option<i32>, kind: ErrorKind) {
    // The driver has just rejected one of the handles, and may not survive being asked about it.
    if !matches!(cuda_code, Some(code::INVALID_HANDLE | code::INVALID_CONTEXT | code::CONTEXT_IS_DESTROYED)) {
        target.locate();
    }
    // After a fault a raw stream no longer tells its context, which need not be the current one.
    let may_be_fault = kind == ErrorKind::Fault || cuda_code.is_some_and(code::may_stick);
    if may_be_fault && target.context.is_none() && context::stuck_fault().is_none() {
        target.context = context::lost_primary();
    }
}

/// An error that gpucheck finds by itself, before the driver is asked.
#[cold]
pub(crate) fn refuse(mut report: Report, target: &Target) -> Error {
    describe(&mut report, target, &ContextGuard::enter(target.context));
    let error = Error::new(report);
    history::remember(&error);
    error
}

fn describe(report: &mut Report, target: &Target, guard: &DriverResult<ContextGuard>) {
    let ordinal = target.device.or_else(|| context::current_device().ok());
    report.environment = Environment::query(ordinal);
    report.place = match ordinal.and_then(|ordinal| Device::query(ordinal).ok()) {
        Some(device) => Place::Device(device),
        None if report.environment.is_in_host_callback => Place::HostCallback,
        None if report.environment.has_driver => Place::NoContext,
        None => Place::NoDriver,
    };
    report.process = Some(Process::current());
    if report.kind == ErrorKind::OutOfMemory {
        describe_memory(report, ordinal, guard.as_ref().ok());
    }
    report.backtrace = backtrace();
}

pub(super) fn backtrace() -> Option<Arc<Backtrace>> {
    Some(Backtrace::capture()).filter(|trace| trace.status() == BacktraceStatus::Captured).map(Arc::new)
}

/// Lists the pinned buffers, if it is the host's memory that has run out, and says whether it is.
pub(super) fn describe_host_memory(report: &mut Report) -> bool {
    let is_hosts = matches!(report.request.as_ref().map(|request| request.memory), Some(Memory::Host | Memory::Pinned));
    if is_hosts {
        let is_pinned = |allocation: &Allocation| allocation.memory == Memory::Pinned;
        report.pinned = allocations::holders_within_budget(report.platform, is_pinned).unwrap_or_default();
    }
    is_hosts
}

fn describe_memory(report: &mut Report, ordinal: Option<usize>, guard: Option<&ContextGuard>) {
    if describe_host_memory(report) {
        return;
    }
    let current = ordinal.filter(|&own| context::current_device() == Ok(own)).zip(guard);
    report.usage = current.and_then(|(ordinal, guard)| Usage::query(ordinal, guard).ok()).map(Usage::for_failure);
    if report.usage.is_none() {
        // Making a context has failed. The runtime leaves one current all the same, but it answers nothing else.
        let devices = ordinal.map_or(0..report.environment.device_count, |ordinal| ordinal..ordinal + 1);
        report.cards = devices.filter_map(|device| Card::query(device, context::has_primary(device))).collect();
    }
}
