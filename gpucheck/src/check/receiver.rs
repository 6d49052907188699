//! What a method's receiver, or `stream = ..`, says about where the work goes.

use super::read::{Opaque, Typed};
use crate::blame::{self, Begin, Kernel, Target};
use cudarc::driver::{CudaContext, CudaStream, LaunchArgs};
use std::fmt::{self, Write};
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
        blame::begin(begin, self.0.target());
        Typed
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

#[inline]
pub fn explicit_stream<S: Stream + ?Sized>(begin: Begin, stream: &S) {
    blame::begin(begin, stream.target());
}

impl Stream for CudaStream {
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

/// A builder keeps its stream and function private, and may have been made in code that gpucheck
/// never saw. Its `Debug` output is the one way to them. Should that change, the stream is unknown.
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
