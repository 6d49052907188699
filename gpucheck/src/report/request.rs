//! How much memory a call asked for.

use crate::check::clues::noted_size;
use crate::check::site::{Site, Word};
use std::fmt;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Memory {
    Device,
    Host,
    Pinned,
    Managed,
}

#[derive(Clone)]
pub(crate) struct Request {
    pub memory: Memory,
    /// Wide, since cudarc's own allocators let the product wrap.
    pub bytes: Option<u128>,
    /// A count, and the name of the type.
    pub elements: Option<(usize, String)>,
}

impl Request {
    pub(crate) fn bytes(memory: Memory, bytes: usize) -> Self {
        Self { memory, bytes: Some(bytes as u128), elements: None }
    }

    pub(crate) fn of<T>(memory: Memory, count: usize) -> Self {
        let bytes = count as u128 * size_of::<T>() as u128;
        Self { memory, bytes: Some(bytes), elements: Some((count, std::any::type_name::<T>().to_owned())) }
    }

    pub(super) fn noted_at(site: &Site, value_type: &str) -> Option<Self> {
        let memory = if site.is(Word::Host) { Memory::Pinned } else { Memory::Device };
        if site.is(Word::Bytes) {
            return Some(Self::bytes(memory, noted_size()));
        }
        if !site.is(Word::Elements) {
            return None;
        }
        // Generic code cannot take `CudaSlice<T>` apart, but its name shows `T`.
        let element = element_of(value_type).unwrap_or("element");
        let bytes = size_of_primitive(element).map(|size| noted_size() as u128 * size);
        Some(Self { memory, bytes, elements: Some((noted_size(), element.to_owned())) })
    }
}

fn element_of(buffer_type: &str) -> Option<&str> {
    let (_, rest) = buffer_type.split_once("Slice<")?;
    let mut depth = 1;
    let end = rest.find(|character| {
        depth += i32::from(character == '<') - i32::from(character == '>');
        depth == 0
    })?;
    Some(&rest[..end])
}

fn size_of_primitive(name: &str) -> Option<u128> {
    Some(name.strip_prefix(['i', 'u', 'f'])?.parse::<u128>().ok()? / 8)
}

/// Bytes in the unit that suits them.
pub(crate) struct Size(pub u128);

impl Size {
    pub(crate) fn of(bytes: usize) -> Self {
        Self(bytes as u128)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [&str; 6] = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
        match (self.0.checked_ilog(1024).unwrap_or(0) as usize).min(UNITS.len()) {
            0 => f.pad(&format!("{} B", self.0)),
            power => f.pad(&format!("{:.2} {}", self.0 as f64 / 1024f64.powi(power as i32), UNITS[power - 1])),
        }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.bytes, &self.elements) {
            (Some(bytes), Some((count, element))) => write!(f, "{} ({count} × {element})", Size(bytes))?,
            (Some(bytes @ 1024..), None) => write!(f, "{} ({bytes} bytes)", Size(bytes))?,
            (bytes, None) => write!(f, "{} bytes", bytes.unwrap_or(0))?,
            (None, Some((count, element))) => write!(f, "{count} × {element}")?,
        }
        f.write_str(match self.memory {
            Memory::Device => "",
            Memory::Host => " of host memory",
            Memory::Pinned => " of pinned host memory",
            Memory::Managed => " of managed memory",
        })
    }
}
