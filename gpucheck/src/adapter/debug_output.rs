//! Reads what cudarc keeps private from its `Debug` output, which is the one way in.
//!
//! Should that output change, each function here gives nothing, and the suite's tests of it fail:
//! `an_unseen_builder_shows_its_stream_context_and_kernel` first of all.

use crate::report::subject::Image;
use crate::track::{Kernel, Target};
use cudarc::driver::{CudaFunction, CudaModule, LaunchArgs};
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

/// The address of a buffer or a view. Asking for it through `DevicePtr` would enqueue a wait.
pub(super) fn address(buffer: &impl fmt::Debug, field: &'static [(&str, u32); 1]) -> Option<u64> {
    Some(scan(buffer, field)[0]? as u64)
}

pub(super) fn function_handle(function: &CudaFunction) -> Option<usize> {
    scan(function, &[("cu_function", 16)])[0]
}

pub(crate) fn module_handle(module: &CudaModule) -> Option<usize> {
    scan(module, &[("cu_module", 16)])[0]
}

/// What is in a `Ptx`, whose type has a name only under one of cudarc's features.
pub(super) fn ptx_image(ptx: &dyn fmt::Debug) -> Option<Image> {
    let text = format!("{ptx:?}");
    let (kind, content) = text.strip_prefix("Ptx(")?.strip_suffix("))")?.split_once('(')?;
    let inside = content.get(1..content.len().checked_sub(1)?)?;
    Some(match kind {
        "Src" => Image::Bytes(unescaped(inside)?.into_bytes()),
        "File" => Image::File(unescaped(inside)?.into()),
        _ => Image::Bytes(inside.split(", ").map(|byte| Some(byte.parse::<i16>().ok()? as u8)).collect::<Option<_>>()?),
    })
}

/// Undoes a string's `Debug`.
fn unescaped(mut text: &str) -> Option<String> {
    let mut plain = String::new();
    while let Some((before, escape)) = text.split_once('\\') {
        let (character, rest) = match escape.split_at_checked(1)? {
            ("n", rest) => ('\n', rest),
            ("r", rest) => ('\r', rest),
            ("t", rest) => ('\t', rest),
            ("u", rest) => {
                let (number, rest) = rest.strip_prefix('{')?.split_once('}')?;
                (char::from_u32(u32::from_str_radix(number, 16).ok()?)?, rest)
            }
            (itself, rest) => (itself.chars().next()?, rest),
        };
        plain.extend(before.chars().chain([character]));
        text = rest;
    }
    Some(plain + text)
}

#[cfg(all(test, feature = "nvrtc"))]
mod tests {
    use super::{Image, ptx_image};
    use cudarc::nvrtc::Ptx;

    #[test]
    fn a_ptx_gives_back_its_very_text() {
        let text = "// \"café\" \\n 'x' \u{1b}\r\n\tret;))";
        for ptx in [Ptx::from_src(text), Ptx::from_binary(text.into())] {
            assert_eq!(ptx_image(&ptx), Some(Image::Bytes(text.into())));
        }
        assert_eq!(ptx_image(&Ptx::from_file("a b.ptx")), Some(Image::File("a b.ptx".into())));
    }
}
