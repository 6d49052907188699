//! Ways to find a failure in a value, by how much may be assumed of its type.

use super::launcher;
use crate::adapter::{self, bindings};
use crate::report::Error;
use crate::site::{Callee, Site};
use crate::status::foreign::may_be_enum;
use crate::status::{Failure, Library, Status};
use std::marker::PhantomData;

/// Reads any value. It counts if it is one of the types that `bindings::is_status` or `statuses(..)` lists.
pub struct Opaque;

/// Reads a value of a type that `statuses(..)` lists.
pub struct Listed;

/// Reads any `Result`. It counts if its error is one of cudarc's.
pub struct AnyResult;

/// Reads a `Status`, a `Result` with one, and what `Others` adds.
pub struct Statuses<Others>(Others);

/// For the explicit checks: a `gpucheck::Result`, which passes through.
pub struct OrChecked;

/// As `OrChecked`, for a C function, whose integer is its library's code.
pub struct OrCode;

/// For a launcher, and for a C function under the attribute: an integer, or nothing at all.
pub struct OrCodeOrNothing;

/// A fact that types and options decide, so that it is known before the call is made.
pub trait Predicate {
    fn is_true(site: Site) -> bool;
}

pub struct Constant<const IS_TRUE: bool>;
pub struct IsKnownStatus<V>(PhantomData<V>);
pub struct IsCudarcError<E>(PhantomData<E>);

impl<const IS_TRUE: bool> Predicate for Constant<IS_TRUE> {
    fn is_true(_: Site) -> bool {
        IS_TRUE
    }
}

impl<V> Predicate for IsKnownStatus<V> {
    fn is_true(site: Site) -> bool {
        bindings::is_status::<V>()
            || (may_be_enum::<V>() && site.function.options.statuses.iter().any(|status| status.is::<V>()))
    }
}

impl<E> Predicate for IsCudarcError<E> {
    fn is_true(_: Site) -> bool {
        bindings::is_error::<E>()
    }
}

/// A value that `Reader` can find a failure in. The functions take no `self`. As methods they would also be found on
/// any reference, through `Opaque`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a GPU status",
    label = "this must give a status, or a `Result` with one of cudarc's errors",
    note = "`gpu_launch!` also takes `()`, and a runtime code as `i32` or `u32`",
    note = "for a library's status, turn on gpucheck's feature for it; for your own type, implement `gpucheck::Status`",
    note = "for another crate's enum or a renamed function, put `#[gpu_checked]` with `statuses(..)` or `prefix(..)` on the function",
    note = "those options do not reach a check that stands in a macro of your own"
)]
pub trait Checkable<Reader>: Sized {
    /// What an explicit check gives for it.
    type Success;
    /// Whether the type is a GPU call's status at all.
    type IsStatus: Predicate;

    /// All that a good call pays for.
    #[inline]
    fn has_failed(_value: &Self, _site: Site) -> bool {
        false
    }

    /// `Some` exactly if `has_failed` is true.
    fn failure(_value: &Self, _site: Site) -> Option<Failure> {
        None
    }

    /// Puts a failure in place of a success, where the type can carry one.
    fn overwrite(_value: &mut Self, _failure: &Failure) {}

    /// For a value that has not failed.
    fn into_success(value: Self) -> Result<Self::Success, Error>;
}

#[diagnostic::do_not_recommend]
impl<V> Checkable<Opaque> for V {
    type Success = Self;
    type IsStatus = IsKnownStatus<V>;

    #[inline]
    fn has_failed(value: &Self, site: Site) -> bool {
        if bindings::is_status::<V>() {
            return bindings::has_failed(value);
        }
        may_be_enum::<V>() && Checkable::<Listed>::has_failed(value, site)
    }

    fn failure(value: &Self, site: Site) -> Option<Failure> {
        if bindings::is_status::<V>() {
            return if bindings::has_failed(value) { bindings::read(value) } else { None };
        }
        if may_be_enum::<V>() { Checkable::<Listed>::failure(value, site) } else { None }
    }

    fn overwrite(value: &mut Self, failure: &Failure) {
        if let Some(failed) = bindings::write(failure) {
            *value = failed;
        }
    }

    fn into_success(value: Self) -> Result<Self, Error> {
        Ok(value)
    }
}

/// The library and the number, if the value's type is listed and it is no success.
#[inline(always)]
fn failing_code<V>(value: &V, site: Site) -> Option<(Library, i32)> {
    let (own, code) =
        site.function.options.statuses.iter().find_map(|status| Some((status.library, status.code_of(value)?)))?;
    let library = if site.callee().has_c_name() && site.library() != Library::Other { site.library() } else { own };
    (!library.is_success(code)).then_some((library, code))
}

#[diagnostic::do_not_recommend]
impl<V> Checkable<Listed> for V {
    type Success = ();
    type IsStatus = Constant<true>;

    #[inline(always)]
    fn has_failed(value: &Self, site: Site) -> bool {
        failing_code(value, site).is_some()
    }

    fn failure(value: &Self, site: Site) -> Option<Failure> {
        let (library, code) = failing_code(value, site)?;
        Some(launcher::unless_refused_by_hip(site, adapter::failure(library, code)))
    }

    #[inline]
    fn into_success(_: Self) -> Result<(), Error> {
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl<T, E> Checkable<AnyResult> for Result<T, E> {
    type Success = Self;
    type IsStatus = IsCudarcError<E>;

    #[inline]
    fn has_failed(value: &Self, _: Site) -> bool {
        bindings::is_error::<E>() && value.is_err()
    }

    fn failure(value: &Self, _: Site) -> Option<Failure> {
        if bindings::is_error::<E>() { bindings::read(value.as_ref().err()?) } else { None }
    }

    fn overwrite(value: &mut Self, failure: &Failure) {
        if let Some(error) = bindings::write(failure) {
            *value = Err(error);
        }
    }

    fn into_success(value: Self) -> Result<Self, Error> {
        Ok(value)
    }
}

#[diagnostic::do_not_recommend]
impl<Others, S: Status> Checkable<Statuses<Others>> for S {
    type Success = ();
    type IsStatus = Constant<true>;

    #[inline]
    fn has_failed(value: &Self, _: Site) -> bool {
        !value.is_success()
    }

    fn failure(value: &Self, _: Site) -> Option<Failure> {
        (!value.is_success()).then(|| adapter::failure_of(value))
    }

    fn overwrite(value: &mut Self, failure: &Failure) {
        Checkable::<Opaque>::overwrite(value, failure);
    }

    #[inline]
    fn into_success(_: Self) -> Result<(), Error> {
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl<Others, T, E: Status> Checkable<Statuses<Others>> for Result<T, E> {
    type Success = T;
    type IsStatus = Constant<true>;

    #[inline]
    fn has_failed(value: &Self, _: Site) -> bool {
        value.is_err()
    }

    fn failure(value: &Self, _: Site) -> Option<Failure> {
        value.as_ref().err().map(adapter::failure_of)
    }

    fn overwrite(value: &mut Self, failure: &Failure) {
        Checkable::<AnyResult>::overwrite(value, failure);
    }

    #[inline]
    fn into_success(value: Self) -> Result<T, Error> {
        value.map_err(|_| unreachable!("it has not failed"))
    }
}

/// Such a result comes from code that has made its own checks, and keeps its first location.
macro_rules! checked_results {
    ($($others:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T> Checkable<Statuses<$others>> for Result<T, Error> {
            type Success = T;
            type IsStatus = Constant<false>;

            #[inline]
            fn into_success(value: Self) -> Self {
                value
            }
        }
    )*};
}
checked_results!(OrChecked, OrCode);

macro_rules! codes {
    ($($integer:ty: $others:ty, $is_explicit:literal;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Checkable<Statuses<$others>> for $integer {
            type Success = ();
            type IsStatus = Constant<true>;

            #[inline]
            fn has_failed(value: &Self, site: Site) -> bool {
                let integer = *value as i32;
                !site.library().is_success(integer)
                    && ($is_explicit || site.callee() != Callee::CName || launcher::may_be_code(site, integer))
            }

            fn failure(value: &Self, site: Site) -> Option<Failure> {
                <Self as Checkable<Statuses<$others>>>::has_failed(value, site)
                    .then(|| launcher::failure_from_integer(site, *value as i32))
            }

            fn overwrite(value: &mut Self, failure: &Failure) {
                *value = failure.code as Self;
            }

            #[inline]
            fn into_success(_: Self) -> Result<(), Error> {
                Ok(())
            }
        }
    )*};
}
codes! {
    i32: OrCode, true;
    u32: OrCode, true;
    i32: OrCodeOrNothing, false;
    u32: OrCodeOrNothing, false;
}

/// Names `!` on stable Rust.
pub type Never = <fn() -> ! as Returns>::Output;

pub trait Returns {
    type Output;
}

impl<T> Returns for fn() -> T {
    type Output = T;
}

macro_rules! nothing {
    ($($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Checkable<Statuses<OrCodeOrNothing>> for $type {
            type Success = ();
            type IsStatus = Constant<false>;

            fn into_success(_: Self) -> Result<(), Error> {
                Ok(())
            }
        }
    )*};
}
nothing!((), Never);
