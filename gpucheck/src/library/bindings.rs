//! cudarc's status and error types: one entry for each library.

use super::{Library, code};
use crate::status::Failure;
use crate::{Error, Status, cast, driver};
use cudarc::driver::{CudaEvent, CudaStream, DriverError};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

pub(crate) type Source = Arc<dyn std::error::Error + Send + Sync + UnwindSafe + RefUnwindSafe>;

/// One of cudarc's error types.
pub trait Binding: Status + Sized {
    /// What stands in for a failure that this type has no variant for.
    const CATCH_ALL: i32;

    fn from_code(code: i32) -> Option<Self>;

    /// The closest that this type comes to a failure, which may be another library's.
    fn nearest(failure: &Failure) -> Self {
        let same_numbers = failure.library == Self::LIBRARY
            || (failure.library.is_driver_or_runtime() && Self::LIBRARY.is_driver_or_runtime());
        same_numbers
            .then(|| Self::from_code(failure.code))
            .flatten()
            .or_else(|| Self::from_code(Self::CATCH_ALL))
            .expect("every version of the bindings has the catch-all")
    }
}

/// Reads a status that may be newer than its enum. A plain cast would let the optimiser assume a
/// known variant.
fn number_in<S>(status: &S) -> i32 {
    const { assert!(size_of::<S>() == 4 && align_of::<S>() == 4) };
    // SAFETY: every `S` in this file is a `#[repr(u32)]` enum.
    unsafe { std::ptr::from_ref(status).cast::<i32>().read_volatile() }
}

macro_rules! bindings {
    ($(
        $(#[$gate:meta])?
        $library:ident in $module:ident: $status:ident, $error:ident, $accessor:ident,
        catch_all $catch_all:expr, ok $ok:ty $(, printable $printable:expr)?;
    )*) => {
        $($(#[$gate])? const _: () = {
            use cudarc::$module::{result::$error, sys::$status};

            impl Status for $status {
                const LIBRARY: Library = Library::$library;
                #[inline]
                fn code(&self) -> i32 {
                    *self as i32
                }
            }

            impl Status for $error {
                const LIBRARY: Library = Library::$library;
                #[inline]
                fn code(&self) -> i32 {
                    self.0 as i32
                }
            }

            impl Binding for $error {
                const CATCH_ALL: i32 = $catch_all;
                fn from_code(code: i32) -> Option<Self> {
                    // SAFETY: the enum is `#[repr(u32)]`, and `is_bound` says it has this variant.
                    Self::LIBRARY.is_bound(code).then(|| Self(unsafe { std::mem::transmute::<i32, $status>(code) }))
                }
            }

            impl From<$error> for Error {
                #[track_caller]
                fn from(error: $error) -> Self {
                    crate::report::converted(Failure::of(&error))
                }
            }

            impl Error {
                #[doc = concat!("This error as cudarc's `", stringify!($error), "`, if it is from that library and the bindings know its code.")]
                #[must_use]
                pub fn $accessor(&self) -> Option<$error> {
                    let failure = self.report().failure.as_ref()?;
                    $error::from_code(failure.code).filter(|_| failure.library == Library::$library)
                }
            }

            crate::check::exit::native_way!($module, $error);
        };)*

        #[inline(always)]
        pub(crate) fn is_error<E>() -> bool {
            $($(#[$gate])? if cast::is::<E, cudarc::$module::result::$error>() {
                return true;
            })*
            #[cfg(feature = "nvrtc")]
            if cast::is::<E, cudarc::nvrtc::CompileError>() {
                return true;
            }
            false
        }

        /// Whether a value of any type is a failure; `None` if it is nothing of cudarc's. A `Result`
        /// can be recognised only with one of the success types listed here.
        #[inline(always)]
        pub(crate) fn has_failed<V>(value: &V) -> Option<bool> {
            $($(#[$gate])? {
                use cudarc::$module::{result::$error, sys::$status};
                if let Some(status) = cast::view::<V, $status>(value) {
                    return Some(!status.is_success());
                }
                if let Some(result) = cast::view::<V, Result<$ok, $error>>(value) {
                    return Some(result.is_err());
                }
            })*
            Some(driver_result(value)?.is_some())
        }

        /// The failure in a status, an error, or a `Result` that `has_failed` recognises.
        pub(crate) fn read<V>(value: &V) -> Option<Failure> {
            $($(#[$gate])? {
                use cudarc::$module::{result::$error, sys::$status};
                let error = cast::view::<V, Result<$ok, $error>>(value).and_then(|result| result.as_ref().err());
                let status = error.or(cast::view::<V, $error>(value)).map(|error| &error.0);
                if let Some(status) = status.or(cast::view::<V, $status>(value)) {
                    return Some(Failure::new(Library::$library, number_in(status)));
                }
            })*
            #[cfg(feature = "nvrtc")]
            if let Some(error) = cast::view(value) {
                return Some(compile_error::read(error));
            }
            Some(Failure::new(Library::Driver, number_in(&driver_result(value)??.0)))
        }

        /// A value that carries the failure, for each type of value that `read` reads.
        pub(crate) fn write<V>(failure: &Failure) -> Option<V> {
            $($(#[$gate])? {
                use cudarc::$module::result::$error;
                let error = || $error::nearest(failure);
                let value = cast::build(error)
                    .or_else(|| cast::build(|| error().0))
                    .or_else(|| cast::build(|| Err::<$ok, _>(error())));
                if value.is_some() {
                    return value;
                }
            })*
            cast::build(|| Err::<Launched, _>(DriverError::nearest(failure)))
        }

        /// cudarc's error for `Error::source`, unless printing it could crash.
        pub(crate) fn source(failure: &Failure) -> Option<Source> {
            $($(#[$gate])? if failure.original.is_none() && failure.library == Library::$library {
                $(if $printable {
                    return Some(Arc::new(cudarc::$module::result::$error::from_code(failure.code)?));
                })?
                return None;
            })*
            failure.original.clone()
        }
    };
}

// Printing the first two errors calls their library, and panics without it.
// cuSPARSE's and NCCL's do not implement `std::error::Error`.
bindings! {
    Driver in driver: CUresult, DriverError, driver_error, catch_all code::UNKNOWN, ok (), printable driver::is_present();
    #[cfg(feature = "runtime")]
    Runtime in runtime: cudaError_t, RuntimeError, runtime_error, catch_all code::UNKNOWN, ok (), printable driver::runtime::is_present();
    #[cfg(feature = "nvrtc")]
    Nvrtc in nvrtc: nvrtcResult, NvrtcError, nvrtc_error, catch_all 11, ok (), printable true;
    #[cfg(feature = "cublas")]
    Cublas in cublas: cublasStatus_t, CublasError, cublas_error, catch_all 13, ok (), printable true;
    #[cfg(feature = "cublaslt")]
    CublasLt in cublaslt: cublasStatus_t, CublasError, cublaslt_error, catch_all 13, ok (), printable true;
    #[cfg(feature = "curand")]
    Curand in curand: curandStatus_t, CurandError, curand_error, catch_all 201, ok (), printable true;
    #[cfg(feature = "cufft")]
    Cufft in cufft: cufftResult, CufftError, cufft_error, catch_all 6, ok (), printable true;
    #[cfg(feature = "cusolver")]
    Cusolver in cusolver: cusolverStatus_t, CusolverError, cusolver_error, catch_all 6, ok (), printable true;
    #[cfg(feature = "cusparse")]
    Cusparse in cusparse: cusparseStatus_t, CusparseError, cusparse_error, catch_all 6, ok ();
    #[cfg(feature = "cudnn")]
    Cudnn in cudnn: cudnnStatus_t, CudnnError, cudnn_error, catch_all 5000, ok (), printable true;
    #[cfg(feature = "nccl")]
    Nccl in nccl: ncclResult_t, NcclError, nccl_error, catch_all 1, ok cudarc::nccl::result::NcclStatus;
}

type Launched = Option<(CudaEvent, CudaEvent)>;

/// The driver's `Result`s behind names too common to trust, such as `launch`, `fork` and `get`.
#[inline(always)]
fn driver_result<V>(value: &V) -> Option<Option<&DriverError>> {
    #[inline(always)]
    fn holding<V, T: 'static>(value: &V) -> Option<Option<&DriverError>> {
        Some(cast::view::<V, Result<T, DriverError>>(value)?.as_ref().err())
    }
    holding::<V, Launched>(value)
        .or(holding::<V, Arc<CudaStream>>(value))
        .or(holding::<V, i32>(value))
        .or(holding::<V, u64>(value))
        .or(holding::<V, usize>(value))
}

#[cfg(feature = "nvrtc")]
mod compile_error {
    use super::{Arc, Error, Failure, Library, Status};
    use cudarc::nvrtc::CompileError;

    impl Status for CompileError {
        const LIBRARY: Library = Library::Nvrtc;
        fn code(&self) -> i32 {
            let (Self::CompileError { nvrtc: error, .. }
            | Self::CreationError(error)
            | Self::GetLogError(error)
            | Self::GetPtxError(error)
            | Self::DestroyError(error)) = self;
            super::number_in(&error.0)
        }
    }

    impl From<CompileError> for Error {
        #[track_caller]
        fn from(error: CompileError) -> Self {
            crate::report::converted(read(&error))
        }
    }

    pub(super) fn read(error: &CompileError) -> Failure {
        let mut failure = Failure::new(Library::Nvrtc, error.code());
        if let CompileError::CompileError { log, .. } = error {
            let log = log.to_string_lossy();
            failure.reason = log.lines().filter(|line| !line.trim().is_empty()).map(str::to_owned).collect();
        }
        if Library::Nvrtc.is_bound(failure.code) {
            failure.original = Some(Arc::new(error.clone()));
        }
        failure
    }
}
