//! Identity functions around a call's arguments, which leave a note for the check that follows it.
//!
//! Binding the arguments to names first would change coercions and drop temporaries early. So each
//! stays in its place, and what it says travels through a thread-local.

use crate::blame::{self, Begin, Kernel, Target};
use crate::cast;
use crate::driver::Handle;
use cudarc::driver::sys;
use std::cell::Cell;

thread_local! {
    static SIZE: Cell<usize> = const { Cell::new(0) };
}

pub(crate) fn noted_size() -> usize {
    SIZE.get()
}

#[inline]
pub fn size_argument<T>(size: T) -> T {
    let wide = cast::view::<T, u64>(&size).map(|&size| size as usize);
    SIZE.set(cast::view::<T, usize>(&size).copied().or(wide).unwrap_or(0));
    size
}

#[inline]
pub fn kernel_argument<T>(kernel: T) -> T {
    let function = cast::view::<T, sys::CUfunction>(&kernel).map(|function| Kernel::Driver(function.addr()));
    let symbol =
        cast::view::<T, *const std::ffi::c_void>(&kernel).map(|symbol| Kernel::Runtime(symbol.expose_provenance()));
    blame::note_kernel(function.or(symbol));
    kernel
}

/// In a call with a CUDA name, where a handle of an unknown type is still a stream.
#[inline]
pub fn stream_argument<T>(begin: Begin, stream: T) -> T {
    match raw_stream(&stream) {
        Some(handle) => begin_on(begin, handle),
        None => unknown_stream(begin),
    }
    stream
}

/// In a call that may only share its name with one of cudarc's, and must then not be waited for.
#[inline]
pub fn maybe_stream_argument<T>(begin: Begin, stream: T) -> T {
    match raw_stream(&stream) {
        Some(handle) => begin_on(begin, handle),
        None => blame::forget(),
    }
    stream
}

/// The first argument of `cuLaunchKernelEx` or `cudaLaunchKernelExC`.
#[inline]
pub fn config_argument<T>(begin: Begin, config: T) -> T {
    blame::begin(begin, launch_config::stream(&config).map_or(Target::UNKNOWN, Target::raw_stream));
    config
}

#[inline(never)]
fn begin_on(begin: Begin, stream: Handle) {
    blame::begin(begin, Target::raw_stream(stream));
}

#[inline(never)]
pub fn unknown_stream(begin: Begin) {
    blame::begin(begin, Target::UNKNOWN);
}

#[inline(never)]
pub fn context_sync() {
    blame::begin(Begin::Sync, Target::CURRENT_CONTEXT);
}

/// For a call that can leave no note, so that it does not pick up a stale one.
#[inline]
pub fn no_clue() {
    blame::forget();
}

/// Each of cudarc's modules declares the stream handle anew.
macro_rules! raw_streams {
    ($($(#[$gate:meta])? $type:ty,)*) => {
        #[inline]
        fn raw_stream<T>(stream: &T) -> Option<Handle> {
            $($(#[$gate])? if let Some(handle) = cast::view::<T, $type>(stream) {
                return Some(handle.addr());
            })*
            None
        }

        $($(#[$gate])? impl super::receiver::Stream for $type {
            fn target(&self) -> Target {
                Target::raw_stream(self.addr())
            }
        })*
    };
}

raw_streams! {
    sys::CUstream,
    *mut std::ffi::c_void,
    #[cfg(feature = "runtime")]
    cudarc::runtime::sys::cudaStream_t,
    #[cfg(feature = "cublas")]
    cudarc::cublas::sys::cudaStream_t,
    #[cfg(feature = "cublaslt")]
    cudarc::cublaslt::sys::cudaStream_t,
    #[cfg(feature = "nccl")]
    cudarc::nccl::sys::cudaStream_t,
}

/// Bindings before CUDA 11.8 lack these two structs. Where they have them, the glob imports hide the
/// substitutes declared here.
#[allow(dead_code, unused_imports, non_camel_case_types, non_snake_case)]
mod launch_config {
    use super::{Handle, cast};

    struct CUlaunchConfig {
        hStream: *mut (),
    }

    struct cudaLaunchConfig_t {
        stream: *mut (),
    }

    #[inline]
    pub(super) fn stream<T>(config: &T) -> Option<Handle> {
        use cudarc::driver::sys::*;
        #[cfg(feature = "runtime")]
        use cudarc::runtime::sys::*;
        // SAFETY: the pointer is on its way into a launch that the user has vouched for with
        // `unsafe`, which reads it too unless it is null.
        unsafe {
            if let Some(config) = cast::view::<T, *const CUlaunchConfig>(config) {
                return Some(config.as_ref()?.hStream.addr());
            }
            Some(cast::view::<T, *const cudaLaunchConfig_t>(config)?.as_ref()?.stream.addr())
        }
    }
}
