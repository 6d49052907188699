pub use gpucheck::cudarc::driver::sys::{self, CUresult, CUstream};
pub use gpucheck::cudarc::driver::{CudaContext, CudaStream, DriverError, PushKernelArg};
pub use gpucheck::cudarc::runtime::sys as rt;
pub use gpucheck::{
    Error, ErrorKind, Result, gpu_check, gpu_checked, gpu_expect, gpu_kernel, gpu_launch, gpu_try, last_error, mem,
};
pub use std::ptr::null_mut;
pub use std::sync::{Arc, Mutex};
#[allow(unused_imports)]
pub use support::older_cudarc::*;
pub use support::{BAD_ADDRESS, Gpu, Isolated, ONE_THREAD, isolated, on_hip, on_stand_in, threads};

pub const SYNC_CHECK: bool = cfg!(feature = "sync-check");
pub const BREADCRUMBS: bool = cfg!(feature = "breadcrumbs") && !SYNC_CHECK;

/// More than any card has.
pub const TOO_MUCH: usize = 1 << 46;

pub const OK: CUresult = CUresult::CUDA_SUCCESS;
pub const INVALID: CUresult = CUresult::CUDA_ERROR_INVALID_VALUE;
pub const NOT_READY: CUresult = CUresult::CUDA_ERROR_NOT_READY;
pub const FAULT: CUresult = CUresult::CUDA_ERROR_ILLEGAL_ADDRESS;

/// For tests about syntax, which need a status and no driver.
#[allow(non_snake_case)]
pub unsafe fn cuGives(status: CUresult) -> CUresult {
    status
}

#[derive(Clone, Default)]
pub struct Reports(Arc<Mutex<Vec<Error>>>);

impl Reports {
    /// Becomes the process's reporter, so only for an isolated test.
    pub fn collect() -> Self {
        let reports = Self::default();
        let sink = reports.clone();
        gpucheck::set_reporter(move |error| sink.0.lock().unwrap().push(error.clone()));
        reports
    }

    pub fn take(&self) -> Vec<Error> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    #[track_caller]
    pub fn take_one(&self) -> Error {
        let mut reports = self.take();
        assert_eq!(reports.len(), 1, "{reports:#?}");
        reports.remove(0)
    }

    #[track_caller]
    pub fn assert_none(&self) {
        let reports = self.take();
        assert!(reports.is_empty(), "{reports:#?}");
    }
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, parts: &[&str]) {
    for part in parts {
        assert!(text.as_ref().contains(part), "no {part:?} in:\n{}", text.as_ref());
    }
}

#[track_caller]
pub fn assert_lacks(text: impl AsRef<str>, parts: &[&str]) {
    for part in parts {
        assert!(!text.as_ref().contains(part), "{part:?} in:\n{}", text.as_ref());
    }
}

pub fn number_in(variable: &str) -> Option<u64> {
    Some(std::env::var(variable).ok()?.parse().unwrap())
}

pub fn whole(error: &Error) -> String {
    format!("{error:?}")
}

/// The whole report, up to its second rank of suspects and the launches that its graphs hold.
pub fn first_rank(error: &Error) -> String {
    whole(error).split("\n  also ").next().unwrap().split("\n  graph ").next().unwrap().to_owned()
}

/// `file:line:` of the one line in the calling file that ends with `// @label`.
macro_rules! place {
    ($source:literal, $label:literal) => {
        format!("{}:{}:", file!(), crate::common::line_of(include_str!($source), $label))
    };
}
pub(crate) use place;

pub fn line_of(source: &str, label: &str) -> usize {
    let lines: Vec<_> =
        source.lines().enumerate().filter(|(_, line)| line.ends_with(&format!("// @{label}"))).collect();
    assert_eq!(lines.len(), 1, "lines labelled {label}");
    lines[0].0 + 1
}

#[track_caller]
pub fn panic_message<T>(work: impl FnOnce() -> T) -> String {
    let payload = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).err().expect("it must panic");
    payload.downcast_ref::<String>().cloned().or(payload.downcast_ref::<&str>().map(|&text| text.to_owned())).unwrap()
}

/// Faults the context where gpucheck cannot see it, and waits until the driver knows.
pub fn lose_context(gpu: &Gpu) {
    assert_eq!(gpu.store_unchecked(1, BAD_ADDRESS, gpu.stream.cu_stream()), OK);
    assert_eq!(unsafe { sys::cuStreamSynchronize(gpu.stream.cu_stream()) }, FAULT);
}

/// A word of pinned memory that holds a stream until it is raised.
pub struct Flag(pub u64);

impl Flag {
    pub fn new() -> Self {
        let mut word = null_mut();
        assert_eq!(unsafe { sys::cuMemHostAlloc(&mut word, 4, 0) }, OK);
        unsafe { word.cast::<u32>().write(0) };
        Self(word as u64)
    }

    /// Unseen by gpucheck.
    pub fn hold(&self, stream: &CudaStream) {
        assert_eq!(unsafe { sys::cuStreamWaitValue32_v2(stream.cu_stream(), self.0, 1, 0) }, OK);
    }

    pub fn raise(&self) {
        unsafe { (self.0 as *mut u32).write_volatile(1) };
    }
}
