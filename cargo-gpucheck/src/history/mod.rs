//! One process's buffers, launches and graphs, rebuilt from the interposer's records.
//!
//! It is plain data, and takes memory for what is live or recent, however long the process runs.

mod buffers;
mod graphs;
mod launch;
mod queues;
mod shortage;
mod stacks;
#[cfg(test)]
mod tests;

pub use buffers::{Buffer, Buffers, Free};
pub use launch::{Kernel, Launch, Parameter, Pointer};
pub use queues::{Reach, Sent};
pub use shortage::Shortage;
pub use stacks::{Object, Stack};

use crate::protocol::record::{Exit, KernelCall, Position, Record, Stream};
use graphs::Graphs;
use queues::{Queues, Work};
use stacks::Stacks;
use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;

/// A call that has returned a kernel's fault.
pub struct Fault {
    pub function: String,
    pub status: u64,
    pub stack: Rc<Stack>,
}

#[derive(Default)]
pub struct History {
    pub process: u32,
    pub host: String,
    pub buffers: Buffers,
    pub queues: Queues,
    /// The latest that the program has not got over. Of several in a row, it is the first.
    pub shortage: Option<Shortage>,
    pub first_fault: Option<Fault>,
    /// `None` while it runs, and if it dies of a signal.
    pub exit: Option<Exit>,
    /// `sanitize` has had no room for some checks.
    pub has_lacked_room: bool,
    /// Parameters that could be addresses, and are in no buffer. Whoever applies the records empties it.
    pub stray_addresses: Vec<u64>,
    stacks: Stacks,
    kernels: HashMap<u64, Rc<Kernel>>,
    graphs: Graphs,
}

impl History {
    pub fn apply(&mut self, position: Position, record: Record<'_>) {
        match record {
            Record::Started { process, host, .. } => {
                self.process = process as u32;
                self.host = text(host);
            }
            Record::Object { start, end, bias, path } => self.stacks.add_object(Object::open(start..end, bias, path)),
            Record::Kernel { handle, name, layout } => {
                self.kernels.insert(handle, Rc::new(Kernel::new(text(name), layout)));
            }
            Record::Launch { stream, call, stack } => {
                let launch = self.launch(call, stack);
                self.enqueue(stream, position, Work::Launch(launch));
            }
            Record::Replay { stream, executable, stack } => {
                let replay = Work::Replay(self.graphs.nodes_of(executable), self.stacks.get(stack));
                self.enqueue(stream, position, replay);
            }
            Record::Faulted { function, status, stack } => {
                self.first_fault = Some(Fault { function: text(function), status, stack: self.stacks.get(stack) });
            }
            Record::LackedRoom | Record::LacksQueues => self.has_lacked_room = true,
            Record::Refused { stream, position } => self.queues.remove(stream, position),
            Record::NodeMade { call, stack } => {
                let node = self.launch(call, stack);
                self.graphs.remember(node);
            }
            Record::Executable { handle, stack } => self.graphs.begin(handle, self.stacks.get(stack)),
            Record::Node { executable, node, call, .. } => {
                let found = self.launch(call, &[]);
                self.graphs.set_node(executable, node, found);
            }
            Record::ExecutableEnded { handle } => self.graphs.end(handle),
            Record::StreamFinished { stream, before, .. } => self.queues.finish_stream(stream, before),
            Record::ContextFinished { context, before } => self.queues.finish_context(context, before),
            Record::StreamEnded { stream } => self.queues.end_stream(stream),
            Record::ContextEnded { context } => {
                self.queues.end_context(context);
                self.buffers.end_context(context, position);
            }
            Record::Allocated { address, bytes, memory, protection, context, device, stack } => {
                let stack = self.stacks.get(stack);
                let buffer = Buffer {
                    address,
                    bytes,
                    memory,
                    protection,
                    context,
                    device,
                    stack,
                    position,
                    free: OnceCell::new(),
                    backing: OnceCell::new(),
                    has_parts: false.into(),
                    has_chunks: false.into(),
                    is_filled_by_a_graph: false.into(),
                    comes_with_an_index: false.into(),
                    writers: Default::default(),
                };
                self.shortage.take_if(|shortage| shortage.note_later(&buffer));
                self.buffers.add(buffer);
            }
            Record::Backed { address, handle } => self.buffers.back(address, handle),
            Record::Freed { address, bytes, is_handle, began, stack } => {
                let free = Free { position, stack: Some(self.stacks.get(stack)) };
                match is_handle {
                    true => self.buffers.free_handle(address, began),
                    false => self.buffers.free(address..address.saturating_add(bytes), began, &free),
                }
            }
            Record::OutOfMemory { function, bytes, is_pinned, device, usage, stack } => {
                let stack = self.stacks.get(stack);
                if self.shortage.as_ref().is_none_or(|shortage| shortage.is_outdated) {
                    self.shortage =
                        Some(Shortage::new(text(function), bytes, is_pinned, device, usage, stack, &self.buffers));
                }
            }
            Record::Exited { exit } => self.exit = Some(exit),
            // The watch, `sanitize` and `inject` take the rest.
            _ => {}
        }
    }

    pub fn has_succeeded(&self) -> bool {
        self.exit == Some(Exit::Success)
    }

    pub fn stack(&self, addresses: &[u64]) -> Rc<Stack> {
        self.stacks.get(addresses)
    }

    fn enqueue(&mut self, stream: Stream, position: Position, work: Work) {
        self.queues.push(stream, position, work);
        if let Some(shortage) = &mut self.shortage {
            shortage.later_launches += 1;
            shortage.is_outdated = true;
        }
    }

    fn launch(&mut self, call: KernelCall<'_>, stack: &[u64]) -> Launch {
        let kernel = self.kernels.get(&call.kernel).cloned().unwrap_or_default();
        let launch = Launch::new(kernel, call, self.stacks.get(stack), &self.buffers);
        self.stray_addresses.extend(launch.stray_addresses());
        launch
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
