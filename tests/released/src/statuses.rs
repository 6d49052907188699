//! `Status` for the user's own bindings, and integers as statuses.

#![allow(non_camel_case_types, non_snake_case)]

use crate::fixtures::{silent, INVALID, OK};
use gpucheck::cudarc::driver::sys::CUresult;
use gpucheck::cudarc::driver::DriverError;
use gpucheck::{gpu_check, gpu_checked, gpu_launch, ErrorKind, Library, Result, Status};

/// Gives only what is required, and has no other trait.
struct Minimal(i32);

impl Status for Minimal {
    fn code(&self) -> i32 {
        self.0
    }
}

/// Borrows the names and kinds of a CUDA library.
struct Bindgen(u32);

impl Status for Bindgen {
    const LIBRARY: Library = Library::Runtime;

    fn code(&self) -> i32 {
        self.0 as i32
    }
}

/// Overrides every item.
#[derive(Clone, Copy, Debug)]
enum Vendor {
    Done = 1,
    Full,
    Pending,
}

impl Status for Vendor {
    const LIBRARY: Library = Library::Other;

    fn code(&self) -> i32 {
        *self as i32
    }

    fn is_success(&self) -> bool {
        matches!(self, Self::Done)
    }

    fn name(&self) -> Option<String> {
        Some(format!("{self:?}"))
    }

    fn kind(&self) -> ErrorKind {
        match self {
            Self::Done => ErrorKind::Other,
            Self::Full => ErrorKind::OutOfMemory,
            Self::Pending => ErrorKind::NotReady,
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum hipError_t {
    hipSuccess = 0,
    hipErrorOutOfMemory = 2,
}

impl Status for hipError_t {
    fn code(&self) -> i32 {
        *self as i32
    }

    fn name(&self) -> Option<String> {
        Some(format!("{self:?}"))
    }
}

pub fn run() {
    cudarcs_own();
    in_the_macros();
    under_the_attribute();
    integers();
}

fn cudarcs_own() {
    assert_eq!([CUresult::LIBRARY, DriverError::LIBRARY], [Library::Driver; 2]);
    assert!(OK.is_success() && !INVALID.is_success());
    assert_eq!((INVALID.code(), DriverError(INVALID).code()), (1, 1));
    assert_eq!(INVALID.name(), Some(String::from("CUDA_ERROR_INVALID_VALUE")));
    assert_eq!(CUresult::CUDA_ERROR_ILLEGAL_ADDRESS.kind(), ErrorKind::Fault);
}

fn in_the_macros() {
    gpu_check!(Minimal(0)).unwrap();
    let error = gpu_check!(Minimal(5)).unwrap_err();
    assert_eq!((error.code(), error.name(), error.kind()), (Some(5), None, ErrorKind::Other));
    assert_eq!((error.library(), error.driver_error()), (Some(Library::Other), None));

    let error = gpu_check!(Bindgen(2)).unwrap_err();
    assert_eq!((error.name(), error.kind()), (Some("cudaErrorMemoryAllocation"), ErrorKind::OutOfMemory));
    assert_eq!(error.library(), Some(Library::Runtime));

    gpu_check!(Vendor::Done).unwrap();
    let error = gpu_check!(Vendor::Full).unwrap_err();
    assert_eq!((error.code(), error.name(), error.kind()), (Some(2), Some("Full"), ErrorKind::OutOfMemory));
    assert!(gpu_check!(Vendor::Pending).unwrap_err().is_not_ready());

    fn enqueue(code: i32) -> Minimal {
        Minimal(code)
    }
    gpu_launch!(enqueue(0)).unwrap();
    assert_eq!(gpu_launch!(enqueue(5)).unwrap_err().code(), Some(5));
}

fn under_the_attribute() {
    fn hipGives(status: hipError_t) -> hipError_t {
        status
    }
    fn hipPoll() -> Vendor {
        Vendor::Pending
    }
    #[gpu_checked]
    fn drops(status: hipError_t) -> Result<()> {
        hipPoll();
        hipGives(status);
        Ok(())
    }
    #[gpu_checked(allow(hipError_t::hipErrorOutOfMemory))]
    fn allows(status: hipError_t) -> Result<()> {
        hipGives(status);
        Ok(())
    }
    silent(|| drops(hipError_t::hipSuccess)).unwrap();
    assert_eq!(drops(hipError_t::hipErrorOutOfMemory).unwrap_err().name(), Some("hipErrorOutOfMemory"));
    silent(|| allows(hipError_t::hipErrorOutOfMemory)).unwrap();
}

/// The name says whose code an integer is, whether or not that library's feature is on.
fn integers() {
    fn cuGivesCode(code: i32) -> i32 {
        code
    }
    fn cublasGivesCode(code: u32) -> u32 {
        code
    }
    #[gpu_checked]
    fn drops(driver: i32, cublas: u32) -> Result<()> {
        cuGivesCode(driver);
        cublasGivesCode(cublas);
        Ok(())
    }
    drops(0, 0).unwrap();
    for error in [drops(1, 0), gpu_check!(cuGivesCode(1))].map(Result::unwrap_err) {
        assert_eq!((error.library(), error.name()), (Some(Library::Driver), Some("CUDA_ERROR_INVALID_VALUE")));
    }
    for error in [drops(0, 7), gpu_check!(cublasGivesCode(7))].map(Result::unwrap_err) {
        assert_eq!((error.library(), error.name()), (Some(Library::Cublas), Some("CUBLAS_STATUS_INVALID_VALUE")));
    }
}
