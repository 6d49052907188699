//! Finds what went wrong inside a foreign launcher that does not say so itself.
//!
//! A C++ library usually has its own static runtime, whose last error Rust cannot reach. The driver's
//! log hears its failures all the same.

use crate::adapter::{self, runtime};
use crate::backend::log;
use crate::site::Role;
use crate::status::{Failure, Library, code};

/// The failure, and the driver's reasons. `last_error_before` is the shared runtime's, where there is no log.
pub(super) fn hidden_failure(
    began: log::Position,
    last_error_before: Option<i32>,
    has_status: bool,
) -> Option<(Failure, Vec<String>)> {
    if let Some(before) = last_error_before {
        let now = runtime::peek().filter(|&now| ![0, code::NOT_READY, before].contains(&now) && !has_status)?;
        return Some((adapter::failure(Library::Runtime, now), Vec::new()));
    }
    // A launcher that reports success has dealt with its failures, except that a launch is easy to forget.
    let logged =
        log::failures_since(began).into_iter().find(|logged| !has_status || logged.role() == Some(Role::Launch))?;
    Some((adapter::failure(Library::Driver, logged.code.unwrap_or(code::UNKNOWN)), logged.reasons))
}
