//! `launch::config_for`, and checked launches: through a builder, raw, and into a graph.

use crate::fixtures::{assert_invalid, Gpu, ONE_THREAD, TOO_WIDE};
use gpucheck::cudarc::driver::sys::{self, CUgraphInstantiate_flags, CUstreamCaptureMode};
use gpucheck::cudarc::driver::{LaunchConfig, PushKernelArg};
use gpucheck::{gpu_check, gpu_checked, launch, mem, ErrorKind, Result};
use std::ffi::c_void;
use std::ptr::null_mut;

pub fn run(gpu: &Gpu) -> Result<()> {
    shapes()?;
    for len in [0, 1000] {
        assert_eq!(tripled(gpu, &vec![1.5; len])?, vec![4.5; len]);
    }

    assert_invalid(store_raw(gpu, TOO_WIDE, 1));
    store_raw(gpu, 1, 2)?;
    assert_eq!(gpu.read_word()?, 2);
    captured(gpu)
}

fn shapes() -> Result<()> {
    let config_for: fn(usize, u32) -> Result<Option<LaunchConfig>> = launch::config_for;
    let config = config_for(1000, 256)?.unwrap();
    assert_eq!((config.grid_dim, config.block_dim, config.shared_mem_bytes), ((4, 1, 1), (256, 1, 1), 0));
    assert!(config_for(0, 256)?.is_none());
    assert!(config_for(1, 0).is_err());

    let (error, line) = (launch::config_for(1 << 31, 1).unwrap_err(), line!());
    assert_eq!((error.kind(), error.code(), error.location().line()), (ErrorKind::SizeOverflow, None, line));
    Ok(())
}

#[gpu_checked]
fn tripled(gpu: &Gpu, data: &[f32]) -> Result<Vec<f32>> {
    let (x, mut y, len) = (mem::to_device(&gpu.stream, data)?, mem::to_device(&gpu.stream, data)?, data.len());
    if let Some(config) = launch::config_for(len, 256)? {
        let mut builder = gpu.stream.launch_builder(&gpu.saxpy);
        builder.arg(&2f32).arg(&x).arg(&mut y).arg(&len);
        assert_invalid(gpu_check!(unsafe { builder.launch(LaunchConfig { block_dim: (TOO_WIDE, 1, 1), ..config }) }));
        unsafe { builder.launch(config) }?;
    }
    mem::to_host(&gpu.stream, &y)
}

#[gpu_checked]
fn store_raw(gpu: &Gpu, block: u32, mut value: u32) -> Result<()> {
    let (kernel, stream, mut target) = (gpu.store.cu_function(), gpu.stream.cu_stream(), gpu.word);
    let mut arguments: [*mut c_void; 2] = [(&raw mut target).cast(), (&raw mut value).cast()];
    unsafe {
        sys::cuLaunchKernel(kernel, 1, 1, 1, block, 1, 1, 0, stream, arguments.as_mut_ptr(), null_mut());
        sys::cuStreamSynchronize(stream);
    }
    Ok(())
}

/// No feature breaks a capture, or runs what goes into it.
#[gpu_checked]
fn captured(gpu: &Gpu) -> Result<()> {
    let (buffer, before) = (mem::alloc_zeros::<u32>(&gpu.stream, 1)?, gpu.read_word()?);
    let value = before + 1;

    gpu.stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    unsafe { gpu.stream.launch_builder(&gpu.store).arg(&gpu.word).arg(&value).launch(ONE_THREAD) }?;
    assert!(mem::to_host(&gpu.stream, &buffer).is_err(), "a copy into a `Vec` is refused during a capture");
    let graph = gpu.stream.end_capture(CUgraphInstantiate_flags(0))?.unwrap();
    assert_eq!(gpu.read_word()?, before);

    gpu_check!(graph.launch(), stream = gpu.stream)?;
    assert_eq!(gpu.read_word()?, value);
    Ok(())
}
