//! HIP's calls, on its stand-in.

use crate::common::*;
use gpucheck::Library;
use std::ffi::{CStr, c_void};
use std::path::PathBuf;
use support::hip::*;

const MIB: usize = 1 << 20;

#[track_caller]
fn assert_is_hips(error: &Error, parts: &[&str]) {
    assert_eq!(error.library(), Some(Library::Hip));
    assert_has(whole(error), parts);
    assert_lacks(whole(error).to_lowercase().replace("cuda_visible_devices", ""), &["cuda", "nvidia", "sanitizer"]);
}

/// A folder in which those names lead to a stand-in. Tests run at once, so each has a `label` of its own.
pub fn folder_with(label: &str, stand_in: &str, names: &[&str]) -> PathBuf {
    let library = support::driver::built_file(stand_in);
    let folder = library.with_file_name(format!("links-{label}"));
    std::fs::create_dir_all(&folder).unwrap();
    for name in names {
        let _ = std::fs::remove_file(folder.join(name));
        std::os::unix::fs::symlink(&library, folder.join(name)).unwrap();
    }
    folder
}

pub fn with_cuda_on_the_path(label: &str) -> Isolated {
    let names = ["libcuda.so", "libcuda.so.1", "libcudart.so", "libnvidia-ml.so.1"];
    let folder = folder_with(label, "libstand_in_driver.so", &names);
    Isolated::default().without_driver().with_hip().env("LD_LIBRARY_PATH", folder)
}

#[track_caller]
pub fn assert_cuda_is_not_loaded() {
    assert_lacks(std::fs::read_to_string("/proc/self/maps").unwrap(), &["libstand_in_driver"]);
}

#[gpu_checked]
fn allocate(bytes: usize) -> Result<*mut c_void> {
    let mut pointer = null_mut();
    unsafe { hipMalloc(&mut pointer, bytes) }; // @allocate
    Ok(pointer)
}

#[gpu_checked]
#[track_caller]
fn launch(name: &'static CStr, stream: hipStream_t) -> Result<()> {
    unsafe { hipModuleLaunchKernel(kernel(name), 1, 1, 1, 64, 1, 1, 0, stream, null_mut(), null_mut()) };
    Ok(())
}

pub fn launch_unchecked(name: &'static CStr, threads: u32) -> u32 {
    unsafe { hipModuleLaunchKernel(kernel(name), 1, 1, 1, threads, 1, 1, 0, null_mut(), null_mut(), null_mut()) }
}

#[test]
fn a_failure_has_hips_name_and_device() {
    on_hip("", || {
        gpu_expect!(unsafe { hipSetDevice(1) });
        let error = gpu_check!(unsafe { hipSetDevice(7) }).unwrap_err();
        assert_eq!((error.name(), error.code()), (Some("hipErrorInvalidDevice"), Some(101)));
        assert_is_hips(&error, &["device 1 (Stand-in Instinct 1", "sees 2 devices", "HIP_VISIBLE_DEVICES is not set"]);
    });
}

#[test]
fn out_of_memory_lists_the_holders() {
    on_hip("", || {
        let [_, _, freed] = [300, 300, 100].map(|size| allocate(size * MIB).unwrap());
        assert_eq!(unsafe { hipFree(freed) }, 0);
        let error = allocate(512 * MIB).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutOfMemory);
        assert_is_hips(&error, &["512.00 MiB (536870912 bytes)", "424.00 MiB free of 1.00 GiB"]);
        let report = whole(&error);
        let holder = report.lines().find(|line| line.contains("600.00 MiB")).unwrap();
        assert_has(holder, &[place!("hip.rs", "allocate").trim_end_matches(':'), "2 buffers"]);
    });
}

#[test]
fn a_failed_free_or_copy_says_why() {
    on_hip("", || {
        let (small, source) = (allocate(64).unwrap(), [0u8; 128]);
        let error = gpu_check!(unsafe { hipMemcpy(small, source.as_ptr().cast(), 128, 1) }).unwrap_err();
        assert_is_hips(&error, &["a buffer of 64 bytes", "128 bytes run 64 bytes past", &place!("hip.rs", "allocate")]);
        gpu_expect!(unsafe { hipFree(small) }); // @free
        let error = gpu_check!(unsafe { hipFree(small) }).unwrap_err();
        assert_is_hips(&error, &["already freed", &place!("hip.rs", "free")]);
    });
}

#[test]
fn the_policy_is_the_runtimes() {
    #[gpu_checked]
    fn poll_clear_and_release() -> Result<()> {
        unsafe {
            hipStreamQuery(null_mut());
            gpucheck::unchecked!(hipSetDevice(7));
            hipGetLastError();
            hipFree(8 as _);
        }
        Ok(())
    }
    on_hip("", || {
        let reports = Reports::collect();
        launch_unchecked(c"fill", 64);
        poll_clear_and_release().unwrap();
        assert_eq!(reports.take_one().call(), "hipFree(8 as _)");
    });
}

#[test]
fn clearing_the_last_error_does_not_swallow_a_fault() {
    #[gpu_checked]
    fn clear() -> Result<()> {
        unsafe { hipGetLastError() };
        Ok(())
    }
    on_hip("", || {
        assert_eq!((launch_unchecked(c"stray", 64), unsafe { hipDeviceSynchronize() }), (0, 700));
        let error = clear().unwrap_err();
        assert!(error.is_fatal() && gpucheck::first_fault().is_some());
        assert_is_hips(&error, &["hipErrorIllegalAddress"]);
    });
}

#[test]
fn a_fault_lists_the_launches_that_nothing_has_proved_finished() {
    fn run([proved, other]: [hipStream_t; 2]) -> Result<()> {
        launch(c"prepare", proved)?;
        launch(c"scale", other)?;
        gpu_try!(unsafe { hipStreamSynchronize(proved) });
        launch(c"stray_write", other)?; // @stray
        gpu_check!(unsafe { hipDeviceSynchronize() })
    }
    on_hip("", || {
        let error = run([new_stream(), new_stream()]).unwrap_err();
        assert!(error.is_fatal());
        assert_is_hips(&error, &["Stand-in Instinct 0", "stray_write", &place!("hip.rs", "stray")]);
        if SYNC_CHECK {
            assert_eq!(error.culprit().and_then(|culprit| culprit.kernel()), Some("stray_write"));
        } else {
            let mut kernels: Vec<_> = error.suspects().iter().filter_map(|suspect| suspect.kernel()).collect();
            kernels.sort_unstable();
            assert_eq!(kernels, ["scale", "stray_write"]);
            assert_is_hips(&error, &["`sync-check`"]);
        }
    });
}

#[test]
fn only_sync_check_waits() {
    on_hip("", || {
        launch(c"fill", new_stream()).unwrap();
        allocate(TOO_MUCH).unwrap_err();
        assert_eq!(waits() > 0, SYNC_CHECK);
    });
}

#[test]
fn a_capture_survives_launches_and_reports() {
    on_hip("", || {
        let (captured, other, mut graph) = (new_stream(), new_stream(), null_mut());
        gpu_expect!(unsafe { hipStreamBeginCapture(captured, 0) });
        launch(c"stray_but_only_captured", captured).unwrap();
        launch(c"fill", other).unwrap();
        gpu_check!(unsafe { hipSetDevice(7) }).unwrap_err();
        assert_eq!(unsafe { (hipStreamEndCapture(captured, &mut graph), hipGetLastError()) }, (0, 0));
    });
}

/// The program handles these failures itself, and then reads the last error.
fn last_error_is_the_programs() {
    #[gpu_checked]
    fn fail_then_launch(stream: hipStream_t) -> [u32; 3] {
        unsafe {
            assert_eq!(hipMalloc(&mut null_mut(), TOO_MUCH), 2);
            let after_allocation = gpucheck::unchecked!(hipPeekAtLastError());
            assert_eq!(
                hipModuleLaunchKernel(kernel(c"big"), 1, 1, 1, 2048, 1, 1, 0, stream, null_mut(), null_mut()),
                9
            );
            let after_refusal = gpucheck::unchecked!(hipPeekAtLastError());
            assert_eq!(hipModuleLaunchKernel(kernel(c"fill"), 1, 1, 1, 64, 1, 1, 0, stream, null_mut(), null_mut()), 0);
            [after_allocation, after_refusal, gpucheck::unchecked!(hipGetLastError())]
        }
    }
    allocate(MIB).unwrap();
    let after_success = if std::env::var("GPUCHECK_STAND_IN").unwrap() == "rocm-6" { 0 } else { 9 };
    assert_eq!(fail_then_launch(new_stream()), [2, 9, after_success]);
}

#[test]
fn the_last_error_stays_the_programs_in_rocm_6() {
    #[expect(clippy::redundant_closure, reason = "the closure's type names the test")]
    on_hip("rocm-6", || last_error_is_the_programs());
}

#[test]
fn the_last_error_stays_the_programs_in_rocm_7() {
    #[expect(clippy::redundant_closure, reason = "the closure's type names the test")]
    on_hip("", || last_error_is_the_programs());
}

#[test]
fn the_last_error_outlasts_an_allocation_in_a_capture() {
    on_hip("", || {
        let stream = new_stream();
        assert_eq!(unsafe { (hipSetDevice(7), hipStreamBeginCapture(stream, 0)) }, (101, 0));
        gpu_expect!(unsafe { hipMallocAsync(&mut null_mut(), MIB, stream) });
        assert_eq!(unsafe { hipGetLastError() }, 101);
    });
}

#[test]
fn a_returned_failure_is_cleared_from_the_last_error() {
    on_hip("", || {
        allocate(TOO_MUCH).unwrap_err();
        assert_eq!(unsafe { hipGetLastError() }, 0);
    });
}

#[test]
fn a_launcher_is_checked_by_the_last_error() {
    unsafe fn launch_stencil(threads: u32) {
        launch_unchecked(c"stencil", threads);
    }
    on_hip("", || {
        assert_eq!(unsafe { hipSetDevice(7) }, 101);
        gpu_launch!(unsafe { launch_stencil(64) }).unwrap();
        let error = gpu_launch!(unsafe { launch_stencil(2048) }).unwrap_err();
        assert_is_hips(&error, &["hipErrorInvalidConfiguration", "launch_stencil(2048)"]);

        let forgets_its_launch = || (launch_unchecked(c"stencil", 2048), 0).1;
        assert_eq!(gpu_launch!(forgets_its_launch()).unwrap_err().name(), Some("hipErrorInvalidConfiguration"));
        let recovers = || (unsafe { hipSetDevice(7) }, 0).1;
        gpu_launch!(recovers()).unwrap();
    });
}

#[test]
fn cuda_is_not_loaded_where_it_could_be() {
    with_cuda_on_the_path("of-runtime").run(|| {
        allocate(MIB).unwrap();
        allocate(TOO_MUCH).unwrap_err();
        launch(c"stray", null_mut()).and_then(|()| gpu_check!(unsafe { hipDeviceSynchronize() })).unwrap_err();
        assert_cuda_is_not_loaded();
    });
}

#[test]
fn neither_platform_is_blamed_for_the_others_fault() {
    Isolated::default().with_hip().run(|| {
        let gpu = Gpu::open();
        let _buffer = mem::alloc_zeros::<u8>(&gpu.stream, MIB).unwrap();
        let error = launch(c"stray", null_mut()).and_then(|()| gpu_check!(unsafe { hipDeviceSynchronize() }));
        assert_is_hips(&error.unwrap_err(), &["stray"]);
        launch(c"later", null_mut()).unwrap_err();
        lose_context(&gpu);
        let error = gpu_check!(gpu.stream.synchronize()).unwrap_err();
        assert_eq!(error.library(), Some(Library::Driver));
        assert_lacks(whole(&error), &["hipError", "hipModule", "stray"]);
    });
}

#[test]
fn an_ordinary_code_is_a_fault_where_it_sticks() {
    for options in ["fault=1", "fault=218", "fault=300", "fault=999"] {
        on_hip(options, || {
            assert!(!gpu_check!(unsafe { hipFree(8 as *mut _) }).unwrap_err().is_fatal());
            let failed = launch(c"stray", new_stream()).and_then(|()| gpu_check!(unsafe { hipDeviceSynchronize() }));
            let error = failed.unwrap_err();
            assert!(error.is_fatal() && error.suspects()[0].kernel() == Some("stray"), "{error:?}");
        });
    }
}
