//! Zero as an ordinary size, who holds the memory, and recovering from too little of it.

use gpucheck::cudarc::driver::{CudaContext, CudaSlice, CudaStream};
use gpucheck::{ErrorKind, Result, mem};
use std::sync::Arc;

/// Needs no special case for a rank that has no particles.
fn stage(stream: &Arc<CudaStream>, particles: &[f32]) -> Result<CudaSlice<f32>> {
    let mut staging = mem::pinned(stream, particles.len())?;
    staging.as_mut_slice()?.copy_from_slice(particles);
    mem::to_device(stream, &staging)
}

fn main() -> Result<()> {
    support::driver::load_for_example();
    let stream = CudaContext::new(0)?.default_stream();

    for particles in [&[][..], &[1.0, 2.0]] {
        let back = mem::to_host(&stream, &stage(&stream, particles)?)?;
        println!("{} elements came back as {back:?}", particles.len());
    }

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
