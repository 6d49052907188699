//! A finding about a program that has run, in the rows that gpucheck's other reports have.
//!
//! These types are part of the folder that `run --keep` leaves. A change to them needs a new version of that.

use gpucheck_syntax::printable;
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Fault,
    Hang,
    OutOfMemory,
    OutOfBounds,
    UseAfterFree,
    Unwritten,
    Nan,
    Unsupported,
    Race,
}

impl Kind {
    /// `sanitize` prints these while the program runs.
    pub fn is_printed_at_once(self) -> bool {
        !matches!(self, Self::Fault | Self::Hang | Self::OutOfMemory)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Row {
    pub label: String,
    pub lines: Vec<String>,
}

/// A line of the user's own.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub file: Option<String>,
    pub line: Option<u64>,
    pub function: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Report {
    pub kind: Kind,
    #[serde(default)]
    pub is_warning: bool,
    /// How often it has come again.
    #[serde(default)]
    pub repeats: usize,
    pub title: String,
    /// The kernel, or the driver's function.
    pub call: Option<String>,
    pub place: Place,
    pub rows: Vec<Row>,
}

impl Row {
    pub fn new(label: &str, lines: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { label: label.into(), lines: lines.into_iter().map(Into::into).collect() }
    }
}

impl Report {
    pub fn text(&self) -> String {
        let level = if self.is_warning { "warning: " } else { "" };
        let mut text = format!("gpucheck: {level}{}\n", printable(&self.title));
        let count = (self.repeats != 0).then(|| Row::new("count", [format!("{} times", self.repeats + 1)]));
        for Row { label, lines } in count.iter().chain(&self.rows) {
            let labels = std::iter::once(label.as_str()).chain(std::iter::repeat(""));
            for (label, line) in labels.zip(lines) {
                text += &format!("  {:7} {}\n", printable(label), printable(line));
            }
        }
        text
    }

    /// With the fields of `audit`'s findings.
    pub fn json(&self) -> serde_json::Value {
        let help = self.rows.iter().find(|row| row.label == "help" && !row.lines.is_empty());
        json!({
            "reason": "finding",
            "kind": self.kind,
            "level": if self.is_warning { "warning" } else { "error" },
            "message": self.title,
            "help": help.map(|help| help.lines.join("\n")),
            "file": self.place.file,
            "line": self.place.line,
            "column": null,
            "call": self.call,
            "function": self.place.function,
            "rendered": self.text(),
        })
    }
}

pub fn triple([x, y, z]: [u32; 3]) -> String {
    format!("({x}, {y}, {z})")
}

/// Bytes in the unit that suits them.
pub fn size(bytes: u64) -> String {
    const UNITS: [&str; 6] = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    match bytes.checked_ilog(1024).unwrap_or(0) {
        0 => format!("{bytes} B"),
        power => format!("{:.2} {}", bytes as f64 / 1024f64.powi(power as i32), UNITS[power as usize - 1]),
    }
}

pub const LONGEST_NAME: usize = 100;

/// A template's name can fill a screen.
pub fn clipped(name: &str, longest: usize) -> String {
    match name.char_indices().nth(longest) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.into(),
    }
}

/// The first lines, and a count of the rest.
pub fn at_most(most: usize, mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > most {
        let more = lines.split_off(most).len();
        lines.push(format!("and {more} more"));
    }
    lines
}
