//! Locks, and how to spread keys over several.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks through poison: nothing behind gpucheck's locks is left half-changed by a panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One of a power-of-two number of shards. It parts both consecutive numbers and aligned addresses.
#[inline]
pub(crate) fn shard_of(key: u64, shards: usize) -> usize {
    (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - shards.ilog2())) as usize
}
