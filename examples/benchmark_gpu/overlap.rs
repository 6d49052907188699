//! Whether two `Pinned` buffers hide an upload behind a kernel, as in `examples/memory.rs`.

use crate::timing::{Way, compare};
use gpucheck::cudarc::driver::{CudaFunction, CudaSlice, CudaStream, PushKernelArg};
use gpucheck::{Result, gpu_checked, launch, mem};
use std::cell::RefCell;
use std::sync::Arc;
use support::Gpu;

const LEN: usize = 4 << 20;
const BATCHES: usize = 16;
/// So many take about as long as one upload.
const KERNELS_PER_BATCH: usize = 28;

struct Pipeline {
    saxpy: CudaFunction,
    copies: Arc<CudaStream>,
    compute: Arc<CudaStream>,
    staging: [mem::Pinned<f32>; 2],
    inputs: [CudaSlice<f32>; 2],
    sum: CudaSlice<f32>,
}

#[gpu_checked]
impl Pipeline {
    fn new(gpu: &Gpu) -> Result<Self> {
        let (copies, compute) = (gpu.context.new_stream()?, gpu.stream.clone());
        Ok(Self {
            saxpy: gpu.kernel("saxpy"),
            staging: [mem::pinned(&copies, LEN)?, mem::pinned(&copies, LEN)?],
            inputs: [mem::alloc_zeros(&compute, LEN)?, mem::alloc_zeros(&compute, LEN)?],
            sum: mem::alloc_zeros(&compute, LEN)?,
            copies,
            compute,
        })
    }

    /// The host writes one element, so its wait for the buffer counts, and the speed of its own memory does not.
    fn upload(&mut self, side: usize) -> Result<()> {
        // SAFETY: there is no graph, and the slice goes nowhere.
        let staged = unsafe { self.staging[side].as_mut_slice() }?;
        staged[0] = 1.0;
        mem::copy(&self.copies, &self.staging[side], &mut self.inputs[side])
    }

    fn compute(&mut self, side: usize) -> Result<()> {
        let config = launch::config_for(LEN, 256)?.expect("there is work");
        for _ in 0..KERNELS_PER_BATCH {
            let mut builder = self.compute.launch_builder(&self.saxpy);
            builder.arg(&1f32).arg(&self.inputs[side]).arg(&mut self.sum).arg(&LEN);
            // SAFETY: both buffers have `LEN` elements.
            unsafe { builder.launch(config) }?;
        }
        Ok(())
    }

    fn upload_and_compute(&mut self, side: usize) -> Result<()> {
        self.upload(side)?;
        self.compute(side)
    }
}

pub fn run(gpu: &Gpu) {
    let pipeline = RefCell::new(Pipeline::new(gpu).unwrap());
    let batches = |sides: usize, step: fn(&mut Pipeline, usize) -> Result<()>| {
        for batch in 0..BATCHES {
            step(&mut pipeline.borrow_mut(), batch % sides).unwrap();
        }
    };
    let ways: [Way<'_>; 4] = [
        ("one buffer of each kind", &|| batches(1, Pipeline::upload_and_compute)),
        ("two of each", &|| batches(2, Pipeline::upload_and_compute)),
        ("the uploads alone", &|| batches(2, Pipeline::upload)),
        ("the kernels alone", &|| batches(2, Pipeline::compute)),
    ];
    compare(&format!("a batch of 16 MiB, with {KERNELS_PER_BATCH} kernels on it"), gpu, 1, BATCHES, &ways);
}
