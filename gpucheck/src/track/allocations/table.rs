//! The latest that checked calls did at each address.
//!
//! A new buffer proves that those it overlaps are gone. Allocators reuse their addresses, so that alone keeps the table
//! about as large as the program's memory has ever been, with no question to the driver.

use crate::lock::lock;
use crate::site::Origin;
use crate::status::Platform;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

/// Should addresses never come back, the driver is asked once the table has twice the live buffers, plus this many.
const SLACK: usize = 1 << 14;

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

#[derive(Default)]
pub(super) struct Entry {
    /// With its buffer id. `None` if unchecked code has allocated it.
    pub allocation: Option<(u64, Allocation)>,
    pub freed_at: Option<Origin>,
}

impl Entry {
    pub(super) fn bytes(&self) -> u64 {
        self.allocation.map_or(1, |(_, allocation)| allocation.bytes as u64)
    }

    /// Asks the driver.
    pub(super) fn if_live(&self, platform: Platform, address: u64) -> Option<&Allocation> {
        let (id, allocation) = self.allocation.as_ref()?;
        platform.backend().is_live(address, *id, self.freed_at.is_some()).then_some(allocation)
    }
}

pub(super) struct Table {
    platform: Platform,
    /// No two allocations overlap.
    pub by_address: BTreeMap<u64, Entry>,
    length_to_sweep_at: usize,
}

impl Table {
    const fn empty(platform: Platform) -> Mutex<Self> {
        Mutex::new(Self { platform, by_address: BTreeMap::new(), length_to_sweep_at: SLACK })
    }

    #[inline]
    pub(super) fn of(platform: Platform) -> MutexGuard<'static, Self> {
        static TABLES: [Mutex<Table>; 2] = [Table::empty(Platform::Cuda), Table::empty(Platform::Hip)];
        lock(&TABLES[platform as usize])
    }

    /// The entry whose buffer has or had the address in it, with its start.
    pub(super) fn around(&self, address: u64) -> Option<(u64, &Entry)> {
        let (&start, entry) = self.by_address.range(..=address).next_back()?;
        (address - start < entry.bytes()).then_some((start, entry))
    }

    #[inline(never)]
    fn insert(&mut self, address: u64, entry: Entry) {
        let end = address.saturating_add(entry.bytes());
        while let Some((&start, earlier)) = self.by_address.range(..end).next_back()
            && start.saturating_add(earlier.bytes()) > address
        {
            self.by_address.remove(&start);
        }
        if self.by_address.len() >= self.length_to_sweep_at {
            self.sweep();
        }
        self.by_address.insert(address, entry);
    }

    #[cold]
    fn sweep(&mut self) {
        let (platform, entries) = (self.platform, &mut self.by_address);
        platform
            .backend()
            .in_one_go(&mut || entries.retain(|&address, entry| entry.if_live(platform, address).is_some()));
        self.length_to_sweep_at = 2 * self.by_address.len() + SLACK;
    }
}

/// For a buffer that a helper has allocated.
#[inline]
pub(crate) fn record(address: u64, allocation: Allocation) {
    if let Some(id) = Platform::Cuda.backend().id_of_new_buffer(address, None) {
        record_with_id(Platform::Cuda, address, id, allocation);
    }
}

#[inline]
pub(in crate::track) fn record_with_id(platform: Platform, address: u64, id: u64, allocation: Allocation) {
    let new = Entry { allocation: Some((id, allocation)), freed_at: None };
    let mut table = Table::of(platform);
    match table.by_address.get_mut(&address) {
        Some(known) if known.bytes() >= new.bytes() => *known = new,
        _ => table.insert(address, new),
    }
}

/// For a free that has succeeded.
pub(crate) fn record_free(platform: Platform, address: u64, origin: Origin) {
    let mut table = Table::of(platform);
    if let Some(known) = table.by_address.get_mut(&address) {
        known.freed_at = Some(origin);
    // Another thread may have been given memory around the address meanwhile, and its entry must stay.
    } else if address != 0
        && table.around(address).is_none_or(|(start, known)| known.if_live(platform, start).is_none())
    {
        table.insert(address, Entry { allocation: None, freed_at: Some(origin) });
    }
}
