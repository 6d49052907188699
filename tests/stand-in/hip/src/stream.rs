//! Streams, captures and launches. Work runs once something waits for it or polls it.
//!
//! A kernel's handle points to its name. One whose name has `stray` in it faults.

use crate::device::CURRENT;
use crate::{NOT_READY, State, Status, entry_points, give, state};
use std::cell::Cell;
use std::ffi::{CStr, c_char};

const INVALID_CONFIGURATION: i32 = 9;
const INVALID_HANDLE: i32 = 400;

/// An illegal address, unless `GPUCHECK_STAND_IN` is `fault=` and another code.
fn fault_code() -> i32 {
    let options = std::env::var("GPUCHECK_STAND_IN").unwrap_or_default();
    options.strip_prefix("fault=").map_or(700, |code| code.parse().unwrap())
}

const CAPTURE_UNSUPPORTED: i32 = 900;
const CAPTURE_INVALIDATED: i32 = 901;
const CAPTURE_IMPLICIT: i32 = 906;
const RELAXED: u32 = 2;

#[derive(Default)]
pub struct Stream {
    device: i32,
    /// For each kernel, whether it faults.
    queue: Vec<bool>,
    capture: Option<Capture>,
}

#[derive(Clone, Copy)]
struct Capture {
    id: u64,
    is_broken: bool,
}

thread_local! {
    static CAPTURE_MODE: Cell<u32> = const { Cell::new(0) };
}

impl State {
    fn stream(&mut self, handle: usize) -> Result<&mut Stream, i32> {
        match handle {
            0 => {
                let device = CURRENT.get();
                Ok(self.streams.entry(device as usize).or_insert(Stream { device, ..Stream::default() }))
            }
            _ => self.streams.get_mut(&handle).ok_or(INVALID_HANDLE),
        }
    }

    pub fn is_capturing(&mut self, handle: usize) -> Result<bool, i32> {
        Ok(self.stream(handle)?.capture.is_some())
    }

    fn captures(&mut self) -> impl Iterator<Item = &mut Capture> {
        self.streams.values_mut().filter_map(|stream| stream.capture.as_mut())
    }

    /// All captures here are global.
    pub fn forbid_while_capturing(&mut self) -> Status {
        if CAPTURE_MODE.get() == RELAXED || self.captures().next().is_none() {
            return Ok(());
        }
        self.captures().for_each(|capture| capture.is_broken = true);
        Err(CAPTURE_UNSUPPORTED)
    }

    /// Runs the stream's work, or for the null stream the whole device's. Says whether there was any.
    fn run(&mut self, handle: usize) -> Result<bool, i32> {
        self.waits += 1;
        self.forbid_while_capturing()?;
        if let Some(capture) = &mut self.stream(handle)?.capture {
            capture.is_broken = true;
            return Err(CAPTURE_UNSUPPORTED);
        }
        let is_meant = |own: usize, stream: &Stream| own == handle || (handle == 0 && stream.device == CURRENT.get());
        let streams = self.streams.iter_mut().filter(|(own, stream)| is_meant(**own, stream));
        let work: Vec<bool> = streams.flat_map(|(_, stream)| stream.queue.drain(..)).collect();
        self.fault = work.contains(&true).then(fault_code);
        Ok(!work.is_empty())
    }

    pub fn wait_for(&mut self, handle: usize) -> Status {
        self.run(handle)?;
        self.fault.map_or(Ok(()), Err)
    }
}

entry_points! {
    state:
    fn hipStreamCreate(place: *mut usize) {
        let handle = state.next_serial() as usize * 4096;
        state.streams.insert(handle, Stream { device: CURRENT.get(), ..Stream::default() });
        give(place, handle)
    }

    fn hipStreamGetFlags(stream: usize, flags: *mut u32) {
        state.stream(stream).and_then(|_| give(flags, 0))
    }

    fn hipStreamSynchronize(stream: usize) {
        state.wait_for(stream)
    }

    fn hipDeviceSynchronize() {
        state.wait_for(0)
    }

    fn hipStreamQuery(stream: usize) {
        if state.run(stream)? { Err(NOT_READY) } else { Ok(()) }
    }

    fn hipModuleLaunchKernel(
        kernel: *const c_char, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: usize, arguments: usize, extra: usize
    ) {
        if !(1..=1024).contains(&(block_x * block_y * block_z)) {
            return Err(INVALID_CONFIGURATION);
        }
        let stream = state.stream(stream)?;
        if stream.capture.is_none() {
            stream.queue.push(CStr::from_ptr(kernel).to_string_lossy().contains("stray"));
        }
        Ok(())
    }

    fn hipThreadExchangeStreamCaptureMode(mode: *mut u32) {
        give(mode, CAPTURE_MODE.replace(*mode))
    }

    fn hipStreamBeginCapture(stream: usize, mode: u32) {
        let id = state.next_serial();
        state.stream(stream)?.capture = Some(Capture { id, is_broken: false });
        Ok(())
    }

    fn hipStreamEndCapture(stream: usize, graph: *mut u64) {
        let capture = state.stream(stream)?.capture.take().filter(|capture| !capture.is_broken);
        give(graph, capture.ok_or(CAPTURE_INVALIDATED)?.id)
    }

    fn hipStreamIsCapturing(stream: usize, status: *mut u32) {
        if stream == 0 && state.captures().next().is_some() {
            return Err(CAPTURE_IMPLICIT);
        }
        give(status, state.stream(stream)?.capture.map_or(0, |capture| 1 + u32::from(capture.is_broken)))
    }

    fn hipStreamGetCaptureInfo_v2(stream: usize, status: *mut u32, id: *mut u64, graph: *mut u64, nodes: usize, count: usize) {
        let Some(capture) = state.stream(stream)?.capture else { return give(status, 0) };
        give(status, 1 + u32::from(capture.is_broken)).and(give(id, capture.id)).and(give(graph, capture.id))
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetStreamDeviceId(stream: usize) -> i32 {
    state().stream(stream).map_or(-1, |stream| stream.device)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipKernelNameRef(kernel: *const c_char) -> *const c_char {
    kernel
}
