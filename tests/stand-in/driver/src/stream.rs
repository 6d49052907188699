//! Streams: which one a handle names, and the calls that act on one.

use crate::context::Context;
use crate::queue::Step;
use crate::{Gpu, Handle, IN_HOST_CALLBACK, INVALID_HANDLE, NOT_READY, Outcome, this_thread};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Once};

pub const NULL_STREAM: Handle = 0;
const LEGACY_STREAM: Handle = 1;
pub const PER_THREAD_STREAM: Handle = 2;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Null,
    /// Per-thread streams too.
    Blocking,
    NonBlocking,
}

/// Sorted, a context's streams stand together with its null stream first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stream {
    pub context: Context,
    pub kind: Kind,
    /// Unlike a handle, it is never used again.
    pub id: u64,
}

impl Stream {
    /// Whether waiting for this stream also waits for the other.
    pub fn covers(&self, other: &Self) -> bool {
        self == other || (self.kind == Kind::Null && other.kind == Kind::Blocking && self.context == other.context)
    }
}

#[derive(Default)]
pub struct Streams {
    created: BTreeMap<Handle, Stream>,
    /// Each context's null stream, and each thread's stream in it, from its first use.
    implicit: BTreeMap<(Context, Option<u64>), Stream>,
    /// The last one destroyed comes back first.
    spare_handles: Vec<Handle>,
    last_id: u64,
}

impl Streams {
    fn new_stream(&mut self, context: Context, kind: Kind) -> Stream {
        self.last_id += 1;
        Stream { context, kind, id: self.last_id }
    }

    fn implicit(&mut self, context: Context, thread: Option<u64>) -> Stream {
        self.implicit.get(&(context, thread)).copied().unwrap_or_else(|| {
            let stream = self.new_stream(context, if thread.is_some() { Kind::Blocking } else { Kind::Null });
            self.implicit.insert((context, thread), stream);
            stream
        })
    }

    pub fn count(&self) -> usize {
        self.created.len()
    }

    pub fn forget(&mut self, context: Context) {
        self.created.retain(|_, stream| stream.context != context);
        self.implicit.retain(|_, stream| stream.context != context);
    }
}

impl Gpu {
    fn create_stream(&mut self, flags: u32) -> Outcome<Handle> {
        let kind = if flags == 0 { Kind::Blocking } else { Kind::NonBlocking };
        let stream = self.streams.new_stream(self.healthy_context()?, kind);
        let handle = self.streams.spare_handles.pop().unwrap_or_else(|| self.new_handle());
        self.streams.created.insert(handle, stream);
        Ok(handle)
    }

    /// Harmless to any capture, unlike [`Self::stream`].
    pub fn look_up_stream(&mut self, handle: Handle) -> Outcome<Stream> {
        let stream = match handle {
            NULL_STREAM | LEGACY_STREAM => self.streams.implicit(self.contexts.current()?, None),
            PER_THREAD_STREAM => self.streams.implicit(self.contexts.current()?, Some(this_thread())),
            _ => *self.streams.created.get(&handle).ok_or(INVALID_HANDLE)?,
        };
        self.healthy(stream.context.device)?;
        Ok(stream)
    }

    pub fn stream(&mut self, handle: Handle) -> Outcome<Stream> {
        let stream = self.look_up_stream(handle)?;
        self.captures.forbid_implicit_wait(stream)?;
        Ok(stream)
    }

    /// For a call that the stream's own capture forbids.
    pub fn uncaptured_stream(&mut self, handle: Handle) -> Outcome<Stream> {
        let stream = self.stream(handle)?;
        self.captures.break_if(|captured| *captured == stream)?;
        Ok(stream)
    }

    /// For a call that asks whether the stream's work is over, and so hears of a fault.
    fn awaited_stream(&mut self, handle: Handle) -> Outcome<Stream> {
        let stream = self.uncaptured_stream(handle)?;
        self.captures.forbid_unless_relaxed()?;
        self.surface(stream.context.device)?;
        Ok(stream)
    }
}

entry_points! {
    fn cuStreamCreate(gpu, out: *mut Handle, flags: u32) { *out = gpu.create_stream(flags)? }
    fn cuStreamCreateWithPriority(gpu, out: *mut Handle, flags: u32, _priority: i32) { *out = gpu.create_stream(flags)? }
    fn cuStreamDestroy_v2(gpu, handle: Handle) {
        let stream = gpu.look_up_stream(handle)?;
        gpu.streams.created.remove(&handle).ok_or(INVALID_HANDLE)?;
        gpu.streams.spare_handles.push(handle);
        gpu.captures.forget_if(|captured| *captured == stream);
    }
    fn cuStreamGetCtx(gpu, stream: Handle, context: *mut Handle) { *context = gpu.stream(stream)?.context.handle }
    fn cuStreamGetCtx_v2(gpu, stream: Handle, context: *mut Handle, green: *mut Handle) {
        let own = gpu.stream(stream)?.context;
        *context = own.owner().handle;
        *green = if own.is_green { own.handle } else { 0 };
    }
    fn cuGreenCtxStreamCreate(gpu, out: *mut Handle, green: Handle, _flags: u32, _priority: i32) {
        let stream = gpu.streams.new_stream(gpu.contexts.get(green)?, Kind::NonBlocking);
        *out = gpu.new_handle();
        gpu.streams.created.insert(*out, stream);
    }
    fn cuStreamGetId(gpu, stream: Handle, id: *mut u64) { *id = gpu.uncaptured_stream(stream)?.id }
    fn cuStreamGetFlags(gpu, stream: Handle, flags: *mut u32) { *flags = u32::from(gpu.uncaptured_stream(stream)?.kind == Kind::NonBlocking) }
    fn cuStreamQuery(gpu, stream: Handle) {
        let stream = gpu.awaited_stream(stream)?;
        if !gpu.queues.are_idle(|other| stream.covers(other)) { return Err(NOT_READY.into()) }
    }
    fn cuStreamSynchronize(gpu, stream: Handle) {
        let stream = gpu.awaited_stream(stream)?;
        gpu.memory.idle[stream.context.device] = 0;
        gpu.wait_for_stream(stream)?;
    }
    fn cuStreamWriteValue32_v2(gpu, stream: Handle, address: usize, value: u32, _flags: u32) {
        let (stream, is_mapped) = (gpu.stream(stream)?, gpu.memory.holds(address, 4));
        gpu.enqueue(stream, move || {
            if !is_mapped {
                return Step::Fault(700);
            }
            AtomicU32::from_ptr(address as *mut u32).store(value, SeqCst);
            Step::Done
        })?;
        gpu.wait_for_room(stream)?;
    }
    fn cuStreamWaitValue32_v2(gpu, stream: Handle, address: usize, value: u32, _flags: u32) {
        let stream = gpu.stream(stream)?;
        gpu.enqueue(stream, move || Step::done_when(AtomicU32::from_ptr(address as *mut u32).load(SeqCst) >= value))?;
    }
    fn cuLaunchHostFunc(gpu, stream: Handle, function: unsafe extern "C" fn(usize), data: usize) {
        let (stream, start, is_done) = (gpu.stream(stream)?, Once::new(), Arc::new(AtomicBool::new(false)));
        gpu.enqueue(stream, move || {
            let finished = is_done.clone();
            start.call_once(|| drop(std::thread::spawn(move || { IN_HOST_CALLBACK.set(true); function(data); finished.store(true, SeqCst); crate::with_gpu(|_| {}) })));
            Step::done_when(is_done.load(SeqCst))
        })?;
    }
}
