//! A program can get ahead of the dump of its fault: it exits, or destroys its context.

use crate::{explain, terminal};
use annotate_snippets::Level;
use rustix::fs::{MemfdFlags, memfd_create};
use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;
use tempfile::{Builder, NamedTempFile};

const PAUSE: Duration = Duration::from_secs(1);
/// From the fault until its file is there, the driver has been seen to take 55 ms.
const DUMP_BEGINS_WITHIN: Duration = Duration::from_secs(10);

const IS_STUCK: &str = "a kernel has faulted, and the driver has not begun its dump. It hangs if the program destroys \
                        its context just then: sleep 0.1 s before `cudaDeviceReset`, or before the context's drop";

/// What must stay open while the program runs.
pub struct Preloaded {
    _library: File,
    _folder: File,
    _link: NamedTempFile<()>,
}

/// Preloads `preloaded.rs`. It is in memory, since TMPDIR may forbid code.
pub fn hold_back_exit(command: &mut Command, folder: &Path) -> std::io::Result<Preloaded> {
    let mut library = File::from(memfd_create("gpucheck-preloaded", MemfdFlags::CLOEXEC)?);
    library.write_all(include_bytes!(concat!(env!("OUT_DIR"), "/preloaded.so")))?;
    // A process that outlives this one keeps the path, and a stranger may get this id. So a random name is part of it.
    let link = Builder::new().make_in(folder, |link| symlink(path_of(&library), link))?;
    let folder = File::open(folder)?;
    add_to_list(command, "LD_PRELOAD", path_of(&folder).join(link.path().file_name().unwrap_or_default()));
    // Or AddressSanitizer would refuse to start behind it.
    add_to_list(command, "ASAN_OPTIONS", "verify_asan_link_order=0");
    Ok(Preloaded { _library: library, _folder: folder, _link: link })
}

/// It has no space or colon, at which `LD_PRELOAD` would be split.
fn path_of(file: &File) -> PathBuf {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into()
}

fn add_to_list(command: &mut Command, variable: &str, item: impl Into<OsString>) {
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
        terminal::print_aside(Level::WARNING, IS_STUCK);
    }
}
