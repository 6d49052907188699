use gpucheck::cudarc::driver::sys::cuInit;

#[gpucheck::gpu_checked]
fn main() {
    gpucheck::gpu_expect!(cuInit(0));
    cuInit(0);
}
