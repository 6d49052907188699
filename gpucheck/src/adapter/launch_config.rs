//! The configuration of `cuLaunchKernelEx` and its kin.
//!
//! Bindings before CUDA 11.8 lack these structs. Where they have them, the glob imports hide the substitutes here.

#![allow(dead_code, unused_imports, non_camel_case_types, non_snake_case)]

use crate::backend::Handle;
use crate::cast;
use crate::track::operands::Shape;

struct CUlaunchConfig {
    gridDimX: u32,
    gridDimY: u32,
    gridDimZ: u32,
    blockDimX: u32,
    blockDimY: u32,
    blockDimZ: u32,
    sharedMemBytes: u32,
    hStream: *mut (),
}

struct dim3 {
    x: u32,
    y: u32,
    z: u32,
}

struct cudaLaunchConfig_t {
    gridDim: dim3,
    blockDim: dim3,
    dynamicSmemBytes: usize,
    stream: *mut (),
}

/// Gives the stream and the shape.
///
/// # Safety
///
/// If `config` is a pointer to one of those structs and `may_read` says so, it is null or valid.
#[inline]
pub(super) unsafe fn read<T>(config: &T, may_read: impl FnOnce() -> bool) -> Option<(Handle, Shape)> {
    use cudarc::driver::sys::*;
    #[cfg(feature = "runtime")]
    use cudarc::runtime::sys::*;
    let is_config = cast::is::<T, *const CUlaunchConfig>() || cast::is::<T, *const cudaLaunchConfig_t>();
    if !is_config || !may_read() {
        return None;
    }
    if let Some(config) = cast::view::<T, *const CUlaunchConfig>(config) {
        // SAFETY: the caller's promise.
        let config = unsafe { config.as_ref() }?;
        let grid = [config.gridDimX, config.gridDimY, config.gridDimZ];
        let block = [config.blockDimX, config.blockDimY, config.blockDimZ];
        return Some((config.hStream.addr(), Shape { grid, block, shared_bytes: config.sharedMemBytes as usize }));
    }
    // SAFETY: the caller's promise.
    let config = unsafe { cast::view::<T, *const cudaLaunchConfig_t>(config)?.as_ref() }?;
    let [grid, block] = [&config.gridDim, &config.blockDim].map(|axes| [axes.x, axes.y, axes.z]);
    Some((config.stream.addr(), Shape { grid, block, shared_bytes: config.dynamicSmemBytes }))
}
