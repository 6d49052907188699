//! Reads the enums that `statuses(..)` lists.
//!
//! The site has the list, and the `Opaque` reader asks it. Two places must know by the type alone: the
//! warning for a dropped C function, and an explicit check's bound. There the expansion writes
//! `Compared::<E, _>::new(value).__mark()`, which is an inherent method only if the value is an `E`.

use super::checkable::{Checkable, Constant, Statuses};
use super::launcher;
use super::reading::{Reading, Returned};
use crate::adapter;
use crate::report::Error;
use crate::site::Site;
use crate::status::{Failure, Library};
use std::marker::PhantomData;

pub struct Compared<E, V>(V, PhantomData<fn(E)>);

/// A value of a listed type.
pub struct Marked<E>(E);

/// The same in place of a `Returned`.
pub struct MarkedReturned<E>(E);

/// The reader for a value of a listed type.
pub struct Listed;

impl<E, V> Compared<E, V> {
    #[inline]
    pub fn new(value: V) -> Self {
        Self(value, PhantomData)
    }
}

impl<E> Compared<E, E> {
    #[inline]
    pub fn __mark(self) -> Marked<E> {
        Marked(self.0)
    }
}

impl<E> Compared<E, Returned<E>> {
    #[inline]
    pub fn __mark(self) -> MarkedReturned<E> {
        MarkedReturned(self.0.0)
    }
}

pub trait LeaveUnmarked<V> {
    fn __mark(self) -> V;
}

impl<E, V> LeaveUnmarked<V> for Compared<E, V> {
    #[inline]
    fn __mark(self) -> V {
        self.0
    }
}

impl<E> MarkedReturned<E> {
    #[inline]
    pub fn __read_status_or_warn(self) -> Reading<E, Listed> {
        Reading(self.0, PhantomData)
    }
}

/// The library and the number, if the value's type is listed and it is no success.
#[inline(always)]
fn failing_code<V>(value: &V, site: Site) -> Option<(Library, i32)> {
    let (own, code) =
        site.function.statuses.iter().find_map(|status| Some((status.library, status.code_of(value)?)))?;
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
impl<Others, E> Checkable<Statuses<Others>> for Marked<E> {
    type Success = ();
    type IsStatus = Constant<true>;

    #[inline]
    fn has_failed(value: &Self, site: Site) -> bool {
        Checkable::<Listed>::has_failed(&value.0, site)
    }

    fn failure(value: &Self, site: Site) -> Option<Failure> {
        Checkable::<Listed>::failure(&value.0, site)
    }

    #[inline]
    fn into_success(_: Self) -> Result<(), Error> {
        Ok(())
    }
}
