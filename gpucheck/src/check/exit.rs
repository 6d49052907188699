//! How a function can return a failure, worked out from its declared type.
//!
//! An expansion writes `Exit::<R>::NEW.driver().whole()`. Each step is an inherent method if `R` is a
//! `Result` whose error converts from that step's error, and adds a `Way`. Otherwise method lookup
//! falls through to `Unconvertible`, which adds nothing.

use crate::library::bindings::Binding;
use crate::{Error, handlers};
use std::convert::Infallible;
use std::marker::PhantomData;

pub struct Exit<R, W = Refuses>(PhantomData<fn() -> (R, W)>);

/// For a body with no declared type to return.
pub const NO_RETURN: Exit<Infallible> = Exit::NEW;

impl<R, W> Clone for Exit<R, W> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R, W> Copy for Exit<R, W> {}

impl<R, W> Exit<R, W> {
    pub const NEW: Self = Self(PhantomData);

    /// Compiles only if there is a way: this is `on_error = return`.
    pub fn required(self)
    where
        W: CanReturn<R>,
    {
    }

    /// Never runs. Returning it tells inference what the `_` that replaced an `impl Trait` is.
    pub fn tie(self) -> R {
        unreachable!()
    }
}

impl<T, F: From<Error>, W> Exit<Result<T, F>, W> {
    #[inline]
    pub fn whole(self) -> Exit<Result<T, F>, Whole<F>> {
        Exit::NEW
    }
}

macro_rules! native_way {
    ($library:ident, $error:ty) => {
        impl<T, F: From<$error>, W> crate::check::exit::Exit<Result<T, F>, W> {
            #[doc(hidden)]
            #[inline]
            pub fn $library(self) -> crate::check::exit::Exit<Result<T, F>, crate::check::exit::Native<$error, W>> {
                crate::check::exit::Exit::NEW
            }
        }
    };
}
pub(crate) use native_way;

macro_rules! unconvertible {
    ($($step:ident)*) => {
        pub trait Unconvertible: Sized {$(
            #[inline]
            fn $step(self) -> Self {
                self
            }
        )*}
    };
}
unconvertible!(whole driver runtime nvrtc cublas cublaslt curand cufft cusolver cusparse cudnn nccl);

impl<R, W> Unconvertible for Exit<R, W> {}

pub trait Way<R> {
    /// The conversion, if it takes every error.
    const WHOLE: Option<fn(Error) -> R> = None;

    fn carry(error: Error) -> Result<R, Error>;
}

pub struct Refuses;

/// The function's error `F` takes the whole report.
pub struct Whole<F>(PhantomData<F>);

/// It takes cudarc's error `E`, or else goes the `Next` way.
pub struct Native<E, Next>(PhantomData<(E, Next)>);

impl<R> Way<R> for Refuses {
    fn carry(error: Error) -> Result<R, Error> {
        Err(error)
    }
}

impl<T, F: From<Error>> Way<Result<T, F>> for Whole<F> {
    const WHOLE: Option<fn(Error) -> Result<T, F>> = Some(|error| Err(error.into()));

    fn carry(error: Error) -> Result<Result<T, F>, Error> {
        Ok(Err(error.into()))
    }
}

impl<T, F: From<E>, E: Binding, Next: Way<Result<T, F>>> Way<Result<T, F>> for Native<E, Next> {
    fn carry(error: Error) -> Result<Result<T, F>, Error> {
        let report = error.report();
        match &report.failure {
            Some(failure) if failure.library == E::LIBRARY || report.origin.site.library() == E::LIBRARY => {
                handlers::tell(&error);
                Ok(Err(E::nearest(failure).into()))
            }
            _ => Next::carry(error),
        }
    }
}

#[diagnostic::on_unimplemented(
    message = "`on_error = return` needs a function that can return a GPU error, and `{R}` cannot carry one",
    label = "return a `Result` whose error has `From<gpucheck::Error>`, or use `on_error = fatal` or `report`"
)]
pub trait CanReturn<R> {}

#[diagnostic::do_not_recommend]
impl<R, F> CanReturn<R> for Whole<F> {}

#[diagnostic::do_not_recommend]
impl<R, E, Next> CanReturn<R> for Native<E, Next> {}
