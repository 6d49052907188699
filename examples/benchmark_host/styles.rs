//! The ways to write a call, and packages that are full of them.

use std::path::PathBuf;
use support::scratch;

pub struct Style {
    pub name: &'static str,
    pub attribute: &'static str,
    pub returns: &'static str,
    pub statement: &'static str,
}

const fn style(name: &'static str, attribute: &'static str, returns: &'static str, statement: &'static str) -> Style {
    Style { name, attribute, returns, statement }
}

/// The first is what the others are compared with.
pub const STYLES: [Style; 6] = [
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
pub const WITH_CONTEXT: usize = 2;
pub const OURS: std::ops::Range<usize> = 3..6;

pub const IMPORTS: &str = "#![allow(warnings)]
    use anyhow::Context; use gpucheck::{gpu_checked, gpu_try}; use gpucheck::cudarc::driver::{DriverError, sys::*};
    use std::ptr::null_mut;\n";

/// One function's calls. `N` differs between functions, so that the linker cannot merge them.
pub const MIX: [&str; 10] = [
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
pub const ORDINARY: [&str; 10] = [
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

pub fn package(file: &str, source: &str) -> PathBuf {
    let name = format!("benchmark_{}", file.trim_end_matches(".rs"));
    scratch::package(&name, "2024", &format!("{}\nanyhow = \"1\"", scratch::gpucheck_dependency()), &[(file, source)])
}

pub fn many_calls(style: &Style, mix: [&str; 10], calls: usize) -> PathBuf {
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
