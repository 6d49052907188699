//! A library of its own, which the driver loads into the program. `build.rs` compiles it.
//!
//! With dumps on, a call can return ahead of its kernel's fault being dumped. Where the fault is in the kernel's
//! last store, the sync even returns success. An exit just then loses the dump, so this holds the exit back.

use std::ffi::{c_char, c_int, c_void};
use std::io::Write;
use std::sync::Once;
use std::thread::sleep;
use std::time::Duration;

/// The driver has been seen to take 3 ms.
const FAULT_IS_NOTICED_WITHIN: Duration = Duration::from_millis(20);
/// From then until its file is there, it has been seen to take 50 ms.
const DUMP_BEGINS_WITHIN: Duration = Duration::from_secs(10);
/// That of a full card takes 7 s.
const DUMP_ENDS_WITHIN: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

const IS_STUCK: &str = "gpucheck: a kernel has faulted, and the driver has not begun its dump. It hangs if the program \
                        destroys its context just then: sleep 0.1 s before `cudaDeviceReset`, or before the context's drop\n";

// SAFETY: these are the signatures in stdlib.h and dlfcn.h, and any function may run at exit.
unsafe extern "C" {
    safe fn atexit(function: extern "C" fn()) -> c_int;
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
}

struct WaitAtThreadEnd;

impl Drop for WaitAtThreadEnd {
    fn drop(&mut self) {
        wait_for_dump();
    }
}

thread_local! {
    /// An exiting thread's destructors run ahead of all exit handlers, of which the driver's end its dump.
    static WAIT: WaitAtThreadEnd = const { WaitAtThreadEnd };
}

/// The driver calls it inside the first `cuInit`, which is usually on the thread that will exit.
#[unsafe(export_name = "InitializeInjection")]
extern "C" fn initialize() -> c_int {
    _ = WAIT.try_with(|_| {});
    _ = std::thread::Builder::new().name("gpucheck-run".into()).spawn(|| {
        get_ahead_of_exit_handlers();
        tell_of_stuck_dump();
    });
    1
}

/// For an exit on any other thread. The latest handler runs first, and CUDA goes on adding its own as it starts.
fn get_ahead_of_exit_handlers() {
    extern "C" fn wait_once() {
        static ONCE: Once = Once::new();
        ONCE.call_once(wait_for_dump);
    }
    let mut pause = FAULT_IS_NOTICED_WITHIN;
    while pause < 2 * LONGEST_PAUSE {
        sleep(pause);
        atexit(wait_once);
        pause *= 2;
    }
}

/// The driver's abort ends the wait.
fn wait_for_dump() {
    sleep(FAULT_IS_NOTICED_WITHIN);
    if has_noticed_fault() {
        sleep(DUMP_ENDS_WITHIN);
    }
}

fn tell_of_stuck_dump() {
    while !has_noticed_fault() {
        sleep(LONGEST_PAUSE);
    }
    sleep(DUMP_BEGINS_WITHIN);
    if !has_begun_dump() {
        _ = std::io::stderr().write_all(IS_STUCK.as_bytes());
    }
}

/// The driver loads its dumper only then.
fn has_noticed_fault() -> bool {
    const RTLD_LAZY: c_int = 0x1;
    const RTLD_NOLOAD: c_int = 0x4;
    // SAFETY: the name is a C string, and `RTLD_NOLOAD` runs no new code.
    !unsafe { dlopen(c"libcudadebugger.so.1".as_ptr(), RTLD_LAZY | RTLD_NOLOAD) }.is_null()
}

fn has_begun_dump() -> bool {
    let end = format!(".{}.nvcudmp", std::process::id());
    let files = std::fs::read_dir(std::env::var_os("GPUCHECK_DUMP_FOLDER").unwrap_or_default());
    files.into_iter().flatten().flatten().any(|file| file.file_name().to_string_lossy().ends_with(&end))
}
