//! The buffers of one copy or fill, and what must be recorded behind it so that the host waits for it.

use super::helper::Code;
use super::users::{Access, User, Users};
use crate::adapter::older_cudarc::{BorrowedStream, borrow_stream};
use crate::backend::memory::{self, Direction};
use crate::backend::stream::{self, SideStream};
use crate::backend::{Handle, event};
use crate::status::code;
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, HostSlice, SyncOnDrop, result};
use std::mem::MaybeUninit;
use std::sync::Arc;

/// A stream that is about to get a copy or a fill. Its context is current.
pub struct Transfer<'a> {
    stream: &'a CudaStream,
    is_capturing: bool,
    /// The buffers are shown this in place of a capturing stream that cudarc records nothing on. Some
    /// have their stream wait for an event of theirs, and one from outside would break the capture.
    substitute: Option<(BorrowedStream, SideStream)>,
}

/// To be dropped once the work is enqueued.
pub struct Operand<'a> {
    pub(super) address: u64,
    stream: &'a CudaStream,
    _guard: SyncOnDrop<'a>,
    /// It is a part of a `Pinned` or a `Managed`.
    user: Option<Arc<User>>,
    /// It is cudarc's pinned or unified memory, whose host access waits for this event alone.
    unrecorded_event: Option<Handle>,
}

impl Drop for Operand<'_> {
    fn drop(&mut self) {
        drop(self.user.as_deref().map(User::guard));
        // An event cannot follow its buffer into another context.
        if self.unrecorded_event.is_some_and(|event| event::record(event, self.stream.cu_stream().addr()).is_err()) {
            drop(SyncOnDrop::sync_stream(self.stream));
        }
    }
}

/// With its tracking off, the program has taken all ordering on itself.
fn skips_records(stream: &CudaStream) -> bool {
    stream.context().is_event_tracking() && !stream.context().is_in_multi_stream_mode()
}

impl<'a> Transfer<'a> {
    pub(super) fn on(stream: &'a CudaStream) -> Result<Self, Code> {
        stream.context().bind_to_thread()?;
        let handle = stream.cu_stream().addr();
        let is_capturing = handle != stream::NULL && stream::is_capturing(handle)?;
        let side = (is_capturing && skips_records(stream)).then(SideStream::new).transpose()?;
        // SAFETY: the two are dropped together.
        let wrap = |side: SideStream| (unsafe { borrow_stream(stream.context(), side.handle() as _) }, side);
        Ok(Self { stream, is_capturing, substitute: side.map(wrap) })
    }

    pub(super) fn handle(&self) -> Handle {
        self.stream.cu_stream().addr()
    }

    fn shown(&self) -> &CudaStream {
        self.substitute.as_ref().map_or(self.stream, |(substitute, _)| substitute)
    }

    pub(super) fn read<'b, T>(&'b self, buffer: &'b impl DevicePtr<T>) -> Result<Operand<'b>, Code> {
        self.operand(buffer.device_ptr(self.shown()), self.shown(), Access::Read, false)
    }

    pub(super) fn write<'b, T>(&'b self, buffer: &'b mut impl DevicePtrMut<T>) -> Result<Operand<'b>, Code> {
        self.operand(buffer.device_ptr_mut(self.shown()), self.shown(), Access::Write, false)
    }

    /// `shown` is the stream that the buffer has made its guard for.
    fn operand<'b>(
        &'b self,
        (address, guard): (u64, SyncOnDrop<'b>),
        shown: &CudaStream,
        access: Access,
        is_on_host: bool,
    ) -> Result<Operand<'b>, Code> {
        let (event, is_whole) = match guard {
            // A whole `Pinned` or `Managed` has a wrapper of its own around the stream.
            SyncOnDrop::Record(Some((_, on))) if !std::ptr::eq(on, shown) => (None, true),
            SyncOnDrop::Record(Some((event, _))) => (Some(event.cu_event().addr()), false),
            SyncOnDrop::Record(None) | SyncOnDrop::Sync(_) => (None, false),
        };
        let mut operand = Operand { address, stream: self.stream, _guard: guard, user: None, unrecorded_event: None };
        let users = Users::at(address);
        if let Some(users) = users.as_ref().filter(|_| !is_whole && !is_on_host) {
            users.settle_view(access);
        }
        match users {
            Some(users) if self.is_capturing => users.note_capture(),
            Some(users) if !is_whole || shown != self.stream => operand.user = Some(users.begin(self.stream, access)?),
            None if !self.is_capturing && skips_records(self.stream) => {
                operand.unrecorded_event = event.filter(|_| is_on_host || memory::is_managed(address));
            }
            _ => {}
        }
        Ok(operand)
    }

    /// Fails if `from` does not have `to`'s length after all: `HostSlice` is a safe trait.
    pub(super) fn upload<T>(
        &self,
        from: &(impl HostSlice<T> + ?Sized),
        to: &mut impl DevicePtrMut<T>,
    ) -> Result<(), Code> {
        // SAFETY: the elements are used in this stream's order, or else staged because they have no guard.
        let (elements, guard) = unsafe { from.stream_synced_slice(self.shown()) };
        if elements.len() != to.len() {
            return Err(code::INVALID_VALUE.into());
        }
        let mut address = elements.as_ptr().expose_provenance() as u64;
        if matches!(guard, SyncOnDrop::Sync(None)) && Users::at(address).is_none() {
            address = self.lasting(elements)?;
        }
        let (from, to) = (self.operand((address, guard), self.shown(), Access::Read, true)?, self.write(to)?);
        // SAFETY: both have this many bytes, and their guards are alive.
        Ok(unsafe {
            memory::copy(Direction::HostToDevice, to.address, from.address, size_of_val(elements), self.handle())
        }?)
    }

    /// The two must have the same length. If `to` has no guard, the caller waits for the stream.
    pub(super) fn download<T>(
        &self,
        from: &impl DevicePtr<T>,
        to: &mut (impl HostSlice<T> + ?Sized),
    ) -> Result<(), Code> {
        // SAFETY: the elements are used only in this stream's order.
        let (elements, guard) = unsafe { to.stream_synced_mut_slice(self.shown()) };
        let (address, bytes) = (elements.as_mut_ptr().expose_provenance() as u64, size_of_val(elements));
        let (to, from) = (self.operand((address, guard), self.shown(), Access::Write, true)?, self.read(from)?);
        // SAFETY: both have this many bytes, and their guards are alive.
        Ok(unsafe { memory::copy(Direction::DeviceToHost, to.address, from.address, bytes, self.handle()) }?)
    }

    /// The two must have the same length.
    pub(super) fn copy_on_device<T>(
        &self,
        from: &impl DevicePtr<T>,
        to: &mut impl DevicePtrMut<T>,
    ) -> Result<(), Code> {
        let (bytes, home, context) = (from.num_bytes(), from.stream(), self.stream.context());
        if home.context() == context {
            let (from, to) = (self.read(from)?, self.write(to)?);
            // SAFETY: both have this many bytes, and their guards are alive.
            return Ok(unsafe {
                memory::copy(Direction::DeviceToDevice, to.address, from.address, bytes, self.handle())
            }?);
        }
        // The source's events can be recorded only in its own context.
        let claimed = from.device_ptr(home);
        // Before 0.19.5 cudarc's `join` refuses a stream of another context.
        let ready = home.record_event(None)?;
        context.bind_to_thread()?;
        stream::wait_for_event(self.handle(), ready.cu_event().addr())?;
        let (from, to) = (self.operand(claimed, home, Access::Read, false)?, self.write(to)?);
        let (from_context, stream) = (home.context().cu_ctx(), self.stream.cu_stream());
        // SAFETY: as above.
        Ok(unsafe {
            result::memcpy_peer_async(context.cu_ctx(), to.address, from_context, from.address, bytes, stream)
        }?)
    }

    /// Where an upload can read the elements. A graph does so each time that it runs, for as long as it
    /// lives, so it gets a copy that is never freed.
    pub(super) fn lasting<T>(&self, elements: &[T]) -> Result<u64, Code> {
        if !self.is_capturing {
            return Ok(elements.as_ptr().expose_provenance() as u64);
        }
        let mut staged = Vec::<MaybeUninit<T>>::new();
        staged.try_reserve_exact(elements.len()).map_err(|_| code::OUT_OF_MEMORY)?;
        let start = std::mem::ManuallyDrop::new(staged).as_mut_ptr();
        // SAFETY: the room is reserved, and only the driver ever reads it.
        unsafe { start.copy_from_nonoverlapping(elements.as_ptr().cast(), elements.len()) };
        Ok(start.expose_provenance() as u64)
    }
}
