//! What the list of unfinished launches costs, and whether that stays flat as a program grows.

use crate::timing::{Way, compare};
use gpucheck::cudarc::driver::CudaStream;
use gpucheck::cudarc::driver::sys::{self, CUresult, CUstream};
use gpucheck::{Result, gpu_checked};
use std::hint::black_box;
use std::ptr::null_mut;
use std::sync::Arc;
use support::{Gpu, ONE_THREAD};

const LAUNCHES: usize = 24_000;

/// Has a launch's name and does nothing. That leaves gpucheck's own share of a launch, with the questions
/// that it asks the driver. A real launch varies by more than all of that.
#[allow(non_snake_case)]
unsafe fn cuGraphLaunch(_: usize, _: CUstream) -> CUresult {
    black_box(CUresult::CUDA_SUCCESS)
}

type Launch = fn(CUstream) -> Result<()>;

/// Each expansion of the call is a site of its own.
macro_rules! sites {
    () => {
        vec![{
            #[gpu_checked]
            fn launch(stream: CUstream) -> Result<()> {
                unsafe { cuGraphLaunch(0, stream) };
                Ok(())
            }
            launch as Launch
        }]
    };
    (2 $($more:tt)*) => { [sites!($($more)*), sites!($($more)*)].concat() };
    (3 $($more:tt)*) => { [sites!(2 $($more)*), sites!($($more)*)].concat() };
    (5 $($more:tt)*) => { [sites!(3 $($more)*), sites!(2 $($more)*)].concat() };
}

fn bare(stream: CUstream) -> Result<()> {
    unsafe { cuGraphLaunch(0, stream) };
    Ok(())
}

/// Takes each site on each stream in turn.
fn launch_all(sites: &[Launch], streams: &[Arc<CudaStream>], count: usize) {
    let pairs = streams.iter().flat_map(|stream| sites.iter().map(|site| (site, stream.cu_stream())));
    pairs.cycle().take(count).for_each(|(site, stream)| site(stream).unwrap());
}

fn on_each_stream(streams: &[Arc<CudaStream>], site: Launch) {
    std::thread::scope(|scope| {
        for stream in streams {
            scope.spawn(move || launch_all(&[site], std::slice::from_ref(stream), 10 * LAUNCHES));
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
        unsafe { stream.launch_builder(&gpu.nop).launch(ONE_THREAD) }?;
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
    gpucheck::gpu_expect!(unsafe { gpu.stream.launch_builder(&gpu.nop).launch(ONE_THREAD) });
    idle_syncs(gpu, "at first");

    let (sites, streams): (Vec<Launch>, _) = (sites!(2 2 2 3 5 5), new_streams(8));
    let ways: [Way<'_>; 5] = [
        ("unchecked", &|| launch_all(&[bare], &streams[..1], LAUNCHES)),
        ("1 site on 1 stream", &|| launch_all(&sites[..1], &streams[..1], LAUNCHES)),
        ("600 sites, each on 8 streams", &|| launch_all(&sites, &streams, LAUNCHES)),
        ("1 site on the null stream", &|| (0..LAUNCHES).for_each(|_| sites[0](null_mut()).unwrap())),
        ("1 site on 8 streams", &|| launch_all(&sites[..1], &streams, LAUNCHES)),
    ];
    compare("gpucheck's share of a launch", gpu, 1, LAUNCHES, &ways);
    let ways: [Way<'_>; 3] = [
        ("unchecked", &|| on_each_stream(&streams, bare)),
        ("1 thread", &|| on_each_stream(&streams[..1], sites[0])),
        ("8 threads at once", &|| on_each_stream(&streams, sites[0])),
    ];
    compare("the same on each of several threads", gpu, 1, 10 * LAUNCHES, &ways);

    let streams = new_streams(251);
    for index in 0..15_000 {
        std::thread::scope(|scope| drop(scope.spawn(|| request(gpu, &streams[index * 7 % streams.len()]).unwrap())));
    }
    idle_syncs(gpu, "after 15,000 threads on 251 streams");
}
