//! What the attribute does with a failure, row by row of its two tables. `faults` and `runtime` have the rest.

// Dropping a `Result` is one of the forms.
#![allow(unused_must_use)]

use crate::fixtures::{assert_invalid, cuGives, panics, reported, silent, stopped, Gpu};
use crate::fixtures::{INVALID, NOT_READY, OK, TOO_MUCH};
use gpucheck::cudarc::driver::sys::{self, CUdeviceptr, CUresult};
use gpucheck::cudarc::driver::{result, CudaStream, DriverError};
use gpucheck::{gpu_checked, last_error, mem, Error, ErrorKind, Result};
use std::sync::Arc;

pub fn run(gpu: &Gpu) -> Result<()> {
    dropped();
    released()?;
    tried(&gpu.stream);
    adapted(&gpu.stream);
    discarded(&gpu.stream);
    handled(&gpu.stream);
    by_return_type();
    in_destructors();
    own_functions();
    Ok(())
}

/// An error with only `From<gpucheck::Error>`.
#[derive(Debug)]
struct OnlyReport(Error);

impl From<Error> for OnlyReport {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

/// An error with only `From<DriverError>`.
#[derive(Debug, PartialEq)]
struct OnlyDriver(DriverError);

impl From<DriverError> for OnlyDriver {
    fn from(error: DriverError) -> Self {
        Self(error)
    }
}

/// An error with both, which says which was used.
#[derive(Debug, PartialEq)]
enum Either {
    Report,
    Driver,
}

impl From<Error> for Either {
    fn from(_: Error) -> Self {
        Self::Report
    }
}

impl From<DriverError> for Either {
    fn from(_: DriverError) -> Self {
        Self::Driver
    }
}

// rustfmt would take the semicolon after the loop, which is what drops its value.
#[rustfmt::skip]
fn dropped() {
    #[gpu_checked]
    unsafe fn drops(form: u8, status: CUresult) -> Result<()> {
        match form {
            0 => {
                cuGives(status);
            }
            1 => {
                cuGives(status).result();
            }
            2 => {
                unsafe { cuGives(status) };
            }
            3 => {
                if status == OK { OK } else { cuGives(status) };
            }
            4 => {
                match status {
                    OK => OK,
                    _ => cuGives(status),
                };
            }
            _ => {
                let mut turns = 0;
                loop {
                    turns += 1;
                    if turns == 2 {
                        break cuGives(status);
                    }
                };
            }
        }
        Ok(())
    }
    for form in 0..6 {
        silent(|| unsafe { drops(form, OK).and(drops(form, NOT_READY)) }).unwrap();
        assert_eq!(silent(|| unsafe { drops(form, INVALID) }).unwrap_err().call(), "cuGives(status)");
    }
}

fn released() -> Result<()> {
    #[gpu_checked]
    unsafe fn clean_up(pointer: CUdeviceptr) -> Result<()> {
        // The first two are not the start of an allocation.
        sys::cuMemFree_v2(pointer + 8);
        result::free_sync(pointer + 8);
        sys::cuMemFree_v2(pointer);
        Ok(())
    }
    let pointer = mem::raw::malloc(64)?;
    reported(2, || unsafe { clean_up(pointer) })
}

fn tried(stream: &Arc<CudaStream>) {
    // Without the attribute, these three would not compile.
    #[gpu_checked]
    fn raw_layer() -> Result<(), OnlyReport> {
        unsafe { sys::cuMemAlloc_v2(&mut 0, TOO_MUCH) }.result()?;
        Ok(())
    }
    #[gpu_checked]
    fn result_layer() -> Result<(), OnlyReport> {
        unsafe { result::malloc_sync(TOO_MUCH) }?;
        Ok(())
    }
    #[gpu_checked]
    fn safe_layer(stream: &Arc<CudaStream>) -> Result<(), OnlyReport> {
        stream.synchronize()?;
        stream.alloc_zeros::<u8>(TOO_MUCH)?;
        Ok(())
    }
    for outcome in silent(|| [raw_layer(), result_layer(), safe_layer(stream)]) {
        let OnlyReport(error) = outcome.unwrap_err();
        assert_eq!((error.kind(), error.location().file()), (ErrorKind::OutOfMemory, file!()));
    }

    #[gpu_checked]
    fn either() -> Result<(), Either> {
        unsafe { cuGives(INVALID) }.result()?;
        Ok(())
    }
    assert_eq!(silent(either), Err(Either::Report));

    #[gpu_checked]
    fn boxed() -> Result<(), Box<dyn std::error::Error>> {
        unsafe { cuGives(INVALID) }.result()?;
        Ok(())
    }
    assert!(silent(boxed).unwrap_err().is::<Error>());

    #[gpu_checked]
    fn unchanged() -> Result<(), OnlyDriver> {
        unsafe { cuGives(INVALID).result()? };
        Ok(())
    }
    assert_eq!(reported(1, unchanged), Err(OnlyDriver(DriverError(INVALID))));
}

fn adapted(stream: &Arc<CudaStream>) {
    trait Wrap<T> {
        fn w(self) -> Result<T, &'static str>;
    }
    impl<T> Wrap<T> for Result<T, DriverError> {
        fn w(self) -> Result<T, &'static str> {
            self.map_err(|_| "wrapped")
        }
    }
    #[gpu_checked]
    fn adapts(form: u8, stream: &Arc<CudaStream>) -> Result<(), &'static str> {
        match form {
            0 => unsafe { cuGives(INVALID) }.result().map_err(|_| "mapped")?,
            1 => drop(stream.alloc_zeros::<u8>(TOO_MUCH).w()?),
            2 => drop(stream.alloc_zeros::<u8>(TOO_MUCH).unwrap()),
            _ => unsafe { cuGives(INVALID) }.result().expect("it fails"),
        }
        Ok(())
    }
    assert_eq!(reported(1, || adapts(0, stream)), Err("mapped"));
    assert_eq!(reported(1, || adapts(1, stream)), Err("wrapped"));
    assert!(reported(1, || panics(|| adapts(2, stream))));
    assert!(reported(1, || panics(|| adapts(3, stream))));
}

fn discarded(stream: &Arc<CudaStream>) {
    #[gpu_checked]
    fn discards(stream: &Arc<CudaStream>) -> Result<()> {
        let _ = unsafe { cuGives(INVALID) };
        unsafe { cuGives(INVALID) }.result().ok();
        drop(stream.alloc_zeros::<u8>(TOO_MUCH));
        Ok(())
    }
    reported(3, || discards(stream)).unwrap();
}

fn handled(stream: &Arc<CudaStream>) {
    #[gpu_checked]
    unsafe fn handles(stream: &Arc<CudaStream>) -> Result<CUresult> {
        let stored = stream.alloc_zeros::<u8>(TOO_MUCH);
        assert!(stored.is_err());
        assert_eq!(last_error().unwrap().call(), "stream.alloc_zeros::<u8>(TOO_MUCH)");
        assert!(matches!(cuGives(INVALID), INVALID));
        assert!(cuGives(INVALID) != OK);
        assert_eq!(std::convert::identity(cuGives(INVALID)), INVALID);
        Ok(cuGives(INVALID))
    }
    assert_eq!(silent(|| unsafe { handles(stream) }).unwrap(), INVALID);
    assert_eq!(last_error().unwrap().call(), "cuGives(INVALID)");
}

fn by_return_type() {
    #[gpu_checked]
    mod drops {
        use crate::fixtures::{cuGives, INVALID};
        use gpucheck::cudarc::driver::DriverError;
        use gpucheck::{Error, Result};

        pub fn with_report<E: From<Error>>() -> Result<(), E> {
            unsafe { cuGives(INVALID) };
            Ok(())
        }

        pub fn with_driver_error<E: From<DriverError>>() -> Result<(), E> {
            unsafe { cuGives(INVALID) };
            Ok(())
        }

        pub fn with_either() -> Result<(), super::Either> {
            unsafe { cuGives(INVALID) };
            Ok(())
        }

        pub fn with_string() -> Result<(), String> {
            unsafe { cuGives(INVALID) };
            Ok(())
        }

        pub fn with_opaque_error() -> Result<(), impl std::error::Error> {
            unsafe { cuGives(INVALID) };
            Ok::<(), std::fmt::Error>(())
        }

        pub fn with_no_result() {
            unsafe { cuGives(INVALID) };
        }

        pub fn in_a_closure() -> Result<()> {
            let closure = || {
                unsafe { cuGives(INVALID) };
            };
            closure();
            Ok(())
        }
    }
    assert_invalid(silent(drops::with_report::<OnlyReport>).map_err(|OnlyReport(error)| error));
    assert_eq!(silent(drops::with_either), Err(Either::Report));
    assert_eq!(reported(1, drops::with_driver_error), Err(OnlyDriver(DriverError(INVALID))));
    assert_eq!(reported(1, drops::with_driver_error), Err(DriverError(INVALID)));
    for error in [
        stopped(drops::with_string),
        stopped(drops::with_opaque_error),
        stopped(drops::with_no_result),
        stopped(drops::in_a_closure),
    ] {
        assert_eq!(error.call(), "cuGives(INVALID)");
    }
}

fn in_destructors() {
    struct OnImpl;
    #[gpu_checked]
    impl Drop for OnImpl {
        fn drop(&mut self) {
            unsafe { cuGives(INVALID) };
            unsafe { cuGives(INVALID) };
        }
    }
    reported(2, || drop(OnImpl));

    struct OnMethod;
    impl Drop for OnMethod {
        #[gpu_checked]
        fn drop(&mut self) {
            unsafe { cuGives(INVALID) };
        }
    }
    reported(1, || drop(OnMethod));

    // The same function stops the first time, and reports the second, while the thread is unwinding.
    #[gpu_checked]
    fn cannot_return() {
        unsafe { cuGives(INVALID) };
    }
    struct Guard;
    impl Drop for Guard {
        fn drop(&mut self) {
            cannot_return();
        }
    }
    let unwinds = || {
        let _guard = Guard;
        cannot_return();
    };
    reported(1, || stopped(unwinds));
}

/// Calls that have no known name, in an unsafe context, and known names that are no GPU calls.
fn own_functions() {
    use crate::fixtures::cuGives as renamed;

    unsafe fn free_buffer(status: CUresult) -> CUresult {
        status
    }
    unsafe fn launch_x(status: CUresult) -> CUresult {
        status
    }
    unsafe fn prepare(status: CUresult) -> Result<(), DriverError> {
        status.result()
    }
    #[gpu_checked]
    unsafe fn calls(form: u8, pointer: unsafe fn(CUresult) -> CUresult) -> Result<()> {
        match form {
            0 => {
                launch_x(INVALID);
            }
            1 => {
                renamed(INVALID);
            }
            2 => {
                pointer(INVALID);
            }
            3 => prepare(INVALID)?,
            _ => {
                free_buffer(INVALID);
                let _ = launch_x(INVALID);
            }
        }
        Ok(())
    }
    for form in 0..4 {
        assert!(!silent(|| unsafe { calls(form, cuGives) }).unwrap_err().call().is_empty());
    }
    reported(2, || unsafe { calls(4, cuGives) }).unwrap();

    struct Rocket;
    impl Rocket {
        fn launch(&self, stage: u8) -> Result<u8, String> {
            Err(format!("stage {stage}"))
        }
        fn alloc_zeros(&self, len: usize) -> Vec<u8> {
            vec![0; len]
        }
    }
    #[gpu_checked]
    fn flies(rocket: &Rocket) -> Result<u8, String> {
        rocket.launch(1);
        rocket.alloc_zeros(2);
        Ok(rocket.launch(2)? + 1)
    }
    assert_eq!(silent(|| flies(&Rocket)), Err("stage 2".into()));
}
