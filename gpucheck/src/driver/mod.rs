//! The one module that talks to the driver.
//!
//! Nothing here goes through cudarc's safe layer, which would hand over an error that it has parked.
//! A `Handle` comes from a cudarc object, or from a call that the user has vouched for with `unsafe`.

mod ffi;
pub(crate) mod log;
pub(crate) mod memory;
pub(crate) mod runtime;
pub(crate) mod stream;

use crate::library::code;
use cudarc::driver::sys::CUdevice_attribute;
pub(crate) use ffi::{Answer, Handle};
use std::ffi::{CStr, c_char, c_int};

/// Runs a call that writes one value through a pointer.
fn output<T: Default>(call: impl FnOnce(*mut T) -> Answer<()>) -> Answer<T> {
    let mut value = T::default();
    call(&raw mut value)?;
    Ok(value)
}

fn text(call: impl FnOnce(*mut c_char, c_int) -> Answer<()>) -> Answer<String> {
    let mut buffer = [0u8; 256];
    call(buffer.as_mut_ptr().cast(), 255)?;
    Ok(CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_string_lossy().into_owned())
}

pub(crate) fn is_present() -> bool {
    ffi::library().is_some()
}

pub(crate) fn initialize() -> Answer<()> {
    // SAFETY: no pointers.
    unsafe { ffi::cuInit(0) }
}

pub(crate) fn cuda_version() -> Answer<(u32, u32)> {
    // SAFETY: `output` gives a valid place.
    let version = output(|out| unsafe { ffi::cuDriverGetVersion(out) })? as u32;
    Ok((version / 1000, version % 1000 / 10))
}

pub(crate) fn device_count() -> Answer<usize> {
    // SAFETY: `output` gives a valid place.
    Ok(output(|out| unsafe { ffi::cuDeviceGetCount(out) })? as usize)
}

pub(crate) fn device_name(device: usize) -> Answer<String> {
    // SAFETY: `text` gives a buffer of that capacity.
    text(|out, capacity| unsafe { ffi::cuDeviceGetName(out, capacity, device as c_int) })
}

pub(crate) fn pci_address(device: usize) -> Answer<String> {
    // SAFETY: `text` gives a buffer of that capacity.
    text(|out, capacity| unsafe { ffi::cuDeviceGetPCIBusId(out, capacity, device as c_int) })
}

pub(crate) fn attribute(device: usize, which: CUdevice_attribute) -> Answer<u32> {
    // SAFETY: `output` gives a valid place.
    Ok(output(|out| unsafe { ffi::cuDeviceGetAttribute(out, which as u32, device as c_int) })? as u32)
}

pub(crate) fn total_memory(device: usize) -> Answer<usize> {
    // SAFETY: `output` gives a valid place.
    output(|out| unsafe { ffi::cuDeviceTotalMem_v2(out, device as c_int) })
}

pub(crate) fn has_primary_context(device: usize) -> bool {
    let mut flags = 0;
    // SAFETY: both places are valid.
    output(|out| unsafe { ffi::cuDevicePrimaryCtxGetState(device as c_int, &raw mut flags, out) }) == Ok(1)
}

/// 0 where there is none. Inside a host callback it is `NOT_PERMITTED`.
pub(crate) fn current_context() -> Answer<Handle> {
    // SAFETY: `output` gives a valid place.
    output(|out| unsafe { ffi::cuCtxGetCurrent(out) })
}

pub(crate) fn current_device() -> Answer<usize> {
    // SAFETY: `output` gives a valid place.
    Ok(output(|out| unsafe { ffi::cuCtxGetDevice(out) })? as usize)
}

/// The fault that the current context is stuck with.
pub(crate) fn stuck_fault() -> Option<i32> {
    stream::is_capturing(stream::NULL).err().filter(|&code| code::is_stuck(code))
}

/// The first primary context that is stuck with a fault.
pub(crate) fn lost_primary_context() -> Option<Handle> {
    (0..device_count().ok()?).filter(|&device| has_primary_context(device)).find_map(|device| {
        // SAFETY: `output` gives a valid place. The context exists, so this only counts one more user.
        let context = output(|out| unsafe { ffi::cuDevicePrimaryCtxRetain(out, device as c_int) }).ok()?;
        let is_lost = Aside::enter(Some(context)).is_ok_and(|_aside| stuck_fault().is_some());
        // SAFETY: it undoes the retain above.
        let _ = unsafe { ffi::cuDevicePrimaryCtxRelease_v2(device as c_int) };
        is_lost.then_some(context)
    })
}

/// The name of a function or a library kernel. It cannot be had after a fault.
pub(crate) fn kernel_name<T>(function: Handle, read: impl FnOnce(&str) -> T) -> Option<T> {
    let mut name = std::ptr::null();
    // SAFETY: a launch has just accepted the handle, and each call rejects the other's kind.
    unsafe { ffi::cuFuncGetName(&raw mut name, function).or_else(|_| ffi::cuKernelGetName(&raw mut name, function)) }
        .ok()?;
    // SAFETY: on success it is a C string that lives as long as the module.
    Some(read(&unsafe { CStr::from_ptr(name) }.to_string_lossy()))
}

/// While it lives, a chosen context is current, and calls from this thread cannot break a capture on
/// another stream. Dropping it puts both back.
pub(crate) struct Aside {
    pushed: bool,
    capture_mode: Option<u32>,
}

impl Aside {
    /// `None` keeps the current context. Fails inside a host callback, where no call is allowed.
    pub(crate) fn enter(context: Option<Handle>) -> Answer<Self> {
        const RELAXED: u32 = 2;
        let current = current_context()?;
        let other = context.filter(|&context| context != current);
        if let Some(context) = other {
            // SAFETY: see the note on handles above.
            unsafe { ffi::cuCtxPushCurrent_v2(context) }?;
        }
        let mut mode = RELAXED;
        // SAFETY: a valid place.
        let exchanged = unsafe { ffi::cuThreadExchangeStreamCaptureMode(&raw mut mode) };
        let aside = Self { pushed: other.is_some(), capture_mode: exchanged.ok().map(|()| mode) };
        exchanged.map(|()| aside)
    }
}

impl Drop for Aside {
    fn drop(&mut self) {
        if let Some(mode) = &mut self.capture_mode {
            // SAFETY: a valid place.
            let _ = unsafe { ffi::cuThreadExchangeStreamCaptureMode(mode) };
        }
        if self.pushed {
            // SAFETY: `output` gives a valid place, and this pops what `enter` pushed.
            let _ = output(|out| unsafe { ffi::cuCtxPopCurrent_v2(out) });
        }
    }
}
