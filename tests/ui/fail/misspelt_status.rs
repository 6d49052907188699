struct Poller;

#[gpucheck::gpu_checked(allow(CUDA_ERROR_NOT_REDY))]
impl Poller {
    fn first() {}
    fn second() {}
}

fn main() {}
