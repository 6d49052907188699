#![deny(warnings)]
#![allow(non_snake_case)]

enum OwnStatus {
    Success,
}

fn cuMemAlloc() -> OwnStatus {
    OwnStatus::Success
}

#[gpucheck::gpu_checked]
fn main() -> gpucheck::Result<()> {
    cuMemAlloc();
    Ok(())
}
