//! Runs the program once, and follows its processes.

use super::output::Output;
use crate::cli::{Inject, Run};
use crate::explain::{self, Explanation};
use crate::protocol::DEEPEST_STACK;
use crate::protocol::field::to_text;
use crate::protocol::injection::{self, Injection};
use crate::protocol::record::{Exit, Record};
use crate::run::{self, Describer, Process, Reply, Stage, Totals};
use anyhow::Context;
use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use rustix::process::{self, Pid, Signal};
use signal_hook::low_level::signal_name;
use std::collections::HashMap;
use std::fs::File;
use std::io::IsTerminal;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A process waits for the reply to each new stack.
const PAUSE: Duration = Duration::from_micros(300);
const BETWEEN_SCANS: Duration = Duration::from_millis(10);
pub const INPUT: &str = "/proc/self/fd/0";

pub struct Runner<'a> {
    options: &'a Inject,
    /// The signal that has come to end this command, or 0.
    interruption: Arc<AtomicUsize>,
}

#[derive(Clone, Copy)]
pub struct Plan {
    pub timeout: Option<Duration>,
    pub shows_output: bool,
    pub is_only_run: bool,
}

pub struct Ending {
    pub status: ExitStatus,
    pub time: Duration,
    /// The timeout, if that has ended it.
    pub timeout: Option<Duration>,
    /// How each process that has called the driver has ended. It is `None` for one that has died of a signal.
    pub exits: HashMap<u32, Option<Exit>>,
    /// `run`'s, for each process.
    pub explanations: Vec<Explanation>,
    pub output: Output,
    /// What to say if it has made no CUDA call.
    pub why_unseen: Option<&'static str>,
}

/// A program that is running. Its drop ends all that it has started.
struct Trial {
    child: Child,
    processes: Vec<Process>,
    has_seen_a_call: bool,
    exits: HashMap<u32, Option<Exit>>,
    is_late: bool,
}

impl<'a> Runner<'a> {
    pub fn new(options: &'a Inject) -> std::io::Result<Self> {
        let interruption = Arc::default();
        for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|&signal| !run::is_ignored(signal)) {
            signal_hook::flag::register_usize(signal, Arc::clone(&interruption), signal as usize)?;
        }
        Ok(Self { options, interruption })
    }

    pub fn run(
        &self,
        plan: Plan,
        mut listen: impl FnMut(Record<'_>, &Describer<'_>) -> Reply,
    ) -> anyhow::Result<Ending> {
        let (program, arguments) = self.options.command.split_first().context("no program is given")?;
        let mut command = Command::new(program);
        let stage = self.stage(command.args(arguments), plan)?;
        let mut output = Output::of(&mut command, plan.shows_output).context("cannot read the program's output")?;
        let start = Instant::now();
        let mut trial = match Trial::start(&mut command) {
            Ok(trial) => trial,
            Err(error) => {
                drop(stage);
                std::process::exit(run::could_not_start(error, program));
            }
        };
        let mut last_scan = start;
        let status = loop {
            let status = trial.child.try_wait()?;
            if status.is_some() || last_scan.elapsed() >= BETWEEN_SCANS {
                last_scan = Instant::now();
                trial.scan(stage.folder.path(), status.is_some(), &mut listen)?;
            }
            output.read()?;
            if let signal @ 1.. = self.interruption.load(Relaxed) {
                drop((trial, stage));
                run::end_as(ExitStatus::from_raw(signal as i32));
            }
            if let Some(status) = status {
                break status;
            }
            if plan.timeout.is_some_and(|timeout| start.elapsed() > timeout) {
                trial.end_late_run();
            }
            for process in &mut trial.processes {
                process.catch_up(&mut listen);
            }
            std::thread::sleep(PAUSE);
        };
        output.finish()?;
        Ok(Ending {
            status,
            time: start.elapsed(),
            timeout: if trial.is_late { plan.timeout } else { None },
            exits: std::mem::take(&mut trial.exits),
            explanations: explain::processes_in(stage.folder.path())?
                .iter()
                .map(|dump| Explanation::of(dump))
                .collect(),
            output,
            why_unseen: (!trial.has_seen_a_call).then(|| stage.why_unseen()),
        })
    }

    fn stage(&self, command: &mut Command, plan: Plan) -> anyhow::Result<Stage> {
        let stack_depth = Some(DEEPEST_STACK as u16);
        // Any timeout has the interposer tell of the GPU's progress.
        let watching = Run { timeout: Some(Duration::MAX), stack_depth, json: None, keep: false, command: Vec::new() };
        let stage = Stage::new(command, &watching, None)?;
        command.env(injection::VARIABLE, to_text(Injection { memory_limit: self.options.memory_limit.unwrap_or(0) }));
        // Each run needs the same input, and only a file can be read again.
        if !plan.is_only_run || std::io::stdin().is_terminal() {
            command.stdin(if Path::new(INPUT).is_file() { File::open(INPUT)?.into() } else { Stdio::null() });
        }
        Ok(stage)
    }
}

impl Ending {
    pub fn has_dumped_fault(&self) -> bool {
        self.explanations.iter().any(|explanation| explanation.has_dumped_fault)
    }

    pub fn has_vanished(&self, process: u32) -> bool {
        self.exits.get(&process) == Some(&None)
    }

    pub fn print_reports(&self) {
        for explanation in &self.explanations {
            _ = explanation.print(&mut std::io::stderr());
        }
    }

    pub fn text(&self) -> String {
        match (self.timeout, self.status.signal()) {
            (Some(timeout), _) => format!("is still running after {:.1} s", timeout.as_secs_f64()),
            (_, Some(signal)) => format!("dies of {}", signal_name(signal).unwrap_or("a signal")),
            _ => format!("exits with {}", self.status.code().unwrap_or_default()),
        }
    }
}

impl Trial {
    fn start(command: &mut Command) -> std::io::Result<Self> {
        // SAFETY: it makes only system calls that are allowed between `fork` and `exec`.
        unsafe {
            command.pre_exec(|| {
                // In a session of its own it can be killed whole, and a read of the terminal fails where it would stop it.
                process::setsid()?;
                Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?)
            })
        };
        let child = command.spawn()?;
        Ok(Self { child, processes: Vec::new(), has_seen_a_call: false, exits: HashMap::new(), is_late: false })
    }

    /// Takes up the new processes, and finishes those that have ended.
    fn scan(
        &mut self,
        folder: &Path,
        is_over: bool,
        mut listen: impl FnMut(Record<'_>, &Describer<'_>) -> Reply,
    ) -> anyhow::Result<()> {
        self.processes.extend(run::new_processes(folder, None));
        self.has_seen_a_call |= !self.processes.is_empty();
        for mut process in self.processes.extract_if(.., |process| is_over || process.has_ended()) {
            let has_ended = process.has_ended();
            process.catch_up(&mut listen);
            if has_ended {
                self.exits.insert(process.history.process, process.history.exit);
            } else {
                process.kill();
            }
            process.finish(&mut Totals::default())?;
        }
        Ok(())
    }

    /// A process that waits for the GPU first gets the time to write its dump.
    fn end_late_run(&mut self) {
        if !std::mem::replace(&mut self.is_late, true) {
            for process in self.processes.iter_mut().filter(|process| !process.stall.length().is_zero()) {
                process.end_if_busy(process.stall.length());
            }
        }
        if !self.processes.iter().any(Process::is_being_ended) {
            self.kill();
        }
    }

    /// A launcher may have put its ranks in groups of their own.
    fn kill(&mut self) {
        _ = process::kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        _ = self.child.kill();
        self.processes.iter().for_each(Process::kill);
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        self.kill();
        _ = self.child.wait();
    }
}
