//! The other ways to throw a failure away, and the whole words that make a release of the user's own function.

// Dropping a value unused is the subject.
#![allow(unused_must_use, clippy::option_map_unit_fn, clippy::unnecessary_operation)]

use crate::fixtures::{assert_invalid, cuGives, reported, with_reports, Gpu, INVALID, TOO_MUCH};
use gpucheck::cudarc::driver::sys::CUresult;
use gpucheck::cudarc::driver::CudaStream;
use gpucheck::{gpu_check, gpu_checked, mem, Result};
use std::sync::Arc;

pub fn run(gpu: &Gpu) {
    reported(4, || unsafe { statuses(Some(INVALID)) });
    let (first_line, reports) = with_reports(|| own_results(&gpu.stream));
    let lines: Vec<u32> = reports.iter().map(|report| report.location().line()).collect();
    assert_eq!(lines, [first_line, first_line + 1]);
    releases();
    under_a_destructor();
}

#[gpu_checked]
unsafe fn statuses(option: Option<CUresult>) {
    cuGives(INVALID).result().unwrap_or(());
    [cuGives(INVALID)];
    let (_, _kept) = (cuGives(INVALID), 1);
    option.map(|status| cuGives(status));
}

#[gpu_checked]
fn own_results(stream: &Arc<CudaStream>) -> u32 {
    let first_line = line!() + 1;
    let _ = mem::alloc_zeros::<u8>(stream, TOO_MUCH);
    gpu_check!(unsafe { cuGives(INVALID) }).ok();
    first_line
}

fn releases() {
    use crate::fixtures::{cuGives as destroy_plan, cuGives as freestream, cuGives as get_free_memory};

    #[gpu_checked]
    unsafe fn calls(form: u8) -> Result<()> {
        destroy_plan(INVALID);
        if form == 0 {
            freestream(INVALID);
        }
        get_free_memory(INVALID);
        Ok(())
    }
    for (form, stopped_at) in [(0, "freestream(INVALID)"), (1, "get_free_memory(INVALID)")] {
        assert_eq!(reported(1, || unsafe { calls(form) }).unwrap_err().call(), stopped_at);
    }
}

/// What an annotated `drop` calls reports and goes on, unless it can return the failure.
fn under_a_destructor() {
    struct Guard;
    #[gpu_checked]
    impl Drop for Guard {
        fn drop(&mut self) {
            fn cannot_return() {
                unsafe { cuGives(INVALID) };
            }
            fn returns() -> Result<()> {
                unsafe { cuGives(INVALID) };
                Ok(())
            }
            cannot_return();
            assert_invalid(returns());
        }
    }
    reported(1, || drop(Guard));
}
