//! The methods that tests use and that cudarc lacks before 0.19.10. Where it has them, its own are called.

use cudarc::driver::sys::{CUfunction, CUstream};
use cudarc::driver::{CudaContext, CudaEvent, CudaFunction, CudaStream, DriverError};
use std::sync::Arc;

pub trait OlderFunction {
    fn cu_function(&self) -> CUfunction;
}

impl OlderFunction for CudaFunction {
    fn cu_function(&self) -> CUfunction {
        let text = format!("{self:?}");
        let digits = text.split_once("0x").unwrap().1.split_once(',').unwrap().0;
        usize::from_str_radix(digits, 16).unwrap() as CUfunction
    }
}

pub trait OlderEvent {
    fn try_is_complete(&self) -> Result<bool, DriverError>;
}

impl OlderEvent for CudaEvent {
    fn try_is_complete(&self) -> Result<bool, DriverError> {
        Ok(self.is_complete())
    }
}

pub trait OlderContext {
    /// # Safety
    ///
    /// The handle must be a live stream of this context.
    unsafe fn wrap_borrowed_stream(&self, handle: CUstream) -> Arc<CudaStream>;
}

impl OlderContext for Arc<CudaContext> {
    unsafe fn wrap_borrowed_stream(&self, handle: CUstream) -> Arc<CudaStream> {
        let mut stream = self.default_stream();
        let words = std::ptr::from_mut(Arc::get_mut(&mut stream).unwrap()).cast::<[CUstream; 2]>();
        *unsafe { &mut *words }.iter_mut().find(|word| word.is_null()).unwrap() = handle;
        // Its `Drop` would destroy the handle.
        std::mem::forget(stream.clone());
        stream
    }
}
