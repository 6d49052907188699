//! The calls that one thread makes between two points of a test.

use std::cell::RefCell;
use std::ffi::c_void;

thread_local! {
    static CALLS: RefCell<Option<Vec<(&'static str, usize)>>> = const { RefCell::new(None) };
}

pub fn call(name: &'static str) {
    let _ = CALLS.try_with(|calls| calls.borrow_mut().as_mut().map(|calls| calls.push((name, 0))));
}

/// Adds the size that the current call asks for.
pub fn bytes(bytes: usize) {
    let _ = CALLS
        .try_with(|calls| calls.borrow_mut().as_mut().and_then(|calls| calls.last_mut()).map(|call| call.1 = bytes));
}

#[unsafe(no_mangle)]
pub extern "C" fn stand_in_start_record() {
    CALLS.set(Some(Vec::new()));
}

#[unsafe(no_mangle)]
pub extern "C" fn stand_in_end_record(each: extern "C" fn(*mut c_void, *const u8, usize, usize), data: *mut c_void) {
    for (name, bytes) in CALLS.take().unwrap_or_default() {
        each(data, name.as_ptr(), name.len(), bytes);
    }
}
