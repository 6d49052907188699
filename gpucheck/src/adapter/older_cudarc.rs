//! What later releases of cudarc 0.19 added, for any release.
//!
//! Rust prefers a type's own method or variant to a trait's. So each substitute here is used only by
//! a cudarc that lacks the real thing, and those releases can no longer change.

use super::debug_output;
use crate::backend::Handle;
use cudarc::driver::sys::{CUdevice_attribute, CUfunction, CUgraph, CUgraphExec, CUstream};
use cudarc::driver::{CudaContext, CudaFunction, CudaGraph, CudaStream};
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;

/// A `CudaStream` that does not own its handle.
pub(crate) type BorrowedStream = Box<dyn Deref<Target = CudaStream> + Send + Sync>;

#[inline]
pub(crate) fn function_handle(function: &CudaFunction) -> Handle {
    function.cu_function().addr()
}

/// The executable graph, and the graph that it was made from.
pub(super) fn graph_handles(graph: &CudaGraph) -> Option<(Handle, Handle)> {
    let (executable, source): (Option<CUgraphExec>, Option<CUgraph>) =
        (graph.cu_graph_exec().into(), graph.cu_graph().into());
    Some((executable?.addr(), source?.addr()))
}

pub(crate) fn has_async_alloc(context: &CudaContext) -> bool {
    context.has_async_alloc()
}

/// # Safety
///
/// Nothing may be enqueued through the result unless a live stream of this context has the handle.
pub(crate) unsafe fn borrow_stream(context: &Arc<CudaContext>, stream: CUstream) -> BorrowedStream {
    // SAFETY: the caller's promise.
    Box::new(unsafe { context.wrap_borrowed_stream(stream) })
}

#[allow(dead_code)]
trait FunctionBefore10 {
    fn cu_function(&self) -> CUfunction;
}

impl FunctionBefore10 for CudaFunction {
    fn cu_function(&self) -> CUfunction {
        std::ptr::without_provenance_mut(debug_output::function_handle(self).unwrap_or(0))
    }
}

/// These graphs have no `Debug` output either.
#[allow(dead_code)]
trait GraphBefore4 {
    fn cu_graph_exec(&self) -> Option<CUgraphExec> {
        None
    }

    fn cu_graph(&self) -> Option<CUgraph> {
        None
    }
}

impl GraphBefore4 for CudaGraph {}

#[allow(dead_code)]
trait ContextBefore4 {
    fn has_async_alloc(&self) -> bool;
}

impl ContextBefore4 for CudaContext {
    fn has_async_alloc(&self) -> bool {
        let attribute = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED;
        // SAFETY: the device is a live context's. `CudaContext::attribute` would take its deferred error.
        unsafe { cudarc::driver::result::device::get_attribute(self.cu_device(), attribute) }.is_ok_and(|has| has > 0)
    }
}

#[allow(dead_code)]
trait ContextBefore10 {
    unsafe fn wrap_borrowed_stream(&self, stream: CUstream) -> HandMadeStream;
}

impl ContextBefore10 for Arc<CudaContext> {
    unsafe fn wrap_borrowed_stream(&self, handle: CUstream) -> HandMadeStream {
        assert_eq!(size_of::<CudaStream>(), size_of::<[CUstream; 2]>());
        let mut stream = ManuallyDrop::new(Arc::into_inner(self.default_stream()).expect("it is new"));
        // SAFETY: up to 0.19.9 a stream is two words, its context's `Arc` and its handle. So the null one is the handle.
        let words = unsafe { &mut *std::ptr::from_mut(&mut stream).cast::<[CUstream; 2]>() };
        *words.iter_mut().find(|word| word.is_null()).expect("the default stream is null") = handle;
        HandMadeStream(stream)
    }
}

/// cudarc's `Drop` would destroy the handle.
struct HandMadeStream(ManuallyDrop<CudaStream>);

impl Deref for HandMadeStream {
    type Target = CudaStream;

    fn deref(&self) -> &CudaStream {
        &self.0
    }
}

impl Drop for HandMadeStream {
    fn drop(&mut self) {
        // SAFETY: the stream itself is never dropped, so this is the one drop of its `Arc`.
        drop(unsafe { std::ptr::read(self.0.context()) });
    }
}

/// Whether the tables have the status and this cudarc's enum does not, whatever the CUDA version.
pub(super) fn lacks_variant(library: crate::status::Library, code: i32) -> bool {
    match (library, code) {
        #[cfg(feature = "cudnn")]
        (crate::status::Library::Cudnn, 3014) => {
            use cudarc::cudnn::sys::cudnnStatus_t;
            #[allow(dead_code)]
            trait StatusBefore5 {
                const CUDNN_STATUS_NOT_SUPPORTED_INVALID_DYNAMIC_SHAPE: i64 = 0;
            }
            impl StatusBefore5 for cudnnStatus_t {}
            cudnnStatus_t::CUDNN_STATUS_NOT_SUPPORTED_INVALID_DYNAMIC_SHAPE as i32 != code
        }
        #[cfg(feature = "nccl")]
        (crate::status::Library::Nccl, _) => code >= cudarc::nccl::sys::ncclResult_t::ncclNumResults as i32,
        _ => false,
    }
}

/// Before 0.19.5, cudarc looks up every symbol as it opens a library, and panics if one is missing. The program may
/// never call the runtime, so nothing says that the one on the path fits the bindings.
#[cfg(feature = "runtime")]
pub(super) fn rejects_the_runtime() -> bool {
    static REJECTS: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        // The glob import hides this where cudarc has such a table of symbols.
        #[allow(dead_code)]
        struct Lib;
        {
            use cudarc::runtime::sys::*;
            let major = CUDART_VERSION / 1000;
            let lacks_symbols = |version: u32| version < CUDART_VERSION || version / 1000 != major;
            size_of::<Lib>() > 0 && crate::backend::version_of_runtime(major).is_some_and(lacks_symbols)
        }
    });
    *REJECTS
}

/// It came in 0.19.3. From then on the glob import hides the substitute.
#[cfg(feature = "cufft")]
const _: () = {
    #[allow(dead_code)]
    enum CudaFft {}
    {
        #[allow(unused_imports)]
        use cudarc::cufft::*;
        impl super::resource::Resource for CudaFft {
            type Object = Self;
        }
    }
};

#[cfg(all(test, feature = "runtime"))]
mod tests {
    #[test]
    #[ignore = "scripts/check-cudarc runs it with cudarc 0.19.0 and a runtime that is too old"]
    fn a_runtime_that_cudarc_would_panic_on_is_left_alone() {
        assert!(super::rejects_the_runtime());
        assert_eq!(crate::adapter::runtime::peek(), None);
    }
}
