//! `statuses(..)` and `prefix(..)`.

#![deny(deprecated)]

use crate::common::*;
use gpucheck::Library;
use support::hip::{self, hipStream_t, kernel};

/// In the shape of bindgen's Rust enums.
#[allow(non_camel_case_types, non_snake_case, clippy::enum_variant_names)]
mod enums {
    use std::ffi::c_void;
    use std::ptr::null_mut;
    use support::hip::{self, hipFunction_t, hipStream_t};

    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(u32)]
    pub enum hipError_t {
        hipSuccess = 0,
        hipErrorInvalidValue = 1,
        hipErrorOutOfMemory = 2,
        hipErrorInvalidDevice = 101,
        hipErrorNotReady = 600,
        hipErrorIllegalAddress = 700,
    }
    use hipError_t::*;

    #[derive(Clone, Copy)]
    #[repr(u32)]
    pub enum hipblasStatus_t {
        HIPBLAS_STATUS_INVALID_VALUE = 3,
    }

    #[derive(Clone, Copy)]
    #[repr(u32)]
    pub enum cudaError_enum {
        CUDA_ERROR_NOT_FOUND = 500,
    }

    fn variant(code: u32) -> hipError_t {
        let all = [hipSuccess, hipErrorInvalidValue, hipErrorOutOfMemory, hipErrorInvalidDevice];
        all.into_iter().chain([hipErrorNotReady, hipErrorIllegalAddress]).find(|&one| one as u32 == code).unwrap()
    }

    macro_rules! with_enums {
        ($(fn $name:ident($($argument:ident: $type:ty),*);)*) => {$(
            #[allow(clippy::too_many_arguments)]
            pub unsafe fn $name($($argument: $type),*) -> hipError_t {
                variant(unsafe { hip::$name($($argument),*) })
            }
        )*};
    }

    with_enums! {
        fn hipSetDevice(device: i32);
        fn hipMalloc(place: *mut *mut c_void, bytes: usize);
        fn hipFree(pointer: *mut c_void);
        fn hipStreamQuery(stream: hipStream_t);
        fn hipDeviceSynchronize();
        fn hipModuleLaunchKernel(
            kernel: hipFunction_t, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
            shared_bytes: u32, stream: hipStream_t, arguments: *mut *mut c_void, extra: *mut *mut c_void
        );
    }

    pub unsafe fn hipblasSscal() -> hipblasStatus_t {
        hipblasStatus_t::HIPBLAS_STATUS_INVALID_VALUE
    }

    pub unsafe fn find_symbol() -> cudaError_enum {
        cudaError_enum::CUDA_ERROR_NOT_FOUND
    }

    pub unsafe fn make_pool(bytes: usize) -> hipError_t {
        unsafe { hipMalloc(&mut null_mut(), bytes) }
    }
}
use enums::*;

#[gpu_checked(statuses(hipError_t))]
fn allocate(bytes: usize) -> Result<()> {
    unsafe { hipMalloc(&mut null_mut(), bytes) }; // @allocate
    Ok(())
}

#[test]
fn a_listed_enum_is_a_code_of_the_calls_library() {
    on_hip("", || {
        allocate(1 << 20).unwrap();
        let error = allocate(TOO_MUCH).unwrap_err();
        assert_eq!((error.library(), error.kind()), (Some(Library::Hip), ErrorKind::OutOfMemory));
        let line = place!("other_bindings.rs", "allocate");
        assert_has(whole(&error), &["hipErrorOutOfMemory", &format!("1.00 MiB  {}", line.trim_end_matches(':'))]);
    });
}

#[test]
fn it_has_the_policy_of_any_status() {
    #[gpu_checked(statuses(hipError_t), allow(hipErrorInvalidDevice))]
    fn goes_on() -> Result<hipError_t> {
        unsafe {
            hipModuleLaunchKernel(kernel(c"fill"), 1, 1, 1, 1, 1, 1, 0, null_mut(), null_mut(), null_mut());
            hipStreamQuery(null_mut());
            hipSetDevice(7);
            hipFree(8 as _);
            Ok(hipMalloc(&mut null_mut(), TOO_MUCH))
        }
    }
    on_hip("", || {
        let reports = Reports::collect();
        assert_eq!(goes_on().unwrap(), hipError_t::hipErrorOutOfMemory);
        assert_eq!(reports.take()[0].call(), "hipFree(8 as _)");
    });
}

#[test]
fn its_launches_are_suspects() {
    #[gpu_checked(statuses(hipError_t))]
    unsafe fn run(stream: hipStream_t) -> Result<()> {
        unsafe {
            hipModuleLaunchKernel(kernel(c"stray"), 1, 1, 1, 1, 1, 1, 0, stream, null_mut(), null_mut()); // @stray
            hipDeviceSynchronize();
        }
        Ok(())
    }
    on_hip("", || {
        let error = unsafe { run(hip::new_stream()) }.unwrap_err();
        assert!(error.is_fatal());
        assert_has(whole(&error), &[&place!("other_bindings.rs", "stray")]);
    });
}

#[test]
fn where_the_calls_name_shows_no_library_the_types_does() {
    #[gpu_checked(statuses(hipError_t, hipblasStatus_t, enums::cudaError_enum), on_error = report)]
    fn run() {
        unsafe {
            make_pool(TOO_MUCH);
            hipblasSscal();
            let _ = find_symbol();
        }
    }
    on_hip("", || {
        let reports = Reports::collect();
        run();
        let found: Vec<_> =
            reports.take().iter().map(|error| (error.library().unwrap(), error.code().unwrap())).collect();
        assert_eq!(found, [(Library::Hip, 2), (Library::Other, 3), (Library::Driver, 500)]);
    });
}

#[test]
fn the_explicit_checks_take_it_under_the_attribute() {
    #[gpu_checked(statuses(hipblasStatus_t, hipError_t))]
    fn run() -> [Result<()>; 5] {
        [
            gpu_check!(unsafe { hipSetDevice(0) }),
            gpu_check!(unsafe { hipSetDevice(7) }, "device {}", 7),
            gpu_check!(unsafe { hip::hipSetDevice(7) }),
            gpu_launch!(unsafe { make_pool(TOO_MUCH) }),
            gpu_check!(allocate(TOO_MUCH)),
        ]
    }
    on_hip("", || {
        assert_eq!(run().map(|outcome| outcome.err()?.code()), [None, Some(101), Some(101), Some(2), Some(2)]);
    });
}

#[test]
fn listing_an_alias_of_an_integer_or_of_cudarcs_status_changes_nothing() {
    type Code = u32;
    unsafe fn count() -> u32 {
        3
    }
    #[gpu_checked(statuses(Code, u32, CUresult), on_error = report)]
    fn run() {
        unsafe {
            count();
            hip::hipSetDevice(7);
            cuGives(INVALID);
        }
    }
    on_hip("", || {
        let reports = Reports::collect();
        run();
        let names: Vec<_> = reports.take().iter().map(|error| error.name().unwrap().to_owned()).collect();
        assert_eq!(names, ["hipErrorInvalidDevice", "CUDA_ERROR_INVALID_VALUE"]);
    });
}

#[gpu_checked(prefix(gpu = hip), allow(gpuErrorInvalidDevice))]
#[allow(non_snake_case)]
mod portable {
    use crate::common::*;
    use support::hip::{hipMalloc as cudaMalloc, hipMalloc as gpuMalloc, hipSetDevice as gpuSetDevice};

    unsafe fn gpuCount() -> u32 {
        2
    }

    pub fn allocate(bytes: usize) -> Result<()> {
        unsafe {
            gpuCount();
            gpuSetDevice(7);
            gpuMalloc(&mut null_mut(), bytes);
        }
        Ok(())
    }

    #[gpu_checked(prefix(cuda = hip))]
    pub fn with_both() -> [Result<()>; 2] {
        unsafe { [gpu_check!(cudaMalloc(&mut null_mut(), TOO_MUCH)), gpu_check!(gpuMalloc(&mut null_mut(), TOO_MUCH))] }
    }
}

#[test]
fn a_prefix_stands_for_the_librarys() {
    on_hip("", || {
        portable::allocate(3 << 20).unwrap();
        let error = portable::allocate(TOO_MUCH).unwrap_err();
        assert_eq!(error.call(), "gpuMalloc(&mut null_mut(), bytes)");
        for error in portable::with_both().map(Result::unwrap_err).into_iter().chain([error]) {
            assert_has(whole(&error), &["hipErrorOutOfMemory", "64.00 TiB", "3.00 MiB  tests/suite/other_bindings.rs"]);
        }
    });
}

#[test]
fn a_prefix_onto_the_driver_keeps_its_reasons() {
    use sys::{cuMemAlloc_v2 as drvMemAlloc, cuMemFree_v2 as drvMemFree};
    #[gpu_checked(prefix(drv = cu))]
    fn free_twice() -> Result<()> {
        let mut pointer = 0;
        unsafe {
            drvMemAlloc(&mut pointer, 64);
            drvMemFree(pointer); // @free
            gpu_check!(drvMemFree(pointer))
        }
    }
    isolated(|| {
        let _gpu = Gpu::open();
        assert_has(whole(&free_twice().unwrap_err()), &["already freed", &place!("other_bindings.rs", "free")]);
    });
}
