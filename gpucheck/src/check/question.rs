//! `call?` under the attribute, which expands to `Call(..).tried(..).fitted()?`.
//!
//! If the function accepts an `Error`, `fitted` converts to the function's own error type ahead of
//! the `?`. It asks first for the `From` that the bare `?` would need, so an error type that is
//! still being inferred is not drawn towards cudarc's.

use super::call::{look, stop};
use super::exit::{Native, Refuses, Whole};
use super::policy;
use super::read::Reader;
use super::site::{Origin, Site};
use crate::{Error, Status};
use std::marker::PhantomData;

pub trait Fit<T, E> {
    type Fitted;

    fn fit<K: Reader<Result<T, E>>>(result: Result<T, E>, site: &'static Site) -> Self::Fitted;
}

pub struct Untouched<V>(pub(super) V);

impl<V> Untouched<V> {
    #[inline]
    pub fn fitted(self) -> V {
        self.0
    }
}

impl<T, E> Fit<T, E> for Refuses {
    type Fitted = Untouched<Result<T, E>>;

    #[inline]
    fn fit<K: Reader<Result<T, E>>>(result: Result<T, E>, site: &'static Site) -> Self::Fitted {
        Untouched(if K::needs_a_look(&result) { look::<K, _>(result, site) } else { result })
    }
}

impl<T, E, Binding, Next> Fit<T, E> for Native<Binding, Next> {
    type Fitted = Untouched<Result<T, E>>;

    #[inline]
    fn fit<K: Reader<Result<T, E>>>(result: Result<T, E>, site: &'static Site) -> Self::Fitted {
        Refuses::fit::<K>(result, site)
    }
}

/// A result on its way into a function whose error `F` accepts an `Error`.
pub struct Convertible<T, E, F> {
    result: Result<T, Cause<E>>,
    into: PhantomData<fn() -> F>,
}

enum Cause<E> {
    Gpu(Error),
    Other(E),
}

impl<T, E, F> Fit<T, E> for Whole<F> {
    type Fitted = Convertible<T, E, F>;

    #[inline]
    fn fit<K: Reader<Result<T, E>>>(result: Result<T, E>, site: &'static Site) -> Self::Fitted {
        let result = match K::needs_a_look(&result) {
            false => result.map_err(Cause::Other),
            true if K::IS_PLAIN => Err(Cause::Gpu(stop::<K, _>(result, site))),
            true => watch::<K, T, E>(result, site).map_err(Cause::Gpu),
        };
        Convertible { result, into: PhantomData }
    }
}

#[inline(never)]
fn watch<K: Reader<Result<T, E>>, T, E>(mut result: Result<T, E>, site: &'static Site) -> Result<T, Error> {
    match (K::incident(&mut result, Origin::of(site)), result) {
        (Some(incident), _) => Err(policy::take(incident)),
        (None, Ok(value)) => Ok(value),
        (None, Err(_)) => unreachable!("a reader that looks at a result can read its error"),
    }
}

impl<T, E, F: From<Error> + From<E>> Convertible<T, E, F> {
    #[inline]
    #[track_caller]
    pub fn fitted(self) -> Result<T, F> {
        match self.result {
            Ok(value) => Ok(value),
            Err(Cause::Other(other)) => Err(F::from(other)),
            Err(Cause::Gpu(error)) => Err(F::from(error)),
        }
    }
}

/// The function accepts an `Error` but not cudarc's error, so the bare `?` would not have compiled.
pub trait OnlyWhole<T> {
    fn fitted(self) -> Result<T, Error>;
}

impl<T, E: Status, F> OnlyWhole<T> for Convertible<T, E, F> {
    #[inline]
    #[track_caller]
    fn fitted(self) -> Result<T, Error> {
        match self.result {
            Ok(value) => Ok(value),
            Err(Cause::Gpu(error)) => Err(error),
            Err(Cause::Other(status)) => Err(crate::report::converted(crate::status::Failure::of(&status))),
        }
    }
}

/// The function does not accept this error at all. The `?` that follows says so in rustc's own words,
/// so no program that calls this ever builds.
pub trait Rejected<V> {
    fn fitted(&self) -> V {
        unreachable!()
    }
}

impl<T, E, F> Rejected<Result<T, E>> for Convertible<T, E, F> {}
