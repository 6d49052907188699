//! Lets `call?` compile in a function that accepts an `Error`, but not cudarc's error.
//!
//! The three types here deref to one another, so lookup takes the first whose `__operand` applies. The
//! first asks for the very `From` that the bare `?` needs. So an error type that is still being inferred
//! is not drawn towards cudarc's.

use super::return_path::ReturnPath;
use crate::adapter;
use crate::report::{Error, Incident};
use crate::site::{Origin, Site};
use crate::status::Status;
use std::marker::PhantomData;
use std::ops::Deref;

pub struct AcceptedAsItIs<V, R>(AcceptedAsReport<V, R>);
pub struct AcceptedAsReport<V, R>(PhantomData<fn() -> (V, R)>);
/// It is no `Result`, or the `?` that follows will reject it in rustc's own words.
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
            Err(status) => {
                let origin = Origin::caller_of(&Site::BLANK);
                Err(adapter::take_over(Incident::new(origin, adapter::failure_of(&status))))
            }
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
