//! A source file's text.

use anyhow::Context;
use proc_macro2::{LineColumn, Span};
use std::ops::Range;
use std::path::{Path, PathBuf};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// A stretch of a file. Lines count from 1, and columns in characters from 0.
pub type Extent = Range<LineColumn>;

pub fn extent_of(span: Span) -> Extent {
    span.start()..span.end()
}

pub struct Source {
    /// With no symbolic link in it.
    pub path: PathBuf,
    /// As it is shown: from the workspace's root, where it is inside that.
    pub name: String,
    /// Byte for byte.
    pub text: String,
    /// The first line starts behind a byte-order mark.
    line_starts: Vec<usize>,
}

impl Source {
    pub fn read(path: PathBuf, root: &Path) -> anyhow::Result<Self> {
        let name = path.strip_prefix(root).unwrap_or(&path).display().to_string();
        let text = std::fs::read_to_string(&path).with_context(|| format!("cannot read {name}"))?;
        let first = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len_utf8() } else { 0 };
        let line_starts = std::iter::once(first).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Ok(Self { path, name, text, line_starts })
    }

    pub fn code(&self) -> &str {
        &self.text[self.start_of(1)..]
    }

    pub fn start_of(&self, line: usize) -> usize {
        self.line_starts.get(line - 1).copied().unwrap_or(self.text.len())
    }

    /// With its ending.
    pub fn line(&self, line: usize) -> &str {
        &self.text[self.start_of(line)..self.start_of(line + 1)]
    }

    /// What stands before that place in its line.
    pub fn before(&self, place: LineColumn) -> &str {
        let line = self.line(place.line);
        &line[..line.char_indices().nth(place.column).map_or(line.len(), |(at, _)| at)]
    }
}
