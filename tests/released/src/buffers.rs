//! `Pinned` and `Managed`, which go wherever a `CudaSlice` goes.

use crate::fixtures::{panics, Gpu};
use gpucheck::cudarc::driver::{CudaStream, CudaView, CudaViewMut, DeviceRepr, PushKernelArg, ValidAsZeroBits};
use gpucheck::cudarc::driver::{DevicePtr, DevicePtrMut, DeviceSlice, HostSlice};
use gpucheck::mem::{self, Managed, Pinned};
use gpucheck::{gpu_checked, launch, ErrorKind, Result};
use std::ops::Range;
use std::sync::Arc;

/// The two types have the same surface and share no trait for it, so each gets a copy of this module.
macro_rules! checks_of {
    ($buffer:ident from $make:ident) => {
        mod $make {
            use super::*;

            pub fn run(gpu: &Gpu) -> Result<()> {
                for len in [0, 1000] {
                    through_a_kernel(gpu, len)?;
                }
                through_cudarc(&gpu.stream)?;
                assert_eq!(make::<u64>(&gpu.stream, usize::MAX / 4).unwrap_err().kind(), ErrorKind::SizeOverflow);
                Ok(())
            }

            fn make<T: DeviceRepr + ValidAsZeroBits>(stream: &Arc<CudaStream>, len: usize) -> Result<$buffer<T>> {
                mem::$make::<T>(stream, len)
            }

            /// The methods ask nothing of the element.
            fn lengths<T>(buffer: &mut $buffer<T>, part: Range<usize>) -> Result<[usize; 5]> {
                let shared: &[T] = unsafe { buffer.as_slice() }?;
                let shared = shared.len();
                let exclusive: &mut [T] = unsafe { buffer.as_mut_slice() }?;
                let exclusive = exclusive.len();
                let view: CudaView<'_, T> = unsafe { buffer.slice(part.clone()) };
                let view = view.len();
                let view_mut: CudaViewMut<'_, T> = unsafe { buffer.slice_mut(part) };
                let view_mut = view_mut.len();
                Ok([$buffer::len(buffer), shared, exclusive, view, view_mut])
            }

            #[gpu_checked]
            fn through_a_kernel(gpu: &Gpu, len: usize) -> Result<()> {
                let (mut x, mut y) = (make::<f32>(&gpu.stream, len)?, make::<f32>(&gpu.stream, len)?);
                assert_eq!(lengths(&mut x, 0..len / 2)?, [len, len, len, len / 2, len / 2]);
                assert_eq!(x.is_empty(), len == 0);
                assert_eq!(x.to_vec()?, vec![0.0; len]);

                x.copy_from_slice(&vec![2.0; len])?;
                mem::fill(&gpu.stream, &mut y, 1.0)?;
                let config = launch::config_for(len.max(1), 256)?.unwrap();
                unsafe {
                    gpu.stream.launch_builder(&gpu.saxpy).arg(&3f32).arg(&x).arg(&mut y).arg(&len).launch(config)
                }?;
                assert_eq!(y.to_vec()?, vec![7.0; len], "it waits for the kernel");
                Ok(())
            }

            fn through_cudarc(stream: &Arc<CudaStream>) -> Result<()> {
                let mut buffer = make::<u32>(stream, 4)?;
                assert_eq!((DeviceSlice::len(&buffer), HostSlice::len(&buffer), buffer.num_bytes()), (4, 4, 16));
                assert!(buffer.stream() == stream);
                let address = buffer.device_ptr(stream).0;
                assert_eq!(buffer.device_ptr_mut(stream).0, address);

                // As the device's side of a copy.
                stream.memcpy_htod(&[1, 2, 3, 4], &mut buffer)?;
                mem::fill(stream, &mut unsafe { buffer.slice_mut(..=1) }, 9)?;
                assert_eq!(mem::to_host(stream, &buffer)?, [9, 9, 3, 4]);
                assert_eq!(mem::to_host(stream, &unsafe { buffer.slice(2..) })?, [3, 4]);

                // As the host's.
                let on_device = mem::to_device(stream, &buffer)?;
                stream.memset_zeros(&mut buffer)?;
                stream.memcpy_dtoh(&on_device, &mut buffer)?;
                assert_eq!(buffer.to_vec()?, [9, 9, 3, 4]);

                assert!(panics(|| unsafe { buffer.slice(..5) }.len()));
                assert!(panics(|| unsafe { buffer.slice_mut(..5) }.len()));
                Ok(())
            }
        }
    };
}

checks_of!(Pinned from pinned);
checks_of!(Managed from managed);

pub fn run(gpu: &Gpu) -> Result<()> {
    pinned::run(gpu)?;
    managed::run(gpu)
}
