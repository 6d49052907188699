//! The arguments that a launch's source shows, and the look at its builder.

use crate::adapter::builder::{self, Contents};
use crate::adapter::resource::Resource;
use crate::adapter::streams::stream_target;
use crate::adapter::tagged::MayBeArgument;
use crate::policy;
use crate::track::arguments::{Argument, GivenArguments};
use crate::track::{Call, Kept, Kernel};

/// Stands beside a builder. Any arguments beyond its capacity are only counted.
pub struct Arguments<const CAPACITY: usize> {
    len: usize,
    in_sight: [Argument; CAPACITY],
}

impl<const CAPACITY: usize> Arguments<CAPACITY> {
    pub const NONE: Self = Self { len: 0, in_sight: [Argument::NONE; CAPACITY] };

    #[inline]
    pub(super) fn in_sight(&self) -> &[Argument] {
        &self.in_sight[..self.len]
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
        *free = argument;
        list.len += 1;
    }
    value
}

/// For the receiver of a `launch`, which need not be a builder at all.
#[inline]
pub(super) fn look_at(receiver: &(impl Resource + ?Sized), call: &mut Call, in_sight: &[Argument]) {
    match receiver.builder().and_then(builder::contents) {
        Some(contents) if call.counts() => compare_arguments(call, &contents, in_sight),
        Some(_) => {}
        None => receiver.describe(call),
    }
}

#[inline(never)]
fn compare_arguments(call: &mut Call, builder: &Contents<'_>, in_sight: &[Argument]) {
    call.target = stream_target(builder.stream);
    call.kernel = builder.function.map(Kernel::Function);
    // SAFETY: the builder borrows each argument whose place it has.
    let given = unsafe { GivenArguments::new(builder.arguments, in_sight) };
    match call.compare_arguments(given, false) {
        Some(mismatch) if mismatch.is_short() => call.kept = Some(Kept::Refusal(mismatch)),
        Some(mismatch) => policy::report(&policy::wrong_arguments(call, *mismatch, true)),
        None => {}
    }
}
