use crate::framework;
use crate::timing::{Way, compare};
use anyhow::Context;
use gpucheck::cudarc::driver::sys::{self, CUfunction, CUstream};
use gpucheck::cudarc::driver::{CudaFunction, CudaStream, DevicePtr, DriverError, PushKernelArg};
use gpucheck::{Result, gpu_checked, gpu_kernel, mem};
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::{Duration, Instant};
#[allow(unused_imports)]
use support::older_cudarc::*;
use support::{Gpu, ONE_THREAD};

/// Defines the same call in each style.
macro_rules! styles {
    ($module:ident($($argument:ident: $type:ty),*) $call:expr) => {
        #[allow(dead_code)]
        mod $module {
            use super::*;
            pub fn unchecked($($argument: $type),*) {
                unsafe { $call };
            }
            pub fn result($($argument: $type),*) -> Result<(), DriverError> {
                unsafe { $call }.result()?;
                Ok(())
            }
            pub fn context($($argument: $type),*) -> anyhow::Result<()> {
                unsafe { $call }.result().with_context(|| format!("{}:{}", file!(), line!()))
            }
            #[gpu_checked]
            pub fn checked($($argument: $type),*) -> Result<()> {
                unsafe { $call };
                Ok(())
            }
        }
    };
}

styles!(launch(f: CUfunction, s: CUstream) sys::cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, s, null_mut(), null_mut()));
styles!(query() sys::cuCtxGetDevice(&mut 0));

/// The three questions that gpucheck has for the driver about a launch.
fn ask_and_launch(kernel: CUfunction, stream: CUstream) {
    unsafe {
        sys::cuStreamIsCapturing(stream, &mut sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE);
        sys::cuStreamGetId(stream, &mut 0);
        sys::cuFuncGetName(&mut std::ptr::null(), kernel);
    }
    launch::unchecked(kernel, stream);
}

fn bare_builder(gpu: &Gpu) {
    unsafe { gpu.stream.launch_builder(&gpu.nop).launch(ONE_THREAD) }.unwrap();
}

#[gpu_checked]
fn checked_builder(gpu: &Gpu) {
    let mut builder = gpu.stream.launch_builder(&gpu.nop);
    unsafe { builder.launch(ONE_THREAD) }.unwrap();
}

/// Defines a function, and its twin under the attribute.
macro_rules! twins {
    ($plain:ident, $checked:ident ($($argument:ident: $type:ty),*) $body:block) => {
        fn $plain($($argument: $type),*) $body
        #[gpu_checked]
        fn $checked($($argument: $type),*) $body
    };
}

twins!(bare_arguments, checked_arguments(stream: &CudaStream, saxpy: &CudaFunction, buffer: &u64) {
    let mut builder = stream.launch_builder(saxpy);
    builder.arg(&2f32).arg(buffer).arg(buffer).arg(&0usize);
    unsafe { builder.launch(ONE_THREAD) }.unwrap();
});

twins!(bare_pool, checked_pool(stream: CUstream) {
    let mut pointer = 0;
    unsafe { sys::cuMemAllocAsync(&mut pointer, 1 << 20, stream) };
    unsafe { sys::cuMemFreeAsync(pointer, stream) };
});

/// The one question that gpucheck has for the driver about a buffer.
fn ask_for_id(pointer: u64) {
    let mut attribute = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_BUFFER_ID;
    let mut id = 0u64;
    unsafe { sys::cuPointerGetAttributes(1, &mut attribute, &mut (&raw mut id).cast(), pointer) };
}

fn bare_pool_with_id(stream: CUstream) {
    let mut pointer = 0;
    unsafe { sys::cuMemAllocAsync(&mut pointer, 1 << 20, stream) };
    ask_for_id(pointer);
    unsafe { sys::cuMemFreeAsync(pointer, stream) };
}

twins!(bare_slice, checked_slice(stream: &Arc<CudaStream>) {
    unsafe { stream.alloc::<f32>(1 << 18) }.unwrap();
});

twins!(bare_retry, checked_retry() {
    assert!(unsafe { sys::cuMemAlloc_v2(&mut 0, 1 << 42) } != sys::CUresult::CUDA_SUCCESS);
});

/// The macro cannot see where this builder was made.
fn unseen_builder(gpu: &Gpu) {
    let mut builder = gpu.stream.launch_builder(&gpu.nop);
    gpucheck::gpu_expect!(unsafe { builder.launch(ONE_THREAD) });
}

pub fn launches(gpu: &Gpu) {
    let (f, s) = (gpu.nop.cu_function(), gpu.stream.cu_stream());
    let and_sync = |launch: &dyn Fn()| {
        launch();
        unsafe { sys::cuStreamSynchronize(s) }.result().unwrap();
    };
    let mut raw: Vec<Way<'_>> = Vec::new();
    let (bare, with_sync) = (|| launch::unchecked(f, s), || and_sync(&|| launch::unchecked(f, s)));
    let (result, context, checked) =
        (|| launch::result(f, s).unwrap(), || launch::context(f, s).unwrap(), || launch::checked(f, s).unwrap());
    let (builder, builder_with_sync, builder_checked) =
        (|| bare_builder(gpu), || and_sync(&|| bare_builder(gpu)), || checked_builder(gpu));
    let with_both = || {
        and_sync(&|| {
            and_sync(&|| ());
            bare();
        })
    };
    let unseen = || unseen_builder(gpu);
    let mut built: Vec<Way<'_>> = Vec::new();
    if cfg!(feature = "sync-check") {
        raw.extend::<[Way<'_>; 2]>([
            ("launch and sync by hand", &with_sync),
            ("sync, launch and sync by hand", &with_both),
        ]);
        built.push(("launch and sync by hand", &builder_with_sync));
    }
    let with_questions = || ask_and_launch(f, s);
    raw.extend::<[Way<'_>; 5]>([
        ("unchecked", &bare),
        ("with three questions by hand", &with_questions),
        (".result()?", &result),
        (".with_context(..)?", &context),
        ("gpucheck", &checked),
    ]);
    built.extend::<[Way<'_>; 3]>([
        ("unchecked", &builder),
        ("gpucheck", &builder_checked),
        ("gpu_expect!, from a variable", &unseen),
    ]);
    compare("cuLaunchKernel", gpu, 1000, 1, &raw);
    compare("launch_builder", gpu, 1000, 1, &built);

    let (stream, saxpy, buffer) = (&gpu.stream, &gpu.kernel("saxpy"), gpu.good_address);
    let with_arguments: [Way<'_>; 3] = [
        ("unchecked", &|| bare_arguments(stream, saxpy, &buffer)),
        ("gpucheck", &|| checked_arguments(stream, saxpy, &buffer)),
        ("gpu_kernel!", &|| unsafe { gpu_kernel!(saxpy<<<1, 1, 0, stream>>>(2f32, buffer, buffer, 0usize)) }.unwrap()),
    ];
    compare("launch_builder with 4 arguments", gpu, 1000, 1, &with_arguments);
}

pub fn framework(gpu: &Gpu) {
    let device = &framework::Device::open(support::PTX);
    for (name, [plain, checked]) in framework::WORK {
        let ways: [Way<'_>; 2] = [("plain", &|| plain(device).unwrap()), ("gpucheck", &|| checked(device).unwrap())];
        compare(&format!("{name}, in a framework"), gpu, 1000, 1, &ways);
    }
}

pub fn others(gpu: &Gpu) {
    let ways: [Way<'_>; 4] = [
        (".result()?", &|| query::result().unwrap()),
        ("unchecked", &query::unchecked),
        (".with_context(..)?", &|| query::context().unwrap()),
        ("gpucheck", &|| query::checked().unwrap()),
    ];
    compare("cuCtxGetDevice", gpu, 200_000, 1, &ways);

    let stream = &gpu.stream;
    let raw: [Way<'_>; 3] = [
        ("unchecked", &|| bare_pool(stream.cu_stream())),
        ("with the id asked for by hand", &|| bare_pool_with_id(stream.cu_stream())),
        ("gpucheck", &|| checked_pool(stream.cu_stream())),
    ];
    compare("cuMemAllocAsync and cuMemFreeAsync of 1 MiB", gpu, 1000, 1, &raw);
    let unset: [Way<'_>; 3] = [
        ("stream.alloc", &|| bare_slice(stream)),
        ("the same under the attribute", &|| checked_slice(stream)),
        ("mem::alloc", &|| drop(unsafe { mem::alloc::<f32>(stream, 1 << 18) }.unwrap())),
    ];
    compare("allocate and free 1 MiB", gpu, 1000, 1, &unset);
    let zeroed: [Way<'_>; 2] = [
        ("stream.alloc_zeros", &|| drop(stream.alloc_zeros::<f32>(1 << 18).unwrap())),
        ("mem::alloc_zeros", &|| drop(mem::alloc_zeros::<f32>(stream, 1 << 18).unwrap())),
    ];
    compare("allocate, zero and free 1 MiB", gpu, 500, 1, &zeroed);

    let streams: Vec<_> = (0..8).map(|_| gpu.context.new_stream().unwrap()).collect();
    let on_threads = |work: &(dyn Fn(&CudaStream) + Sync)| {
        std::thread::scope(|scope| {
            streams.iter().for_each(|stream| drop(scope.spawn(move || (0..500).for_each(|_| work(stream)))))
        });
    };
    let real: [Way<'_>; 2] = [
        ("unchecked", &|| on_threads(&|stream| launch::unchecked(gpu.nop.cu_function(), stream.cu_stream()))),
        ("gpucheck", &|| on_threads(&|stream| launch::checked(gpu.nop.cu_function(), stream.cu_stream()).unwrap())),
    ];
    compare("cuLaunchKernel from 8 threads", gpu, 1, 8 * 500, &real);
}

/// A mean and no median, since a few of the failures pay for listing the holders.
pub fn retries(gpu: &Gpu, live: usize) {
    const FAILURES: u32 = 1000;
    let _live: Vec<_> = (0..live).map(|_| unsafe { mem::alloc::<u8>(&gpu.stream, 256) }.unwrap()).collect();
    println!("a loop that runs out of memory {FAILURES} times, with {live} live buffers");
    let mut ways = [("unchecked", bare_retry as fn(), Duration::ZERO), ("gpucheck", checked_retry, Duration::ZERO)];
    // In turn, since the driver's own time drifts by milliseconds.
    for _ in 0..FAILURES {
        for (_, retry, total) in &mut ways {
            let start = Instant::now();
            retry();
            *total += start.elapsed();
        }
    }
    for (name, _, total) in ways {
        println!("  {name:<34}{:>10.2?} a failure", total / FAILURES);
    }
}

/// The first failure lists the holders, and so asks the driver about every buffer.
pub fn first_failure(gpu: &Gpu, live: usize) {
    let buffers: Vec<_> = (0..live).map(|_| unsafe { mem::alloc::<u8>(&gpu.stream, 256) }.unwrap()).collect();
    let mut addresses: Vec<_> = buffers.iter().map(|buffer| buffer.device_ptr(&gpu.stream).0).collect();
    addresses.sort_unstable();
    gpu.context.synchronize().unwrap();
    println!("the first time that memory runs out, with {live} live buffers");
    let ways: [Way<'_>; 4] = [
        ("unchecked", &bare_retry),
        ("unchecked again", &bare_retry),
        ("gpucheck", &checked_retry),
        ("each id asked for by hand", &|| addresses.iter().copied().for_each(ask_for_id)),
    ];
    for (name, way) in ways {
        let start = Instant::now();
        way();
        println!("  {name:<34}{:>10.2?}", start.elapsed());
    }
    let report = format!("{:?}", gpucheck::last_error().unwrap());
    assert!(report.contains(&format!("{live} buffers")), "{report}");
}
