//! Which checked call left the error that `cudaGetLastError` or `hipGetLastError` reads.

use super::{Cause, Incident};
use crate::backend::log;
use crate::site::{Origin, Role};
use crate::status::Library;
use std::cell::Cell;

#[derive(Clone, Copy)]
struct Left {
    by: Origin,
    status: (Library, i32),
    /// Where the log stood after the call.
    position: log::Position,
}

thread_local! {
    static LEFT: Cell<Option<Left>> = const { Cell::new(None) };
}

/// Hears each failure, and gives the cause of one that only read the slot.
pub(super) fn follow(incident: &Incident) -> Option<Cause> {
    let (library, code) = (incident.failure.library, incident.failure.code);
    if !matches!(library, Library::Runtime | Library::Hip) {
        return None;
    }
    let (origin, is_cleared) = (incident.origin, incident.has_cleared_slot);
    if !matches!(origin.site.role, Role::GetLastError | Role::PeekAtLastError) {
        let left = Left { by: origin, status: (library, code), position: log::position() };
        LEFT.set((!is_cleared && !origin.site.call.is_empty()).then_some(left));
        return None;
    }
    let left = if is_cleared || origin.site.role == Role::GetLastError { LEFT.take() } else { LEFT.get() };
    let Left { by, status, position } = left?;
    // Unchecked code may have failed in the same way since.
    let is_latest = !log::failures_since(position).iter().any(|later| later.fits(code));
    (status == (library, code) && is_latest).then_some(Cause::LeftBy(by))
}
