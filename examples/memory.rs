//! Zero as an ordinary size, an upload beside a kernel, who holds the memory, and recovering from too little of it.

use gpucheck::cudarc::driver::{CudaContext, CudaSlice, CudaStream, PushKernelArg};
use gpucheck::cudarc::nvrtc::Ptx;
use gpucheck::{ErrorKind, Result, gpu_checked, launch, mem};
use std::sync::Arc;

/// Needs no special case for a rank that has no particles.
fn stage(stream: &Arc<CudaStream>, particles: &[f32]) -> Result<CudaSlice<f32>> {
    let mut staging = mem::pinned(stream, particles.len())?;
    staging.copy_from_slice(particles)?;
    mem::to_device(stream, &staging)
}

/// A buffer's uses happen one after another. With two of each, one batch goes up while the kernel has the other.
#[gpu_checked]
fn sum_of_batches(context: &Arc<CudaContext>, batches: usize, len: usize) -> Result<Vec<f32>> {
    let saxpy = context.load_module(Ptx::from_src(support::PTX))?.load_function("saxpy")?;
    let (copies, compute) = (context.new_stream()?, context.new_stream()?);
    // The host waits for the stream that a buffer was made on, so these are made on the one that runs no kernel.
    let mut staging = [mem::pinned::<f32>(&copies, len)?, mem::pinned(&copies, len)?];
    let mut inputs = [mem::alloc_zeros::<f32>(&compute, len)?, mem::alloc_zeros(&compute, len)?];
    let mut sum = mem::alloc_zeros::<f32>(&compute, len)?;
    let Some(config) = launch::config_for(len, 256)? else { return Ok(Vec::new()) };
    for batch in 0..batches {
        let (staged, input) = (&mut staging[batch % 2], &mut inputs[batch % 2]);
        staged.copy_from_slice(&vec![batch as f32; len])?;
        mem::copy(&copies, staged, input)?;
        unsafe { compute.launch_builder(&saxpy).arg(&1f32).arg(&*input).arg(&mut sum).arg(&len).launch(config) }?;
    }
    mem::to_host(&compute, &sum)
}

fn main() -> Result<()> {
    support::driver::load_for_example();
    let stream = CudaContext::new(0)?.default_stream();

    for particles in [&[][..], &[1.0, 2.0]] {
        let back = mem::to_host(&stream, &stage(&stream, particles)?)?;
        println!("{} elements came back as {back:?}", particles.len());
    }

    let sum = sum_of_batches(stream.context(), 10, 1 << 16)?;
    println!("batches 0 to 9 add up to {}", sum[0]);

    let _weights = mem::alloc_zeros::<f32>(&stream, 32 << 20)?;
    let _layers = (0..12).map(|_| mem::alloc_zeros::<f32>(&stream, 4 << 20)).collect::<Result<Vec<_>>>()?;
    println!("\n{}", mem::usage(&stream)?);

    let mut batch = 1 << 42;
    if let Err(error) = mem::ensure_available(&stream, batch * size_of::<f32>()) {
        println!("\n{error}");
    }
    let activations = loop {
        match mem::alloc_zeros::<f32>(&stream, batch) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => batch >>= 16,
            other => break other?,
        }
    };
    println!("going on with a batch of {}", activations.len());
    Ok(())
}
