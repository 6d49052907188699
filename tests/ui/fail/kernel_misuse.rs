use gpucheck::cudarc::driver::{CudaFunction, CudaSlice};
use gpucheck::{Result, gpu_kernel};

unsafe fn form(f: &CudaFunction) -> Result<()> {
    unsafe {
        gpu_kernel!(f(1))?;
        gpu_kernel!(f<<<1>>>())?;
        gpu_kernel!(f<<<1, 1, 0, 0, 0>>>())?;
        gpu_kernel!(f<<1, 1>>())?;
        gpu_kernel!(f<float><<<1, 1>>>())?;
        gpu_kernel!(f<<<1, 1>>>)
    }
}

unsafe fn types(f: &CudaFunction, buffer: CudaSlice<f32>, n: usize) -> Result<()> {
    unsafe {
        gpu_kernel!(f<<<1, 1>>>(&n))?;
        gpu_kernel!(f<<<1, 1>>>(buffer))?;
        gpu_kernel!("saxpy"<<<1, 1>>>())?;
        gpu_kernel!(f<<<1.5f32, 1>>>())?;
        gpu_kernel!(f<<<1, 1, f>>>())?;
        gpu_kernel!(f<<<1, 1, 0, n>>>())
    }
}

fn safe(f: &CudaFunction) -> Result<()> {
    gpu_kernel!(f<<<1, 1>>>())
}

fn main() {}
