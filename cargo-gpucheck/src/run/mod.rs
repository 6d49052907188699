//! `cargo gpucheck run`

mod child;
mod late_dump;
// Named here only so that rustfmt and clippy see it.
#[cfg(clippy)]
mod preloaded;

use crate::cli::Run;
use crate::outcome::Outcome;
use crate::{explain, terminal};
use annotate_snippets::Level;
use anyhow::{Context, ensure};
use libc::{SIGABRT, SIGSEGV};
use std::ffi::OsStr;
use std::fs::Permissions;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use tempfile::{Builder, TempDir};

/// Never `skip_abort`: with it, the sync after a fault returns success. With the constant banks, the file is cut short.
const LIGHTWEIGHT: &str =
    "skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,skip_local_memory,skip_constbank_memory";

const FOLDER_VARIABLE: &str = "GPUCHECK_DUMP_FOLDER";

const FILE_IS_THERE: &str =
    "that file is there: it needs a `./` in front, or its interpreter is missing, as when a `#!` line ends in CRLF";
const NO_DUMP: &str = "the program failed, and the driver wrote no dump of a GPU fault";
const LEFT_TOO_SOON: &str = "if it crashed as it exited, a dump may just have been beginning: \
                             have the program wait a second before it exits";

/// Once it has started the program it does not return, but ends as that does.
pub fn run(options: &Run) -> anyhow::Result<Outcome> {
    let (program, arguments) = options.command.split_first().context("no program is given")?;
    let mut command = Command::new(program);
    command.args(arguments);
    if let Some(folder) = folder_of_outer_run().filter(|_| !options.keep) {
        std::process::exit(could_not_start(with_dumps(&mut command, &folder).exec(), program));
    }
    let mut folder = new_folder().context("cannot make a folder for dumps under TMPDIR")?;
    let path = folder.path().to_owned();
    let preloaded = late_dump::hold_back_exit(&mut command, &path).context("cannot make the library to preload")?;
    let watch = move |process: u32| late_dump::tell_if_stuck(process, &path);
    let status = match child::run(with_dumps(&mut command, folder.path()), watch) {
        Ok(status) => status,
        Err(error) => {
            drop(folder);
            std::process::exit(could_not_start(error, program));
        }
    };
    drop(preloaded);
    let dumps = explain::dumps_in(folder.path()).unwrap_or_default();
    // A closed stderr must not change the status.
    let outcome = explain::print(&dumps, &mut std::io::stderr());
    if dumps.is_empty() {
        say_why_there_is_no_dump(status);
    } else if options.keep {
        folder.disable_cleanup(true);
        terminal::print_aside(Level::NOTE, &format!("the dumps are kept in {}", folder.path().display()));
    } else if matches!(outcome, Ok(Outcome::CouldNotRun)) {
        terminal::print_aside(Level::HELP, "that file is now removed; `run --keep` keeps it");
    }
    drop(folder);
    child::end_as(status)
}

/// As for cargo's runner under `cargo gpucheck run -- cargo run`. The outer one then reports, and keeps.
fn folder_of_outer_run() -> Option<PathBuf> {
    std::env::var_os(FOLDER_VARIABLE).map(PathBuf::from).filter(|folder| folder.is_dir())
}

fn new_folder() -> anyhow::Result<TempDir> {
    let folder = Builder::new().prefix("gpucheck-").permissions(Permissions::from_mode(0o700)).tempdir()?;
    let path = folder.path().to_string_lossy();
    ensure!(!path.contains('%'), "the driver would read the `%` in {path} as a pattern");
    Ok(folder)
}

/// Says why, and gives the status that a shell has for it.
fn could_not_start(error: std::io::Error, program: &OsStr) -> i32 {
    let is_missing = error.kind() == ErrorKind::NotFound;
    terminal::print_error(&anyhow::Error::new(error).context(format!("cannot run {}", program.display())));
    if is_missing && Path::new(program).is_file() {
        terminal::print_aside(Level::HELP, FILE_IS_THERE);
    }
    if is_missing { 127 } else { 126 }
}

fn with_dumps<'a>(command: &'a mut Command, folder: &Path) -> &'a mut Command {
    command
        .env("CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "1")
        .env("CUDA_COREDUMP_GENERATION_FLAGS", LIGHTWEIGHT)
        .env("CUDA_COREDUMP_FILE", folder.join(format!("%h.%p.{}", explain::EXTENSION)))
        // At 0, it is the older way to say `skip_abort`.
        .env_remove("CUDA_ENABLE_CPU_COREDUMP_ON_EXCEPTION")
        // With a profiler's library there, the driver writes no dump.
        .env_remove("CUDA_INJECTION64_PATH")
        .env(FOLDER_VARIABLE, folder)
}

fn say_why_there_is_no_dump(status: ExitStatus) {
    if !status.success() && matches!(status.signal(), None | Some(SIGABRT | SIGSEGV)) {
        terminal::print_aside(Level::NOTE, NO_DUMP);
    }
    if status.signal() == Some(SIGSEGV) {
        terminal::print_aside(Level::HELP, LEFT_TOO_SOON);
    }
}
