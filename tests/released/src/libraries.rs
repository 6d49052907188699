//! Each library's feature: its status, its error, `From` and the accessor. None need be installed.

use gpucheck::Library;
use std::collections::HashSet;

/// Checks one library, through a function with one of its names that always fails.
macro_rules! check_library {
    ($module:ident, $library:ident, $function:ident, $accessor:ident, $error:ident, $status:ident::$variant:ident) => {{
        use crate::fixtures::{reported, INVALID};
        use gpucheck::cudarc::$module::{result::$error, sys::$status};
        use gpucheck::{gpu_check, gpu_checked, Error, Result, Status};

        #[allow(non_snake_case)]
        fn $function() -> $status {
            $status::$variant
        }
        #[gpu_checked]
        fn dropped() -> Result<()> {
            $function();
            Ok(())
        }
        #[gpu_checked]
        fn tried() -> Result<()> {
            $function().result()?;
            Ok(())
        }
        #[gpu_checked]
        fn with_its_own_error() -> Result<(), $error> {
            $function();
            Ok(())
        }

        assert_eq!([<$status as Status>::LIBRARY, <$error as Status>::LIBRARY], [Library::$library; 2]);
        let errors: [Error; 5] = [
            gpu_check!($function()).unwrap_err(),
            gpu_check!($function().result()).map(drop).unwrap_err(),
            dropped().unwrap_err(),
            tried().unwrap_err(),
            Error::from($error($status::$variant)),
        ];
        for error in errors {
            assert_eq!((error.library(), error.code()), (Some(Library::$library), Some($status::$variant as i32)));
            assert_eq!(error.name(), Some(stringify!($variant)));
            assert_eq!(error.$accessor(), Some($error($status::$variant)));
        }
        assert_eq!(reported(1, with_its_own_error), Err($error($status::$variant)));

        let from_the_driver = gpu_check!(INVALID).unwrap_err();
        assert_eq!(from_the_driver.$accessor().is_some(), Library::$library == Library::Driver);
    }};
}

#[rustfmt::skip]
fn each_library() {
    check_library!(driver, Driver, cuFails, driver_error, DriverError, CUresult::CUDA_ERROR_NOT_FOUND);
    #[cfg(feature = "runtime-is-on")]
    check_library!(runtime, Runtime, cudaFails, runtime_error, RuntimeError, cudaError_t::cudaErrorInvalidValue);
    #[cfg(feature = "nvrtc")]
    check_library!(nvrtc, Nvrtc, nvrtcFails, nvrtc_error, NvrtcError, nvrtcResult::NVRTC_ERROR_INVALID_INPUT);
    #[cfg(feature = "cublas")]
    check_library!(cublas, Cublas, cublasFails, cublas_error, CublasError, cublasStatus_t::CUBLAS_STATUS_INVALID_VALUE);
    #[cfg(feature = "cublaslt")]
    check_library!(
        cublaslt, CublasLt, cublasLtFails, cublaslt_error, CublasError, cublasStatus_t::CUBLAS_STATUS_NOT_SUPPORTED
    );
    #[cfg(feature = "curand")]
    check_library!(curand, Curand, curandFails, curand_error, CurandError, curandStatus_t::CURAND_STATUS_OUT_OF_RANGE);
    #[cfg(feature = "cufft")]
    check_library!(cufft, Cufft, cufftFails, cufft_error, CufftError, cufftResult::CUFFT_INVALID_SIZE);
    #[cfg(feature = "cusolver")]
    check_library!(
        cusolver, Cusolver, cusolverFails, cusolver_error, CusolverError,
        cusolverStatus_t::CUSOLVER_STATUS_INVALID_VALUE
    );
    #[cfg(feature = "cusparse")]
    check_library!(
        cusparse, Cusparse, cusparseFails, cusparse_error, CusparseError,
        cusparseStatus_t::CUSPARSE_STATUS_INVALID_VALUE
    );
    #[cfg(feature = "cudnn")]
    check_library!(cudnn, Cudnn, cudnnFails, cudnn_error, CudnnError, cudnnStatus_t::CUDNN_STATUS_BAD_PARAM);
    #[cfg(feature = "nccl")]
    check_library!(nccl, Nccl, ncclFails, nccl_error, NcclError, ncclResult_t::ncclInvalidArgument);
}

#[cfg(feature = "nvrtc")]
fn compile_error() {
    use gpucheck::cudarc::nvrtc::{result::NvrtcError, sys::nvrtcResult, CompileError};
    use gpucheck::{gpu_check, Error, Status};

    let nvrtc = NvrtcError(nvrtcResult::NVRTC_ERROR_COMPILATION);
    let original = CompileError::CompileError { nvrtc, options: Vec::new(), log: c"no such name".into() };
    assert_eq!((CompileError::LIBRARY, original.code()), (Library::Nvrtc, nvrtc.code()));

    let compiled: Result<(), CompileError> = Err(original.clone());
    for error in [gpu_check!(compiled).unwrap_err(), Error::from(original.clone())] {
        assert_eq!(error.nvrtc_error(), Some(nvrtc));
        assert_eq!(std::error::Error::source(&error).and_then(|source| source.downcast_ref()), Some(&original));
    }
}

pub fn run() {
    // The variants do not depend on features.
    use Library::{Cublas, CublasLt, Cudnn, Cufft, Curand, Cusolver, Cusparse, Driver, Nccl, Nvrtc, Other, Runtime};
    let all = [Driver, Runtime, Nvrtc, Cublas, CublasLt, Curand, Cufft, Cusolver, Cusparse, Cudnn, Nccl, Other];
    assert_eq!(HashSet::from(all).len(), all.len());

    each_library();
    #[cfg(feature = "nvrtc")]
    compile_error();
    #[cfg(feature = "nccl")]
    gpucheck::gpu_check!(gpucheck::cudarc::nccl::sys::ncclResult_t::ncclInProgress).unwrap();
}
