//! The driver's functions that the interposer stands in for, by subject.

mod contexts;
mod events;
mod graphs;
mod green;
mod launches;
mod log;
mod lookup;
mod memory;
mod questions;
mod shortages;
mod transfers;
mod work;

use crate::entry_point::EntryPoint;

pub fn entry_points() -> impl Iterator<Item = &'static EntryPoint> {
    let lists = [
        contexts::ENTRY_POINTS,
        events::ENTRY_POINTS,
        graphs::ENTRY_POINTS,
        green::ENTRY_POINTS,
        launches::ENTRY_POINTS,
        log::ENTRY_POINTS,
        lookup::ENTRY_POINTS,
        memory::ENTRY_POINTS,
        questions::ENTRY_POINTS,
        transfers::ENTRY_POINTS,
        work::ENTRY_POINTS,
    ];
    lists.into_iter().flatten().copied()
}
