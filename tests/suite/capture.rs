//! No build breaks or alters a graph capture, even one that it never saw begin.

use crate::common::*;

/// The graph, ready to launch, and how many nodes it has.
pub fn end(stream: &CudaStream) -> (sys::CUgraphExec, usize) {
    let (mut graph, mut executable, mut nodes) = (null_mut(), null_mut(), 0);
    unsafe {
        assert_eq!(sys::cuStreamEndCapture(stream.cu_stream(), &mut graph), OK);
        assert_eq!(sys::cuGraphGetNodes(graph, null_mut(), &mut nodes), OK);
        assert_eq!(sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0), OK);
    }
    (executable, nodes)
}

fn launch(gpu: &Gpu, stream: &CudaStream, block: u32) -> Result<()> {
    gpu_check!(unsafe { stream.launch_builder(&gpu.nop).launch(threads(block)) }).map(drop)
}

/// Launches and gathers reports, each for the first time in this process.
fn work_beside_a_capture(gpu: &Gpu, other: &Arc<CudaStream>) {
    launch(gpu, other, 1).unwrap();
    launch(gpu, other, 2048).unwrap_err();
    mem::ensure_available(other, TOO_MUCH).unwrap_err();
    gpu_launch!(gpu.store_unchecked(1, gpu.good_address, other.cu_stream())).unwrap();
}

#[test]
fn in_every_mode_on_either_kind_of_stream_from_either_thread() {
    for case in ["0 1 here", "1 1 here", "2 1 here", "0 0 here", "0 1 there", "1 0 there", "2 0 there"] {
        Isolated::default().env("CASE", case).run(|| {
            let case = std::env::var("CASE").unwrap();
            let [mode, flags] = [0, 2].map(|at| case[at..=at].parse::<u32>().unwrap());
            let (gpu, mut handle) = (Gpu::open(), null_mut());
            assert_eq!(unsafe { sys::cuStreamCreate(&mut handle, flags) }, OK);
            let captured = unsafe { gpu.context.wrap_borrowed_stream(handle) };
            captured.begin_capture(unsafe { std::mem::transmute::<u32, sys::CUstreamCaptureMode>(mode) }).unwrap();
            if case.ends_with("there") {
                std::thread::scope(|scope| drop(scope.spawn(|| work_beside_a_capture(&gpu, &gpu.stream))));
            } else {
                work_beside_a_capture(&gpu, &gpu.stream);
            }
            launch(&gpu, &captured, 1).unwrap();
            gpu_launch!(gpu.store_unchecked(1, gpu.good_address, handle), stream = handle).unwrap();
            gpu_launch!(gpu.store_unchecked(1, gpu.good_address, handle)).unwrap();
            let (graph, nodes) = end(&captured);
            assert_eq!(nodes, 3);
            gpu_expect!(unsafe { sys::cuGraphLaunch(graph, handle) });
            gpu_expect!(captured.synchronize());
        });
    }
}

#[test]
fn an_illegal_call_during_capture_is_explained() {
    isolated(|| {
        let gpu = Gpu::open();
        gpu.stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        assert_has(whole(&gpu_check!(gpu.stream.synchronize()).unwrap_err()), &["a graph capture is under way"]);
        assert_has(
            whole(&launch(&gpu, &gpu.stream, 1).unwrap_err()),
            &["the capture was broken by `cuStreamSynchronize`"],
        );
    });
}

#[test]
fn the_helpers_refuse_what_a_graph_could_not_do_safely() {
    isolated(|| {
        let gpu = Gpu::open();
        let (device, pinned) =
            (mem::alloc_zeros::<u8>(&gpu.stream, 4).unwrap(), mem::pinned::<u8>(&gpu.stream, 4).unwrap());
        gpu.stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        for refused in [mem::to_host(&gpu.stream, &device).map(drop), mem::copy(&gpu.stream, &device, &mut [0; 4])] {
            assert_has(refused.unwrap_err().to_string(), &["during a capture"]);
        }
        drop(pinned);
        launch(&gpu, &gpu.stream, 1).unwrap();
        assert_eq!(end(&gpu.stream).1, 1);
    });
}

#[test]
fn a_stream_may_join_a_capture_during_its_launch() {
    isolated(|| {
        let gpu = Gpu::open();
        let second = gpu.context.new_stream().unwrap();
        launch(&gpu, &second, 1).and(gpu_check!(gpu.context.synchronize())).unwrap();
        gpu.stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        let fork = gpu.stream.record_event(None).unwrap();
        let joins = || (second.wait(&fork).unwrap(), gpu.store_unchecked(1, gpu.good_address, second.cu_stream())).1;
        gpu_launch!(joins(), stream = second).unwrap();
        gpu.stream.join(&second).unwrap();
        assert_eq!(end(&gpu.stream).1, 1);
    });
}
