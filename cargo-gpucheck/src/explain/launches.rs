//! The checked launches that a program built with gpucheck has written down under `run`.
//!
//! The file lies beside the dump. Each line has a kernel's name, which may be empty, a tab, and text for a reader.

use std::collections::BTreeSet;
use std::path::Path;

pub struct Launches(String);

impl Launches {
    pub fn beside(dump: &Path) -> Self {
        Self(std::fs::read_to_string(dump.with_extension("launches")).unwrap_or_default())
    }

    pub fn of(&self, kernel: &str) -> BTreeSet<&str> {
        self.0.lines().filter_map(|line| line.strip_prefix(kernel)?.strip_prefix('\t')).collect()
    }

    /// Launchers, libraries' routines and graphs.
    pub fn of_unknown_kernels(&self) -> BTreeSet<&str> {
        self.of("")
    }
}
