//! The picture of a device's memory.

use crate::backend::{ContextGuard, DriverResult, memory};
use crate::track::allocations::{self, Holder, Memory};

/// Where a device's memory has gone, from [`usage`](crate::mem::usage). All sizes are bytes.
#[derive(Clone, Debug)]
pub struct Usage {
    pub(super) device: usize,
    pub(super) free: usize,
    pub(super) total: usize,
    pub(super) idle_in_pool: usize,
    pub(super) holders: Vec<Holder>,
}

impl Usage {
    pub(crate) fn query(device: usize, _in_its_context: &ContextGuard) -> DriverResult<Self> {
        let (free, total) = memory::free_and_total()?;
        Ok(Self {
            device,
            free,
            total,
            // Older cards have no pool.
            idle_in_pool: memory::idle_in_pool(device).unwrap_or(0),
            holders: allocations::holders(|allocation| {
                allocation.device == device && allocation.memory != Memory::Pinned
            }),
        })
    }

    /// What the driver has not handed out.
    #[must_use]
    pub fn free(&self) -> usize {
        self.free
    }

    /// All that the device has.
    #[must_use]
    pub fn total(&self) -> usize {
        self.total
    }

    /// What the stream-ordered pool has reserved and is not using.
    #[must_use]
    pub fn idle_in_pool(&self) -> usize {
        self.idle_in_pool
    }

    /// What new buffers can draw on: free memory and the pool's idle memory.
    #[must_use]
    pub fn available(&self) -> usize {
        self.free + self.idle_in_pool
    }

    /// The lines whose device and managed buffers, made through the helpers, are live. Largest first.
    #[must_use]
    pub fn holders(&self) -> &[Holder] {
        &self.holders
    }

    /// What is in use beyond that: contexts, libraries, other allocations and other processes.
    #[must_use]
    pub fn unaccounted(&self) -> usize {
        self.total.saturating_sub(self.available()).saturating_sub(self.holders.iter().map(Holder::bytes).sum())
    }
}
