//! Under `keep_errors`, `call?` returns the error that it does without the attribute.

use crate::common::*;

type Boxed<T> = Result<T, Box<dyn std::error::Error>>;

#[derive(Debug)]
enum WithBoth {
    Driver(DriverError),
    Report(Error),
}

impl From<DriverError> for WithBoth {
    fn from(error: DriverError) -> Self {
        Self::Driver(error)
    }
}

impl From<Error> for WithBoth {
    fn from(error: Error) -> Self {
        Self::Report(error)
    }
}

#[gpu_checked(keep_errors)]
mod kept {
    use super::*;

    pub fn boxed(gpu: &Gpu) -> Boxed<usize> {
        Ok(gpu.stream.alloc_zeros::<u8>(TOO_MUCH)?.len())
    }

    #[gpu_checked(no_sync)]
    pub fn raw() -> anyhow::Result<()> {
        unsafe { sys::cuMemAlloc_v2(&mut 0, TOO_MUCH) }.result()?;
        Ok(())
    }

    pub fn with_both(is_dropped: bool) -> Result<(), WithBoth> {
        if is_dropped {
            unsafe { sys::cuMemAlloc_v2(&mut 0, TOO_MUCH) };
        }
        unsafe { gpucheck::cudarc::driver::result::malloc_sync(TOO_MUCH) }?;
        Ok(())
    }
}

#[test]
fn a_retry_still_finds_cudarcs_error_and_the_reporter_gets_the_report() {
    isolated(|| {
        let (gpu, reports) = (Gpu::open(), Reports::collect());
        assert!(kept::boxed(&gpu).unwrap_err().is::<DriverError>());
        assert_has(whole(&reports.take_one()), &["alloc_zeros", "asked"]);
        assert!(kept::raw().unwrap_err().is::<DriverError>());
        assert_has(whole(&reports.take_one()), &["cuMemAlloc_v2", "asked"]);
        let out_of_memory = DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY);
        assert!(matches!(kept::with_both(false), Err(WithBoth::Driver(error)) if error == out_of_memory));
        assert_eq!(reports.take_one().kind(), ErrorKind::OutOfMemory);
    });
}

#[test]
fn a_dropped_status_had_no_error_to_keep_and_returns_its_report() {
    isolated(|| {
        let (_gpu, reports) = (Gpu::open(), Reports::collect());
        assert!(matches!(kept::with_both(true), Err(WithBoth::Report(error)) if error.call().contains("cuMemAlloc")));
        reports.assert_none();
    });
}
