//! A stand-in for NVML, on top of the stand-in driver. It follows nvml.h.
//!
//! With `container` in `GPUCHECK_STAND_IN`, it lists this process under another id.

#![allow(non_snake_case, unsafe_op_in_unsafe_fn, clippy::missing_safety_doc)]

use libloading::Library;
use std::ffi::{CStr, c_char};

const OTHER_PROCESS: u32 = 4_000_001;

#[repr(C)]
pub struct Process(u32, usize);

unsafe fn card(device: usize) -> [usize; 4] {
    let (driver, mut figures) = (Library::new("libcuda.so").unwrap(), [0; 4]);
    driver.get::<extern "C" fn(usize, &mut [usize; 4])>("stand_in_card").unwrap()(device, &mut figures);
    figures
}

#[unsafe(no_mangle)]
pub extern "C" fn nvmlInit_v2() -> i32 {
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlDeviceGetHandleByPciBusId_v2(address: *const c_char, device: *mut usize) -> i32 {
    const NOT_FOUND: i32 = 6;
    let found = [c"0000:01:00.0", c"0000:02:00.0"].iter().position(|known| *known == CStr::from_ptr(address));
    found.map(|found| *device = found).map_or(NOT_FOUND, |()| 0)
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
    let ([.., own, other], is_in_container) =
        (card(device), std::env::var("GPUCHECK_STAND_IN").is_ok_and(|options| options.contains("container")));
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
