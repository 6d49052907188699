//! Each failure of a checked call becomes an `Error` here, once, whatever then becomes of it.

use super::{handlers, offer, process};
use crate::backend::ContextGuard;
use crate::report::{self, Cause, Error, Incident, Report, history};
use crate::site::Origin;
use crate::status::ErrorKind;
use crate::track::arguments::Mismatch;
use crate::track::{Record, Target, demangled};

#[cold]
pub(crate) fn gather(incident: Box<Incident>) -> Error {
    announce(report::gather(incident))
}

/// An error that gpucheck finds by itself, before the driver is asked.
#[cold]
pub(crate) fn refusal(origin: Origin, target: &Target, kind: ErrorKind, reason: String) -> Error {
    refuse(Report { reason: vec![reason], ..Report::bare(origin, kind) }, target)
}

#[cold]
pub(crate) fn wrong_arguments(launch: &Record, mut mismatch: Mismatch, was_launched: bool) -> Error {
    let in_its_context = ContextGuard::enter(launch.target.context);
    let kernel = launch.kernel.and_then(|kernel| kernel.name(demangled));
    mismatch.misfit.iter_mut().for_each(|(_, argument)| argument.recognise_address());
    drop(in_its_context);
    let cause = Some(Cause::Arguments { mismatch, was_launched });
    refuse(Report { kernel, cause, ..Report::bare(launch.origin, ErrorKind::KernelArguments) }, &launch.target)
}

#[cold]
pub(crate) fn refuse(report: Report, target: &Target) -> Error {
    announce(report::refuse(report, target))
}

fn announce(error: Error) -> Error {
    if !error.is_not_ready() {
        process::start();
        offer::expire();
        if error.report().passed_on_from.is_none() {
            handlers::observe(&error);
        }
        // The observer may have had failures of its own.
        history::remember(&error);
    }
    error
}
