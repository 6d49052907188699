//! The event behind a buffer's last use.
//!
//! These are cudarc's own events. It uses them only while the buffer's `CudaContext` has a created stream, and only on
//! that context's streams. The helpers use them always, and from any context.

use super::streams::StreamId;
use crate::backend::stream::{self, SideStream};
use crate::backend::{ContextGuard, DriverResult, Handle, event};
use crate::lock::{lock, shard_of};
use crate::status::code;
use cudarc::driver::{CudaEvent, CudaStream};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

/// An event of a buffer that the caller has borrowed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Event {
    handle: Handle,
    pub context: Handle,
}

/// Where a helper last recorded an event.
struct Recording {
    event: Handle,
    stream: StreamId,
    /// A created stream's handle goes to a new stream once this one is dropped.
    owner: Weak<CudaStream>,
}

impl Event {
    pub(super) fn of(event: &CudaEvent) -> Self {
        Self { handle: event.cu_event().addr(), context: event.context().cu_ctx().addr() }
    }

    /// Events share these places, so one may have lost its entry to another. The lock also makes a wait and the
    /// record behind it one step.
    fn recording(self) -> MutexGuard<'static, Option<Recording>> {
        const PLACES: usize = 256;
        static RECORDINGS: [Mutex<Option<Recording>>; PLACES] = [const { Mutex::new(None) }; PLACES];
        lock(&RECORDINGS[shard_of(self.handle as u64, PLACES)])
    }

    /// The stream's context must be current, as in the two functions below.
    pub(super) fn put_ahead_of(self, stream: Handle) -> DriverResult<()> {
        unless_captured(stream::wait_for_event(stream, self.handle))
    }

    /// Records it behind the stream's work. It stays behind what it was behind before, since another thread that reads
    /// the buffer may have recorded it meanwhile.
    pub(super) fn move_behind(self, stream: &Arc<CudaStream>) -> DriverResult<()> {
        let id = StreamId::of(stream);
        if id.context != self.context {
            return self.move_behind_on_the_side(id);
        }
        let mut recording = self.recording();
        self.put_ahead_of(id.handle)?;
        event::record(self.handle, id.handle)?;
        *recording = Some(Recording { event: self.handle, stream: id, owner: Arc::downgrade(stream) });
        Ok(())
    }

    /// Does the same through a stream in the event's own context, so that this stream waits for nothing.
    pub(super) fn move_behind_on_the_side(self, stream: StreamId) -> DriverResult<()> {
        let _guard = ContextGuard::enter(Some(self.context))?;
        let side = SideStream::new()?;
        StreamId::new(self.context, side.handle()).join(stream)?;
        let mut recording = self.recording();
        *recording = None;
        self.put_ahead_of(side.handle())?;
        event::record(self.handle, side.handle())
    }

    /// Records it within the stream's capture, where it makes edges.
    pub(super) fn record_in_capture(self, stream: Handle) -> DriverResult<()> {
        self.forget_stream();
        event::record(self.handle, stream)
    }

    /// For an event that cudarc is about to record.
    pub(super) fn forget_stream(self) {
        self.recording().take_if(|recording| recording.event == self.handle);
    }

    /// Needs a `ContextGuard`, as the two functions below do.
    pub(super) fn is_done(self) -> bool {
        event::query(self.handle).is_ok()
    }

    pub(super) fn synchronize(self) -> DriverResult<()> {
        unless_captured(event::synchronize(self.handle))
    }

    /// A capturing stream cannot wait for earlier work. So the host does, unless the replay will queue behind that work.
    pub(super) fn put_ahead_of_replays(self, capturing: StreamId) -> DriverResult<()> {
        let is_in_order = self.recording().as_ref().is_some_and(|recording| {
            let is_same_stream = recording.stream.is_implicit() || recording.owner.strong_count() > 0;
            recording.event == self.handle && recording.stream.is_in_order_with(capturing) && is_same_stream
        });
        if is_in_order || self.is_done() { Ok(()) } else { self.synchronize() }
    }
}

/// The driver refuses an event whose last record went into a graph. No work is ahead of such an event.
fn unless_captured(outcome: DriverResult<()>) -> DriverResult<()> {
    match outcome {
        Err(code::INVALID_VALUE) => Ok(()),
        other => other,
    }
}
