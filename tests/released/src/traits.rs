//! The traits of each public type, automatic ones included. The test is that this compiles.

use gpucheck::cudarc::driver::{DevicePtr, DevicePtrMut, DeviceSlice, HostSlice, LaunchArgs, PushKernelArg};
use gpucheck::mem::{Holder, Managed, Pinned, Usage};
use gpucheck::{Device, Error, ErrorKind, Library, Location, Suspect, System};
use std::fmt::{Debug, Display};
use std::hash::Hash;

fn automatic<T: Send + Sync + 'static>() {}
fn data<T: Clone + Debug>() {}
fn key<T: Copy + Debug + Eq + Hash>() {}
fn ordered<T: Ord>() {}
fn printable<T: Display>() {}
fn error<T: std::error::Error>() {}

fn buffer<'a, T, B>()
where
    B: Debug + DeviceSlice<T> + DevicePtr<T> + DevicePtrMut<T> + HostSlice<T> + 'a,
    LaunchArgs<'a>: PushKernelArg<&'a B> + PushKernelArg<&'a mut B>,
{
}

/// The buffers' traits ask nothing of the element.
fn buffers_of<T: 'static>() {
    buffer::<T, Pinned<T>>();
    buffer::<T, Managed<T>>();
}

macro_rules! hold {
    ($($check:ident: $($type:ty),+;)+) => { $($($check::<$type>();)+)+ };
}

pub fn run() {
    hold! {
        automatic: Error, ErrorKind, Library, Location, System, Device, Usage, Holder, Suspect, Pinned<f32>, Managed<f32>;
        data: Error, System, Device, Usage, Holder, Suspect;
        key: ErrorKind, Library, Location;
        ordered: Location;
        printable: Error, Location, System, Device, Usage;
        error: Error;
        buffers_of: f32;
    }
    assert_eq!(size_of::<Error>(), size_of::<usize>());

    // The alias takes a second parameter, and is the standard `Result`.
    let _: std::result::Result<u8, Error> = gpucheck::Result::<u8>::Ok(1);
    let _: std::result::Result<u8, String> = gpucheck::Result::<u8, String>::Ok(1);
}
