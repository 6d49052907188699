//! Foreign launchers, through `gpu_launch!` and through `launchers(..)`.

use crate::fixtures::{assert_invalid, Gpu, OK, TOO_WIDE};
use gpucheck::cudarc::driver::sys::CUresult;
use gpucheck::{gpu_checked, gpu_launch, ErrorKind, Library, Result};

/// Stands for a C++ library.
mod ffi {
    use crate::fixtures::Gpu;

    pub unsafe fn store(gpu: &Gpu, block: u32, value: u32) {
        gpu.store_unseen(block, gpu.word, value, gpu.stream.cu_stream());
    }

    pub unsafe extern "C" fn signed(code: i32) -> i32 {
        code
    }

    pub unsafe extern "C" fn unsigned(code: u32) -> u32 {
        code
    }
}

use ffi::{signed as run_signed_kernel, store as launch_store};

/// A status does not hide a launch that was refused inside.
unsafe fn store_and_claim_success(gpu: &Gpu, block: u32) -> CUresult {
    ffi::store(gpu, block, 0);
    OK
}

#[gpu_checked(launchers(ffi::*, launch_*, run_*_kernel, self::ffi::unsigned,))]
unsafe fn by_pattern(gpu: &Gpu, form: u8, block: u32, code: u8) -> Result<()> {
    match form {
        0 => ffi::store(gpu, block, 20),
        1 => launch_store(gpu, block, 21),
        2 => {
            run_signed_kernel(code.into());
        }
        _ => {
            self::ffi::unsigned(code.into());
        }
    }
    Ok(())
}

pub fn run(gpu: &Gpu) -> Result<()> {
    unsafe {
        succeeding(gpu)?;
        returning_a_code(gpu);
        // Failures inside a launcher are heard through the driver's log, which older drivers lack.
        if gpucheck::probe()?.cuda_version() >= (12, 9) {
            failing_inside(gpu);
        }
    }
    Ok(())
}

unsafe fn succeeding(gpu: &Gpu) -> Result<()> {
    gpu_launch!(ffi::store(gpu, 1, 10))?;
    assert_eq!(gpu.read_word()?, 10);
    gpu_launch!(unsafe { ffi::store(gpu, 1, 11) }, "step {}", 1, stream = gpu.stream)?;
    assert_eq!(gpu.read_word()?, 11);
    gpu_launch!(ffi::signed(0))?;
    gpu_launch!(ffi::unsigned(0))?;
    gpu_launch!(store_and_claim_success(gpu, 1))?;

    for form in 0..4 {
        by_pattern(gpu, form, 1, 0)?;
    }
    assert_eq!(gpu.read_word()?, 21);
    Ok(())
}

unsafe fn returning_a_code(gpu: &Gpu) {
    let outcomes: [Result<()>; 4] = [
        gpu_launch!(ffi::signed(2)),
        gpu_launch!(ffi::unsigned(2)),
        by_pattern(gpu, 2, 1, 2),
        by_pattern(gpu, 3, 1, 2),
    ];
    for error in outcomes.map(Result::unwrap_err) {
        assert_eq!((error.library(), error.kind()), (Some(Library::Runtime), ErrorKind::OutOfMemory));
    }
}

unsafe fn failing_inside(gpu: &Gpu) {
    let (outcome, line) = (gpu_launch!(ffi::store(gpu, TOO_WIDE, 0)), line!());
    assert_eq!(outcome.as_ref().unwrap_err().location().line(), line);
    assert_invalid(outcome);
    assert_invalid(gpu_launch!(store_and_claim_success(gpu, TOO_WIDE)));
    assert_invalid(by_pattern(gpu, 0, TOO_WIDE, 0));
    assert_invalid(by_pattern(gpu, 1, TOO_WIDE, 0));
}
