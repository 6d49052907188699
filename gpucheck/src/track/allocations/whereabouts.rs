//! What an address points into.

use super::{Entry, Memory, shards};
use crate::backend::memory::MemoryType;
use crate::lock::lock;
use crate::settings::SETTINGS;
use crate::site::Origin;
use crate::status::Platform;

#[derive(Clone, Copy)]
pub(crate) enum Whereabouts {
    Null,
    /// With its buffer, if that can be found.
    Live(MemoryType, Option<Buffer>),
    Freed(Freed),
    /// The host's ordinary memory, or memory that was freed unseen or long ago.
    Unknown,
}

#[derive(Clone, Copy)]
pub(crate) struct Buffer {
    pub start: u64,
    pub bytes: usize,
    /// `None` if unchecked code has allocated it.
    pub origin: Option<Origin>,
}

#[derive(Clone, Copy)]
pub(crate) enum Freed {
    At(Origin),
    /// By a `Drop` or other unchecked code.
    Unseen {
        allocated_at: Origin,
    },
}

impl Whereabouts {
    /// It looks through every buffer, so it is for failures.
    pub(crate) fn of(platform: Platform, address: u64) -> Option<Self> {
        Some(match (address, platform.memory_type(address)) {
            (0, _) => Self::Null,
            (_, Ok(MemoryType::Pageable)) => freed_around(platform, address).map_or(Self::Unknown, Self::Freed),
            (_, Ok(memory_type)) => {
                let recorded = recorded_around(platform, address).map(|(buffer, _)| buffer);
                Self::Live(memory_type, recorded.or_else(|| unrecorded_around(platform, address)))
            }
            (_, Err(_)) => {
                let (buffer, memory) = recorded_around(platform, address)?;
                Self::Live(if memory == Memory::Pinned { MemoryType::Pinned } else { MemoryType::Device }, Some(buffer))
            }
        })
    }
}

/// What `read` makes of each entry whose buffer has or had the address in it.
fn around<T>(platform: Platform, address: u64, read: impl Fn(u64, &Entry) -> Option<T>) -> Vec<T> {
    let holds = |start: u64, entry: &Entry| {
        let bytes = entry.allocation.map_or(1, |(_, allocation)| allocation.bytes as u64);
        address.checked_sub(start).is_some_and(|offset| offset < bytes)
    };
    let mut found = Vec::new();
    for shard in shards(platform) {
        let shard = lock(shard);
        let entries = shard.by_address.iter().filter(|&(&start, entry)| holds(start, entry));
        found.extend(entries.filter_map(|(&start, entry)| read(start, entry)));
    }
    found
}

fn recorded_around(platform: Platform, address: u64) -> Option<(Buffer, Memory)> {
    let read = |start: u64, entry: &Entry| {
        let live = entry.live(platform, start)?;
        Some((Buffer { start, bytes: live.bytes, origin: Some(live.origin) }, live.memory))
    };
    around(platform, address, read).pop()
}

fn unrecorded_around(platform: Platform, address: u64) -> Option<Buffer> {
    // The question may be refused, which the sanitizer would count as an error of the program's.
    let (start, bytes) = (!SETTINGS.is_sanitized).then(|| platform.range_around(address).ok())??;
    Some(Buffer { start, bytes, origin: None })
}

/// Several buffers may have been there. Their ids count up, so this takes the latest.
fn freed_around(platform: Platform, address: u64) -> Option<Freed> {
    let read = |_: u64, entry: &Entry| {
        let unseen = entry.allocation.map(|(_, allocation)| Freed::Unseen { allocated_at: allocation.origin });
        Some((entry.allocation.map_or(0, |(id, _)| id), entry.free.map(|(_, origin)| Freed::At(origin)).or(unseen)?))
    };
    around(platform, address, read).into_iter().max_by_key(|&(id, _)| id).map(|(_, freed)| freed)
}
