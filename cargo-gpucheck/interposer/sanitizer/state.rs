//! All that `sanitize` keeps for one process.

use super::checker::Checker;
use super::deferred::Deferred;
use super::heap::Heap;
use super::mapping;
use super::snapshots::Snapshots;
use super::words::Word;
use crate::driver::{self, Handle, output};
use crate::lock::{Lock, lock};
use crate::protocol::checks::Checks;
use crate::protocol::record::Record;
use crate::quiet::quietly;
use crate::system::AddressMap;
use crate::writer::Writer;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Instant;

/// The guards of live buffers may take one part in so many of a card, and so may the freed buffers in quarantine.
const PARTS_OF_CARD: u64 = 16;

/// A lane's turn is taken before any of these locks, and none of them is held during a call that can wait for the GPU.
pub struct Sanitizer {
    pub checks: Checks,
    pub(super) heap: Lock<Heap>,
    pub(super) deferred: Deferred,
    /// Each context's checker, which for a green one is its primary context's. `None` where the driver has refused to set one up.
    pub(super) checkers: Lock<AddressMap<Handle, Option<Arc<Checker>>>>,
    /// Only one thread sets up a checker at a time.
    setting_up: Lock<()>,
    cards: Lock<AddressMap<u32, Option<Card>>>,
    /// The devices that the program has given access to another's memory.
    pub(super) peers: Lock<Vec<u32>>,
    /// For each executable graph, the words in each node's parameters that have pointed into a buffer.
    pub(super) graphs: Lock<AddressMap<Handle, AddressMap<Handle, Vec<Word>>>>,
    pub(super) snapshots: Lock<Snapshots>,
    pub(super) started: Instant,
    pub(super) early_unmappings: AtomicU64,
}

/// A device that can map memory.
#[derive(Clone, Copy)]
pub struct Card {
    pub granule: u64,
    pub total: u64,
    pub budget: u64,
}

impl Sanitizer {
    pub fn note_new_stream(&self) {
        lock(&self.snapshots).note_new_stream();
    }

    pub fn new(checks: Checks) -> Self {
        Self {
            checks,
            heap: Lock::default(),
            deferred: Deferred::default(),
            checkers: Lock::default(),
            setting_up: Lock::default(),
            cards: Lock::default(),
            peers: Lock::default(),
            graphs: Lock::default(),
            snapshots: Lock::default(),
            started: Instant::now(),
            early_unmappings: AtomicU64::new(0),
        }
    }

    #[inline]
    pub(super) fn checker(&self, context: Handle, writer: &Writer) -> Option<Arc<Checker>> {
        let known = lock(&self.checkers).get(&context).cloned();
        known.unwrap_or_else(|| self.set_up(context, writer))
    }

    #[cold]
    fn set_up(&self, context: Handle, writer: &Writer) -> Option<Arc<Checker>> {
        if context == 0 {
            return None;
        }
        let _one_at_a_time = lock(&self.setting_up);
        if let Some(known) = lock(&self.checkers).get(&context) {
            return known.clone();
        }
        let made = quietly(|| driver::in_context(context, || driver::relaxed(|| Checker::new(context))))?;
        let checker = match made {
            Ok(checker) => Some(Arc::new(checker)),
            Err(status) => {
                writer.write(Record::Unchecked { status: status as u64 });
                None
            }
        };
        if checker.as_ref().is_some_and(|checker| !lock(&checker.lanes).is_any_usable()) {
            writer.write(Record::LacksQueues);
        }
        lock(&self.checkers).insert(context, checker.clone());
        checker
    }

    pub(super) fn all_checkers(&self) -> Vec<Arc<Checker>> {
        let checkers = lock(&self.checkers);
        checkers.iter().filter_map(|(&context, checker)| checker.clone().filter(|own| own.context == context)).collect()
    }

    pub(super) fn card(&self, device: u32) -> Option<Card> {
        let ask = || {
            let total = output(|bytes| driver::cuDeviceTotalMem_v2(bytes, device))?;
            Some(Card { granule: mapping::granule(device)?, total, budget: total / PARTS_OF_CARD })
        };
        *lock(&self.cards).entry(device).or_insert_with(|| quietly(ask))
    }
}
