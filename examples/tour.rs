//! Real work, then the three failures that everyone meets, each with its report.

use gpucheck::cudarc::driver::{CudaContext, CudaFunction, CudaSlice, CudaStream, PushKernelArg};
use gpucheck::cudarc::nvrtc::Ptx;
use gpucheck::{Result, gpu_checked, gpu_try, launch, mem};
use std::sync::Arc;

const LEN: usize = 1 << 20;

struct Solver {
    stream: Arc<CudaStream>,
    saxpy: CudaFunction,
    x: CudaSlice<f32>,
    y: CudaSlice<f32>,
}

#[gpu_checked]
impl Solver {
    fn new(x: &[f32]) -> Result<Self> {
        let context = CudaContext::new(0)?;
        let stream = context.default_stream();
        let saxpy = context.load_module(Ptx::from_src(support::PTX))?.load_function("saxpy")?;
        let x = mem::to_device(&stream, x)?;
        let y = mem::alloc_zeros(&stream, x.len())?;
        Ok(Self { stream, saxpy, x, y })
    }

    /// y += a x
    fn step(&mut self, a: f32, block: u32) -> Result<()> {
        let len = self.x.len();
        let Some(cfg) = launch::config_for(len, block)? else { return Ok(()) };
        let mut builder = self.stream.launch_builder(&self.saxpy);
        builder.arg(&a).arg(&self.x).arg(&mut self.y).arg(&len);
        unsafe { builder.launch(cfg) }?;
        Ok(())
    }

    /// The bug: `x` is not a device pointer.
    fn step_with_stale_pointer(&mut self) -> Result<()> {
        let mut builder = self.stream.launch_builder(&self.saxpy);
        builder.arg(&1f32).arg(&support::BAD_ADDRESS).arg(&mut self.y).arg(&LEN);
        unsafe { builder.launch(support::threads(256)) }?;
        Ok(())
    }

    fn wait(&self) -> Result<()> {
        self.stream.synchronize()?;
        Ok(())
    }
}

fn main() -> Result<()> {
    support::driver::load_for_example();
    let x: Vec<f32> = (0..LEN).map(|i| i as f32).collect();
    let mut solver = Solver::new(&x)?;

    println!("\n1. Real work");
    solver.step(2.0, 256)?;
    solver.step(0.5, 256)?;
    let y = mem::to_host(&solver.stream, &solver.y)?;
    let matching = y.iter().zip(&x).filter(|&(y, x)| *y == 2.5 * x).count();
    println!("{matching} of {LEN} results match the CPU");
    assert_eq!(matching, LEN);
    gpu_try!(solver.stream.synchronize());

    println!("\n2. Out of memory: a byte count passed as an element count");
    let bytes = (1 << 35) * size_of::<f64>();
    println!("{:?}", mem::alloc_zeros::<f64>(&solver.stream, bytes).unwrap_err());

    println!("\n3. A bad launch");
    println!("{:?}", solver.step(1.0, 2048).unwrap_err());

    println!("\n4. A kernel fault");
    solver.step(1.0, 256)?;
    println!("{:?}", solver.step_with_stale_pointer().and_then(|()| solver.wait()).unwrap_err());
    Ok(())
}
