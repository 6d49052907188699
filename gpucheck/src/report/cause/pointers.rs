//! What is wrong with the addresses of a free or a copy that the driver has refused.

use super::Cause;
pub(crate) use crate::backend::memory::MemoryType;
use crate::report::subject::{CopyEnds, Expected, Pointer};
use crate::status::Platform;
use crate::track::allocations::{Buffer, Freed, Whereabouts};

#[derive(Clone, Copy)]
pub(crate) struct BadPointer {
    pub operand: Operand,
    pub address: u64,
    pub problem: Problem,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operand {
    Freed,
    Source,
    Destination,
}

#[derive(Clone, Copy)]
pub(crate) enum Problem {
    /// That many bytes go past the buffer's end.
    Overrun(Buffer, usize),
    Freed(Freed),
    Null,
    NotTheStart(Buffer),
    /// The driver does not know the address.
    Unknown(Expected),
    WrongKind(MemoryType, Option<Buffer>),
}

pub(super) fn of_free(platform: Platform, Pointer { address, expected }: Pointer) -> Option<Cause> {
    let problem = match Whereabouts::of(platform, address)? {
        Whereabouts::Live(_, Some(buffer)) if buffer.start != address => Problem::NotTheStart(buffer),
        Whereabouts::Live(found, buffer) if (found == MemoryType::Pinned) != (expected == Expected::Pinned) => {
            Problem::WrongKind(found, buffer)
        }
        Whereabouts::Freed(freed) => Problem::Freed(freed),
        Whereabouts::Unknown => Problem::Unknown(expected),
        Whereabouts::Live(..) | Whereabouts::Null => return None,
    };
    Some(Cause::Pointer(BadPointer { operand: Operand::Freed, address, problem }))
}

pub(super) fn of_copy(platform: Platform, CopyEnds { to, from }: CopyEnds, bytes: usize) -> Option<Cause> {
    let bad = |operand: Operand, pointer: Option<Pointer>| {
        Some(BadPointer { operand, address: pointer?.address, problem: problem_of_end(platform, pointer?, bytes)? })
    };
    let ends = [bad(Operand::Source, from), bad(Operand::Destination, to)];
    let is_on_host =
        |end: BadPointer| matches!(end.problem, Problem::Unknown(_) | Problem::WrongKind(MemoryType::Pinned, _));
    let is_on_device = |end: BadPointer| matches!(end.problem, Problem::WrongKind(MemoryType::Device, _));
    match ends {
        [Some(from), Some(to)] if is_on_device(from) && is_on_host(to) => {
            Some(Cause::Reversed { is_from_device: true })
        }
        [Some(from), Some(to)] if is_on_host(from) && is_on_device(to) => {
            Some(Cause::Reversed { is_from_device: false })
        }
        // The device can reach pinned memory, so that alone explains nothing.
        _ => {
            let explains = |end: &BadPointer| !matches!(end.problem, Problem::WrongKind(MemoryType::Pinned, _));
            ends.into_iter().flatten().filter(explains).min_by_key(|&end| is_on_device(end)).map(Cause::Pointer)
        }
    }
}

fn problem_of_end(platform: Platform, Pointer { address, expected }: Pointer, bytes: usize) -> Option<Problem> {
    Some(match (Whereabouts::of(platform, address)?, expected) {
        (Whereabouts::Null, _) => Problem::Null,
        (Whereabouts::Live(found @ MemoryType::Device, buffer), Expected::Host) if !platform.is_managed(address) => {
            Problem::WrongKind(found, buffer)
        }
        (Whereabouts::Live(_, Some(buffer)), _) if bytes > buffer.bytes - (address - buffer.start) as usize => {
            Problem::Overrun(buffer, bytes)
        }
        (Whereabouts::Live(found @ MemoryType::Pinned, buffer), Expected::Device) => Problem::WrongKind(found, buffer),
        (Whereabouts::Freed(freed), Expected::Device | Expected::Either) => Problem::Freed(freed),
        (Whereabouts::Unknown, Expected::Device) => Problem::Unknown(expected),
        _ => return None,
    })
}
