//! A buffer that `sanitize` has placed, with its canaries.

use super::checker::Checker;
use super::job::{Item, step};
use super::mapping::Mapping;
use super::turn::{Ticket, Turn};
use crate::driver::Handle;
use crate::protocol::checks::{Checks, LONG_CANARY};
use crate::protocol::record::{Memory, Position, Protection};
use std::ops::Range;
use std::sync::Arc;

/// A workspace may never be written, so only the first launches that get a buffer are watched for reading it unwritten.
const MOST_LAUNCHES_WATCHED: usize = 32;
/// The first launch of each kernel that gets the buffer is watched too, for so many kernels.
const MOST_KERNELS_WATCHED: usize = 16;

#[derive(Clone, Copy)]
pub enum Home {
    /// The driver has allocated the buffer, from the start of the front canary.
    Driver,
    Mapping(Mapping),
    /// The buffer has been freed, and only its addresses are left.
    Unmapped(Mapping),
}

#[derive(Clone, Copy)]
pub struct Layout {
    pub start: u64,
    pub bytes: u64,
    /// The bytes of canary on each side.
    pub front: u64,
    pub back: u64,
}

impl Layout {
    pub fn in_mapping(mapping: Mapping, bytes: u64, checks: Checks) -> Self {
        let room = mapping.bytes - bytes;
        let offset = if checks.guards_start { 0 } else { room / checks.alignment * checks.alignment };
        let start = mapping.start + offset;
        Self { start, bytes, front: offset.min(LONG_CANARY), back: (room - offset).min(LONG_CANARY) }
    }

    pub fn first(self) -> u64 {
        self.start - self.front
    }

    pub fn end(self) -> u64 {
        self.start + self.bytes
    }
}

pub struct Buffer {
    /// The position of its record.
    pub id: Position,
    pub layout: Layout,
    pub memory: Memory,
    pub home: Home,
    /// The checker of the context in which it was allocated, or freed.
    pub checker: Arc<Checker>,
    pub is_freed: bool,
    has_freed_poison: bool,
    /// The checks that were to set its canaries and its poison have been called off.
    pub is_bare: bool,
    /// One copy or fill has covered the whole buffer.
    pub is_written: bool,
    /// The command has been given time to tell of a use after its free.
    pub is_announced: bool,
    /// Its canaries have not been looked at since a launch that had no lane.
    pub has_had_unchecked_launch: bool,
    launches: usize,
    kernels_watched: Vec<Handle>,
    /// The ticket of the checks which set its canaries and its poison, or poison it as freed.
    pub prepared: Ticket,
    /// The buffer's memory must stay until these tickets are done. No two are of one lane.
    pub tickets: Vec<Ticket>,
}

impl Buffer {
    pub fn new(id: Position, layout: Layout, memory: Memory, home: Home, turn: &Turn<'_>, prepared: Ticket) -> Self {
        Self {
            id,
            layout,
            memory,
            home,
            checker: turn.checker.clone(),
            is_freed: false,
            has_freed_poison: false,
            is_bare: false,
            is_written: !Self::is_poisoned(memory),
            is_announced: false,
            has_had_unchecked_launch: false,
            launches: 0,
            kernels_watched: Vec::new(),
            tickets: vec![prepared.clone()],
            prepared,
        }
    }

    /// Only device memory is poisoned: to fill managed memory would move it all to the card.
    fn is_poisoned(memory: Memory) -> bool {
        matches!(memory, Memory::Device | Memory::Pooled)
    }

    pub fn has_poison(&self) -> bool {
        Self::is_poisoned(self.memory)
    }

    pub fn protection(home: Home) -> Protection {
        if let Home::Driver = home { Protection::Canaries } else { Protection::Guard }
    }

    /// Whether that turn's kernel can reach it for certain.
    pub fn is_reachable_in(&self, turn: &Turn<'_>) -> bool {
        match self.home {
            Home::Mapping(mapping) => mapping.device == turn.checker.device,
            Home::Driver if self.memory == Memory::Device => self.checker.context == turn.checker.context,
            Home::Driver => self.checker.device == turn.checker.device,
            Home::Unmapped(_) => false,
        }
    }

    /// The addresses that belong to the buffer: its mapping and the first address behind that, or else the buffer and
    /// its canaries.
    pub fn extent(&self) -> Range<u64> {
        match self.home {
            Home::Mapping(mapping) | Home::Unmapped(mapping) => mapping.start..mapping.start + mapping.bytes + 1,
            Home::Driver => self.layout.first()..self.layout.end() + self.layout.back,
        }
    }

    pub fn item(&self, steps: u32) -> Item {
        let Layout { start, bytes, front, back } = self.layout;
        Item { buffer: self.id, start, bytes, front: front as u32, back: back as u32, steps, ..Item::default() }
    }

    pub fn preparation(&self) -> Item {
        self.item(step::SET_CANARIES | if self.has_poison() { step::POISON_AS_UNWRITTEN } else { 0 })
    }

    pub fn go_without_preparation(&mut self) {
        self.is_bare = true;
        self.has_freed_poison = false;
    }

    /// Gives the item for that turn, and keeps the memory until the turn is done. A kernel may be given a stale word that
    /// points here, so nothing says that its stream is in order with this buffer's.
    pub fn enlist(&mut self, steps: u32, turn: &Turn<'_>) -> Option<Item> {
        if !self.is_reachable_in(turn) || (self.is_bare && !self.is_freed) {
            return None;
        }
        let item = turn.once_done(&self.prepared, self.item(steps))?;
        self.keep_until(turn);
        Some(item)
    }

    pub fn is_enlisted(&self, turn: &Turn<'_>) -> bool {
        self.tickets.iter().any(|ticket| turn.has(ticket))
    }

    fn keep_until(&mut self, turn: &Turn<'_>) {
        self.tickets.retain(|ticket| !turn.is_behind(ticket));
        self.tickets.push(turn.ticket());
    }

    pub fn mark_freed(&mut self) {
        self.is_freed = true;
        self.launches = 0;
        self.kernels_watched.clear();
    }

    /// Gives the checks of its free, which the program has put behind all its uses. One that `is_kept` gets poison.
    pub fn retire(&mut self, is_kept: bool, turn: &Turn<'_>) -> Item {
        let is_reachable_in = self.is_reachable_in(turn);
        self.has_freed_poison = is_kept && is_reachable_in;
        self.checker = turn.checker.clone();
        self.prepared = turn.ticket();
        self.keep_until(turn);
        let poison = if self.has_freed_poison { step::POISON_AS_FREED } else { 0 };
        let canaries = if is_reachable_in && !self.is_bare { step::CHECK_CANARIES | step::BLAME_NO_LAUNCH } else { 0 };
        self.item(canaries | poison)
    }

    /// The step that finds what has been written where nothing should be.
    pub fn check_for_writes(&self) -> u32 {
        match (self.is_freed, self.has_freed_poison) {
            (false, _) => step::CHECK_CANARIES,
            (true, true) => step::CHECK_FREED,
            (true, false) => 0,
        }
    }

    /// Says whether that kernel or graph is to be watched for reading poison from here.
    pub fn watches(&mut self, kernel: Handle) -> bool {
        if self.is_written && !self.is_freed {
            return false;
        }
        let is_new = self.kernels_watched.len() < MOST_KERNELS_WATCHED && !self.kernels_watched.contains(&kernel);
        if is_new {
            self.kernels_watched.push(kernel);
        }
        self.launches += 1;
        is_new || self.launches <= MOST_LAUNCHES_WATCHED
    }
}
