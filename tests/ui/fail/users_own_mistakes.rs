// Each gives the one error that it gives without the attribute, on the same token.
use gpucheck::cudarc::driver::{CudaFunction, CudaStream, LaunchConfig, PushKernelArg, sys};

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

#[gpucheck::gpu_checked]
fn by_value(stream: &CudaStream, kernel: &CudaFunction, config: LaunchConfig) -> gpucheck::Result<()> {
    unsafe { stream.launch_builder(kernel).arg(1u32).launch(config) }?;
    let mut builder = stream.launch_builder(kernel);
    builder.arg(2u32);
    Ok(())
}

fn main() {}
