//! Other crates' bindings, from `fix` to the report. `scripts/before-release` runs these;
//! they need the network and libamdhip64.

use crate::project::{assert_has, run_in};
use std::path::{Path, PathBuf};
use std::process::Command;
use support::driver::built_file;
use support::scratch::{self, cargo, gpucheck_dependency, succeed};

const ON_HIP: &str = r#"
#![deny(warnings)]
use bindings::{hipMalloc as gpuMalloc, hipSetDevice};

fn choose_device() -> gpucheck::Result<()> {
    unsafe { hipSetDevice(0) };
    Ok(())
}

fn allocate(bytes: usize) -> gpucheck::Result<()> {
    unsafe { gpuMalloc(&mut std::ptr::null_mut(), bytes) };
    Ok(())
}

fn main() {
    let error = choose_device().and_then(|()| allocate(3 << 20)).and_then(|()| allocate(1 << 40)).unwrap_err();
    println!("{:?} {error:?}", error.library());
}
"#;

const ON_CUDA: &str = r#"
#![deny(warnings)]
use bindings::*;

fn allocate() -> gpucheck::Result<()> {
    let mut context = std::ptr::null_mut();
    unsafe {
        cuInit(0);
        cuDevicePrimaryCtxRetain(&mut context, 0);
        cuCtxSetCurrent(context);
        cuMemAlloc_v2(&mut 0, 3 << 20);
        cuMemAlloc_v2(&mut 0, 1 << 40);
    }
    Ok(())
}

fn main() {
    let error = allocate().unwrap_err();
    println!("{:?} {error:?}", error.library());
}
"#;

/// Gives the package's folder, once `fix` with those flags has covered its calls.
fn fixed(bindings: &str, version: &str, source: &str, flags: &str) -> PathBuf {
    let dependency = format!("bindings = {{ package = {bindings:?}, version = \"={version}\" }}");
    let dependencies = format!("{}\n{dependency}", gpucheck_dependency());
    let folder = scratch::package(&format!("on-{bindings}"), "2024", &dependencies, &[("main.rs", source)]);
    assert_eq!(run_in(&folder, &format!("fix --allow-dirty {flags}")).status, 0);
    let audit = run_in(&folder, "audit");
    assert_eq!(audit.status, 0, "{}{}", audit.stdout, audit.stderr);
    folder
}

/// A folder in which each of those names leads to `library`.
fn folder_with(library: &Path, names: &[&str], folder: PathBuf) -> PathBuf {
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).unwrap();
    names.iter().for_each(|name| std::os::unix::fs::symlink(library, folder.join(name)).unwrap());
    folder
}

fn output(package: &Path, libraries: &Path) -> String {
    let environment = [("HIP_PATH", Path::new("/usr")), ("LD_LIBRARY_PATH", libraries)];
    succeed(cargo(package).args(["run", "--quiet"]).envs(environment))
}

fn assert_reports_on_hip(package: &Path) {
    const NAMES: [&str; 4] = ["libamdhip64.so", "libamdhip64.so.5", "libamdhip64.so.6", "libhiprtc.so"];
    let real = succeed(Command::new("cc").arg("-print-file-name=libamdhip64.so"));
    let with_no_card = output(package, &folder_with(Path::new(real.trim()), &NAMES, package.join("real")));
    // ROCm 5 says that the device is invalid, and later ones that there is none.
    assert_has(&with_no_card, &["Some(Hip) hipError", "Device (10", "`hipSetDevice(0)`", "src/main.rs:7:"]);

    let stand_in = folder_with(&built_file("libstand_in_hip.so"), &NAMES, package.join("stand-in"));
    let out_of_memory = output(package, &stand_in);
    assert_has(&out_of_memory, &["Some(Hip) hipErrorOutOfMemory", "Stand-in Instinct", "3.00 MiB  src/main.rs:13"]);
    assert!(![with_no_card, out_of_memory].concat().to_lowercase().contains("cuda"));
}

#[test]
#[ignore = "needs the registry and HIP"]
fn hip_with_integers() {
    assert_reports_on_hip(&fixed("cubecl-hip-sys", "7.14.6085002", ON_HIP, "--prefix gpu=hip"));
}

#[test]
#[ignore = "needs the registry and HIP"]
fn hip_with_an_enum() {
    let flags = "--prefix gpu=hip --statuses bindings::hipError_t";
    assert_reports_on_hip(&fixed("hip-runtime-sys", "0.1.2", ON_HIP, flags));
}

#[test]
#[ignore = "needs the registry"]
fn cuda_with_an_enum() {
    let package = fixed("cust_raw", "0.11.3", ON_CUDA, "--statuses bindings::CUresult");
    let driver = folder_with(&built_file("libstand_in_driver.so"), &["libcuda.so"], package.join("lib64"));
    let environment = [("CUDA_LIBRARY_PATH", &package), ("LD_LIBRARY_PATH", &driver)];
    let report = succeed(cargo(&package).args(["run", "--quiet"]).envs(environment));
    assert_has(&report, &["Some(Driver) CUDA_ERROR_OUT_OF_MEMORY", "src/main.rs:13:", "3.00 MiB  src/main.rs:12"]);
}
