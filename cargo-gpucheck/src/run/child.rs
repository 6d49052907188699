//! Stands between a program and whoever started it, so that neither notices.

use rustix::process::{self, DumpableBehavior, Pid, Signal};
use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

const FORWARDED: [i32; 7] = [SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

pub fn run(command: &mut Command) -> std::io::Result<ExitStatus> {
    // SAFETY: it is one system call, which is allowed between `fork` and `exec`.
    unsafe { command.pre_exec(|| Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?)) };
    let mut child = command.spawn()?;
    // Only now, so that the program inherits an ignored signal, as under `nohup`.
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(FORWARDED)?;
    let (id, handle) = (Pid::from_child(&child), signals.handle());
    std::thread::spawn(move || {
        // The terminal sends its keys to the program too. Only the kernel's signals have a positive code.
        let own = signals.forever().filter(|info| info.si_code <= 0 || ![SIGINT, SIGQUIT].contains(&info.si_signo));
        own.filter_map(|info| Signal::from_named_raw(info.si_signo))
            .for_each(|signal| _ = process::kill_process(id, signal));
    });
    child.wait().inspect(|_| handle.close())
}

pub fn end_as(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        // This process's core would replace the program's.
        _ = process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
        _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    std::process::exit(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
}
