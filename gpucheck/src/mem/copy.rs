//! Copies and fills.

use super::buffers::{Managed, Pinned};
use super::helper::{Code, helper};
use super::transfer::Transfer;
use crate::report::Result;
use crate::site::Role;
use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceRepr, HostSlice, PinnedHostSlice,
    UnifiedSlice,
};
use sealed::{Buffer, Device, Host, Route};
use std::sync::Arc;

/// The pairs of buffers that [`copy`] takes: any two with the same element, unless both are on the
/// host. It cannot be implemented outside gpucheck.
///
/// | Side | Buffers |
/// |---|---|
/// | Host | slices, arrays, `Vec`, [`Pinned`], cudarc's `PinnedHostSlice` |
/// | Device | `CudaSlice`, `CudaView`, `CudaViewMut`, [`Managed`], cudarc's `UnifiedSlice` |
#[diagnostic::on_unimplemented(
    message = "`mem::copy` cannot copy `{Self}` into `{To}`",
    note = "both must hold the same element, and at least one must be on the device"
)]
pub trait CopyInto<To: ?Sized>: sealed::Pair<To> {}

#[diagnostic::do_not_recommend]
impl<From: sealed::Pair<To> + ?Sized, To: ?Sized> CopyInto<To> for From {}

mod sealed {
    use super::{Code, Transfer};

    pub struct Host;
    pub struct Device;

    pub trait Buffer {
        type Element;
        type Side;
        /// Whether the buffer is ordinary Rust memory, which cannot wait for a copy by itself.
        const IS_PLAIN: bool;
        fn length(&self) -> usize;
    }

    pub trait Route<From: ?Sized, To: ?Sized> {
        fn copy(transfer: &Transfer<'_>, from: &From, to: &mut To) -> Result<(), Code>;
    }

    pub trait Pair<To: ?Sized> {
        const ELEMENT_SIZE: usize;
        const INTO_PLAIN: bool;
        fn lengths(&self, to: &To) -> (usize, usize);
        fn copy(&self, transfer: &Transfer<'_>, to: &mut To) -> Result<(), Code>;
    }
}

impl<From: Buffer + ?Sized, To: Buffer<Element = From::Element> + ?Sized> sealed::Pair<To> for From
where
    (From::Side, To::Side): Route<From, To>,
{
    const ELEMENT_SIZE: usize = size_of::<From::Element>();
    const INTO_PLAIN: bool = To::IS_PLAIN;

    fn lengths(&self, to: &To) -> (usize, usize) {
        (self.length(), to.length())
    }

    fn copy(&self, transfer: &Transfer<'_>, to: &mut To) -> Result<(), Code> {
        <(From::Side, To::Side)>::copy(transfer, self, to)
    }
}

macro_rules! buffers {
    ($($side:ident, plain $is_plain:literal: $($buffer:ty $(where const $length:ident)?),*;)*) => {$($(
        impl<T $(, const $length: usize)?> Buffer for $buffer {
            type Element = T;
            type Side = $side;
            const IS_PLAIN: bool = $is_plain;
            fn length(&self) -> usize {
                Self::len(self)
            }
        }
    )*)*};
}

buffers! {
    Host, plain true: [T], [T; N] where const N, Vec<T>;
    Host, plain false: Pinned<T>, PinnedHostSlice<T>;
    Device, plain false: CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>, Managed<T>, UnifiedSlice<T>;
}

impl<T: DeviceRepr, From: Buffer<Element = T> + HostSlice<T> + ?Sized, To: DevicePtrMut<T>> Route<From, To>
    for (Host, Device)
{
    fn copy(transfer: &Transfer<'_>, from: &From, to: &mut To) -> Result<(), Code> {
        transfer.upload(from, to)
    }
}

impl<T: DeviceRepr, From: Buffer<Element = T> + DevicePtr<T>, To: HostSlice<T> + ?Sized> Route<From, To>
    for (Device, Host)
{
    fn copy(transfer: &Transfer<'_>, from: &From, to: &mut To) -> Result<(), Code> {
        transfer.download(from, to)
    }
}

impl<T, From: Buffer<Element = T> + DevicePtr<T>, To: DevicePtrMut<T>> Route<From, To> for (Device, Device) {
    fn copy(transfer: &Transfer<'_>, from: &From, to: &mut To) -> Result<(), Code> {
        transfer.copy_on_device(from, to)
    }
}

/// Copies a whole buffer into another of the same length, in stream order.
///
/// ```no_run
/// # use gpucheck::mem;
/// # let stream = gpucheck::cudarc::driver::CudaContext::new(0)?.default_stream();
/// let mut buffer = mem::alloc_zeros::<u32>(&stream, 8)?;
/// mem::copy(&stream, &[1, 2, 3], &mut buffer.slice_mut(..3))?;
/// # Ok::<(), gpucheck::Error>(())
/// ```
///
/// The copy has finished with a slice, an array or a `Vec` when it returns. So a copy into one waits for the
/// stream and is refused during a capture, and a graph uploads what one held at the capture. To give each
/// replay new data, upload from a [`Pinned`].
///
/// # Errors
///
/// [`LengthMismatch`](crate::ErrorKind::LengthMismatch), with nothing written, or whatever the driver says.
#[track_caller]
pub fn copy<From: CopyInto<To> + ?Sized, To: ?Sized>(stream: &Arc<CudaStream>, from: &From, to: &mut To) -> Result<()> {
    let helper = helper!("mem::copy", stream)?;
    let (len, room) = from.lengths(to);
    helper.require_equal_lengths(len, room)?;
    if len == 0 || From::ELEMENT_SIZE == 0 {
        Ok(())
    } else if From::INTO_PLAIN {
        helper.download(|| from.copy(&Transfer::on(stream)?, to))
    } else {
        helper.watch(Role::Enqueue, || from.copy(&Transfer::on(stream)?, to))
    }
}

/// Sets every element of a device, pinned or managed buffer, in stream order.
///
/// # Errors
///
/// Whatever the driver says.
#[track_caller]
pub fn fill<T: DeviceRepr + Copy>(stream: &Arc<CudaStream>, buffer: &mut impl DevicePtrMut<T>, value: T) -> Result<()> {
    let helper = helper!("mem::fill", stream)?;
    let len = buffer.len();
    if helper.bytes_for::<T>(len)? == 0 {
        return Ok(());
    }
    helper.watch(Role::Enqueue, || Transfer::on(stream)?.fill(buffer, value, len))
}
