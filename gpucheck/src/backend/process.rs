//! What gpucheck needs from the operating system.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Has the function run when the process returns from `main` or calls `exit`, or its plugin is unloaded.
pub(crate) fn at_exit(function: extern "C" fn()) {
    // SAFETY: this is the signature in stdlib.h, and any function may be given.
    unsafe extern "C" {
        safe fn atexit(function: extern "C" fn()) -> std::ffi::c_int;
    }
    atexit(function);
}

pub(crate) fn host() -> Option<String> {
    Some(std::fs::read_to_string("/proc/sys/kernel/hostname").ok()?.trim().into())
}

static LOADED_IN: AtomicU32 = AtomicU32::new(0);

/// The process that this one is a fork of, if gpucheck's code was loaded there already.
pub(crate) fn forked_from() -> Option<u32> {
    Some(LOADED_IN.load(Relaxed)).filter(|&id| id != 0 && id != std::process::id())
}

#[cfg(target_os = "linux")]
mod linux {
    use crate::backend::loader::RTLD_NOLOAD;
    use std::ffi::{c_char, c_int, c_void};

    extern "C" fn note_process() {
        super::LOADED_IN.store(std::process::id(), super::Relaxed);
    }

    // The parent of a fork need not have made any checked call, so this runs as the code is loaded.
    // SAFETY: the section holds such functions, and this one needs nothing of Rust's runtime.
    #[used]
    #[unsafe(link_section = ".init_array")]
    static ON_LOAD: extern "C" fn() = note_process;

    /// `Dl_info`
    #[repr(C)]
    struct SharedObject {
        path: *const c_char,
        others: [*const c_void; 3],
    }

    /// The start of `dl_phdr_info`.
    #[repr(C)]
    struct LoadedObject {
        others: [usize; 4],
        loads: u64,
    }

    // SAFETY: these are the signatures in link.h, dlfcn.h and pthread.h. The last cannot fail.
    unsafe extern "C" {
        fn dl_iterate_phdr(each: extern "C" fn(&LoadedObject, usize, &mut u64) -> c_int, data: &mut u64) -> c_int;
        fn dladdr(address: *const c_void, found: *mut SharedObject) -> c_int;
        fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
        safe fn pthread_self() -> usize;
    }

    /// Keeps the shared object with this code in it from being unloaded. Once a plugin was closed,
    /// the driver would call into nothing, and a thread would run in nothing.
    pub(crate) fn keep_loaded(code: *const c_void) {
        const RTLD_LAZY: c_int = 0x1;
        const RTLD_NODELETE: c_int = 0x1000;
        let mut found = SharedObject { path: std::ptr::null(), others: [std::ptr::null(); 3] };
        // SAFETY: a valid place, then the path that the loader gave. `RTLD_NOLOAD` runs no new code.
        unsafe {
            if dladdr(code, &raw mut found) != 0 {
                dlopen(found.path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
            }
        }
    }

    /// How many shared objects the process has ever loaded, itself included.
    pub(crate) fn loads_so_far() -> u64 {
        extern "C" fn read_and_stop(object: &LoadedObject, _size: usize, loads: &mut u64) -> c_int {
            *loads = object.loads;
            1
        }
        let mut loads = 0;
        // SAFETY: the loader hands the callback a live `dl_phdr_info`, and this place.
        unsafe { dl_iterate_phdr(read_and_stop, &mut loads) };
        loads
    }

    /// The number that the log tags this thread's lines with.
    pub(crate) fn thread_tag() -> Option<u64> {
        Some(pthread_self() as u64)
    }
}

#[cfg(target_os = "linux")]
pub(crate) use linux::{keep_loaded, loads_so_far, thread_tag};

#[cfg(not(target_os = "linux"))]
pub(crate) fn loads_so_far() -> u64 {
    0
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn keep_loaded(_: *const std::ffi::c_void) {}

#[cfg(not(target_os = "linux"))]
pub(crate) fn thread_tag() -> Option<u64> {
    None
}
