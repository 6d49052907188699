//! The driver as a whole.

use super::ffi::{self, DriverResult, output};
use super::loader;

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
