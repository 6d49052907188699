//! Which streams have been given a pinned or managed buffer, so that the host can wait for just those.
//!
//! Where gpucheck sees a use, it puts an event of its own behind it. Views and kernel arguments are
//! loans to cudarc, which may record the two events of the buffer's `CudaSlice`.

use super::helper::Code;
use super::loan::Loan;
use crate::adapter::older_cudarc::BorrowedStream;
use crate::adapter::recording;
use crate::backend::stream::{self, SideStream};
use crate::backend::{ContextGuard, DriverResult, Handle, event};
use crate::lock::lock;
use crate::status::code;
use cudarc::driver::{CudaContext, CudaEvent, CudaStream, SyncOnDrop};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// Each buffer's end and users, by its start. It lets a helper follow a view back to its buffer.
static BUFFERS: Mutex<BTreeMap<u64, (u64, Arc<Users>)>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

impl Access {
    fn conflicts_with(self, other: Self) -> bool {
        self == Self::Write || other == Self::Write
    }
}

/// One stream's reads, or its writes.
pub(super) struct User {
    key: Key,
    event: CudaEvent,
    stream: BorrowedStream,
    /// Keeps the event's context alive, so it is dropped last.
    _context: Arc<CudaContext>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Key {
    context: Handle,
    stream: Handle,
    /// For a per-thread stream.
    thread: Option<usize>,
    access: Access,
}

impl User {
    /// To be dropped once the work is enqueued.
    pub(super) fn guard(&self) -> SyncOnDrop<'_> {
        SyncOnDrop::Record(Some((&self.event, &self.stream)))
    }

    fn event(&self) -> Handle {
        self.event.cu_event().addr()
    }
}

/// A number that no other living thread has. Numbers come back, so that passing threads share few events.
fn thread_number() -> usize {
    static SPARE: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    static ISSUED: AtomicUsize = AtomicUsize::new(0);
    struct Number(usize);
    impl Drop for Number {
        fn drop(&mut self) {
            lock(&SPARE).push(self.0);
        }
    }
    thread_local! {
        static NUMBER: Number = Number(lock(&SPARE).pop().unwrap_or_else(|| ISSUED.fetch_add(1, Relaxed)));
    }
    NUMBER.try_with(|number| number.0).unwrap_or_else(|_| ISSUED.fetch_add(1, Relaxed))
}

#[derive(Clone, Default)]
struct State {
    users: Vec<Arc<User>>,
    /// Since the host last waited, by `Access`.
    loans: [Option<Loan>; 2],
}

impl State {
    fn events_ahead_of(&self, access: Access) -> impl Iterator<Item = Handle> {
        self.users.iter().filter(move |user| user.key.access.conflicts_with(access)).map(|user| user.event())
    }

    fn loans_ahead_of(&self, access: Access) -> impl Iterator<Item = (Access, Loan)> {
        let conflicting = [Access::Read, Access::Write].into_iter().filter(move |lent| lent.conflicts_with(access));
        conflicting.filter_map(|lent| Some((lent, self.loans[lent as usize]?)))
    }
}

pub(super) struct Users {
    state: Mutex<State>,
    /// The `CudaSlice`'s, by `Access`. It has none if the program has turned cudarc's tracking off.
    cudarc_events: [Option<Handle>; 2],
    /// A graph holds its address, and nothing says when the last such graph has gone.
    is_captured: AtomicBool,
}

impl Users {
    pub(super) fn register(addresses: Range<u64>, cudarc_events: [Option<Handle>; 2]) -> Arc<Self> {
        let users = Arc::new(Self { state: Mutex::default(), cudarc_events, is_captured: AtomicBool::new(false) });
        if !addresses.is_empty() {
            lock(&BUFFERS).insert(addresses.start, (addresses.end, users.clone()));
        }
        users
    }

    pub(super) fn unregister(start: u64) {
        lock(&BUFFERS).remove(&start);
    }

    /// Those of the buffer that has this address in it.
    pub(super) fn at(address: u64) -> Option<Arc<Self>> {
        let buffers = lock(&BUFFERS);
        let (_, (end, users)) = buffers.range(..=address).next_back()?;
        (address < *end).then(|| users.clone())
    }

    pub(super) fn note_capture(&self) {
        self.is_captured.store(true, Relaxed);
    }

    pub(super) fn is_captured(&self) -> bool {
        self.is_captured.load(Relaxed)
    }

    /// Puts a stream that is not capturing behind the work that conflicts with its own.
    pub(super) fn begin(&self, stream: &CudaStream, access: Access) -> Result<Arc<User>, Code> {
        let (context, handle) = (stream.context(), stream.cu_stream().addr());
        let thread = (handle == stream::PER_THREAD).then(thread_number);
        let key = Key { context: context.cu_ctx().addr(), stream: handle, thread, access };
        let (_guard, mut state) = (ContextGuard::enter(Some(key.context))?, lock(&self.state));
        for event in state.events_ahead_of(access) {
            stream::wait_for_event(handle, event)?;
        }
        for (lent, _) in state.loans_ahead_of(access) {
            self.with_cudarc_event(lent, |event| stream::wait_for_event(handle, event))?;
        }
        if let Some(user) = state.users.iter().find(|user| user.key == key) {
            // The event may be behind an older stream that had this handle, and must stay so.
            stream::wait_for_event(handle, user.event())?;
            return Ok(user.clone());
        }
        // SAFETY: it is used only by a guard that borrows a live stream with the same key.
        let stream = unsafe { recording::always_recording(stream) }?;
        let event = stream.context().new_event(None)?;
        let user = Arc::new(User { key, event, stream, _context: context.clone() });
        state.users.push(user.clone());
        Ok(user)
    }

    pub(super) fn lend(&self, access: Access, note: impl FnOnce(&mut Loan)) {
        note(lock(&self.state).loans[access as usize].get_or_insert_default());
    }

    /// A helper is using a view. One that was lent for writing may be only read.
    pub(super) fn settle_view(&self, access: Access) {
        lock(&self.state).loans[access as usize..].iter_mut().flatten().any(Loan::settle_view);
    }

    /// For a loan whose stream is known, and is in the current context.
    pub(super) fn order_stream(&self, stream: Handle, access: Access) -> DriverResult<()> {
        lock(&self.state).events_ahead_of(access).try_for_each(|event| stream::wait_for_event(stream, event))
    }

    /// For one whose stream is not: cudarc will put that behind the event of the last write.
    pub(super) fn order_through_cudarc(&self, access: Access) -> DriverResult<()> {
        let state = lock(&self.state);
        let unfinished: Vec<_> = state.events_ahead_of(access).filter(|&event| event::query(event).is_err()).collect();
        let Some(written) = self.cudarc_events[Access::Write as usize].filter(|_| !unfinished.is_empty()) else {
            return Ok(());
        };
        let side = SideStream::new()?;
        let wait = |event| stream::wait_for_event(side.handle(), event);
        if state.loans[Access::Write as usize].is_some() {
            self.with_cudarc_event(Access::Write, wait)?;
        }
        unfinished.into_iter().try_for_each(wait)?;
        event::record(written, side.handle())
    }

    /// Whether a loan that conflicts with this access may have left work that no event is behind.
    pub(super) fn has_unrecorded_work(&self, access: Access, records_now: bool) -> bool {
        lock(&self.state).loans_ahead_of(access).any(|(_, loan)| loan.has_unrecorded_work(records_now))
    }

    /// Blocks until the host may have this access. Needs a `ContextGuard` in the buffer's context.
    pub(super) fn wait(&self, access: Access, records_now: bool) -> DriverResult<()> {
        // A copy, so that other threads can go on enqueueing reads.
        let state = lock(&self.state).clone();
        state.events_ahead_of(access).try_for_each(event::synchronize)?;
        for (lent, loan) in state.loans_ahead_of(access) {
            self.with_cudarc_event(lent, event::synchronize)?;
            loan.wait_for_unrecorded_work(records_now)?;
        }
        // The caller's borrow has kept such loans from being made meanwhile.
        state.loans_ahead_of(access).for_each(|(lent, _)| lock(&self.state).loans[lent as usize] = None);
        Ok(())
    }

    /// Keeps the list short. No guard may be alive, so the buffer must be borrowed mutably.
    pub(super) fn forget_finished(&self, current: &CudaContext) {
        const KEPT_FOR_REUSE: usize = 8;
        let mut state = lock(&self.state);
        if state.users.len() > KEPT_FOR_REUSE
            && let Ok(_guard) = ContextGuard::enter(None)
        {
            state.users.retain(|user| event::query(user.event()).is_err());
            // Each event has made its own context current as it went.
            current.record_err(current.bind_to_thread());
        }
    }

    /// The driver refuses an event whose last record went into a graph, which shows that one has the buffer.
    fn with_cudarc_event(&self, access: Access, call: impl Fn(Handle) -> DriverResult<()>) -> DriverResult<()> {
        match self.cudarc_events[access as usize].map_or(Ok(()), call) {
            Err(code::INVALID_VALUE) => {
                self.note_capture();
                Ok(())
            }
            outcome => outcome,
        }
    }
}
