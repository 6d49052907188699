//! `gpu_try!`, `gpu_check!` and `gpu_expect!`.

use crate::common::*;
use gpucheck::Library;

#[test]
fn a_failure_says_what_where_and_on_which_device() {
    isolated(|| {
        let gpu = Gpu::open();
        let mut p = 0;
        let error = gpu_check!(unsafe { sys::cuMemAlloc_v2(&mut p, TOO_MUCH) }).unwrap_err();
        let location = error.location();
        assert_eq!((location.file(), location.line(), location.column()), (file!(), line!() - 2, 41));
        assert_eq!(error.call(), "sys::cuMemAlloc_v2(&mut p, TOO_MUCH)");
        assert_eq!(error.function(), Some("suite::explicit::a_failure_says_what_where_and_on_which_device"));
        assert_eq!(
            (error.code(), error.name(), error.library()),
            (Some(2), Some("CUDA_ERROR_OUT_OF_MEMORY"), Some(Library::Driver))
        );
        assert_eq!((error.kind(), error.is_fatal()), (ErrorKind::OutOfMemory, false));
        assert_eq!((error.device(), error.device_name()), (Some(0), Some(&*gpu.context.name().unwrap())));
        assert_has(
            error.to_string(),
            &[error.call(), "CUDA_ERROR_OUT_OF_MEMORY", &location.to_string(), "device 0", "64.00 TiB", "free"],
        );
        assert_lacks(error.to_string(), &["\n"]);
    });
}

#[test]
fn each_macro_takes_each_layer_of_both_apis() {
    use gpucheck::cudarc::{driver::result, runtime};
    fn succeed(gpu: &Gpu) -> Result<usize> {
        let mut p = null_mut();
        gpu_try!(unsafe { rt::cudaMalloc(&mut p, 64) });
        unsafe { gpu_try!(rt::cudaFree(p).result()) };
        gpu_expect!(unsafe { result::free_sync(gpu_try!(result::malloc_sync(64))) });
        Ok(gpu_try!(gpu.stream.alloc_zeros::<u8>(7)).len())
    }
    isolated(|| {
        let gpu = Gpu::open();
        assert_eq!(succeed(&gpu).unwrap(), 7);
        let names = [
            gpu_check!(unsafe { result::malloc_sync(TOO_MUCH) }).err(),
            gpu_check!(gpu.stream.alloc_zeros::<u8>(TOO_MUCH)).err(),
            gpu_check!(unsafe { rt::cudaMalloc(&mut null_mut(), TOO_MUCH) }).err(),
            gpu_check!(unsafe { runtime::result::malloc_sync(TOO_MUCH) }).err(),
        ];
        let names = names.map(|error| error.unwrap().name().unwrap().to_owned());
        assert_eq!(
            names,
            [
                "CUDA_ERROR_OUT_OF_MEMORY",
                "CUDA_ERROR_OUT_OF_MEMORY",
                "cudaErrorMemoryAllocation",
                "cudaErrorMemoryAllocation"
            ]
        );
    });
}

#[test]
fn gpu_try_converts_with_from() {
    fn boxed() -> Result<(), Box<dyn std::error::Error>> {
        gpu_try!(INVALID);
        unreachable!()
    }
    assert_eq!(boxed().unwrap_err().downcast_ref::<Error>().unwrap().call(), "INVALID");
}

#[test]
fn gpu_expect_panics_with_the_report_at_the_callers_line() {
    let stderr = isolated(|| {
        let message = panic_message(|| gpu_expect!(unsafe { cuGives(INVALID) })); // @expect
        assert_has(message, &["CUDA_ERROR_INVALID_VALUE (1) in `cuGives(INVALID)`", "\n  at "]);
    });
    assert_has(stderr, &[&format!("panicked at {}", place!("explicit.rs", "expect"))]);
}

#[test]
fn a_message_is_formatted_only_on_failure() {
    let formatted = std::cell::Cell::new(0);
    let count = || formatted.replace(formatted.get() + 1);
    let layer = 3;
    gpu_check!(OK, "{}", count()).unwrap();
    assert_eq!(formatted.get(), 0);
    let error = gpu_check!(INVALID, "layer {layer},\ntry {n}", n = count(),).unwrap_err();
    assert_has(error.to_string(), &["layer 3, try 0"]);
    assert_has(whole(&last_error().unwrap()), &["layer 3"]);
}

#[test]
fn an_error_passes_through_with_its_first_location() {
    let first = gpu_check!(INVALID, "inner").unwrap_err();
    let again = gpu_check!(Err::<u8, _>(first.clone()), "outer").unwrap_err();
    assert_eq!(again.location(), first.location());
    assert_has(again.to_string(), &["outer: inner"]);
}

#[test]
fn not_ready_is_an_error_and_no_failure() {
    let error = gpu_check!(NOT_READY).unwrap_err();
    assert!(error.is_not_ready() && !error.is_fatal() && last_error().is_none());
}

#[test]
fn an_integer_from_a_cuda_name_is_that_librarys_code() {
    #[allow(non_snake_case)]
    fn cublasSgemm() -> u32 {
        7
    }
    assert_eq!(gpu_check!(cublasSgemm()).unwrap_err().name(), Some("CUBLAS_STATUS_INVALID_VALUE"));
}

#[test]
fn the_value_may_borrow_from_a_temporary() {
    fn first(text: &str) -> Result<&str, DriverError> {
        Ok(&text[..1])
    }
    assert_eq!(gpu_expect!(first(&String::from("ab"))), "a");
}

#[test]
fn inside_a_users_macro_the_line_is_the_invocations_and_arithmetic_holds() {
    macro_rules! safe_call {
        ($n:expr) => {
            gpu_check!(unsafe { cuGives(if $n * 2 == 4 { INVALID } else { OK }) })
        };
    }
    assert_eq!(safe_call!(1 + 1).unwrap_err().location().line(), line!());
}

#[test]
fn a_returned_runtime_error_cannot_fail_a_later_check() {
    isolated(|| {
        gpu_check!(unsafe { rt::cudaMalloc(&mut null_mut(), TOO_MUCH) }).unwrap_err();
        gpu_check!(unsafe { rt::cudaGetLastError() }).unwrap();
    });
}

#[test]
#[allow(non_camel_case_types, non_snake_case, clippy::enum_variant_names)]
fn a_users_own_status_works_with_a_few_lines() {
    #[derive(Clone, Copy, Debug)]
    enum hipError_t {
        hipSuccess,
        hipErrorInvalidValue,
        hipErrorNotReady = 600,
    }
    impl gpucheck::Status for hipError_t {
        fn code(&self) -> i32 {
            *self as i32
        }
        fn name(&self) -> Option<String> {
            Some(format!("{self:?}"))
        }
    }
    fn hipMemset(status: hipError_t) -> hipError_t {
        status
    }
    #[gpu_checked(allow(hipError_t::hipErrorNotReady))]
    fn annotated(status: hipError_t) -> Result<()> {
        hipMemset(status);
        Ok(())
    }
    assert_eq!(gpu_check!(hipError_t::hipErrorInvalidValue).unwrap_err().library(), Some(Library::Other));
    assert_has(
        annotated(hipError_t::hipErrorInvalidValue).unwrap_err().to_string(),
        &["hipErrorInvalidValue (1) in `hipMemset(status)`"],
    );
    annotated(hipError_t::hipSuccess).and(annotated(hipError_t::hipErrorNotReady)).unwrap();

    struct Bindgen(u32);
    impl gpucheck::Status for Bindgen {
        const LIBRARY: Library = Library::Runtime;
        fn code(&self) -> i32 {
            self.0 as i32
        }
    }
    let error = gpu_check!(Bindgen(2)).unwrap_err();
    assert_eq!((error.name(), error.kind()), (Some("cudaErrorMemoryAllocation"), ErrorKind::OutOfMemory));
}
