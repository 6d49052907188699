//! What becomes of a fatal fault. Each public function is a scenario.

use crate::fixtures::{reported, silent, with_reports, Gpu, BAD_ADDRESS, OK, ONE_THREAD};
use crate::scenarios::PASSED;
use gpucheck::cudarc::driver::sys::{self, CUdeviceptr, CUresult, CUstream};
use gpucheck::cudarc::driver::PushKernelArg;
use gpucheck::{first_fault, gpu_check, gpu_checked, gpu_expect, mem, Error, ErrorKind, Result};
use std::process;
use std::ptr::null_mut;

#[track_caller]
fn assert_fault(error: &Error) {
    assert!(error.is_fatal());
    assert_eq!((error.kind(), error.code()), (ErrorKind::Fault, Some(700)));
}

/// Only `sync-check` gives a fault at its launch. Otherwise the next sync does.
#[track_caller]
fn fault_of(gpu: &Gpu, launched: Result<()>) -> Error {
    assert_eq!(launched.is_err(), cfg!(feature = "sync-check"));
    let error = launched.and_then(|()| gpu_check!(gpu.context.synchronize())).unwrap_err();
    assert_fault(&error);
    error
}

/// Faults the context where gpucheck cannot see it, and waits until the driver knows.
fn lose_context(gpu: &Gpu) {
    assert_eq!(unsafe { gpu.store_unseen(1, BAD_ADDRESS, 0, gpu.stream.cu_stream()) }, OK);
    assert!(gpu.stream.synchronize().is_err());
}

pub fn checked_launch(gpu: &Gpu) {
    #[gpu_checked]
    fn faults(gpu: &Gpu, line: &mut u32) -> Result<()> {
        let mut builder = gpu.stream.launch_builder(&gpu.store);
        builder.arg(&BAD_ADDRESS).arg(&0u32);
        *line = line!() + 1;
        unsafe { builder.launch(ONE_THREAD) }?;
        Ok(())
    }
    let mut line = 0;
    let error = fault_of(gpu, faults(gpu, &mut line));
    if cfg!(feature = "sync-check") {
        assert_eq!(error.location().line(), line);
    }

    // Every later call fails too, and the first fault stays the first, on any thread.
    assert_fault(&gpu_check!(gpu.stream.synchronize()).unwrap_err());
    assert_fault(&mem::alloc_zeros::<u8>(&gpu.stream, 1).unwrap_err());
    let first: Option<Error> = std::thread::spawn(first_fault).join().unwrap();
    assert_eq!(first.unwrap().location(), error.location());
}

/// The word `launch` makes a launch of the user's own unsafe function.
pub fn own_launch(gpu: &Gpu) {
    unsafe fn launch_x(gpu: &Gpu, stream: CUstream) -> CUresult {
        gpu.store_unseen(1, BAD_ADDRESS, 0, stream)
    }
    #[gpu_checked]
    fn faults(gpu: &Gpu) -> Result<()> {
        unsafe { launch_x(gpu, null_mut()) };
        Ok(())
    }
    fault_of(gpu, faults(gpu));
}

pub fn no_sync(gpu: &Gpu) {
    #[gpu_checked(no_sync)]
    fn faults(gpu: &Gpu) -> Result<()> {
        unsafe { gpu.stream.launch_builder(&gpu.store).arg(&BAD_ADDRESS).arg(&0u32).launch(ONE_THREAD) }?;
        Ok(())
    }
    faults(gpu).expect("nothing waits for the launch, in any build");
    assert_fault(&gpu_check!(gpu.stream.synchronize()).unwrap_err());
}

/// The first fault is reported even where the code handles it.
pub fn handled(gpu: &Gpu) {
    #[gpu_checked]
    fn is_healthy(gpu: &Gpu) -> bool {
        let status = unsafe { sys::cuStreamSynchronize(gpu.stream.cu_stream()) };
        status == OK
    }
    lose_context(gpu);
    let (was_healthy, reports) = with_reports(|| is_healthy(gpu));
    assert!(!was_healthy && reports.len() == 1);
    assert_fault(&reports[0]);
    assert!(!silent(|| is_healthy(gpu)));
}

/// A release that is the first checked call to meet a fault stops its function. A destructor never does.
pub fn release(gpu: &Gpu) {
    #[gpu_checked]
    fn clean_up(pointer: CUdeviceptr) -> Result<()> {
        unsafe { sys::cuMemFree_v2(pointer) };
        Ok(())
    }
    struct Guard;
    #[gpu_checked]
    impl Drop for Guard {
        fn drop(&mut self) {
            unsafe { sys::cuCtxSynchronize() };
        }
    }
    lose_context(gpu);
    assert_fault(&clean_up(gpu.word).unwrap_err());
    reported(1, || drop(Guard));
}

/// A dropped `cudaGetLastError` only clears, unless the fault is fatal.
#[cfg(feature = "runtime-is-on")]
pub fn get_last_error(gpu: &Gpu) {
    use gpucheck::cudarc::runtime::sys::{cudaDeviceSynchronize, cudaGetLastError};

    #[gpu_checked]
    fn clear() -> Result<()> {
        unsafe { cudaGetLastError() };
        Ok(())
    }
    // The first call starts the runtime while the context is good. The second puts the fault in its slot.
    unsafe { cudaDeviceSynchronize() };
    lose_context(gpu);
    unsafe { cudaDeviceSynchronize() };
    assert_fault(&clear().unwrap_err());
}

pub fn exiting_handler(gpu: &Gpu) {
    gpucheck::set_fatal_handler(|error| {
        assert_fault(error);
        process::exit(PASSED)
    });
    lose_context(gpu);
    gpu_expect!(gpu.stream.synchronize());
    unreachable!("the handler exits");
}

/// A health check hears of a fault that no checked call has met.
pub fn unchecked(gpu: &Gpu) {
    lose_context(gpu);
    // Only the driver's log tells of it, which older drivers lack.
    if gpucheck::probe().unwrap().cuda_version() >= (12, 9) {
        assert_fault(&first_fault().unwrap());
    }
}

/// Once a fault has been returned, a release that meets it lets the cleanup go on.
pub fn known_to_a_release(gpu: &Gpu) {
    #[gpu_checked]
    fn clean_up(pointer: CUdeviceptr) -> Result<()> {
        unsafe { sys::cuMemFree_v2(pointer) };
        Ok(())
    }
    lose_context(gpu);
    assert_fault(&gpu_check!(gpu.stream.synchronize()).unwrap_err());
    reported(1, || clean_up(gpu.word)).unwrap();
}
