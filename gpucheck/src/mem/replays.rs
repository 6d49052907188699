//! Orders a use against the replays of graphs. gpucheck cannot see a replay, but cudarc makes it on the stream that
//! captured the graph.

use super::graphs::{self, Capture, Use};
use super::streams::{KeptStream, StreamId};
use crate::backend::DriverResult;
use crate::status::code;

/// Streams whose later work may use a buffer without waiting for any event.
#[derive(Default)]
pub(super) struct Followers {
    pub streams: Vec<KeptStream>,
    has_unreachable: bool,
}

impl Followers {
    pub(super) fn is_empty(&self) -> bool {
        self.streams.is_empty() && !self.has_unreachable
    }

    pub(super) fn put_behind(&self, stream: StreamId) -> DriverResult<()> {
        if self.has_unreachable {
            return stream.synchronize();
        }
        self.streams.iter().try_for_each(|follower| follower.put_behind(stream))
    }
}

/// A stream on which a graph may be replayed.
pub(super) struct ReplayStream {
    capture: u64,
    stream: KeptStream,
}

impl ReplayStream {
    /// Puts a stream behind the replays so far that conflict with its use. Gives the streams of later replays.
    pub(super) fn ahead_of(new: Use, stream: StreamId) -> DriverResult<Followers> {
        let (conflicting, has_unreachable) = Self::conflicting_with(new)?;
        let mut streams = Vec::new();
        for replays in conflicting {
            if replays.stream.id.is_in_order_with(stream) {
                continue;
            }
            if replays.may_have_begun()? {
                replays.stream.put_ahead_of(stream)?;
            }
            streams.push(replays.stream);
        }
        Ok(Followers { streams, has_unreachable })
    }

    /// Blocks until the replays that conflict with a use by the host are over.
    pub(super) fn synchronize(new: Use) -> DriverResult<()> {
        let (conflicting, _) = Self::conflicting_with(new)?;
        for replays in conflicting {
            if replays.may_have_begun()? {
                replays.stream.synchronize()?;
            }
        }
        Ok(())
    }

    /// Each stream comes once, with the oldest of its graphs. Also says whether one could not be reached, in which case
    /// the host has waited for it.
    fn conflicting_with(new: Use) -> DriverResult<(Vec<Self>, bool)> {
        let mut found = Vec::<Self>::new();
        let mut has_unreachable = false;
        for (capture, stream) in graphs::streams_in_conflict_with(new) {
            match stream.upgrade() {
                Some(stream) if found.iter().any(|earlier| earlier.stream.id == stream.id) => {}
                Some(stream) => found.push(Self { capture, stream }),
                None => {
                    // A dropped stream may still run its last replay.
                    stream.synchronize_its_context()?;
                    graphs::forget_stream(capture, &stream);
                    has_unreachable = true;
                }
            }
        }
        Ok((found, has_unreachable))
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
