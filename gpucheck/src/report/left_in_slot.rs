//! Which checked call left the error that `cudaGetLastError` reads.

use super::{Cause, Incident};
use crate::backend::log;
use crate::site::{Origin, Role};
use crate::status::Library;
use std::cell::Cell;

thread_local! {
    /// With the code, and where the log stood after it.
    static LEFT: Cell<Option<(Origin, i32, log::Position)>> = const { Cell::new(None) };
}

/// Hears each failure, and gives the cause of one that only read the slot.
pub(super) fn follow(incident: &Incident) -> Option<Cause> {
    let code = Some(incident.failure.code).filter(|_| incident.failure.library == Library::Runtime)?;
    let (origin, is_cleared) = (incident.origin, incident.has_cleared_slot);
    if !matches!(origin.site.role, Role::GetLastError | Role::PeekAtLastError) {
        LEFT.set((!is_cleared && !origin.site.call.is_empty()).then(|| (origin, code, log::position())));
        return None;
    }
    let left = if is_cleared || origin.site.role == Role::GetLastError { LEFT.take() } else { LEFT.get() };
    let (left_by, left_code, position) = left?;
    // Unchecked code may have failed in the same way since.
    let is_latest = !log::failures_since(position).iter().any(|later| later.fits(code));
    (left_code == code && is_latest).then_some(Cause::LeftBy(left_by))
}
