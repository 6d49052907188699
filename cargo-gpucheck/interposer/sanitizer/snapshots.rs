//! Which launches get snapshots around them, by which a kernel's writes are known.

use super::job::Item;
use super::turn::Ticket;
use crate::protocol::record::{Position, Stream};

#[derive(Default)]
pub struct Snapshots {
    first_stream: Option<Stream>,
    has_second_stream: bool,
    /// The number of launches since the latest stream was made.
    launches: usize,
    latest: Option<Snapshot>,
}

/// The snapshots that a launch leaves in its lane.
pub struct Snapshot {
    pub stream: Stream,
    pub ticket: Ticket,
    /// Where the next record stands, if the program makes no other call.
    pub next_position: Position,
    pub reaches: Vec<Item>,
}

impl Snapshots {
    pub fn note_new_stream(&mut self) {
        self.launches = 0;
    }

    pub fn note_work(&mut self, stream: Stream) {
        self.has_second_stream |= *self.first_stream.get_or_insert(stream) != stream;
    }

    /// Says whether the launch's writes may come to matter. A second stream mostly gets its first work soon after it is made.
    pub fn note_launch(&mut self, stream: Stream) -> bool {
        const EARLY: usize = 1024;
        self.note_work(stream);
        self.launches += 1;
        self.has_second_stream || self.launches <= EARLY
    }

    pub fn keep(&mut self, snapshot: Snapshot) {
        self.latest = Some(snapshot);
    }

    /// Gives the reaches with the places of their snapshots, if the launch runs right behind one that leaves all of those.
    pub fn inherit(&self, stream: Stream, position: Position, reaches: &[Item]) -> Option<Vec<Item>> {
        let latest = self.latest.as_ref()?;
        if latest.stream != stream || latest.next_position != position || latest.ticket.is_done() {
            return None;
        }
        let find = |reach: &Item| latest.reaches.iter().find(|earlier| earlier.has_range_of(reach)).copied();
        reaches.iter().map(find).collect()
    }
}
