//! The runtime API, and its last-error slot.

use crate::fixtures::{silent, Gpu, TOO_MUCH};
use gpucheck::cudarc::runtime::result;
use gpucheck::cudarc::runtime::sys::cudaError_t::{cudaErrorMemoryAllocation, cudaSuccess};
use gpucheck::cudarc::runtime::sys::cudaMemcpyKind::{cudaMemcpyDeviceToHost, cudaMemcpyHostToDevice};
use gpucheck::cudarc::runtime::sys::*;
use gpucheck::{gpu_check, gpu_checked, ErrorKind, Library, Result};
use std::ptr::null_mut;

pub fn run(gpu: &Gpu) -> Result<()> {
    assert_eq!(round_trip([1, 2, 3])?, [1, 2, 3]);

    let error = gpu_check!(unsafe { result::malloc_sync(TOO_MUCH) }).unwrap_err();
    assert_eq!((error.library(), error.kind()), (Some(Library::Runtime), ErrorKind::OutOfMemory));

    unsafe {
        get_against_peek()?;
        who_clears_the_slot()?;
    }
    gpu_check!(gpu.context.bind_to_thread())
}

#[gpu_checked]
fn round_trip(data: [u32; 3]) -> Result<[u32; 3]> {
    let (mut device, mut back, bytes) = (null_mut(), [0; 3], size_of_val(&data));
    unsafe {
        cudaSetDevice(0);
        cudaMalloc(&mut device, bytes);
        cudaMemcpy(device, data.as_ptr().cast(), bytes, cudaMemcpyHostToDevice);
        cudaDeviceSynchronize();
        cudaMemcpy(back.as_mut_ptr().cast(), device, bytes, cudaMemcpyDeviceToHost);
        cudaFree(device);
    }
    Ok(back)
}

unsafe fn get_against_peek() -> Result<()> {
    #[gpu_checked]
    unsafe fn asks(form: u8) -> Result<()> {
        gpucheck::unchecked!(cudaMalloc(&mut null_mut(), TOO_MUCH));
        match form {
            0 => {
                cudaGetLastError();
            }
            1 => {
                cudaPeekAtLastError();
            }
            _ => cudaGetLastError().result()?,
        }
        Ok(())
    }
    silent(|| asks(0))?;
    assert_eq!(cudaPeekAtLastError(), cudaSuccess);
    for form in [1, 2] {
        assert_eq!(asks(form).unwrap_err().kind(), ErrorKind::OutOfMemory);
        assert_eq!(cudaPeekAtLastError(), cudaSuccess);
    }
    Ok(())
}

unsafe fn who_clears_the_slot() -> Result<()> {
    #[gpu_checked(allow(cudaErrorMemoryAllocation))]
    unsafe fn allows() -> Result<()> {
        cudaMalloc(&mut null_mut(), TOO_MUCH);
        Ok(())
    }
    silent(|| allows())?;
    assert_eq!(cudaGetLastError(), cudaSuccess);

    #[gpu_checked]
    unsafe fn handles() -> bool {
        cudaMalloc(&mut null_mut(), TOO_MUCH) == cudaSuccess
    }
    assert!(!handles());
    assert_eq!(cudaGetLastError(), cudaErrorMemoryAllocation);
    Ok(())
}
