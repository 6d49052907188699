//! What a check is told about its call: a site alone, or a record.

use super::call::TypedCall;
use super::checkable::{Checkable, Predicate};
use super::ending;
use crate::adapter::{bindings, values};
use crate::policy;
use crate::policy::conversion::ConversionGuard;
use crate::report::Incident;
use crate::site::{Function, OnlySite, Origin, Role, Site};
use crate::track::Call;
use std::borrow::Borrow;

/// The site or the record of a call that gives a `V`.
pub trait CallFacts<V, IsStatus> {
    /// With no record, there is nothing to do for a good call.
    const HAS_RECORD: bool;

    fn site(&self) -> Site;

    /// Whether the call is good and needs nothing more, as far as a few instructions in its own function can tell.
    fn ends_at_once<Reader>(&mut self, value: &mut V) -> bool
    where
        V: Checkable<Reader>;

    /// Ends the call ahead of a conversion, and gives the guard for its report. The guard goes in and out by value, so
    /// that the optimiser sees it stay empty on the good path.
    fn end_before_conversion<Reader>(self, value: V, earlier: ConversionGuard) -> (V, ConversionGuard)
    where
        V: Checkable<Reader>;

    /// Ends the call with its value. If it has failed, `on_failure` says what becomes of that. A failure that the value
    /// did not show is written into it.
    fn end<Reader, R>(self, value: &mut V, on_failure: impl FnOnce(&Call, Box<Incident>, &V) -> R) -> Option<R>
    where
        V: Checkable<Reader>;
}

macro_rules! without_record {
    ($($type:ty),*) => {$(
        impl<V, IsStatus> CallFacts<V, IsStatus> for $type {
            const HAS_RECORD: bool = false;

            #[inline]
            fn site(&self) -> Site {
                Origin::from(*self).site
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn ends_at_once<Reader>(&mut self, value: &mut V) -> bool
            where
                V: Checkable<Reader>,
            {
                let site = Origin::from(*self).site;
                let reads_slot = matches!(site.role(), Role::GetLastError | Role::PeekAtLastError);
                !V::has_failed(value, site) || (reads_slot && clear_if_overdue::<V, Reader>(value, site))
            }

            /// The optimiser must see that the value stays a failure, or the code behind this would test it again.
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn end_before_conversion<Reader>(self, value: V, earlier: ConversionGuard) -> (V, ConversionGuard)
            where
                V: Checkable<Reader>,
            {
                let later = match bindings::copy_of_status(&value) {
                    Some(copy) => fail_before_conversion::<V, Reader>(copy, self, earlier),
                    None => fail_before_conversion::<V, Reader>(&value, self, earlier),
                };
                (value, later)
            }

            #[inline]
            fn end<Reader, R>(self, value: &mut V, on_failure: impl FnOnce(&Call, Box<Incident>, &V) -> R) -> Option<R>
            where
                V: Checkable<Reader>,
            {
                let origin = Origin::from(self);
                let failure = V::failure(value, origin.site)?;
                Some(on_failure(&Call::of_failure(origin, &failure), Incident::new(failure), value))
            }
        }
    )*};
}
without_record!((&'static Function, u32), OnlySite, Origin);

/// Turns the value into a success if its failure was left in the last-error slot only for the sanitizer. Says whether
/// the value is now a success.
#[cold]
#[inline(never)]
fn clear_if_overdue<V: Checkable<Reader>, Reader>(value: &mut V, site: Site) -> bool {
    if V::failure(value, site).is_some_and(|failure| policy::should_have_been_cleared(&failure)) {
        values::clear_runtime_status(value);
    }
    !V::has_failed(value, site)
}

#[cold]
#[inline(never)]
fn fail_before_conversion<V: Checkable<Reader>, Reader>(
    value: impl Borrow<V>,
    origin: impl Into<Origin>,
    mut guard: ConversionGuard,
) -> ConversionGuard {
    let origin = origin.into();
    if let Some(failure) = V::failure(value.borrow(), origin.site) {
        policy::apply_before_conversion(&Call::of_failure(origin, &failure), Incident::new(failure), None, &mut guard);
    }
    guard
}

impl<V, IsStatus: Predicate> CallFacts<V, IsStatus> for &mut TypedCall<V, IsStatus> {
    const HAS_RECORD: bool = true;

    #[inline]
    fn site(&self) -> Site {
        Call::site(self)
    }

    /// A raw call, whose value is at most a word, never ends at once, which keeps its code small.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn ends_at_once<Reader>(&mut self, value: &mut V) -> bool
    where
        V: Checkable<Reader>,
    {
        size_of::<V>() > size_of::<usize>()
            && !V::has_failed(value, Call::site(self))
            && !values::has_timing_events(value)
            && self.succeed_plainly()
    }

    #[inline(never)]
    fn end_before_conversion<Reader>(self, mut value: V, mut guard: ConversionGuard) -> (V, ConversionGuard)
    where
        V: Checkable<Reader>,
    {
        self.end::<Reader, _>(&mut value, |call, incident, value| {
            policy::apply_before_conversion(call, incident, V::failure(value, call.site()), &mut guard);
        });
        (value, guard)
    }

    #[inline]
    fn end<Reader, R>(self, value: &mut V, on_failure: impl FnOnce(&Call, Box<Incident>, &V) -> R) -> Option<R>
    where
        V: Checkable<Reader>,
    {
        let call: &mut Call = self;
        // The call's own failure comes first: nothing that is found later may replace it.
        let incident = if V::has_failed(value, call.site()) {
            let failure = V::failure(value, call.site())?;
            // SAFETY: an expansion puts the check directly around its call.
            unsafe { ending::end_failed(call, failure, std::any::type_name::<V>()) }
        } else if (values::says_not_ready(value) && call.role == Role::Wait)
            || (!values::has_timing_events(value) && call.succeed_plainly())
        {
            return None;
        } else {
            values::note(call, value);
            let incident = ending::end_good(call, IsStatus::is_true(call.site()))?;
            V::overwrite(value, &incident.failure);
            incident
        };
        Some(on_failure(call, incident, value))
    }
}
