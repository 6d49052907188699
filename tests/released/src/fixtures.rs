//! A GPU with three kernels, calls that fail on demand, and ways to see where a failure went.

use cudarc::nvrtc::Ptx;
use gpucheck::cudarc::driver::sys::{self, CUdeviceptr, CUresult, CUstream};
use gpucheck::cudarc::driver::{CudaContext, CudaFunction, CudaStream, LaunchConfig};
use gpucheck::{gpu_checked, mem, Error, Result};
use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

pub const OK: CUresult = CUresult::CUDA_SUCCESS;
pub const INVALID: CUresult = CUresult::CUDA_ERROR_INVALID_VALUE;
pub const NOT_FOUND: CUresult = CUresult::CUDA_ERROR_NOT_FOUND;
pub const NOT_READY: CUresult = CUresult::CUDA_ERROR_NOT_READY;

/// More bytes than any card has.
pub const TOO_MUCH: usize = 1 << 46;

/// More threads than any block takes.
pub const TOO_WIDE: u32 = 2048;

/// No allocation is ever here, so a kernel that stores to it faults.
pub const BAD_ADDRESS: CUdeviceptr = 16;

pub const ONE_THREAD: LaunchConfig = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };

/// Has a CUDA name, and gives whatever status it is told to.
#[allow(non_snake_case)]
pub unsafe fn cuGives(status: CUresult) -> CUresult {
    status
}

pub struct Gpu {
    pub context: Arc<CudaContext>,
    pub stream: Arc<CudaStream>,
    /// `store(unsigned* target, unsigned value)`
    pub store: CudaFunction,
    /// `saxpy(float a, const float* x, float* y, size_t len)`
    pub saxpy: CudaFunction,
    /// `wait_for(volatile unsigned* flag)`, which runs until the flag is not 0.
    pub wait_for: CudaFunction,
    /// Device memory that `store` may write to.
    pub word: CUdeviceptr,
}

impl Gpu {
    #[gpu_checked]
    pub fn open() -> Result<Self> {
        let context = CudaContext::new(0)?;
        let module = context.load_module(Ptx::from_src(include_str!("kernels.ptx")))?;
        Ok(Self {
            stream: context.new_stream()?,
            store: module.load_function("store")?,
            saxpy: module.load_function("saxpy")?,
            wait_for: module.load_function("wait_for")?,
            word: mem::raw::malloc(4)?,
            context,
        })
    }

    /// Stores `value` at `target` where gpucheck cannot see it, as a C++ library would.
    pub unsafe fn store_unseen(
        &self,
        block: u32,
        mut target: CUdeviceptr,
        mut value: u32,
        stream: CUstream,
    ) -> CUresult {
        let mut arguments: [*mut c_void; 2] = [(&raw mut target).cast(), (&raw mut value).cast()];
        sys::cuLaunchKernel(
            self.store.cu_function(),
            1,
            1,
            1,
            block,
            1,
            1,
            0,
            stream,
            arguments.as_mut_ptr(),
            null_mut(),
        )
    }

    /// Waits for all work, and reads `word`.
    #[gpu_checked]
    pub fn read_word(&self) -> Result<u32> {
        let mut value = 0u32;
        self.context.synchronize()?;
        unsafe { sys::cuMemcpyDtoH_v2((&raw mut value).cast(), self.word, 4) };
        Ok(value)
    }
}

static REPORTS: Mutex<Vec<Error>> = Mutex::new(Vec::new());

/// Makes `reported` and `stopped` work.
pub fn install_handlers() {
    gpucheck::set_reporter(|error: &Error| REPORTS.lock().unwrap().push(error.clone()));
    gpucheck::set_fatal_handler(|error: &Error| -> ! { panic::resume_unwind(Box::new(error.clone())) });
}

/// What `work` gives, and what the reporter got meanwhile.
pub fn with_reports<T>(work: impl FnOnce() -> T) -> (T, Vec<Error>) {
    REPORTS.lock().unwrap().clear();
    let value = work();
    (value, std::mem::take(&mut REPORTS.lock().unwrap()))
}

/// Whether the reporter has had anything since `with_reports` began.
pub fn has_reports() -> bool {
    !REPORTS.lock().unwrap().is_empty()
}

/// Runs `work`, which must report exactly `count` failures.
#[track_caller]
pub fn reported<T>(count: usize, work: impl FnOnce() -> T) -> T {
    let (value, reports) = with_reports(work);
    assert_eq!(reports.len(), count, "{reports:#?}");
    value
}

/// Runs `work`, which must report nothing.
#[track_caller]
pub fn silent<T>(work: impl FnOnce() -> T) -> T {
    reported(0, work)
}

/// Runs `work`, which must end in the fatal handler, and gives what that got.
#[track_caller]
pub fn stopped<T>(work: impl FnOnce() -> T) -> Error {
    let payload = panic::catch_unwind(AssertUnwindSafe(work)).err().expect("it must not return");
    *payload.downcast().expect("it must reach the fatal handler")
}

/// Whether `work` panics. The message is kept off stderr, where it would look like this program's failure.
pub fn panics<T>(work: impl FnOnce() -> T) -> bool {
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    panic::set_hook(hook);
    outcome.is_err()
}

/// `outcome` must be the error for `INVALID`.
#[track_caller]
pub fn assert_invalid<T>(outcome: Result<T>) {
    assert_eq!(outcome.err().expect("it must fail").code(), Some(INVALID as i32));
}
