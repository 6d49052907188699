//! `call?` under the attribute, which expands to `Call(..).tried(..).fitted()?`.
//!
//! If the function accepts an `Error`, `fitted` converts to the function's own error type ahead of
//! the `?`. It asks first for the `From` that the bare `?` would need, so an error type that is
//! still being inferred is not drawn towards cudarc's.

use super::call::look;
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
    result: Result<T, E>,
    site: &'static Site,
    /// The reader's slow path, if it has to run.
    look: Option<Look<T, E>>,
    into: PhantomData<fn() -> F>,
}

type Look<T, E> = fn(Result<T, E>, &'static Site) -> Result<Result<T, E>, Error>;

impl<T, E, F> Fit<T, E> for Whole<F> {
    type Fitted = Convertible<T, E, F>;

    #[inline]
    fn fit<K: Reader<Result<T, E>>>(result: Result<T, E>, site: &'static Site) -> Self::Fitted {
        let look = K::needs_a_look(&result).then_some(take_error::<K, _> as Look<T, E>);
        Convertible { result, site, look, into: PhantomData }
    }
}

#[cold]
#[inline(never)]
fn take_error<K: Reader<V>, V>(mut value: V, site: &'static Site) -> Result<V, Error> {
    match K::incident(&mut value, Origin::of(site)) {
        Some(incident) => Err(policy::take(incident)),
        None => Ok(value),
    }
}

impl<T, E, F> Convertible<T, E, F> {
    #[inline]
    fn checked(self) -> Result<Result<T, E>, Error> {
        match self.look {
            Some(look) => look(self.result, self.site),
            None => Ok(self.result),
        }
    }
}

impl<T, E, F: From<Error> + From<E>> Convertible<T, E, F> {
    #[inline]
    #[track_caller]
    pub fn fitted(self) -> Result<T, F> {
        match self.checked() {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(other)) => Err(F::from(other)),
            Err(error) => Err(F::from(error)),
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
        match self.checked()? {
            Ok(value) => Ok(value),
            Err(status) => Err(crate::report::converted(crate::status::Failure::of(&status))),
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
