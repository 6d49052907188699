//! Reads a launch builder's stream and kernel from its `Debug` output, which is the one way in.
//!
//! This is for a builder that the macros could not follow. Should the output change, the stream is
//! unknown, and the suite's `an_unseen_builder_shows_its_stream_context_and_kernel` fails.

use crate::track::{Kernel, Target};
use cudarc::driver::LaunchArgs;
use std::fmt::{self, Write};

/// Names and radixes, in the order that they are printed.
const FIELDS: [(&str, u32); 4] = [("cu_stream", 16), ("cu_ctx", 16), ("ordinal", 10), ("cu_function", 16)];

pub(crate) fn read(builder: &LaunchArgs<'_>) -> (Target, Option<Kernel>) {
    match scan(builder, &FIELDS) {
        [Some(stream), context, device, function] => {
            (Target { context, device, ..Target::raw_stream(stream) }, function.map(Kernel::Function))
        }
        [None, ..] => (Target::UNKNOWN, None),
    }
}

/// Whether its stream's context has a created stream, without which cudarc records no event.
pub(crate) fn has_created_streams(builder: &LaunchArgs<'_>) -> bool {
    scan(builder, &[("num_streams", 10)])[0].is_some_and(|count| count > 0)
}

fn scan(builder: &LaunchArgs<'_>, fields: &'static [(&str, u32)]) -> [Option<usize>; FIELDS.len()] {
    let mut scanner = FieldScanner { fields, values: [None; FIELDS.len()], next: 0, is_in_field: false };
    // The scanner ends the formatting early with an error.
    let _ = write!(scanner, "{builder:?}");
    scanner.values
}

struct FieldScanner {
    fields: &'static [(&'static str, u32)],
    values: [Option<usize>; FIELDS.len()],
    next: usize,
    is_in_field: bool,
}

impl Write for FieldScanner {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        let &(name, radix) = self.fields.get(self.next).ok_or(fmt::Error)?;
        if !self.is_in_field {
            self.is_in_field = piece == name;
        } else if piece != ": " && piece != "0x" {
            self.values[self.next] = usize::from_str_radix(piece, radix).ok();
            (self.next, self.is_in_field) = (self.next + 1, false);
            if self.next >= self.fields.len() {
                return Err(fmt::Error);
            }
        }
        Ok(())
    }
}
