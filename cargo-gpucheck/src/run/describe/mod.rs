//! What a process's history adds to its dump, and the findings that need no dump.

mod address;
mod arguments;
mod candidates;
mod findings;
mod guards;
mod races;
mod shortage;
mod stack;

pub use stack::{Trace, text_of};

use super::host_memory::HostMemory;
use crate::explain::{Annotation, Notes, Subject, kernel_in_words, waited_for};
use crate::history::{Fault, History, Reach, Stack};
use crate::protocol::checks::{QUEUES, QUEUES_VARIABLE};
use crate::report::{Kind, Place, Report, Row, at_most};
use crate::symbols::{Frame, Symbols};
use std::cell::RefCell;
use std::time::Duration;

pub const GET_LINES: &str = "for the host's lines, build with debug information: `debug = \"line-tables-only\"` in the \
                         Cargo profile, or `-g`. That does not turn optimisation off";

pub struct Describer<'a> {
    pub history: &'a History,
    host_memory: &'a HostMemory,
    symbols: &'a RefCell<Symbols>,
}

impl<'a> Describer<'a> {
    pub fn new(history: &'a History, host_memory: &'a HostMemory, symbols: &'a RefCell<Symbols>) -> Self {
        Self { history, host_memory, symbols }
    }

    /// `subjects` are those of the process's dump, if it has left one. `timeout` is given if that has ended it.
    pub fn notes(&self, subjects: Vec<Subject>, timeout: Option<Duration>) -> Notes {
        let mut notes = Notes::new(timeout);
        if let Some(timeout) = timeout
            && subjects.is_empty()
        {
            notes.findings.push(self.hang_without_kernel(timeout));
        }
        if let Some(fault) = &self.history.first_fault
            && subjects.is_empty()
        {
            notes.findings.push(self.fault_without_dump(fault));
        }
        for subject in subjects {
            let annotation = self.annotation(&subject);
            notes.annotate(subject, annotation);
        }
        if let Some(shortage) = &self.history.shortage
            && !self.history.has_succeeded()
        {
            notes.findings.extend(self.shortage(shortage));
        }
        notes
    }

    /// The user's own line on that stack.
    pub fn place_of(&self, stack: &Stack) -> Place {
        self.trace(stack).places.into_iter().next().unwrap_or_default()
    }

    pub fn frames(&self, stack: &Stack) -> Vec<Frame> {
        self.symbols.borrow_mut().frames(stack)
    }

    pub fn trace(&self, stack: &Stack) -> Trace {
        Trace::of(self.frames(stack))
    }

    fn annotation(&self, subject: &Subject) -> Annotation {
        let candidates = self.candidates(subject);
        let mut rows = self.address_rows(subject, &candidates);
        let (cause, more_help) = self.guard_rows(subject, &candidates, rows.is_empty());
        rows.extend(self.launch_rows(&candidates));
        rows.extend(cause);
        let first = candidates.groups.first().map(|group| self.trace(&group.sent.launch.stack));
        let lacks_lines = first.as_ref().is_some_and(|trace| trace.is_own && !trace.has_line());
        let help = more_help.into_iter().chain(lacks_lines.then_some(GET_LINES)).map(Into::into).collect();
        let place = first.and_then(|trace| trace.places.into_iter().next());
        Annotation { rows, place: place.unwrap_or_default(), help }
    }

    fn process(&self) -> String {
        format!("host {}, process {}", self.history.host, self.history.process)
    }

    fn fault_without_dump(&self, Fault { function, status, stack }: &Fault) -> Report {
        const HELP: &str = "only a dump has the kernel and its line. The driver writes none with a library in \
                            `CUDA_INJECTION64_PATH`, such as a profiler's";
        let trace = self.trace(stack);
        Report {
            kind: Kind::Fault,
            is_warning: false,
            repeats: 0,
            title: "a kernel has faulted, and no dump shows which".into(),
            call: None,
            place: trace.places.first().cloned().unwrap_or_default(),
            rows: vec![
                Row::new("cause", [format!("`{function}` is the first call to return that, as status {status}")]),
                Row::new("call", trace.lines()),
                Row::new("on", [self.process()]),
                Row::new("help", [HELP]),
            ],
        }
    }

    pub fn too_few_queues(&self) -> Report {
        let cause = format!("{QUEUES_VARIABLE} leaves the checks none of the card's queues");
        Report {
            kind: Kind::Unsupported,
            is_warning: true,
            repeats: 0,
            title: "no launch or download is checked".into(),
            call: None,
            place: Place::default(),
            rows: vec![
                Row::new("cause", [cause, "overruns still fault, but unwritten memory and most races pass".into()]),
                Row::new("on", [self.process()]),
                Row::new("help", [format!("have the program run with {QUEUES_VARIABLE}={QUEUES}")]),
            ],
        }
    }

    /// The dump has shown no kernel, or the driver has given none.
    fn hang_without_kernel(&self, timeout: Duration) -> Report {
        const MOST_STREAMS: usize = 6;
        const HELP: &str = "no dump shows a kernel that runs. If none does, a stream waits for a value, a semaphore, \
                            a host function, or an event behind one of those";
        let mut heads = self.history.queues.sent(Reach::Head);
        heads.dedup_by_key(|sent| sent.position);
        let traces: Vec<_> = heads.iter().map(|sent| self.trace(sent.replay.unwrap_or(&sent.launch.stack))).collect();
        let lines = heads.iter().zip(&traces).map(|(sent, trace)| match sent.replay {
            Some(_) => format!("a graph, from {}", trace.line()),
            None => format!("{}, from {}", kernel_in_words(&sent.launch.kernel.name), trace.line()),
        });
        let mut pending = at_most(MOST_STREAMS, lines.collect());
        if !pending.is_empty() {
            pending.insert(0, "the first unfinished launch of each stream:".into());
        }
        Report {
            kind: Kind::Hang,
            is_warning: false,
            repeats: 0,
            title: waited_for(timeout.as_secs_f64()),
            call: None,
            place: traces.first().and_then(|trace| trace.places.first().cloned()).unwrap_or_default(),
            rows: vec![Row::new("on", [self.process()]), Row::new("pending", pending), Row::new("help", [HELP])],
        }
    }
}
