//! Each thread's way to its slots.

use super::registry;
use super::slot::Slot;
use crate::backend::Handle;
use crate::bounded::BoundedMap;
use crate::site::{Callee, Origin, Role};
use crate::thread::this_thread;
use crate::track::kernel::Kernel;
use crate::track::progress::Queue;
use crate::track::queue::QueueId;
use crate::track::suspect::LaunchKey;
use crate::track::target::Target;
use crate::track::{captures, journal};
use std::cell::RefCell;
use std::sync::Arc;

/// The handle is the kernel's, or 0.
type SlotKey = (Origin, Handle, QueueId);

thread_local! {
    /// A slot that leaves this table stays in the registry until its launches have finished.
    static SLOTS: RefCell<BoundedMap<SlotKey, Arc<Slot>, 8192>> = const { RefCell::new(BoundedMap::new()) };
}

#[inline]
pub(in crate::track) fn find(origin: Origin, kernel: Option<Kernel>, queue: QueueId, target: &Target) -> Arc<Slot> {
    let key = (origin, kernel.map_or(0, Kernel::handle), queue);
    let recent = SLOTS.try_with(|slots| slots.borrow().get_if_recent(&key).cloned());
    match recent {
        Ok(Some(slot)) if is_for(&slot, kernel, target) => slot,
        _ => find_or_make(key, kernel, target),
    }
}

/// Whether the kernel's handle still means what it did when the slot was made.
#[inline]
fn is_for(slot: &Slot, kernel: Option<Kernel>, target: &Target) -> bool {
    match (kernel, &slot.kernel) {
        (None, _) => true,
        (Some(Kernel::Graph(executable)), _) => captures::launches_in(executable) == slot.key.captured,
        (Some(kernel), Some(known)) => known.is(kernel),
        (Some(kernel), None) => kernel.identify(target.context()).is_none(),
    }
}

/// In the destructor of a thread-local, the table may be gone. Each launch then gets a slot of its own.
#[cold]
fn find_or_make(key: SlotKey, kernel: Option<Kernel>, target: &Target) -> Arc<Slot> {
    if let Ok(Some(older)) = SLOTS.try_with(|slots| slots.borrow_mut().get(key).cloned())
        && is_for(&older, kernel, target)
    {
        return older;
    }
    let (origin, _, queue) = key;
    let known = kernel.and_then(|kernel| kernel.identify(target.context()));
    let launch = LaunchKey {
        origin,
        kernel: known.as_ref().map(|known| known.name.clone()),
        captured: if let Some(Kernel::Graph(executable)) = kernel { captures::launches_in(executable) } else { None },
        runs_no_kernel: runs_no_kernel(origin, target),
    };
    let queue = Queue::with_id(queue, || queue.info(target));
    journal::note(&launch, &queue.info);
    let slot = Arc::new(Slot::new(launch, queue, known, this_thread()));
    registry::add(slot.clone());
    let _ = SLOTS.try_with(|slots| slots.borrow_mut().insert(key, slot.clone()));
    slot
}

fn runs_no_kernel(origin: Origin, target: &Target) -> bool {
    let site = origin.site;
    // A wrapper of the user's may have the name of one of the safe layer's copies, but it shows no stream.
    let is_cudas_own = matches!(site.callee(), Callee::CFunction | Callee::CudarcFunction | Callee::CudarcMethod)
        && site.library().has_common_codes()
        && target.stream().is_some();
    is_cudas_own && site.role() != Role::Launch
}
