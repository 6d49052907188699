//! The attribute's options, alone, together and inherited. `launchers` has a module of its own.

use crate::fixtures::{assert_invalid, cuGives, reported, silent, stopped, Gpu, INVALID, NOT_FOUND, ONE_THREAD};
use gpucheck::cudarc::driver::sys::CUresult;
use gpucheck::cudarc::driver::PushKernelArg;
use gpucheck::{gpu_check, gpu_checked, mem, Result};

pub fn run(gpu: &Gpu) -> Result<()> {
    on_error();
    allow();
    inherited();
    assert_eq!(no_sync(gpu)?, [5; 4]);
    assert_invalid(reexported::drops());
    Ok(())
}

fn on_error() {
    #[gpu_checked(on_error = return)]
    fn returns() -> Result<()> {
        unsafe { cuGives(INVALID) };
        Ok(())
    }
    assert_invalid(silent(returns));

    #[gpu_checked(on_error = fatal)]
    fn stops() -> Result<()> {
        unsafe { cuGives(INVALID) };
        Ok(())
    }
    stopped(stops);

    // The option is about dropped statuses, so `?` still returns.
    #[gpu_checked(on_error = report)]
    fn reports() -> Result<()> {
        unsafe { cuGives(NOT_FOUND) };
        unsafe { cuGives(INVALID) }.result()?;
        Ok(())
    }
    assert_invalid(reported(1, reports));

    struct Strict;
    #[gpu_checked(on_error = fatal)]
    impl Drop for Strict {
        fn drop(&mut self) {
            unsafe { cuGives(INVALID) };
        }
    }
    stopped(|| drop(Strict));
}

fn allow() {
    // A library's names need neither an import nor its feature.
    #[gpu_checked(allow(CUDA_ERROR_NOT_FOUND, CUresult::CUDA_ERROR_NOT_SUPPORTED, CUBLAS_STATUS_ARCH_MISMATCH,))]
    fn allows(status: CUresult) -> Result<()> {
        unsafe { cuGives(status) };
        let _ = unsafe { cuGives(status) };
        Ok(())
    }
    silent(|| allows(NOT_FOUND).and(allows(CUresult::CUDA_ERROR_NOT_SUPPORTED))).unwrap();
    assert_invalid(allows(INVALID));

    // The driver's name for a code and the runtime's cover each other.
    #[gpu_checked(allow(cudaErrorInvalidValue))]
    fn allows_by_the_other_name() -> Result<()> {
        unsafe { cuGives(INVALID) };
        Ok(())
    }
    silent(allows_by_the_other_name).unwrap();

    #[gpu_checked(allow(CUDA_ERROR_INVALID_VALUE))]
    fn tries() -> Result<()> {
        unsafe { cuGives(INVALID) }.result()?;
        Ok(())
    }
    assert_invalid(tries());
}

#[gpu_checked(on_error = report, allow(CUDA_ERROR_NOT_FOUND), launchers(enqueue_*), no_sync, crate = gpucheck,)]
mod outer {
    use crate::fixtures::{cuGives, INVALID, NOT_FOUND};
    use gpucheck::{gpu_checked, Result};

    pub fn reports() -> Result<()> {
        unsafe { cuGives(INVALID) };
        Ok(())
    }

    #[gpu_checked(on_error = return)]
    pub fn returns() -> Result<()> {
        unsafe { cuGives(NOT_FOUND) };
        unsafe { cuGives(INVALID) };
        Ok(())
    }

    #[cfg_attr(unix, gpu_checked(on_error = return))]
    pub fn returns_where_configured() -> Result<()> {
        unsafe { cuGives(INVALID) };
        Ok(())
    }

    #[cfg_attr(not(unix), gpu_checked(on_error = return))]
    pub fn reports_where_not() -> Result<()> {
        unsafe { cuGives(INVALID) };
        Ok(())
    }

    #[gpu_checked(on_error = fatal)]
    pub mod inner {
        use crate::fixtures::{cuGives, INVALID};

        pub fn stops() -> gpucheck::Result<()> {
            unsafe { cuGives(INVALID) };
            Ok(())
        }

        /// An inherited `on_error` does not reach a destructor.
        pub struct Guard;

        impl Drop for Guard {
            fn drop(&mut self) {
                unsafe { cuGives(INVALID) };
            }
        }
    }
}

fn inherited() {
    reported(1, outer::reports).unwrap();
    assert_invalid(silent(outer::returns));
    assert_invalid(silent(outer::returns_where_configured));
    reported(1, outer::reports_where_not).unwrap();
    stopped(outer::inner::stops);
    reported(1, || drop(outer::inner::Guard));
}

/// It covers calls, macros and helpers. `faults` shows that it does not wait.
#[gpu_checked(no_sync)]
fn no_sync(gpu: &Gpu) -> Result<Vec<u32>> {
    let mut buffer = mem::alloc_zeros::<u32>(&gpu.stream, 4)?;
    mem::fill(&gpu.stream, &mut buffer, 5)?;
    unsafe { gpu.stream.launch_builder(&gpu.store).arg(&mut buffer).arg(&5u32).launch(ONE_THREAD) }?;
    gpu_check!(unsafe { gpu.stream.launch_builder(&gpu.store).arg(&mut buffer).arg(&5u32).launch(ONE_THREAD) })?;
    mem::to_host(&gpu.stream, &buffer)
}

/// With no prelude, the name `gpucheck` means nothing here.
#[no_implicit_prelude]
mod reexported {
    mod facade {
        pub use ::gpucheck as checks;
    }

    #[facade::checks::gpu_checked(crate = facade::checks)]
    pub fn drops() -> facade::checks::Result<()> {
        facade::checks::gpu_try!(crate::fixtures::OK, "the macros need no option");
        unsafe { crate::fixtures::cuGives(crate::fixtures::INVALID) };
        ::std::result::Result::Ok(())
    }
}
