//! A call inside `gpu_try!`, `gpu_check!`, `gpu_expect!` or `gpu_launch!`.

use super::policy;
use super::read::{Launcher, Named, Readable, Reader, Typed, Watched};
use super::site::{Origin, Site, Word};
use crate::library::code;
use crate::report::{Incident, Report};
use crate::status::Failure;
use crate::{Error, Status, blame, cast, handlers, history};
use std::any::type_name;
use std::fmt::Arguments;

/// The reader that an expansion names. Here it says only whether integers count and whether the
/// call is a launch or a sync, since the user has vouched for the type.
pub trait Mode {
    type Base;
    const WATCHED: bool = false;
}

impl Mode for Named {
    type Base = Self;
}

impl Mode for Typed {
    type Base = Self;
}

impl<K, Begun> Mode for Watched<K, Begun> {
    type Base = K;
    const WATCHED: bool = true;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a GPU status",
    label = "this must give a status, or a `Result` with one of cudarc's errors",
    note = "for a launcher that returns `()` or an integer, use `gpu_launch!`",
    note = "for a library's status, turn on gpucheck's feature for it; for your own type, implement `gpucheck::Status`"
)]
pub trait Checkable<K, T> {
    /// It comes from code that has checked its own launches.
    const IS_CHECKED: bool = false;

    fn check(self, site: &'static Site) -> Result<T, Error>;
}

#[diagnostic::do_not_recommend]
impl<K, S: Status> Checkable<K, ()> for S {
    #[inline]
    fn check(self, site: &'static Site) -> Result<(), Error> {
        if self.is_success() { Ok(()) } else { Err(failed::<(), S>(self, site)) }
    }
}

#[diagnostic::do_not_recommend]
impl<K, T, E: Status> Checkable<K, T> for Result<T, E> {
    #[inline]
    fn check(self, site: &'static Site) -> Result<T, Error> {
        self.map_err(|error| failed::<T, E>(error, site))
    }
}

#[diagnostic::do_not_recommend]
impl<K, T> Checkable<K, T> for Result<T, Error> {
    const IS_CHECKED: bool = true;

    #[inline]
    fn check(self, _: &'static Site) -> Self {
        self
    }
}

macro_rules! integers {
    ($($integer:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Checkable<Named, ()> for $integer {
            #[inline]
            fn check(self, site: &'static Site) -> Result<(), Error> {
                if self == 0 { Ok(()) } else { read::<Named, Self>(self, site) }
            }
        }
    )*};
}
integers!(i32 u32);

#[inline]
pub fn check<K: Mode, T, V: Checkable<K::Base, T>>(_: K, value: V, site: &'static Site) -> Result<T, Error> {
    if K::WATCHED && !V::IS_CHECKED { check_watched(value, site) } else { value.check(site) }
}

#[inline(never)]
fn check_watched<K, T, V: Checkable<K, T>>(value: V, site: &'static Site) -> Result<T, Error> {
    let value = value.check(site)?;
    finish(Origin::of(site)).map(|()| value)
}

pub fn check_launcher<V: Readable>(_: Launcher, value: V, site: &'static Site) -> Result<(), Error> {
    read::<Launcher, V>(value, site)
}

pub(crate) fn finish(origin: Origin) -> Result<(), Error> {
    blame::finish(origin).map_or(Ok(()), |incident| Err(policy::take(incident)))
}

#[inline(never)]
fn read<K: Reader<V>, V>(mut value: V, site: &'static Site) -> Result<(), Error> {
    K::incident(&mut value, Origin::of(site)).map_or(Ok(()), |incident| Err(policy::take(incident)))
}

#[cold]
#[inline(never)]
fn failed<T, S: Status>(status: S, site: &'static Site) -> Error {
    policy::take(Incident::of_call(Origin::of(site), Failure::of(&status), type_name::<T>()))
}

#[cold]
pub fn with_message(error: Error, message: Arguments<'_>) -> Error {
    if error.is_not_ready() {
        return error;
    }
    let mut report: Report = error.report().clone();
    report.messages.push(message.to_string());
    let fuller = Error::new(report);
    history::amend(&error, &fuller);
    fuller
}

/// The failing end of `gpu_expect!`. It can go on only where there is no value to make up.
#[cold]
#[track_caller]
pub fn give_up<T>(error: Error) -> T {
    if let Some(nothing) = cast::build(|| ()) {
        let report = error.report();
        if report.cuda_code() == Some(code::SHUTTING_DOWN) && report.origin.site.is(Word::Release) {
            return nothing;
        }
        if std::thread::panicking() {
            handlers::tell(&error);
            return nothing;
        }
    }
    handlers::fatal(&error)
}
