//! Events.

use crate::context::Context;
use crate::queue::Step;
use crate::{Gpu, Handle, INVALID_HANDLE, INVALID_VALUE, NOT_READY, Outcome};
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

const DISABLE_TIMING: u32 = 2;
const CAPTURE_ISOLATION: i32 = 905;
const CAPTURED_EVENT: i32 = 907;

#[derive(Clone)]
struct Event {
    context: Context,
    is_timed: bool,
    /// When the stream reached the latest record. Each record has its own, which its waiters keep.
    reached: Option<Arc<OnceLock<Instant>>>,
    /// The graph that the latest record went into.
    graph: Option<Handle>,
}

impl Event {
    fn is_done(&self) -> bool {
        self.reached.as_ref().is_none_or(|reached| reached.get().is_some())
    }

    /// Nothing while it is unfinished.
    fn time(&self) -> Outcome<Option<Instant>> {
        Ok(self.reached.as_ref().filter(|_| self.is_timed).ok_or(INVALID_HANDLE)?.get().copied())
    }
}

#[derive(Default)]
pub struct Events {
    all: BTreeMap<Handle, Event>,
    /// A real handle comes back after a while. Here it does so at once, so that a test can count on it.
    spare_handles: Vec<Handle>,
}

impl Events {
    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn forget(&mut self, context: Context) {
        self.all.retain(|_, event| event.context != context);
    }
}

impl Gpu {
    fn event(&self, handle: Handle) -> Outcome<Event> {
        let event = self.events.all.get(&handle).ok_or(INVALID_HANDLE)?;
        self.healthy(event.context.device)?;
        Ok(event.clone())
    }

    /// For a call that asks whether the event is done. It hears of any fault, also one behind the event.
    fn awaited_event(&mut self, handle: Handle) -> Outcome<Event> {
        let event = self.event(handle)?;
        if let Some(graph) = event.graph {
            self.captures.break_with(CAPTURED_EVENT, |capture| capture.graph == graph)?;
            return Err(INVALID_VALUE.into());
        }
        self.captures.forbid_unless_relaxed()?;
        self.surface(event.context.device)?;
        Ok(event)
    }
}

entry_points! {
    fn cuEventCreate(gpu, out: *mut Handle, flags: u32) {
        let event = Event { context: gpu.healthy_context()?.owner(), is_timed: flags & DISABLE_TIMING == 0, reached: None, graph: None };
        *out = gpu.events.spare_handles.pop().unwrap_or_else(|| gpu.new_handle());
        gpu.events.all.insert(*out, event);
    }
    fn cuEventDestroy_v2(gpu, handle: Handle) {
        gpu.event(handle)?;
        gpu.events.all.remove(&handle);
        gpu.events.spare_handles.push(handle);
    }
    fn cuEventRecord(gpu, handle: Handle, stream: Handle) {
        let (event, stream, reached) = (gpu.event(handle)?, gpu.stream(stream)?, Arc::new(OnceLock::new()));
        if event.context != stream.context.owner() { return Err(INVALID_HANDLE.into()) }
        let graph = gpu.captures.of(stream).map(|capture| capture.graph);
        gpu.events.all.insert(handle, Event { reached: Some(reached.clone()), graph, ..event });
        gpu.enqueue_event(stream, move || { reached.get_or_init(Instant::now); Step::Done });
    }
    fn cuStreamWaitEvent(gpu, stream: Handle, event: Handle, _flags: u32) {
        let (event, stream) = (gpu.event(event)?, gpu.stream(stream)?);
        match event.graph {
            Some(graph) => gpu.captures.join(graph, stream)?,
            None if event.reached.is_some() => gpu.captures.break_with(CAPTURE_ISOLATION, |capture| capture.has(stream))?,
            None => {}
        }
        gpu.enqueue_event(stream, move || Step::done_when(event.graph.is_some() || event.is_done()));
    }
    fn cuEventQuery(gpu, event: Handle) { if !gpu.awaited_event(event)?.is_done() { return Err(NOT_READY.into()) } }
    fn cuEventSynchronize(gpu, event: Handle) {
        let event = gpu.awaited_event(event)?;
        gpu.wait_until(move |gpu| gpu.surface(event.context.device).map(|()| event.is_done()))?;
    }
    fn cuEventElapsedTime_v2(gpu, milliseconds: *mut f32, start: Handle, end: Handle) {
        let (start, end) = (gpu.event(start)?, gpu.event(end)?);
        gpu.surface(end.context.device)?;
        let (start, end) = start.time()?.zip(end.time()?).ok_or(NOT_READY)?;
        *milliseconds = 1000.0 * ((end - start).as_secs_f32() - (start - end).as_secs_f32());
    }
}
