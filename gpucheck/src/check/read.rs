//! Three ways to find a failure in a value, by how much the macro dares assume of its type.
//!
//! A trait bound on a type that inference has not settled yet would settle it wrongly. So `Named`
//! and `Typed`, which have bounds, go only where the type is sure to be known, and `Opaque`, which
//! has none, goes everywhere else.

use super::site::{Origin, Site};
use crate::library::bindings;
use crate::report::Incident;
use crate::status::Failure;
use crate::{Status, blame};

pub trait Reader<V> {
    /// Only a failure needs a look.
    const IS_PLAIN: bool = false;

    /// Whether `incident` must run. This is all that a successful call pays for.
    fn needs_a_look(value: &V) -> bool;

    fn incident(value: &mut V, origin: Origin) -> Option<Box<Incident>>;
}

/// A reader that looks at nothing but the value.
pub trait Plain<V> {
    /// `None` if the value is nothing of a GPU library's.
    fn has_failed(value: &V) -> Option<bool>;

    fn failure(value: &V, site: &Site) -> Option<Failure>;

    /// Puts a failure in place of a success, where the type can carry one.
    fn overwrite(value: &mut V, failure: &Failure);
}

/// For a call with a CUDA name: any `Status`, a `Result` with one, an integer or `()`.
pub struct Named;

/// For any `Result`. It counts if its error is one of cudarc's.
pub struct Typed;

/// For any value. It counts if it is one of the types that `bindings::has_failed` lists.
pub struct Opaque;

/// For a launch or a sync. The second field is there to run `blame::begin` ahead of the call.
pub struct Watched<K, Begun>(pub K, pub Begun);

/// For a foreign launcher, whose failures may show only in the driver's log.
pub struct Launcher(());

macro_rules! plain_readers {
    ($($reader:ident)*) => {$(
        impl<V> Reader<V> for $reader where Self: Plain<V> {
            const IS_PLAIN: bool = true;

            #[inline]
            fn needs_a_look(value: &V) -> bool {
                matches!(Self::has_failed(value), Some(true))
            }

            fn incident(value: &mut V, origin: Origin) -> Option<Box<Incident>> {
                own_failure::<Self, V>(value, origin)
            }
        }
    )*};
}
plain_readers!(Named Typed Opaque);

fn own_failure<K: Plain<V>, V>(value: &V, origin: Origin) -> Option<Box<Incident>> {
    if K::has_failed(value) != Some(true) {
        return None;
    }
    Some(Incident::of_call(origin, K::failure(value, origin.site)?, std::any::type_name::<V>()))
}

impl<K: Plain<V>, Begun, V> Reader<V> for Watched<K, Begun> {
    #[inline]
    fn needs_a_look(value: &V) -> bool {
        K::has_failed(value).is_some()
    }

    fn incident(value: &mut V, origin: Origin) -> Option<Box<Incident>> {
        // The call's own failure comes first: no sync may replace it.
        own_failure::<K, V>(value, origin).or_else(|| {
            let incident = blame::finish(origin)?;
            K::overwrite(value, &incident.failure);
            Some(incident)
        })
    }
}

impl Launcher {
    pub fn listen<Begun>(_: Begun) -> Self {
        blame::launcher::listen();
        Self(())
    }
}

impl<V: Readable> Reader<V> for Launcher {
    fn needs_a_look(_: &V) -> bool {
        true
    }

    fn incident(value: &mut V, origin: Origin) -> Option<Box<Incident>> {
        let has_failed = value.has_failed();
        let own = if has_failed == Some(true) { value.failure(origin.site) } else { None };
        let incident = blame::launcher::finish(origin, own, has_failed.is_some())?;
        if has_failed == Some(false) {
            value.overwrite(&incident.failure);
        }
        Some(incident)
    }
}

#[diagnostic::on_unimplemented(
    message = "`gpu_launch!` cannot read `{Self}`",
    label = "this must give `()`, a runtime code as `i32` or `u32`, or a status",
    note = "for a status type of your own, implement `gpucheck::Status`"
)]
pub trait Readable {
    fn has_failed(&self) -> Option<bool> {
        None
    }

    fn failure(&self, _site: &Site) -> Option<Failure> {
        None
    }

    fn overwrite(&mut self, _failure: &Failure) {}
}

impl Readable for () {}

/// Names `!` on stable Rust.
pub trait Returns {
    type Output;
}

impl<T> Returns for fn() -> T {
    type Output = T;
}

type Never = <fn() -> ! as Returns>::Output;

impl Readable for Never {}

#[diagnostic::do_not_recommend]
impl<S: Status> Readable for S {
    #[inline]
    fn has_failed(&self) -> Option<bool> {
        Some(!self.is_success())
    }

    fn failure(&self, _: &Site) -> Option<Failure> {
        Some(Failure::of(self))
    }

    fn overwrite(&mut self, failure: &Failure) {
        Opaque::overwrite(self, failure);
    }
}

#[diagnostic::do_not_recommend]
impl<T, E: Status> Readable for Result<T, E> {
    #[inline]
    fn has_failed(&self) -> Option<bool> {
        Some(self.is_err())
    }

    fn failure(&self, _: &Site) -> Option<Failure> {
        self.as_ref().err().map(Failure::of)
    }

    fn overwrite(&mut self, failure: &Failure) {
        Typed::overwrite(self, failure);
    }
}

macro_rules! integers {
    ($($integer:ty)*) => {$(
        impl Readable for $integer {
            #[inline]
            fn has_failed(&self) -> Option<bool> {
                Some(*self != 0)
            }

            fn failure(&self, site: &Site) -> Option<Failure> {
                let (library, code) = (site.library(), *self as i32);
                (!library.is_success(code)).then(|| Failure::new(library, code))
            }

            fn overwrite(&mut self, failure: &Failure) {
                *self = failure.code as Self;
            }
        }
    )*};
}
integers!(i32 u32);

impl<V: Readable> Plain<V> for Named {
    #[inline]
    fn has_failed(value: &V) -> Option<bool> {
        value.has_failed()
    }

    fn failure(value: &V, site: &Site) -> Option<Failure> {
        value.failure(site)
    }

    fn overwrite(value: &mut V, failure: &Failure) {
        value.overwrite(failure);
    }
}

impl<T, E> Plain<Result<T, E>> for Typed {
    #[inline]
    fn has_failed(value: &Result<T, E>) -> Option<bool> {
        bindings::is_error::<E>().then_some(value.is_err())
    }

    fn failure(value: &Result<T, E>, _: &Site) -> Option<Failure> {
        bindings::read(value.as_ref().err()?)
    }

    fn overwrite(value: &mut Result<T, E>, failure: &Failure) {
        if let Some(error) = bindings::write(failure) {
            *value = Err(error);
        }
    }
}

impl<V> Plain<V> for Opaque {
    #[inline]
    fn has_failed(value: &V) -> Option<bool> {
        bindings::has_failed(value)
    }

    fn failure(value: &V, _: &Site) -> Option<Failure> {
        bindings::read(value)
    }

    fn overwrite(value: &mut V, failure: &Failure) {
        if let Some(failed) = bindings::write(failure) {
            *value = failed;
        }
    }
}
