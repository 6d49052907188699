//! After each launch, its stream writes a sequence number to host memory. The numbers survive a
//! fault, so the first launch whose number is missing is the one that was running.

mod marked_stream;
mod registry;

use super::Target;
use super::holds;
use super::pending::{PENDING, Tick};
use super::queue::{self, QueueId};
use super::suspect::LaunchKey;
use crate::backend::{ContextGuard, DriverResult, stream};
use crate::status::code;
pub(crate) use marked_stream::Candidate;
pub(super) use marked_stream::MarkedStream;
pub(super) use registry::all as marked_streams;

/// What was settled ahead of a launch. Afterwards its own fault may already stop the driver from
/// answering, above all while a first launch maps its page.
#[derive(Clone, Copy)]
pub(super) struct PreparedMark {
    stream_id: u64,
    began: Tick,
}

pub(super) fn prepare(queue: QueueId, target: &Target) -> Option<PreparedMark> {
    let stream = target.stream().filter(|_| queue::context_of(target) != 0);
    let (stream, _guard) = (stream?, ContextGuard::enter(target.context).ok()?);
    // Also for the null stream, whose id cannot be asked while a blocking stream captures.
    if stream::is_capturing(stream).ok()? {
        return None;
    }
    let stream_id = stream::id(stream).ok()?;
    registry::ensure(stream_id, queue, stream).ok()?;
    Some(PreparedMark { stream_id, began: PENDING.tick() })
}

/// A launch that gets no mark must stay a suspect.
pub(super) fn try_mark(key: LaunchKey, target: &Target, prepared: Option<PreparedMark>) -> bool {
    // The call may have dropped its stream.
    let prepared = prepared.filter(|_| target.stream().is_some());
    prepared.is_some_and(|prepared| enqueue_mark(key, target, prepared).is_ok())
}

fn enqueue_mark(key: LaunchKey, target: &Target, prepared: PreparedMark) -> DriverResult<()> {
    let _guard = ContextGuard::enter(target.context)?;
    // A launch that waits for a captured event joins that capture, and no mark may go into a graph.
    if target.stream().is_some_and(|stream| stream::is_capturing(stream) == Ok(true)) {
        return Err(code::CAPTURE_UNSUPPORTED);
    }
    let marked_stream = registry::get(prepared.stream_id).ok_or(code::NOT_FOUND)?;
    marked_stream.enqueue_mark(key, prepared.began, holds::state_of(marked_stream.queue, target))
}

/// A mark that has arrived also clears the unmarked launches ahead of it.
pub(super) fn clear_launches_ahead_of_marks() {
    for marked_stream in marked_streams() {
        if let Some(began) = marked_stream.start_of_last_finished() {
            PENDING.finish_stream(marked_stream.queue, began);
        }
    }
}

/// The first unfinished launch of each busy stream on the device, and any that overlapped it.
pub(super) fn candidates(device: Option<usize>) -> Vec<Candidate> {
    let is_here = |marked: &MarkedStream| marked.place.device.zip(device).is_none_or(|(own, wanted)| own == wanted);
    let here = marked_streams().into_iter().filter(|marked| is_here(marked));
    here.flat_map(|marked_stream| marked_stream.candidates()).collect()
}

pub(super) fn has_unfinished_marks(queue: QueueId) -> bool {
    marked_streams().iter().any(|marked| marked.queue == queue && marked.start_of_first_unfinished().is_some())
}
