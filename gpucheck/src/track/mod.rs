//! What is in flight and what is allocated. This layer returns facts, and builds no report.
//!
//! A call that launches, waits or allocates has a [`Record`], which begins just before the call and
//! is told its outcome. The other modules hold what lasts longer than one call.

pub(crate) mod allocations;
pub(crate) mod arguments;
mod blame;
mod breadcrumbs;
pub(crate) mod captures;
pub(crate) mod events;
mod holds;
mod journal;
mod kernel;
mod launch;
mod pending;
mod queue;
mod record;
mod stall;
mod suspect;
mod sync_check;
mod target;
mod watchdog;

pub(crate) use blame::{Blame, Timing, Verdict};
pub(crate) use breadcrumbs::Candidate;
pub use kernel::Kernel;
pub(crate) use kernel::demangled;
pub(crate) use launch::{FoundFault, is_fault};
pub(crate) use pending::FaultPlace;
pub(crate) use queue::{is_capturing, this_thread};
pub(crate) use record::{CopyDestination, Record};
pub(crate) use stall::{Stall, on_stall};
pub use suspect::Suspect;
pub(crate) use target::{Scope, Target};
