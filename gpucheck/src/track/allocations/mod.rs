//! Where each buffer was allocated, and where the latest ones were freed.
//!
//! Most frees are a `Drop` that gpucheck never sees. So it asks the driver: an allocation is live while
//! its address still has the buffer id that it was born with.

mod holders;
mod whereabouts;

use crate::lock::{lock, shard_of};
use crate::site::Origin;
use crate::status::Platform;
pub use holders::Holder;
pub(crate) use holders::{holders, holders_within_budget};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::sync::{Mutex, MutexGuard};
pub(crate) use whereabouts::{Buffer, Freed, Whereabouts};

const SHARD_COUNT: usize = 16;
/// A shard is swept when it has twice what its last sweep left, plus this.
const SLACK: usize = 16;
/// How many checked frees a shard remembers through a sweep.
const FREES_KEPT: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Memory {
    Device,
    Host,
    Pinned,
    Managed,
}

#[derive(Clone, Copy)]
pub(crate) struct Allocation {
    pub origin: Origin,
    pub bytes: usize,
    pub memory: Memory,
    pub device: usize,
}

/// The latest that checked calls did at one address.
#[derive(Default)]
struct Entry {
    /// With its buffer id.
    allocation: Option<(u64, Allocation)>,
    /// With its number among the shard's frees. Another thread may have been given the address
    /// meanwhile, so only the driver says that the allocation is gone.
    free: Option<(u64, Origin)>,
}

struct Shard {
    platform: Platform,
    by_address: FxHashMap<u64, Entry>,
    frees: u64,
    sweep_at: usize,
}

fn shards(platform: Platform) -> &'static [Mutex<Shard>; SHARD_COUNT] {
    static OF_CUDA: [Mutex<Shard>; SHARD_COUNT] = [const { Shard::empty(Platform::Cuda) }; SHARD_COUNT];
    static OF_HIP: [Mutex<Shard>; SHARD_COUNT] = [const { Shard::empty(Platform::Hip) }; SHARD_COUNT];
    match platform {
        Platform::Cuda => &OF_CUDA,
        Platform::Hip => &OF_HIP,
    }
}

impl Entry {
    fn live(&self, platform: Platform, address: u64) -> Option<&Allocation> {
        // A buffer in HIP's pool keeps its id when it is freed.
        let (id, allocation) =
            self.allocation.as_ref().filter(|_| platform == Platform::Cuda || self.free.is_none())?;
        (platform.buffer_id(address, false) == Some(*id)).then_some(allocation)
    }
}

impl Shard {
    const fn empty(platform: Platform) -> Mutex<Self> {
        Mutex::new(Self { platform, by_address: FxHashMap::with_hasher(FxBuildHasher), frees: 0, sweep_at: SLACK })
    }

    /// With room for one more entry.
    fn of(platform: Platform, address: u64) -> MutexGuard<'static, Self> {
        let mut guard = lock(&shards(platform)[shard_of(address, SHARD_COUNT)]);
        let shard = &mut *guard;
        if shard.by_address.len() >= shard.sweep_at {
            platform.in_one_go(|| shard.sweep(|_| {}));
        }
        guard
    }

    fn sweep(&mut self, mut each_live: impl FnMut(&Allocation)) {
        let mut frees: Vec<_> = self.by_address.values().filter_map(|entry| Some(entry.free?.0)).collect();
        frees.sort_unstable();
        let oldest_kept = frees.get(frees.len().saturating_sub(FREES_KEPT)).copied().unwrap_or(0);
        self.by_address.retain(|&address, entry| {
            entry.live(self.platform, address).map(&mut each_live).is_some()
                || entry.free.is_some_and(|(number, _)| number >= oldest_kept)
        });
        self.sweep_at = 2 * self.by_address.len() + SLACK;
        self.by_address.shrink_to(2 * self.sweep_at);
    }
}

pub(crate) fn record(platform: Platform, address: u64, allocation: Allocation) {
    // An allocation inside a capture has no id, and no memory until its graph runs.
    if let Some(id) = platform.buffer_id(address, true) {
        Shard::of(platform, address)
            .by_address
            .insert(address, Entry { allocation: Some((id, allocation)), free: None });
    }
}

/// For a free that has succeeded.
pub(crate) fn record_free(platform: Platform, address: u64, origin: Origin) {
    if address != 0 {
        let shard = &mut *Shard::of(platform, address);
        shard.frees += 1;
        shard.by_address.entry(address).or_default().free = Some((shard.frees, origin));
    }
}
