//! Asks the driver and the system about a failure. It leaves the current context, any capture and
//! any error that cudarc is holding as they were.

use super::process::Process;
use super::reason::{self, Logged};
use super::request::Memory;
use super::{Incident, Place, Report, help};
use crate::blame::{Blame, Target};
use crate::check::site::{Origin, Site};
use crate::driver::{self, Answer, Aside};
use crate::library::{bindings, code};
use crate::mem::{Usage, holdings};
use crate::status::Failure;
use crate::{Device, Error, ErrorKind, Library, history};
use std::backtrace::{Backtrace, BacktraceStatus};
use std::sync::Arc;

#[cold]
pub(crate) fn gather(mut incident: Box<Incident>) -> Error {
    let mut report = Report::bare(incident.origin, incident.failure.kind);
    report.source = bindings::source(&incident.failure);
    if report.kind == ErrorKind::NotReady {
        report.failure = Some(incident.failure);
        return Error::new(report);
    }
    let logged =
        incident.heard.take().map_or_else(|| reason::find(&incident), |reason| Logged { reason, is_parked: false });
    let Incident { mut failure, mut target, timing, kernel, request, .. } = *incident;
    let (cuda_code, uses_context) = (failure.cuda_code(), failure.library != Library::Nvrtc);
    report.is_parked =
        report.kind != ErrorKind::Fault && (logged.is_parked || (cuda_code.is_some() && target.parked == cuda_code));
    report.reason = std::mem::take(&mut failure.reason);
    report.reason.extend(logged.reason);
    report.request = request.filter(|_| !report.is_parked);
    report.failure = Some(failure);

    // The driver has just rejected one of the handles, and may not survive being asked about it.
    let handles_are_good =
        !matches!(cuda_code, Some(code::INVALID_HANDLE | code::INVALID_CONTEXT | code::CONTEXT_IS_DESTROYED));
    if handles_are_good {
        target.locate();
    }
    // After a fault a raw stream no longer tells its context, which need not be the current one.
    if report.kind == ErrorKind::Fault && target.context.is_none() && driver::stuck_fault().is_none() {
        target.context = driver::lost_primary_context();
    }
    let aside = Aside::enter(target.context);
    let launch_was_refused =
        matches!(cuda_code, Some(code::INVALID_VALUE | code::INVALID_CONFIGURATION | code::LAUNCH_OUT_OF_RESOURCES));
    report.kernel =
        kernel.or_else(|| target.kernel.filter(|_| launch_was_refused && aside.is_ok())?.name(str::to_owned));
    // A library reports a lost context in its own words, as if only the one call had failed.
    if aside.is_ok()
        && uses_context
        && cuda_code.is_none_or(|code| code == code::EXTERNAL_DEVICE)
        && let Some(fault) = driver::stuck_fault()
    {
        (report.kind, report.underlying_fault) = (ErrorKind::Fault, Some(fault));
    }
    describe(&mut report, &target, &aside);
    drop(aside);
    driver::log::skip();

    let error = if report.kind == ErrorKind::Fault {
        let device = report.place.device().map(Device::ordinal);
        history::record_fault(device, |earlier| {
            report.blame = earlier.is_none().then(|| Blame::find(report.origin, timing, device));
            report.follows = earlier;
            Error::new(report)
        })
    } else {
        Error::new(report)
    };
    history::remember(&error);
    error
}

/// For `From`, which knows only where the conversion stands.
#[cold]
#[track_caller]
pub(crate) fn converted(failure: Failure) -> Error {
    const SITE: &Site = &Site::helper("", "");
    let incident = Incident::new(Origin::caller_of(SITE), failure);
    incident.clear_runtime_slot();
    gather(incident)
}

/// An error that gpucheck finds by itself, before the driver is asked.
#[cold]
pub(crate) fn refusal(origin: Origin, target: &Target, kind: ErrorKind, reason: String) -> Error {
    refuse(Report { reason: vec![reason], ..Report::bare(origin, kind) }, target)
}

#[cold]
pub(crate) fn refuse(mut report: Report, target: &Target) -> Error {
    describe(&mut report, target, &Aside::enter(target.context));
    let error = Error::new(report);
    history::remember(&error);
    error
}

fn describe(report: &mut Report, target: &Target, aside: &Answer<Aside>) {
    let ordinal = target.device.or_else(|| driver::current_device().ok());
    report.place = match (ordinal.and_then(|ordinal| Device::query(ordinal).ok()), aside) {
        (Some(device), _) => Place::Device(device),
        (None, Err(code::NOT_PERMITTED)) => Place::HostCallback,
        (None, _) if driver::is_present() => Place::NoContext,
        (None, _) => Place::NoDriver,
    };
    report.process = Some(Process::current());
    if report.kind == ErrorKind::OutOfMemory {
        match (report.request.as_ref().map(|request| request.memory), ordinal, aside) {
            (Some(Memory::Host | Memory::Pinned), ..) => {
                report.pinned = holdings::holders(|holding| holding.memory == Memory::Pinned)
            }
            (_, Some(ordinal), Ok(aside)) => report.usage = Usage::query(ordinal, aside).ok(),
            _ => {}
        }
    }
    report.help = help::advise(report);
    report.backtrace =
        Some(Backtrace::capture()).filter(|trace| trace.status() == BacktraceStatus::Captured).map(Arc::new);
}
