#![deny(warnings)]
#![allow(non_snake_case)]

fn nvtxRangePop() -> i32 {
    -1
}
fn cudnnGetVersion() -> usize {
    9
}
fn cudaMyLauncher() {}
fn cudaDescribe() -> &'static str {
    "stored, so not lost"
}

#[gpucheck::gpu_checked]
fn main() {
    nvtxRangePop();
    cudnnGetVersion();
    cudaMyLauncher();
    assert!(!cudaDescribe().is_empty());
    gpucheck::unchecked!(cudaDescribe());
    assert!(gpucheck::last_error().is_none());
}
