//! The checked launches that a program built with gpucheck has written down under `run`.
//!
//! The file lies beside the dump. Each line has a kernel's name, which may be empty, a tab, and text for a reader.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub struct Launches(String);

impl Launches {
    pub fn path(dump: &Path) -> PathBuf {
        dump.with_extension("launches")
    }

    pub fn beside(dump: &Path) -> Self {
        // A pipe would never end.
        let bytes = Some(Self::path(dump)).filter(|path| path.is_file()).and_then(|path| std::fs::read(path).ok());
        Self(String::from_utf8_lossy(&bytes.unwrap_or_default()).into())
    }

    /// In the order in which each first launched it.
    pub fn of(&self, kernel: &str) -> Vec<&str> {
        let mut seen = HashSet::new();
        let texts = self.0.lines().filter_map(|line| line.strip_prefix(kernel)?.strip_prefix('\t'));
        texts.filter(|&text| seen.insert(text)).collect()
    }

    /// Launchers, libraries' routines and graphs.
    pub fn of_unknown_kernels(&self) -> Vec<&str> {
        self.of("")
    }
}
