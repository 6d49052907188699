//! Every call that gpucheck makes to the driver, to HIP and to NVML.
//!
//! Nothing here goes through the bindings' safe layer, which would hand over an error that it is
//! holding. A `Handle` comes from a live object of that layer, or from a call that the user answers
//! for with `unsafe`.

pub(crate) mod context;
pub(crate) mod device;
pub(crate) mod event;
mod ffi;
pub(crate) mod graph;
pub(crate) mod hip;
pub(crate) mod kernel;
mod loader;
pub(crate) mod log;
pub(crate) mod memory;
pub(crate) mod module;
pub(crate) mod nvml;
mod platform;
pub(crate) mod process;
pub(crate) mod stream;

pub(crate) use context::ContextGuard;
pub(crate) use ffi::{DriverResult, Handle, as_own_call};
#[cfg(feature = "runtime")]
pub(crate) use loader::version_of_runtime;

/// Runs a call that writes one value through a pointer.
fn output<T: Default>(call: impl FnOnce(*mut T) -> DriverResult<()>) -> DriverResult<T> {
    let mut value = T::default();
    call(&raw mut value)?;
    Ok(value)
}

pub(crate) fn is_present() -> bool {
    loader::library().is_some()
}

pub(crate) fn initialize() -> DriverResult<()> {
    // SAFETY: no pointers.
    unsafe { ffi::cuInit(0) }
}

pub(crate) fn cuda_version() -> DriverResult<(u32, u32)> {
    // SAFETY: `output` gives a valid place.
    let version = output(|out| unsafe { ffi::cuDriverGetVersion(out) })? as u32;
    Ok((version / 1000, version % 1000 / 10))
}
