//! A library of its own, which `build.rs` compiles and `run` preloads into the program.
//!
//! With dumps on, a call can return before its kernel's fault is dumped. Where the fault is in the kernel's last store,
//! the sync even returns success. An exit just then loses the dump, so this holds the exit back.
//!
//! It links to no library, since the program must get its own version of each.

#![cfg_attr(not(clippy), no_std)]

use core::ffi::{CStr, c_char, c_int, c_uint, c_void};

/// The driver has been seen to take 3 ms.
const MICROSECONDS_TO_NOTICE_A_FAULT: c_uint = 20_000;
/// A full card's takes 7.
const SECONDS_TO_WRITE_A_DUMP: c_uint = 60;

/// The start of `dl_phdr_info`.
#[repr(C)]
struct LoadedObject {
    address: usize,
    path: *const c_char,
}

// SAFETY: these are glibc's signatures, and a sleep may have any length.
unsafe extern "C" {
    fn __cxa_thread_atexit_impl(function: extern "C" fn(usize), argument: usize, in_library: *const c_void) -> c_int;
    fn dl_iterate_phdr(each: extern "C" fn(&LoadedObject, usize, *const c_char) -> c_int, data: *const c_char)
    -> c_int;
    fn strstr(text: *const c_char, part: *const c_char) -> *const c_char;
    fn fflush(stream: *mut c_void) -> c_int;
    static mut stdout: *mut c_void;
    safe fn getpid() -> c_int;
    safe fn usleep(microseconds: c_uint) -> c_int;
    safe fn sleep(seconds: c_uint) -> c_uint;
}

// SAFETY: the section holds such functions, and this one needs nothing of Rust's runtime.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

/// As a destructor of the main thread, the wait is ahead of all exit handlers, of which the driver's end its dump.
extern "C" fn on_load() {
    // SAFETY: the function takes that argument, and the address is in this library.
    unsafe { __cxa_thread_atexit_impl(wait_for_dump, getpid() as usize, (&raw const ON_LOAD).cast()) };
}

extern "C" fn wait_for_dump(process: usize) {
    // A fork can inherit the loader's lock from a thread that it does not have.
    if getpid() as usize != process {
        return;
    }
    if is_loaded(c"/libcuda.so") {
        usleep(MICROSECONDS_TO_NOTICE_A_FAULT);
    }
    // The driver loads it at a fault, and ends this wait by its abort.
    if is_loaded(c"/libcudadebugger.so") {
        // SAFETY: it is the C library's own stream, which the exit would have flushed.
        unsafe { fflush(stdout) };
        let mut left = SECONDS_TO_WRITE_A_DUMP;
        while left > 0 {
            left = sleep(left);
        }
    }
}

fn is_loaded(name: &CStr) -> bool {
    extern "C" fn has_name(object: &LoadedObject, _size: usize, name: *const c_char) -> c_int {
        // SAFETY: both are C strings.
        c_int::from(!unsafe { strstr(object.path, name) }.is_null())
    }
    // SAFETY: the loader hands the callback a live `dl_phdr_info`, and this C string.
    unsafe { dl_iterate_phdr(has_name, name.as_ptr()) != 0 }
}

/// For a script that replaces `ASAN_OPTIONS`, where `late_dump.rs` has put the same.
// SAFETY: AddressSanitizer declares this function for programs to define.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}

#[cfg(not(clippy))]
#[panic_handler]
fn nothing_here_panics(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {}
}
