//! Sizes, requests and holders as text.

use super::counted;
use crate::report::{Request, Usage};
use crate::track::allocations::{Holder, Memory};
use std::fmt;

const HOLDERS_SHOWN: usize = 8;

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

pub(super) fn holder_rows(holders: &[Holder]) -> Vec<String> {
    let (shown, rest) = holders.split_at(holders.len().min(HOLDERS_SHOWN));
    let row = |holder: &Holder| {
        let (size, place, count) = (Size::of(holder.bytes()), holder.location(), holder.count());
        format!("{size:>11}  {}:{} ({})", place.file, place.line, counted(count, "buffer"))
    };
    let others = (!rest.is_empty())
        .then(|| format!("{:>11}  {} more lines", Size::of(rest.iter().map(Holder::bytes).sum()), rest.len()));
    shown.iter().map(row).chain(others).collect()
}

/// The line that holds the most, if that is a tenth of the card or more.
pub(super) fn main_holder(usage: &Usage) -> Option<String> {
    let holder = usage.holders.first().filter(|holder| holder.bytes() >= usage.total / 10)?;
    Some(format!("{} held by {}:{}", Size::of(holder.bytes()), holder.location().file, holder.location().line))
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} free of {} on device {}", Size::of(self.free), Size::of(self.total), self.device)?;
        holder_rows(&self.holders).iter().try_for_each(|row| writeln!(f, "{row}"))?;
        writeln!(f, "{:>11}  reserved by the pool, not in use", Size::of(self.idle_in_pool))?;
        write!(
            f,
            "{:>11}  not accounted for (contexts, libraries, other code or processes)",
            Size::of(self.unaccounted())
        )
    }
}
