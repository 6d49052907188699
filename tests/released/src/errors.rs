//! `Error`, `ErrorKind`, `Location` and `last_error`.

use crate::fixtures::{assert_invalid, Gpu, INVALID, NOT_READY, OK, TOO_MUCH};
use gpucheck::cudarc::driver::sys::{self, CUresult};
use gpucheck::cudarc::driver::DriverError;
use gpucheck::{gpu_check, last_error, Error, ErrorKind, Library, Location, Result};
use std::collections::HashSet;
use std::error::Error as _;

pub fn run(gpu: &Gpu) {
    accessors(gpu);
    kinds();
    conversion();
    history();
}

fn accessors(gpu: &Gpu) {
    let mut p = 0;
    let (outcome, line) = (gpu_check!(unsafe { sys::cuMemAlloc_v2(&mut p, TOO_MUCH) }), line!());
    let error: Error = outcome.unwrap_err();

    assert_eq!(error.kind(), ErrorKind::OutOfMemory);
    assert!(!error.is_fatal() && !error.is_not_ready());
    assert_eq!(error.code(), Some(2i32));
    assert_eq!(error.name(), Some("CUDA_ERROR_OUT_OF_MEMORY"));
    assert_eq!(error.library(), Some(Library::Driver));
    assert_eq!(error.device(), Some(0usize));
    assert_eq!(error.device_name(), Some(gpu.context.name().unwrap().as_str()));
    assert_eq!(error.function(), Some("released::errors::accessors"));
    assert!(error.caller().is_none() && error.suspects().is_empty() && error.culprit().is_none());
    let call: &str = error.call();
    assert_eq!(call, "sys::cuMemAlloc_v2(&mut p, TOO_MUCH)");

    let location: Location = error.location();
    let (file, column): (&'static str, u32) = (location.file(), location.column());
    assert_eq!((file, location.line()), (file!(), line));
    assert!(column >= 1);
    assert_eq!(location.to_string(), format!("{file}:{line}:{column}"));
    assert!(location < gpu_check!(INVALID).unwrap_err().location());

    let original = DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY);
    assert_eq!(error.driver_error(), Some(original));
    assert_eq!(error.source().and_then(|source| source.downcast_ref()), Some(&original));

    assert_eq!(error.to_string().lines().count(), 1);
    assert!(!format!("{error:?}").is_empty());
}

fn kinds() {
    use ErrorKind::*;
    let all = [
        OutOfMemory,
        Fault,
        NotReady,
        SizeOverflow,
        LengthMismatch,
        NoDriver,
        NoDevice,
        Other,
        Stalled,
        KernelArguments,
    ];
    assert_eq!(HashSet::from(all).len(), all.len());

    let kind_of = |status: CUresult| -> ErrorKind { gpu_check!(status).unwrap_err().kind() };
    assert_eq!(kind_of(CUresult::CUDA_ERROR_STUB_LIBRARY), NoDriver);
    assert_eq!(kind_of(CUresult::CUDA_ERROR_NO_DEVICE), NoDevice);
    assert_eq!(kind_of(NOT_READY), NotReady);
    assert_eq!(kind_of(INVALID), Other);
    assert!(gpu_check!(NOT_READY).unwrap_err().is_not_ready());
}

fn conversion() {
    let (error, line) = (Error::from(DriverError(INVALID)), line!());
    assert_eq!((error.location().file(), error.location().line()), (file!(), line));
    assert_eq!((error.call(), error.function()), ("", None));
    assert_eq!(error.driver_error(), Some(DriverError(INVALID)));

    fn without_the_attribute() -> Result<()> {
        Ok(INVALID.result()?)
    }
    assert_invalid(without_the_attribute());
}

fn history() {
    let latest = || -> Option<Location> { last_error().map(|error: Error| error.location()) };
    let failed = gpu_check!(INVALID).unwrap_err().location();
    assert_eq!(latest(), Some(failed));

    // Neither asking nor a later success clears it, and each thread has its own.
    gpu_check!(OK).unwrap();
    assert_eq!(latest(), Some(failed));
    assert_eq!(std::thread::spawn(latest).join().unwrap(), None);
}
