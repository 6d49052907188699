//! Device memory: the allocating helpers, `fill`, `raw`, and the picture of who holds what.

use crate::fixtures::{Gpu, TOO_MUCH};
use gpucheck::cudarc::driver::sys::{self, CUdeviceptr};
use gpucheck::cudarc::driver::{
    CudaSlice, CudaStream, DevicePtr, DevicePtrMut, DeviceRepr, HostSlice, ValidAsZeroBits,
};
use gpucheck::mem::{self, Holder, Usage};
use gpucheck::{gpu_checked, ErrorKind, Location, Result};
use std::sync::Arc;

pub fn run(gpu: &Gpu) -> Result<()> {
    for len in [0, 1, 1000] {
        round_trips(&gpu.stream, len)?;
    }
    refusals(&gpu.stream);
    raw()?;
    checked_holders(&gpu.stream)?;
    picture(&gpu.stream)
}

// These have exactly the helpers' bounds, so they stop compiling if one is added.

unsafe fn alloc<T: DeviceRepr>(stream: &Arc<CudaStream>, len: usize) -> Result<CudaSlice<T>> {
    mem::alloc::<T>(stream, len)
}

fn alloc_zeros<T: DeviceRepr + ValidAsZeroBits>(stream: &Arc<CudaStream>, len: usize) -> Result<CudaSlice<T>> {
    mem::alloc_zeros::<T>(stream, len)
}

fn to_device<T: DeviceRepr>(stream: &Arc<CudaStream>, data: &(impl HostSlice<T> + ?Sized)) -> Result<CudaSlice<T>> {
    mem::to_device::<T>(stream, data)
}

fn to_host<T: DeviceRepr>(stream: &Arc<CudaStream>, buffer: &impl DevicePtr<T>) -> Result<Vec<T>> {
    mem::to_host::<T>(stream, buffer)
}

fn fill<T: DeviceRepr + Copy>(stream: &Arc<CudaStream>, buffer: &mut impl DevicePtrMut<T>, value: T) -> Result<()> {
    mem::fill::<T>(stream, buffer, value)
}

/// A size that no memset has.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Point(f32, f32, f32);

unsafe impl DeviceRepr for Point {}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Nothing;

unsafe impl DeviceRepr for Nothing {}

fn round_trips(stream: &Arc<CudaStream>, len: usize) -> Result<()> {
    assert_eq!(to_host(stream, &alloc_zeros::<u64>(stream, len)?)?, vec![0; len]);

    let data: Vec<usize> = (0..len).collect();
    assert_eq!(to_host(stream, &to_device(stream, &data)?)?, data);
    assert_eq!(to_host(stream, &to_device(stream, &data[..])?.slice(len / 2..))?, data[len / 2..]);

    fn filled<T: DeviceRepr + Copy + PartialEq>(stream: &Arc<CudaStream>, len: usize, value: T) -> Result<()> {
        let mut buffer = unsafe { alloc(stream, len) }?;
        fill(stream, &mut buffer, value)?;
        assert!(to_host(stream, &buffer)? == vec![value; len]);
        Ok(())
    }
    filled(stream, len, 7u8)?;
    filled(stream, len, -7i16)?;
    filled(stream, len, 1.5f32)?;
    filled(stream, len, 1.5f64)?;
    filled(stream, len, Point(1.0, 2.0, 3.0))?;
    filled(stream, len, Nothing)
}

fn refusals(stream: &Arc<CudaStream>) {
    let (error, line) = (mem::alloc_zeros::<u8>(stream, TOO_MUCH).unwrap_err(), line!());
    assert_eq!((error.kind(), error.device(), error.function()), (ErrorKind::OutOfMemory, Some(0), None));
    assert_eq!((error.location().file(), error.location().line()), (file!(), line));
    assert!(error.call().ends_with("alloc_zeros"));

    let error = mem::alloc_zeros::<u64>(stream, usize::MAX / 4).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::SizeOverflow);
    assert_eq!((error.code(), error.name(), error.library(), error.driver_error()), (None, None, None, None));
}

fn raw() -> Result<()> {
    let malloc: fn(usize) -> Result<CUdeviceptr> = mem::raw::malloc;
    let free: unsafe fn(CUdeviceptr) -> Result<()> = mem::raw::free;
    let (null, pointer) = (malloc(0)?, malloc(64)?);
    assert!(null == 0 && pointer != 0);
    unsafe {
        assert!(free(pointer + 8).is_err());
        free(pointer)?;
        free(null)?;
    }
    assert_eq!(malloc(TOO_MUCH).unwrap_err().kind(), ErrorKind::OutOfMemory);

    let usage: fn() -> Result<Usage> = mem::raw::usage;
    let ensure_available: fn(usize) -> Result<()> = mem::raw::ensure_available;
    assert!(usage()?.free() > 0);
    ensure_available(1)?;
    assert_eq!(ensure_available(TOO_MUCH).unwrap_err().kind(), ErrorKind::OutOfMemory);

    // A thread that has no context gets device 0.
    std::thread::spawn(move || unsafe { free(malloc(64)?) }).join().unwrap()
}

/// Every checked allocation is a holder, and one in a `#[track_caller]` function is so for each caller.
#[gpu_checked]
fn checked_holders(stream: &Arc<CudaStream>) -> Result<()> {
    #[track_caller]
    fn zeros(stream: &Arc<CudaStream>, len: usize) -> Result<CudaSlice<u8>> {
        Ok(stream.alloc_zeros(len)?)
    }
    let (mut pointer, raw_line) = (0, line!() + 1);
    unsafe { sys::cuMemAlloc_v2(&mut pointer, 3000) };
    let (_first, first_line) = (zeros(stream, 2000)?, line!());
    let (_second, second_line) = (zeros(stream, 1000)?, line!());

    let usage = mem::usage(stream)?;
    let lines_of = |bytes: usize| -> (u32, Option<u32>) {
        let holder = usage.holders().iter().find(|holder| holder.bytes() == bytes).unwrap();
        (holder.location().line(), holder.caller().map(|caller: Location| caller.line()))
    };
    assert_eq!(lines_of(3000), (raw_line, None));
    assert_eq!([lines_of(2000).1, lines_of(1000).1], [Some(first_line), Some(second_line)]);
    unsafe { sys::cuMemFree_v2(pointer) };
    Ok(())
}

fn picture(stream: &Arc<CudaStream>) -> Result<()> {
    const MIB: usize = 1 << 20;
    let (buffers, line) = ([MIB; 2].map(|bytes| mem::alloc_zeros::<u8>(stream, bytes).unwrap()), line!());
    let is_this_line = |holder: &Holder| -> bool {
        let location: Location = holder.location();
        (location.file(), location.line()) == (file!(), line)
    };

    let usage: Usage = mem::usage(stream)?;
    let holders: &[Holder] = usage.holders();
    assert!(is_this_line(&holders[0]), "the largest comes first");
    assert_eq!((holders[0].bytes(), holders[0].count()), (2 * MIB, 2usize));

    let [free, idle, available, unaccounted, total]: [usize; 5] =
        [usage.free(), usage.idle_in_pool(), usage.available(), usage.unaccounted(), usage.total()];
    assert_eq!(available, free + idle);
    assert!(free < total && unaccounted < total);
    assert!(!usage.to_string().is_empty());

    mem::ensure_available(stream, MIB)?;
    assert_eq!(mem::ensure_available(stream, TOO_MUCH).unwrap_err().kind(), ErrorKind::OutOfMemory);

    drop(buffers);
    stream.synchronize()?;
    assert!(!mem::usage(stream)?.holders().iter().any(is_this_line));
    Ok(())
}
