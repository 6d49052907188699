//! How much memory a device has left.

use super::helper::{Helper, helper};
use crate::backend::ContextGuard;
use crate::policy;
use crate::report::{Report, Request, Result, Usage};
use crate::status::ErrorKind;
use crate::track::allocations::Memory;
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
    picture(helper!("mem::usage", stream)?)
}

/// Fails now, with the out-of-memory report, unless [`Usage::available`] is at least `bytes`.
///
/// It reserves nothing: rounding, fragmentation and other processes can still fail an allocation.
///
/// # Errors
///
/// [`ErrorKind::OutOfMemory`], or as for [`usage`].
#[track_caller]
pub fn ensure_available(stream: &Arc<CudaStream>, bytes: usize) -> Result<()> {
    let helper = helper!("mem::ensure_available", stream)?;
    if picture(helper)?.available() >= bytes {
        return Ok(());
    }
    let report = Report {
        request: Some(Request::bytes(Memory::Device, bytes)),
        ..Report::bare(helper.origin, ErrorKind::OutOfMemory)
    };
    Err(policy::refuse(report, &helper.target()))
}

fn picture(helper: Helper<'_>) -> Result<Usage> {
    let device = helper.stream.context().ordinal();
    ContextGuard::enter(helper.target().context)
        .and_then(|guard| Usage::query(device, &guard))
        .map_err(|code| helper.failed(code, None))
}
