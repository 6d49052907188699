// Each gives the one error that it gives without the attribute, on the same token.
use gpucheck::cudarc::driver::{CudaStream, sys};

struct Other;
struct OtherError;

impl Other {
    fn synchronize(&self) -> Result<(), OtherError> {
        Ok(())
    }
}

#[gpucheck::gpu_checked]
fn mistakes(stream: &CudaStream, other: Other) -> gpucheck::Result<()> {
    unsafe { sys::cuMemAlloc_v2(&mut 0, "many") };
    unsafe { sys::cuMisspelt() };
    stream.synchronise()?;
    other.synchronize()?;
    Ok(())
}

fn main() {}
