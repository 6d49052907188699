//! A call inside `gpu_try!`, `gpu_check!`, `gpu_expect!` or `gpu_launch!`.
//!
//! The user has said that the value is a status, so these have bounds, and no fallback.

use super::checkable::{Checkable, OrChecked, OrCode, OrCodeOrNothing, Statuses};
use super::facts::CallFacts;
use super::reading::take_any_failure;
use crate::report::{Error, Report, history};
use crate::{cast, policy};
use std::fmt::Arguments;

// The associated types are parameters, so that a value which is no status gives one compile error.
macro_rules! checks {
    ($($name:ident: $others:ty,)*) => {$(
        #[cfg_attr(not(debug_assertions), inline(always))]
        pub fn $name<V, T, IsStatus>(value: V, call: impl CallFacts<V, IsStatus>) -> Result<T, Error>
        where
            V: Checkable<Statuses<$others>, Success = T, IsStatus = IsStatus>,
        {
            check_as::<V, Statuses<$others>>(value, call)
        }
    )*};
}

checks! {
    check: OrChecked,
    check_c_function: OrCode,
    check_launcher: OrCodeOrNothing,
}

#[cold]
pub fn with_message(error: Error, message: Arguments<'_>) -> Error {
    if error.is_not_ready() {
        return error;
    }
    let mut report: Report = error.report().clone();
    report.messages.push(message.to_string());
    let fuller = Error::new(report);
    history::amend(&error, &fuller);
    fuller
}

/// The failing end of `gpu_try!`. One function is quicker to compile at each call than `Err` and `from` are.
#[inline]
#[track_caller]
pub fn returned<T, E: From<Error>>(error: Error) -> Result<T, E> {
    Err(E::from(error))
}

/// The failing end of `gpu_expect!`. It can go on only where there is no value to make up.
#[cold]
#[track_caller]
pub fn give_up<T>(error: Error) -> T {
    let Some(nothing) = cast::build(|| ()) else { policy::fatal(&error) };
    policy::give_up_unless_cleaning_up(&error);
    nothing
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn check_as<V: Checkable<Reader>, Reader>(value: V, call: impl CallFacts<V, V::IsStatus>) -> Result<V::Success, Error> {
    V::into_success(take_any_failure::<V, Reader, _>(value, call)?)
}
