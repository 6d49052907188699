//! What gpucheck does for `cargo gpucheck run`, under which the driver aborts the process at a fault.
//!
//! No report can be made then, so each line that launches a kernel is written down ahead of its first launch.

use super::suspect::LaunchKey;
use crate::backend::process;
use crate::lock::lock;
use crate::settings::SETTINGS;
use crate::site::Origin;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

/// A dump has been seen to begin within 0.3 s of the call that returned its fault.
const DUMP_BEGINS_WITHIN: Duration = Duration::from_secs(1);
/// That of a full card takes 7 s.
const DUMP_ENDS_WITHIN: Duration = Duration::from_secs(60);

static WRITTEN: LazyLock<Mutex<HashMap<Origin, HashSet<String>>>> = LazyLock::new(Mutex::default);

/// The command has the driver name the dump in the same way.
fn path(extension: &str) -> Option<PathBuf> {
    Some(SETTINGS.dump_folder.as_ref()?.join(format!("{}.{}.{extension}", process::host()?, std::process::id())))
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
    if let Some(path) = path("launches") {
        _ = File::options().create(true).append(true).open(path).and_then(|mut file| file.write_all(line.as_bytes()));
    }
}

/// For the exit after a fault. One inside cuBLAS is returned before its dump begins, and an exit then loses the dump.
pub(crate) fn wait_for_dump() {
    let (Some(dump), start) = (path("nvcudmp"), Instant::now()) else { return };
    // The driver ends the wait, by its abort.
    while start.elapsed() < if dump.exists() { DUMP_ENDS_WITHIN } else { DUMP_BEGINS_WITHIN } {
        std::thread::sleep(Duration::from_millis(50));
    }
}
