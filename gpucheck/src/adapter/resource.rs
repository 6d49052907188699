//! What one of cudarc's objects says about where its work goes.

use super::{debug_output, graphs, older_cudarc};
use crate::backend::{Handle, stream};
use crate::cast;
use crate::track::{Kernel, Target};
use cudarc::driver::{CudaContext, CudaEvent, CudaGraph, CudaModule, CudaSlice, CudaStream, LaunchArgs};
use std::sync::{Arc, Weak};

/// For bounds in the layers that do not name cudarc.
pub type Stream = CudaStream;
pub type Event = CudaEvent;
pub type Module = CudaModule;

/// What a method's receiver shows.
#[derive(Clone, Copy)]
pub struct Seen {
    pub(crate) target: Target,
    pub(crate) event: Option<Handle>,
    pub(crate) kernel: Option<Kernel>,
    /// An error from some `Drop` that the context is holding for its next call.
    pub(crate) deferred_error: Option<i32>,
}

impl Seen {
    const NOTHING: Self = Self::on(Target::UNKNOWN);

    pub(crate) const fn on(target: Target) -> Self {
        Self { target, event: None, kernel: None, deferred_error: None }
    }
}

#[inline]
fn context_target(context: &CudaContext) -> Target {
    Target { context: Some(context.cu_ctx().addr()), device: Some(context.ordinal()), ..Target::CURRENT_CONTEXT }
}

#[inline]
pub(crate) fn stream_target(stream: &CudaStream) -> Target {
    Target { scope: Target::raw_stream(stream.cu_stream().addr()).scope, ..context_target(stream.context()) }
}

/// cudarc has no way to look without taking, so this puts the error back.
#[inline]
fn deferred_error(context: &CudaContext) -> Option<i32> {
    let deferred = context.check_err();
    context.record_err(deferred);
    deferred.err().map(|error| error.0 as i32)
}

/// One of cudarc's objects, or a pointer to one.
pub trait Resource {
    /// The object behind all the pointers.
    type Object;

    /// Whether cudarc gives it any method that waits. On the others, such a method is the user's own.
    const CAN_WAIT: bool = false;

    #[inline]
    fn look(&self) -> Seen {
        Seen::NOTHING
    }

    /// If it is a stream in an `Arc`.
    fn weak_stream(&self) -> Option<Weak<CudaStream>> {
        None
    }

    /// If it is a module in an `Arc`.
    fn weak_module(&self) -> Option<Weak<CudaModule>> {
        None
    }

    /// If it is one.
    #[inline]
    fn builder(&self) -> Option<&LaunchArgs<'_>> {
        None
    }
}

impl Resource for CudaStream {
    type Object = Self;
    const CAN_WAIT: bool = true;

    #[inline]
    fn look(&self) -> Seen {
        Seen { deferred_error: deferred_error(self.context()), ..Seen::on(stream_target(self)) }
    }
}

impl Resource for CudaContext {
    type Object = Self;
    const CAN_WAIT: bool = true;

    fn look(&self) -> Seen {
        Seen { deferred_error: deferred_error(self), ..Seen::on(context_target(self)) }
    }
}

impl Resource for CudaEvent {
    type Object = Self;
    const CAN_WAIT: bool = true;

    fn look(&self) -> Seen {
        Seen { event: Some(self.cu_event().addr()), ..Seen::on(context_target(self.context())) }
    }
}

impl Resource for CudaGraph {
    type Object = Self;

    fn look(&self) -> Seen {
        let Some((executable, _)) = older_cudarc::graph_handles(self) else { return Seen::NOTHING };
        Seen { kernel: Some(Kernel::Graph(executable)), ..Seen::on(graphs::target_of(executable)) }
    }
}

impl<T> Resource for CudaSlice<T> {
    type Object = Self;

    fn look(&self) -> Seen {
        Seen::on(stream_target(self.stream()))
    }
}

impl Resource for LaunchArgs<'_> {
    type Object = Self;

    fn look(&self) -> Seen {
        let (target, kernel) = debug_output::stream_and_kernel(self);
        Seen { kernel, ..Seen::on(target) }
    }

    fn builder(&self) -> Option<&LaunchArgs<'_>> {
        Some(self)
    }
}

#[cfg(feature = "cublaslt")]
impl Resource for cudarc::cublaslt::CudaBlasLT {
    type Object = Self;

    fn look(&self) -> Seen {
        Seen::on(stream_target(cudarc::cublaslt::MatmulShared::stream(self)))
    }
}

#[cfg(feature = "nccl")]
impl Resource for cudarc::nccl::Comm {
    type Object = Self;

    fn look(&self) -> Seen {
        Seen::on(stream_target(&self.stream()))
    }
}

macro_rules! without_a_stream {
    ($($(#[$gate:meta])? $type:ty,)*) => {$(
        $(#[$gate])?
        impl Resource for $type {
            type Object = Self;
        }
    )*};
}

// These keep their stream to themselves, or have none. So does `CudaFft`, which is in `older_cudarc`.
without_a_stream! {
    cudarc::driver::CudaFunction,
    CudaModule,
    #[cfg(feature = "cublas")]
    cudarc::cublas::CudaBlas,
    #[cfg(feature = "curand")]
    cudarc::curand::CudaRng,
    #[cfg(feature = "cudnn")]
    cudarc::cudnn::Cudnn,
}

/// A stream in an `Arc`. cudarc's copies take no other, so on a bare stream such a method is the user's own.
pub trait SharedStream: Resource {}

impl SharedStream for Arc<CudaStream> {}

/// What `stream = ..` takes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a stream",
    label = "this must be cudarc's `CudaStream`, a `CUstream` or a `cudaStream_t`",
    note = "for another crate's handle, such as a `hipStream_t`, write `stream.cast::<c_void>()`"
)]
pub trait StreamOption {
    /// Nothing but the user's word says that its handle is live.
    const IS_RAW: bool;

    fn target(&self) -> Target;

    /// If it is a stream in an `Arc`.
    fn owner(&self) -> Option<Weak<CudaStream>> {
        None
    }
}

impl StreamOption for CudaStream {
    const IS_RAW: bool = false;

    #[inline]
    fn target(&self) -> Target {
        stream_target(self)
    }
}

/// For a `gpu_kernel!` that names none.
pub struct NullStream;

#[diagnostic::do_not_recommend]
impl StreamOption for NullStream {
    const IS_RAW: bool = false;

    fn target(&self) -> Target {
        Target::raw_stream(stream::NULL)
    }
}

macro_rules! raw_stream_options {
    ($($(#[$gate:meta])? $type:ty,)*) => {$(
        $(#[$gate])?
        #[diagnostic::do_not_recommend]
        impl StreamOption for $type {
            const IS_RAW: bool = true;

            fn target(&self) -> Target {
                Target::raw_stream(self.addr())
            }
        }
    )*};
}

raw_stream_options! {
    cudarc::driver::sys::CUstream,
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

macro_rules! through_pointers {
    ($($pointer:ty),*) => {$(
        impl<T: Resource> Resource for $pointer {
            type Object = T::Object;
            const CAN_WAIT: bool = T::CAN_WAIT;

            #[inline]
            fn look(&self) -> Seen {
                T::look(self)
            }

            fn weak_stream(&self) -> Option<Weak<CudaStream>> {
                cast::view::<Self, Arc<CudaStream>>(self).map(Arc::downgrade).or_else(|| T::weak_stream(self))
            }

            fn weak_module(&self) -> Option<Weak<CudaModule>> {
                cast::view::<Self, Arc<CudaModule>>(self).map(Arc::downgrade).or_else(|| T::weak_module(self))
            }

            #[inline]
            fn builder(&self) -> Option<&LaunchArgs<'_>> {
                T::builder(self)
            }
        }

        impl<T: SharedStream> SharedStream for $pointer {}

        #[diagnostic::do_not_recommend]
        impl<T: StreamOption> StreamOption for $pointer {
            const IS_RAW: bool = T::IS_RAW;

            fn target(&self) -> Target {
                T::target(self)
            }

            fn owner(&self) -> Option<Weak<CudaStream>> {
                cast::view::<Self, Arc<CudaStream>>(self).map(Arc::downgrade).or_else(|| T::owner(self))
            }
        }
    )*};
}

through_pointers!(
    &T,
    &mut T,
    Box<T>,
    std::rc::Rc<T>,
    Arc<T>,
    std::sync::LazyLock<T>,
    std::cell::Ref<'_, T>,
    std::cell::RefMut<'_, T>,
    std::sync::MutexGuard<'_, T>,
    std::sync::RwLockReadGuard<'_, T>,
    std::sync::RwLockWriteGuard<'_, T>
);
