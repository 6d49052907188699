//! What a fault's report adds where the launch had guarded buffers.

use super::Describer;
use super::address::buffers_of;
use super::candidates::Candidates;
use crate::explain::Subject;
use crate::finding::counted;
use crate::history::{Buffer, Sent};
use crate::protocol::record::{Position, Protection};
use crate::report::{Row, at_most};
use std::rc::Rc;

const MOST_BUFFERS: usize = 12;
const MOST_FREES: usize = 3;
const DRIVERS_ALIGNMENT: u64 = 256;

const MAY_BE_OURS: &str = "`sanitize` has aligned a buffer of this launch to less than the driver's 256 bytes. \
                           If the kernel relies on that, run with `--align 256`";
const MAY_BE_POISON: &str = "an index or a pointer that is read from unwritten or freed memory faults too";

impl Describer<'_> {
    /// Gives the rows, and any help.
    pub(super) fn guard_rows(
        &self,
        subject: &Subject,
        candidates: &Candidates<'_>,
        lacks_address: bool,
    ) -> (Vec<Row>, Option<&'static str>) {
        let Some(sent) = candidates.groups.first().map(|group| &group.sent) else { return (Vec::new(), None) };
        let mut buffers = buffers_of(sent);
        buffers.retain(|(_, buffer)| buffer.protection == Protection::Guard);
        if subject.is_misaligned_address {
            let is_narrow = buffers.iter().any(|(_, buffer)| !buffer.address.is_multiple_of(DRIVERS_ALIGNMENT));
            return (Vec::new(), is_narrow.then_some(MAY_BE_OURS));
        }
        if buffers.is_empty() || !subject.is_illegal_address || !lacks_address || self.has_bad_pointer(sent) {
            return (Vec::new(), None);
        }
        let threads = threads_of(sent);
        let lines = buffers.iter().map(|(number, buffer)| {
            let share = room_in(buffer, sent) as f64 / threads as f64;
            let each = if share.fract() == 0.0 { share.to_string() } else { format!("{share:.3}") };
            format!("    {each} bytes for each in argument {number}: {}", self.buffer(buffer))
        });
        let heading = format!(
            "the dump does not show the address. The launch has {}, and behind its pointers:",
            counted(threads, "thread")
        );
        let cause = Row::new("cause", [heading].into_iter().chain(at_most(MOST_BUFFERS, lines.collect())));
        (vec![cause, self.frees_row(sent.position)], Some(MAY_BE_POISON))
    }

    pub(super) fn frees_row(&self, position: Position) -> Row {
        let mut lines = Vec::new();
        for buffer in self.history.buffers.latest_freed(position, MOST_FREES) {
            lines.push(format!("    {}", self.buffer(buffer)));
            lines.extend(self.free_of(buffer).map(|free| format!("        {free}")));
        }
        if !lines.is_empty() {
            lines.insert(0, "the latest before it, any of which a pointer in memory may still lead to:".into());
        }
        Row::new("frees", lines)
    }
}

/// From the launch's lowest pointer into the buffer.
fn room_in(buffer: &Rc<Buffer>, sent: &Sent<'_>) -> u64 {
    let pointers = sent.launch.pointers().filter(|(_, _, pointer)| Rc::ptr_eq(pointer.buffer, buffer));
    pointers.map(|(_, _, pointer)| buffer.end().saturating_sub(pointer.address)).max().unwrap_or(0)
}

fn threads_of(sent: &Sent<'_>) -> usize {
    let shape = sent.launch.shape;
    shape.grid.iter().chain(&shape.block).fold(1, |threads: usize, &side| threads.saturating_mul(side as usize))
}
