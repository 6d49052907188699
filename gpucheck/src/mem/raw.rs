//! `malloc` and `free` for ports: bytes and bare pointers, in the current context.
//!
//! As with `cudaMalloc`, a thread that has no context gets that of device 0.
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
use super::usage::{figures, require};
use crate::backend::{context, log, memory};
use crate::policy;
use crate::report::subject::{Expected, Pointer, Subject};
use crate::report::{Cause, Incident, Request, Result, Usage};
use crate::site::{Origin, Role, Site};
use crate::status::Platform;
use crate::track::allocations::{self, Allocation, Memory};
use crate::track::{Record, Target};
use cudarc::driver::sys::CUdeviceptr;

/// Allocates device memory. 0 bytes gives null, with no driver call.
///
/// # Errors
///
/// Out of memory, or whatever else the driver says.
#[track_caller]
pub fn malloc(bytes: usize) -> Result<CUdeviceptr> {
    const SITE: &Site = &Site::helper("mem::raw::malloc");
    if bytes == 0 {
        return Ok(0);
    }
    let origin = start(SITE)?;
    let pointer = memory::allocate(bytes).map_err(|code| {
        policy::gather(Box::new(Incident {
            request: Some(Request::bytes(Memory::Device, bytes)),
            ..*incident(origin, code)
        }))
    })?;
    if let Ok(device) = context::current_device() {
        allocations::record(Platform::Cuda, pointer, Allocation { origin, bytes, memory: Memory::Device, device });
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
    let origin = start(SITE)?;
    // SAFETY: the caller's promise.
    unsafe { memory::free(pointer) }.map(|()| allocations::record_free(Platform::Cuda, pointer, origin)).map_err(
        |code| {
            let mut incident = incident(origin, code);
            let subject = Subject::Free(Pointer { address: pointer, expected: Expected::Device });
            incident.cause =
                Cause::find(subject, &Record::new(origin, Role::Release, Target::UNKNOWN), &incident.failure);
            policy::gather(incident)
        },
    )
}

/// [`mem::usage`](super::usage) for a program that has no `CudaStream`.
///
/// # Errors
///
/// The driver does not answer, as after a fatal fault.
#[track_caller]
pub fn usage() -> Result<Usage> {
    const SITE: &Site = &Site::helper("mem::raw::usage");
    Ok(figures(start(SITE)?, &Target::CURRENT_CONTEXT)?.in_full())
}

/// [`mem::ensure_available`](super::ensure_available) for a program that has no `CudaStream`.
///
/// # Errors
///
/// [`ErrorKind::OutOfMemory`](crate::ErrorKind::OutOfMemory), or as for [`usage`].
#[track_caller]
pub fn ensure_available(bytes: usize) -> Result<()> {
    const SITE: &Site = &Site::helper("mem::raw::ensure_available");
    require(start(SITE)?, &Target::CURRENT_CONTEXT, bytes)
}

#[track_caller]
fn start(site: &'static Site) -> Result<Origin> {
    let origin = Origin::caller_of(site);
    policy::start();
    log::listen();
    context::ensure_current().map(|()| origin).map_err(|code| policy::gather(incident(origin, code)))
}

#[cold]
fn incident(origin: Origin, code: i32) -> Box<Incident> {
    Incident::new(origin, Code(code).failure())
}
