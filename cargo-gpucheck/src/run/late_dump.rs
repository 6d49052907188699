//! A program can get ahead of the dump of its fault: it exits, or destroys its context.

use crate::{explain, finding};
use annotate_snippets::Level;
use rustix::fs::{MemfdFlags, memfd_create};
use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

const PAUSE: Duration = Duration::from_secs(1);
/// From the fault until its file is there, the driver has been seen to take 55 ms.
const DUMP_BEGINS_WITHIN: Duration = Duration::from_secs(10);

const IS_STUCK: &str = "a kernel has faulted, and the driver has not begun its dump. It hangs if the program destroys \
                        its context just then: sleep 0.1 s before `cudaDeviceReset`, or before the context's drop";

/// Preloads `preloaded.rs`, for as long as the file lives. That is in memory, since TMPDIR may forbid code.
pub fn hold_back_exit(command: &mut Command) -> std::io::Result<File> {
    let mut library = File::from(memfd_create("gpucheck-preloaded", MemfdFlags::CLOEXEC)?);
    library.write_all(include_bytes!(concat!(env!("OUT_DIR"), "/preloaded.so")))?;
    add_to_list(command, "LD_PRELOAD", &format!("/proc/{}/fd/{}", std::process::id(), library.as_raw_fd()));
    // Or AddressSanitizer would refuse to start behind it.
    add_to_list(command, "ASAN_OPTIONS", "verify_asan_link_order=0");
    Ok(library)
}

fn add_to_list(command: &mut Command, variable: &str, item: &str) {
    let items: Vec<OsString> = std::env::var_os(variable).into_iter().chain([item.into()]).collect();
    command.env(variable, items.join(":".as_ref()));
}

/// The driver loads its dumper only at a fault.
pub fn tell_if_stuck(process: u32, folder: &Path) {
    let libraries = || std::fs::read(format!("/proc/{process}/maps")).unwrap_or_default();
    while !String::from_utf8_lossy(&libraries()).contains("/libcudadebugger.so") {
        sleep(PAUSE);
    }
    sleep(DUMP_BEGINS_WITHIN);
    if explain::dumps_in(folder).is_ok_and(|dumps| dumps.is_empty()) {
        finding::print_aside(Level::WARNING, IS_STUCK);
    }
}
