//! Tells the command whether the GPU gets on, for `--timeout`.
//!
//! An event stands behind each piece of work, and a thread polls those. Unlike a word that the stream writes, an event
//! takes no room in its queue. A poll returns at once, whatever the program's threads are waiting in.

use crate::driver::{self, Handle, NOT_READY};
use crate::lock::{Lock, lock};
use crate::protocol::PULSE;
use crate::protocol::record::{Position, Record, Stream};
use crate::quiet::quietly;
use crate::system::{self, AddressMap};
use crate::writer::Writer;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A queue holds less work than this, so a stream with more marks has passed its oldest.
const MOST_MARKS: usize = 8192;

#[derive(Default)]
pub struct Marks {
    events: Lock<Events>,
    waiting_threads: AtomicUsize,
    /// Since the last pulse, the program has asked about work that was not finished.
    has_polled: AtomicBool,
    has_transferred: AtomicBool,
    has_poller: AtomicBool,
}

#[derive(Default)]
struct Events {
    /// Each stream's events, with the position that each stands at, the oldest first. No list is empty.
    unreached: AddressMap<Stream, VecDeque<(Handle, Position)>>,
    /// The events that can be used again, by their context.
    spare: AddressMap<Handle, Vec<Handle>>,
    is_stopped: bool,
}

pub struct Waiting<'a>(&'a AtomicUsize);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Marks {
    pub fn begin_wait(&self) -> Waiting<'_> {
        self.waiting_threads.fetch_add(1, Relaxed);
        Waiting(&self.waiting_threads)
    }

    pub fn note_poll(&self) {
        self.has_polled.store(true, Relaxed);
    }

    pub fn note_transfer(&self) {
        self.has_transferred.store(true, Relaxed);
    }

    pub fn add(&'static self, stream: Stream, before: Position, writer: &'static Writer) {
        if !self.has_poller.load(Relaxed) && !self.has_poller.swap(true, Relaxed) {
            self.start_poller(writer);
        }
        let _waiting = self.begin_wait();
        let spare = lock(&self.events).take_event_for(stream);
        // These calls may block, so they are made with no lock.
        let recorded = quietly(|| {
            let event = spare.or_else(|| driver::try_in_context(stream.context, driver::create_event).ok())?;
            driver::cuEventRecord(event, stream.handle).ok().map(|()| event)
        });
        if let Some(event) = recorded {
            lock(&self.events).unreached.entry(stream).or_default().push_back((event, before));
        }
    }

    /// Comes ahead of a context's end, which takes its events along.
    pub fn forget(&self, context: Handle) {
        let mut events = lock(&self.events);
        events.unreached.retain(|stream, _| stream.context != context);
        events.spare.remove(&context);
    }

    /// Keeps the poller out of a driver that is shutting down.
    pub fn stop(&self) {
        lock(&self.events).is_stopped = true;
    }

    pub fn wait_until_reached(&self, patience: Duration, writer: &Writer) {
        const PAUSE: Duration = Duration::from_millis(5);
        let start = Instant::now();
        let is_over = || {
            let mut events = lock(&self.events);
            if !events.is_stopped {
                quietly(|| driver::relaxed(|| events.collect_reached(writer)));
            }
            events.is_stopped || events.unreached.is_empty()
        };
        while !is_over() && start.elapsed() < patience {
            std::thread::sleep(PAUSE);
        }
    }

    fn start_poller(&'static self, writer: &'static Writer) {
        // The thread never ends, since the driver's destructor for it could run beside the process's exit.
        let poll = move || -> ! {
            loop {
                self.pulse(writer);
                std::thread::sleep(PULSE);
            }
        };
        system::spawn("gpucheck-pulse", move || quietly(|| driver::relaxed(poll)));
    }

    fn pulse(&self, writer: &Writer) {
        let mut events = lock(&self.events);
        if events.is_stopped {
            return;
        }
        writer.write(Record::Pulse {
            has_advanced: events.collect_reached(writer) | self.has_transferred.swap(false, Relaxed),
            has_work: !events.unreached.is_empty(),
            is_waiting: self.waiting_threads.load(Relaxed) != 0,
            has_polled: self.has_polled.swap(false, Relaxed),
        });
    }
}

impl Events {
    fn take_event_for(&mut self, stream: Stream) -> Option<Handle> {
        match self.unreached.get_mut(&stream) {
            Some(marks) if marks.len() >= MOST_MARKS => marks.pop_front().map(|(event, _)| event),
            _ => self.spare.get_mut(&stream.context)?.pop(),
        }
    }

    /// Tells the command of the marks that have been reached, and returns whether there were any.
    fn collect_reached(&mut self, writer: &Writer) -> bool {
        let mut has_advanced = false;
        self.unreached.retain(|&stream, marks| {
            let mut has_failed = false;
            let reached = marks.partition_point(|&(event, _)| match driver::cuEventQuery(event) {
                Ok(()) => true,
                Err(status) => {
                    has_failed |= status != NOT_READY;
                    false
                }
            });
            if let Some(&(_, before)) = reached.checked_sub(1).and_then(|last| marks.get(last)) {
                writer.write(Record::StreamFinished { stream, before, is_known_to_program: false });
                has_advanced = true;
            }
            self.spare.entry(stream.context).or_default().extend(marks.drain(..reached).map(|(event, _)| event));
            // A context that has faulted is not hanging.
            !marks.is_empty() && !has_failed
        });
        has_advanced
    }
}
