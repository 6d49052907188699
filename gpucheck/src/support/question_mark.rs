//! What the user's `?` gets behind a check, in a function that may accept an `Error` and not cudarc's error.
//!
//! For `call?`, three types deref to one another, so lookup takes the first whose `__operand` applies. The
//! first asks for the very `From` that the bare `?` needs. So an error type that is still being inferred
//! is not drawn towards cudarc's.

use super::return_path::{FromGpucheck, ReturnPath};
use crate::policy::conversion::ConversionGuard;
use crate::report::Error;
use crate::status::Status;
use crate::{adapter, policy};
use std::marker::PhantomData;
use std::ops::Deref;

pub struct AcceptedAsItIs<V, R>(AcceptedAsReport<V, R>);
pub struct AcceptedAsReport<V, R>(PhantomData<fn() -> (V, R)>);
/// The value is no `Result`, or the `?` that follows will reject it in rustc's own words.
pub struct Unchanged;

impl<R, C> ReturnPath<R, C> {
    #[inline]
    pub fn question_mark<V>(self, _: &V) -> AcceptedAsItIs<V, R> {
        AcceptedAsItIs(AcceptedAsReport(PhantomData))
    }
}

impl<T, E, U, F: From<E>> AcceptedAsItIs<Result<T, E>, Result<U, F>> {
    #[inline]
    pub fn __operand(&self, result: Result<T, E>) -> Result<T, E> {
        result
    }
}

impl<T, E: Status, U, F: From<Error>> AcceptedAsReport<Result<T, E>, Result<U, F>> {
    #[inline]
    #[track_caller]
    pub fn __operand(&self, result: Result<T, E>) -> Result<T, Error> {
        match result {
            Ok(value) => Ok(value),
            Err(status) => Err(policy::converted(adapter::failure_of(&status))),
        }
    }
}

impl Unchanged {
    #[inline]
    pub fn __operand<V>(&self, value: V) -> V {
        value
    }
}

impl<V, R> Deref for AcceptedAsItIs<V, R> {
    type Target = AcceptedAsReport<V, R>;

    #[inline]
    fn deref(&self) -> &AcceptedAsReport<V, R> {
        &self.0
    }
}

impl<V, R> Deref for AcceptedAsReport<V, R> {
    type Target = Unchanged;

    #[inline]
    fn deref(&self) -> &Unchanged {
        &Unchanged
    }
}

/// The `call.result()` of a C function. Its error's type is known by then, so one lookup will do.
pub struct TriedResult<V, Path>(pub V, pub Path);

impl<T, E: Status, R> TriedResult<Result<T, E>, ReturnPath<R, FromGpucheck>> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn __take_report(self, guard: &mut ConversionGuard) -> Result<T, Error> {
        match self.0 {
            Ok(value) => Ok(value),
            Err(status) => Err(whole_report(status, std::mem::replace(guard, ConversionGuard::NONE))),
        }
    }
}

#[cold]
#[inline(never)]
#[track_caller]
fn whole_report(status: impl Status, guard: ConversionGuard) -> Error {
    let failure = adapter::failure_of(&status);
    match guard.take(&failure) {
        Some(report) => report,
        None => policy::converted(failure),
    }
}

pub trait KeepResult<V> {
    fn __take_report(self, guard: &mut ConversionGuard) -> V;
}

impl<V, Path> KeepResult<V> for TriedResult<V, Path> {
    #[inline]
    fn __take_report(self, _: &mut ConversionGuard) -> V {
        self.0
    }
}
