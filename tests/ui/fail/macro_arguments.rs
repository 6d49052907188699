use gpucheck::gpu_expect;

fn main() {
    gpu_expect!();
    gpu_expect!(unsafe { cuInit(0) }, straem = 0);
    gpu_expect!(unsafe { cuInit(0) }, stream = 0, stream = 1);
}
