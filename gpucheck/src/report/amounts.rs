//! Sizes and counts as text.

use std::fmt;

/// Bytes in the unit that suits them.
pub(super) struct Size(pub u128);

impl Size {
    pub(super) fn of(bytes: usize) -> Self {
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

/// `1 buffer`, `2 buffers`
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
