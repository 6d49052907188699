//! Pinned and managed buffers. cudarc's own cannot be empty.
//!
//! Both are a `CudaSlice` over memory that the host can reach at the same address, so kernels, views
//! and cudarc's ordering between streams work as for any device buffer.

use super::helper::{Helper, helper};
use super::holdings::{self, Holding};
use crate::blame::Begin;
use crate::check::site::Site;
use crate::driver::{Answer, Aside, memory};
use crate::library::code;
use crate::report::request::{Memory, Request};
use crate::{ErrorKind, Result, handlers};
use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceRepr, DeviceSlice, HostSlice,
    LaunchArgs, PushKernelArg, SyncOnDrop, ValidAsZeroBits,
};
use std::fmt;
use std::mem::ManuallyDrop;
use std::ops::RangeBounds;
use std::ptr::NonNull;
use std::sync::Arc;

/// Page-locked host memory, from [`pinned`]. Copies to and from it overlap with other work, and
/// kernels can reach it directly. Dropping it waits for its stream.
pub struct Pinned<T>(HostVisible<T>);

/// Memory that moves between host and device on demand, from [`managed`]. Dropping it waits for its
/// stream.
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
    let mut buffer = HostVisible::unset(helper, len, Memory::Managed)?;
    if buffer.address != 0 {
        helper.watch(Begin::Launch, || Ok(stream.memset_zeros(&mut *buffer.slice)?))?;
    }
    Ok(Managed(buffer))
}

struct HostVisible<T> {
    /// Never dropped, since it would free the memory as if it were the device's.
    slice: ManuallyDrop<CudaSlice<T>>,
    /// 0 if it takes no bytes.
    address: CUdeviceptr,
    holding: Holding,
    /// Unlike a `CudaSlice`, this hands out references to its elements.
    elements: std::marker::PhantomData<T>,
}

/// # Safety
///
/// Nothing may use the memory afterwards.
unsafe fn free(address: CUdeviceptr, kind: Memory) -> Answer<()> {
    // SAFETY: the caller's promise.
    unsafe { if kind == Memory::Pinned { memory::free_pinned(address) } else { memory::free(address) } }
}

impl<T> HostVisible<T> {
    fn unset(helper: Helper<'_>, len: usize, kind: Memory) -> Result<Self> {
        /// The least that the driver aligns to.
        const ALIGNMENT: usize = 256;
        let bytes = helper.bytes_for::<T>(len)?;
        if align_of::<T>() > ALIGNMENT {
            return Err(helper.refuse(
                ErrorKind::Other,
                format!("the element needs an alignment of {}, and the driver gives {ALIGNMENT}", align_of::<T>()),
            ));
        }
        helper.bind()?;
        let address = match (bytes, kind) {
            (0, _) => Ok(0),
            (_, Memory::Pinned) => memory::allocate_pinned(bytes),
            _ => memory::allocate_managed(bytes),
        };
        let address = address.map_err(|code| helper.failed(code, Some(Request::of::<T>(kind, len))))?;
        // SAFETY: the memory holds `len` elements, and the slice is never dropped. If there is no
        // slice, nothing else has the address.
        let slice = unsafe { helper.adopt(address, len, kind).inspect_err(|_| _ = free(address, kind)) }?;
        let holding = Holding { origin: helper.origin, bytes, memory: kind, device: helper.stream.context().ordinal() };
        if address != 0 {
            holdings::record(address, holding);
        }
        Ok(Self { slice: ManuallyDrop::new(slice), address, holding, elements: std::marker::PhantomData })
    }

    fn host_pointer(&self) -> *mut T {
        NonNull::new(std::ptr::with_exposed_provenance_mut(self.address as usize))
            .unwrap_or(NonNull::dangling())
            .as_ptr()
    }

    /// Waits for the buffer's own stream, which the caller has put behind the buffer's users.
    fn wait(&self, helper: Helper<'_>) -> Result<()> {
        if self.address == 0 {
            return Ok(());
        }
        helper.watch(Begin::Sync, || Ok(helper.stream.synchronize()?))
    }

    #[track_caller]
    fn as_slice(&self) -> Result<&[T]> {
        let helper = helper!("as_slice", self.slice.stream())?;
        drop(self.slice.device_ptr(helper.stream));
        self.wait(helper)?;
        // SAFETY: the elements are initialised, all writes are over, and a new one needs `&mut self`.
        Ok(unsafe { std::slice::from_raw_parts(self.host_pointer(), self.slice.len()) })
    }

    #[track_caller]
    fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        let stream = self.slice.stream().clone();
        let helper = helper!("as_mut_slice", &stream)?;
        drop(self.slice.device_ptr_mut(&stream));
        self.wait(helper)?;
        // SAFETY: the elements are initialised, all reads and writes are over, and this is the only borrow.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.host_pointer(), self.slice.len()) })
    }
}

impl<T> Drop for HostVisible<T> {
    fn drop(&mut self) {
        // A destructor cannot know its caller, so the place is where the buffer was made.
        const DROP: &Site = &Site::helper("drop of the buffer made here", "driver release");
        // SAFETY: `self` is never used again.
        let slice = unsafe { ManuallyDrop::take(&mut self.slice) };
        let stream = slice.stream().clone();
        // This also puts the stream behind the buffer's users on other streams.
        slice.leak();
        if self.address == 0 {
            return;
        }
        let helper = Helper { origin: self.holding.origin.with_site(DROP), stream: &stream };
        let freed = Aside::enter(helper.target().context).and_then(|_aside| {
            crate::driver::stream::synchronize(stream.cu_stream().addr())?;
            // SAFETY: the last owner is going, and the device is done with it.
            unsafe { free(self.address, self.holding.memory) }
        });
        match freed {
            Ok(()) | Err(code::SHUTTING_DOWN) => {}
            Err(code) => handlers::tell(&helper.failed(code, None)),
        }
    }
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
                self.0.slice.slice(range)
            }

            /// As [`slice`](Self::slice), for writing.
            ///
            /// # Panics
            ///
            /// If the range is out of bounds.
            pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> CudaViewMut<'_, T> {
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
                self.0.slice.device_ptr(stream)
            }
        }

        impl<T> DevicePtrMut<T> for $buffer<T> {
            fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
                self.0.slice.device_ptr_mut(stream)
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
                self.arg(&*buffer.0.slice)
            }
        }

        // SAFETY: as above.
        unsafe impl<'a, 'b: 'a, T> PushKernelArg<&'b mut $buffer<T>> for LaunchArgs<'a> {
            fn arg(&mut self, buffer: &'b mut $buffer<T>) -> &mut Self {
                self.arg(&mut *buffer.0.slice)
            }
        }
    )*};
}
host_visible_buffers!(Pinned Managed);
