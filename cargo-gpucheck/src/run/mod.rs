//! `cargo gpucheck run`, and `sanitize`, which does the same with more checks.

mod child;
mod describe;
mod environment;
mod findings;
mod front;
mod host_memory;
mod process;
mod reader;
mod stage;
mod stall;
mod summary;
mod watch;

pub use child::{end_as, is_ignored};
pub use describe::{Describer, GET_LINES, Trace, text_of};
pub use findings::Totals;
pub use process::Process;
pub use reader::Reply;
pub use stage::Stage;
pub use watch::new_processes;

use crate::cli::{Run, Sanitize};
use crate::explain::{self, Explanation};
use crate::outcome::Outcome;
use crate::protocol::{FOLDER_VARIABLE, checks};
use crate::report::Kind;
use crate::terminal;
use annotate_snippets::Level;
use anyhow::{Context, ensure};
use libc::{SIGABRT, SIGSEGV};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use watch::Seen;

const FILE_IS_THERE: &str =
    "that file is there: it needs a `./` in front, or its interpreter is missing, as when a `#!` line ends in CRLF";
const NO_FINDING: &str = "the program failed, and the driver wrote no dump of a GPU fault";
const MAY_BE_SILENT: &str = "if its numbers were wrong, run it under `cargo gpucheck sanitize`";
const MAY_BE_THE_GUARDS: &str = "if it works without `sanitize`, it may need its buffers as the driver gives them: \
                                 try `--align 512`, and then `--no-guards`";

/// Once it has started the program it does not return, but ends as that does.
pub fn run(options: &Run, checks: Option<&Sanitize>) -> anyhow::Result<Outcome> {
    let (program, arguments) = options.command.split_first().context("no program is given")?;
    let mut command = Command::new(program);
    command.args(arguments);
    if let Some(folder) = folder_of_outer_run()
        && options.is_plain()
        && checks.is_none()
    {
        environment::ask_for_dumps(&mut command, &folder);
        std::process::exit(could_not_start(command.exec(), program));
    }
    ensure!(
        checks.is_some() || folder_of_outer_run().is_none() || std::env::var_os(checks::VARIABLE).is_none(),
        "`run` with options would turn off the checks of the `sanitize` around it: give those options to `sanitize`"
    );
    ensure!(
        !checks.is_some_and(Sanitize::contradicts_itself),
        "`--align`, `--underruns` and `--nan` belong to the memory check, which `--only streams` leaves out"
    );
    let json = options.json.as_deref().map(open_json).transpose()?;
    let stage = Stage::new(&mut command, options, checks)?;
    let (ending, mut seen) = run_and_watch(&mut command, stage.folder.path(), options, checks);
    let why_unseen = stage.why_unseen();
    let mut folder = stage.into_folder();
    let mut status = match ending {
        Ok(status) => status,
        Err(error) => {
            drop(folder);
            std::process::exit(could_not_start(error, program));
        }
    };
    if status.success() && seen.hidden_abort {
        status = failure();
    }
    if status.success() {
        explain::withdraw(folder.path(), |finding| matches!(finding.kind, Kind::OutOfMemory));
    }
    let has_findings = report(folder.path(), json, options.keep, &mut seen.totals);
    if !seen.any_call {
        terminal::print_aside(Level::NOTE, why_unseen);
    }
    if !has_findings && !status.success() && matches!(status.signal(), None | Some(SIGABRT | SIGSEGV)) {
        terminal::print_aside(Level::NOTE, NO_FINDING);
        if seen.totals.coverage.guarded != 0 {
            terminal::print_aside(Level::HELP, MAY_BE_THE_GUARDS);
        } else if checks.is_none() && seen.any_call {
            terminal::print_aside(Level::HELP, MAY_BE_SILENT);
        }
    }
    if has_findings && options.keep {
        folder.disable_cleanup(true);
        terminal::print_aside(Level::NOTE, &format!("all that `explain` needs is kept in {}", folder.path().display()));
    }
    drop(folder);
    if let Some(checks) = checks
        && seen.any_call
    {
        if !terminal::is_quiet() {
            _ = std::io::stderr().write_all(summary::line(seen.totals, !status.success()).as_bytes());
        }
        let has_denied_warnings = checks.deny_warnings && seen.totals.warnings != 0;
        if status.success() && (seen.totals.errors != 0 || has_denied_warnings) {
            status = failure();
        }
    }
    child::end_as(status)
}

/// As cargo's runner, the command runs once for each test program, and each must keep the findings of those before.
pub fn open_json(path: &Path) -> anyhow::Result<File> {
    ensure!(path != Path::new("-"), "`--json` takes a file's name, such as `findings.json` or `/dev/stdout`");
    // Whoever takes the option for a flag has named the program here.
    ensure!(
        !has_other_content(path),
        "`--json` takes a file for the findings, and {} has something else in it",
        path.display()
    );
    let is_runner = std::env::var_os("CARGO_MANIFEST_DIR").is_some();
    let file = if is_runner { File::options().create(true).append(true).open(path) } else { File::create(path) };
    file.with_context(|| format!("cannot write {}", path.display()))
}

fn has_other_content(path: &Path) -> bool {
    let mut first = [0];
    path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut first)).is_ok() && first != *b"{"
}

fn failure() -> ExitStatus {
    ExitStatus::from_raw(1 << 8)
}

fn run_and_watch(
    command: &mut Command,
    folder: &Path,
    options: &Run,
    checks: Option<&Sanitize>,
) -> (std::io::Result<ExitStatus>, Seen) {
    let (is_running, until) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        let watcher = scope.spawn(move || watch::watch(folder, options.timeout, checks, &until));
        let ending = child::run(command);
        drop(is_running);
        // A panic has been printed, and must not cost the program its status.
        (ending, watcher.join().unwrap_or(Seen { any_call: true, ..Seen::default() }))
    })
}

/// Says whether there was anything. A closed stderr or a full disk must not change the program's status.
fn report(folder: &Path, mut json: Option<File>, is_kept: bool, totals: &mut Totals) -> bool {
    let mut has_findings = false;
    for dump in explain::processes_in(folder).unwrap_or_default() {
        let mut explanation = Explanation::of(&dump);
        has_findings |= !explanation.is_empty();
        let lines: String = explanation.reports.iter().map(|report| format!("{}\n", report.json())).collect();
        let printed = explanation.reports.extract_if(.., |report| report.kind.is_printed_at_once());
        let repetitions: String = printed.filter_map(|report| summary::repetition(&report)).collect();
        _ = std::io::stderr().write_all(repetitions.as_bytes());
        _ = explanation.print(&mut std::io::stderr());
        totals.errors += explanation.reports.len() + usize::from(explanation.error.is_some());
        if explanation.error.is_some() && !is_kept {
            terminal::print_aside(Level::HELP, "that file is now removed; `run --keep` keeps it");
        }
        if let Some(Err(error)) = json.as_mut().map(|file| file.write_all(lines.as_bytes())) {
            terminal::print_error(&anyhow::Error::new(error).context("cannot write the file for `--json`"));
        }
    }
    has_findings
}

/// As for cargo's runner under `cargo gpucheck run -- cargo run`. The outer one then reports, and keeps.
fn folder_of_outer_run() -> Option<PathBuf> {
    std::env::var_os(FOLDER_VARIABLE).map(PathBuf::from).filter(|folder| folder.is_dir())
}

/// Says why, and gives the status that a shell has for it.
pub fn could_not_start(error: std::io::Error, program: &OsStr) -> i32 {
    let is_missing = error.kind() == ErrorKind::NotFound;
    terminal::print_error(&anyhow::Error::new(error).context(format!("cannot run {}", program.display())));
    if is_missing && Path::new(program).is_file() {
        terminal::print_aside(Level::HELP, FILE_IS_THERE);
    }
    if is_missing { 127 } else { 126 }
}
