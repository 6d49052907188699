//! `sanitize`'s verdicts on one process. It takes the records behind the history, and needs no driver.

mod finding;
mod freed;
mod recent;
mod signs;

pub use finding::{Finding, Occasion, Problem, Taint};

use crate::history::History;
use crate::protocol::record::{Memory, Position, Protection, Record, Transfer};
use finding::Call;
use freed::Executable;
use recent::{Recent, RecordedCopy};
use signs::{Seen, Signs};
use std::collections::HashMap;

/// What has been looked at.
#[derive(Clone, Copy, Default)]
pub struct Coverage {
    /// A graph's replay counts as one.
    pub launches: usize,
    pub guarded: usize,
    pub with_canaries: usize,
    pub unprotected: usize,
    /// The status with which the driver has refused to set up the checks in a context.
    pub refusal: Option<u64>,
    pub has_lacked_room: bool,
}

pub struct Verdicts {
    pub coverage: Coverage,
    recent: Recent,
    signs: Signs,
    executables: HashMap<u64, Executable>,
}

impl Coverage {
    pub fn add(&mut self, other: Self) {
        self.launches += other.launches;
        self.guarded += other.guarded;
        self.with_canaries += other.with_canaries;
        self.unprotected += other.unprotected;
        self.refusal = self.refusal.or(other.refusal);
        self.has_lacked_room |= other.has_lacked_room;
    }
}

impl Verdicts {
    pub fn new(wants_nans: bool) -> Self {
        Self {
            coverage: Coverage::default(),
            recent: Recent::default(),
            signs: Signs::new(wants_nans),
            executables: HashMap::new(),
        }
    }

    /// The first NaNs have been told of.
    pub fn ignore_later_nans(&mut self) {
        self.signs.wants_nans = false;
    }

    /// The history has just had that record.
    pub fn judge<'a>(&mut self, position: Position, record: Record<'_>, history: &'a History) -> Vec<Finding<'a>> {
        let call = |function: &[u8], stack: &[u64]| Call {
            function: String::from_utf8_lossy(function).into(),
            stack: history.stack(stack),
            position,
        };
        match record {
            Record::Launch { stream, .. } => {
                self.coverage.launches += 1;
                return freed::in_arguments(history.queues.latest(stream), true, &history.buffers);
            }
            Record::Replay { stream, executable, stack } => {
                self.coverage.launches += 1;
                let Some(executable) = self.executables.get(&executable) else { return Vec::new() };
                let mut findings =
                    freed::in_arguments(history.queues.latest(stream), !executable.is_outdated, &history.buffers);
                findings.extend(freed::in_copies(executable, &history.stack(stack), position, &history.buffers));
                return findings;
            }
            Record::Invalid { function, transfer, stack } => {
                return freed::in_operands(transfer, &call(function, stack), &history.buffers).into_iter().collect();
            }
            Record::Seen { sign, buffer, occasion, tally } => {
                let Some(buffer) = self.recent.buffer(buffer) else { return Vec::new() };
                return self.signs.judge(Seen { sign, buffer, position: occasion, tally }, &self.recent, history);
            }
            Record::Unsupported { function, buffer, needs_alignment, stack } => {
                let occasion = Occasion::Call(call(function, stack));
                return self
                    .recent
                    .buffer(buffer)
                    .map(|buffer| Finding { problem: Problem::Unsupported { needs_alignment }, buffer, occasion })
                    .into_iter()
                    .collect();
            }
            Record::Allocated { address, memory, protection, .. } => {
                self.add_buffer(address, memory, protection, history)
            }
            Record::Transfer { function, transfer, is_captured, stack } => {
                let is_download = is_on_host(transfer.to.address, history);
                self.recent.add_copy(RecordedCopy { call: call(function, stack), transfer, is_download, is_captured });
            }
            Record::Unchecked { status } => self.coverage.refusal = Some(status),
            Record::LackedRoom | Record::LacksQueues => self.coverage.has_lacked_room = true,
            Record::Executable { handle, .. } => _ = self.executables.insert(handle, Executable::default()),
            Record::ExecutableEnded { handle } => _ = self.executables.remove(&handle),
            Record::Node { executable, node, is_update, .. } => {
                // Once a graph has been updated from another, its nodes are on record under that one's handles.
                if let Some(executable) = self.executables.get_mut(&executable) {
                    executable.is_outdated |= executable.nodes.insert(node) && is_update;
                }
            }
            Record::NodesOutdated { executable } => {
                self.executables.entry(executable).and_modify(|executable| executable.is_outdated = true);
            }
            Record::TransferNode { executable, transfer, .. } => self.add_operands(executable, transfer, history),
            _ => {}
        }
        Vec::new()
    }

    fn add_buffer(&mut self, address: u64, memory: Memory, protection: Protection, history: &History) {
        match (protection, memory) {
            (Protection::Guard, _) => self.coverage.guarded += 1,
            (Protection::Canaries, _) => self.coverage.with_canaries += 1,
            // The program has not allocated these, or their mappings count.
            (_, Memory::Global | Memory::Imported | Memory::Physical) => {}
            (Protection::None, _) => self.coverage.unprotected += 1,
        }
        if protection != Protection::None
            && let Some(buffer) = history.buffers.around(address)
        {
            self.recent.add_buffer(buffer.clone());
        }
    }

    fn add_operands(&mut self, executable: u64, transfer: Transfer, history: &History) {
        let Some(executable) = self.executables.get_mut(&executable) else { return };
        if let Some(target) = history.buffers.live_at(transfer.to.address)
            && transfer.to.bytes == target.bytes
        {
            target.is_filled_by_a_graph.set(true);
        }
        let captured = self.recent.captured(transfer).map(|copy| copy.call.stack.clone());
        for span in [transfer.to, transfer.from] {
            // The host's ordinary memory may lie where a freed buffer was, unless that still has its addresses.
            let buffer = history.buffers.around(span.address);
            if let Some(buffer) =
                buffer.filter(|buffer| buffer.free.get().is_none() || buffer.protection == Protection::Guard)
            {
                executable.operands.push((buffer.clone(), captured.clone()));
            }
        }
    }
}

/// An array has no address.
fn is_on_host(address: u64, history: &History) -> bool {
    address != 0 && history.buffers.live_at(address).is_none_or(|buffer| buffer.memory == Memory::Pinned)
}
