//! `cargo gpucheck run`

mod child;

use crate::cli::Run;
use crate::{Outcome, explain, finding};
use annotate_snippets::Level;
use anyhow::Context;
use signal_hook::consts::{SIGABRT, SIGSEGV};
use std::fs::Permissions;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use tempfile::Builder;

/// Never `skip_abort`: with it, the sync after a fault returns success. With the constant banks, the file is cut short.
const LIGHTWEIGHT: &str =
    "skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,skip_local_memory,skip_constbank_memory";

const NO_DUMP: &str = "the program failed, and the driver wrote no dump of a GPU fault";
const LEFT_TOO_SOON: &str = "a fault inside a library such as cuBLAS can be returned before its dump begins. \
                             If a call returned one, have the program wait a second before it exits";

/// Once it has started the program it does not return, but ends as that does.
pub fn run(options: &Run) -> anyhow::Result<Outcome> {
    let mut folder = Builder::new()
        .prefix("gpucheck-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir()
        .context("cannot make a folder for dumps")?;
    let (program, arguments) = options.command.split_first().context("no program is given")?;
    let status = match child::run(with_dumps(Command::new(program).args(arguments), folder.path())) {
        Ok(status) => status,
        Err(error) => {
            // As a shell has it.
            let status = if error.kind() == ErrorKind::NotFound { 127 } else { 126 };
            finding::print_error(&anyhow::Error::new(error).context(format!("cannot run {}", program.display())));
            drop(folder);
            std::process::exit(status);
        }
    };
    let dumps = explain::dumps_in(folder.path()).unwrap_or_default();
    // A closed stderr must not change the status.
    _ = explain::print(&dumps, &mut std::io::stderr());
    if dumps.is_empty() {
        say_why_there_is_no_dump(status);
    } else if options.keep {
        folder.disable_cleanup(true);
        finding::print_aside(Level::NOTE, &format!("the dumps are kept in {}", folder.path().display()));
    }
    drop(folder);
    child::end_as(status)
}

fn with_dumps<'a>(command: &'a mut Command, folder: &Path) -> &'a mut Command {
    command
        .env("CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "1")
        .env("CUDA_COREDUMP_GENERATION_FLAGS", LIGHTWEIGHT)
        .env("CUDA_COREDUMP_FILE", folder.join(format!("%h.%p.{}", explain::EXTENSION)))
        // At 0, it is the older way to say `skip_abort`.
        .env_remove("CUDA_ENABLE_CPU_COREDUMP_ON_EXCEPTION")
        .env("GPUCHECK_DUMP_FOLDER", folder)
}

fn say_why_there_is_no_dump(status: ExitStatus) {
    if !status.success() && matches!(status.signal(), None | Some(SIGABRT | SIGSEGV)) {
        finding::print_aside(Level::NOTE, NO_DUMP);
    }
    if status.signal() == Some(SIGSEGV) {
        finding::print_aside(Level::HELP, LEFT_TOO_SOON);
    }
}
