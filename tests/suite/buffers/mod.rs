//! A buffer's uses happen one after another, on any stream, thread and context.

mod device;
mod graphs;
mod host_access;
mod programs;

use crate::common::*;
use gpucheck::cudarc::driver::{CudaGraph, CudaSlice, DevicePtr};
use gpucheck::cudarc::nvrtc::Ptx;
use std::time::{Duration, Instant};

const GLOBAL: sys::CUstreamCaptureMode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
/// Older releases of cudarc cannot say "no flags". This one has no bearing on memory.
const FLAGS: sys::CUgraphInstantiate_flags =
    sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;

/// Holds a stream for a moment, so that whatever does not wait for it is caught.
fn hold_briefly(stream: &CudaStream) {
    stream.context().bind_to_thread().unwrap();
    let flag = Flag::new();
    flag.hold(stream);
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(50));
        flag.raise();
    });
}

fn borrowed_stream(context: &Arc<CudaContext>, flags: u32) -> Arc<CudaStream> {
    let mut handle = null_mut();
    context.bind_to_thread().unwrap();
    assert_eq!(unsafe { sys::cuStreamCreate(&mut handle, flags) }, OK);
    unsafe { context.wrap_borrowed_stream(handle) }
}

/// On the stand-in it is on the second device.
fn other_context() -> Arc<CudaContext> {
    CudaContext::new_non_primary(usize::from(support::driver::is_stand_in()), 0).unwrap()
}

/// Each state of cudarc's in which it may record no event: a buffer's own stream, and its user's.
fn for_each_pair_of_streams(test: impl Fn(&str, &Arc<CudaStream>, &Arc<CudaStream>)) {
    let [context, second_handle] = [0, 0].map(|ordinal| CudaContext::new(ordinal).unwrap());
    test("per-thread", &context.per_thread_stream(), &context.per_thread_stream());
    test("default and per-thread", &context.per_thread_stream(), &context.default_stream());
    test("borrowed", &context.default_stream(), &borrowed_stream(&context, 1));
    test("second handle", &context.new_stream().unwrap(), &second_handle.default_stream());
    test("created", &context.new_stream().unwrap(), &context.new_stream().unwrap());
    let other = other_context();
    test("two default streams", &context.default_stream(), &other.default_stream());
    test("other context", &context.default_stream(), &other.new_stream().unwrap());
    test("two created streams", &context.new_stream().unwrap(), &other.new_stream().unwrap());
}

fn on_another_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join().unwrap())
}

fn ready(stream: &Arc<CudaStream>, data: &[u32]) -> CudaSlice<u32> {
    let buffer = mem::to_device(stream, data).unwrap();
    stream.synchronize().unwrap();
    buffer
}

fn capture(stream: &Arc<CudaStream>, work: impl FnOnce()) -> CudaGraph {
    stream.begin_capture(GLOBAL).unwrap();
    work();
    stream.end_capture(FLAGS).unwrap().unwrap()
}

fn address_of<T>(buffer: &mem::Pinned<T>) -> u64 {
    unsafe { buffer.as_slice() }.unwrap().as_ptr() as u64
}

/// Zero where nothing is allocated. No two allocations of a process have the same id.
fn buffer_id(address: u64) -> u64 {
    let (mut attribute, mut id) = (sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_BUFFER_ID, 0u64);
    gpu_expect!(unsafe { sys::cuPointerGetAttributes(1, &mut attribute, &mut (&raw mut id).cast(), address) });
    id
}

fn is_allocated(address: u64) -> bool {
    buffer_id(address) != 0
}

/// For what another thread does once a graph has gone.
#[track_caller]
fn eventually(what: &str, is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(30), "never: {what}");
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// Whether the stand-in holds what it held before. A few events wait to be swept, in each context that has no created
/// stream.
fn holds_no_more_than(before: Option<[usize; 3]>) -> bool {
    const UNSWEPT_EVENTS: usize = 64;
    let Some([allocations_before, events_before, streams_before]) = before else { return true };
    let [allocations, events, streams] = support::driver::objects_in_stand_in();
    allocations == allocations_before && streams == streams_before && events <= events_before + UNSWEPT_EVENTS
}
