//! What can be said about a fault's cause.

use super::pending::{FaultPlace, PENDING, Suspect};
use super::{Candidate, breadcrumbs, sync_check};
use crate::backend::Handle;
use crate::settings::{BlameMode, SETTINGS};
use crate::site::Origin;

/// When a fault came, relative to the launch that met it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Timing {
    Unknown,
    Before,
    /// `sync-check` had found its stream idle and healthy just before.
    During,
    /// The launch waited for its own kernel, as all earlier ones had for theirs.
    Blocking,
}

#[derive(Clone)]
pub(crate) struct Blame {
    pub mode: BlameMode,
    pub verdict: Verdict,
    /// Launches that were neither marked nor seen to finish.
    pub suspects: Vec<Suspect>,
}

#[derive(Clone)]
pub(crate) enum Verdict {
    /// Nothing is known beyond the suspects.
    OnlyNoticed,
    ThisLaunch,
    /// It came from work that `sync-check` did not wait for.
    EarlierWork {
        last_verified: Option<Origin>,
    },
    Marked(Vec<Candidate>),
}

impl Blame {
    pub(crate) fn find(timing: Timing, context: Option<Handle>, device: Option<usize>) -> Self {
        let mode = SETTINGS.blame_mode;
        breadcrumbs::clear_launches_ahead_of_marks();
        // In this order, since a launch is marked before it leaves the list.
        let suspects = PENDING.suspects(FaultPlace { context, device }, timing);
        let candidates = breadcrumbs::candidates(device);
        let verdict = match timing {
            Timing::During | Timing::Blocking => Verdict::ThisLaunch,
            Timing::Unknown if !candidates.is_empty() => Verdict::Marked(candidates),
            Timing::Unknown if mode != BlameMode::SyncCheck || !suspects.is_empty() => Verdict::OnlyNoticed,
            Timing::Unknown | Timing::Before => Verdict::EarlierWork { last_verified: sync_check::last_verified() },
        };
        Self { mode, verdict, suspects }
    }
}
