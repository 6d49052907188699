//! Which launch caused a fault.
//!
//! Each launch and sync calls `begin` ahead of the call and `finish` after its success. What happens
//! there depends on the build: the site becomes a suspect, leaves a breadcrumb, or is waited for.

mod breadcrumbs;
pub(crate) mod launcher;
mod suspects;
mod sync_check;
mod tally;
mod target;
mod verdict;

use crate::Library;
use crate::check::site::{Origin, Word};
use crate::report::Incident;
use crate::status::Failure;
use std::cell::{Cell, RefCell};
use sync_check::Waited;
pub(crate) use target::{Kernel, Queue, Target};
pub(crate) use verdict::{Blame, Candidate, Suspect, Timing, Verdict};

pub(crate) const SYNC_CHECK: bool = cfg!(feature = "sync-check");
pub(crate) const BREADCRUMBS: bool = cfg!(feature = "breadcrumbs") && !SYNC_CHECK;
pub(crate) const IS_DIAGNOSTIC: bool = SYNC_CHECK || BREADCRUMBS;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Begin {
    Launch,
    /// A launch under `no_sync`.
    Unsynced,
    /// A launch that can hold its stream until the host or a peer acts, so it is never waited for.
    Holding,
    Sync,
    /// Neither a launch nor a sync. The target is wanted only if it fails.
    Allocation,
}

/// The call that this thread is in the middle of.
#[derive(Clone, Copy)]
pub(crate) struct Pending {
    begin: Begin,
    pub target: Target,
    ahead: Ahead,
}

/// What `begin` found.
#[derive(Clone, Copy)]
enum Ahead {
    Nothing,
    SyncTick(u64),
    Waited(Waited),
    Trail(Option<breadcrumbs::Prepared>),
}

impl Pending {
    pub(crate) fn timing(&self) -> Timing {
        match self.ahead {
            Ahead::Waited(Waited::Idle) => Timing::During,
            Ahead::Waited(Waited::Faulted(_)) => Timing::Before,
            _ => Timing::Unknown,
        }
    }
}

thread_local! {
    static PENDING: RefCell<Option<Pending>> = const { RefCell::new(None) };
    static KERNEL: Cell<Option<Kernel>> = const { Cell::new(None) };
}

#[inline]
pub(crate) fn begin(begin: Begin, mut target: Target) {
    if IS_DIAGNOSTIC && !matches!(begin, Begin::Sync | Begin::Allocation) {
        target.locate();
    }
    let ahead = match begin {
        Begin::Sync => Ahead::SyncTick(suspects::start_sync()),
        Begin::Launch if SYNC_CHECK => Ahead::Waited(sync_check::wait(&target)),
        Begin::Launch | Begin::Unsynced if BREADCRUMBS => Ahead::Trail(breadcrumbs::prepare(&target)),
        _ => Ahead::Nothing,
    };
    PENDING.with_borrow_mut(|pending| *pending = Some(Pending { begin, target, ahead }));
}

/// Kept apart from `begin`, since a kernel may stand before or after the stream.
#[inline(never)]
pub(crate) fn note_kernel(kernel: Option<Kernel>) {
    KERNEL.set(kernel);
}

#[inline]
pub(crate) fn forget() {
    PENDING.with_borrow_mut(|pending| *pending = None);
}

#[inline]
pub(crate) fn take() -> Option<Pending> {
    let kernel = KERNEL.take();
    let mut pending = PENDING.take()?;
    pending.target.kernel = pending.target.kernel.or(kernel);
    Some(pending)
}

/// Follows a successful launch or sync. Only `sync-check` can find anything wrong here.
pub(crate) fn finish(origin: Origin) -> Option<Box<Incident>> {
    // The default build's launch reads its note in place: moving it out would double the cost.
    let is_noted = !IS_DIAGNOSTIC
        && PENDING.with_borrow(|pending| {
            let launch = pending.as_ref().filter(|pending| pending.begin == Begin::Launch);
            launch.inspect(|launch| suspects::note(origin, &launch.target)).is_some()
        });
    if is_noted {
        forget();
        KERNEL.set(None);
        return None;
    }
    // A checked call among the arguments may have used up the note, or left its own.
    let pending = take().filter(|pending| pending.begin != Begin::Allocation).or_else(|| unannounced(origin))?;
    match pending.ahead {
        Ahead::SyncTick(tick) => suspects::clear(&pending.target, tick),
        _ if SYNC_CHECK => return wait_for(origin, pending),
        Ahead::Trail(prepared) if BREADCRUMBS && breadcrumbs::leave(origin, &pending.target, prepared) => {}
        _ => suspects::note(origin, &pending.target),
    }
    None
}

#[cold]
fn unannounced(origin: Origin) -> Option<Pending> {
    let begin = match origin.site {
        site if site.is(Word::Holds) => Begin::Holding,
        site if !site.is(Word::Launch) => return None,
        site if site.is(Word::NoSync) => Begin::Unsynced,
        _ => Begin::Launch,
    };
    Some(Pending { begin, target: Target::UNKNOWN, ahead: Ahead::Nothing })
}

fn wait_for(origin: Origin, pending: Pending) -> Option<Box<Incident>> {
    let target = &pending.target;
    if pending.begin != Begin::Launch {
        if pending.begin == Begin::Holding {
            sync_check::hold(target);
        }
        suspects::note(origin, target);
        return None;
    }
    // Asked now, since after a fault the driver no longer says.
    let kernel = target.kernel.and_then(|kernel| kernel.name(str::to_owned));
    if matches!(pending.ahead, Ahead::Waited(Waited::Capturing)) {
        // Recorded into a graph, not run.
        return None;
    }
    // A suspect while it runs, since another thread may be the first to hear of its fault.
    suspects::note(origin, target);
    let tick = suspects::start_sync();
    match sync_check::wait(target) {
        Waited::Faulted(code) => {
            let library = if origin.site.library() == Library::Runtime { Library::Runtime } else { Library::Driver };
            let mut incident = Incident::new(origin, Failure::new(library, code));
            let timing = if pending.timing() == Timing::During { Timing::After } else { pending.timing() };
            (incident.target, incident.timing, incident.kernel) = (*target, timing, kernel);
            incident.heard = Some(Vec::new());
            return Some(incident);
        }
        Waited::Idle => {
            suspects::clear(target, tick);
            sync_check::verified(origin);
        }
        Waited::Skipped | Waited::Capturing => {}
    }
    None
}
