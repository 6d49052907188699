//! Devices, their primary contexts, and faults.

use crate::{Gpu, Handle, Outcome, has_option, memory, refuse};
use std::cell::Cell;
use std::ffi::{CString, c_char};

#[derive(Default)]
pub struct Device {
    users: usize,
    /// A kernel has faulted, and nothing on the device runs any more.
    pub fault: Option<i32>,
    /// The host has heard of the fault, so most calls now return it.
    pub has_surfaced: bool,
    pub launches_since_fault: usize,
}

thread_local! {
    static CURRENT: Cell<Handle> = const { Cell::new(0) };
    static PUSHED_ASIDE: Cell<Handle> = const { Cell::new(0) };
}

pub fn context_of(device: usize) -> Handle {
    0x1000 * (device + 1)
}

pub fn current() -> Outcome<usize> {
    match CURRENT.get() {
        0 => refuse(201, "No CUDA context is current to the calling thread"),
        context => Ok(context / 0x1000 - 1),
    }
}

fn valid(ordinal: usize) -> Outcome<usize> {
    // Only the low half of the register is the `int`.
    if (ordinal as u32) < 2 {
        Ok(ordinal as u32 as usize)
    } else {
        refuse(101, "Parameter ordinal must be between 0 and 2")
    }
}

impl Gpu {
    pub fn healthy(&self, device: usize) -> Outcome<usize> {
        match &self.devices[device] {
            Device { fault: Some(code), has_surfaced: true, .. } => refuse(*code, "Sticky error detected"),
            _ => Ok(device),
        }
    }

    /// For a call that waits on the device, and so hears of a fault.
    pub fn surface(&mut self, device: usize) -> Outcome<usize> {
        self.devices[device].has_surfaced = self.devices[device].fault.is_some();
        self.healthy(device)
    }
}

unsafe fn put(text: String, out: *mut c_char) {
    let text = CString::new(text).unwrap();
    out.copy_from(text.as_ptr(), text.count_bytes() + 1);
}

entry_points! {
    fn cuInit(gpu, _flags: u32) {
        if has_option("no-device") { return Err(100.into()) }
        gpu.is_initialized = true;
    }
    fn cuDriverGetVersion(_, version: *mut i32) { *version = if has_option("no-log") { 12040 } else { 13000 } }
    fn cuDeviceGetCount(_, count: *mut i32) { *count = 2 }
    fn cuDeviceGet(_, device: *mut i32, ordinal: usize) { *device = valid(ordinal)? as i32 }
    fn cuDeviceGetName(_, name: *mut c_char, _capacity: i32, device: usize) { put(format!("Stand-in GPU {}", ["A", "B"][valid(device)?]), name) }
    fn cuDeviceGetPCIBusId(_, address: *mut c_char, _capacity: i32, device: usize) { put(format!("0000:0{}:00.0", valid(device)? + 1), address) }
    fn cuDeviceTotalMem_v2(_, bytes: *mut usize, _device: i32) { *bytes = memory::CAPACITY }
    fn cuDeviceGetAttribute(_, value: *mut i32, attribute: u32, _device: i32) {
        *value = match attribute {
            1 => 1024,
            8 => 49152,
            12 => 65536,
            75 => 9,
            76 => 0,
            97 => 232448,
            115 => i32::from(!has_option("no-pools")),
            _ => 1,
        }
    }
    fn cuDevicePrimaryCtxRetain(gpu, context: *mut Handle, device: usize) {
        gpu.devices[valid(device)?].users += 1;
        *context = context_of(valid(device)?);
    }
    fn cuDevicePrimaryCtxRelease_v2(gpu, device: usize) {
        let device = valid(device)?;
        gpu.devices[device].users -= 1;
        if gpu.devices[device].users == 0 {
            gpu.memory.forget_registered(device);
            gpu.streams.forget_all(device);
        }
    }
    fn cuDevicePrimaryCtxGetState(gpu, device: usize, _flags: *mut u32, active: *mut i32) { *active = i32::from(gpu.devices[valid(device)?].users > 0) }
    fn cuCtxGetCurrent(_, context: *mut Handle) { *context = CURRENT.get() }
    fn cuCtxSetCurrent(_, context: Handle) { CURRENT.set(context) }
    fn cuCtxPushCurrent_v2(_, context: Handle) { PUSHED_ASIDE.set(CURRENT.replace(context)) }
    fn cuCtxPopCurrent_v2(_, context: *mut Handle) { *context = CURRENT.replace(PUSHED_ASIDE.take()) }
    fn cuCtxGetDevice(_, device: *mut i32) { *device = current()? as i32 }
}
