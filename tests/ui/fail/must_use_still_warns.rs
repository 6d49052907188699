#![deny(unused_must_use)]

unsafe fn remove_file() -> std::io::Result<()> {
    Ok(())
}

#[gpucheck::gpu_checked]
fn main() -> gpucheck::Result<()> {
    unsafe {
        remove_file();
        gpucheck::cudarc::driver::sys::cuInit(0).result();
    }
    Ok(())
}
