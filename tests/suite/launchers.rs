//! Foreign launchers. On a real GPU these call a library that nvcc built.

use crate::blame::assert_blames;
use crate::common::*;

#[test]
fn a_bad_block_size_comes_back_with_the_drivers_reason() {
    isolated(|| {
        let gpu = Gpu::open();
        let launch_store = gpu.foreign_launcher();
        gpu_launch!(launch_store(1, gpu.good_address, null_mut())).unwrap();
        let error = gpu_launch!(launch_store(1500, gpu.good_address, null_mut()), "step {}", 3).unwrap_err(); // @block
        assert_has(
            error.to_string(),
            &["CUDA_ERROR_INVALID_VALUE", "(1500,1,1)", "step 3", &place!("launchers.rs", "block")],
        );
        assert_eq!(unsafe { rt::cudaGetLastError() }, rt::cudaError::cudaSuccess);
    });
}

#[test]
fn failures_from_before_from_arguments_or_from_other_threads_are_not_its() {
    isolated(|| {
        let gpu = Gpu::open();
        let (launch_store, stream) = (gpu.foreign_launcher(), gpu.stream.cu_stream());
        let fail = || assert_eq!(gpu.store_unchecked(1500, 0, gpu.stream.cu_stream()), INVALID);
        let with_a_failing_thread = || std::thread::scope(|scope| drop(scope.spawn(fail)));
        for _ in 0..2 {
            fail();
            gpu_launch!(launch_store(1, (fail(), gpu.good_address).1, stream)).unwrap();
            gpu_launch!(with_a_failing_thread()).unwrap();
        }
    });
}

#[test]
fn a_launcher_may_return_a_code_or_a_status() {
    isolated(|| {
        let gpu = Gpu::open();
        let returning = |code: i32| code;
        gpu_launch!(returning(0)).unwrap();
        assert_eq!(gpu_launch!(returning(2)).unwrap_err().name(), Some("cudaErrorMemoryAllocation"));
        assert_has(gpu_launch!(gpu.store_unchecked(1500, 0, null_mut())).unwrap_err().to_string(), &["(1500,1,1)"]);

        let recovers = || (unsafe { sys::cuMemAlloc_v2(&mut 0, TOO_MUCH) }, 0u32).1;
        gpu_launch!(recovers()).unwrap();
        let forgets_its_launch = || (gpu.store_unchecked(1500, 0, null_mut()), 0u32).1;
        gpu_launch!(forgets_its_launch()).unwrap_err();
    });
}

#[test]
fn a_launcher_that_gives_false_is_checked_like_any_other() {
    #[gpu_checked(launchers(store))]
    fn run(gpu: &Gpu, block: u32) -> Result<bool> {
        let store = || {
            gpu.foreign_launcher()(block, gpu.good_address, null_mut());
            false
        };
        Ok(store())
    }
    isolated(|| {
        let gpu = Gpu::open();
        assert!(!run(&gpu, 1).unwrap());
        assert_has(run(&gpu, 1500).unwrap_err().to_string(), &["(1500,1,1)"]);
    });
}

#[test]
fn the_attribute_takes_launchers_by_pattern() {
    mod ffi {
        use crate::common::*;
        pub fn store(gpu: &Gpu, block: u32) {
            gpu.foreign_launcher()(block, gpu.good_address, null_mut());
        }
        pub fn describe(gpu: &Gpu, block: u32) -> &'static str {
            store(gpu, block);
            "no status"
        }
    }
    use ffi::{store, store as launch_store};
    #[gpu_checked(launchers(ffi::*, launch_*))]
    fn run(gpu: &Gpu, way: u8, block: u32) -> Result<()> {
        match way {
            0 => ffi::store(gpu, block),
            1 => launch_store(gpu, block),
            2 => assert_eq!(ffi::describe(gpu, block), "no status"),
            _ => store(gpu, block),
        }
        Ok(())
    }
    isolated(|| {
        let gpu = Gpu::open();
        (0..4).for_each(|way| run(&gpu, way, 1).unwrap());
        assert_eq!([0, 1, 2, 3].map(|way| run(&gpu, way, 1500).is_err()), [true, true, true, false]);
    });
}

#[test]
fn a_launchers_fault_is_blamed_on_it_where_its_stream_is_known() {
    isolated(|| {
        let gpu = Gpu::open();
        let (launch_store, raw) = (gpu.foreign_launcher(), gpu.stream.cu_stream());
        let launched = gpu_launch!(launch_store(1, BAD_ADDRESS, raw), stream = gpu.stream); // @known
        assert_blames(
            &launched.and_then(|()| gpu_check!(gpu.stream.synchronize())).unwrap_err(),
            &place!("launchers.rs", "known"),
        );
    });
}

#[test]
fn a_launcher_with_an_unknown_stream_stays_a_suspect() {
    isolated(|| {
        let gpu = Gpu::open();
        let (launch_store, raw) = (gpu.foreign_launcher(), gpu.stream.cu_stream());
        gpu_launch!(launch_store(1, gpu.good_address, raw)).unwrap(); // @unknown
        gpu_expect!(gpu.stream.synchronize());
        lose_context(&gpu);
        assert_has(
            gpu_check!(gpu.stream.synchronize()).unwrap_err().to_string(),
            &[&format!("suspects: {}", place!("launchers.rs", "unknown"))],
        );
    });
}

#[test]
fn an_older_driver_gives_the_shared_runtimes_last_error() {
    on_stand_in("no-log", || {
        let gpu = Gpu::open();
        let shares_the_runtime = |bytes| _ = unsafe { rt::cudaMalloc(&mut null_mut(), bytes) };
        assert_eq!(gpu_launch!(shares_the_runtime(TOO_MUCH)).unwrap_err().kind(), ErrorKind::OutOfMemory);
        shares_the_runtime(TOO_MUCH);
        gpu_launch!(shares_the_runtime(8)).unwrap();
        // The documented gap: a runtime of its own cannot be heard.
        gpu_launch!(gpu.foreign_launcher()(1500, 0, null_mut())).unwrap();
    });
}

#[test]
fn an_allowed_failure_hides_no_other() {
    fn launch_after_fallback(gpu: &Gpu, block: u32) {
        assert_ne!(unsafe { sys::cuMemAlloc_v2(&mut 0, TOO_MUCH) }, OK);
        gpu.foreign_launcher()(block, gpu.good_address, null_mut());
    }
    fn launch_and_give(gpu: &Gpu, block: u32, code: i32) -> i32 {
        launch_after_fallback(gpu, block);
        code
    }
    #[gpu_checked(launchers(launch_*), allow(cudaErrorMemoryAllocation))]
    fn run(gpu: &Gpu, block: u32, code: Option<i32>) -> Result<()> {
        match code {
            None => launch_after_fallback(gpu, block),
            Some(code) => {
                launch_and_give(gpu, block, code);
            }
        }
        Ok(())
    }
    isolated(|| {
        let gpu = Gpu::open();
        for code in [None, Some(0), Some(2), Some(600)] {
            run(&gpu, 1, code).unwrap();
            assert_has(run(&gpu, 1500, code).unwrap_err().to_string(), &["(1500,1,1)"]);
        }
    });
}

#[test]
fn an_integer_is_a_fault_only_if_the_context_agrees() {
    fn count_particles() -> i32 {
        700
    }
    #[gpu_checked(launchers(count_*))]
    fn count() -> i32 {
        count_particles()
    }
    isolated(|| {
        let (gpu, reports) = (Gpu::open(), Reports::collect());
        assert_eq!(count(), 700);
        let error = gpu_launch!(count_particles()).unwrap_err();
        assert!(!error.is_fatal() && gpucheck::first_fault().is_none());
        assert_has(whole(&error), &["no context has faulted"]);
        assert_lacks(whole(&error), &["bad pointer"]);
        reports.assert_none();
        lose_context(&gpu);
        assert!(gpu_launch!(count_particles()).unwrap_err().is_fatal());
    });
}

#[test]
fn a_launcher_whose_name_has_a_release_verb_stops_the_function() {
    unsafe fn launch_freestream() -> CUresult {
        INVALID
    }
    use launch_freestream as launch_free_surface;
    #[gpu_checked]
    fn unlisted() -> Result<()> {
        unsafe { launch_freestream() };
        Ok(())
    }
    #[gpu_checked(launchers(launch_*))]
    fn listed() -> Result<()> {
        unsafe { launch_free_surface() };
        Ok(())
    }
    isolated(|| assert!(unlisted().is_err() && listed().is_err()));
}
