//! The memory helpers: zero sizes and exact sizes.

use crate::common::*;
use gpucheck::cudarc::driver::{DeviceRepr, ValidAsZeroBits};
use gpucheck::launch::config_for;
use support::driver::calls_with_sizes;

#[derive(Clone, Copy, PartialEq, Debug)]
#[repr(C)]
struct Padded(u8, u64);
unsafe impl DeviceRepr for Padded {}
unsafe impl ValidAsZeroBits for Padded {}

/// Takes every kind of buffer through every operation.
fn round_trip<T: DeviceRepr + ValidAsZeroBits + Copy + PartialEq + std::fmt::Debug>(
    gpu: &Gpu,
    data: &[T],
    filler: T,
) -> Result<()> {
    let (stream, len) = (&gpu.stream, data.len());
    let zeros = vec![unsafe { std::mem::zeroed::<T>() }; len];
    let (mut device, mut unset) = (mem::alloc_zeros::<T>(stream, len)?, unsafe { mem::alloc::<T>(stream, len) }?);
    let (mut pinned, mut managed) = (mem::pinned::<T>(stream, len)?, mem::managed::<T>(stream, len)?);
    assert_eq!([device.len(), unset.len(), pinned.len(), managed.len()], [len; 4]);
    assert_eq!([&mem::to_host(stream, &device)?, &pinned.to_vec()?, &managed.to_vec()?], [&zeros; 3]);

    pinned.copy_from_slice(data)?;
    mem::copy(stream, &pinned, &mut device)?;
    mem::copy(stream, &device, &mut unset)?;
    mem::copy(stream, &unset.slice(..), &mut unsafe { managed.slice_mut(..) })?;
    let mut back = zeros.clone();
    mem::copy(stream, &managed, &mut back)?;
    assert_eq!([&back, &mem::to_host(stream, &mem::to_device(stream, data)?)?], [data; 2]);

    let half = len / 2;
    mem::fill(stream, &mut device.slice_mut(half..), filler)?;
    mem::fill(stream, &mut unsafe { pinned.slice_mut(half..) }, filler)?;
    mem::fill(stream, &mut managed, filler)?;
    back[half..].fill(filler);
    assert_eq!([&mem::to_host(stream, &device)?, &pinned.to_vec()?], [&back; 2]);
    mem::copy(stream, &managed, &mut pinned)?;
    assert_eq!(unsafe { pinned.as_slice() }?, vec![filler; len]);
    Ok(())
}

fn empty_buffers_work(gpu: &Gpu) {
    round_trip::<f32>(gpu, &[], 1.0).unwrap();
    round_trip::<[u64; 0]>(gpu, &[[]; 100], []).unwrap();

    let (stream, saxpy) = (&gpu.stream, gpu.kernel("saxpy"));
    let (mut device, pinned) = (mem::alloc_zeros::<f32>(stream, 0).unwrap(), mem::pinned::<f32>(stream, 0).unwrap());
    let mut managed = mem::managed::<f32>(stream, 0).unwrap();
    gpu_expect!(unsafe {
        stream.launch_builder(&saxpy).arg(&1f32).arg(&pinned).arg(&mut device).arg(&0usize).launch(ONE_THREAD)
    });
    gpu_expect!(unsafe {
        stream.launch_builder(&saxpy).arg(&1f32).arg(&device).arg(&mut managed).arg(&0usize).launch(ONE_THREAD)
    });
    drop((device, pinned, managed));
    assert_eq!(mem::raw::malloc(0).unwrap(), 0);
    unsafe { mem::raw::free(0) }.unwrap();
    // This also returns any error that a `Drop` has parked.
    gpu_expect!(stream.synchronize());
}

#[test]
fn zero_is_an_ordinary_size() {
    assert_eq!(isolated(|| empty_buffers_work(&Gpu::open())), "");
}

#[test]
fn zero_is_an_ordinary_size_without_pools() {
    assert_eq!(on_stand_in("no-pools", || empty_buffers_work(&Gpu::open())), "");
}

fn random_round_trips(gpu: &Gpu) {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..25 {
        let len = [random.usize(..4), random.usize(..3000)][random.usize(..2)];
        let bytes: Vec<u8> = (0..len).map(|_| random.u8(..)).collect();
        fn each<T>(bytes: &[u8], make: impl Fn(u8) -> T) -> Vec<T> {
            bytes.iter().copied().map(make).collect()
        }
        round_trip(gpu, &bytes, 7).unwrap();
        round_trip(gpu, &each(&bytes, i16::from), -7).unwrap();
        round_trip(gpu, &each(&bytes, f32::from), 0.5).unwrap();
        round_trip(gpu, &each(&bytes, f64::from), 0.1).unwrap();
        round_trip(gpu, &each(&bytes, |byte| [byte; 3]), [1, 2, 3]).unwrap();
        round_trip(gpu, &each(&bytes, |byte| Padded(byte, 9)), Padded(1, 2)).unwrap();
    }
}

#[test]
fn any_length_of_any_type_makes_the_round_trip() {
    isolated(|| random_round_trips(&Gpu::open()));
}

#[test]
fn any_length_of_any_type_makes_the_round_trip_without_pools() {
    on_stand_in("no-pools", || random_round_trips(&Gpu::open()));
}

/// Every way to allocate `len` elements, each giving something that keeps its buffer alive.
fn allocators<T: DeviceRepr + ValidAsZeroBits + 'static>() -> [Allocator; 4] {
    [
        |stream, len| Ok(Box::new(mem::alloc_zeros::<T>(stream, len)?)),
        |stream, len| Ok(Box::new(unsafe { mem::alloc::<T>(stream, len) }?)),
        |stream, len| Ok(Box::new(mem::managed::<T>(stream, len)?)),
        |stream, len| Ok(Box::new(mem::pinned::<T>(stream, len)?)),
    ]
}

type Allocator = fn(&Arc<CudaStream>, usize) -> Result<Box<dyn std::any::Any>>;

#[test]
fn the_driver_is_asked_for_exactly_the_bytes_meant() {
    on_stand_in("", || {
        let (gpu, mut random) = (Gpu::open(), fastrand::Rng::with_seed(1));
        let asked = |work: &dyn Fn()| calls_with_sizes(work).iter().map(|call| call.1).sum::<usize>();
        for len in (0..20).map(|_| random.usize(..10_000)) {
            for (allocators, size) in [
                (allocators::<u8>(), 1),
                (allocators::<f64>(), 8),
                (allocators::<[u16; 3]>(), 6),
                (allocators::<[u8; 0]>(), 0),
            ] {
                allocators
                    .iter()
                    .for_each(|allocate| assert_eq!(asked(&|| drop(allocate(&gpu.stream, len).unwrap())), len * size));
            }
            assert_eq!(asked(&|| drop(mem::to_device(&gpu.stream, &vec![0u32; len]).unwrap())), len * 4);
            assert_eq!(asked(&|| unsafe { mem::raw::free(mem::raw::malloc(len).unwrap()) }.unwrap()), len);
        }
    });
}

#[test]
fn free_memory_falls_by_the_bytes_meant() {
    const BYTES: usize = 256 << 20;
    Isolated::default().alone_on_the_card().run(|| {
        let gpu = Gpu::open();
        let available = || (gpu.stream.synchronize().unwrap(), mem::usage(&gpu.stream).unwrap().available()).1;
        for (kind, allocate) in allocators::<f64>()[..3].iter().enumerate() {
            let before = available();
            let _buffer = allocate(&gpu.stream, BYTES / 8).unwrap();
            let fall = before - available();
            assert!(fall.abs_diff(BYTES) <= BYTES / 16, "kind {kind} took {fall} bytes");
        }
        // Pinned memory is not the card's, so the driver is asked how large the allocation is.
        if !support::driver::is_stand_in() {
            let (pinned, mut size) = (mem::pinned::<f64>(&gpu.stream, BYTES / 8).unwrap(), 0usize);
            let (attribute, start) = (
                sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                unsafe { pinned.as_slice() }.unwrap().as_ptr(),
            );
            gpu_expect!(unsafe { sys::cuPointerGetAttribute((&raw mut size).cast(), attribute, start as u64) });
            assert_eq!(size, BYTES);
        }
    });
}

#[test]
fn overflow_is_its_own_error_even_where_it_would_wrap_to_zero() {
    isolated(|| {
        let gpu = Gpu::open();
        for (allocate, len) in
            allocators::<u64>().iter().flat_map(|allocate| [(allocate, 1 << 61), (allocate, (1 << 61) + 1)])
        {
            let error = allocate(&gpu.stream, len).unwrap_err();
            assert_eq!((error.kind(), error.code(), error.location().file()), (ErrorKind::SizeOverflow, None, file!()));
            assert_has(error.to_string(), &[&format!("{len} × u64"), "device 0"]);
        }
    });
}

#[test]
fn a_copy_between_different_lengths_names_both_and_writes_nothing() {
    isolated(|| {
        let gpu = Gpu::open();
        let (mut three, mut five) = (mem::to_device(&gpu.stream, &[1u8; 3]).unwrap(), [2u8; 5]);
        let error = mem::copy(&gpu.stream, &three, &mut five).unwrap_err(); // @mismatch
        assert_eq!(error.kind(), ErrorKind::LengthMismatch);
        assert_has(error.to_string(), &["source has 3", "destination has 5", &place!("memory.rs", "mismatch")]);
        mem::copy(&gpu.stream, &five[..2], &mut three).unwrap_err();
        mem::copy(&gpu.stream, &mem::alloc_zeros::<u8>(&gpu.stream, 0).unwrap(), &mut three).unwrap_err();
        assert_eq!((mem::to_host(&gpu.stream, &three).unwrap(), five), (vec![1; 3], [2; 5]));
    });
}

#[test]
fn after_a_fault_the_helpers_fail_and_their_buffers_drop_without_a_panic() {
    Isolated::default().env("GPUCHECK_STAND_IN", "no-pools").run(|| {
        let (gpu, reports) = (Gpu::open(), Reports::collect());
        let buffers = allocators::<u8>().map(|allocate| allocate(&gpu.stream, 8).unwrap());
        lose_context(&gpu);
        allocators::<u8>().iter().for_each(|allocate| assert!(allocate(&gpu.stream, 0).unwrap_err().is_fatal()));
        drop(buffers);
        assert_eq!(reports.take().len(), 2);
    });
}

#[test]
fn config_for_covers_the_length_or_says_why_not() {
    let mut random = fastrand::Rng::with_seed(2);
    for (len, block) in (0..1000).map(|_| (random.usize(1..1 << 31), random.u32(1..=1024))).chain([(1 << 32, 256)]) {
        let config = config_for(len, block).unwrap().unwrap();
        let threads = config.grid_dim.0 as usize * config.block_dim.0 as usize;
        assert!((len..len + block as usize).contains(&threads));
    }
    assert!(config_for(0, 256).unwrap().is_none());
    assert!(config_for(i32::MAX as usize, 1).is_ok());
    assert_eq!(
        [1 << 31, 1 << 32, usize::MAX].map(|len| config_for(len, 1).unwrap_err().kind()),
        [ErrorKind::SizeOverflow; 3]
    );
    assert_eq!(config_for(1, 0).unwrap_err().location().line(), line!());
}

#[test]
fn a_buffer_that_lies_about_its_length_cannot_overrun_the_host() {
    use gpucheck::cudarc::driver::{CudaSlice, DevicePtr, DeviceSlice, SyncOnDrop};
    struct Odd(CudaSlice<u8>, std::cell::Cell<usize>);
    impl DeviceSlice<u8> for Odd {
        fn len(&self) -> usize {
            self.1.replace(1 << 30)
        }
        fn num_bytes(&self) -> usize {
            0
        }
        fn stream(&self) -> &Arc<CudaStream> {
            self.0.stream()
        }
    }
    impl DevicePtr<u8> for Odd {
        fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
            self.0.device_ptr(stream)
        }
    }
    isolated(|| {
        let stream = Gpu::open().stream;
        assert_eq!(mem::to_host(&stream, &Odd(mem::to_device(&stream, &[7]).unwrap(), 1.into())).unwrap(), [7]);
    });
}
