//! What gpucheck does for `cargo gpucheck run`, under which the driver aborts the process at a fault.
//!
//! No report can be made then, so each line that launches a kernel is written down ahead of its first launch.

use super::queue::QueueInfo;
use super::suspect::LaunchKey;
use crate::backend::{context, process};
use crate::lock::lock;
use crate::settings::SETTINGS;
use crate::site::Origin;
use crate::status::Platform;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};

static WRITTEN: LazyLock<Mutex<HashMap<Origin, HashSet<String>>>> = LazyLock::new(Mutex::default);

/// The command has the driver name the dump in the same way.
fn path() -> Option<PathBuf> {
    Some(SETTINGS.dump_folder.as_ref()?.join(format!("{}.{}.launches", process::host()?, std::process::id())))
}

pub(super) fn note(launch: &LaunchKey, kernel: Option<&str>) {
    if SETTINGS.dump_folder.is_none() || launch.runs_no_kernel {
        return;
    }
    let (origin, kernel, mut written) = (launch.origin, kernel.unwrap_or_default(), lock(&WRITTEN));
    let kernels = written.entry(origin).or_default();
    if kernels.contains(kernel) {
        return;
    }
    kernels.insert(kernel.into());
    let function = origin.site.function().map(|function| format!(", in {function}")).unwrap_or_default();
    let caller = origin.caller().map(|caller| format!(", called from {caller}")).unwrap_or_default();
    let line = format!("{kernel}\t{}{function}{caller}\n", origin.location());
    if let Some(path) = path() {
        _ = File::options().create(true).append(true).open(path).and_then(|mut file| file.write_all(line.as_bytes()));
    }
}

/// The driver deadlocks if a context is destroyed just as a kernel of it has faulted, and no sync need have shown that.
pub(super) fn keep_context(queue: &QueueInfo) {
    if let Some(device) = queue.device.filter(|_| SETTINGS.dump_folder.is_some() && queue.platform == Platform::Cuda) {
        context::keep_primary(device);
    }
}
