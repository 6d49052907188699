//! The launches that nothing has proven finished.
//!
//! A thread has one slot for each site, kernel and queue that it launches with. A repeated launch only finds its slot
//! and counts itself there. All the rest is done when the slot is made, or when a fault lists the slots of all threads.

mod counts;
mod find;
mod registry;
mod slot;
mod table;
#[cfg(test)]
mod tests;

pub(super) use find::{find, find_by_handle};
pub(super) use registry::{Unfinished, unfinished};
pub(super) use slot::Slot;
