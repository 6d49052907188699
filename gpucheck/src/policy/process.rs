//! What gpucheck does once in a process: at its first tracked call or failure, and at its end.

use super::{handlers, offer};
use crate::backend::process;
use crate::report::history;
use crate::settings::SETTINGS;
use std::sync::{LazyLock, OnceLock};

/// The id of the process that has started. A forked child inherits the exit hook, and none of the faults.
static STARTED: OnceLock<u32> = OnceLock::new();

#[inline]
pub(crate) fn start() {
    STARTED.get_or_init(|| {
        LazyLock::force(&SETTINGS);
        process::at_exit(report_what_would_be_lost);
        std::process::id()
    });
}

/// Thread-locals are gone by now, and the driver may be.
extern "C" fn report_what_would_be_lost() {
    if STARTED.get() != Some(&std::process::id()) {
        return;
    }
    offer::withdraw_all();
    if !handlers::has_reporter() {
        for fault in history::faults().iter().filter(|fault| !fault.was_shown()) {
            handlers::write_to_stderr("at exit, the whole report of a fatal fault:\n", fault);
        }
    }
}
