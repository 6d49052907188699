use gpucheck::{cudarc::driver::CudaContext, mem};

fn main() -> gpucheck::Result<()> {
    let stream = CudaContext::new(0)?.default_stream();
    mem::copy(&stream, &[1u8], &mut [2u8])
}
