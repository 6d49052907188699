//! The runtime API, and its last-error slot.

use crate::fixtures::{silent, Gpu, TOO_MUCH};
use gpucheck::cudarc::runtime::result;
use gpucheck::cudarc::runtime::sys::cudaError_t::{cudaErrorMemoryAllocation, cudaSuccess};
use gpucheck::cudarc::runtime::sys::cudaMemcpyKind::{cudaMemcpyDeviceToHost, cudaMemcpyHostToDevice};
use gpucheck::cudarc::runtime::sys::*;
use gpucheck::{gpu_check, gpu_checked, gpu_kernel, ErrorKind, Library, Result};
use std::ptr::null_mut;

pub fn run(gpu: &Gpu) -> Result<()> {
    assert_eq!(round_trip([1, 2, 3])?, [1, 2, 3]);

    let error = gpu_check!(unsafe { result::malloc_sync(TOO_MUCH) }).unwrap_err();
    assert_eq!((error.library(), error.kind()), (Some(Library::Runtime), ErrorKind::OutOfMemory));

    unsafe {
        get_against_peek()?;
        who_clears_the_slot()?;
    }
    assert_eq!(through_a_runtime_kernel(gpu)?, 31);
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

/// `gpu_kernel!` takes the runtime's own kernel, sizes and stream.
#[gpu_checked]
fn through_a_runtime_kernel(gpu: &Gpu) -> Result<u32> {
    let (kernel, one) = (gpu.store.cu_function() as cudaFunction_t, dim3 { x: 1, y: 1, z: 1 });
    let mut stream: cudaStream_t = null_mut();
    unsafe {
        cudaStreamCreate(&mut stream);
        gpu_kernel!(kernel<<<one, one, 0, stream>>>(gpu.word, 30u32))?;
        cudaStreamSynchronize(stream);
        let kernel = kernel as cudaKernel_t;
        gpu_kernel!(kernel<<<one, one, 0, stream>>>(gpu.word, 31u32))?;
        cudaStreamDestroy(stream);
    }
    gpu.read_word()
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
