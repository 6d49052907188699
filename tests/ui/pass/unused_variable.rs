// It draws `unused_variables`, as it does without the attribute, and no other lint.
#![deny(warnings)]
#![allow(unused_variables)]

use gpucheck::cudarc::driver::{CudaStream, DriverError};

#[gpucheck::gpu_checked]
pub fn reserve(stream: &std::sync::Arc<CudaStream>) -> Result<(), DriverError> {
    let ballast = stream.alloc_zeros::<u8>(8)?;
    let converted = stream.alloc_zeros::<u8>(8).map_err(gpucheck::Error::from);
    Ok(())
}

fn main() {}
