//! Streams, events and graph capture. Work runs as soon as it can, and its fault is heard of later.

use crate::{Gpu, Handle, IN_HOST_CALLBACK, INVALID_HANDLE, NOT_READY, Outcome, Refusal, device};
use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Once};
use std::thread::ThreadId;

/// How many more launches a real card took before it returned the fault.
const LAUNCHES_UNTIL_NOTICED: usize = 511;
const GLOBAL: u32 = 0;
const RELAXED: u32 = 2;

pub enum Step {
    Done,
    Blocked,
    Fault(i32),
}

type Work = Arc<dyn Fn() -> Step + Send + Sync>;

#[derive(Default)]
struct Stream {
    id: Handle,
    device: usize,
    is_blocking: bool,
    queue: VecDeque<Work>,
    capture: Option<Capture>,
}

struct Capture {
    mode: u32,
    thread: ThreadId,
    work: Vec<Work>,
    is_broken: bool,
}

#[derive(Default)]
pub struct Streams {
    /// A device's null stream is kept under its context's handle.
    all: BTreeMap<Handle, Stream>,
    events: BTreeMap<Handle, (usize, Arc<AtomicBool>)>,
    graphs: Vec<Vec<Work>>,
}

thread_local! {
    static CAPTURE_MODE: Cell<u32> = const { Cell::new(GLOBAL) };
}

impl Streams {
    fn break_captures(&mut self, is_hit: impl Fn(&Stream, &Capture) -> bool) -> Outcome {
        let mut outcome = Ok(());
        for stream in self.all.values_mut() {
            if stream.capture.as_ref().is_some_and(|capture| is_hit(stream, capture)) {
                stream.capture.as_mut().unwrap().is_broken = true;
                outcome = Err(900.into());
            }
        }
        outcome
    }

    pub fn forbid_during_capture(&mut self) -> Outcome {
        let is_mine = |capture: &Capture| capture.thread == std::thread::current().id();
        self.break_captures(|_, capture| {
            CAPTURE_MODE.get() != RELAXED && (capture.mode == GLOBAL || (capture.mode != RELAXED && is_mine(capture)))
        })
    }

    pub fn forget_all(&mut self, device: usize) {
        self.all.retain(|_, stream| stream.device != device);
    }
}

impl Gpu {
    pub fn run_what_can_run(&mut self) {
        // An event may let another stream go on, so go round until nothing moves.
        let mut has_moved = true;
        while std::mem::take(&mut has_moved) {
            for stream in self.streams.all.values_mut() {
                let fault = &mut self.devices[stream.device].fault;
                while let Some(work) = stream.queue.front().filter(|_| fault.is_none()) {
                    match work() {
                        Step::Done => has_moved |= stream.queue.pop_front().is_some(),
                        Step::Fault(code) => *fault = Some(code),
                        Step::Blocked => break,
                    }
                }
            }
        }
    }

    fn stream(&mut self, mut handle: Handle) -> Outcome<&mut Stream> {
        if handle <= 2 {
            let (device, id) = (device::current()?, self.new_handle());
            handle = device::context_of(device);
            self.streams.all.entry(handle).or_insert_with(|| Stream {
                id,
                device,
                is_blocking: true,
                ..Stream::default()
            });
        }
        self.healthy(self.streams.all.get(&handle).ok_or(INVALID_HANDLE)?.device)?;
        Ok(self.streams.all.get_mut(&handle).unwrap())
    }

    pub fn device_of(&mut self, stream: Handle) -> Outcome<usize> {
        Ok(self.stream(stream)?.device)
    }

    pub fn is_capturing(&mut self, stream: Handle) -> Outcome<bool> {
        Ok(self.stream(stream)?.capture.is_some())
    }

    pub fn enqueue(&mut self, stream: Handle, work: impl Fn() -> Step + Send + Sync + 'static) -> Outcome {
        let stream = self.stream(stream)?;
        match &mut stream.capture {
            Some(Capture { is_broken: true, .. }) => return Err(901.into()),
            Some(capture) => capture.work.push(Arc::new(work)),
            None => stream.queue.push_back(Arc::new(work)),
        }
        Ok(())
    }

    pub fn launch(&mut self, stream: Handle, work: impl Fn() -> Step + Send + Sync + 'static) -> Outcome {
        let ordinal = self.device_of(stream)?;
        let device = &mut self.devices[ordinal];
        device.launches_since_fault += usize::from(device.fault.is_some());
        device.has_surfaced |= device.launches_since_fault >= LAUNCHES_UNTIL_NOTICED;
        self.enqueue(stream, work)
    }

    /// The null stream also waits for every blocking one.
    fn is_idle(&mut self, handle: Handle) -> Outcome<bool> {
        let &mut Stream { id, device, .. } = self.stream(handle)?;
        let is_covered =
            |stream: &Stream| stream.id == id || (handle <= 2 && stream.is_blocking && stream.device == device);
        self.streams.break_captures(|stream, _| is_covered(stream))?;
        self.streams.forbid_during_capture()?;
        self.surface(device)?;
        Ok(self.streams.all.values().all(|stream| !is_covered(stream) || stream.queue.is_empty()))
    }

    pub fn finish(&mut self, stream: Handle) -> Outcome {
        if self.is_idle(stream)? { Ok(()) } else { Err(Refusal::Busy) }
    }

    fn event(&mut self, event: Handle) -> Outcome<(usize, Arc<AtomicBool>)> {
        let (device, is_done) = self.streams.events.get(&event).ok_or(INVALID_HANDLE)?.clone();
        Ok((self.healthy(device)?, is_done))
    }
}

fn done_when(condition: bool) -> Step {
    if condition { Step::Done } else { Step::Blocked }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuGraphInstantiateWithFlags(executable: *mut Handle, graph: Handle, _flags: u64) -> i32 {
    *executable = graph;
    0
}

entry_points! {
    fn cuStreamCreate(gpu, out: *mut Handle, flags: u32) {
        let device = gpu.healthy(device::current()?)?;
        *out = gpu.new_handle();
        gpu.streams.all.insert(*out, Stream { id: *out, device, is_blocking: flags == 0, ..Stream::default() });
    }
    fn cuStreamDestroy_v2(gpu, stream: Handle) {
        if gpu.stream(stream)?.queue.is_empty() { gpu.streams.all.remove(&stream); }
    }
    fn cuStreamGetCtx(gpu, stream: Handle, context: *mut Handle) { *context = device::context_of(gpu.device_of(stream)?) }
    fn cuStreamGetId(gpu, stream: Handle, out: *mut Handle) {
        *out = gpu.stream(stream)?.id;
        gpu.streams.break_captures(|stream, _| stream.id == *out)?;
    }
    fn cuStreamQuery(gpu, stream: Handle) { if !gpu.is_idle(stream)? { return Err(NOT_READY.into()) } }
    fn cuStreamSynchronize(gpu, stream: Handle) {
        gpu.finish(stream)?;
        gpu.memory.idle[gpu.device_of(stream)?] = 0;
    }
    fn cuCtxSynchronize(gpu) {
        let device = gpu.surface(device::current()?)?;
        gpu.streams.break_captures(|stream, _| stream.device == device)?;
        if gpu.streams.all.values().any(|stream| stream.device == device && !stream.queue.is_empty()) { return Err(Refusal::Busy) }
        gpu.memory.idle[device] = 0;
    }
    fn cuStreamWriteValue32_v2(gpu, stream: Handle, address: usize, value: u32, _flags: u32) {
        let is_mapped = gpu.memory.holds(address, 4);
        gpu.enqueue(stream, move || if is_mapped { AtomicU32::from_ptr(address as *mut u32).store(value, SeqCst); Step::Done } else { Step::Fault(700) })?;
    }
    fn cuStreamWaitValue32_v2(gpu, stream: Handle, address: usize, value: u32, _flags: u32) {
        gpu.enqueue(stream, move || done_when(AtomicU32::from_ptr(address as *mut u32).load(SeqCst) >= value))?;
    }
    fn cuLaunchHostFunc(gpu, stream: Handle, function: unsafe extern "C" fn(usize), data: usize) {
        let (start, is_done) = (Once::new(), Arc::new(AtomicBool::new(false)));
        gpu.enqueue(stream, move || {
            let finished = is_done.clone();
            start.call_once(|| drop(std::thread::spawn(move || { IN_HOST_CALLBACK.set(true); function(data); finished.store(true, SeqCst) })));
            done_when(is_done.load(SeqCst))
        })?;
    }

    fn cuEventCreate(gpu, out: *mut Handle, _flags: u32) {
        let device = gpu.healthy(device::current()?)?;
        *out = gpu.new_handle();
        gpu.streams.events.insert(*out, (device, Arc::new(AtomicBool::new(true))));
    }
    fn cuEventDestroy_v2(gpu, event: Handle) { gpu.event(event)?; gpu.streams.events.remove(&event); }
    fn cuEventRecord(gpu, event: Handle, stream: Handle) {
        let (device, is_done) = (gpu.event(event)?.0, Arc::new(AtomicBool::new(false)));
        gpu.streams.events.insert(event, (device, is_done.clone()));
        gpu.enqueue(stream, move || { is_done.store(true, SeqCst); Step::Done })?;
    }
    fn cuStreamWaitEvent(gpu, stream: Handle, event: Handle, _flags: u32) {
        let (_, is_done) = gpu.event(event)?;
        gpu.enqueue(stream, move || done_when(is_done.load(SeqCst)))?;
    }
    fn cuEventSynchronize(gpu, event: Handle) {
        let (device, is_done) = gpu.event(event)?;
        if !is_done.load(SeqCst) { gpu.surface(device)?; return Err(Refusal::Busy) }
    }

    fn cuThreadExchangeStreamCaptureMode(_, mode: *mut u32) { *mode = CAPTURE_MODE.replace(*mode) }
    fn cuStreamBeginCapture_v2(gpu, stream: Handle, mode: u32) {
        gpu.stream(stream)?.capture = Some(Capture { mode, thread: std::thread::current().id(), work: Vec::new(), is_broken: false });
    }
    fn cuStreamIsCapturing(gpu, stream: Handle, status: *mut u32) {
        let device = gpu.device_of(stream)?;
        if stream <= 2 && gpu.streams.all.values().any(|other| other.device == device && other.is_blocking && other.capture.is_some()) { return Err(906.into()) }
        *status = gpu.stream(stream)?.capture.as_ref().map_or(0, |capture| 1 + u32::from(capture.is_broken));
    }
    fn cuStreamEndCapture(gpu, stream: Handle, graph: *mut Handle) {
        let capture = gpu.stream(stream)?.capture.take().ok_or(401)?;
        if capture.is_broken { return Err(901.into()) }
        gpu.streams.graphs.push(capture.work);
        *graph = gpu.streams.graphs.len();
    }
    fn cuGraphGetNodes(gpu, graph: Handle, _nodes: usize, count: *mut usize) { *count = gpu.streams.graphs[graph - 1].len() }
    fn cuGraphLaunch(gpu, graph: Handle, stream: Handle) {
        let work = gpu.streams.graphs[graph - 1].clone();
        gpu.stream(stream)?.queue.extend(work);
    }
}
