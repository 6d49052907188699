//! The buffers that are live, and the latest that are not.

use super::stacks::Stack;
use crate::protocol::checks::{LONG_CANARY, SHORT_CANARY};
use crate::protocol::record::{Memory, Position, Protection};
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

/// With twice as many freed buffers, the older half is forgotten.
const FREED_TO_KEEP: usize = 1 << 14;

pub struct Buffer {
    pub address: u64,
    pub bytes: u64,
    pub memory: Memory,
    pub protection: Protection,
    pub context: u64,
    pub device: u64,
    pub stack: Rc<Stack>,
    pub position: Position,
    pub free: OnceCell<Free>,
    /// A mapping's physical memory, unless that is another process's.
    pub backing: OnceCell<Rc<Buffer>>,
    /// A launch has had a pointer into its middle, as with a program's own pool.
    pub has_parts: Cell<bool>,
    /// A copy has had one of its later chunks, so a kernel that gets its start most likely has an offset too.
    pub has_chunks: Cell<bool>,
    /// A graph's copy or fill writes all of it, so what it holds ahead of a replay tells nothing.
    pub is_filled_by_a_graph: Cell<bool>,
    /// A kernel has had it and other buffers in two launches, whose plain values alone differed.
    pub comes_with_an_index: Cell<bool>,
    /// The names of the calls and kernels that are known to have written it.
    pub writers: RefCell<BTreeSet<String>>,
}

#[derive(Clone)]
pub struct Free {
    pub position: Position,
    /// `None` where it went with its context or its module.
    pub stack: Option<Rc<Stack>>,
}

impl Buffer {
    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.bytes)
    }

    /// A program may keep a pointer just outside its buffer, as for indices that start at 1.
    pub fn has_canary_at(&self, address: u64) -> bool {
        let (front, back) = match (self.protection, self.memory) {
            (Protection::None, _) => return false,
            (Protection::Guard, _) => (LONG_CANARY, LONG_CANARY),
            (Protection::Canaries, Memory::Pinned | Memory::Managed) => (LONG_CANARY, SHORT_CANARY),
            (Protection::Canaries, _) => (SHORT_CANARY, SHORT_CANARY),
        };
        (self.address.saturating_sub(front)..self.end() + back).contains(&address)
    }

    /// Its free, if that came before the position. A graph's own buffer is there again at each replay.
    pub fn freed_before(&self, position: Position) -> Option<&Free> {
        self.free.get().filter(|free| free.position < position && self.memory != Memory::OfGraph)
    }
}

pub(super) struct Pointee {
    pub buffer: Rc<Buffer>,
    /// The live buffer that ends where that freed one starts.
    pub or_end_of: Option<Rc<Buffer>>,
}

/// Buffers that do not overlap, by their start.
#[derive(Default)]
struct AddressSpace(BTreeMap<u64, Rc<Buffer>>);

impl AddressSpace {
    /// The last that starts at the address or below it.
    fn at_or_below(&self, address: u64) -> Option<&Rc<Buffer>> {
        self.0.range(..=address).next_back().map(|(_, buffer)| buffer)
    }

    /// Gives each buffer that has to make room to `displace`.
    fn insert(&mut self, new: Rc<Buffer>, mut displace: impl FnMut(Rc<Buffer>)) {
        while let Some(old) = self.at_or_below(new.end() - 1).filter(|old| old.end() > new.address).cloned() {
            self.0.remove(&old.address);
            displace(old);
        }
        self.0.insert(new.address, new);
    }
}

#[derive(Default)]
pub struct Buffers {
    live: AddressSpace,
    freed: AddressSpace,
    /// Arrays and physical memory, which have no address.
    by_handle: HashMap<u64, Rc<Buffer>>,
}

impl Buffers {
    /// Physical memory counts once, for as long as a handle or a mapping keeps it.
    pub fn live(&self) -> impl Iterator<Item = &Rc<Buffer>> {
        let mut seen = HashSet::new();
        let backings = self.live.0.values().filter_map(|mapping| mapping.backing.get());
        let unaddressed =
            self.by_handle.values().chain(backings).filter(move |&buffer| seen.insert(Rc::as_ptr(buffer)));
        self.live.0.values().chain(unaddressed)
    }

    /// The live buffer that has the address, or else the latest that had it.
    pub fn around(&self, address: u64) -> Option<&Rc<Buffer>> {
        self.live_at(address).or_else(|| self.freed.at_or_below(address).filter(|buffer| address < buffer.end()))
    }

    pub fn live_at(&self, address: u64) -> Option<&Rc<Buffer>> {
        self.live.at_or_below(address).filter(|buffer| address < buffer.end())
    }

    /// The live buffers next below the address and next above it.
    pub fn beside(&self, address: u64) -> impl Iterator<Item = &Rc<Buffer>> {
        let above = self.live.0.range(address..).next().map(|(_, buffer)| buffer);
        self.live.at_or_below(address).into_iter().chain(above)
    }

    /// Those that the program has freed before that position, the latest first.
    pub fn latest_freed(&self, position: Position, most: usize) -> Vec<&Rc<Buffer>> {
        let freed_at = |buffer: &Rc<Buffer>| {
            buffer.freed_before(position).filter(|free| free.stack.is_some()).map(|free| free.position)
        };
        let mut freed: Vec<_> = self.freed.0.values().filter(|buffer| freed_at(buffer).is_some()).collect();
        freed.sort_by_key(|buffer| std::cmp::Reverse(freed_at(buffer)));
        freed.truncate(most);
        freed
    }

    /// A pointer may also stand just behind its buffer, as the end of a range does.
    pub(super) fn pointee(&self, address: u64) -> Option<Pointee> {
        let below = self.live.at_or_below(address);
        let own = below.filter(|buffer| address < buffer.end());
        if let Some(buffer) = own.or_else(|| self.beside(address).find(|buffer| buffer.has_canary_at(address))) {
            return Some(Pointee { buffer: buffer.clone(), or_end_of: None });
        }
        let ended = below.filter(|buffer| address == buffer.end());
        // A freed buffer that reaches into the live one is from before that.
        let around = self.around(address).filter(|buffer| ended.is_none() || buffer.address == address);
        Some(Pointee { buffer: around.or(ended)?.clone(), or_end_of: around.and(ended).cloned() })
    }

    pub(super) fn add(&mut self, new: Buffer) {
        if matches!(new.memory, Memory::Array | Memory::Physical) {
            self.by_handle.insert(new.address, Rc::new(new));
            return;
        }
        // A module's variable is told of each time that the program looks it up.
        let is_known = |old: &Rc<Buffer>| old.memory == Memory::Global && old.end() == new.end();
        if new.memory == Memory::Global && self.live.0.get(&new.address).is_some_and(is_known) {
            return;
        }
        let unseen = Free { position: new.position, stack: None };
        self.live.insert(Rc::new(new), |old| _ = old.free.set(unseen.clone()));
    }

    pub(super) fn back(&mut self, address: u64, handle: u64) {
        if let Some((mapping, physical)) = self.live.0.get(&address).zip(self.by_handle.get(&handle)) {
            _ = mapping.backing.set(physical.clone());
        }
    }

    /// Frees those that start in the range, and were there when the call began.
    pub(super) fn free(&mut self, starts: Range<u64>, began: Position, free: &Free) {
        let mut rest = starts;
        while let Some((&start, buffer)) = self.live.0.range(rest.clone()).next() {
            rest.start = start + 1;
            if buffer.position < began {
                self.retire(start, free);
            }
        }
    }

    pub(super) fn free_handle(&mut self, handle: u64, began: Position) {
        if self.by_handle.get(&handle).is_some_and(|buffer| buffer.position < began) {
            self.by_handle.remove(&handle);
        }
    }

    pub(super) fn end_context(&mut self, context: u64, position: Position) {
        let outlives_it = |memory: Memory| matches!(memory, Memory::Pooled | Memory::Mapped | Memory::OfGraph);
        let ended = self.live.0.values().filter(|buffer| buffer.context == context && !outlives_it(buffer.memory));
        for start in ended.map(|buffer| buffer.address).collect::<Vec<_>>() {
            self.retire(start, &Free { position, stack: None });
        }
        self.by_handle.retain(|_, buffer| buffer.context != context);
    }

    fn retire(&mut self, start: u64, free: &Free) {
        let Some(buffer) = self.live.0.remove(&start) else { return };
        _ = buffer.free.set(free.clone());
        self.freed.insert(buffer, drop);
        if self.freed.0.len() >= 2 * FREED_TO_KEEP {
            let freed_at = |buffer: &Rc<Buffer>| buffer.free.get().map(|free| free.position);
            let mut positions: Vec<_> = self.freed.0.values().map(freed_at).collect();
            let (_, &mut median, _) = positions.select_nth_unstable(FREED_TO_KEEP);
            self.freed.0.retain(|_, buffer| freed_at(buffer) > median);
        }
    }
}
