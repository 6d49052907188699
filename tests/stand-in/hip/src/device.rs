//! The devices, and which is current.

use crate::{Status, entry_points, give};
use std::cell::Cell;
use std::ffi::c_char;

const COUNT: i32 = 2;
const INVALID_DEVICE: i32 = 101;

thread_local! {
    pub static CURRENT: Cell<i32> = const { Cell::new(0) };
}

fn exists(device: i32) -> Status {
    if (0..COUNT).contains(&device) { Ok(()) } else { Err(INVALID_DEVICE) }
}

unsafe fn give_text(place: *mut c_char, device: i32, text: String) -> Status {
    exists(device).map(|()| place.copy_from(format!("{text}\0").as_ptr().cast(), text.len() + 1))
}

entry_points! {
    state:
    fn hipGetDeviceCount(count: *mut i32) {
        give(count, COUNT)
    }

    fn hipGetDevice(device: *mut i32) {
        give(device, CURRENT.get())
    }

    fn hipSetDevice(device: i32) {
        exists(device).map(|()| CURRENT.set(device))
    }

    fn hipDeviceGetName(name: *mut c_char, capacity: i32, device: i32) {
        give_text(name, device, format!("Stand-in Instinct {device}"))
    }

    fn hipDeviceGetPCIBusId(address: *mut c_char, capacity: i32, device: i32) {
        give_text(address, device, format!("0000:c{device}:00.0"))
    }
}
