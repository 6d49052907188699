//! The rule for a pinned or managed buffer: its uses happen one after another.
//!
//! Each use waits for the buffer's two events, and leaves one of them behind itself. Where cudarc enqueues the work and
//! will record no event, the use's stream is kept in the event's place.

use super::events::Event;
use super::graphs::{Access, Capture, ReplayStream, Use};
use super::host_memory::HostMemory;
use super::streams::{KeptStream, StreamId};
use crate::adapter::builder;
use crate::backend::DriverResult;
use crate::lock::lock;
use crate::status::code;
use crate::track::this_thread;
use cudarc::driver::{CudaEvent, CudaStream, LaunchArgs, SyncOnDrop};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

/// Each buffer by its start, so that a helper can follow a view back to it.
static BUFFERS: Mutex<BTreeMap<u64, Arc<Order>>> = Mutex::new(BTreeMap::new());

pub(super) struct Order {
    pub memory: Arc<HostMemory>,
    /// The stream that the buffer was made on.
    home: KeptStream,
    /// Behind the last read that cudarc enqueued.
    read: CudaEvent,
    /// Behind every other use.
    write: CudaEvent,
    /// The events are the inner `CudaSlice`'s too. They are not if the program has turned cudarc's tracking off.
    shares_events: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Streams that may hold a use with no event behind it.
    unrecorded: Vec<KeptStream>,
    /// The one thread whose reads cudarc may record until the next write. A second could overwrite that record.
    reading_thread: Option<u64>,
    /// The address has been given out for the home stream, where it may be used at any later time.
    is_used_at_home: bool,
}

/// How the buffer's next use will find one that cudarc enqueues.
pub(super) enum Trace {
    /// cudarc is to record the buffer's event behind it.
    Event,
    /// Its stream or its graph has been noted.
    Noted,
    Lost,
}

impl Order {
    pub(super) fn register(
        memory: HostMemory,
        home: &Arc<CudaStream>,
        [read, write]: [CudaEvent; 2],
        shares_events: bool,
    ) -> Arc<Self> {
        let (memory, home) = (Arc::new(memory), KeptStream::new(home));
        let order = Arc::new(Self { memory, home, read, write, shares_events, state: Mutex::default() });
        if !order.is_empty() {
            lock(&BUFFERS).insert(order.memory.address, order.clone());
        }
        order
    }

    /// That of the buffer with this address in it.
    pub(super) fn at(address: u64) -> Option<Arc<Self>> {
        let buffers = lock(&BUFFERS);
        let (_, order) = buffers.range(..=address).next_back()?;
        order.memory.addresses().contains(&address).then(|| order.clone())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.memory.address == 0
    }

    fn events(&self) -> [Event; 2] {
        [Event::of(&self.read), Event::of(&self.write)]
    }

    fn whole(&self, access: Access) -> Use {
        Use { addresses: self.memory.addresses(), access }
    }

    /// A copy, so that no wait is made under the lock.
    fn unrecorded(&self) -> Vec<KeptStream> {
        lock(&self.state).unrecorded.clone()
    }

    /// Puts a stream behind the buffer's earlier uses. Its context must be current, and it must not be capturing.
    pub(super) fn begin(&self, stream: StreamId) -> DriverResult<()> {
        for event in self.events() {
            event.put_ahead_of(stream.handle)?;
        }
        self.unrecorded().iter().try_for_each(|earlier| earlier.put_ahead_of(stream))
    }

    /// Comes behind a helper's work, which `begin` has come before.
    pub(super) fn end(&self, stream: &Arc<CudaStream>, access: Access) -> DriverResult<()> {
        Event::of(&self.write).move_behind(stream)?;
        self.forget_earlier_uses(access);
        Ok(())
    }

    /// Only a write has the buffer to itself. Beside a read, another thread may have yet to enqueue what it has noted.
    fn forget_earlier_uses(&self, access: Access) {
        if access == Access::Write {
            let mut state = lock(&self.state);
            state.reading_thread = None;
            state.unrecorded.clear();
        }
    }

    /// Has the graph keep the memory, and puts its replays behind the buffer's earlier uses.
    pub(super) fn begin_in_capture(&self, capture: Capture, stream: StreamId) -> DriverResult<()> {
        capture.keep(&self.memory)?;
        for event in self.events() {
            event.put_ahead_of_replays(stream)?;
        }
        let unrecorded = self.unrecorded();
        unrecorded.iter().filter(|earlier| !earlier.id.is_in_order_with(stream)).try_for_each(KeptStream::synchronize)
    }

    /// Comes before a use that cudarc enqueues. Also says whether a graph's later replay could overtake that use.
    fn begin_for_cudarc(&self, stream: &CudaStream, access: Access) -> DriverResult<(Trace, bool)> {
        let id = StreamId::of(stream);
        let _guard = id.enter()?;
        let kept = if id == self.home.id {
            Some(self.home.clone())
        } else {
            KeptStream::implicit(stream.context(), id.handle)
        };
        if let Some(capture) = Capture::on(id)? {
            self.begin_in_capture(capture, id)?;
            capture.add(&self.whole(access), kept.as_ref())?;
            return Ok((Trace::Noted, false));
        }
        self.begin(id)?;
        let has_replays = !ReplayStream::ahead_of(&self.whole(access), id)?.is_empty();
        let trace = self.choose_trace(stream, kept, access);
        id.bind()?;
        Ok((trace, has_replays))
    }

    fn choose_trace(&self, stream: &CudaStream, kept: Option<KeptStream>, access: Access) -> Trace {
        let mut state = lock(&self.state);
        state.is_used_at_home |= StreamId::of(stream) == self.home.id;
        if access == Access::Write {
            state.reading_thread = None;
        }
        if self.is_recorded_by_cudarc(stream) && (access == Access::Write || state.claim_reads()) {
            Event::of(self.event_for(access)).forget_stream();
            Trace::Event
        } else if let Some(kept) = kept {
            state.note_unrecorded(kept);
            Trace::Noted
        } else {
            Trace::Lost
        }
    }

    fn is_recorded_by_cudarc(&self, stream: &CudaStream) -> bool {
        // cudarc stops recording when any thread drops the last created stream, so one of these two must be such.
        let may_stop = StreamId::of(stream).is_implicit() && self.home.id.is_implicit();
        let context = stream.context();
        self.shares_events
            && context.is_managing_stream_synchronization()
            && context == self.read.context()
            && !may_stop
    }

    fn event_for(&self, access: Access) -> &CudaEvent {
        match access {
            Access::Read => &self.read,
            Access::Write => &self.write,
        }
    }

    /// For one of cudarc's own calls, which drops the guard behind its work. A use that would leave no trace is waited for.
    pub(super) fn guard<'a>(&'a self, stream: &'a CudaStream, access: Access) -> SyncOnDrop<'a> {
        if self.is_empty() {
            return SyncOnDrop::Record(None);
        }
        match self.begin_for_cudarc(stream, access) {
            Ok((Trace::Event, false)) => SyncOnDrop::Record(Some((self.event_for(access), stream))),
            Ok((Trace::Noted, false)) | Err(code::CAPTURE_INVALIDATED) => SyncOnDrop::Record(None),
            Ok((Trace::Lost, _) | (_, true)) | Err(_) => SyncOnDrop::sync_stream(stream),
        }
    }

    /// A launch is `unsafe`, so one that leaves no trace is the caller's to order. An error here fails the launch too.
    pub(super) fn begin_kernel(&self, launch: &LaunchArgs<'_>, access: Access) -> Trace {
        match builder::stream_of(launch) {
            Some(stream) if !self.is_empty() => {
                self.begin_for_cudarc(stream, access).map_or(Trace::Lost, |(trace, _)| trace)
            }
            _ => Trace::Lost,
        }
    }

    pub(super) fn note_view(&self) {
        lock(&self.state).is_used_at_home |= self.home.as_seen_here() == self.home.id;
    }

    /// Blocks until the device has finished every use but a graph's.
    fn synchronize_uses(&self) -> DriverResult<()> {
        let _guard = self.home.id.enter()?;
        self.events().into_iter().try_for_each(Event::synchronize)?;
        self.unrecorded().iter().try_for_each(KeptStream::synchronize)?;
        let is_used_at_home = lock(&self.state).is_used_at_home;
        if is_used_at_home { self.home.synchronize() } else { Ok(()) }
    }

    /// Blocks until the host may have this access.
    pub(super) fn synchronize(&self, access: Access) -> DriverResult<()> {
        self.synchronize_uses()?;
        self.forget_earlier_uses(access);
        ReplayStream::synchronize(&self.whole(access))
    }

    /// For the buffer's drop. If this fails, the context is lost, and the free says so.
    pub(super) fn retire(&self) -> DriverResult<()> {
        if self.is_empty() {
            return Ok(());
        }
        lock(&BUFFERS).remove(&self.memory.address);
        let home = StreamId::of(&self.home.owner);
        let _guard = home.enter()?;
        // A view or a raw pointer may have taken the buffer into this capture unseen.
        if let Ok(Some(capture)) = Capture::on(home) {
            capture.keep(&self.memory)?;
        }
        self.synchronize_uses()
    }
}

impl State {
    fn claim_reads(&mut self) -> bool {
        *self.reading_thread.get_or_insert_with(this_thread) == this_thread()
    }

    /// The list stays short however many threads come and go.
    fn note_unrecorded(&mut self, new: KeptStream) {
        for known in &mut self.unrecorded {
            if known.absorb(new.id) {
                return;
            }
        }
        self.unrecorded.push(new);
    }
}
