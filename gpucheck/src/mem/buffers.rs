//! Pinned and managed buffers. cudarc's own cannot be empty.

use super::helper::helper;
use super::host_visible::HostVisible;
use super::users::Access;
use crate::report::Result;
use crate::site::Role;
use crate::track::allocations::Memory;
use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{
    CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceRepr, DeviceSlice, HostSlice, LaunchArgs,
    PushKernelArg, SyncOnDrop, ValidAsZeroBits,
};
use std::fmt;
use std::ops::RangeBounds;
use std::sync::Arc;

/// Page-locked host memory, from [`pinned`]. Copies to and from it overlap with other work, and
/// kernels can reach it directly. Dropping it waits for its stream and its users.
pub struct Pinned<T>(HostVisible<T>);

/// Memory that moves between host and device on demand, from [`managed`]. Dropping it waits for its
/// stream and its users.
pub struct Managed<T>(HostVisible<T>);

/// Allocates `len` zeroed elements of pinned host memory.
///
/// ```no_run
/// # use gpucheck::mem;
/// # let stream = gpucheck::cudarc::driver::CudaContext::new(0)?.default_stream();
/// let mut staging = mem::pinned::<f32>(&stream, 1024)?;
/// staging.as_mut_slice()?.fill(1.0);
/// let on_device = mem::to_device(&stream, &staging)?;
/// # Ok::<(), gpucheck::Error>(())
/// ```
///
/// # Errors
///
/// Out of host memory, a size overflow, or whatever else the driver says.
#[track_caller]
pub fn pinned<T: DeviceRepr + ValidAsZeroBits>(stream: &Arc<CudaStream>, len: usize) -> Result<Pinned<T>> {
    let buffer = HostVisible::<T>::unset(helper!("mem::pinned", stream)?, len, Memory::Pinned)?;
    // SAFETY: the memory is new, and holds `len` elements.
    unsafe { buffer.host_pointer().write_bytes(0, len) };
    Ok(Pinned(buffer))
}

/// Allocates `len` zeroed elements of managed memory.
///
/// The driver may grant more than the card has free, and using that much can hang some cards.
/// [`ensure_available`](super::ensure_available) guards against it.
///
/// # Errors
///
/// Out of memory, a size overflow, or whatever else the driver says.
#[track_caller]
pub fn managed<T: DeviceRepr + ValidAsZeroBits>(stream: &Arc<CudaStream>, len: usize) -> Result<Managed<T>> {
    let helper = helper!("mem::managed", stream)?;
    let mut buffer = Managed(HostVisible::unset(helper, len, Memory::Managed)?);
    if buffer.0.address != 0 {
        helper.watch(Role::Enqueue, || Ok(stream.memset_zeros(&mut buffer)?))?;
    }
    Ok(buffer)
}

macro_rules! host_visible_buffers {
    ($($buffer:ident)*) => {$(
        impl<T> $buffer<T> {
            /// The number of elements.
            #[must_use]
            pub fn len(&self) -> usize {
                self.0.slice.len()
            }

            /// Whether there are no elements.
            #[must_use]
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Waits for the buffer's stream and for its writers on others, then shows the elements.
            ///
            /// # Errors
            ///
            /// The wait fails, as it does after a kernel's fault.
            #[track_caller]
            pub fn as_slice(&self) -> Result<&[T]> {
                self.0.as_slice()
            }

            /// As [`as_slice`](Self::as_slice), but waits for readers too.
            ///
            /// # Errors
            ///
            /// The wait fails, as it does after a kernel's fault.
            #[track_caller]
            pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
                self.0.as_mut_slice()
            }

            /// A part of the buffer, as the device sees it.
            ///
            /// # Panics
            ///
            /// If the range is out of bounds.
            pub fn slice(&self, range: impl RangeBounds<usize>) -> CudaView<'_, T> {
                self.0.lend_view(Access::Read);
                self.0.slice.slice(range)
            }

            /// As [`slice`](Self::slice), for writing.
            ///
            /// # Panics
            ///
            /// If the range is out of bounds.
            pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> CudaViewMut<'_, T> {
                self.0.lend_view(Access::Write);
                self.0.slice.slice_mut(range)
            }
        }

        impl<T> fmt::Debug for $buffer<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($buffer)).field("len", &self.len()).finish_non_exhaustive()
            }
        }

        impl<T> DeviceSlice<T> for $buffer<T> {
            fn len(&self) -> usize {
                self.len()
            }

            fn stream(&self) -> &Arc<CudaStream> {
                self.0.slice.stream()
            }
        }

        impl<T> DevicePtr<T> for $buffer<T> {
            fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
                (self.0.address, self.0.begin_read(stream))
            }
        }

        impl<T> DevicePtrMut<T> for $buffer<T> {
            fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
                (self.0.address, self.0.begin_write(stream))
            }
        }

        impl<T> HostSlice<T> for $buffer<T> {
            fn len(&self) -> usize {
                self.len()
            }

            unsafe fn stream_synced_slice<'a>(&'a self, stream: &'a CudaStream) -> (&'a [T], SyncOnDrop<'a>) {
                // SAFETY: the trait's caller uses the elements only in the order of `stream`.
                (unsafe { std::slice::from_raw_parts(self.0.host_pointer(), self.len()) }, self.device_ptr(stream).1)
            }

            unsafe fn stream_synced_mut_slice<'a>(&'a mut self, stream: &'a CudaStream) -> (&'a mut [T], SyncOnDrop<'a>) {
                // SAFETY: as above, and this is the only borrow.
                (unsafe { std::slice::from_raw_parts_mut(self.0.host_pointer(), self.len()) }, self.device_ptr_mut(stream).1)
            }
        }

        // SAFETY: it pushes what a `CudaSlice` pushes, under the same borrow.
        unsafe impl<'a, 'b: 'a, T> PushKernelArg<&'b $buffer<T>> for LaunchArgs<'a> {
            fn arg(&mut self, buffer: &'b $buffer<T>) -> &mut Self {
                buffer.0.lend_to_kernel(self, Access::Read);
                self.arg(&*buffer.0.slice)
            }
        }

        // SAFETY: as above.
        unsafe impl<'a, 'b: 'a, T> PushKernelArg<&'b mut $buffer<T>> for LaunchArgs<'a> {
            fn arg(&mut self, buffer: &'b mut $buffer<T>) -> &mut Self {
                buffer.0.lend_to_kernel(self, Access::Write);
                self.arg(&mut *buffer.0.slice)
            }
        }
    )*};
}
host_visible_buffers!(Pinned Managed);
