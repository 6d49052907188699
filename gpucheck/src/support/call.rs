//! What a check is told about its call: a site alone, or a record.

use super::checkable::{Checkable, Predicate};
use super::notes::Notes;
use crate::adapter::{bindings, operands};
use crate::cast;
use crate::report::Incident;
use crate::site::{Callee, Origin, Site};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

/// Only `incident` has the bound on `V`, so that a value which is no status gives one compile error.
pub trait CallFacts<V, IsStatus> {
    /// Whether a good call needs `incident` too.
    const HAS_RECORD: bool;

    fn site(&self) -> &'static Site;

    /// Ends the call. A failure that the value does not show is put into it, if it can carry one.
    fn incident<Reader>(self, value: &mut V) -> Option<Box<Incident>>
    where
        V: Checkable<Reader>;
}

impl<V, IsStatus> CallFacts<V, IsStatus> for &'static Site {
    const HAS_RECORD: bool = false;

    #[inline]
    fn site(&self) -> &'static Site {
        self
    }

    fn incident<Reader>(self, value: &mut V) -> Option<Box<Incident>>
    where
        V: Checkable<Reader>,
    {
        Some(Incident::new(Origin::of(self), V::failure(value, self)?))
    }
}

/// The record of a call that will give a `V`.
pub struct Call<V, IsStatus> {
    notes: Notes,
    value: PhantomData<fn() -> (V, IsStatus)>,
}

impl<V, IsStatus: Predicate> Call<V, IsStatus> {
    #[inline(never)]
    pub fn new(site: &'static Site) -> Self {
        let mut call = Self { notes: Notes::new(site), value: PhantomData };
        call.notes.counts = IsStatus::holds() || site.callee == Callee::Launcher;
        call.notes.gives_bool = cast::is::<V, bool>();
        // A name is borne out by cudarc's own types, or for other bindings by the user's `unsafe`.
        call.notes.record.is_certain =
            site.is_unsafe || site.callee == Callee::CudarcMethod || bindings::is_status::<V>();
        call.notes.begin_if_complete();
        call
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
        self.notes.record.origin.site
    }

    #[inline]
    fn incident<Reader>(self, value: &mut V) -> Option<Box<Incident>>
    where
        V: Checkable<Reader>,
    {
        let (site, notes) = (self.notes.record.origin.site, &mut self.notes);
        if !notes.counts || operands::says_not_ready(value) {
            return None;
        }
        // The call's own failure comes first: nothing that is found later may replace it.
        if V::has_failed(value, site) {
            return Some(notes.end_failed(V::failure(value, site)?, std::any::type_name::<V>()));
        }
        let incident = notes.end_good(IsStatus::holds(), operands::returned_event(value))?;
        V::overwrite(value, &incident.failure);
        Some(incident)
    }
}
