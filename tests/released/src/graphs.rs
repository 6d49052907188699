//! The memory helpers in a graph.

use crate::fixtures::Gpu;
use gpucheck::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use gpucheck::cudarc::driver::{CudaContext, CudaGraph, CudaStream};
use gpucheck::{gpu_checked, mem, Result};
use std::sync::Arc;

#[gpu_checked]
fn capture(stream: &Arc<CudaStream>, work: impl FnOnce() -> Result<()>) -> Result<CudaGraph> {
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    work()?;
    Ok(stream.end_capture(CUgraphInstantiate_flags(0))?.unwrap())
}

#[gpu_checked]
pub fn run(gpu: &Gpu) -> Result<()> {
    // With a created stream in their `CudaContext`, cudarc's buffers would break the capture.
    let stream = &CudaContext::new(gpu.context.ordinal())?.per_thread_stream();
    let mut device = mem::alloc_zeros::<u32>(stream, 2)?;

    let mut data = vec![1; 2];
    let graph = capture(stream, || mem::copy(stream, &data, &mut device))?;
    data.fill(2);
    graph.launch()?;
    assert_eq!(mem::to_host(stream, &device)?, [1; 2], "a replay uploads what the `Vec` held at the capture");

    let mut pinned = mem::pinned::<u32>(stream, 2)?;
    let of_the_buffer = capture(stream, || mem::copy(stream, &pinned, &mut device))?;
    let of_a_part = capture(stream, || mem::copy(stream, &unsafe { pinned.slice(1..) }, &mut device.slice_mut(1..)))?;
    for (graph, value, expected) in [(&of_the_buffer, 3, [3, 3]), (&of_a_part, 4, [3, 4])] {
        pinned.copy_from_slice(&[value; 2])?;
        graph.launch()?;
        assert_eq!(mem::to_host(stream, &device)?, expected, "a `Pinned` gives each replay new data");
    }

    drop(pinned);
    of_the_buffer.launch()?;
    assert_eq!(mem::to_host(stream, &device)?, [4; 2], "a graph outlives its buffer");
    Ok(())
}
