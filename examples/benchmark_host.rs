//! What checking costs without a GPU: instructions, code size and build time, each beside its peers.
//! It needs valgrind and binutils.
//!
//!     cargo run --example benchmark_host             all of it
//!     cargo run --example benchmark_host -- counts   only what is the same on every run, with limits

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use support::outside;
use support::scratch::{self, succeed};

struct Style {
    name: &'static str,
    attribute: &'static str,
    returns: &'static str,
    statement: &'static str,
}

const fn style(name: &'static str, attribute: &'static str, returns: &'static str, statement: &'static str) -> Style {
    Style { name, attribute, returns, statement }
}

/// The first is what the others are compared with.
const STYLES: [Style; 6] = [
    style(".result()?", "", "Result<(), DriverError>", "CALL.result()?;"),
    style("unchecked", "", "Result<(), DriverError>", "CALL;"),
    style(
        ".with_context(..)?",
        "",
        "anyhow::Result<()>",
        "CALL.result().with_context(|| format!(\"{}:{}\", file!(), line!()))?;",
    ),
    style("#[gpu_checked] call;", "#[gpu_checked]", "gpucheck::Result<()>", "CALL;"),
    style("#[gpu_checked] .result()?", "#[gpu_checked]", "gpucheck::Result<()>", "CALL.result()?;"),
    style("gpu_try!", "", "gpucheck::Result<()>", "gpu_try!(CALL);"),
];
const WITH_CONTEXT: usize = 2;
const OURS: std::ops::Range<usize> = 3..6;

const IMPORTS: &str = "#![allow(warnings)]
    use anyhow::Context; use gpucheck::{gpu_checked, gpu_try}; use gpucheck::cudarc::driver::{DriverError, sys::*};
    use std::ptr::null_mut;\n";

/// One function's calls. `N` differs between functions, so that the linker cannot merge them.
const MIX: [&str; 10] = [
    "cuCtxGetDevice(&mut device)",
    "cuMemAlloc_v2(&mut p, N)",
    "cuMemsetD8_v2(p, 0, N)",
    "cuMemcpyHtoD_v2(p, host, N)",
    "cuModuleGetFunction(&mut f, module, host.cast())",
    "cuLaunchKernel(f, N, 1, 1, 256, 1, 1, 0, stream, null_mut(), null_mut())",
    "cuEventRecord(event, stream)",
    "cuStreamSynchronize(stream)",
    "cuMemcpyDtoH_v2(host, p, N)",
    "cuMemFree_v2(p)",
];

/// None of these launches, waits, copies, allocates, frees, or loads or looks up code, so none has a record.
const ORDINARY: [&str; 10] = [
    "cuCtxGetDevice(&mut device)",
    "cuMemHostRegister_v2(host, N, 0)",
    "cuFuncGetModule(host.cast(), f)",
    "cuStreamWaitEvent(stream, event, N)",
    "cuMemGetInfo_v2(host.cast(), host.cast())",
    "cuDeviceGet(&mut device, N)",
    "cuModuleGetSurfRef(host.cast(), module, host.cast())",
    "cuStreamGetPriority(stream, &mut device)",
    "cuMemHostGetDevicePointer_v2(&mut p, host, N)",
    "cuInit(N)",
];

fn package(file: &str, source: &str) -> PathBuf {
    let name = format!("benchmark_{}", file.trim_end_matches(".rs"));
    scratch::package(&name, "2024", &format!("{}\nanyhow = \"1\"", scratch::gpucheck_dependency()), &[(file, source)])
}

fn many_calls(style: &Style, mix: [&str; 10], calls: usize) -> PathBuf {
    let function = |index: usize| {
        let body =
            mix.map(|call| style.statement.replace("CALL", &call.replace('N', &(index + 1).to_string()))).join("\n");
        format!(
            "{} #[inline(never)] pub unsafe fn f{index}(host: *mut std::ffi::c_void, module: CUmodule, stream: CUstream, event: CUevent) -> {} {{
                let (mut device, mut p, mut f) = (0, 0, null_mut());\n{body}\nOk(()) }}\n",
            style.attribute, style.returns
        )
    };
    package("lib.rs", &(IMPORTS.to_owned() + &(0..calls / mix.len()).map(function).collect::<String>()))
}

/// What one more call adds, where the callee only returns success.
fn instructions(style: &Style, call: &str) -> f64 {
    let work = |name: &str, calls: usize| {
        let (attribute, returns, body) =
            (style.attribute, style.returns, style.statement.replace("CALL", call).repeat(calls));
        format!("{attribute} #[inline(never)] unsafe fn {name}(p: *mut i32, n: usize) -> {returns} {{ {body} Ok(()) }}")
    };
    let fixed = "
        use std::hint::black_box;
        #[inline(never)] unsafe fn cuCtxGetDevice(p: *mut i32) -> CUresult { black_box((p, CUresult::CUDA_SUCCESS)).1 }
        #[inline(never)] unsafe fn cuMemAlloc_v2(p: *mut i32, n: usize) -> CUresult { black_box((p, n, CUresult::CUDA_SUCCESS)).2 }
        fn main() {
            let work = black_box([ten, twenty])[std::env::args().nth(1).unwrap().parse::<usize>().unwrap()];
            (0..10_000).for_each(|n| unsafe { work(&mut 0, n) }.unwrap());
        }";
    let source = [IMPORTS, &work("ten", 10), &work("twenty", 20), fixed].concat();
    succeed(scratch::cargo(&package("main.rs", &source)).args(["build", "--release"]));
    let count = |which: &str| {
        let mut valgrind = Command::new("valgrind");
        valgrind.args(["--tool=callgrind", "--callgrind-out-file=/dev/null", "--log-fd=1"]);
        let log = succeed(valgrind.arg(scratch::target().join("release/benchmark_main")).arg(which));
        log.split("Collected : ").nth(1).unwrap().lines().next().unwrap().parse::<f64>().unwrap()
    };
    ((count("1") - count("0")) / 100_000.0).round()
}

/// The `.text` of the crate's own object file, generic code from its dependencies included.
fn text_bytes(style: &Style, mix: [&str; 10]) -> f64 {
    let folder = many_calls(style, mix, 1000);
    succeed(scratch::cargo(&folder).args(["rustc", "--release", "--", "--emit=obj=calls.o", "-Ccodegen-units=1"]));
    let sections = succeed(Command::new("size").arg("-A").arg(folder.join("calls.o")));
    sections
        .lines()
        .filter(|line| line.starts_with(".text"))
        .map(|line| line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap())
        .sum()
}

fn seconds(command: &mut Command) -> f64 {
    let start = Instant::now();
    succeed(command);
    start.elapsed().as_secs_f64()
}

/// One rebuild of the crate alone.
fn build_seconds(style: &Style, calls: usize, action: &str) -> f64 {
    seconds(scratch::cargo(&many_calls(style, MIX, calls)).arg(action))
}

/// `cargo check` of a crate as it is, and with the attribute on every function in `sources`.
fn compare_outside_crate(title: &str, folder: &Path, sources: &str, arguments: &[&str]) {
    let check = |_| {
        succeed(Command::new("find").arg(folder.join(sources)).args(["-exec", "touch", "{}", "+"]));
        seconds(scratch::cargo(folder).arg("check").args(arguments))
    };
    let plain = (0..9).map(check).fold(f64::MAX, f64::min);
    let functions = outside::annotate(&folder.join(sources));
    let annotated = (0..9).map(check).fold(f64::MAX, f64::min);
    println!(
        "  {title:<20}{functions:>5} functions{plain:>7.2} plain{annotated:>7.2} annotated{:>7.2}×",
        annotated / plain
    );
}

fn clean_build_seconds(name: &str, dependencies: &str) -> f64 {
    let folder = scratch::package(name, "2024", dependencies, &[("lib.rs", "")]);
    let build = |target: &Path| {
        let _ = std::fs::remove_dir_all(target);
        seconds(scratch::cargo(&folder).arg("build").env("CARGO_TARGET_DIR", target))
    };
    build(&folder.join("target")).min(build(&folder.join("target")))
}

/// The least of each style's rounds. The styles take turns, so that a slow spell hits all alike.
fn table(title: &str, rounds: usize, measure: impl Fn(&Style) -> f64) -> [f64; 6] {
    let mut values = [f64::MAX; 6];
    for (index, style) in (0..rounds).flat_map(|_| STYLES.iter().enumerate()) {
        values[index] = values[index].min(measure(style));
    }
    println!("{title}");
    for (style, value) in STYLES.iter().zip(values) {
        println!("  {:<28}{value:>10.2}{:>8.2}×", style.name, value / values[0]);
    }
    values
}

fn main() {
    let counts = table("instructions for a good ordinary call", 1, |style| instructions(style, "cuCtxGetDevice(p)"));
    assert!(counts[OURS].iter().all(|&ours| ours <= counts[0]), "more instructions than `.result()?`");
    table("instructions for a good allocation", 1, |style| instructions(style, "cuMemAlloc_v2(p, n)"));
    for (title, mix, limit) in [("ordinary calls", ORDINARY, 1.6), ("mixed calls", MIX, 3.9)] {
        let sizes = table(&format!("bytes of .text for 1,000 {title}"), 1, |style| text_bytes(style, mix));
        assert!(
            sizes[OURS].iter().all(|&ours| ours < sizes[WITH_CONTEXT] && ours <= limit * sizes[0]),
            "the code has grown"
        );
    }
    if std::env::args().nth(1).is_some_and(|argument| argument == "counts") {
        return;
    }

    for action in ["check", "build"] {
        let thousand =
            table(&format!("seconds of cargo {action} for 1,000 calls"), 9, |style| build_seconds(style, 1000, action));
        let ten_thousand = || build_seconds(&STYLES[OURS.start], 10_000, action);
        let growth = ten_thousand().min(ten_thousand()) / thousand[OURS.start];
        println!("  10,000 calls under the attribute take {growth:.1}× as long");
    }
    println!("seconds of cargo check for a whole crate");
    compare_outside_crate("hashbrown 0.15.5", &outside::library("hashbrown", "0.15.5"), "src", &[]);
    compare_outside_crate("cudarc's examples", &outside::cudarcs_examples(), "examples", &["--examples"]);

    let peers = r#"syn = { version = "3", features = ["full", "visit-mut"] }
        cudarc = { version = "0.19.10", default-features = false, features = ["std", "driver", "runtime", "fallback-dynamic-loading", "cuda-version-from-build-system", "fallback-latest"] }"#;
    let (peers, ours) =
        (clean_build_seconds("clean_peers", peers), clean_build_seconds("clean_ours", &scratch::gpucheck_dependency()));
    println!("seconds for a clean debug build\n  cudarc and syn {peers:.1}, gpucheck {ours:.1}: {:.2}×", ours / peers);
}
