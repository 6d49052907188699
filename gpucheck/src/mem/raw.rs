//! `malloc` and `free` for ports: bytes and bare pointers, in the current context.
//!
//! ```no_run
//! use gpucheck::mem::raw;
//!
//! let p = raw::malloc(0)?;
//! assert_eq!(p, 0);
//! unsafe { raw::free(p) }?;
//! # Ok::<(), gpucheck::Error>(())
//! ```

use super::helper::Code;
use crate::backend::{context, log, memory};
use crate::policy;
use crate::report::{Error, Incident, Request, Result};
use crate::site::{Origin, Role, Site};
use crate::track::allocations::{self, Allocation, Memory};
use cudarc::driver::sys::CUdeviceptr;

/// Allocates device memory. 0 bytes gives null, with no driver call.
///
/// # Errors
///
/// Out of memory, no current context, or whatever else the driver says.
#[track_caller]
pub fn malloc(bytes: usize) -> Result<CUdeviceptr> {
    const SITE: &Site = &Site::helper("mem::raw::malloc");
    if bytes == 0 {
        return Ok(0);
    }
    let origin = Origin::caller_of(SITE);
    policy::start();
    log::listen();
    let pointer =
        memory::allocate(bytes).map_err(|code| failed(origin, code, Some(Request::bytes(Memory::Device, bytes))))?;
    if let Ok(device) = context::current_device() {
        allocations::record(pointer, Allocation { origin, bytes, memory: Memory::Device, device });
    }
    Ok(pointer)
}

/// Frees what [`malloc`] gave. Null does nothing.
///
/// # Safety
///
/// Nothing may use the memory afterwards, and nothing else may own it.
///
/// # Errors
///
/// The pointer is not a live allocation, or the context is lost.
#[track_caller]
pub unsafe fn free(pointer: CUdeviceptr) -> Result<()> {
    const SITE: &Site = &Site { role: Role::Release, ..Site::helper("mem::raw::free") };
    if pointer == 0 {
        return Ok(());
    }
    let origin = Origin::caller_of(SITE);
    // SAFETY: the caller's promise.
    unsafe { memory::free(pointer) }.map_err(|code| failed(origin, code, None))
}

#[cold]
fn failed(origin: Origin, code: i32, request: Option<Request>) -> Error {
    let mut incident = Incident::new(origin, Code(code).failure());
    incident.request = request;
    policy::gather(incident)
}
