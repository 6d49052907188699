//! Recognises cudarc's types among a call's arguments and results, with no trait bound on them.

use super::resource::stream_target;
use crate::backend::Handle;
use crate::cast;
use crate::report::subject::Shape;
use crate::track::{CopyDestination, Target};
use cudarc::driver::{CudaEvent, CudaFunction, CudaStream, DriverError, sys};
#[cfg(feature = "runtime")]
use cudarc::runtime::{result::RuntimeError, sys as runtime};
use std::sync::{Arc, Weak};

/// The bounds of cudarc's own copies to the host.
pub use cudarc::driver::{DevicePtr as DeviceBuffer, HostSlice as HostBuffer};

/// Each of cudarc's modules declares the handles anew.
macro_rules! raw_handles {
    ($($function:ident: $($(#[$gate:meta])? $type:ty),*;)*) => {$(
        #[inline]
        pub(crate) fn $function<T>(value: &T) -> Option<Handle> {
            $($(#[$gate])? if let Some(handle) = cast::view::<T, $type>(value) {
                return Some(handle.expose_provenance());
            })*
            None
        }
    )*};
}

raw_handles! {
    raw_stream: sys::CUstream,
        #[cfg(feature = "runtime")] runtime::cudaStream_t,
        #[cfg(feature = "cublas")] cudarc::cublas::sys::cudaStream_t,
        #[cfg(feature = "cublaslt")] cudarc::cublaslt::sys::cudaStream_t,
        #[cfg(feature = "nccl")] cudarc::nccl::sys::cudaStream_t;
    raw_event: sys::CUevent, #[cfg(feature = "runtime")] runtime::cudaEvent_t;
    raw_function: sys::CUfunction;
}

/// For a `CudaStream` behind a reference or an `Arc`.
#[inline]
pub(crate) fn safe_stream<T>(value: &T) -> Option<Target> {
    let shared = cast::view_borrow::<T, Arc<CudaStream>>(value).or(cast::view(value));
    shared.map(|stream| &**stream).or(cast::view_borrow::<T, CudaStream>(value)).map(stream_target)
}

/// For an `Arc` that is moved into a call, which may drop it.
#[inline]
pub(crate) fn moved_stream<T>(value: &T) -> Option<Weak<CudaStream>> {
    cast::view(value).map(Arc::downgrade)
}

#[inline]
pub(crate) fn safe_event<T>(value: &T) -> Option<Handle> {
    cast::view_borrow::<T, CudaEvent>(value).map(|event| event.cu_event().addr())
}

#[inline]
pub(crate) fn safe_function<T>(value: &T) -> Option<Handle> {
    cast::view_borrow::<T, CudaFunction>(value).map(super::older_cudarc::function_handle)
}

/// Whether it is a reference to one of the buffers that a builder pushes one address for. Their element
/// cannot be named here, so this goes by the type's name.
#[inline]
pub(crate) fn is_buffer_reference<T>() -> bool {
    const BUFFERS: [&str; 8] = [
        "cudarc::driver::safe::core::CudaSlice<",
        "cudarc::driver::safe::core::CudaView<",
        "cudarc::driver::safe::core::CudaViewMut<",
        "cudarc::driver::safe::unified_memory::UnifiedSlice<",
        "cudarc::driver::safe::unified_memory::UnifiedView<",
        "cudarc::driver::safe::unified_memory::UnifiedViewMut<",
        "gpucheck::mem::buffers::Pinned<",
        "gpucheck::mem::buffers::Managed<",
    ];
    let name = std::any::type_name::<T>();
    let referred = name.strip_prefix("&mut ").or(name.strip_prefix('&'));
    referred.is_some_and(|referred| BUFFERS.iter().any(|buffer| referred.starts_with(buffer)))
}

/// The event that a call has made.
#[inline]
pub(crate) fn returned_event<V>(value: &V) -> Option<Handle> {
    #[cfg(feature = "runtime")]
    if let Some(Ok(event)) = cast::view::<V, Result<runtime::cudaEvent_t, RuntimeError>>(value) {
        return Some(event.addr());
    }
    match (
        cast::view::<V, Result<CudaEvent, DriverError>>(value),
        cast::view::<V, Result<sys::CUevent, DriverError>>(value),
    ) {
        (Some(Ok(event)), _) => Some(event.cu_event().addr()),
        (_, Some(Ok(event))) => Some(event.addr()),
        _ => None,
    }
}

type Launched = Result<Option<(CudaEvent, CudaEvent)>, DriverError>;

/// For a `V` that a builder's launch gives.
#[inline]
pub(crate) fn refused_launch<V>() -> Option<V> {
    cast::build(|| Launched::Err(DriverError(sys::CUresult::CUDA_ERROR_INVALID_VALUE)))
}

/// The two events that a builder's launch gives after `record_kernel_launch`.
#[inline]
pub(crate) fn timing_events<V>(value: &V) -> Option<[Handle; 2]> {
    let (start, end) = cast::view::<V, Launched>(value)?.as_ref().ok()?.as_ref()?;
    Some([start, end].map(|event| event.cu_event().addr()))
}

/// Whether it is `CudaEvent::is_complete`'s or `try_is_complete`'s way to say `NOT_READY`.
#[inline]
pub(crate) fn says_not_ready<V>(value: &V) -> bool {
    cast::view::<V, bool>(value) == Some(&false)
        || matches!(cast::view::<V, Result<bool, DriverError>>(value), Some(Ok(false)))
}

/// Where a host buffer's elements are, if its type shows that. Other types keep theirs to themselves.
pub(crate) fn host_destination<T, Buffer: HostBuffer<T> + ?Sized>(buffer: &Buffer) -> CopyDestination {
    let address = std::ptr::from_ref(buffer).cast::<()>();
    if typeid::of::<Buffer>() == typeid::of::<Vec<T>>() {
        // SAFETY: `Buffer` is `Vec<T>` but for lifetimes, and no element is read.
        CopyDestination::Address(unsafe { &*address.cast::<Vec<T>>() }.as_ptr().addr() as u64)
    } else if std::any::type_name::<Buffer>().starts_with('[') {
        // A slice or an array.
        CopyDestination::Address(address.addr() as u64)
    } else {
        CopyDestination::Unknown
    }
}

pub(crate) use launch_config::read_launch_config;

/// Bindings before CUDA 11.8 lack these two structs. Where they have them, the glob imports hide the
/// substitutes declared here.
#[allow(dead_code, unused_imports, non_camel_case_types, non_snake_case)]
mod launch_config {
    use super::{Handle, Shape, cast};

    struct CUlaunchConfig {
        gridDimX: u32,
        gridDimY: u32,
        gridDimZ: u32,
        blockDimX: u32,
        blockDimY: u32,
        blockDimZ: u32,
        sharedMemBytes: u32,
        hStream: *mut (),
    }

    struct dim3 {
        x: u32,
        y: u32,
        z: u32,
    }

    struct cudaLaunchConfig_t {
        gridDim: dim3,
        blockDim: dim3,
        dynamicSmemBytes: usize,
        stream: *mut (),
    }

    /// Gives the stream and the shape.
    ///
    /// # Safety
    ///
    /// If `config` is a pointer to one of those structs, it is null or valid.
    #[inline]
    pub(crate) unsafe fn read_launch_config<T>(config: &T) -> Option<(Handle, Shape)> {
        use cudarc::driver::sys::*;
        #[cfg(feature = "runtime")]
        use cudarc::runtime::sys::*;
        if let Some(config) = cast::view::<T, *const CUlaunchConfig>(config) {
            // SAFETY: the caller's promise.
            let config = unsafe { config.as_ref() }?;
            let grid = [config.gridDimX, config.gridDimY, config.gridDimZ];
            let block = [config.blockDimX, config.blockDimY, config.blockDimZ];
            return Some((config.hStream.addr(), Shape::new(grid, block, config.sharedMemBytes as usize)));
        }
        // SAFETY: the caller's promise.
        let config = unsafe { cast::view::<T, *const cudaLaunchConfig_t>(config)?.as_ref() }?;
        let [grid, block] = [&config.gridDim, &config.blockDim].map(|axes| [axes.x, axes.y, axes.z]);
        Some((config.stream.addr(), Shape::new(grid, block, config.dynamicSmemBytes)))
    }
}
