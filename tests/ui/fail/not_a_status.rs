use gpucheck::{gpu_check, gpu_expect, gpu_launch, gpu_try};

fn launcher() {}

fn main() -> gpucheck::Result<()> {
    gpu_try!(launcher());
    let _ = gpu_check!("1".parse::<u8>());
    gpu_expect!(5u8);
    gpu_launch!(String::new())?;
    gpu_launch!(launcher(), stream = 3u8)
}
