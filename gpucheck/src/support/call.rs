//! What a check is told about its call: a site alone, or a record.

use super::checkable::Predicate;
use super::notes::{Gives, Notes};
use crate::adapter::{bindings, operands};
use crate::policy;
use crate::report::Incident;
use crate::site::{Callee, Origin, Site};
use crate::status::Failure;
use crate::track::events;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

/// For a call that gives a `V`. It is ended by one of the last two methods.
pub trait CallFacts<V, IsStatus> {
    /// If not, there is nothing to do for a good call.
    const HAS_RECORD: bool;

    fn site(&self) -> &'static Site;

    fn failed(self, failure: Failure) -> Box<Incident>;

    /// The value shows no failure, but the driver's log or a wait may.
    fn succeeded(self, value: &V) -> Option<Box<Incident>>;
}

macro_rules! without_record {
    ($($type:ty),*) => {$(
        impl<V, IsStatus> CallFacts<V, IsStatus> for $type {
            const HAS_RECORD: bool = false;

            #[inline]
            fn site(&self) -> &'static Site {
                Origin::from(*self).site
            }

            fn failed(self, failure: Failure) -> Box<Incident> {
                Incident::new(Origin::from(self), failure)
            }

            #[inline]
            fn succeeded(self, _: &V) -> Option<Box<Incident>> {
                None
            }
        }
    )*};
}
without_record!(&'static Site, Origin);

/// The record of a call that will give a `V`.
pub struct Call<V, IsStatus> {
    notes: Notes,
    value: PhantomData<fn() -> (V, IsStatus)>,
}

impl<V, IsStatus: Predicate> Call<V, IsStatus> {
    #[inline(never)]
    pub fn new(origin: impl Into<Origin>) -> Self {
        let origin @ Origin { site, .. } = origin.into();
        let counts = IsStatus::holds(site) || site.callee == Callee::Launcher;
        if counts {
            policy::start();
        }
        // A name is borne out by cudarc's own types, or for other bindings by the user's `unsafe`.
        // A method's is borne out by its receiver alone, which comes later.
        let is_certain = site.callee != Callee::CudarcMethod && (site.is_unsafe || bindings::is_status::<V>());
        Self { notes: Notes::new(origin, counts, is_certain, Gives::of::<V>()), value: PhantomData }
    }

    /// For a C function, which cannot unwind. A destructor would add half again to each call's code.
    #[inline]
    pub fn without_drop(origin: impl Into<Origin>) -> ManuallyDrop<Self> {
        ManuallyDrop::new(Self::new(origin))
    }

    /// The value to give in place of a builder's launch that must not be made.
    #[inline]
    pub fn __refusal(&self) -> Option<V> {
        self.notes.refusal.as_ref().and_then(|_| operands::refused_launch())
    }
}

impl<V, IsStatus> Deref for Call<V, IsStatus> {
    type Target = Notes;

    #[inline]
    fn deref(&self) -> &Notes {
        &self.notes
    }
}

impl<V, IsStatus> DerefMut for Call<V, IsStatus> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Notes {
        &mut self.notes
    }
}

impl<V, IsStatus: Predicate> CallFacts<V, IsStatus> for &mut Call<V, IsStatus> {
    const HAS_RECORD: bool = true;

    #[inline]
    fn site(&self) -> &'static Site {
        self.notes.site()
    }

    fn failed(self, failure: Failure) -> Box<Incident> {
        self.notes.end_failed(failure, std::any::type_name::<V>())
    }

    #[inline(never)]
    fn succeeded(self, value: &V) -> Option<Box<Incident>> {
        if operands::says_not_ready(value) {
            return None;
        }
        // They may have the handles of older events.
        operands::timing_events(value).into_iter().flatten().for_each(events::forget);
        self.notes.end_good(IsStatus::holds(self.notes.site()), operands::returned_event(value))
    }
}
