//! The libraries on top of HIP, as functions of their names that use its stand-in.

#![allow(non_snake_case)]

use crate::common::*;
use crate::hip::{assert_cuda_is_not_loaded, folder_with, launch_unchecked, with_cuda_on_the_path};
use gpucheck::Library;
use std::ffi::c_void;
use support::hip::*;

/// Its kernel faults.
unsafe fn hipblasSscal(_handle: *mut c_void, _count: i32, _factor: *const f32, _data: *mut f32, _step: i32) -> u32 {
    launch_unchecked(c"stray", 64)
}

unsafe fn hipblasSetPointerMode(_handle: *mut c_void, mode: u32) -> u32 {
    if mode < 2 { 0 } else { 3 }
}

/// It fails for a count of 0.
unsafe fn ncclBcast(_: *mut c_void, count: usize, _ty: u32, _root: i32, _: *mut c_void, stream: hipStream_t) -> u32 {
    if count == 0 {
        return 4;
    }
    unsafe { hipModuleLaunchKernel(kernel(c"broadcast"), 1, 1, 1, 64, 1, 1, 0, stream, null_mut(), null_mut()) }
}

#[gpu_checked]
fn broadcast(count: usize, stream: hipStream_t) -> Result<()> {
    unsafe { ncclBcast(null_mut(), count, 0, 0, null_mut(), stream) };
    Ok(())
}

#[track_caller]
fn assert_is_on_hips_device(error: &Error) {
    assert_has(whole(error), &["device 0 (Stand-in Instinct 0"]);
    assert_lacks(whole(error).to_lowercase(), &["cuda", "nvidia"]);
}

#[track_caller]
fn assert_blames_the_routine(error: &Error) {
    let calls: Vec<_> = error.suspects().iter().map(|suspect| suspect.call()).collect();
    assert!(matches!(calls[..], [only] if only.contains("blasSscal")), "{error:?}");
    assert_eq!(error.culprit().is_some(), SYNC_CHECK, "{error:?}");
}

#[test]
fn a_routine_is_a_suspect() {
    #[gpu_checked]
    fn scale() -> Result<()> {
        unsafe {
            hipblasSetPointerMode(null_mut(), 0);
            hipblasSscal(null_mut(), 1, &2.0, null_mut(), 1);
            hipDeviceSynchronize();
        }
        Ok(())
    }
    on_hip("", || assert_blames_the_routine(&scale().unwrap_err()));
}

#[test]
fn so_is_one_under_cudas_name() {
    use hipblasSscal as cublasSscal;
    #[gpu_checked(prefix(cuda = hip))]
    fn scale() -> Result<()> {
        unsafe {
            cublasSscal(null_mut(), 1, &2.0, null_mut(), 1);
            hipDeviceSynchronize();
        }
        Ok(())
    }
    on_hip("", || assert_blames_the_routine(&scale().unwrap_err()));
}

#[test]
fn a_failure_has_hips_device_on_a_machine_with_both() {
    Isolated::default().with_hip().run(|| {
        let _gpu = Gpu::open();
        assert_is_on_hips_device(&gpu_check!(unsafe { hipblasSetPointerMode(null_mut(), 9) }).unwrap_err());
    });
}

#[test]
fn a_librarys_status_is_not_read_as_a_launchers() {
    on_hip("", || {
        let of_blas = gpu_launch!(unsafe { hipblasSetPointerMode(null_mut(), 9) }).unwrap_err();
        assert_eq!((of_blas.library(), of_blas.name()), (Some(Library::Other), None));
        let of_rccl = gpu_launch!(unsafe { ncclBcast(null_mut(), 0, 0, 0, null_mut(), new_stream()) }).unwrap_err();
        assert_eq!(of_rccl.name(), Some("ncclInvalidArgument"));
    });
}

#[test]
fn a_collective_does_not_load_cuda() {
    with_cuda_on_the_path("of-collective").run(|| {
        broadcast(8, new_stream()).unwrap();
        let error = broadcast(0, new_stream()).unwrap_err();
        assert_eq!((error.library(), error.name()), (Some(Library::Nccl), Some("ncclInvalidArgument")));
        assert_is_on_hips_device(&error);
        assert_cuda_is_not_loaded();
    });
}

#[test]
fn a_collective_is_hips_beside_cuda_where_rccl_is_loaded() {
    let rccl = folder_with("to-rccl", "libstand_in_hip.so", &["librccl.so.1"]);
    let others = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
    Isolated::default().with_hip().env("LD_LIBRARY_PATH", format!("{}:{others}", rccl.display())).run(|| {
        let _gpu = Gpu::open();
        broadcast(8, new_stream()).unwrap();
        assert_is_on_hips_device(&broadcast(0, new_stream()).unwrap_err());
    });
}

#[test]
fn nothing_waits_behind_a_collective() {
    on_hip("", || {
        let (stream, none) = (new_stream(), null_mut());
        broadcast(8, stream).unwrap();
        gpu_expect!(unsafe { hipModuleLaunchKernel(kernel(c"fill"), 1, 1, 1, 64, 1, 1, 0, stream, none, none) });
        // One poll on each side of the launch finds the stream busy, and there is no second.
        assert_eq!(waits(), if SYNC_CHECK { 2 } else { 0 });
    });
}
