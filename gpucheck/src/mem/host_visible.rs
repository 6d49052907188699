//! Pinned and managed buffers. cudarc's own cannot be empty.
//!
//! Both are a `CudaSlice` over memory that the host can reach at the same address, so kernels, views
//! and cudarc's ordering between streams work as for any device buffer.

use super::helper::{Code, Helper, helper};
use crate::backend::{ContextGuard, DriverResult, memory, stream};
use crate::policy;
use crate::report::{Request, Result};
use crate::site::{Role, Site};
use crate::status::{ErrorKind, code};
use crate::track::allocations::{self, Allocation, Memory};
use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceRepr, DeviceSlice, DriverError,
    HostSlice, LaunchArgs, PushKernelArg, SyncOnDrop, ValidAsZeroBits,
};
use std::fmt;
use std::mem::ManuallyDrop;
use std::ops::RangeBounds;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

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
        helper.watch(Role::Enqueue, || Ok(stream.memset_zeros(&mut *buffer.slice)?))?;
    }
    Ok(Managed(buffer))
}

struct HostVisible<T> {
    /// Never dropped, since it would free the memory as if it were the device's.
    slice: ManuallyDrop<CudaSlice<T>>,
    /// 0 if it takes no bytes.
    address: CUdeviceptr,
    allocation: Allocation,
    /// The device may have been given it since the last full wait.
    is_lent: AtomicBool,
    /// Unlike a `CudaSlice`, this hands out references to its elements.
    elements: std::marker::PhantomData<T>,
}

/// # Safety
///
/// Nothing may use the memory afterwards.
unsafe fn free(address: CUdeviceptr, kind: Memory) -> DriverResult<()> {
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
        let allocation =
            Allocation { origin: helper.origin, bytes, memory: kind, device: helper.stream.context().ordinal() };
        if address != 0 {
            allocations::record(address, allocation);
        }
        Ok(Self {
            slice: ManuallyDrop::new(slice),
            address,
            allocation,
            is_lent: AtomicBool::new(false),
            elements: std::marker::PhantomData,
        })
    }

    fn host_pointer(&self) -> *mut T {
        NonNull::new(std::ptr::with_exposed_provenance_mut(self.address as usize))
            .unwrap_or(NonNull::dangling())
            .as_ptr()
    }

    /// A stream that is, or that cudarc's events can put, behind all that uses the buffer.
    ///
    /// cudarc stops waiting for its events once its last stream is dropped, though that stream's work
    /// may still be running. A fork makes it wait again.
    fn stream_to_wait_on(&self) -> Result<Arc<CudaStream>, DriverError> {
        let own = self.slice.stream();
        if own.context().is_in_multi_stream_mode() || !self.is_lent.load(Relaxed) {
            Ok(own.clone())
        } else {
            own.fork()
        }
    }

    fn lend(&self) -> &CudaSlice<T> {
        self.is_lent.store(true, Relaxed);
        &self.slice
    }

    fn lend_mut(&mut self) -> &mut CudaSlice<T> {
        *self.is_lent.get_mut() = true;
        &mut self.slice
    }

    /// cudarc's events cannot follow the buffer into another context, so a use there is waited for.
    fn guard<'a>(is_own_context: bool, tracked: SyncOnDrop<'a>, stream: &'a CudaStream) -> SyncOnDrop<'a> {
        if is_own_context {
            return tracked;
        }
        std::mem::forget(tracked);
        SyncOnDrop::sync_stream(stream)
    }

    #[track_caller]
    fn as_slice(&self) -> Result<&[T]> {
        let helper = helper!("as_slice", self.slice.stream())?;
        if self.address != 0 {
            helper.watch(Role::Wait, || {
                let stream = self.stream_to_wait_on()?;
                std::mem::forget(self.slice.device_ptr(&stream));
                Ok(stream.synchronize()?)
            })?;
        }
        // SAFETY: the elements are initialised, all writes are over, and a new one needs `&mut self`.
        Ok(unsafe { std::slice::from_raw_parts(self.host_pointer(), self.slice.len()) })
    }

    #[track_caller]
    fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        let own = self.slice.stream().clone();
        let helper = helper!("as_mut_slice", &own)?;
        if self.address != 0 {
            helper.watch(Role::Wait, || Ok(self.wait_for_all_users()?))?;
        }
        // SAFETY: the elements are initialised, all reads and writes are over, and this is the only borrow.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.host_pointer(), self.slice.len()) })
    }

    fn wait_for_all_users(&mut self) -> Result<(), DriverError> {
        let stream = self.stream_to_wait_on()?;
        std::mem::forget(self.slice.device_ptr_mut(&stream));
        stream.synchronize().inspect(|()| *self.is_lent.get_mut() = false)
    }

    fn wait_and_free(&mut self, helper: Helper<'_>) -> Result<(), Code> {
        let _guard = ContextGuard::enter(helper.target().context)?;
        self.wait_for_all_users()?;
        // SAFETY: the last owner is going, and the device is done with it.
        Ok(unsafe { free(self.address, self.allocation.memory) }?)
    }
}

impl<T> Drop for HostVisible<T> {
    fn drop(&mut self) {
        // A destructor cannot know its caller, so the place is where the buffer was made.
        const DROP: &Site = &Site { role: Role::Release, ..Site::helper("drop of the buffer made here") };
        let stream = self.slice.stream().clone();
        // Waiting would break the capture, and its graph may hold the address. So the memory stays.
        if self.address != 0 && stream::is_capturing(stream.cu_stream().addr()) == Ok(true) {
            return;
        }
        // An error that cudarc is holding would cut its waits short, and is for its next caller.
        let deferred = stream.context().check_err();
        let helper = Helper { origin: self.allocation.origin.with_site(DROP), stream: &stream, no_sync: true };
        if self.address != 0
            && let Err(code) = self.wait_and_free(helper)
            && code.0 != code::SHUTTING_DOWN
        {
            policy::report(&helper.failed(code, None));
        }
        // SAFETY: `self` is never used again.
        unsafe { ManuallyDrop::take(&mut self.slice) }.leak();
        stream.context().record_err(deferred);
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
                self.0.lend().slice(range)
            }

            /// As [`slice`](Self::slice), for writing.
            ///
            /// # Panics
            ///
            /// If the range is out of bounds.
            pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> CudaViewMut<'_, T> {
                self.0.lend_mut().slice_mut(range)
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
                let is_own_context = self.stream().context() == stream.context();
                let (address, tracked) = self.0.lend().device_ptr(stream);
                (address, HostVisible::<T>::guard(is_own_context, tracked, stream))
            }
        }

        impl<T> DevicePtrMut<T> for $buffer<T> {
            fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
                let is_own_context = self.stream().context() == stream.context();
                let (address, tracked) = self.0.lend_mut().device_ptr_mut(stream);
                (address, HostVisible::<T>::guard(is_own_context, tracked, stream))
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
                self.arg(buffer.0.lend())
            }
        }

        // SAFETY: as above.
        unsafe impl<'a, 'b: 'a, T> PushKernelArg<&'b mut $buffer<T>> for LaunchArgs<'a> {
            fn arg(&mut self, buffer: &'b mut $buffer<T>) -> &mut Self {
                self.arg(buffer.0.lend_mut())
            }
        }
    )*};
}
host_visible_buffers!(Pinned Managed);
