//! The driver's error log, from CUDA 12.9 on. It is process-wide and keeps 100 entries.

use super::{Answer, ffi, output};
use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;

thread_local! {
    static CURSOR: Cell<u32> = const { Cell::new(0) };
}

/// What all threads have logged since this one last read or skipped.
pub(crate) fn read_new() -> Answer<String> {
    const LARGEST_DUMP: usize = 25_600;
    let mut buffer = vec![0; LARGEST_DUMP];
    let (mut cursor, mut size) = (CURSOR.get(), buffer.len());
    // SAFETY: all three places are valid, and `size` is the buffer's.
    unsafe { ffi::cuLogsDumpToMemory(&raw mut cursor, buffer.as_mut_ptr(), &raw mut size, 0) }?;
    CURSOR.set(cursor);
    buffer.truncate(size);
    Ok(String::from_utf8_lossy(&buffer).into_owned())
}

/// Moves past everything logged so far, so that it is never taken for a later failure's.
pub(crate) fn skip() {
    // SAFETY: `output` gives a valid place.
    if let Ok(cursor) = output(|out| unsafe { ffi::cuLogsCurrent(out, 0) }) {
        CURSOR.set(cursor);
    }
}

/// The number that the log tags this thread's lines with.
pub(crate) fn thread_tag() -> Option<u64> {
    #[cfg(target_os = "linux")]
    {
        // SAFETY: it takes nothing and cannot fail, and `pthread_t` is pointer-sized on Linux.
        unsafe extern "C" {
            safe fn pthread_self() -> usize;
        }
        Some(pthread_self() as u64)
    }
    #[cfg(not(target_os = "linux"))]
    None
}

/// Has the driver pass each error line to `listener`, on the thread that failed, from now on. The
/// first listener stays. Says whether the driver can.
pub(crate) fn listen(listener: fn(&str)) -> bool {
    unsafe extern "C" fn forward(listener: *mut c_void, level: c_int, line: *const c_char, length: usize) {
        const ERROR: c_int = 0;
        if level == ERROR && !line.is_null() {
            // SAFETY: `listener` is the function registered below, and the driver gives that many bytes.
            let (listener, line) = unsafe {
                (
                    std::mem::transmute::<*mut c_void, fn(&str)>(listener),
                    std::slice::from_raw_parts(line.cast(), length),
                )
            };
            listener(String::from_utf8_lossy(line).trim_end_matches(['\0', '\n']));
        }
    }

    static REGISTERED: OnceLock<bool> = OnceLock::new();
    // SAFETY: `output` gives a valid place, and `forward` has the callback's signature.
    let register =
        || output(|out| unsafe { ffi::cuLogsRegisterCallback(forward, listener as *mut c_void, out) }).is_ok();
    super::is_present() && *REGISTERED.get_or_init(register)
}
