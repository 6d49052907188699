//! Reads what cudarc keeps private from its `Debug` output, which is the one way in.
//!
//! Should that output change, each function here gives nothing, and the suite's tests of it fail:
//! `an_unseen_builder_shows_its_stream_context_and_kernel` first of all.

use crate::track::{Kernel, Target};
use cudarc::driver::LaunchArgs;
use std::fmt::{self, Write};

/// Names and radixes, in the order that they are printed.
const FIELDS: [(&str, u32); 4] = [("cu_stream", 16), ("cu_ctx", 16), ("ordinal", 10), ("cu_function", 16)];

/// For a builder that the macros could not follow.
pub(crate) fn stream_and_kernel(builder: &LaunchArgs<'_>) -> (Target, Option<Kernel>) {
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

/// Where each of its arguments is.
#[cold]
pub(crate) fn pushed_arguments(builder: &LaunchArgs<'_>) -> Option<Vec<usize>> {
    let text = format!("{builder:?}");
    let list = text.rsplit_once(", args: [")?.1.split_once(']')?.0;
    list.split_terminator(", ").map(|place| usize::from_str_radix(place.strip_prefix("0x")?, 16).ok()).collect()
}

fn scan(object: &impl fmt::Debug, fields: &'static [(&str, u32)]) -> [Option<usize>; FIELDS.len()] {
    let mut scanner = FieldScanner { fields, values: [None; FIELDS.len()], next: 0, is_in_field: false };
    // The scanner ends the formatting early with an error.
    let _ = write!(scanner, "{object:?}");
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
