//! Clean under these lints without the attribute, so it must be clean with it.

#![forbid(unused, non_fmt_panics, unreachable_code, deprecated, rust_2018_idioms, trivial_casts, unused_qualifications, unused_lifetimes)]
#![deny(clippy::pedantic, clippy::nursery, clippy::cargo_common_metadata, unreachable_pub, let_underscore_drop)]
#![deny(clippy::shadow_unrelated, clippy::absolute_paths, clippy::let_underscore_untyped, clippy::let_underscore_must_use)]
#![deny(clippy::multiple_unsafe_ops_per_block, clippy::empty_enum_variants_with_brackets, clippy::unwrap_used, clippy::panic)]
#![allow(clippy::missing_errors_doc, clippy::missing_panics_doc, clippy::missing_safety_doc, clippy::cargo_common_metadata)]

use gpucheck::cudarc::driver::{CudaFunction, CudaSlice, CudaStream, DriverError, LaunchConfig, PushKernelArg, sys};
use gpucheck::{Result, gpu_check, gpu_checked, gpu_expect, gpu_kernel, gpu_launch, gpu_try};
use std::process;
use std::sync::Arc;

#[forbid(unsafe_code)]
#[gpu_checked]
pub mod safe {
    use super::{Arc, CudaSlice, CudaStream, DriverError, Result, gpu_check, gpu_expect, gpu_try};

    pub fn tried(stream: &Arc<CudaStream>) -> Result<CudaSlice<f32>> {
        stream.fork()?.synchronize()?;
        Ok(stream.alloc_zeros(1)?)
    }

    pub fn tried_unit(stream: &CudaStream) -> Result<()> {
        Ok(stream.synchronize()?)
    }

    pub fn unit_arguments(stream: &CudaStream, done: &mut Vec<()>) -> Result<Box<()>> {
        done.push(stream.synchronize()?);
        Ok(Box::new(stream.synchronize()?))
    }

    pub fn returned(stream: &Arc<CudaStream>) -> Result<CudaSlice<f32>, DriverError> {
        stream.alloc_zeros(1)
    }

    pub fn opaque(stream: &Arc<CudaStream>) -> Result<impl Iterator<Item = u8>> {
        const LEN: usize = 4;
        let buffer = stream.alloc_zeros(LEN)?;
        Ok(stream.clone_dtoh(&buffer)?.into_iter())
    }

    pub fn explicit(stream: &CudaStream, step: u32) -> Result<bool> {
        gpu_try!(stream.synchronize(), "step {step}");
        gpu_expect!(stream.synchronize());
        Ok(gpu_check!(stream.synchronize()).is_ok())
    }
}

pub struct Owner(pub Vec<Arc<CudaStream>>, pub usize);

#[gpu_checked]
impl Drop for Owner {
    fn drop(&mut self) {
        self.0[self.1 % 2].synchronize().ok();
        gpu_check!(self.0[0].synchronize()).ok();
    }
}

#[gpu_checked]
pub static START: fn() = || unsafe {
    sys::cuInit(0);
};

const unsafe fn stencil(_: usize) {}

#[gpu_checked(allow(CUDA_ERROR_NOT_READY), launchers(stencil))]
pub unsafe fn raw(stream: sys::CUstream, pointer: unsafe fn(u8) -> sys::CUresult, len: usize) -> Result<u64> {
    let mut address = 0;
    unsafe { sys::cuMemAlloc_v2(&raw mut address, len) };
    unsafe { sys::cuMemsetD8Async(address, 0, len, stream) }.result()?;
    if unsafe { sys::cuStreamQuery(stream) } == sys::CUresult::CUDA_SUCCESS {
        unsafe { pointer(1) };
    }
    unsafe { stencil(len) };
    gpu_launch!(unsafe { stencil(len) }, stream = stream)?;
    Ok(address)
}

#[gpu_checked(no_sync)]
pub unsafe fn launches(stream: &CudaStream, kernel: &CudaFunction, buffer: &CudaSlice<f32>, len: usize) -> Result<()> {
    let mut builder = stream.launch_builder(kernel);
    builder.arg(buffer).arg(&len);
    unsafe { builder.launch(LaunchConfig::for_num_elems(1)) }?;
    unsafe { gpu_kernel!(kernel<<<len, (2, 2), 0, stream>>>(len, 1.5f32)) }
}

#[gpu_checked]
pub unsafe fn without_a_result(leave: bool) {
    unsafe { sys::cuInit(0) };
    assert!(unsafe { sys::cuInit(0) } == sys::CUresult::CUDA_SUCCESS || leave);
    if leave {
        process::exit(1);
    }
}
