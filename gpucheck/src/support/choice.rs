//! Chooses a reader for a value whose type may not be known yet.
//!
//! Method lookup decides on the spot, and so would settle such a type wrongly. This leaves the choice to
//! the end of inference. An expansion passes the literal `0`, whose type is the `Tag`:
//!
//! - For most values only the `u8` impl applies, so the literal becomes a `u8`.
//! - For a `Result` or a `Status` both do. The literal stays open, and in the end defaults to `i32`.

use super::checkable::{AnyResult, Checkable, Never, Opaque, OrCodeOrNothing, Statuses};
use crate::status::Status;

pub trait ChooseReader<Tag>: Checkable<Self::Reader> {
    type Reader;
}

impl<V> ChooseReader<u8> for V {
    type Reader = Opaque;
}

impl<T, E> ChooseReader<i32> for Result<T, E> {
    type Reader = AnyResult;
}

impl<S: Status> ChooseReader<i32> for S {
    type Reader = Statuses<OrCodeOrNothing>;
}

/// A value's type may itself wait for a default, and is then settled together with the literal's.
macro_rules! defaults {
    ($($type:ty),*) => {$(
        impl ChooseReader<i32> for $type {
            type Reader = Opaque;
        }
    )*};
}
defaults!(i32, f64, (), Never);
