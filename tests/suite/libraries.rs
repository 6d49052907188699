//! The math and communication libraries.

use crate::common::*;
use gpucheck::Library;
use gpucheck::cudarc::cublas::Gemv;
use gpucheck::cudarc::{cublas, cublaslt, cudnn, cufft, curand, cusolver, cusparse, nccl, nvrtc};

/// For each library: a status, raw and as a `Result`, through the macros and the attribute.
macro_rules! reads {
    ($($module:ident, $library:ident, $function:ident, $accessor:ident, $error:ident, $status:ident::$variant:ident;)*) => {$(
        #[test]
        #[allow(non_snake_case)]
        fn $module() {
            use $module::{result::$error, sys::$status};
            fn $function() -> $status {
                $status::$variant
            }
            #[gpu_checked]
            fn whole_error(is_tried: bool) -> Result<()> {
                if is_tried {
                    $function().result()?;
                }
                $function();
                Ok(())
            }
            #[gpu_checked]
            fn own_error() -> Result<(), $error> {
                $function();
                Ok(())
            }
            isolated(|| {
                let original = $error($status::$variant);
                let converted = Err(Error::from(original.clone()));
                for error in [gpu_check!($function()), gpu_check!($function().result()).map(drop), whole_error(true), whole_error(false), converted] {
                    let error = error.unwrap_err();
                    assert_eq!((error.name(), error.library()), (Some(stringify!($variant)), Some(Library::$library)));
                    assert_eq!(error.$accessor(), Some(original.clone()));
                    assert_has(format!("{:?}", anyhow::Error::from(error)), &[file!()]);
                }
                assert_eq!(own_error(), Err(original));
            });
        }
    )*};
}

reads! {
    nvrtc, Nvrtc, nvrtcGetThing, nvrtc_error, NvrtcError, nvrtcResult::NVRTC_ERROR_INVALID_INPUT;
    cublas, Cublas, cublasThing, cublas_error, CublasError, cublasStatus_t::CUBLAS_STATUS_INVALID_VALUE;
    cublaslt, CublasLt, cublasLtThing, cublaslt_error, CublasError, cublasStatus_t::CUBLAS_STATUS_NOT_SUPPORTED;
    curand, Curand, curandThing, curand_error, CurandError, curandStatus_t::CURAND_STATUS_OUT_OF_RANGE;
    cufft, Cufft, cufftThing, cufft_error, CufftError, cufftResult::CUFFT_INVALID_SIZE;
    cusolver, Cusolver, cusolverDnThing, cusolver_error, CusolverError, cusolverStatus_t::CUSOLVER_STATUS_INVALID_VALUE;
    cusparse, Cusparse, cusparseThing, cusparse_error, CusparseError, cusparseStatus_t::CUSPARSE_STATUS_INVALID_VALUE;
    cudnn, Cudnn, cudnnThing, cudnn_error, CudnnError, cudnnStatus_t::CUDNN_STATUS_BAD_PARAM;
    nccl, Nccl, ncclThing, nccl_error, NcclError, ncclResult_t::ncclInvalidArgument;
}

#[test]
fn nccl_in_progress_is_no_failure() {
    gpu_check!(nccl::sys::ncclResult_t::ncclInProgress).unwrap();
    assert!(last_error().is_none());
}

#[test]
fn a_librarys_failure_in_a_lost_context_is_fatal() {
    isolated(|| {
        let gpu = Gpu::open();
        lose_context(&gpu);
        let error = gpu_check!(cublas::sys::cublasStatus_t::CUBLAS_STATUS_EXECUTION_FAILED).unwrap_err();
        assert!(error.is_fatal());
        assert_has(whole(&error), &["the context is lost to CUDA_ERROR_ILLEGAL_ADDRESS"]);
    });
}

#[gpu_checked]
fn provoke(gpu: &Gpu, library: Library) -> Result<()> {
    let (stream, mut buffer) = (gpu.stream.clone(), gpu.stream.alloc_zeros::<f32>(3)?);
    match library {
        Library::Nvrtc => drop(nvrtc::compile_ptx("__global__ void k() { undeclared_name(); }")?),
        Library::Cublas => {
            let (blas, plain) = (cublas::CudaBlas::new(stream)?, cublas::sys::cublasOperation_t::CUBLAS_OP_N);
            let config =
                cublas::GemvConfig { trans: plain, m: 3, n: 1, alpha: 1f32, lda: 1, incx: 1, beta: 0.0, incy: 1 };
            unsafe { blas.gemv(config, &buffer.clone(), &buffer.clone(), &mut buffer) }?;
        }
        Library::CublasLt => unsafe {
            let preference = cublaslt::result::create_matmul_pref()?;
            let workspace =
                cublaslt::sys::cublasLtMatmulPreferenceAttributes_t::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES;
            cublaslt::sys::cublasLtMatmulPreferenceSetAttribute(preference, workspace, [0u8].as_ptr().cast(), 1);
        },
        Library::Curand => curand::CudaRng::new(0, stream)?.fill_with_normal(&mut buffer, 0.0, 1.0)?,
        Library::Cufft => drop(cufft::CudaFft::plan_1d(-1, cufft::sys::cufftType::CUFFT_C2C, 1, stream)?),
        Library::Cusolver => unsafe {
            use cusolver::sys::{cublasFillMode_t::*, cusolverEigMode_t::*};
            let (solver, job, half) =
                (cusolver::DnHandle::new(stream)?, CUSOLVER_EIG_MODE_VECTOR, CUBLAS_FILL_MODE_LOWER);
            cusolver::sys::cusolverDnSsyevd_bufferSize(solver.cu(), job, half, -1, null_mut(), 1, null_mut(), &mut 0);
        },
        Library::Cusparse => unsafe {
            cusparse::sys::cusparseCreateDnVec(
                &mut null_mut(),
                -1,
                null_mut(),
                cusparse::sys::cudaDataType::CUDA_R_32F,
            );
        },
        Library::Cudnn => drop(cudnn::Cudnn::new(stream)?.create_nd_tensor::<f32>(&[1, -1, 1, 1], &[1; 4])?),
        _ => drop(nccl::Comm::from_rank(stream, 5, 1, nccl::Id::new()?)?),
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU and the libraries"]
fn a_real_failure_in_each_library() {
    use Library::*;
    let reports = isolated(|| {
        let gpu = Gpu::open();
        let libraries = [Nvrtc, Cublas, CublasLt, Curand, Cufft, Cusolver, Cusparse, Cudnn, Nccl];
        let errors = libraries.map(|library| provoke(&gpu, library).inspect_err(|error| eprintln!("{error}")).err());
        for (library, error) in libraries.into_iter().zip(errors) {
            let error = error.unwrap_or_else(|| panic!("{library:?} did not fail"));
            assert_eq!((error.library(), error.device(), error.is_fatal()), (Some(library), Some(0), false));
            assert!(error.name().is_some() && !error.call().is_empty(), "{error:?}");
        }
    });
    print!("{reports}");
    assert_has(reports, &["identifier \"undeclared_name\" is undefined"]);
}

#[test]
#[gpu_checked]
fn a_routine_runs_on_its_handles_stream_whoever_has_set_that() {
    use gpucheck::cudarc::{cublas, curand};
    Isolated::default().with_math_libraries().env("GPUCHECK", "breadcrumbs").run(|| {
        let gpu = Gpu::open();
        let other = gpu.context.new_stream().unwrap();
        let blas = cublas::CudaBlas::new(gpu.stream.clone()).unwrap();
        let generator = curand::CudaRng::new(1, other.clone()).unwrap();
        let mut numbers = other.alloc_zeros::<f32>(2).unwrap();
        gpucheck::unchecked!(unsafe { cublas::sys::cublasSetStream_v2(*blas.handle(), other.cu_stream().cast()) });
        generator.fill_with_uniform(&mut numbers).unwrap();
        unsafe { cublas::sys::cublasSscal_v2(*blas.handle(), 1, &0.0, gpu.good_address as *mut f32, 1) };
        other.synchronize().unwrap();
        let bad = gpu_check!(unsafe {
            gpu.stream.launch_builder(&gpu.store).arg(&BAD_ADDRESS).arg(&1u32).launch(ONE_THREAD)
        });
        let error = bad.and_then(|_| gpu_check!(gpu.stream.synchronize())).unwrap_err();
        assert_eq!(error.culprit().and_then(gpucheck::Suspect::kernel), Some("store"), "{error:?}");
        // Their drops would panic in a lost context.
        std::mem::forget((blas, generator));
    });
}
