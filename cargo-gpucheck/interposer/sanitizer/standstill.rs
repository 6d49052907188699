//! Tells the command when checks that cannot be called off may be what the program waits for.
//!
//! A launch gives up on another stream's checks after a second, since that stream's kernel may wait for this one. But that
//! kernel may only be long, and this one may then fill the card and wait for that stream. Nothing tells the two apart.

use super::checker::Checker;
use crate::lock::lock;
use crate::protocol::record::Record;
use crate::writer::Writer;
use std::sync::Arc;

/// They take 5 s, as the command's note says.
const LOOKS_FOR_A_NOTE: u32 = 500;

#[derive(Default)]
pub struct Standstill {
    /// The sum over all lanes at the latest look.
    progress: u64,
    looks: u32,
}

impl Standstill {
    /// Takes one look, and tells at most once.
    pub fn watch(&mut self, checkers: &[Arc<Checker>], writer: &Writer) {
        if self.looks == LOOKS_FOR_A_NOTE {
            return;
        }
        let at_risk = checkers.iter().filter(|checker| lock(&checker.lanes).has_overtaken_checks(&checker.board));
        let progress = at_risk.map(|checker| checker.board.progress().iter().sum()).reduce(u64::wrapping_add);
        self.looks = if progress == Some(self.progress) { self.looks + 1 } else { 0 };
        self.progress = progress.unwrap_or_default();
        if self.looks == LOOKS_FOR_A_NOTE {
            writer.write(Record::Overtaken);
        }
    }
}
