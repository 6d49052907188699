//! Every call that gpucheck makes to the driver.
//!
//! Nothing here goes through the bindings' safe layer, which would hand over an error that it is
//! holding. A `Handle` comes from a live object of that layer, or from a call that the user answers
//! for with `unsafe`.

pub(crate) mod context;
pub(crate) mod device;
pub(crate) mod event;
mod ffi;
mod loader;
pub(crate) mod log;
pub(crate) mod memory;
pub(crate) mod process;
pub(crate) mod stream;

pub(crate) use context::ContextGuard;
pub(crate) use ffi::{DriverResult, Handle, as_own_call};
use std::ffi::{CStr, c_char};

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

/// It cannot be had after a fault.
pub(crate) fn function_name<T>(function: Handle, read: impl FnOnce(&str) -> T) -> Option<T> {
    // SAFETY: `name` gives a valid place; see the note on handles above. A library's kernel is rejected.
    name(|out| unsafe { ffi::cuFuncGetName(out, function) }, read)
}

pub(crate) fn library_kernel_name<T>(kernel: Handle, read: impl FnOnce(&str) -> T) -> Option<T> {
    // SAFETY: as above. A function is rejected.
    name(|out| unsafe { ffi::cuKernelGetName(out, kernel) }, read)
}

fn name<T>(call: impl FnOnce(*mut *const c_char) -> DriverResult<()>, read: impl FnOnce(&str) -> T) -> Option<T> {
    let mut name = std::ptr::null();
    call(&raw mut name).ok()?;
    // SAFETY: on success it is a C string that lives as long as the module.
    Some(read(unsafe { CStr::from_ptr(name) }.to_str().ok()?))
}
