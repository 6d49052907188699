//! What gpucheck asks of HIP. Streams have the same special handles as CUDA's, and the same traps.

mod ffi;
pub(crate) mod last_error;

use super::device::{Device, text};
use super::memory::{BUFFER_ID, IS_MANAGED, POOL_RESERVED, POOL_USED};
use super::{DriverResult, Handle, context, output, stream};
use crate::lock::lock;
use crate::status::code;
use last_error::{spare, spare_cheaply};
use std::collections::BTreeMap;
use std::ffi::{CStr, c_int};
use std::sync::Mutex;

pub(crate) fn is_loaded() -> bool {
    super::loader::hip().is_some()
}

pub(crate) fn current_device() -> DriverResult<usize> {
    if last_error::is_waiting() {
        return device_of(stream::NULL);
    }
    // SAFETY: `output` gives a valid place.
    spare(|| Ok(output(|out| unsafe { ffi::hipGetDevice(out) })? as usize))
}

/// For the null stream, or a created one that HIP has just accepted.
pub(super) fn device_of(stream: Handle) -> DriverResult<usize> {
    // SAFETY: see the parent's note on handles.
    unsafe { ffi::hipGetStreamDeviceId(stream) }?.try_into().map_err(|_| code::INVALID_DEVICE)
}

pub(crate) fn device_count() -> DriverResult<usize> {
    // SAFETY: `output` gives a valid place.
    spare(|| Ok(output(|out| unsafe { ffi::hipGetDeviceCount(out) })? as usize))
}

/// Only its ordinal, name and address. They are kept, since HIP no longer says after a fault.
pub(super) fn device(ordinal: usize) -> DriverResult<Device> {
    static KNOWN: Mutex<BTreeMap<usize, Device>> = Mutex::new(BTreeMap::new());
    if let Some(known) = lock(&KNOWN).get(&ordinal) {
        return Ok(known.clone());
    }
    let device = spare(|| {
        Ok(Device {
            ordinal,
            // SAFETY: `text` gives a buffer of that capacity.
            name: text(|out, capacity| unsafe { ffi::hipDeviceGetName(out, capacity, ordinal as c_int) })?,
            // SAFETY: as above.
            pci_address: text(|out, capacity| unsafe { ffi::hipDeviceGetPCIBusId(out, capacity, ordinal as c_int) })?,
            compute_capability: (0, 0),
            total_memory: 0,
        })
    })?;
    lock(&KNOWN).insert(ordinal, device.clone());
    Ok(device)
}

/// Runs calls that would otherwise break a capture on another stream.
fn outside_captures<T>(calls: impl FnOnce() -> DriverResult<T>) -> DriverResult<T> {
    let mut mode = context::RELAXED;
    // SAFETY: a valid place.
    unsafe { ffi::hipThreadExchangeStreamCaptureMode(&raw mut mode) }?;
    let answer = calls();
    // SAFETY: as above.
    let _ = unsafe { ffi::hipThreadExchangeStreamCaptureMode(&raw mut mode) };
    answer
}

fn about_stream<T: Send>(stream: Handle, question: impl FnOnce() -> DriverResult<T> + Send) -> DriverResult<T> {
    spare_cheaply(stream != stream::PER_THREAD, question)
}

pub(super) fn is_capturing(stream: Handle) -> DriverResult<bool> {
    // SAFETY: `output` gives a valid place; see the parent's note on handles.
    let question = || Ok(output(|out| unsafe { ffi::hipStreamIsCapturing(stream, out) })? != 0);
    // The null stream refuses while a blocking stream captures.
    if stream == stream::NULL { spare(question) } else { about_stream(stream, question) }
}

pub(super) fn capture(stream: Handle) -> DriverResult<(u64, Handle)> {
    about_stream(stream, || stream::capture_through(ffi::hipStreamGetCaptureInfo_v2, stream))
}

pub(super) fn is_blocking(stream: Handle) -> DriverResult<bool> {
    about_stream(stream, || {
        // SAFETY: `output` gives a valid place; see the parent's note on handles.
        Ok(output(|out| unsafe { ffi::hipStreamGetFlags(stream, out) })? & stream::NON_BLOCKING == 0)
    })
}

pub(super) fn query(stream: Handle) -> DriverResult<()> {
    // SAFETY: see the parent's note on handles.
    about_stream(stream, || outside_captures(|| unsafe { ffi::hipStreamQuery(stream) }))
}

/// For a kernel that HIP has just launched. Asking about any other could crash.
pub(crate) fn kernel_name<T>(kernel: Handle, is_module_function: bool, read: impl FnOnce(&str) -> T) -> Option<T> {
    // SAFETY: see the parent's note on handles. A host symbol is only looked up.
    let name = unsafe {
        if is_module_function {
            ffi::hipKernelNameRef(kernel)
        } else {
            ffi::hipKernelNameRefByPtr(kernel, stream::NULL)
        }
    };
    // SAFETY: it is a C string that lives as long as its module.
    let name = unsafe { CStr::from_ptr(name.ok().filter(|name| !name.is_null())?) };
    name.to_str().ok().map(read)
}

/// The current device's free and total bytes, and what its pool has reserved and is not using.
pub(crate) fn memory_figures(device: usize) -> DriverResult<(usize, usize, usize)> {
    // SAFETY: all places are valid, and both attributes are 64 bits wide.
    let idle_in_pool = || unsafe {
        let pool = output(|out| ffi::hipDeviceGetMemPool(out, device as c_int))?;
        let reserved = output(|out| ffi::hipMemPoolGetAttribute(pool, POOL_RESERVED, out))?;
        DriverResult::Ok(reserved.saturating_sub(output(|out| ffi::hipMemPoolGetAttribute(pool, POOL_USED, out))?))
    };
    spare(|| {
        let mut total = 0;
        // SAFETY: both places are valid.
        let free = output(|out| unsafe { ffi::hipMemGetInfo(out, &raw mut total) })?;
        Ok((free, total, outside_captures(idle_in_pool).unwrap_or(0) as usize))
    })
}

/// It fails with `INVALID_VALUE` for memory that HIP does not know.
fn pointer_attribute(pointer: u64, attribute: u32) -> DriverResult<u64> {
    // SAFETY: `output` gives a valid place, and neither attribute is wider. Any address may be asked about.
    output(|out| unsafe { ffi::hipPointerGetAttribute(out, attribute, pointer) })
}

pub(super) fn buffer_id(pointer: u64) -> DriverResult<u64> {
    spare(|| pointer_attribute(pointer, BUFFER_ID))
}

pub(super) fn id_of_new_buffer(pointer: u64) -> DriverResult<u64> {
    spare_cheaply(true, || pointer_attribute(pointer, BUFFER_ID))
}

pub(super) fn is_managed(pointer: u64) -> bool {
    spare(|| pointer_attribute(pointer, IS_MANAGED)) == Ok(1)
}

pub(super) fn range_around(pointer: u64) -> DriverResult<(u64, usize)> {
    spare(|| {
        let mut bytes = 0;
        // SAFETY: both places are valid. Any address may be asked about.
        Ok((output(|out| unsafe { ffi::hipMemGetAddressRange(out, &raw mut bytes, pointer) })?, bytes))
    })
}
