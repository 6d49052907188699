//! Reads the enums that `statuses(..)` lists.
//!
//! The site has the list, and the `Opaque` reader asks it. Two places must know by the type alone: the
//! warning for a dropped C function, and an explicit check's bound. There the expansion writes
//! `Compared::<E, _>::new(value).__mark()`, which is an inherent method only if the value is an `E`.

use super::checkable::{Checkable, Constant, Listed, Statuses};
use super::reading::{Reading, Returned};
use crate::report::Error;
use crate::site::Site;
use crate::status::Failure;
use std::marker::PhantomData;

pub struct Compared<E, V>(V, PhantomData<fn(E)>);

/// A value of a listed type.
pub struct Marked<E>(E);

/// A value of a listed type, in place of a `Returned`.
pub struct MarkedReturned<E>(E);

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
