//! What the attribute does with a failure: a test for each row of the tables in docs/attribute.md.

#![allow(unused_must_use)]

use crate::common::*;
use gpucheck::cudarc::runtime::result::RuntimeError;

#[test]
fn a_dropped_status_stops_the_function() {
    #[gpu_checked]
    fn upload(bytes: usize, reached: &mut bool) -> Result<()> {
        unsafe { sys::cuMemAlloc_v2(&mut 0, bytes) }; // @dropped
        *reached = true;
        Ok(())
    }
    isolated(|| {
        let (_gpu, reports, mut reached) = (Gpu::open(), Reports::collect(), false);
        let error = upload(TOO_MUCH, &mut reached).unwrap_err();
        assert_has(
            whole(&error),
            &[&place!("policy.rs", "dropped"), "in suite::policy::a_dropped_status_stops_the_function::upload"],
        );
        assert!(!reached);
        upload(64, &mut reached).unwrap();
        assert!(reached);
        reports.assert_none();
    });
}

#[test]
fn a_failed_release_is_reported_and_cleanup_goes_on_unless_it_is_fatal() {
    #[gpu_checked]
    fn clean_up(pointers: [u64; 2], freed: &mut usize) -> Result<()> {
        for pointer in pointers {
            unsafe { sys::cuMemFree_v2(pointer).result() };
            *freed += 1;
        }
        Ok(())
    }
    isolated(|| {
        let (gpu, reports, mut freed) = (Gpu::open(), Reports::collect(), 0);
        let [first, second] = [64, 64].map(|bytes| mem::raw::malloc(bytes).unwrap());
        clean_up([first + 8, first], &mut freed).unwrap();
        assert_eq!((freed, reports.take_one().code()), (2, Some(1)));
        lose_context(&gpu);
        assert!(clean_up([second, 0], &mut freed).unwrap_err().is_fatal());
        assert_eq!(freed, 2);
        reports.assert_none();

        // By now the program knows of the fault, and is cleaning up after it.
        clean_up([second, second], &mut freed).unwrap();
        gpu_expect!(unsafe { sys::cuMemFree_v2(second) });
        assert_eq!((freed, reports.take().len()), (4, 3));
    });
}

#[test]
fn what_an_annotated_destructor_calls_never_panics() {
    #[gpu_checked]
    mod buffers {
        use crate::common::*;
        pub struct Buffer<'a>(pub u64, pub &'a mut bool);
        impl Buffer<'_> {
            pub fn release(&mut self) {
                unsafe { sys::cuCtxSynchronize() };
                unsafe { sys::cuMemFree_v2(self.0) };
                gpu_expect!(unsafe { sys::cuCtxSynchronize() });
                *self.1 = true;
            }
        }
        impl Drop for Buffer<'_> {
            fn drop(&mut self) {
                self.release()
            }
        }
    }
    isolated(|| {
        let (gpu, reports, mut has_finished) = (Gpu::open(), Reports::collect(), false);
        let buffer = buffers::Buffer(mem::raw::malloc(64).unwrap(), &mut has_finished);
        lose_context(&gpu);
        drop(buffer);
        assert!(has_finished && reports.take()[0].is_fatal());
        assert_has(panic_message(|| buffers::Buffer(0, &mut false).release()), &["cuCtxSynchronize"]);
    });
}

#[test]
fn hardware_errors_are_faults_only_where_the_context_is_lost() {
    use CUresult::*;
    isolated(|| {
        let gpu = Gpu::open();
        let statuses = [CUDA_ERROR_ECC_UNCORRECTABLE, CUDA_ERROR_NVLINK_UNCORRECTABLE, CUDA_ERROR_EXTERNAL_DEVICE];
        let are_fatal = || statuses.map(|status| gpu_check!(status).unwrap_err().is_fatal());
        assert_eq!((are_fatal(), gpucheck::first_fault().is_some()), ([false; 3], false));
        lose_context(&gpu);
        assert_eq!((are_fatal(), gpucheck::first_fault().is_some()), ([true; 3], true));
    });
}

#[test]
fn question_mark_gives_the_report_to_a_function_that_accepts_it() {
    #[derive(Debug)]
    enum Both {
        Report(Error),
        Driver,
    }
    #[derive(Debug)]
    struct OnlyReport(Error);
    impl From<Error> for Both {
        fn from(error: Error) -> Self {
            Self::Report(error)
        }
    }
    impl From<DriverError> for Both {
        fn from(_: DriverError) -> Self {
            Self::Driver
        }
    }
    impl From<Error> for OnlyReport {
        fn from(error: Error) -> Self {
            Self(error)
        }
    }
    #[gpu_checked]
    fn raw() -> Result<(), Both> {
        unsafe { cuGives(INVALID) }.result()?;
        Ok(())
    }
    #[gpu_checked]
    fn safe(stream: &Arc<CudaStream>) -> Result<usize, OnlyReport> {
        Ok(stream.alloc_zeros::<f32>(TOO_MUCH)?.len())
    }
    isolated(|| {
        let (gpu, reports) = (Gpu::open(), Reports::collect());
        assert!(matches!(raw(), Err(Both::Report(error)) if error.call() == "cuGives(INVALID)"));
        assert_eq!(safe(&gpu.stream).unwrap_err().0.call(), "stream.alloc_zeros::<f32>(TOO_MUCH)");
        reports.assert_none();
    });
}

#[test]
fn question_mark_is_otherwise_unchanged_and_reported() {
    #[gpu_checked]
    fn tried(status: CUresult) -> Result<(), DriverError> {
        unsafe { cuGives(status).result()? };
        Ok(())
    }
    isolated(|| {
        let reports = Reports::collect();
        assert_eq!(tried(INVALID), Err(DriverError(INVALID)));
        reports.take_one();
        assert_eq!(tried(NOT_READY), Err(DriverError(NOT_READY)));
        reports.assert_none();
    });
}

#[test]
fn adaptors_keep_their_value_and_flow_and_are_reported() {
    trait Wrap<T> {
        fn w(self) -> Result<T, String>;
    }
    impl<T> Wrap<T> for Result<T, DriverError> {
        fn w(self) -> Result<T, String> {
            self.map_err(|_| "wrapped".into())
        }
    }
    #[gpu_checked]
    fn adapted(stream: &Arc<CudaStream>, way: u8) -> Result<(), String> {
        match way {
            0 => unsafe { cuGives(INVALID) }.result().map_err(|_| "mapped")?,
            1 => drop(stream.alloc_zeros::<u8>(TOO_MUCH).w()?),
            2 => drop(stream.alloc_zeros::<u8>(TOO_MUCH).unwrap()),
            _ => unsafe { cuGives(INVALID).result().expect("mine") },
        }
        Ok(())
    }
    isolated(|| {
        let (gpu, reports) = (Gpu::open(), Reports::collect());
        assert_eq!([0, 1].map(|way| adapted(&gpu.stream, way).unwrap_err()), ["mapped", "wrapped"]);
        assert_has(panic_message(|| adapted(&gpu.stream, 2)), &["called `Result::unwrap()`", "DriverError"]);
        assert_has(panic_message(|| adapted(&gpu.stream, 3)), &["mine: DriverError"]);
        assert_eq!(reports.take().len(), 4);
    });
}

#[test]
fn a_discarded_status_is_reported_and_the_flow_is_unchanged() {
    #[gpu_checked]
    fn discards(stream: &Arc<CudaStream>) -> Result<u8> {
        let _ = unsafe { cuGives(INVALID) };
        _ = unsafe { cuGives(INVALID) };
        unsafe { cuGives(INVALID) }.result().ok();
        drop(stream.alloc_zeros::<u8>(TOO_MUCH));
        let _ = unsafe { cuGives(INVALID) } as i32;
        let _ = unsafe { cuGives(INVALID) }.result().into_iter();
        Ok(7)
    }
    isolated(|| {
        let (gpu, reports) = (Gpu::open(), Reports::collect());
        assert_eq!((discards(&gpu.stream).unwrap(), reports.take().len()), (7, 6));
    });
}

#[test]
fn dropped_get_last_error_only_clears_unless_the_fault_is_fatal() {
    #[gpu_checked]
    fn clear() -> Result<()> {
        unsafe { rt::cudaGetLastError() };
        Ok(())
    }
    isolated(|| {
        let (gpu, reports) = (Gpu::open(), Reports::collect());
        unsafe { rt::cudaMalloc(&mut null_mut(), TOO_MUCH) };
        clear().unwrap();
        assert_eq!(unsafe { rt::cudaPeekAtLastError() }, rt::cudaError::cudaSuccess);
        reports.assert_none();
        lose_context(&gpu);
        unsafe { rt::cudaDeviceSynchronize() };
        assert!(clear().unwrap_err().is_fatal());
    });
}

#[test]
fn a_handled_status_is_silent_but_for_the_first_fault() {
    #[gpu_checked]
    fn handles(stream: &Arc<CudaStream>, cleaned: &mut bool) -> Result<bool> {
        let status = unsafe { sys::cuMemAlloc_v2(&mut 0, TOO_MUCH) };
        *cleaned = true;
        let buffer = stream.alloc_zeros::<u8>(TOO_MUCH); // @stored
        Ok(status != OK && buffer.is_err())
    }
    isolated(|| {
        let (gpu, reports, mut cleaned) = (Gpu::open(), Reports::collect(), false);
        assert!(handles(&gpu.stream, &mut cleaned).unwrap() && cleaned);
        assert_has(last_error().unwrap().to_string(), &[&place!("policy.rs", "stored")]);
        reports.assert_none();
        lose_context(&gpu);
        assert!(handles(&gpu.stream, &mut cleaned).unwrap());
        assert_eq!(reports.take_one().location(), gpucheck::first_fault().unwrap().location());
    });
}

#[test]
fn a_function_with_only_cudarcs_error_returns_that_and_reports() {
    #[gpu_checked]
    fn driver() -> Result<(), DriverError> {
        unsafe { cuGives(INVALID) };
        Ok(())
    }
    #[gpu_checked]
    fn runtime(uses_driver: bool) -> Result<(), RuntimeError> {
        if uses_driver {
            unsafe { cuGives(INVALID) };
        }
        unsafe { rt::cudaSetDevice(99) };
        Ok(())
    }
    isolated(|| {
        let reports = Reports::collect();
        assert_eq!(driver(), Err(DriverError(INVALID)));
        assert_eq!(runtime(false), Err(RuntimeError(rt::cudaError::cudaErrorInvalidDevice)));
        assert_eq!(reports.take().len(), 2);
        assert_has(panic_message(|| runtime(true)), &["cuGives"]);
    });
}

#[test]
fn anything_else_goes_to_the_fatal_handler() {
    #[gpu_checked]
    fn unit() {
        unsafe { cuGives(INVALID) };
    }
    #[gpu_checked]
    fn string() -> Result<(), String> {
        unsafe { cuGives(INVALID) };
        Ok(())
    }
    #[gpu_checked]
    fn closure() -> Result<()> {
        [1].iter().for_each(|_| unsafe {
            cuGives(INVALID);
        });
        Ok(())
    }
    for message in [panic_message(unit), panic_message(string), panic_message(closure)] {
        assert_has(message, &["CUDA_ERROR_INVALID_VALUE (1) in `cuGives(INVALID)`"]);
    }
}

#[test]
fn the_default_panic_names_the_calls_line() {
    #[gpu_checked]
    fn string() -> Result<(), String> {
        unsafe { cuGives(INVALID) }; // @panics
        Ok(())
    }
    assert_has(isolated(|| drop(panic_message(string))), &[&format!("panicked at {}", place!("policy.rs", "panics"))]);
}

#[test]
fn destructors_and_unwinding_never_panic() {
    struct Annotated;
    #[gpu_checked]
    impl Drop for Annotated {
        fn drop(&mut self) {
            unsafe { cuGives(INVALID) };
            unsafe { cuGives(FAULT) };
        }
    }
    struct MethodOnly;
    impl Drop for MethodOnly {
        #[gpu_checked]
        fn drop(&mut self) {
            unsafe { cuGives(INVALID) };
        }
    }
    #[gpu_checked]
    fn helper() {
        unsafe { cuGives(INVALID) };
        gpu_expect!(INVALID);
    }
    struct CallsHelper;
    impl Drop for CallsHelper {
        fn drop(&mut self) {
            helper();
        }
    }
    isolated(|| {
        let reports = Reports::collect();
        drop((MethodOnly, Annotated));
        assert_eq!(reports.take().len(), 3);
        let unwinds = || {
            let _guard = CallsHelper;
            panic!("first");
        };
        assert_eq!((&*panic_message(unwinds), reports.take().len()), ("first", 2));
    });
}

#[test]
fn a_driver_that_is_shutting_down_is_no_noise_in_destructors() {
    struct AtExit;
    #[gpu_checked]
    impl Drop for AtExit {
        fn drop(&mut self) {
            unsafe { cuGives(CUresult::CUDA_ERROR_DEINITIALIZED) };
        }
    }
    assert_eq!(isolated(|| drop(AtExit)), "");
}

#[test]
fn on_error_overrides_the_policy_and_inner_options_win() {
    #[gpu_checked(on_error = report)]
    mod outer {
        use crate::common::*;
        pub fn reports() -> Result<u8> {
            unsafe { cuGives(INVALID) };
            Ok(1)
        }
        #[gpu_checked(on_error = return)]
        pub fn returns() -> Result<u8> {
            unsafe { cuGives(INVALID) };
            Ok(1)
        }
        #[cfg_attr(test, gpu_checked(on_error = return))]
        pub fn returns_if_configured() -> Result<u8> {
            unsafe { cuGives(INVALID) };
            Ok(1)
        }
        #[cfg_attr(not(test), gpu_checked(on_error = return))]
        pub fn reports_if_not() {
            unsafe { cuGives(INVALID) };
        }
        #[gpu_checked(on_error = fatal)]
        pub mod inner {
            use crate::common::*;
            #[gpu_checked(no_sync)]
            pub fn dies() -> Result<u8> {
                unsafe { cuGives(INVALID) };
                Ok(1)
            }
            pub struct Guard;
            impl Drop for Guard {
                fn drop(&mut self) {
                    unsafe { cuGives(INVALID) };
                }
            }
        }
    }
    isolated(|| {
        let reports = Reports::collect();
        assert_eq!(outer::reports().unwrap(), 1);
        drop(outer::inner::Guard);
        outer::reports_if_not();
        assert_eq!(reports.take().len(), 3);
        outer::returns().or(outer::returns_if_configured()).unwrap_err();
        panic_message(outer::inner::dies);
        reports.assert_none();
    });
}

#[test]
fn allowed_statuses_and_not_ready_pass_in_silence() {
    #[gpu_checked(allow(cudaErrorMemoryAllocation, CUDA_ERROR_INVALID_VALUE))]
    fn allows(status: CUresult) -> Result<()> {
        unsafe { cuGives(status) };
        unsafe { rt::cudaMalloc(&mut null_mut(), TOO_MUCH) };
        unsafe { cuGives(CUresult::CUDA_ERROR_OUT_OF_MEMORY) };
        unsafe { rt::cudaPeekAtLastError() }.result()?;
        Ok(())
    }
    isolated(|| {
        let reports = Reports::collect();
        allows(INVALID).and(allows(NOT_READY)).unwrap();
        allows(CUresult::CUDA_ERROR_NOT_FOUND).unwrap_err();
        reports.assert_none();
    });
}

#[test]
fn the_runtimes_slot_is_cleared_only_where_gpucheck_takes_the_error() {
    #[gpu_checked]
    fn fails(way: u8) -> Result<()> {
        match way {
            0 => drop(unsafe { rt::cudaMalloc(&mut null_mut(), TOO_MUCH) }.result().err()),
            1 => assert_ne!(unsafe { rt::cudaMalloc(&mut null_mut(), TOO_MUCH) }, rt::cudaError::cudaSuccess),
            2 => unsafe { rt::cudaMalloc(&mut null_mut(), TOO_MUCH) }.result()?,
            _ => unsafe {
                rt::cudaMalloc(&mut null_mut(), TOO_MUCH);
            },
        }
        Ok(())
    }
    isolated(|| {
        assert_eq!([0, 1, 2, 3].map(|way| (fails(way), unsafe { rt::cudaGetLastError() } as u32).1), [2, 2, 0, 0])
    });
}

#[test]
fn unchecked_is_left_alone_and_an_explicit_check_is_not_repeated() {
    #[gpu_checked(on_error = report)]
    fn mixed() -> Result<()> {
        gpucheck::unchecked!(unsafe { cuGives(INVALID) });
        assert!(last_error().is_none());
        gpu_try!(unsafe { cuGives(cuGives(INVALID).result().err().unwrap().0) });
        Ok(())
    }
    isolated(|| {
        let reports = Reports::collect();
        assert_eq!(mixed().unwrap_err().call(), "cuGives(cuGives(INVALID).result().err().unwrap().0)");
        reports.assert_none();
    });
}
