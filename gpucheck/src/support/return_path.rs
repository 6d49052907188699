//! How a function can return a failure, worked out from its declared type.
//!
//! An expansion writes `ReturnPath::<R>::NONE.__or_driver_error().__or_gpucheck_error()`. Each step is an
//! inherent method if `R` is a `Result` whose error converts from that step's, and adds a `Conversion`.
//! Otherwise lookup goes on to `NoConversion`, which adds nothing.
//!
//! Where `R` is still to be inferred, that lookup would make a `Result` of it. The `__maybe_..` steps do the same with
//! the tag that `choice` explains.

use crate::adapter;
use crate::adapter::bindings::{Binding, errors};
use crate::policy::conversion::ConversionGuard;
use crate::report::Error;
use std::marker::PhantomData;

pub struct ReturnPath<R, C = Unconvertible>(PhantomData<fn() -> (R, C)>);

impl<R, C> Clone for ReturnPath<R, C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R, C> Copy for ReturnPath<R, C> {}

impl<R> ReturnPath<R> {
    pub const NONE: Self = Self(PhantomData);
}

impl<R, C: Conversion<R>> ReturnPath<R, C> {
    /// For an error that the conversion takes.
    #[inline]
    pub fn carry(self, error: Error) -> R {
        C::convert(error)
    }
}

impl<R, C> ReturnPath<R, C> {
    /// Compiles only if there is a conversion: this is `on_error = return`.
    pub fn must_exist(self)
    where
        C: CanReturn<R>,
    {
    }

    /// Never runs. Returning it tells inference what each `_` that replaced an `impl Trait` is.
    pub fn infer_holes(self) -> R {
        unreachable!()
    }
}

impl<T, F: From<Error>, C> ReturnPath<Result<T, F>, C> {
    #[inline]
    pub fn __or_gpucheck_error(self) -> ReturnPath<Result<T, F>, FromGpucheck> {
        ReturnPath(PhantomData)
    }
}

/// The conversion is `Then` if this is a `Result` whose error converts from `E`, and `Else` if not.
pub trait MayAccept<E, Then, Else, Tag> {
    type Conversion;
}

impl<R, E, Then, Else> MayAccept<E, Then, Else, u8> for R {
    type Conversion = Else;
}

impl<T, F: From<E>, E, Then, Else> MayAccept<E, Then, Else, i32> for Result<T, F> {
    type Conversion = Then;
}

/// As in `choice`, for a type that itself waits for a default.
macro_rules! defaults {
    ($($type:ty),*) => {$(
        impl<E, Then, Else> MayAccept<E, Then, Else, i32> for $type {
            type Conversion = Else;
        }
    )*};
}
defaults!(i32, f64, ());

impl<R, C> ReturnPath<R, C> {
    #[inline]
    pub fn __maybe_gpucheck_error<Tag>(self, _: Tag) -> ReturnPath<R, R::Conversion>
    where
        R: MayAccept<Error, FromGpucheck, C, Tag>,
    {
        ReturnPath(PhantomData)
    }
}

macro_rules! steps {
    ($($(#[$gate:meta])? $step:ident, $late_step:ident: $library:ident,)*) => {
        $($(#[$gate])? impl<T, F: From<errors::$library>, C> ReturnPath<Result<T, F>, C> {
            #[inline]
            pub fn $step(self) -> ReturnPath<Result<T, F>, FromCudarc<errors::$library, C>> {
                ReturnPath(PhantomData)
            }
        })*

        impl<R, C> ReturnPath<R, C> {$(
            $(#[$gate])?
            #[inline]
            pub fn $late_step<Tag>(self, _: Tag) -> ReturnPath<R, R::Conversion>
            where
                R: MayAccept<errors::$library, FromCudarc<errors::$library, C>, C, Tag>,
            {
                ReturnPath(PhantomData)
            }
        )*}

        pub trait NoConversion: Sized {
            #[inline]
            fn __or_gpucheck_error(self) -> Self {
                self
            }

            $(#[inline]
            fn $step(self) -> Self {
                self
            }

            #[inline]
            fn $late_step(self, _: u8) -> Self {
                self
            })*
        }
    };
}

steps! {
    __or_driver_error, __maybe_driver_error: Driver,
    #[cfg(feature = "runtime")] __or_runtime_error, __maybe_runtime_error: Runtime,
    #[cfg(feature = "nvrtc")] __or_nvrtc_error, __maybe_nvrtc_error: Nvrtc,
    #[cfg(feature = "cublas")] __or_cublas_error, __maybe_cublas_error: Cublas,
    #[cfg(feature = "cublaslt")] __or_cublaslt_error, __maybe_cublaslt_error: CublasLt,
    #[cfg(feature = "curand")] __or_curand_error, __maybe_curand_error: Curand,
    #[cfg(feature = "cufft")] __or_cufft_error, __maybe_cufft_error: Cufft,
    #[cfg(feature = "cusolver")] __or_cusolver_error, __maybe_cusolver_error: Cusolver,
    #[cfg(feature = "cusparse")] __or_cusparse_error, __maybe_cusparse_error: Cusparse,
    #[cfg(feature = "cudnn")] __or_cudnn_error, __maybe_cudnn_error: Cudnn,
    #[cfg(feature = "nccl")] __or_nccl_error, __maybe_nccl_error: Nccl,
}

impl<R, C> NoConversion for ReturnPath<R, C> {}

pub trait Conversion<R> {
    const TAKES_ANY_ERROR: bool = false;

    fn takes(error: &Error) -> bool;

    fn convert(error: Error) -> R;
}

pub struct Unconvertible;

/// The function's error takes the whole report.
pub struct FromGpucheck;

/// A conversion that takes cudarc's error `E`, and perhaps those of the `Next` conversion.
pub struct FromCudarc<E, Next>(PhantomData<(E, Next)>);

impl<R> Conversion<R> for Unconvertible {
    fn takes(_: &Error) -> bool {
        false
    }

    fn convert(_: Error) -> R {
        unreachable!("it takes no error")
    }
}

impl<T, F: From<Error>> Conversion<Result<T, F>> for FromGpucheck {
    const TAKES_ANY_ERROR: bool = true;

    fn takes(_: &Error) -> bool {
        true
    }

    #[inline]
    fn convert(error: Error) -> Result<T, F> {
        Err(error.into())
    }
}

impl<E: Binding, Next> FromCudarc<E, Next> {
    fn is_own(error: &Error) -> bool {
        error.library() == Some(E::LIBRARY) || error.report().origin.site.library() == E::LIBRARY
    }
}

impl<T, F: From<E>, E: Binding, Next: Conversion<Result<T, F>>> Conversion<Result<T, F>> for FromCudarc<E, Next> {
    fn takes(error: &Error) -> bool {
        Self::is_own(error) || Next::takes(error)
    }

    /// The report cannot go with cudarc's error, so it is reported unless the user's `from` takes it.
    #[cold]
    fn convert(error: Error) -> Result<T, F> {
        match &error.report().failure {
            Some(failure) if Self::is_own(&error) => {
                let nearest = E::nearest(failure);
                let _guard = ConversionGuard::new(error.clone(), &adapter::failure_of(&nearest), true);
                Err(nearest.into())
            }
            _ => Next::convert(error),
        }
    }
}

#[diagnostic::on_unimplemented(
    message = "`on_error = return` needs a function that can return a GPU error, and `{R}` cannot carry one",
    label = "return a `Result` whose error has `From<gpucheck::Error>`, or use `on_error = fatal` or `report`"
)]
pub trait CanReturn<R> {}

#[diagnostic::do_not_recommend]
impl<R> CanReturn<R> for FromGpucheck {}

#[diagnostic::do_not_recommend]
impl<R, E, Next> CanReturn<R> for FromCudarc<E, Next> {}
