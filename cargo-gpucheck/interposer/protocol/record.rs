//! What the interposer tells the command.

pub use super::field::Field;
use super::field::{fields, variants};

/// Where a record stands among all that its process has written. It is the records' only clock.
pub type Position = u64;

/// Return addresses, the innermost first.
pub type Addresses<'a> = &'a [u64];

/// The most that a record has of a name, a path or a kernel's parameters.
pub const MOST_BYTES: usize = 32 << 10;

fields! {
    /// The null and per-thread handles mean another stream in each context, and the latter on each thread too.
    pub struct Stream {
        pub context: u64,
        pub handle: u64,
        /// 0 for any other than a per-thread stream.
        pub thread: u64,
    }
}

fields! {
    pub struct Shape {
        pub grid: [u32; 3],
        pub block: [u32; 3],
    }
}

fields! {
    /// A launch, or a node of a graph.
    pub struct KernelCall<'a> {
        /// A `Record::Kernel` has told of this handle.
        pub kernel: u64,
        pub shape: Shape,
        /// As the kernel gets them. They are empty where the driver does not tell their sizes.
        pub parameters: &'a [u8],
    }
}

fields! {
    /// What the driver says of a device's memory, in bytes. The total is 0 if it says nothing.
    #[derive(Default)]
    pub struct Usage {
        pub free: u64,
        pub total: u64,
        pub idle_in_pools: u64,
        pub of_graphs: u64,
        /// What guarded buffers take beyond their sizes.
        pub of_guards: u64,
    }
}

fields! {
    /// The bytes from the first that a call touches to the last. It is empty for a CUDA array.
    #[derive(Default)]
    pub struct Span {
        pub address: u64,
        pub bytes: u64,
    }
}

fields! {
    /// A copy, or a fill, which has no source.
    #[derive(Default)]
    pub struct Transfer {
        pub to: Span,
        pub from: Span,
        /// It leaves out the ends of rows, so its spans are only its bounds.
        pub has_gaps: bool,
    }
}

fields! {
    /// The bytes or the words that show a sign, out of those that were looked at.
    pub struct Tally {
        pub count: u64,
        pub of: u64,
        pub lowest: u64,
        pub highest: u64,
    }
}

variants! {
    /// What `check.cu` has found in a buffer or beside it.
    pub enum Sign {
        FrontCanary,
        BackCanary,
        FreedChanged,
        /// A launch has changed runs of words behind its pointer, which is the tally's lowest.
        Changed,
        /// As `Changed`, for all bytes of the runs, as far as the values show.
        ChangedWholly,
        /// A new buffer's poison. For a launch, one of the next four signs follows with the same position.
        Unwritten,
        /// A freed buffer's poison. For a launch, there is more of it than before.
        Freed,
        /// More than before the launch, whose buffers had none.
        Nans,
        /// The same where they had some.
        SpreadNans,
        MoreUnwritten,
        /// As `Changed`, and the run at the pointer is among them.
        ChangedAtPointer,
        /// As `Unwritten` for a launch, with a freed buffer's poison.
        HasFreedPoison,
    }
}

variants! {
    /// How a process leaves by itself.
    pub enum Exit {
        Success,
        Failure,
        Exec,
    }
}

variants! {
    pub enum Protection {
        None,
        Canaries,
        /// It has a mapping of its own, and canaries too.
        Guard,
    }
}

variants! {
    pub enum Memory {
        Device,
        /// From a pool, which outlives a context.
        Pooled,
        /// Allocated by a graph, at each replay.
        OfGraph,
        Managed,
        Pinned,
        /// Mapped by `cuMemMap`.
        Mapped,
        /// A module's variable.
        Global,
        /// Another process's, or a graphics API's.
        Imported,
        /// A CUDA array, which has a handle in place of an address.
        Array,
        /// From `cuMemCreate`, which gives a handle too. Mappings may share it, and outlast that handle.
        Physical,
    }
}

variants! {
    /// What decides the order of the streams' work, beside launches and the host's waits for a stream or a context.
    pub enum Step<'a> {
        StreamCreated { stream: Stream, is_blocking: bool, stack: Addresses<'a> },
        Green { context: u64, primary: u64 },
        GreenEnded { context: u64 },
        Recorded { event: u64, stream: Stream },
        Awaited { event: u64, stream: Stream },
        /// The host has seen that, in a call that began at `before`.
        EventFinished { event: u64, before: Position },
        /// A graph or another process records it.
        RecordedUnseen { event: u64 },
        EventEnded { event: u64 },
        /// The stream waits for a value or a semaphore.
        AwaitedAnything { stream: Stream },
        /// The stream will run a host function or write a value, from which the host may learn how far it is.
        Signalled { stream: Stream },
        /// The graph has nodes that do any of that.
        GraphSignals { executable: u64 },
        /// Comes behind the buffer's own record.
        Allocated { address: u64, stream: Stream },
        /// Comes ahead of the buffer's own record.
        Freed { address: u64, stream: Stream, stack: Addresses<'a> },
        /// Comes once the call has succeeded.
        Transferred { function: &'a [u8], stream: Stream, transfer: Transfer, is_synchronous: bool, stack: Addresses<'a> },
    }
}

variants! {
    pub enum Record<'a> {
        /// The first record of each process, with its `LD_LIBRARY_PATH`.
        Started { process: u64, host: &'a [u8], search_path: &'a [u8] },
        /// The program or a library, ahead of the first stack that has it. The loader has moved it by `bias`.
        Object { start: u64, end: u64, bias: u64, path: &'a [u8] },
        /// Each word of the layout has a parameter's offset in its upper half, and its size in the lower.
        Kernel { handle: u64, name: &'a [u8], layout: &'a [u64] },
        /// Comes ahead of the call, which may never return.
        Launch { stream: Stream, call: KernelCall<'a>, stack: Addresses<'a> },
        /// Comes ahead of the call too.
        Replay { stream: Stream, executable: u64, stack: Addresses<'a> },
        /// The driver has not enqueued the launch or the replay at that position.
        Refused { stream: Stream, position: Position },
        /// A kernel's node has been captured, added or changed.
        NodeMade { call: KernelCall<'a>, stack: Addresses<'a> },
        /// An executable graph starts anew, and its nodes follow.
        Executable { handle: u64, stack: Addresses<'a> },
        Node { executable: u64, node: u64, call: KernelCall<'a>, is_update: bool },
        TransferNode { executable: u64, transfer: Transfer },
        /// Some of the executable's nodes on record may no longer run.
        NodesOutdated { executable: u64 },
        ExecutableEnded { handle: u64 },
        /// The stream has finished the work from before that position.
        StreamFinished { stream: Stream, before: Position, is_known_to_program: bool },
        ContextFinished { context: u64, before: Position },
        StreamEnded { stream: Stream },
        ContextEnded { context: u64 },
        Allocated { address: u64, bytes: u64, memory: Memory, protection: Protection, context: u64, device: u64, stack: Addresses<'a> },
        /// The mapping that has just been allocated there has the physical memory with that handle.
        Backed { address: u64, handle: u64 },
        /// The buffers that start in these bytes are gone. Another thread may have allocated there since `began`.
        Freed { address: u64, bytes: u64, is_handle: bool, began: Position, stack: Addresses<'a> },
        /// `bytes` is 0 where the call names no size.
        OutOfMemory { function: &'a [u8], bytes: u64, is_pinned: bool, device: u64, usage: Usage, stack: Addresses<'a> },
        /// The call has returned a kernel's fault.
        Faulted { function: &'a [u8], status: u64, stack: Addresses<'a> },
        /// Comes ahead of the call. Only `sanitize` asks for this record and the next four.
        Transfer { function: &'a [u8], transfer: Transfer, is_captured: bool, stack: Addresses<'a> },
        /// A copy, a fill or a free has failed as one with a bad address does. `inject` asks for this record too.
        Invalid { function: &'a [u8], transfer: Transfer, stack: Addresses<'a> },
        /// The buffer is named by the position of its allocation. `occasion` is that of a launch or a copy, or 0.
        Seen { sign: Sign, buffer: Position, occasion: Position, tally: Tally },
        /// The call needs a buffer as the driver has given it.
        Unsupported { function: &'a [u8], buffer: Position, needs_alignment: bool, stack: Addresses<'a> },
        /// The driver has refused to set up the checks in a context.
        Unchecked { status: u64 },
        /// The card or a queue has had no room for some checks.
        LackedRoom,
        /// The program's environment leaves no queue for a stream's checks.
        LacksQueues,
        /// Nothing looks for the writes of the launch at that position.
        Unsampled { launch: Position },
        /// Only where races are asked for.
        Order { step: Step<'a> },
        /// The first allocation from this stack is about to be made. Only `inject` asks for this record and the next two.
        Attempt { stack: Addresses<'a> },
        /// The interposer has failed an allocation.
        Denied { function: &'a [u8], bytes: u64, stack: Addresses<'a> },
        /// Under a limit, the most that the process has held on any device so far.
        Peak { bytes: u64 },
        /// Comes at a steady pace, where the command has asked for it.
        Pulse { has_advanced: bool, has_work: bool, is_waiting: bool, has_polled: bool },
        Exited { exit: Exit },
    }
}
