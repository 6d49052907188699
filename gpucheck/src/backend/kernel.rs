//! What the driver knows about a kernel. None of it can be had after a fault.

use super::{DriverResult, Handle, ffi, output};
use std::ffi::CStr;

/// The questions for each kind reject a handle of the other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum KernelHandle {
    Function(Handle),
    InLibrary(Handle),
}

impl KernelHandle {
    pub(crate) fn name<T>(self, read: impl FnOnce(&str) -> T) -> Option<T> {
        let mut name = std::ptr::null();
        // SAFETY: a valid place; see the parent's note on handles. On success it holds a C string that
        // lives as long as the module.
        let name = unsafe {
            match self {
                Self::Function(function) => ffi::cuFuncGetName(&raw mut name, function).ok()?,
                Self::InLibrary(kernel) => ffi::cuKernelGetName(&raw mut name, kernel).ok()?,
            }
            CStr::from_ptr(name)
        };
        Some(read(name.to_str().ok()?))
    }

    /// From CUDA 13.2 on.
    pub(crate) fn parameter_count(self) -> DriverResult<usize> {
        // SAFETY: `output` gives a valid place; see the parent's note on handles.
        output(|out| unsafe {
            match self {
                Self::Function(function) => ffi::cuFuncGetParamCount(function, out),
                Self::InLibrary(kernel) => ffi::cuKernelGetParamCount(kernel, out),
            }
        })
    }

    /// From CUDA 12.4 on. Past the last parameter it is `INVALID_VALUE`, which is slow and is logged.
    pub(crate) fn parameter_size(self, index: usize) -> DriverResult<usize> {
        let mut offset = 0;
        // SAFETY: both places are valid; see the parent's note on handles.
        output(|out| unsafe {
            match self {
                Self::Function(function) => ffi::cuFuncGetParamInfo(function, index, &raw mut offset, out),
                Self::InLibrary(kernel) => ffi::cuKernelGetParamInfo(kernel, index, &raw mut offset, out),
            }
        })
    }
}
