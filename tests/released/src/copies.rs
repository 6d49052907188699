//! `mem::copy`, between every pair of buffers that `CopyInto` takes.

use crate::fixtures::Gpu;
use gpucheck::cudarc::driver::{CudaSlice, CudaStream, DeviceRepr};
use gpucheck::mem::{self, CopyInto};
use gpucheck::{ErrorKind, Result};
use std::sync::Arc;

const LEN: usize = 3;

pub fn run(gpu: &Gpu) -> Result<()> {
    every_pair(gpu)?;
    lengths(&gpu.stream)
}

fn copy<From: CopyInto<To> + ?Sized, To: ?Sized>(stream: &Arc<CudaStream>, from: &From, to: &mut To) -> Result<()> {
    mem::copy::<From, To>(stream, from, to)
}

fn every_pair(gpu: &Gpu) -> Result<()> {
    let stream = &gpu.stream;
    let on_device = || -> Result<CudaSlice<u32>> { mem::alloc_zeros(stream, LEN) };

    // Each source is loaded through a `CudaSlice`, and each destination is read through one. The values
    // differ for each pair, so that a copy which does nothing is noticed.
    let mut serial = 0;
    macro_rules! each_pair {
        ([$($from:expr),+] into $destinations:tt) => { $(each_pair!(@one $from, $destinations);)+ };
        (@one $from:expr, [$($to:expr),+]) => {$({
            serial += 1;
            let values = [serial, serial + 1, serial + 2];
            let (from, to, mut seen) = (&mut $from, &mut $to, on_device()?);
            copy(stream, &mem::to_device(stream, &values)?, from)?;
            copy(stream, from, to)?;
            copy(stream, to, &mut seen)?;
            assert_eq!(mem::to_host(stream, &seen)?, values, "{} into {}", stringify!($from), stringify!($to));
        })+};
    }

    let (mut array, mut vec, mut backing) = ([0u32; LEN], vec![0u32; LEN], [0u32; LEN]);
    let mut pinned = mem::pinned::<u32>(stream, LEN)?;
    let mut cudarc_pinned = unsafe { gpu.context.alloc_pinned::<u32>(LEN) }?;

    // Two of each on the device, since a kind is copied into its own too.
    let (mut slice, mut other_slice) = (on_device()?, on_device()?);
    let (mut viewed, mut other_viewed) = (on_device()?, on_device()?);
    let (mut view, mut other_view) = (viewed.as_view_mut(), other_viewed.as_view_mut());
    let (mut managed, mut other_managed) = (mem::managed::<u32>(stream, LEN)?, mem::managed::<u32>(stream, LEN)?);
    let mut unified = unsafe { gpu.context.alloc_unified::<u32>(LEN, true) }?;
    let mut other_unified = unsafe { gpu.context.alloc_unified::<u32>(LEN, true) }?;

    each_pair!([backing[..], array, vec, pinned, cudarc_pinned] into [slice, view, managed, unified]);
    each_pair!([slice, view, managed, unified] into [backing[..], array, vec, pinned, cudarc_pinned]);
    each_pair!([slice, view, managed, unified] into [other_slice, other_view, other_managed, other_unified]);

    // A `CudaView` can only be a source.
    let source = mem::to_device(stream, &[0u32, 7, 8, 9])?;
    macro_rules! from_a_view {
        ($($to:expr),+) => {$(
            let mut seen = on_device()?;
            copy(stream, &source.slice(1..), &mut $to)?;
            copy(stream, &$to, &mut seen)?;
            assert_eq!(mem::to_host(stream, &seen)?, [7, 8, 9], "into {}", stringify!($to));
        )+};
    }
    from_a_view!(backing[..], array, vec, pinned, cudarc_pinned, slice, view, managed, unified);
    Ok(())
}

/// Generic code needs no bound but `DeviceRepr` to name a pair.
fn there_and_back<T: DeviceRepr>(
    stream: &Arc<CudaStream>,
    from: &[T],
    via: &mut CudaSlice<T>,
    to: &mut [T],
) -> Result<()> {
    mem::copy(stream, from, via)?;
    mem::copy(stream, via, to)
}

fn lengths(stream: &Arc<CudaStream>) -> Result<()> {
    let (mut buffer, mut back) = (mem::alloc_zeros::<u32>(stream, 2)?, [0; 2]);
    there_and_back(stream, &[1, 2], &mut buffer, &mut back)?;
    assert_eq!(back, [1, 2], "a copy into a slice waits");

    let (error, line) = (mem::copy(stream, &[9u32], &mut buffer).unwrap_err(), line!());
    assert_eq!((error.kind(), error.location().line()), (ErrorKind::LengthMismatch, line));
    assert_eq!(mem::to_host(stream, &buffer)?, [1, 2], "nothing is written");

    there_and_back::<u32>(stream, &[], &mut mem::alloc_zeros(stream, 0)?, &mut [])
}
