//! Hears what goes wrong inside a foreign launcher.
//!
//! A C++ library usually has its own static runtime, whose last error Rust cannot reach. The driver's
//! log callback runs on the failing thread whichever runtime called, so listening on this thread from
//! just before the call until just after it gives that call's failures and no others.

use super::Timing;
use crate::check::site::Origin;
use crate::driver::{log, runtime};
use crate::library::code;
use crate::report::{Incident, reason};
use crate::status::Failure;
use crate::{ErrorKind, Library};
use std::cell::RefCell;

/// A launcher that fails in a loop, or a call abandoned by a panic, must not pile up lines.
const MOST_LINES: usize = 64;

enum Ear {
    Closed,
    Log(Vec<String>),
    /// Before CUDA 12.9: the shared runtime's last error as the call began.
    LastError(Option<i32>),
}

thread_local! {
    static EAR: RefCell<Ear> = const { RefCell::new(Ear::Closed) };
}

fn replace(ear: Ear) -> Ear {
    EAR.try_with(|current| current.replace(ear)).unwrap_or(Ear::Closed)
}

fn hear(line: &str) {
    let _ = EAR.try_with(|ear| match &mut *ear.borrow_mut() {
        Ear::Log(lines) if lines.len() < MOST_LINES => lines.push(line.to_owned()),
        _ => {}
    });
}

pub(crate) fn listen() {
    replace(if log::listen(hear) { Ear::Log(Vec::new()) } else { Ear::LastError(runtime::peek()) });
}

/// Starts over once the arguments are evaluated, since their failures are not the launcher's.
#[inline]
pub fn last_argument<T>(argument: T) -> T {
    listen();
    argument
}

pub(crate) fn finish(origin: Origin, own: Option<Failure>, has_status: bool) -> Option<Box<Incident>> {
    let ear = replace(Ear::Closed);
    let groups = match &ear {
        Ear::Log(lines) => reason::groups(lines.iter().map(String::as_str)),
        Ear::Closed | Ear::LastError(_) => Vec::new(),
    };
    let (failure, group) = if let Some(own) = own {
        let group = groups.iter().rfind(|group| group.explains(own.code));
        (own, group)
    } else if let Some(group) = groups.iter().find(|group| !has_status || group.is_about_a_launch()) {
        // A launcher that reports success has dealt with its failures, except that a launch is easy to forget.
        (Failure::new(Library::Driver, group.code().unwrap_or(code::UNKNOWN)), Some(group))
    } else if let Ear::LastError(before) = ear
        && let Some(now) =
            runtime::peek().filter(|&now| now != 0 && now != code::NOT_READY && Some(now) != before && !has_status)
    {
        (Failure::new(Library::Runtime, now), None)
    } else {
        let mut incident = super::finish(origin)?;
        incident.has_no_status = !has_status;
        return Some(incident);
    };
    let mut incident = Incident::of_call(origin, failure, "");
    incident.heard = Some(group.map(reason::Group::reason).unwrap_or_default());
    incident.has_no_status = !has_status;
    incident.is_launcher = true;
    // It may have launched and synced by itself.
    if incident.failure.kind == ErrorKind::Fault && incident.timing == Timing::Unknown {
        super::suspects::note(origin, &incident.target);
    }
    Some(incident)
}
