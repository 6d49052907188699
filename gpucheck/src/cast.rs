//! Recognises concrete types inside generic code.
//!
//! A trait bound would pull on type inference in the user's function. Comparing `TypeId`s does not,
//! and the optimiser removes the comparison. `typeid` ignores lifetimes, so the `Known` type in each
//! safe function here must have none: then equal ids mean the very same type.

use std::any::TypeId;
use std::mem::ManuallyDrop;

#[inline(always)]
pub(crate) fn is<T, Known: 'static>() -> bool {
    typeid::of::<T>() == TypeId::of::<Known>()
}

#[inline(always)]
pub(crate) fn view<T, Known: 'static>(value: &T) -> Option<&Known> {
    // SAFETY: `T` is `Known`.
    is::<T, Known>().then(|| unsafe { &*std::ptr::from_ref(value).cast::<Known>() })
}

/// As `view`, for a `Known` that may have lifetimes.
///
/// # Safety
///
/// The result may have other lifetimes than `T` has, so the caller must take nothing out of it that depends on them.
#[inline(always)]
pub(crate) unsafe fn view_ignoring_lifetimes<T: ?Sized, Known>(value: &T) -> Option<&Known> {
    // SAFETY: `T` is `Known`, but for what the caller answers for.
    (typeid::of::<T>() == typeid::of::<Known>()).then(|| unsafe { &*std::ptr::from_ref(value).cast::<Known>() })
}

/// For a `T` that is `&Known`. The result lives no longer than the borrow of that reference.
#[inline(always)]
pub(crate) fn view_borrow<T, Known: ?Sized + 'static>(value: &T) -> Option<&Known> {
    // SAFETY: `T` is `&Known` for some lifetime, which outlives the borrow of `value`.
    is::<T, &Known>().then(|| unsafe { *std::ptr::from_ref(value).cast::<&Known>() })
}

#[inline(always)]
pub(crate) fn build<T, Known: 'static>(make: impl FnOnce() -> Known) -> Option<T> {
    // SAFETY: `T` is `Known`, and `ManuallyDrop` leaves the copy as the only owner.
    is::<T, Known>().then(|| unsafe { std::mem::transmute_copy(&ManuallyDrop::new(make())) })
}

/// The address in a raw pointer to anything, such as another crate's stream handle.
#[inline(always)]
pub(crate) fn pointer<T>(value: &T) -> Option<usize> {
    // No other type's name starts with a star.
    let is_thin_pointer = size_of::<T>() == size_of::<*const ()>() && std::any::type_name::<T>().starts_with('*');
    // SAFETY: `T` is a thin raw pointer, and those all have one layout.
    is_thin_pointer.then(|| unsafe { std::mem::transmute_copy::<T, *const ()>(value) }.expose_provenance())
}
