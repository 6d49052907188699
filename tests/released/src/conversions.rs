//! A library's own error type, which takes the report in its conversion and gives it back through `Error::find`.

use crate::fixtures::{reported, silent, Gpu, TOO_MUCH};
use anyhow::Context;
use gpucheck::cudarc::driver::{CudaSlice, CudaStream, DriverError};
use gpucheck::{gpu_check, gpu_checked, Error, ErrorKind};
use std::sync::Arc;

#[derive(Debug, thiserror::Error)]
enum Own {
    #[error("the GPU failed")]
    Cuda(#[source] Error),
}

impl From<DriverError> for Own {
    fn from(error: DriverError) -> Self {
        Self::Cuda(Error::from(error))
    }
}

trait Wrap<T> {
    fn w(self) -> Result<T, Own>;
}

impl<T> Wrap<T> for Result<T, DriverError> {
    fn w(self) -> Result<T, Own> {
        self.map_err(Own::from)
    }
}

fn check<T>(outcome: Result<T, DriverError>) -> Result<T, Own> {
    outcome.map_err(Own::from)
}

const CALL: &str = "stream.alloc_zeros(TOO_MUCH)";

pub fn run(gpu: &Gpu) {
    taken(&gpu.stream);
    fresh(&gpu.stream);
    found(&gpu.stream);
}

fn taken(stream: &Arc<CudaStream>) {
    #[gpu_checked]
    #[track_caller]
    fn zeros(form: u8, stream: &Arc<CudaStream>) -> Result<CudaSlice<u8>, Own> {
        match form {
            0 => Ok(stream.alloc_zeros(TOO_MUCH)?),
            1 => Ok(stream.alloc_zeros(TOO_MUCH).map_err(Own::from)?),
            2 => Ok(stream.alloc_zeros(TOO_MUCH).w()?),
            3 => Ok(check(stream.alloc_zeros(TOO_MUCH))?),
            4 => Ok(stream.alloc_zeros(TOO_MUCH).map(std::convert::identity).w()?),
            _ => stream.alloc_zeros(TOO_MUCH).map_err(Own::from),
        }
    }
    for form in 0..6 {
        let (Own::Cuda(error), line) = silent(|| (zeros(form, stream).unwrap_err(), line!()));
        assert_eq!((error.call(), error.kind()), (CALL, ErrorKind::OutOfMemory), "form {form}");
        assert_eq!(error.caller().map(|caller| caller.line()), Some(line));
    }
}

/// A stored error gets a report of its own. A conversion that takes none is reported only before `?`.
fn fresh(stream: &Arc<CudaStream>) {
    #[gpu_checked]
    fn stored(stream: &Arc<CudaStream>) -> Result<CudaSlice<u8>, Own> {
        let outcome = stream.alloc_zeros(TOO_MUCH);
        outcome.w()
    }
    let Own::Cuda(error) = silent(|| stored(stream)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfMemory);

    #[gpu_checked]
    fn not_taken(is_tail: bool, stream: &Arc<CudaStream>) -> Result<CudaSlice<u8>, ()> {
        match is_tail {
            true => stream.alloc_zeros(TOO_MUCH).map_err(drop),
            false => Ok(stream.alloc_zeros(TOO_MUCH).map_err(drop)?),
        }
    }
    silent(|| not_taken(true, stream)).unwrap_err();
    reported(1, || not_taken(false, stream)).unwrap_err();
}

fn found(stream: &Arc<CudaStream>) {
    #[gpu_checked]
    fn zeros(form: u8, stream: &Arc<CudaStream>) -> anyhow::Result<CudaSlice<u8>> {
        Ok(match form {
            0 => stream.alloc_zeros(TOO_MUCH)?,
            1 => stream.alloc_zeros(TOO_MUCH).w().context("in a variant")?,
            _ => gpu_check!(stream.alloc_zeros(TOO_MUCH)).context("in a context")?,
        })
    }
    for form in 0..3 {
        let error = silent(|| zeros(form, stream)).unwrap_err();
        let report: Option<&Error> = Error::find(error.as_ref());
        assert_eq!(report.unwrap().call(), CALL);
        assert!(report.unwrap().driver_error().is_some());
    }

    let error = gpu_check!(stream.alloc_zeros::<u8>(TOO_MUCH)).unwrap_err();
    assert!(Error::find(&Box::new(error.clone())).is_some() && Error::find(&Arc::new(error.clone())).is_some());
    assert!(Error::find(&std::io::Error::other(error)).is_some());
    assert!(Error::find(&std::fmt::Error).is_none());
}
