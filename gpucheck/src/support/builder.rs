//! The arguments that a launch's source shows, and the look at its builder.

use crate::adapter::builder::{self, Builder};
use crate::adapter::resource::Resource;
use crate::adapter::streams::stream_target;
use crate::adapter::tagged::MayBeArgument;
use crate::policy;
use crate::track::arguments::{Argument, GivenArguments};
use crate::track::{Call, Kept};
use std::mem::MaybeUninit;

/// Stands beside a builder. Any arguments beyond its capacity are only counted.
pub struct Arguments<const CAPACITY: usize> {
    len: usize,
    /// The first `len` are set.
    in_sight: [MaybeUninit<Argument>; CAPACITY],
}

impl<const CAPACITY: usize> Arguments<CAPACITY> {
    /// A constant would be filled with zeros.
    #[inline]
    pub fn none() -> Self {
        Self { len: 0, in_sight: [const { MaybeUninit::uninit() }; CAPACITY] }
    }

    #[inline]
    pub(super) fn in_sight(&self) -> &[Argument] {
        // SAFETY: that many have been set.
        unsafe { std::slice::from_raw_parts(self.in_sight.as_ptr().cast(), self.len) }
    }
}

/// The argument comes first, since it may await. See `choice` for the tag.
#[inline]
pub fn note_argument<T: MayBeArgument<Tag>, Tag, const CAPACITY: usize>(
    value: T,
    _: Tag,
    text: &'static str,
    list: &mut Arguments<CAPACITY>,
) -> T {
    if let Some(argument) = T::argument(&value, text)
        && let Some(free) = list.in_sight.get_mut(list.len)
    {
        free.write(argument);
        list.len += 1;
    }
    value
}

/// For the receiver of a `launch`, which need not be a builder at all.
#[inline]
pub(super) fn look_at(receiver: &(impl Resource + ?Sized), call: &mut Call, in_sight: &[Argument]) {
    match receiver.builder() {
        Some(builder) => look_at_builder(builder, call, in_sight),
        None => receiver.describe(call),
    }
}

#[inline(never)]
fn look_at_builder(builder: &Builder<'_>, call: &mut Call, in_sight: &[Argument]) {
    let Some(contents) = builder::contents(builder) else { return };
    // SAFETY: the builder borrows each argument whose place it has.
    let given = unsafe { GivenArguments::new(contents.arguments, in_sight) };
    if !call.repeats_launch(stream_target(contents.stream), contents.function, given) {
        compare_arguments(call, given);
    }
}

#[inline(never)]
fn compare_arguments(call: &mut Call, given: GivenArguments<'_>) {
    if !call.counts() {
        return;
    }
    match call.compare_arguments(given, false) {
        Some(mismatch) if mismatch.is_short() => call.kept = Some(Kept::Refusal(mismatch)),
        Some(mismatch) => policy::report(&policy::wrong_arguments(call, *mismatch, true)),
        None => {}
    }
}
