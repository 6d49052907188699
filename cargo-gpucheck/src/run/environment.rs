//! The variables that have the driver write dumps, and that tell the interposer what to do.

use super::process::PIPE_EXTENSION;
use crate::cli::{Check, Run, Sanitize};
use crate::protocol::checks::{self, Checks};
use crate::protocol::field::to_text;
use crate::protocol::{DEPTH_VARIABLE, DUMP_EXTENSION, DUMPS_VARIABLE, FOLDER_VARIABLE, PULSE_VARIABLE, injection};
use std::path::Path;
use std::process::Command;

const DEFAULT_STACK_DEPTH: u16 = 64;
const DEFAULT_ALIGNMENT: u64 = 16;

/// Never `skip_abort`: with it, the sync after a fault returns success. With the constant banks, the file is cut short.
const LIGHTWEIGHT: &str =
    "skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,skip_local_memory,skip_constbank_memory";

pub fn ask_for_dumps(command: &mut Command, folder: &Path) {
    command
        .env(DUMPS_VARIABLE, "0")
        .env("CUDA_COREDUMP_GENERATION_FLAGS", LIGHTWEIGHT)
        // Drivers before 545 know no flags, and would dump all of the card's memory.
        .env("CUDA_ENABLE_LIGHTWEIGHT_COREDUMP", "1")
        .env("CUDA_COREDUMP_FILE", folder.join(format!("%h.%p.{DUMP_EXTENSION}")))
        // At 0, it is the older way to say `skip_abort`.
        .env_remove("CUDA_ENABLE_CPU_COREDUMP_ON_EXCEPTION")
        // With either of these, the driver writes no dump.
        .env_remove("CUDA_INJECTION64_PATH")
        .env_remove("CUDA_DEVICE_WAITS_ON_EXCEPTION")
        .env(FOLDER_VARIABLE, folder);
}

pub fn ask_for_records(command: &mut Command, folder: &Path, options: &Run, checks: Option<&Sanitize>) {
    command
        .env(DEPTH_VARIABLE, options.stack_depth.unwrap_or(DEFAULT_STACK_DEPTH).to_string())
        .env_remove(PULSE_VARIABLE)
        .env_remove(injection::VARIABLE)
        .env_remove(checks::VARIABLE);
    if let Some(&Sanitize { only, align, underruns, nan, no_guards, .. }) = checks {
        let has_guards = !no_guards && only != Some(Check::Streams);
        let finds_races = only != Some(Check::Memory);
        let checks = Checks {
            alignment: align.unwrap_or(DEFAULT_ALIGNMENT),
            has_guards,
            guards_start: underruns,
            finds_nans: nan,
            finds_races,
        };
        command.env(checks::VARIABLE, to_text(checks));
        // The checks take places in a queue, and a program may need all 1,020 of its own.
        command.env("CUDA_SCALE_LAUNCH_QUEUES", "4x");
        // A program may insist on its own value.
        if checks::chosen_queues().is_none() {
            command.env(checks::QUEUES_VARIABLE, checks::QUEUES.to_string());
        }
    }
    if options.timeout.is_some() {
        command
            .env(PULSE_VARIABLE, "1")
            .env("CUDA_ENABLE_USER_TRIGGERED_COREDUMP", "1")
            .env("CUDA_COREDUMP_PIPE", folder.join(format!("%h.%p.{PIPE_EXTENSION}")));
    }
}
