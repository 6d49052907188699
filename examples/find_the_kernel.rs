//! One bug under the three builds:
//!
//!     cargo run --example find_the_kernel
//!     cargo run --example find_the_kernel --features breadcrumbs
//!     cargo run --example find_the_kernel --features sync-check

use gpucheck::cudarc::driver::PushKernelArg;
use gpucheck::{Result, gpu_checked, mem};
use support::{BAD_ADDRESS, Gpu, ONE_THREAD, threads};

#[gpu_checked]
fn simulate(gpu: &Gpu) -> Result<Vec<f32>> {
    let (stream, saxpy, len) = (&gpu.stream, gpu.kernel("saxpy"), 256usize);
    let (velocity, mut position) = (mem::to_device(stream, &vec![1f32; len])?, mem::alloc_zeros::<f32>(stream, len)?);
    for step in 0..100u32 {
        let mut advance = stream.launch_builder(&saxpy);
        advance.arg(&0.1f32).arg(&velocity).arg(&mut position).arg(&len);
        unsafe { advance.launch(threads(256)) }?;

        let counter = if step == 60 { BAD_ADDRESS } else { gpu.good_address };
        let mut record_step = stream.launch_builder(&gpu.store);
        record_step.arg(&counter).arg(&step);
        unsafe { record_step.launch(ONE_THREAD) }?; // @bug
    }
    mem::to_host(stream, &position)
}

fn main() {
    support::driver::load_for_example();
    println!("{:?}", simulate(&Gpu::open()).expect_err("step 60 stores to a bad address"));
}
