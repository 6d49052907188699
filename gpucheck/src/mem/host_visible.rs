//! What pinned and managed buffers share: memory that host and device reach at the same address.
//!
//! It is wrapped in a `CudaSlice`, so that kernels and views take it as they do any device buffer.

use super::helper::{Helper, helper};
use super::users::{Access, Users};
use crate::adapter::debug_output;
use crate::backend::{ContextGuard, DriverResult, Handle, memory, stream};
use crate::policy;
use crate::report::{Request, Result};
use crate::site::{Role, Site};
use crate::status::Platform;
use crate::status::{ErrorKind, code};
use crate::track::allocations::{self, Allocation, Memory};
use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut, LaunchArgs, SyncOnDrop};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::Arc;

pub(super) struct HostVisible<T> {
    /// Never dropped, since it would free the memory as if it were the device's.
    pub slice: ManuallyDrop<CudaSlice<T>>,
    /// 0 if it takes no bytes.
    pub address: CUdeviceptr,
    allocation: Allocation,
    /// Dropped ahead of the slice, which keeps their context alive.
    users: ManuallyDrop<Arc<Users>>,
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

/// The event that a guard would record. It records nothing.
fn event_of(guard: SyncOnDrop<'_>) -> Option<Handle> {
    let SyncOnDrop::Record(Some((event, _))) = &*ManuallyDrop::new(guard) else { return None };
    Some(event.cu_event().addr())
}

/// For the null stream the driver answers with an error while a blocking stream captures.
fn capture_state(stream: &CudaStream) -> DriverResult<bool> {
    let _guard = ContextGuard::enter(Some(stream.context().cu_ctx().addr()))?;
    stream::is_capturing(stream.cu_stream().addr())
}

impl<T> HostVisible<T> {
    pub(super) fn unset(helper: Helper<'_>, len: usize, kind: Memory) -> Result<Self> {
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
        let mut slice = unsafe { helper.adopt(address, len, kind).inspect_err(|_| _ = free(address, kind)) }?;
        let read_event = event_of(slice.device_ptr(helper.stream).1);
        let cudarc_events = [read_event, event_of(slice.device_ptr_mut(helper.stream).1)];
        let allocation =
            Allocation { origin: helper.origin, bytes, memory: kind, device: helper.stream.context().ordinal() };
        if address != 0 {
            allocations::record(Platform::Cuda, address, allocation);
        }
        Ok(Self {
            slice: ManuallyDrop::new(slice),
            address,
            allocation,
            users: ManuallyDrop::new(Users::register(address..address + bytes as u64, cudarc_events)),
            elements: std::marker::PhantomData,
        })
    }

    pub(super) fn host_pointer(&self) -> *mut T {
        NonNull::new(std::ptr::with_exposed_provenance_mut(self.address as usize))
            .unwrap_or(NonNull::dangling())
            .as_ptr()
    }

    pub(super) fn begin_read<'a>(&'a self, stream: &'a CudaStream) -> SyncOnDrop<'a> {
        follow(&self.users, stream, Access::Read).unwrap_or_else(|| self.slice.device_ptr(stream).1)
    }

    pub(super) fn begin_write<'a>(&'a mut self, stream: &'a CudaStream) -> SyncOnDrop<'a> {
        self.users.forget_finished(stream.context());
        follow(&self.users, stream, Access::Write).unwrap_or_else(|| self.slice.device_ptr_mut(stream).1)
    }

    fn is_recorded_by_cudarc(&self) -> bool {
        self.slice.context().is_in_multi_stream_mode()
    }

    pub(super) fn lend_view(&self, access: Access) {
        let (own, is_recorded) = (self.slice.stream(), self.is_recorded_by_cudarc());
        let guard = ContextGuard::enter(Some(own.context().cu_ctx().addr()));
        // Where cudarc records nothing, no event will show later that the view went into a graph.
        let mut likely_streams =
            [own.cu_stream().addr()].into_iter().chain((!is_recorded).then_some(stream::PER_THREAD));
        if guard.is_ok() && likely_streams.any(|likely| stream::is_capturing(likely) == Ok(true)) {
            self.users.note_capture();
        }
        if guard.is_ok() && is_recorded {
            // It fails only in a lost context, which the view's use will meet too.
            let _ = self.users.order_through_cudarc(access);
        }
        self.users.lend(access, |loan| loan.add_view(is_recorded));
    }

    pub(super) fn lend_to_kernel(&self, builder: &LaunchArgs<'_>, access: Access) {
        let (target, _) = debug_output::stream_and_kernel(builder);
        let (Some(handle), Ok(_guard)) = (target.stream(), ContextGuard::enter(target.context)) else {
            return self.lend_view(access);
        };
        if stream::is_capturing(handle) == Ok(true) {
            return self.users.note_capture();
        }
        // It fails only where the launch will.
        let _ = self.users.order_stream(handle, access);
        let is_unrecorded = stream::is_implicit(handle) && !debug_output::has_created_streams(builder);
        self.users.lend(access, |loan| {
            if is_unrecorded {
                loan.add_unrecorded_kernel(handle);
            }
        });
    }

    #[track_caller]
    pub(super) fn as_slice(&self) -> Result<&[T]> {
        self.wait_for_host(helper!("as_slice", self.slice.stream())?, Access::Read)?;
        // SAFETY: the elements are initialised, all writes are over, and a new one needs `&mut self`.
        Ok(unsafe { std::slice::from_raw_parts(self.host_pointer(), self.slice.len()) })
    }

    #[track_caller]
    pub(super) fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        self.wait_for_host(helper!("as_mut_slice", self.slice.stream())?, Access::Write)?;
        // SAFETY: the elements are initialised, all reads and writes are over, and this is the only borrow.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.host_pointer(), self.slice.len()) })
    }

    /// Its own stream is waited for too, since a raw pointer or a graph may have taken the buffer there.
    fn wait_for_host(&self, helper: Helper<'_>, access: Access) -> Result<()> {
        if self.address == 0 {
            return Ok(());
        }
        helper.bind()?;
        let _guard = ContextGuard::enter(None).map_err(|code| helper.failed(code, None))?;
        let is_own_in_capture = is_in_capture(helper.stream);
        if !is_own_in_capture {
            helper.watch(Role::Wait, || Ok(helper.stream.synchronize()?))?;
        }
        self.wait_for_users(access, is_own_in_capture).map_err(|code| {
            let reason = "a view or a kernel may still be using the buffer, and a wait for that would break the \
                          capture that is under way: use the buffer on the host before the capture begins";
            match code {
                code::CAPTURE_IMPLICIT => helper.refuse(ErrorKind::Other, reason.into()),
                _ => helper.failed(code, None),
            }
        })
    }

    /// Fails with `CAPTURE_IMPLICIT` where a capture is in the way.
    fn wait_for_users(&self, access: Access, is_own_in_capture: bool) -> DriverResult<()> {
        if is_own_in_capture && self.users.has_unrecorded_work(access, self.is_recorded_by_cudarc()) {
            return Err(code::CAPTURE_IMPLICIT);
        }
        self.users.wait(access, self.is_recorded_by_cudarc())
    }

    /// Leaves it be if a graph may hold its address, or if its users cannot be waited for.
    fn wait_and_free(&self, own: &CudaStream) -> DriverResult<()> {
        let _guard = ContextGuard::enter(Some(own.context().cu_ctx().addr()))?;
        let state = stream::is_capturing(own.cu_stream().addr());
        if self.users.is_captured() || state == Ok(true) {
            return Ok(());
        }
        let is_own_in_capture = state == Err(code::CAPTURE_IMPLICIT);
        if !is_own_in_capture {
            stream::synchronize(own.cu_stream().addr())?;
        }
        match self.wait_for_users(Access::Write, is_own_in_capture) {
            // SAFETY: the last owner is going, and the device is done with it.
            Ok(()) if !self.users.is_captured() => unsafe { free(self.address, self.allocation.memory) },
            Ok(()) | Err(code::CAPTURE_IMPLICIT) => Ok(()),
            Err(code) => Err(code),
        }
    }
}

/// Whether waiting for it would break a capture.
fn is_in_capture(stream: &CudaStream) -> bool {
    matches!(capture_state(stream), Ok(true) | Err(code::CAPTURE_IMPLICIT))
}

/// `None` during a capture, where cudarc's events make the graph's edges.
fn follow<'a>(users: &'a Users, stream: &'a CudaStream, access: Access) -> Option<SyncOnDrop<'a>> {
    if capture_state(stream) == Ok(true) {
        users.note_capture();
        return None;
    }
    Some(match users.begin(stream, access) {
        // SAFETY: `users` keeps it until the buffer is borrowed mutably again, or dropped.
        Ok(user) => unsafe { &*Arc::as_ptr(&user) }.guard(),
        Err(_) => SyncOnDrop::sync_stream(stream),
    })
}

impl<T> Drop for HostVisible<T> {
    fn drop(&mut self) {
        // A destructor cannot know its caller, so the place is where the buffer was made.
        const DROP: &Site = &Site { role: Role::Release, ..Site::helper("drop of the buffer made here") };
        let stream = self.slice.stream().clone();
        Users::unregister(self.address);
        if self.address != 0
            && let Err(code) = self.wait_and_free(&stream)
            && code != code::SHUTTING_DOWN
        {
            let helper = Helper { origin: self.allocation.origin.with_site(DROP), stream: &stream, no_sync: true };
            policy::report(&helper.failed(code, None));
        }
        // `leak` has the stream wait for cudarc's events, which must not meet a capture.
        let must_stay = self.users.is_captured()
            || (stream.context().is_managing_stream_synchronization() && is_in_capture(&stream));
        // SAFETY: `self` is never used again.
        unsafe { ManuallyDrop::drop(&mut self.users) };
        if !must_stay {
            // An error that cudarc is holding is for its next caller, and `leak` could replace it.
            let deferred = stream.context().check_err();
            // SAFETY: as above.
            unsafe { ManuallyDrop::take(&mut self.slice) }.leak();
            stream.context().record_err(deferred);
        }
    }
}
