//! What the list of unfinished launches costs, and whether that stays flat as a program grows.

use crate::timing::{Way, compare};
use gpucheck::cudarc::driver::sys::{self, CUstream};
use gpucheck::cudarc::driver::{CudaFunction, CudaStream, DriverError, LaunchArgs, LaunchConfig, PushKernelArg};
use gpucheck::{Result, gpu_checked, gpu_kernel};
use std::hint::black_box;
use std::sync::Arc;
use support::{Gpu, ONE_THREAD};

const LAUNCHES: usize = 24_000;

/// Takes a real builder, with its kernel and arguments, and launches nothing. That leaves gpucheck's own share of a
/// launch, with the questions that it asks the driver. A real launch varies by more than all of that.
trait SkipLaunch {
    /// It takes `self`, so method lookup finds it ahead of cudarc's own.
    unsafe fn launch(self, config: LaunchConfig) -> Result<(), DriverError>;
}

impl SkipLaunch for LaunchArgs<'_> {
    unsafe fn launch(self, config: LaunchConfig) -> Result<(), DriverError> {
        black_box((&self, config));
        black_box(Ok(()))
    }
}

type Launch = fn(&CudaStream, &CudaFunction) -> Result<(), DriverError>;

/// Each expansion is a site of its own.
macro_rules! site {
    ($(#[$attribute:meta])*) => {{
        $(#[$attribute])*
        fn launch_saxpy(stream: &CudaStream, saxpy: &CudaFunction) -> Result<(), DriverError> {
            let mut builder = stream.launch_builder(saxpy);
            builder.arg(&2f32).arg(&0u64).arg(&0u64).arg(&0usize);
            unsafe { builder.launch(ONE_THREAD) }
        }
        launch_saxpy as Launch
    }};
}

macro_rules! sites {
    () => { vec![site!(#[gpu_checked])] };
    (2 $($more:tt)*) => { [sites!($($more)*), sites!($($more)*)].concat() };
    (3 $($more:tt)*) => { [sites!(2 $($more)*), sites!($($more)*)].concat() };
    (5 $($more:tt)*) => { [sites!(3 $($more)*), sites!(2 $($more)*)].concat() };
}

/// Takes each site on each stream in turn.
fn launch_all(sites: &[Launch], streams: &[Arc<CudaStream>], saxpy: &CudaFunction, count: usize) {
    let pairs = streams.iter().flat_map(|stream| sites.iter().map(move |site| (site, stream)));
    for (site, stream) in pairs.cycle().take(count) {
        site(stream, saxpy).unwrap();
    }
}

fn on_each_stream(streams: &[Arc<CudaStream>], site: Launch, saxpy: &CudaFunction) {
    std::thread::scope(|scope| {
        for stream in streams {
            scope.spawn(move || {
                stream.context().bind_to_thread().unwrap();
                launch_all(&[site], std::slice::from_ref(stream), saxpy, 2 * LAUNCHES);
            });
        }
    });
}

#[gpu_checked]
fn sync_stream(stream: CUstream) {
    unsafe { sys::cuStreamSynchronize(stream) };
}

#[gpu_checked]
fn sync_context() {
    unsafe { sys::cuCtxSynchronize() };
}

/// One request of a server that never syncs in sight of gpucheck.
#[gpu_checked]
fn request(gpu: &Gpu, stream: &Arc<CudaStream>) -> Result<()> {
    stream.clone_htod(&[1u32])?;
    for _ in 0..3 {
        unsafe { gpu_kernel!(&gpu.nop<<<1, 1, 0, stream>>>()) }?;
    }
    Ok(())
}

fn idle_syncs(gpu: &Gpu, when: &str) {
    let stream = gpu.stream.cu_stream();
    let of_stream: [Way<'_>; 2] =
        [("unchecked", &|| _ = unsafe { sys::cuStreamSynchronize(stream) }), ("gpucheck", &|| sync_stream(stream))];
    compare(&format!("an idle stream's sync, {when}"), gpu, 2000, 1, &of_stream);
    let of_context: [Way<'_>; 2] =
        [("unchecked", &|| _ = unsafe { sys::cuCtxSynchronize() }), ("gpucheck", &sync_context)];
    compare(&format!("an idle context's sync, {when}"), gpu, 200, 1, &of_context);
}

pub fn run(gpu: &Gpu) {
    let new_streams = |count: usize| (0..count).map(|_| gpu.context.new_stream().unwrap()).collect::<Vec<_>>();
    request(gpu, &gpu.stream).unwrap();
    idle_syncs(gpu, "at first");

    let (sites, streams): (Vec<Launch>, _) = (sites!(2 2 2 3 5 5), new_streams(8));
    let (bare, saxpy, null_stream) = (site!(), &gpu.kernel("saxpy"), [gpu.context.default_stream()]);
    let ways: [Way<'_>; 5] = [
        ("unchecked", &|| launch_all(&[bare], &streams[..1], saxpy, LAUNCHES)),
        ("1 site on 1 stream", &|| launch_all(&sites[..1], &streams[..1], saxpy, LAUNCHES)),
        ("600 sites, each on 8 streams", &|| launch_all(&sites, &streams, saxpy, LAUNCHES)),
        ("1 site on the null stream", &|| launch_all(&sites[..1], &null_stream, saxpy, LAUNCHES)),
        ("1 site on 8 streams", &|| launch_all(&sites[..1], &streams, saxpy, LAUNCHES)),
    ];
    compare("gpucheck's share of a launch with 4 arguments", gpu, 1, LAUNCHES, &ways);
    let ways: [Way<'_>; 3] = [
        ("unchecked", &|| on_each_stream(&streams[..1], bare, saxpy)),
        ("1 thread", &|| on_each_stream(&streams[..1], sites[0], saxpy)),
        ("8 threads at once", &|| on_each_stream(&streams, sites[0], saxpy)),
    ];
    compare("the same on each of several threads", gpu, 1, 2 * LAUNCHES, &ways);

    let streams = new_streams(251);
    for index in 0..15_000 {
        std::thread::scope(|scope| drop(scope.spawn(|| request(gpu, &streams[index * 7 % streams.len()]).unwrap())));
    }
    idle_syncs(gpu, "after 15,000 threads on 251 streams");
}
