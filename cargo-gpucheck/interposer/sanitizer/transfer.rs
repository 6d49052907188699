//! The checks of a copy or a fill.

use super::buffer::Buffer;
use super::job::{Item, step};
use super::state::Sanitizer;
use crate::lock::lock;
use crate::protocol::record::{Position, Span, Stream, Transfer};
use crate::writer::Writer;

impl Sanitizer {
    /// Whether the driver would have accepted the transfer, had the buffers been its own.
    pub fn allows(&self, transfer: Transfer) -> bool {
        let mut heap = lock(&self.heap);
        [transfer.to, transfer.from]
            .into_iter()
            .filter(|span| span.bytes != 0)
            .all(|span| heap.around(span.address).is_none_or(|buffer| !buffer.is_freed && lies_in(span, buffer)))
    }

    /// Checks a copy or a fill that is not captured. The source is searched for poison, unless it has gaps between
    /// rows.
    pub fn before_transfer(&self, transfer: Transfer, stream: Stream, position: Position, writer: &Writer) {
        lock(&self.snapshots).note_work(stream);
        let checker = self.checker(stream.context, writer);
        let Some(turn) = checker.as_ref().and_then(|checker| checker.turn(stream, writer)) else { return };
        let mut heap = lock(&self.heap);
        let mut operands = Vec::new();
        let is_source_written = heap.around(transfer.from.address).is_none_or(|source| source.is_written);
        let mut stays_on_device = false;
        if let Some(target) = heap.around(transfer.to.address) {
            target.is_written |= is_source_written && !transfer.has_gaps && transfer.to.bytes == target.layout.bytes;
            stays_on_device = target.has_poison();
            operands.push(target.prepared.clone());
        }
        let mut item = None;
        if let Some(source) = heap.around(transfer.from.address) {
            operands.push(source.prepared.clone());
            if source.has_poison() && !transfer.has_gaps && !(stays_on_device && is_source_written) {
                // Reading the whole source costs little beside a download, but would slow a copy within the card.
                let steps = step::COUNT_FOR_COPY | if stays_on_device { step::SAMPLE } else { 0 };
                let Span { address, bytes } = transfer.from;
                item = source.enlist(steps, &turn).map(|item| Item { start: address, bytes, ..item });
            }
        }
        drop(heap);
        for prepared in &operands {
            turn.come_behind(prepared);
        }
        _ = turn.finish(position, item.as_slice());
    }
}

fn lies_in(span: Span, buffer: &Buffer) -> bool {
    buffer.layout.start <= span.address && span.address.saturating_add(span.bytes) <= buffer.layout.end()
}
