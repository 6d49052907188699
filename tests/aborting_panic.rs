//! A build with `panic = "abort"`, in which no destructor runs behind a panic.

use support::driver;
use support::scratch::{self, succeed};

const PROGRAM: &str = r#"
use gpucheck::cudarc::driver::CudaContext;

#[gpucheck::gpu_checked]
fn main() {
    let stream = CudaContext::new(0).unwrap().default_stream();
    stream.alloc_zeros::<u8>(1 << 50).map_err(|_| "no room").unwrap();
}
"#;

#[test]
#[ignore = "builds a package; scripts/before-release runs it"]
fn a_report_that_waits_for_a_conversion_comes_out_before_the_abort() {
    let manifest = format!("{}\n[profile.dev]\npanic = \"abort\"", scratch::gpucheck_dependency());
    let package = scratch::package("aborting", "2024", &manifest, &[("main.rs", PROGRAM)]);
    succeed(scratch::cargo(&package).arg("build"));
    let mut program = std::process::Command::new(scratch::target().join("debug/aborting"));
    let output = program.env("LD_PRELOAD", driver::built_file("libstand_in_driver.so")).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(stderr.contains("CUDA_ERROR_OUT_OF_MEMORY (2) in `stream.alloc_zeros"), "{stderr}");
    assert!(stderr.contains("no room"), "{stderr}");
}
