//! What a method's receiver, or `stream = ..`, says about where the work goes.

use super::builder::{self, Built};
use super::read::{Opaque, Typed};
use crate::blame::{self, Begin, Target};
use cudarc::driver::{CudaContext, CudaStream};
use std::ops::Deref;

/// Has inherent methods for one of cudarc's objects, and otherwise derefs to `Stranger`. Either way
/// they give the reader that is safe for the method's value.
pub struct Receiver<'a, T: ?Sized>(pub &'a T);

impl<T: Resource + ?Sized> Receiver<'_, T> {
    #[inline]
    pub fn reader(&self) -> Typed {
        Typed
    }

    #[inline]
    pub fn begin(&self, begin: Begin) -> Typed {
        self.begin_built(begin, None)
    }

    #[inline(never)]
    pub fn begin_built(&self, begin: Begin, built: Option<Built>) -> Typed {
        match built {
            Some(built) => blame::begin(begin, built.target()),
            None => blame::begin(begin, self.0.target()),
        }
        Typed
    }
}

impl<T: Stream + ?Sized> Receiver<'_, T> {
    #[inline]
    pub fn builds(&self) {
        builder::note(self.0.target());
    }
}

pub struct Stranger;

impl Stranger {
    #[inline]
    pub fn reader(&self) -> Opaque {
        Opaque
    }

    #[inline]
    pub fn begin(&self, _: Begin) -> Opaque {
        blame::forget();
        Opaque
    }

    #[inline]
    pub fn begin_built(&self, begin: Begin, _: Option<Built>) -> Opaque {
        self.begin(begin)
    }

    #[inline]
    pub fn builds(&self) {
        builder::note(Target::UNKNOWN);
    }
}

impl<T: ?Sized> Deref for Receiver<'_, T> {
    type Target = Stranger;

    #[inline]
    fn deref(&self) -> &Stranger {
        &Stranger
    }
}

pub trait Resource {
    #[inline]
    fn target(&self) -> Target {
        Target::UNKNOWN
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a stream",
    label = "`stream =` takes cudarc's `CudaStream`, a `CUstream` or a `cudaStream_t`"
)]
pub trait Stream {
    fn target(&self) -> Target;
}

#[inline(never)]
pub fn explicit_stream<S: Stream + ?Sized>(begin: Begin, stream: &S) {
    blame::begin(begin, stream.target());
}

impl Stream for CudaStream {
    #[inline]
    fn target(&self) -> Target {
        Target::of_stream(self)
    }
}

impl Resource for CudaStream {
    #[inline]
    fn target(&self) -> Target {
        Target::of_stream(self).noting_parked(self.context())
    }
}

impl Resource for CudaContext {
    #[inline]
    fn target(&self) -> Target {
        Target::of_context(self).noting_parked(self)
    }
}

macro_rules! through_pointers {
    ($($pointer:ty),*) => {$(
        impl<T: Resource> Resource for $pointer {
            #[inline]
            fn target(&self) -> Target {
                T::target(self)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T: Stream> Stream for $pointer {
            #[inline]
            fn target(&self) -> Target {
                T::target(self)
            }
        }
    )*};
}

through_pointers!(
    &T,
    &mut T,
    Box<T>,
    std::rc::Rc<T>,
    std::sync::Arc<T>,
    std::sync::LazyLock<T>,
    std::cell::Ref<'_, T>,
    std::cell::RefMut<'_, T>,
    std::sync::MutexGuard<'_, T>,
    std::sync::RwLockReadGuard<'_, T>,
    std::sync::RwLockWriteGuard<'_, T>
);

// These keep their stream to themselves, or have none.
impl Resource for cudarc::driver::CudaEvent {}
impl Resource for cudarc::driver::CudaFunction {}
impl Resource for cudarc::driver::CudaGraph {}
impl Resource for cudarc::driver::CudaModule {}
impl<T> Resource for cudarc::driver::CudaSlice<T> {}
#[cfg(feature = "cublas")]
impl Resource for cudarc::cublas::CudaBlas {}
#[cfg(feature = "curand")]
impl Resource for cudarc::curand::CudaRng {}
#[cfg(feature = "cufft")]
impl Resource for cudarc::cufft::CudaFft {}
#[cfg(feature = "cudnn")]
impl Resource for cudarc::cudnn::Cudnn {}

#[cfg(feature = "cublaslt")]
impl Resource for cudarc::cublaslt::CudaBlasLT {
    fn target(&self) -> Target {
        Target::of_stream(cudarc::cublaslt::MatmulShared::stream(self))
    }
}

#[cfg(feature = "nccl")]
impl Resource for cudarc::nccl::Comm {
    fn target(&self) -> Target {
        Target::of_stream(&self.stream())
    }
}
