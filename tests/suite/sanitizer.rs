//! Under compute-sanitizer, each call that returns an error counts as one of the program's.

use crate::common::*;

#[test]
fn the_last_error_is_not_read_and_fails_no_later_check() {
    #[gpu_checked(allow(cudaErrorMemoryAllocation))]
    fn allowed() {
        unsafe { rt::cudaMalloc(&mut null_mut(), TOO_MUCH) };
    }
    #[gpu_checked]
    fn check_slot() -> Result<()> {
        unsafe { rt::cudaPeekAtLastError() }.result()?;
        gpu_try!(unsafe { rt::cudaGetLastError() });
        Ok(())
    }
    Isolated::default().env(support::driver::VARIABLE, "stand-in").env("NV_SANITIZER_INJECTION_PORT_BASE", "1").run(
        || {
            let _gpu = Gpu::open();
            allowed();
            assert_eq!(unsafe { rt::cudaPeekAtLastError() } as i32, 2, "gpucheck has touched the slot");
            check_slot().unwrap();
            unsafe { rt::cudaMalloc(&mut null_mut(), TOO_MUCH) };
            assert_eq!(check_slot().unwrap_err().kind(), ErrorKind::OutOfMemory);
        },
    );
}
