//! Earlier failures that explain this one.

use super::launch;
use crate::report::facts::RecentFailure;
use crate::status::Library;

fn call(failure: &RecentFailure) -> String {
    let function = &failure.function;
    match failure.origin {
        Some(origin) if origin.site.call().contains(function) => launch::call_and_place(origin),
        Some(origin) if origin.site.call().is_empty() => format!("`{function}`, before {}", origin.location()),
        Some(origin) => format!("`{function}`, inside {}", launch::call_and_place(origin)),
        None => format!("`{function}`, in unchecked code"),
    }
}

pub(super) fn ignored(failure: &RecentFailure) -> String {
    let status = Library::Driver.name_of(failure.code).map_or_else(|| format!("status {}", failure.code), Into::into);
    let outcome = if failure.origin.is_some() { "and the program went on" } else { "which may have ignored it" };
    format!("{status} from {}, {outcome}", call(failure))
}

pub(super) fn broken_capture(breakers: &[RecentFailure]) -> Option<String> {
    let calls = breakers.iter().map(call).collect::<Vec<_>>().join("; or by ");
    (!breakers.is_empty()).then(|| format!("the capture was broken by {calls}"))
}
