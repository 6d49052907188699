//! What each living graph holds: the memory that it must keep, and the addresses that its replays touch.
//!
//! A replay tells nobody. But cudarc replays a graph on the stream that captured it, so a later use of those addresses
//! is ordered against that stream.

use super::background;
use super::host_memory::HostMemory;
use super::streams::{KeptStream, StreamId};
use crate::backend::{DriverResult, Handle, graph, stream};
use crate::lock::lock;
use crate::status::code;
use std::collections::BTreeMap;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::{Arc, Mutex};

/// By the id of the capture, which is never used again. The driver's thread takes this lock, so no call to the driver
/// is made under it.
static GRAPHS: Mutex<BTreeMap<u64, Graph>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Use {
    pub addresses: Range<u64>,
    pub access: Access,
}

impl Use {
    fn conflicts_with(&self, other: &Self) -> bool {
        let overlaps = self.addresses.start < other.addresses.end && other.addresses.start < self.addresses.end;
        overlaps && (self.access == Access::Write || other.access == Access::Write)
    }
}

#[derive(Default)]
struct Graph {
    /// Each with the stream that it was captured from.
    uses: Vec<(Use, StreamId)>,
    /// Those of the capture's streams that could be kept.
    streams: Vec<KeptStream>,
    buffers: BTreeMap<u64, Arc<HostMemory>>,
    /// Copies of the plain slices that it uploads.
    staged: Vec<Vec<MaybeUninit<u8>>>,
}

extern "C" fn release(capture: usize) {
    let graph = lock(&GRAPHS).remove(&(capture as u64));
    background::drop_later(Box::new(graph));
}

/// A capture that is under way on a stream.
#[derive(Clone, Copy)]
pub(super) struct Capture {
    id: u64,
    graph: Handle,
    stream: StreamId,
}

impl Capture {
    /// The stream's context must be current. It fails if the capture has been broken.
    pub(super) fn on(stream: StreamId) -> DriverResult<Option<Self>> {
        if stream.handle == stream::NULL || !stream::is_capturing(stream.handle)? {
            return Ok(None);
        }
        let (id, graph) = stream::capture(stream.handle)?;
        Ok(Some(Self { id, graph, stream }))
    }

    /// Should the driver refuse to tell of the graph's end, what the graph holds stays for good.
    fn change<T>(self, change: impl FnOnce(&mut Graph) -> T) -> DriverResult<T> {
        let mut graphs = lock(&GRAPHS);
        let is_new = !graphs.contains_key(&self.id);
        let value = change(graphs.entry(self.id).or_default());
        drop(graphs);
        if is_new {
            background::start()?;
            graph::call_when_gone(self.graph, release, self.id as usize)?;
        }
        Ok(value)
    }

    pub(super) fn keep(self, memory: &Arc<HostMemory>) -> DriverResult<()> {
        self.change(|graph| _ = graph.buffers.entry(memory.address).or_insert_with(|| memory.clone()))
    }

    /// Gives the address of the bytes, which now last as long as the graph.
    pub(super) fn keep_staged(self, bytes: Vec<MaybeUninit<u8>>) -> DriverResult<u64> {
        let address = bytes.as_ptr().expose_provenance() as u64;
        self.change(|graph| graph.staged.push(bytes)).map(|()| address)
    }

    /// Comes before the use's node, and puts that behind the uses that other branches have made of its addresses.
    pub(super) fn add(self, new: &Use, stream: Option<&KeptStream>) -> DriverResult<()> {
        let crosses_branches = self.change(|graph| {
            if let Some(stream) = stream
                && graph.streams.iter().all(|known| known.id != stream.id)
            {
                graph.streams.push(stream.clone());
            }
            let entry = (new.clone(), self.stream);
            if !graph.uses.contains(&entry) {
                graph.uses.push(entry);
            }
            graph.uses.iter().any(|(earlier, branch)| *branch != self.stream && earlier.conflicts_with(new))
        })?;
        if crosses_branches { graph::follow_all_nodes(self.stream.handle, self.graph) } else { Ok(()) }
    }
}

/// A stream on which a graph may be replayed.
pub(super) struct ReplayStream {
    capture: u64,
    stream: KeptStream,
}

impl ReplayStream {
    /// Puts a stream behind the replays so far that conflict with its use. Gives the streams that must in turn be put
    /// behind that use.
    pub(super) fn ahead_of(new: &Use, stream: StreamId) -> DriverResult<Vec<KeptStream>> {
        let mut streams = Vec::new();
        for replays in Self::conflicting_with(new, |other| !other.is_in_order_with(stream)) {
            if replays.may_have_begun()? {
                replays.stream.put_ahead_of(stream)?;
            }
            streams.push(replays.stream);
        }
        Ok(streams)
    }

    /// Blocks until the replays that conflict with a use by the host are over.
    pub(super) fn synchronize(new: &Use) -> DriverResult<()> {
        for replays in Self::conflicting_with(new, |_| true) {
            if replays.may_have_begun()? {
                replays.stream.synchronize()?;
            }
        }
        Ok(())
    }

    /// Each stream comes once, with the oldest of its graphs.
    fn conflicting_with(new: &Use, is_wanted: impl Fn(StreamId) -> bool) -> Vec<Self> {
        let mut found = Vec::<Self>::new();
        for (&capture, graph) in lock(&GRAPHS).iter() {
            for stream in graph.streams.iter().filter(|stream| is_wanted(stream.id)) {
                let is_found = found.iter().any(|known| known.stream.id == stream.id);
                if !is_found && graph.uses.iter().any(|(earlier, _)| earlier.conflicts_with(new)) {
                    found.push(Self { capture, stream: stream.clone() });
                }
            }
        }
        found
    }

    /// A graph that is still being captured has had no replay.
    fn may_have_begun(&self) -> DriverResult<bool> {
        let stream = self.stream.as_seen_here();
        let _guard = stream.enter()?;
        match Capture::on(stream) {
            Ok(capture) => Ok(capture.is_none_or(|capture| capture.id != self.capture)),
            Err(code::CAPTURE_INVALIDATED) => Ok(true),
            Err(code) => Err(code),
        }
    }
}
