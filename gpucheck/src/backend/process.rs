//! What gpucheck needs from the operating system.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Has the function run when the process returns from `main` or calls `exit`, or its plugin is unloaded.
pub(crate) fn at_exit(function: extern "C" fn()) {
    // SAFETY: any function may be given.
    unsafe { libc::atexit(function) };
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
    use std::ffi::{c_int, c_void};
    use std::mem::MaybeUninit;

    extern "C" fn note_process() {
        super::LOADED_IN.store(std::process::id(), super::Relaxed);
        // SAFETY: the handler only adds to a number. The C library forgets it if this code is unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(crate::lock::abandon_locks_of_parent)) };
    }

    // The parent of a fork need not have made any checked call, so this runs as the code is loaded.
    // SAFETY: the section holds such functions, and this one needs nothing of Rust's runtime.
    #[used]
    #[unsafe(link_section = ".init_array")]
    static ON_LOAD: extern "C" fn() = note_process;

    /// Keeps the shared object with this code in it from being unloaded. Once a plugin was closed,
    /// the driver would call into nothing, and a thread would run in nothing.
    pub(crate) fn keep_loaded(code: *const c_void) {
        let mut found = MaybeUninit::uninit();
        // SAFETY: `dladdr` fills the place where it succeeds. `RTLD_NOLOAD` runs no new code.
        unsafe {
            if libc::dladdr(code, found.as_mut_ptr()) != 0 {
                libc::dlopen(found.assume_init().dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
            }
        }
    }

    /// How many shared objects the process has ever loaded, itself included.
    pub(crate) fn loads_so_far() -> u64 {
        unsafe extern "C" fn read_and_stop(object: *mut libc::dl_phdr_info, _size: usize, loads: *mut c_void) -> c_int {
            // SAFETY: the loader gives a live description, and the place below.
            unsafe { *loads.cast() = (*object).dlpi_adds };
            1
        }
        let mut loads: u64 = 0;
        // SAFETY: the callback writes only to this place.
        unsafe { libc::dl_iterate_phdr(Some(read_and_stop), (&raw mut loads).cast()) };
        loads
    }

    /// The number that a dump of the driver's log has on this thread's lines.
    pub(crate) fn thread_tag() -> Option<u64> {
        // SAFETY: it has no arguments, and cannot fail.
        Some(unsafe { libc::pthread_self() } as u64)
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
