//! How much memory a device has left.

use super::helper::{Code, helper};
use crate::backend::{ContextGuard, context};
use crate::policy;
use crate::report::{Incident, Report, Request, Result, Usage};
use crate::site::{Origin, Role};
use crate::status::ErrorKind;
use crate::track::allocations::Memory;
use crate::track::{Call, Target};
use cudarc::driver::CudaStream;
use std::sync::Arc;

/// Takes the picture that an out-of-memory report holds.
///
/// ```no_run
/// # let stream = gpucheck::cudarc::driver::CudaContext::new(0)?.default_stream();
/// println!("{}", gpucheck::mem::usage(&stream)?);
/// # Ok::<(), gpucheck::Error>(())
/// ```
///
/// # Errors
///
/// The driver does not answer, as after a fatal fault.
#[track_caller]
pub fn usage(stream: &Arc<CudaStream>) -> Result<Usage> {
    let helper = helper!("mem::usage", stream)?;
    Ok(figures(helper.origin, &helper.target())?.in_full())
}

/// Fails now, with the out-of-memory report, unless [`Usage::available`] is at least `bytes`.
///
/// The check reserves nothing: rounding, fragmentation and other processes can still fail an allocation.
///
/// # Errors
///
/// [`ErrorKind::OutOfMemory`], or as for [`usage`].
#[track_caller]
pub fn ensure_available(stream: &Arc<CudaStream>, bytes: usize) -> Result<()> {
    let helper = helper!("mem::ensure_available", stream)?;
    require(helper.origin, &helper.target(), bytes)
}

pub(super) fn require(origin: Origin, target: &Target, bytes: usize) -> Result<()> {
    if figures(origin, target)?.available() >= bytes {
        return Ok(());
    }
    let report =
        Report { request: Some(Request::bytes(Memory::Device, bytes)), ..Report::bare(origin, ErrorKind::OutOfMemory) };
    Err(policy::refuse(report, target))
}

pub(super) fn figures(origin: Origin, target: &Target) -> Result<Usage> {
    let usage =
        ContextGuard::enter(target.context()).and_then(|guard| Usage::query(context::current_device()?, &guard));
    usage.map_err(|code| {
        policy::gather(&Call::of_helper(origin, Role::Plain, *target), Incident::new(Code(code).failure()))
    })
}
