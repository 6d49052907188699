//! `gpu_try!`, `gpu_check!`, `gpu_expect!`, `gpu_launch!` and `unchecked!`, in each form.

use crate::fixtures::{assert_invalid, cuGives, reported, silent, stopped, Gpu, INVALID, OK, TOO_MUCH};
use gpucheck::cudarc::driver::sys::{CUresult, CUstream};
use gpucheck::cudarc::driver::{result, CudaSlice, CudaStream};
use gpucheck::{gpu_check, gpu_checked, gpu_expect, gpu_launch, gpu_try, mem, unchecked, Error, ErrorKind, Result};
use std::cell::Cell;
use std::sync::Arc;

pub fn run(gpu: &Gpu) -> Result<()> {
    argument_forms(&gpu.stream);
    kinds_of_stream(&gpu.stream);
    kinds_of_value(&gpu.stream)?;
    messages();
    ways_out();
    beside_the_attribute();
    Ok(())
}

/// Gives the same input to all four macros, once with `$status` good and once with it bad.
macro_rules! in_each_macro {
    ($status:ident => $($input:tt)+) => {
        in_each_macro!(@around [] $status => $($input)+)
    };
    (@around [$($unsafe:tt)?] $status:ident => $($input:tt)+) => {{
        let check = |$status: CUresult| -> Result<()> { $($unsafe)? { gpu_check!($($input)+) } };
        let launch = |$status: CUresult| -> Result<()> { $($unsafe)? { gpu_launch!($($input)+) } };
        let attempt = |$status: CUresult| -> Result<()> {
            $($unsafe)? { gpu_try!($($input)+) };
            Ok(())
        };
        let expect = |$status: CUresult| $($unsafe)? { gpu_expect!($($input)+) };
        check(OK).and(launch(OK)).and(attempt(OK)).unwrap();
        expect(OK);
        for outcome in [check(INVALID), launch(INVALID), attempt(INVALID), Err(stopped(|| expect(INVALID)))] {
            assert_invalid(outcome);
        }
    }};
}

/// A status with no `unsafe` and no known name.
fn gives(status: CUresult) -> CUresult {
    status
}

fn argument_forms(stream: &Arc<CudaStream>) {
    let layer = 3;
    in_each_macro!(status => gives(status));
    in_each_macro!(status => unsafe { cuGives(status) });
    in_each_macro!(status => unsafe { cuGives(status) },);
    in_each_macro!(status => unsafe { cuGives(status) }.result());
    in_each_macro!(status => unsafe { cuGives(status).result() });
    in_each_macro!(status => unsafe { cuGives(status) }, "plain");
    in_each_macro!(status => unsafe { cuGives(status) }, "layer {layer}",);
    in_each_macro!(status => unsafe { cuGives(status) }, "layer {} of {total}", layer, total = 4);
    in_each_macro!(status => unsafe { cuGives(status) }, stream = stream);
    in_each_macro!(status => unsafe { cuGives(status) }, stream = stream,);
    in_each_macro!(status => unsafe { cuGives(status) }, stream = stream, "layer {}", layer);
    in_each_macro!(status => unsafe { cuGives(status) }, "layer {}", layer, stream = stream,);
    in_each_macro!(@around [unsafe] status => cuGives(status));
    in_each_macro!(@around [unsafe] status => cuGives(status), "layer {layer}", stream = stream.cu_stream());
}

fn kinds_of_stream(shared: &Arc<CudaStream>) {
    // With `unsafe` and without: a raw handle builds either way.
    macro_rules! each_stream {
        ($($stream:expr),+ $(,)?) => {$(
            gpu_check!(unsafe { cuGives(OK) }, stream = $stream).unwrap();
            assert_invalid(gpu_launch!(gives(INVALID), stream = $stream));
        )+};
    }
    let (borrowed, raw): (&CudaStream, CUstream) = (shared, shared.cu_stream());

    each_stream!(*borrowed, borrowed, shared, shared.clone());
    each_stream!(shared.context().default_stream(), shared.context().per_thread_stream());
    each_stream!(raw, CUstream::default(), raw.cast::<std::ffi::c_void>());
    #[cfg(feature = "runtime-is-on")]
    each_stream!(raw as gpucheck::cudarc::runtime::sys::cudaStream_t);
    #[cfg(feature = "cublas")]
    each_stream!(raw as gpucheck::cudarc::cublas::sys::cudaStream_t);
    #[cfg(feature = "cublaslt")]
    each_stream!(raw as gpucheck::cudarc::cublaslt::sys::cudaStream_t);
    #[cfg(feature = "nccl")]
    each_stream!(raw as gpucheck::cudarc::nccl::sys::cudaStream_t);

    in_each_macro!(status => gives(status), stream = raw);
}

fn kinds_of_value(stream: &Arc<CudaStream>) -> Result<()> {
    // cudarc's `result` layer, with one macro inside another.
    gpu_expect!(unsafe { result::free_sync(gpu_try!(result::malloc_sync(64))) });

    // Its safe layer.
    let buffers: [CudaSlice<u8>; 3] =
        [gpu_try!(stream.alloc_zeros(7)), gpu_check!(stream.alloc_zeros(7))?, gpu_expect!(stream.alloc_zeros(7))];
    assert!(buffers.iter().all(|buffer| buffer.len() == 7));
    assert_eq!(gpu_check!(stream.alloc_zeros::<u8>(TOO_MUCH)).unwrap_err().kind(), ErrorKind::OutOfMemory);

    // gpucheck's own `Result`, whose error keeps its first location.
    assert_eq!(gpu_try!(mem::to_host(stream, &buffers[0])), [0; 7]);
    let first = gpu_check!(INVALID).unwrap_err();
    let again = gpu_check!(Err::<u8, Error>(first.clone()), "again").unwrap_err();
    assert_eq!(again.location(), first.location());
    Ok(())
}

fn messages() {
    let formatted = Cell::new(0);
    let count = || -> u32 { formatted.replace(formatted.get() + 1) };
    gpu_check!(OK, "{}", count()).unwrap();
    assert_eq!(formatted.get(), 0, "a message is formatted only on failure");
    assert_invalid(gpu_check!(INVALID, "{}", count()));
    assert_eq!(formatted.get(), 1);
}

fn ways_out() {
    fn boxed() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        gpucheck::gpu_try!(INVALID);
        Ok(())
    }
    assert!(boxed().unwrap_err().is::<Error>());

    // A second panic would abort, so `gpu_expect!` reports.
    struct Guard;
    impl Drop for Guard {
        fn drop(&mut self) {
            gpu_expect!(INVALID);
        }
    }
    let unwinds = || {
        let _guard = Guard;
        gpu_expect!(INVALID);
    };
    reported(1, || stopped(unwinds));
}

fn beside_the_attribute() {
    #[gpu_checked(on_error = report)]
    fn checked_once() -> Result<()> {
        gpu_try!(unsafe { cuGives(INVALID) });
        Ok(())
    }
    assert_invalid(silent(checked_once));

    #[gpu_checked]
    fn exempt() -> Result<CUresult> {
        unchecked!(unsafe { cuGives(INVALID) });
        unsafe { gpucheck::unchecked!(cuGives(INVALID),) };
        Ok(unchecked!(unsafe { cuGives(INVALID) }))
    }
    assert_eq!(silent(exempt).unwrap(), INVALID);
    assert_eq!(unchecked!(gives(INVALID)), INVALID);
}
