//! The command against the real attribute. CI runs these in a step of their own, since they build packages.

use crate::project::run_in;
use serde_json::Value;
use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use support::scratch::{self, cargo, succeed};

/// Another crate, whose names are cudarc's and whose types are not.
const FRAMEWORK: &str = r#"
#![allow(non_snake_case)]
pub struct Device;
pub type CudaStream = Device;
impl Device {
    pub fn alloc_zeros<T>(&self, _: usize) -> Result<(), String> { Err(String::new()) }
    pub unsafe fn alloc<T>(&self, _: usize) -> Result<(), String> { Err(String::new()) }
    pub fn default_stream(&self) -> Device { Device }
}
pub fn stream() -> Device { Device }
pub mod sys {
    #[derive(Debug)] pub enum CUresult { Failed }
    pub unsafe fn cuMemAlloc_v2(_: *mut u64, _: usize) -> CUresult { CUresult::Failed }
}
pub mod result { pub unsafe fn malloc_sync(_: usize) -> Result<(), String> { Err(String::new()) } }
"#;

const PRELUDE: &str = r#"
#![allow(warnings)]
use gpucheck::cudarc::driver::{CudaContext, CudaStream, result, sys};
use gpucheck::cudarc::driver::result::malloc_sync as renamed;
use std::sync::{Arc, Mutex};
const HUGE: usize = 1 << 50;
type Queue = Arc<CudaStream>;
struct Own;
impl Own { fn alloc_zeros<T>(&self, _: usize) -> Result<(), String> { Err(String::new()) } unsafe fn alloc<T>(&self, _: usize) -> Result<(), String> { Err(String::new()) } }
struct Fake { stream: framework::Device }
struct Gpu { context: Arc<CudaContext>, stream: Queue, all: Mutex<Vec<Queue>>, own: Own, fake: Fake, device: framework::Device, namesake: framework::CudaStream }
impl Gpu { fn queue(&self) -> &Queue { &self.stream } fn stream(&self) -> &framework::Device { &self.device } }
macro_rules! bind { ($name:ident, $value:expr) => { let $name = $value; } }
fn take<T>(_: T) {}
fn opaque<T>(value: T) -> T { value }
unsafe extern "C" fn cudaOwnCode(_: usize) -> i32 { 2 }
unsafe fn own_status() -> sys::CUresult { sys::CUresult::CUDA_ERROR_INVALID_VALUE }
unsafe fn other_status() -> framework::sys::CUresult { framework::sys::CUresult::Failed }
"#;

/// Statements, and the receiver that they leave.
const RECEIVERS: [(&str, &str); 17] = [
    ("", "gpu.stream"),
    ("", "gpu.queue()"),
    ("", "gpu.stream()"),
    ("", "gpu.own"),
    ("", "gpu.fake.stream"),
    ("", "gpu.namesake"),
    ("", "gpu.context.default_stream()"),
    ("", "gpu.device.default_stream()"),
    ("", "gpu.all.lock().unwrap()[0]"),
    ("let stream = framework::stream();", "stream"),
    ("let stream = opaque(gpu.stream.clone());", "stream"),
    ("let stream: &Queue = opaque(&gpu.stream);", "stream"),
    ("let stream = &gpu.stream; let stream = &gpu.device;", "stream"),
    ("let stream = &gpu.device; { let stream = &gpu.stream; }", "stream"),
    ("let stream = &gpu.stream; let (stream, other) = (&gpu.device, stream);", "stream"),
    ("let Gpu { stream: first, device: stream, .. } = gpu;", "stream"),
    ("let Some(stream) = Some(&gpu.device) else { panic!() };", "stream"),
];
/// Statements in which a macro, or its closure or pattern, hides a stream. `@` is the method.
const HIDDEN_IN_MACROS: [&str; 3] = [
    "let stream = &gpu.stream; bind!(stream, &gpu.device); let _ = stream.@;",
    "let stream = &gpu.stream; assert!([&gpu.device].iter().all(|stream| stream.@.is_err()));",
    "let stream = &gpu.stream; matches!(Some(&gpu.device), Some(stream) if stream.@.is_err());",
];
const METHODS: [&str; 2] = ["alloc_zeros::<u8>(HUGE)", "alloc::<u8>(HUGE)"];
const FUNCTIONS: [&str; 10] = [
    "renamed(HUGE)",
    "CudaContext::new(99)",
    "result::device::get(99)",
    "sys::cuMemAlloc_v2(&mut 0, HUGE)",
    "framework::sys::cuMemAlloc_v2(&mut 0, HUGE)",
    "result::malloc_sync(HUGE)",
    "framework::result::malloc_sync(HUGE)",
    "cudaOwnCode(HUGE)",
    "own_status()",
    "other_status()",
];
/// `@` is the call.
const USES: [&str; 6] = [
    "@;",
    "let _ = @;",
    "let kept = @; opaque(&kept);",
    "take(@);",
    "let _ = matches!(@, _);",
    "(|| { let _ = @; })();",
];

/// Each function has one failing call, and stands on a line of its own.
fn program() -> String {
    let methods =
        RECEIVERS.iter().flat_map(|(before, receiver)| METHODS.map(|method| (*before, format!("{receiver}.{method}"))));
    let calls = methods.chain(FUNCTIONS.map(|function| ("", function.to_owned())));
    let bodies = calls.flat_map(|(before, call)| USES.map(|form| format!("{before} {}", form.replace('@', &call))));
    let bodies = bodies.chain(HIDDEN_IN_MACROS.map(|body| body.replace('@', METHODS[0])));
    let mut source = PRELUDE.to_owned();
    let mut all = String::new();
    for (number, body) in bodies.enumerate() {
        writeln!(source, "#[gpucheck::gpu_checked(on_error = report)] unsafe fn f{number}(gpu: &Gpu) {{ {body} }}")
            .unwrap();
        write!(all, "f{number},").unwrap();
    }
    source
        + &format!(
            r#"
fn main() {{
    let context = gpucheck::unchecked!(CudaContext::new(0)).unwrap();
    let stream = context.default_stream();
    let (all, fake) = (Mutex::new(vec![stream.clone()]), Fake {{ stream: framework::Device }});
    let gpu = Gpu {{ context, stream, all, own: Own, fake, device: framework::Device, namesake: framework::Device }};
    gpucheck::set_reporter(|_| {{}});
    gpucheck::set_observer(|error| println!("{{}}", error.location().line()));
    for function in [{all}] {{ unsafe {{ function(&gpu) }} }}
}}"#
        )
}

#[test]
#[ignore = "builds a package"]
fn every_call_that_audit_counts_as_checked_is_heard_when_it_fails() {
    let framework = scratch::package("framework", "2021", "", &[("lib.rs", FRAMEWORK)]);
    let dependencies = format!("{}\nframework = {{ path = {framework:?} }}", scratch::gpucheck_dependency());
    let source = program();
    let folder = scratch::package("heard", "2021", &dependencies, &[("main.rs", &source)]);
    let driver = folder.join("driver");
    std::fs::create_dir_all(&driver).unwrap();
    std::fs::copy(support::driver::built_file("libstand_in_driver.so"), driver.join("libcuda.so")).unwrap();
    succeed(cargo(&folder).arg("build"));
    let output = succeed(Command::new(scratch::target().join("debug/heard")).env("LD_LIBRARY_PATH", driver));
    let heard: BTreeSet<u64> = output.lines().map(|line| line.parse().unwrap()).collect();

    let audit = run_in(&folder, "audit --verbose --message-format json");
    assert_eq!(audit.status, 0, "{}", audit.stdout);
    let notes: Vec<Value> = audit.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let lines_of = |kind: &str| -> BTreeSet<u64> {
        notes.iter().filter(|note| note["kind"] == kind).map(|note| note["line"].as_u64().unwrap()).collect()
    };
    let texts = |lines: BTreeSet<u64>| {
        lines.iter().map(|&line| source.lines().nth(line as usize - 1).unwrap()).collect::<Vec<_>>()
    };
    let (checked, undecided) = (lines_of("checked"), lines_of("undecided"));
    assert_eq!(texts(&checked - &heard), [""; 0], "these are counted as checked, and not heard");
    assert_eq!(texts(&heard - &(&checked | &undecided)), [""; 0], "these are heard, and not counted");
    println!(
        "{} checked, {} undecided, of which {} are heard",
        checked.len(),
        undecided.len(),
        (&undecided & &heard).len()
    );
    assert!(checked.len() > 70 && undecided.len() > 70);
}

/// Does what `fix` has printed.
fn apply_advice(folder: &Path, advice: &str) {
    for line in advice.lines().filter_map(|line| line.strip_prefix("  ")) {
        if line.starts_with("cargo add ") {
            succeed(Command::new("sh").args(["-c", line]).current_dir(folder));
        } else if let Some((feature, _)) = line.split_once(" = [") {
            let mut manifest = std::fs::read_to_string(folder.join("Cargo.toml")).unwrap();
            if let Some(start) = manifest.find(&format!("\n{feature} = [")) {
                manifest.drain(start..=start + manifest[start..].find(']').unwrap());
            }
            std::fs::write(
                folder.join("Cargo.toml"),
                manifest.replace("[features]\n", &format!("[features]\n{line}\n")),
            )
            .unwrap();
        }
    }
}

#[test]
#[ignore = "builds a package"]
fn the_advice_works_as_printed_and_leaves_an_optional_library_optional() {
    let source = r#"
use cudarc::driver::CudaStream;
pub fn wait(stream: &CudaStream) -> bool { stream.synchronize().is_ok() }
#[cfg(feature = "random")]
pub fn generator(stream: std::sync::Arc<CudaStream>) -> bool { cudarc::curand::CudaRng::new(1, stream).is_ok() }
"#;
    let manifest = r#"cudarc = { version = "0.19", default-features = false, features = ["std", "driver", "cuda-13000", "dynamic-loading"] }
[features]
random = ["cudarc/curand"]"#;
    for flags in ["", "--feature checks"] {
        let folder = scratch::package("advised", "2021", manifest, &[("lib.rs", source)]);
        apply_advice(&folder, &run_in(&folder, &format!("fix --allow-dirty {flags}")).stdout);
        let checks = if flags.is_empty() { "--features=" } else { "--features=checks" };
        let features = succeed(cargo(&folder).args(["tree", checks, "--format={f}", "--depth=1"]));
        assert!(
            features.contains("driver") && !features.contains("curand") && !features.contains("runtime"),
            "{features}"
        );
        assert_eq!(scratch::warnings(&folder, &["--all-features"]), [""; 0]);
        assert_eq!(run_in(&folder, "audit").stdout, crate::project::all_checked(2));
    }
}
