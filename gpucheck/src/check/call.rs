//! A call under the attribute.
//!
//! `Call(reader, value)` has inherent methods where the reader can read the value. Where it cannot,
//! method lookup falls through to the traits below, which hand the value back untouched.

use super::exit::{Exit, Way};
use super::policy;
use super::question::{Fit, Untouched};
use super::read::{Launcher, Named, Opaque, Reader, Typed, Watched};
use super::site::{Origin, Site};
use crate::Error;
use std::convert::Infallible;

pub struct Call<K, V>(pub K, pub V);

/// The explicit tag keeps the compiler from hiding it in a status's unused numbers, which a newer
/// driver may return.
#[repr(u8)]
pub enum Flow<V, R> {
    Go(V),
    Return(R),
}

#[inline]
pub fn go<V>(value: V) -> Flow<V, Infallible> {
    Flow::Go(value)
}

impl<V> Flow<V, Infallible> {
    #[inline]
    pub fn value(self) -> V {
        let Self::Go(value) = self;
        value
    }
}

impl<K: Reader<V>, V> Call<K, V> {
    /// The code deals with the value; gpucheck only takes note.
    #[inline]
    pub fn seen(self, site: &'static Site) -> V {
        if K::needs_a_look(&self.1) { look::<K, V>(self.1, site) } else { self.1 }
    }

    /// Nothing deals with the value, so a failure may stop the function.
    #[inline]
    #[track_caller]
    pub fn dropped<R, W: Way<R>>(self, site: &'static Site, _: Exit<R, W>) -> Flow<V, R> {
        if !K::needs_a_look(&self.1) {
            return Flow::Go(self.1);
        }
        let (value, error) = decide::<K, V>(self.1, site);
        match (error, W::WHOLE) {
            (None, _) => Flow::Go(value),
            (Some(error), Some(whole)) => Flow::Return(whole(error)),
            (Some(error), None) => leave::<R, W>(error).map_or(Flow::Go(value), Flow::Return),
        }
    }

    /// `dropped`, for a call whose every failure stops the function. With no way back from the
    /// failing path, all such calls in a function share one copy of it.
    #[inline]
    #[track_caller]
    pub fn stops<R, W: Way<R>>(self, site: &'static Site, exit: Exit<R, W>) -> Flow<V, R> {
        match W::WHOLE.filter(|_| K::IS_PLAIN) {
            Some(whole) if K::needs_a_look(&self.1) => Flow::Return(whole(stop::<K, V>(self.1, site))),
            Some(_) => Flow::Go(self.1),
            None => self.dropped(site, exit),
        }
    }
}

impl<K: Reader<Result<T, E>>, T, E> Call<K, Result<T, E>> {
    /// The value goes to `?`.
    #[inline]
    pub fn tried<R, W>(self, site: &'static Site, _: Exit<R, W>) -> W::Fitted
    where
        W: Fit<T, E>,
    {
        W::fit::<K>(self.1, site)
    }
}

/// `Call::seen` for `Opaque`. As an argument, the call keeps the type that its context expects.
#[inline]
pub fn seen<V>(value: V, site: &'static Site) -> V {
    Call(Opaque, value).seen(site)
}

#[cold]
#[inline(never)]
pub(super) fn look<K: Reader<V>, V>(mut value: V, site: &'static Site) -> V {
    if let Some(incident) = K::incident(&mut value, Origin::of(site)) {
        policy::observe(incident);
    }
    value
}

/// A status and an `Error` come back in two registers, where a `Flow` would go through memory.
#[cold]
#[inline(never)]
fn decide<K: Reader<V>, V>(mut value: V, site: &'static Site) -> (V, Option<Error>) {
    let error = K::incident(&mut value, Origin::of(site)).and_then(policy::judge);
    (value, error)
}

#[cold]
#[inline(never)]
#[track_caller]
fn leave<R, W: Way<R>>(error: Error) -> Option<R> {
    match W::carry(error) {
        Ok(returned) => Some(returned),
        Err(error) => {
            policy::cannot_return(&error);
            None
        }
    }
}

#[cold]
#[inline(never)]
pub(super) fn stop<K: Reader<V>, V>(mut value: V, site: &'static Site) -> Error {
    policy::take(K::incident(&mut value, Origin::of(site)).expect("the reader has just seen a failure"))
}

/// A call that shares a name with one of cudarc's, and nothing else.
pub trait NotGpu<V>: Sized {
    fn into_value(self) -> V;

    #[inline]
    fn seen(self, _: &'static Site) -> V {
        self.into_value()
    }

    #[inline]
    fn tried<X>(self, _: &'static Site, _: X) -> Untouched<V> {
        Untouched(self.into_value())
    }
}

impl<K, V> NotGpu<V> for Call<K, V> {
    #[inline]
    fn into_value(self) -> V {
        self.1
    }
}

/// A dropped value that the reader cannot read.
pub trait Unread<V>: NotGpu<V> {
    #[inline]
    fn dropped<R, W: Way<R>>(self, _: &'static Site, _: Exit<R, W>) -> Flow<V, R> {
        Flow::Go(self.into_value())
    }
}

impl<V> Unread<V> for Call<Typed, V> {}
impl<Begun, V> Unread<V> for Call<Watched<Typed, Begun>, V> {}

/// A launcher that returns something else than a status can still be heard in the log.
impl<V> Unread<V> for Call<Launcher, V> {
    #[track_caller]
    fn dropped<R, W: Way<R>>(self, site: &'static Site, exit: Exit<R, W>) -> Flow<V, R> {
        match Call(self.0, ()).dropped(site, exit) {
            Flow::Go(()) => Flow::Go(self.1),
            Flow::Return(returned) => Flow::Return(returned),
        }
    }
}

macro_rules! unreadable {
    ($($method:ident)*) => {
        /// A dropped call with a CUDA name and a type that gpucheck does not know. Deprecation is the
        /// only warning that stable Rust lets a library raise.
        pub trait Unreadable<V>: NotGpu<V> {$(
            #[deprecated = "gpucheck cannot read this call's status, so it is NOT checked: turn on gpucheck's feature for its library, implement `gpucheck::Status` for its type, or wrap it in `gpucheck::unchecked!`"]
            #[inline]
            fn $method<R, W>(self, _: &'static Site, _: Exit<R, W>) -> Flow<V, R> {
                Flow::Go(self.into_value())
            }
        )*}
    };
}
unreadable!(dropped stops);

impl<V> Unreadable<V> for Call<Named, V> {}
impl<Begun, V> Unreadable<V> for Call<Watched<Named, Begun>, V> {}
