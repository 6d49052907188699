//! `gpu_kernel!`, and a launch whose arguments do not fit its kernel.

use crate::fixtures::{assert_invalid, reported, silent, with_reports, Gpu, INVALID, ONE_THREAD, TOO_WIDE};
use gpucheck::cudarc::driver::sys::{CUfunction, CUstream};
use gpucheck::cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DriverError, PushKernelArg};
use gpucheck::{gpu_checked, gpu_kernel, mem, ErrorKind, Result};

pub fn run(gpu: &Gpu) -> Result<()> {
    unsafe {
        forms(gpu)?;
        refusals(gpu);
    }
    // Older drivers do not tell a kernel's parameters.
    if gpucheck::probe()?.cuda_version() >= (12, 4) {
        unsafe { wrong_arguments(gpu) }?;
        wrong_arguments_in_a_builder(gpu)?;
    }
    Ok(())
}

unsafe fn forms(gpu: &Gpu) -> Result<()> {
    let (store, raw_store): (_, CUfunction) = (&gpu.store, gpu.store.cu_function());
    let (stream, raw_stream): (&CudaStream, CUstream) = (&gpu.stream, gpu.stream.cu_stream());
    let stores = |value: u32, launched: Result<()>| launched.map(|()| assert_eq!(gpu.read_word().unwrap(), value));
    stores(1, gpu_kernel!(store<<<1, 1>>>(gpu.word, 1u32)))?;
    stores(2, gpu_kernel!(store<<<1usize, 1u64, 0>>>(gpu.word, 2u32)))?;
    stores(3, gpu_kernel!(store<<<(1, 1), (1, 1, 1), 0, stream>>>(gpu.word, 3u32)))?;
    stores(4, gpu_kernel!(raw_store<<<1, 1, 0, raw_stream>>>(gpu.word as *mut u32, 4u32)))?;
    stores(5, gpu_kernel!(raw_store<<<1, 1, 0, 0>>>(gpu.word, 5u32)))?;

    let (saxpy, n) = (&gpu.saxpy, 1000usize);
    let (x, mut y) = (mem::to_device(&gpu.stream, &vec![1f32; n])?, mem::alloc_zeros::<f32>(&gpu.stream, n)?);
    let (x_start, y_start) = (x.device_ptr(stream).0 as *const f32, y.device_ptr_mut(stream).0 as *mut f32);
    gpu_kernel!(saxpy<<<n.div_ceil(256), 256, 0, stream>>>(2f32, x_start, y_start, n))?;
    assert_eq!(mem::to_host(&gpu.stream, &y)?, vec![2.0; n]);
    Ok(())
}

unsafe fn refusals(gpu: &Gpu) {
    let store = &gpu.store;
    assert_invalid(gpu_kernel!(store<<<1, TOO_WIDE>>>(gpu.word, 0u32)));
    for grid in [-1i64, 1 << 32] {
        assert_eq!(gpu_kernel!(store<<<grid, 1>>>(gpu.word, 0u32)).unwrap_err().kind(), ErrorKind::SizeOverflow);
    }
}

unsafe fn wrong_arguments(gpu: &Gpu) -> Result<()> {
    let store = &gpu.store;
    gpu_kernel!(store<<<1, 1>>>(gpu.word, 6usize))?;
    for refused in [
        gpu_kernel!(store<<<1, 1>>>(gpu.word)),
        gpu_kernel!(store<<<1, 1>>>(gpu.word, 7u32, 7u32)),
        gpu_kernel!(store<<<1, 1>>>(gpu.word, 7u8)),
        gpu_kernel!(store<<<1, 1>>>(gpu.word, 7.0)),
        gpu_kernel!(store<<<1, 1>>>(gpu.word, usize::MAX)),
    ] {
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::KernelArguments);
    }
    assert_eq!(gpu.read_word()?, 6, "a wider integer passes while it fits, and nothing else was launched");
    Ok(())
}

#[gpu_checked]
fn wrong_arguments_in_a_builder(gpu: &Gpu) -> Result<()> {
    fn too_few(gpu: &Gpu) -> Result<()> {
        unsafe { gpu.stream.launch_builder(&gpu.store).arg(&gpu.word).launch(ONE_THREAD) }?;
        Ok(())
    }
    fn too_few_with_cudarcs_error(gpu: &Gpu) -> Result<(), DriverError> {
        unsafe { gpu.stream.launch_builder(&gpu.store).arg(&gpu.word).launch(ONE_THREAD) }?;
        Ok(())
    }
    fn too_many(gpu: &Gpu) -> Result<()> {
        unsafe { gpu.stream.launch_builder(&gpu.store).arg(&gpu.word).arg(&8u32).arg(&9u32).launch(ONE_THREAD) }?;
        Ok(())
    }
    fn wider(gpu: &Gpu) -> Result<()> {
        unsafe { gpu.stream.launch_builder(&gpu.store).arg(&gpu.word).arg(&10usize).launch(ONE_THREAD) }?;
        Ok(())
    }
    fn other_float(gpu: &Gpu) -> Result<()> {
        let mut builder = gpu.stream.launch_builder(&gpu.saxpy);
        builder.arg(&2.0).arg(&gpu.word).arg(&gpu.word).arg(&0usize);
        unsafe { builder.launch(ONE_THREAD) }?;
        Ok(())
    }
    assert_eq!(silent(|| too_few(gpu)).unwrap_err().kind(), ErrorKind::KernelArguments);
    assert_eq!(reported(1, || too_few_with_cudarcs_error(gpu)), Err(DriverError(INVALID)));

    let (launched, reports) = with_reports(|| too_many(gpu).and_then(|()| too_many(gpu)));
    launched?;
    assert_eq!((reports.len(), reports[0].kind(), gpu.read_word()?), (1, ErrorKind::KernelArguments, 8));

    silent(|| wider(gpu))?;
    assert_eq!(gpu.read_word()?, 10);
    assert_eq!(silent(|| other_float(gpu)).unwrap_err().kind(), ErrorKind::KernelArguments);
    Ok(())
}
