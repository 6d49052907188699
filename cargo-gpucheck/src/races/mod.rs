//! Finds the uses of one buffer that nothing orders, from one process's records. It needs no driver.

mod blocking;
mod choices;
mod clock;
mod indices;
mod order;
mod pending;
mod uses;
mod verdict;

pub use order::{StreamInfo, StreamKind};
pub use pending::Race;
pub use uses::{Action, Use};
pub use verdict::Verdict;

use crate::history::{History, Pointer, Sent, Stack};
use crate::protocol::record::{Memory, Position, Record, Sign, Span, Step, Stream, Tally, Transfer};
use blocking::Waited;
use choices::Choices;
use indices::Indices;
use order::{Moment, Order};
use pending::Pending;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use uses::{Actor, Change};

/// A smaller copy from the middle of a buffer is more likely a look at one value.
const FEWEST_BYTES_OF_A_CHUNK: u64 = 128;
/// A kernel that gets so little pinned memory may set a flag there, on which the host spins.
const MOST_BYTES_OF_FLAGS: u64 = 1024;

/// What the history does not keep of an executable graph.
#[derive(Default)]
struct Executable {
    transfers: Vec<Transfer>,
    /// It waits for or tells of work that is not on record.
    has_signals: bool,
    /// Some of its nodes on record may no longer run.
    is_outdated: bool,
}

#[derive(Default)]
pub struct Races {
    order: Order,
    pending: Pending,
    choices: Choices,
    indices: Indices,
    executables: HashMap<u64, Executable>,
    /// The addresses whose next free is in stream order.
    freed_on_streams: HashSet<u64>,
}

impl Races {
    /// The history has just had that record.
    pub fn apply(&mut self, position: Position, record: Record<'_>, history: &History) -> Vec<Race> {
        match record {
            Record::Launch { stream, .. } => {
                let moment = self.order.enqueue(stream, position);
                self.add_launches(&moment, &history.queues.latest(stream));
            }
            Record::Replay { stream, executable, stack } => {
                self.replay(stream, executable, position, history.stack(stack), history)
            }
            Record::Order { step } => self.take(step, position, history),
            Record::StreamFinished { stream, is_known_to_program: true, .. } => self.order.finish_stream(stream),
            Record::ContextFinished { context, .. } => self.order.finish_context(context),
            Record::StreamEnded { stream } => self.order.end_stream(stream),
            Record::ContextEnded { context } => self.order.end_context(context),
            Record::Freed { address, is_handle: false, .. } => self.after_free(address, history),
            Record::Seen {
                sign: sign @ (Sign::Changed | Sign::ChangedWholly | Sign::ChangedAtPointer),
                buffer,
                occasion,
                tally,
            } => {
                self.pending.note_change(buffer, occasion, tally.lowest, change_of(sign, tally));
            }
            Record::Unsampled { launch } => self.pending.doubt(launch..=launch),
            Record::LackedRoom => self.pending.doubt(0..=position),
            Record::Executable { handle, .. } => _ = self.executables.insert(handle, Executable::default()),
            Record::ExecutableEnded { handle } => _ = self.executables.remove(&handle),
            Record::TransferNode { executable, transfer } => self.executable(executable).transfers.push(transfer),
            Record::NodesOutdated { executable } => self.executable(executable).is_outdated = true,
            _ => {}
        }
        self.finish_uses(position, may_be_a_wait(record));
        self.choices.sift(std::mem::take(&mut self.pending.races), position)
    }

    /// For the process's end.
    pub fn finish(&mut self) -> Vec<Race> {
        self.order.finish_everything();
        self.finish_uses(Position::MAX, true);
        self.choices.sift(std::mem::take(&mut self.pending.races), Position::MAX)
    }

    /// How many races have been taken for double buffering.
    pub fn excused(&self) -> usize {
        self.choices.excused
    }

    fn finish_uses(&mut self, now: Position, has_waited: bool) {
        for (stream, until) in self.order.progress.drain(..) {
            self.pending.finish(stream, until, now, has_waited);
        }
    }

    fn executable(&mut self, handle: u64) -> &mut Executable {
        self.executables.entry(handle).or_default()
    }

    fn add(&mut self, new: Use) {
        if !self.order.is_gated(&new.moment) {
            self.pending.add(new);
        }
    }

    fn take(&mut self, step: Step<'_>, position: Position, history: &History) {
        match step {
            Step::StreamCreated { stream, is_blocking, stack } => {
                let kind = if is_blocking { StreamKind::Blocking } else { StreamKind::NonBlocking };
                self.order.create(stream, kind, Some(history.stack(stack)));
            }
            Step::Green { context, primary } => self.order.note_green(context, primary),
            Step::GreenEnded { context } => self.order.end_green(context),
            Step::Recorded { event, stream } => self.order.record(event, stream, position),
            Step::Awaited { event, stream } => self.order.await_event(event, stream, position),
            Step::EventFinished { event, before } => self.order.finish_event(event, before),
            Step::RecordedUnseen { event } => self.order.record_unseen(event),
            Step::EventEnded { event } => self.order.end_event(event),
            Step::AwaitedAnything { stream } => self.order.await_value(stream, position),
            Step::Signalled { stream } => {
                let moment = self.order.enqueue(stream, position);
                self.order.finish(&moment);
            }
            Step::GraphSignals { executable } => self.executable(executable).has_signals = true,
            Step::Allocated { address, stream } => {
                let moment = self.order.enqueue(stream, position);
                if let Some(buffer) = history.buffers.live_at(address) {
                    let actor = Actor::call(Some("cuMemAllocAsync"), buffer.stack.clone());
                    self.add(Use::new(&moment, &actor, buffer, Action::Allocation, address..buffer.end()));
                }
            }
            Step::Freed { address, stream, stack } => {
                let moment = self.order.enqueue(stream, position);
                if let Some(buffer) = history.buffers.live_at(address).filter(|buffer| buffer.address == address) {
                    self.freed_on_streams.insert(address);
                    let actor = Actor::call(Some("cuMemFreeAsync"), history.stack(stack));
                    self.add(Use::new(&moment, &actor, buffer, Action::Free, address..buffer.end()));
                }
            }
            Step::Transferred { function, stream, transfer, is_synchronous, stack } => {
                let actor = Actor::call(Some(&String::from_utf8_lossy(function)), history.stack(stack));
                self.transfer(&actor, stream, transfer, is_synchronous, position, history);
            }
        }
    }

    fn transfer(
        &mut self,
        actor: &Rc<Actor>,
        stream: Stream,
        transfer: Transfer,
        is_synchronous: bool,
        position: Position,
        history: &History,
    ) {
        if transfer.to.bytes == 0 && transfer.from.bytes == 0 {
            return;
        }
        let operands = [transfer.to, transfer.from].map(|span| history.buffers.live_at(span.address).map(Rc::as_ref));
        if is_synchronous && let Some(contexts) = blocking::joined_contexts(operands) {
            contexts.into_iter().chain([stream.context]).for_each(|context| self.order.finish_context(context));
            return self.finish_uses(position, false);
        }
        let moment = self.order.enqueue(stream, position);
        self.add_operands(&moment, actor, transfer, history);
        match blocking::waited(actor.function.as_deref().unwrap_or_default(), transfer, operands, is_synchronous) {
            Waited::Nothing => {}
            Waited::ForEarlierWork => self.order.finish_ahead_of(&moment),
            Waited::ForItself => self.order.finish(&moment),
        }
    }

    /// A free of any memory but a pool's waits for all kernels.
    fn after_free(&mut self, address: u64, history: &History) {
        if !self.freed_on_streams.remove(&address)
            && let Some(buffer) = history.buffers.around(address)
            && matches!(buffer.memory, Memory::Device | Memory::Managed | Memory::Pinned)
        {
            self.order.finish_context(buffer.context);
        }
    }

    /// The order within a graph is its own, so a replay counts as one piece of work.
    fn replay(&mut self, stream: Stream, executable: u64, position: Position, stack: Rc<Stack>, history: &History) {
        let graph = std::mem::take(self.executable(executable));
        let moment = self.order.enqueue(stream, position);
        if graph.has_signals {
            self.order.finish_everything();
        } else if !graph.is_outdated {
            let actor = Actor::call(None, stack);
            for &transfer in &graph.transfers {
                self.add_operands(&moment, &actor, transfer, history);
            }
            self.add_launches(&moment, &history.queues.latest(stream));
        }
        *self.executable(executable) = graph;
    }

    fn add_launches(&mut self, moment: &Moment, launches: &[Sent<'_>]) {
        launches.iter().for_each(|sent| self.indices.note(sent.launch));
        let mut may_set_a_flag = false;
        for one in launches.iter().flat_map(|sent| uses_of(sent, moment)) {
            may_set_a_flag |= one.is_whole_argument()
                && one.buffer.memory == Memory::Pinned
                && one.buffer.bytes <= MOST_BYTES_OF_FLAGS;
            self.add(one);
        }
        if may_set_a_flag {
            self.order.finish(moment);
        }
    }

    fn add_operands(&mut self, moment: &Moment, actor: &Rc<Actor>, transfer: Transfer, history: &History) {
        let Transfer { to, from, has_gaps } = transfer;
        for (Span { address, bytes }, action) in [(to, Action::Write { has_gaps }), (from, Action::Read { has_gaps })] {
            if let Some(buffer) = history.buffers.live_at(address) {
                if (FEWEST_BYTES_OF_A_CHUNK..=address - buffer.address).contains(&bytes) {
                    buffer.has_chunks.set(true);
                }
                self.add(Use::new(moment, actor, buffer, action, address..address.saturating_add(bytes)));
            }
        }
    }
}

fn uses_of(sent: &Sent<'_>, moment: &Moment) -> impl Iterator<Item = Use> {
    let is_part = |pointer: &Pointer<'_>| pointer.address != pointer.buffer.address || pointer.buffer.has_chunks.get();
    let actor = Rc::new(Actor {
        kernel: Some(sent.launch.kernel.clone()),
        function: None,
        stack: sent.launch.stack.clone(),
        replay: sent.replay.cloned(),
        works_on_a_part: sent.launch.pointers().any(|(_, _, pointer)| is_part(&pointer)),
        buffers: sent.launch.pointers().map(|(_, _, pointer)| pointer.buffer.clone()).collect(),
    });
    let mut previous = None;
    sent.launch.pointers().filter_map(move |(argument, is_whole_argument, Pointer { address, buffer, .. })| {
        // A word inside a struct counts only at a buffer's very start, as in the interposer.
        let is_inside = (buffer.address..buffer.end()).contains(&address);
        let is_use = if is_whole_argument { is_inside } else { address == buffer.address };
        // In `kernel(begin, end)`, the second is where another stream's chunk begins.
        let may_end_a_range = previous
            .is_some_and(|(earlier, begin)| earlier + 1 == argument && (buffer.address..address).contains(&begin));
        previous = is_whole_argument.then_some((argument, address));
        let action = Action::Pointer { argument, is_whole_argument };
        (is_use && !may_end_a_range && buffer.free.get().is_none())
            .then(|| Use::new(moment, &actor, buffer, action, address..buffer.end()))
    })
}

fn change_of(sign: Sign, Tally { count, of, .. }: Tally) -> Change {
    match sign {
        Sign::ChangedWholly => Change::EachByte,
        _ if count == of => Change::EachRun,
        Sign::ChangedAtPointer => Change::AtPointer,
        _ if 4 * count >= 3 * of => Change::Most,
        _ => Change::Unclear,
    }
}

/// Any other record ends work only by assumption, as a host function does.
fn may_be_a_wait(record: Record<'_>) -> bool {
    matches!(
        record,
        Record::StreamFinished { .. }
            | Record::ContextFinished { .. }
            | Record::ContextEnded { .. }
            | Record::Freed { .. }
            | Record::Order { step: Step::EventFinished { .. } | Step::Transferred { .. } }
    )
}
