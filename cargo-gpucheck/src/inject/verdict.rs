//! What a program has made of a failed allocation.

use super::aftermath::{Aftermath, Denial, Misuse, NullLaunch, OfProcess};
use super::remarks::{Remarks, speaks_of_memory};
use super::trial::Ending;
use crate::protocol::record::Exit;
use crate::report::{Kind, Report};
use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};
use std::os::unix::process::ExitStatusExt;

/// A shell or a launcher exits with 128 more than its child's signal.
const CRASHES: [i32; 5] = [128 + SIGABRT, 128 + SIGBUS, 128 + SIGFPE, 128 + SIGILL, 128 + SIGSEGV];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Handled,
    Panicked,
    Ignored,
    Crashed,
    Hung,
    NotReached,
}

pub struct Judgement {
    pub verdict: Verdict,
    /// What the program did.
    pub detail: String,
    /// The latest first.
    pub denials: Vec<Denial>,
    pub misuse: Option<Misuse>,
    /// The program has succeeded, and so has each process that had a failure. One that complains and stops has not.
    pub has_recovered: bool,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Handled => "handled",
            Self::Panicked => "panicked",
            Self::Ignored => "ignored",
            Self::Crashed => "crashed",
            Self::Hung => "hung",
            Self::NotReached => "not reached",
        }
    }

    pub fn is_error(self) -> bool {
        matches!(self, Self::Ignored | Self::Crashed | Self::Hung)
    }
}

/// `usual` is the ending of a run in which nothing has failed, if there was one.
pub fn judge(aftermath: Aftermath<'_>, ending: &Ending, usual: Option<&Ending>) -> Judgement {
    let reports = ending.explanations.iter().flat_map(|explanation| &explanation.reports);
    let faults: Vec<&Report> = reports.filter(|report| matches!(report.kind, Kind::Fault)).collect();
    let mut affected: Vec<_> =
        aftermath.processes.into_iter().filter(|(_, process)| !process.denials.is_empty()).collect();
    let ids: Vec<u32> = affected.iter().map(|&(id, _)| id).collect();
    let has_gone_on = affected.iter().any(|(_, process)| process.has_gone_on);
    let misuse = affected
        .iter_mut()
        .enumerate()
        .find_map(|(index, (_, process))| Some((index, misuse_in(process, &faults, ending)?)));
    let (index, misuse) = misuse.unzip();
    let denials = affected.into_iter().nth(index.unwrap_or(0)).map(|(_, process)| process.denials).unwrap_or_default();

    // A script may well kill its server or its workers each time.
    let usually_vanishes = aftermath
        .target
        .zip(usual)
        .is_some_and(|(target, usual)| target.processes.iter().any(|&id| usual.has_vanished(id)));
    let has_vanished = !usually_vanishes && ids.iter().any(|&id| ending.has_vanished(id));
    let has_failed = ids.iter().any(|id| ending.exits.get(id) == Some(&Some(Exit::Failure)));
    let no_remarks = Remarks::default();
    let usual_remarks = usual.map_or(&no_remarks, |usual| &usual.output.remarks);
    let has_given_up = !has_gone_on && ending.output.remarks.new_complaint(usual_remarks).is_some();
    let has_recovered = ending.status.success() && !has_failed && !has_vanished && !has_given_up;

    let (verdict, detail) = if aftermath.target.is_some_and(|target| !aftermath.sites.contains(&target.site)) {
        (Verdict::NotReached, format!("this run never got there, and {}", ending.text()))
    } else if let Some(misuse) = &misuse {
        let source = if denials.len() > 1 { ", from this failure or an earlier one" } else { "" };
        let undumped = faults.first().filter(|_| !ending.has_dumped_fault());
        let doubt = undumped.map(|fault| format!("; {}", fault.title)).unwrap_or_default();
        (Verdict::Ignored, format!("{} gets the null pointer at {}{source}{doubt}", misuse.name(), misuse.trace.line()))
    } else if let Some(fault) = faults.first() {
        (Verdict::Crashed, fault.title.clone())
    } else if ending.timeout.is_some() {
        (Verdict::Hung, ending.text())
    } else {
        on_the_host(ending, usual_remarks, has_vanished, has_failed, has_recovered)
    };
    Judgement { verdict, detail, denials, misuse, has_recovered }
}

/// The interposer has held the exit for the kernels, so one that is still unfinished has had no chance to fault, or has left no dump.
fn misuse_in(process: &mut OfProcess, faults: &[&Report], ending: &Ending) -> Option<Misuse> {
    let is_cut_short = if faults.is_empty() { ending.status.signal().is_none() } else { !ending.has_dumped_fault() };
    let is_harmful = |launch: &NullLaunch| {
        let has_faulted = faults.iter().any(|fault| fault.call.as_ref() == Some(&launch.misuse.call));
        has_faulted || (is_cut_short && !launch.has_finished)
    };
    process.launches.drain(..).find(is_harmful).map(|launch| launch.misuse).or_else(|| process.refused_use.take())
}

fn on_the_host(
    ending: &Ending,
    usual: &Remarks,
    has_vanished: bool,
    has_failed: bool,
    has_recovered: bool,
) -> (Verdict, String) {
    let remarks = &ending.output.remarks;
    let has_peer_crashed =
        ending.status.code().is_some_and(|code| CRASHES.contains(&code)) && ending.exits.values().any(Option::is_none);
    let has_unread_dump = ending.explanations.iter().any(|explanation| explanation.error.is_some());
    let has_crashed = ending.status.signal().is_some() || has_vanished || has_peer_crashed || has_unread_dump;
    // A panic aborts where it cannot unwind.
    if let Some(panic) = remarks.new_panic(usual)
        && matches!(ending.status.signal(), None | Some(SIGABRT))
        && (!has_crashed || speaks_of_memory(&panic.message))
    {
        return (Verdict::Panicked, format!("at {} {}", panic.place, panic.message));
    }
    let (verdict, what) = match (has_crashed, ending.status.signal()) {
        (true, None) => (Verdict::Crashed, format!("a process dies of a signal, and the program {}", ending.text())),
        (true, Some(_)) => (Verdict::Crashed, ending.text()),
        _ if has_recovered => return (Verdict::Handled, "recovers and succeeds".into()),
        _ if has_failed && ending.status.success() => {
            (Verdict::Handled, "that process fails, and the program exits with 0".into())
        }
        _ => (Verdict::Handled, ending.text()),
    };
    (verdict, what + &remarks.new_complaint(usual).map(|line| format!(": {line}")).unwrap_or_default())
}
