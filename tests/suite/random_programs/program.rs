//! Programs of threads, streams, contexts and devices, made from a seed.

use fastrand::Rng;

pub const CONTEXTS: usize = 2;
pub const EVENTS: usize = 2;
/// How many lines the good launches stand on. The bad one has one more, to itself.
pub const SITES: usize = 6;
/// Each thread's words of device memory, one for each step.
pub const MOST_STEPS: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stream {
    Null,
    PerThread,
    /// Created, and used by every thread.
    Shared,
    /// Created by this thread, which may drop it.
    Own,
}

#[derive(Clone, Copy, Debug)]
pub enum Delay {
    None,
    Checked,
    Unchecked,
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
    Launch {
        site: usize,
    },
    /// Through a launcher, which does not show its stream.
    LaunchUnseen,
    /// cuBLAS clears the step's word, or with `is_bad` one that is not there. Without the feature it is a plain launch.
    Routine {
        is_bad: bool,
    },
    /// The delay keeps it unfinished while the program goes on.
    LaunchBad {
        delay: Delay,
    },
    Capture {
        launches: usize,
        is_bad: bool,
    },
    Sync,
    Poll,
    SyncContext,
    RecordEvent(usize),
    SyncEvent(usize),
    PollEvent(usize),
    WaitForEvent(usize),
    ReadBack,
    /// Neither of these two waits.
    ReadBackNothing,
    ReadBackToPinned,
    /// The new one will often have the same handle.
    ReplaceOwnStream {
        is_blocking: bool,
    },
    /// The rest of the steps run on a new thread, which has new per-thread streams.
    ChangeThread,
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub context: usize,
    pub stream: Stream,
    pub action: Action,
}

#[derive(Debug)]
pub struct Program {
    pub threads: Vec<Vec<Step>>,
    pub has_fault: bool,
    /// The second context is on another device, if there is one.
    pub has_two_devices: bool,
}

impl Program {
    pub fn new(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let contexts = random.usize(1..=CONTEXTS);
        let mut threads: Vec<Vec<_>> = (0..random.usize(1..=4))
            .map(|_| (0..random.usize(4..=MOST_STEPS)).map(|_| Step::new(random, contexts)).collect())
            .collect();
        let has_fault = random.u8(..4) != 0;
        if has_fault {
            let steps = random.choice(&mut threads).unwrap();
            let step = random.choice(steps).unwrap();
            step.action = match step.action {
                Action::Capture { launches, .. } => Action::Capture { launches, is_bad: true },
                Action::Routine { .. } => Action::Routine { is_bad: true },
                _ => {
                    Action::LaunchBad { delay: random.choice([Delay::None, Delay::Checked, Delay::Unchecked]).unwrap() }
                }
            };
        }
        Self { threads, has_fault, has_two_devices: random.bool() }
    }
}

impl Step {
    fn new(random: &mut Rng, contexts: usize) -> Self {
        let event = random.usize(..EVENTS);
        let action = match random.u8(..30) {
            0..10 => Action::Launch { site: random.usize(..SITES) },
            10 => Action::LaunchUnseen,
            11 | 12 => Action::Capture { launches: random.usize(1..4), is_bad: false },
            13 | 14 => Action::Sync,
            15 => Action::Poll,
            16 => Action::SyncContext,
            17 | 18 => Action::RecordEvent(event),
            19 => Action::SyncEvent(event),
            20 => Action::PollEvent(event),
            21 => Action::WaitForEvent(event),
            22 => Action::ReadBack,
            23 => Action::ReadBackNothing,
            24 => Action::ReadBackToPinned,
            25 | 26 => Action::ReplaceOwnStream { is_blocking: random.bool() },
            27 | 28 => Action::Routine { is_bad: false },
            _ => Action::ChangeThread,
        };
        let streams = [Stream::PerThread, Stream::Own, Stream::Own, Stream::Null, Stream::Shared];
        // Nobody else may use a stream while it captures.
        let choices = if matches!(action, Action::Capture { .. }) { 3 } else { streams.len() };
        Self { context: random.usize(..contexts), stream: streams[random.usize(..choices)], action }
    }
}
