//! A stand-in for NVML, on top of the stand-in driver. It follows nvml.h.
//!
//! With `container` in `GPUCHECK_STAND_IN`, it lists this process under another id. With `mig`, the first device is one
//! seventh of its card.

#![allow(non_snake_case, unsafe_op_in_unsafe_fn, clippy::missing_safety_doc)]

use libloading::Library;
use std::ffi::{CStr, c_char};

const OTHER_PROCESS: u32 = 4_000_001;
const NOT_FOUND: i32 = 6;
const WHOLE_CARD: usize = 2;

fn has_option(name: &str) -> bool {
    std::env::var("GPUCHECK_STAND_IN").is_ok_and(|options| options.contains(name))
}

#[repr(C)]
pub struct Process(u32, usize);

unsafe fn card(device: usize) -> [usize; 4] {
    if device == WHOLE_CARD {
        let [free, total, own, other] = card(0);
        return [free + 6 * total, 7 * total, own, other];
    }
    let (driver, mut figures) = (Library::new("libcuda.so").unwrap(), [0; 4]);
    driver.get::<extern "C" fn(usize, &mut [usize; 4])>("stand_in_card").unwrap()(device, &mut figures);
    figures
}

#[unsafe(no_mangle)]
pub extern "C" fn nvmlInit_v2() -> i32 {
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlDeviceGetHandleByUUID(uuid: *const c_char, device: *mut usize) -> i32 {
    *device = 0;
    if has_option("mig") && CStr::from_ptr(uuid) == c"MIG-a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0" { 0 } else { NOT_FOUND }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlDeviceGetHandleByPciBusId_v2(address: *const c_char, device: *mut usize) -> i32 {
    let found = [c"0000:01:00.0", c"0000:02:00.0"].iter().position(|known| *known == CStr::from_ptr(address));
    found.map(|found| *device = if has_option("mig") { WHOLE_CARD } else { found }).map_or(NOT_FOUND, |()| 0)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlDeviceGetMemoryInfo(device: usize, memory: *mut [usize; 3]) -> i32 {
    let [free, total, ..] = card(device);
    *memory = [total, free, total - free];
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlDeviceGetComputeRunningProcesses(
    device: usize,
    count: *mut u32,
    list: *mut Process,
) -> i32 {
    let ([.., own, other], is_in_container) = (card(device), has_option("container"));
    let processes = [
        Process(if is_in_container { OTHER_PROCESS + 1 } else { std::process::id() }, own),
        Process(OTHER_PROCESS, other),
    ];
    *count = 0;
    for process in processes.into_iter().filter(|process| process.1 > 0) {
        list.add(*count as usize).write(process);
        *count += 1;
    }
    0
}
