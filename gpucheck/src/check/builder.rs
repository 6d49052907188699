//! Where a launch builder's work goes. cudarc keeps its stream and function private.

use super::receiver::Resource;
use crate::blame::{self, Kernel, Target};
use crate::cast;
use crate::driver::Handle;
use cudarc::driver::{CudaFunction, LaunchArgs};
use std::cell::Cell;
use std::fmt::{self, Write};

/// What a `launch_builder` was given. Smaller than a `Target`, since it is copied on every launch.
#[derive(Clone, Copy)]
pub struct Built {
    stream: Handle,
    context: Handle,
    device: usize,
    function: Handle,
}

impl Built {
    #[inline]
    pub(super) fn target(self) -> Target {
        let (context, device, kernel) = (Some(self.context), Some(self.device), Some(Kernel::Driver(self.function)));
        Target { context, device, kernel, ..Target::raw_stream(self.stream) }
    }
}

thread_local! {
    /// Of the `launch_builder` that has just been called. A context or a function of 0 means none.
    static STREAM: Cell<Handle> = const { Cell::new(0) };
    static CONTEXT: Cell<Handle> = const { Cell::new(0) };
    static DEVICE: Cell<usize> = const { Cell::new(0) };
    static FUNCTION: Cell<Handle> = const { Cell::new(0) };
}

#[inline]
pub(super) fn note(stream: Target) {
    STREAM.set(stream.stream().unwrap_or(0));
    CONTEXT.set(stream.context.unwrap_or(0));
    DEVICE.set(stream.device.unwrap_or(0));
}

#[inline]
pub fn function_argument<T>(function: T) -> T {
    FUNCTION.set(cast::view_borrow::<T, CudaFunction>(&function).map_or(0, |function| function.cu_function().addr()));
    function
}

#[inline]
pub fn built() -> Option<Built> {
    let built = Built { stream: STREAM.get(), context: CONTEXT.take(), device: DEVICE.get(), function: FUNCTION.get() };
    (built.context != 0 && built.function != 0).then_some(built)
}

/// For a builder that the macros could not follow. Its `Debug` output is the one way in; should that
/// change, the stream is unknown.
impl Resource for LaunchArgs<'_> {
    fn target(&self) -> Target {
        // The later fields take several times as long to reach, which the default build cannot spare.
        let wanted = if blame::IS_DIAGNOSTIC { FIELDS.len() } else { 1 };
        let mut scanner = FieldScanner { values: [None; FIELDS.len()], next: 0, wanted, in_field: false };
        // The scanner ends the formatting early with an error.
        let _ = write!(scanner, "{self:?}");
        let [stream, context, device, function] = scanner.values;
        let Some(stream) = stream else { return Target::UNKNOWN };
        Target { context, device, kernel: function.map(Kernel::Driver), ..Target::raw_stream(stream) }
    }
}

/// Names and radixes, in the order that they are printed.
const FIELDS: [(&str, u32); 4] = [("cu_stream", 16), ("cu_ctx", 16), ("ordinal", 10), ("cu_function", 16)];

struct FieldScanner {
    values: [Option<usize>; FIELDS.len()],
    next: usize,
    wanted: usize,
    in_field: bool,
}

impl Write for FieldScanner {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        let &(name, radix) = FIELDS[..self.wanted].get(self.next).ok_or(fmt::Error)?;
        if !self.in_field {
            self.in_field = piece == name;
        } else if piece != ": " && piece != "0x" {
            self.values[self.next] = usize::from_str_radix(piece, radix).ok();
            self.in_field = false;
            self.next += 1;
        }
        if self.next == self.wanted { Err(fmt::Error) } else { Ok(()) }
    }
}
