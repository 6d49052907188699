//! What can be said about a fault's cause.

use super::{BREADCRUMBS, SYNC_CHECK, Target, breadcrumbs, suspects, sync_check};
use crate::check::site::{Origin, Word};
use crate::driver::Handle;
use std::sync::Arc;

/// When the fault came, relative to the call that returned it. Only `sync-check` knows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Timing {
    Unknown,
    Before,
    /// The stream was idle as the call began, and the call itself returned the fault.
    During,
    /// Likewise, but the wait after the call did.
    After,
}

#[derive(Clone)]
pub(crate) struct Blame {
    pub verdict: Verdict,
    /// Launches that were neither marked nor seen to finish.
    pub suspects: Vec<Suspect>,
}

#[derive(Clone)]
pub(crate) enum Verdict {
    Noticed,
    ThisLaunch,
    Earlier { after: Option<Origin> },
    Marked(Vec<Candidate>),
}

#[derive(Clone)]
pub(crate) struct Suspect {
    pub origin: Origin,
    pub count: u64,
}

#[derive(Clone)]
pub(crate) struct Candidate {
    pub origin: Origin,
    pub kernel: Option<Arc<str>>,
    pub stream: Handle,
    pub launches_since: u32,
    /// The last launch on the stream that is known to have finished.
    pub after: Option<Origin>,
}

impl Blame {
    pub(crate) fn find(origin: Origin, timing: Timing, device: Option<usize>) -> Self {
        // A blocking launch returns its own kernel's fault.
        let blocks = std::env::var_os("CUDA_LAUNCH_BLOCKING").is_some_and(|value| value == "1");
        if blocks && timing == Timing::Unknown && origin.site.is(Word::Launch) {
            suspects::note(origin, &Target::UNKNOWN);
        }
        let candidates = if BREADCRUMBS { breadcrumbs::candidates(device) } else { Vec::new() };
        let mut suspects = suspects::list(device);
        if timing == Timing::After {
            // This very launch is on the list, and is no rival to itself.
            suspects.retain_mut(|suspect| {
                suspect.count -= u64::from(suspect.origin.location() == origin.location());
                suspect.count > 0
            });
        }
        let verdict = match timing {
            Timing::During | Timing::After => Verdict::ThisLaunch,
            Timing::Before => Verdict::Earlier { after: sync_check::last_verified() },
            Timing::Unknown if SYNC_CHECK && suspects.is_empty() => {
                Verdict::Earlier { after: sync_check::last_verified() }
            }
            Timing::Unknown if candidates.is_empty() => Verdict::Noticed,
            Timing::Unknown => Verdict::Marked(candidates),
        };
        Self { verdict, suspects }
    }
}
