//! cudarc's types, read into gpucheck's own plain data. Only this layer and the helpers name them.

pub(crate) mod bindings;
pub(crate) mod buffers;
pub(crate) mod builder;
pub(crate) mod debug_output;
pub(crate) mod graphs;
pub(crate) mod kernel_operands;
pub(crate) mod older_cudarc;
pub(crate) mod operands;
pub(crate) mod resource;
pub(crate) mod runtime;
pub(crate) mod subjects;

use crate::policy::{self, offer};
use crate::report::{self, Error, Incident};
use crate::site::{Origin, Site};
use crate::status::{Failure, Library, Platform, Status};
use crate::track::Record;

/// A failure with cudarc's error as its source.
pub(crate) fn failure(library: Library, code: i32) -> Failure {
    Failure { source: bindings::source(library, code), ..Failure::new(library, code) }
}

pub(crate) fn failure_of<S: Status>(status: &S) -> Failure {
    bindings::read(status).unwrap_or_else(|| Failure {
        name: status.name().map(Into::into),
        kind: status.kind(),
        ..failure(S::LIBRARY, status.code())
    })
}

/// Gathers a failure that gpucheck takes over from the code.
#[cold]
pub(crate) fn take_over(mut incident: Box<Incident>) -> Error {
    runtime::clear_last_error(&mut incident);
    let offered = offer::is_restated_by(&incident).then(|| offer::take(&incident.failure));
    offered.flatten().unwrap_or_else(|| policy::gather(incident))
}

/// For `From`. Unless a checked call has its report on offer, only the place of the conversion is known.
#[cold]
#[track_caller]
pub(crate) fn converted(failure: Failure) -> Error {
    let mut incident = Incident::new(Origin::caller_of(&Site::BLANK), failure);
    runtime::clear_last_error(&mut incident);
    if let Some(offered) = offer::take(&incident.failure) {
        return offered;
    }
    policy::start();
    report::gather(incident)
}

/// Ends the record of a call that has succeeded, and gives the fault that `sync-check` may find.
pub(crate) fn end_good_call(record: &mut Record) -> Option<Box<Incident>> {
    let found = record.succeed()?;
    let library = match (record.target.platform, record.origin.site.library) {
        (Platform::Hip, _) => Library::Hip,
        (Platform::Cuda, Library::Runtime) => Library::Runtime,
        (Platform::Cuda, _) => Library::Driver,
    };
    let failure = failure(library, found.code);
    Some(Incident::of_found_fault(record, found, failure))
}
