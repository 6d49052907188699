//! A graph keeps the memory that it uses for as long as it lives, and its replays are ordered as other uses are.

use super::*;
use crate::capture::end;
use support::driver::{calls, is_stand_in, objects_in_stand_in};

fn replay(graph: sys::CUgraphExec, stream: &CudaStream) {
    gpu_expect!(unsafe { sys::cuGraphLaunch(graph, stream.cu_stream()) });
    gpu_expect!(stream.synchronize());
}

#[test]
fn a_warm_up_does_not_keep_a_copy_from_being_captured() {
    isolated(|| {
        let context = CudaContext::new(0).unwrap();
        let stream = context.per_thread_stream();
        let (mut ours, mut theirs) =
            (mem::pinned::<u32>(&stream, 2).unwrap(), unsafe { context.alloc_pinned(2) }.unwrap());
        let mut device = ready(&stream, &[7; 2]);
        let mut step = |ours: &mem::Pinned<u32>| {
            mem::copy(&stream, ours, &mut device).and(mem::copy(&stream, &device, &mut theirs)).unwrap()
        };
        step(&ours);
        stream.begin_capture(GLOBAL).unwrap();
        ours.copy_from_slice(&[3; 2]).unwrap();
        step(&ours);
        let (graph, nodes) = end(&stream);
        ours.copy_from_slice(&[4; 2]).unwrap();
        replay(graph, &stream);
        assert_eq!((nodes, theirs.as_slice().unwrap()), (2, &[4; 2][..]));
    });
}

#[test]
fn an_upload_in_a_graph_keeps_what_the_slice_held() {
    isolated(|| {
        let stream = CudaContext::new(0).unwrap().per_thread_stream();
        let (mut device, mut data) = (ready(&stream, &[0; 2]), vec![1; 2]);
        stream.begin_capture(GLOBAL).unwrap();
        mem::copy(&stream, &data, &mut device).unwrap();
        let (graph, _) = end(&stream);
        data.fill(2);
        replay(graph, &stream);
        assert_eq!(mem::to_host(&stream, &device).unwrap(), [1; 2]);
    });
}

#[test]
fn dropping_or_reading_one_leaves_another_streams_capture_whole() {
    isolated(|| {
        let (gpu, reports) = (Gpu::open(), Reports::collect());
        let captured = borrowed_stream(&gpu.context, 0);
        for own in [gpu.context.default_stream(), gpu.context.per_thread_stream(), gpu.stream.clone()] {
            let mut pinned = mem::pinned::<u32>(&own, 1).unwrap();
            let address = pinned.device_ptr(&own).0;
            mem::fill(&own, &mut pinned, 5).unwrap();
            captured.begin_capture(GLOBAL).unwrap();
            unsafe { captured.launch_builder(&gpu.nop).launch(ONE_THREAD) }.unwrap();
            assert_eq!(pinned.to_vec().unwrap(), [5]);
            drop(pinned);
            assert_eq!((end(&captured).1, is_allocated(address)), (1, false));
        }
        reports.assert_none();
    });
}

#[test]
fn a_graph_keeps_a_buffer_until_it_has_gone() {
    isolated(|| {
        let (gpu, reports) = (Gpu::open(), Reports::collect());
        let captured = gpu.context.new_stream().unwrap();
        for (way, is_dropped_inside) in (0..4).flat_map(|way| [(way, false), (way, true)]) {
            let mut pinned = Some(mem::pinned::<u32>(&gpu.stream, 1).unwrap());
            let address = address_of(pinned.as_ref().unwrap());
            let graph = capture(&captured, || {
                let buffer = pinned.as_mut().unwrap();
                match way {
                    0 => mem::fill(&captured, buffer, 1).unwrap(),
                    1 => mem::fill(&captured, &mut unsafe { buffer.slice_mut(..) }, 1).unwrap(),
                    2 => drop(unsafe { captured.launch_builder(&gpu.store).arg(buffer).arg(&1u32).launch(ONE_THREAD) }),
                    _ => captured.memset_zeros(buffer).unwrap(),
                }
                pinned.take_if(|_| is_dropped_inside);
            });
            graph.launch().and(captured.synchronize()).unwrap();
            if let Some(pinned) = pinned {
                assert_eq!(pinned.to_vec().unwrap(), [u32::from(way < 3)]);
            }
            assert!(is_allocated(address), "way {way}");
            drop(graph);
            eventually("the buffer is freed", || !is_allocated(address));
        }
        reports.assert_none();
    });
}

#[test]
fn a_replay_that_still_runs_keeps_it_too() {
    isolated(|| {
        let gpu = Gpu::open();
        let (mut pinned, flag) = (mem::pinned::<u32>(&gpu.stream, 2).unwrap(), Flag::new());
        let (address, mut device) = (address_of(&pinned), ready(&gpu.stream, &[0; 2]));
        pinned.copy_from_slice(&[7; 2]).unwrap();
        let graph = capture(&gpu.stream, || mem::copy(&gpu.stream, &pinned, &mut device).unwrap());
        drop(pinned);
        flag.hold(&gpu.stream);
        graph.launch().unwrap();
        drop(graph);
        std::thread::sleep(Duration::from_millis(50));
        assert!(is_allocated(address));
        flag.raise();
        assert_eq!(mem::to_host(&gpu.stream, &device).unwrap(), [7; 2]);
        eventually("the buffer is freed", || !is_allocated(address));
    });
}

#[test]
fn a_capture_that_breaks_lets_go_of_it() {
    isolated(|| {
        let gpu = Gpu::open();
        let mut managed = mem::managed::<u32>(&gpu.stream, 1).unwrap();
        let address = managed.device_ptr(&gpu.stream).0;
        gpu.stream.begin_capture(GLOBAL).unwrap();
        mem::fill(&gpu.stream, &mut managed, 1).unwrap();
        gpu.stream.synchronize().unwrap_err();
        assert_eq!(mem::fill(&gpu.stream, &mut managed, 1).unwrap_err().code(), Some(901));
        drop(managed);
        assert!(gpu.stream.end_capture(FLAGS).is_err());
        eventually("the buffer is freed", || !is_allocated(address));
    });
}

fn resident_bytes() -> usize {
    4096 * std::fs::read_to_string("/proc/self/statm").unwrap().split(' ').nth(1).unwrap().parse::<usize>().unwrap()
}

/// A server that captures anew for each request, and drops its graph and its buffers in either order.
fn serve(stream: &Arc<CudaStream>, way: &str, device: &mut CudaSlice<u8>, request: usize) {
    let data = vec![request as u8; device.len()];
    let mut pinned = ["pinned", "bystander"].contains(&way).then(|| mem::pinned::<u8>(stream, data.len()).unwrap());
    let mut managed = (way == "managed").then(|| mem::managed::<u8>(stream, data.len()).unwrap());
    let graph = capture(stream, || match way {
        "vec" => mem::copy(stream, &data, device).unwrap(),
        "pinned" => mem::copy(stream, pinned.as_ref().unwrap(), device).unwrap(),
        "managed" => mem::fill(stream, managed.as_mut().unwrap(), 1).unwrap(),
        _ => {
            drop(pinned.take());
            mem::fill(stream, device, 1).unwrap();
        }
    });
    graph.launch().and(stream.synchronize()).unwrap();
    if request.is_multiple_of(2) {
        drop((pinned, managed));
    }
}

#[test]
fn ten_thousand_captures_leave_memory_flat() {
    const BYTES: usize = 64 << 10;
    const CAPTURES: usize = 10_000;
    let figures = Isolated::default().alone_on_the_card().run(|| {
        let context = CudaContext::new(0).unwrap();
        let mut device = mem::alloc_zeros::<u8>(&context.per_thread_stream(), BYTES).unwrap();
        let (owners, objects) = (Arc::strong_count(&context), is_stand_in().then(objects_in_stand_in));
        for way in ["vec", "pinned", "managed", "bystander"] {
            let mut memory_after = |captures: usize| {
                (0..captures).for_each(|request| serve(&context.per_thread_stream(), way, &mut device, request));
                eventually("the context has its old owners", || Arc::strong_count(&context) == owners);
                [resident_bytes() as i64, -(context.mem_get_info().unwrap().0 as i64)]
            };
            let (before, after) = (memory_after(CAPTURES / 20), memory_after(CAPTURES));
            let [host, card] = [0, 1].map(|side| after[side] - before[side]);
            eprintln!(
                "{way}: {CAPTURES} captures take {} KiB more on the host, {} KiB on the card",
                host >> 10,
                card >> 10
            );
            // A leak would be 625 MiB. The driver keeps up to 126 MiB of the card for managed memory that is free.
            assert!(host < 32 << 20 && card < if way == "managed" { 160 << 20 } else { 32 << 20 });
            assert!(holds_no_more_than(objects));
        }
    });
    print!("{figures}");
}

#[test]
#[gpu_checked(no_sync)]
fn a_replay_is_ordered_against_the_uses_before_and_after_it() {
    isolated(|| {
        for_each_pair_of_streams(|pair, own, other| {
            let captured = &CudaContext::new(0).unwrap().new_stream().unwrap();
            let [mut input, mut output] = [(); 2].map(|()| mem::managed::<u32>(own, 2).unwrap());
            let mut device = ready(own, &[0; 2]);
            hold_briefly(other);
            mem::fill(other, &mut input, 1).unwrap();
            let graph = capture(captured, || {
                mem::copy(captured, &input, &mut device).and(mem::copy(captured, &device, &mut output)).unwrap();
            });
            graph.launch().unwrap();
            assert_eq!(output.to_vec().unwrap(), [1; 2], "{pair}: a fill before the capture");

            hold_briefly(other);
            mem::fill(other, &mut input, 2).unwrap();
            graph.launch().unwrap();
            assert_eq!(on_another_thread(|| output.to_vec().unwrap()), [2; 2], "{pair}: a fill before the replay");

            input.copy_from_slice(&[3; 2]).unwrap();
            hold_briefly(captured);
            graph.launch().unwrap();
            mem::fill(other, &mut input, 4).unwrap();
            assert_eq!(mem::to_host(other, &device).unwrap(), [3; 2], "{pair}: a fill and a download behind it");
        });
    });
}

#[test]
#[gpu_checked(no_sync)]
fn host_access_during_a_capture_waits_for_earlier_work_and_breaks_nothing() {
    isolated(|| {
        let stream = CudaContext::new(0).unwrap().per_thread_stream();
        let mut pinned = mem::pinned::<u32>(&stream, 1).unwrap();
        let first = capture(&stream, || mem::fill(&stream, &mut pinned, 7).unwrap());
        for (is_replay, expected) in [(true, 7), (false, 0)] {
            hold_briefly(&stream);
            if is_replay { first.launch() } else { stream.memset_zeros(&mut pinned) }.unwrap();
            stream.begin_capture(GLOBAL).unwrap();
            let seen = if is_replay { pinned.to_vec() } else { on_another_thread(|| pinned.to_vec()) };
            assert_eq!((seen.unwrap(), end(&stream).1), (vec![expected], 0));
        }
    });
}

#[test]
#[gpu_checked(no_sync)]
fn a_replay_comes_behind_earlier_work_on_a_stream_that_became_a_branch() {
    isolated(|| {
        let context = CudaContext::new(0).unwrap();
        let [stream, branch] = [(); 2].map(|()| context.new_stream().unwrap());
        let (mut input, mut device) = (mem::managed::<u32>(&branch, 1).unwrap(), ready(&stream, &[0]));
        hold_briefly(&branch);
        mem::fill(&branch, &mut input, 7).unwrap();
        let graph = capture(&stream, || {
            branch.join(&stream).unwrap();
            mem::copy(&branch, &input, &mut device).unwrap();
            stream.join(&branch).unwrap();
        });
        graph.launch().unwrap();
        assert_eq!(mem::to_host(&stream, &device).unwrap(), [7]);
    });
}

#[test]
#[gpu_checked(no_sync)]
fn a_graph_keeps_no_stream_alive_and_the_host_still_waits_for_its_replay() {
    isolated(|| {
        let context = CudaContext::new(0).unwrap();
        let mut pinned = mem::pinned::<u32>(&context.default_stream(), 1).unwrap();
        let stream = context.per_thread_stream();
        let graph = capture(&stream, || {
            let branch = stream.fork().unwrap();
            mem::fill(&branch, &mut pinned, 7).unwrap();
            stream.join(&branch).unwrap();
        });
        assert!(!context.is_in_multi_stream_mode());
        for _ in 0..2 {
            pinned.copy_from_slice(&[0]).unwrap();
            hold_briefly(&stream);
            graph.launch().unwrap();
            assert_eq!(pinned.to_vec().unwrap(), [7], "a branch that has been dropped");
        }

        let stream = context.new_stream().unwrap();
        let graph = capture(&stream, || mem::fill(&stream, &mut pinned, 8).unwrap());
        hold_briefly(&stream);
        graph.launch().unwrap();
        drop((graph, stream));
        assert_eq!(pinned.to_vec().unwrap(), [8], "a replay whose graph and stream have been dropped");
    });
}

#[test]
#[gpu_checked(no_sync)]
fn the_host_waits_for_a_replay_of_cudarcs_copy_on_a_stream_that_no_helper_has_had() {
    isolated(|| {
        let context = CudaContext::new(0).unwrap();
        let mut pinned = mem::pinned::<u32>(&context.default_stream(), 1).unwrap();
        let stream = context.new_stream().unwrap();
        let graph = capture(&stream, || stream.memset_zeros(&mut pinned).unwrap());
        for _ in 0..2 {
            pinned.copy_from_slice(&[7]).unwrap();
            hold_briefly(&stream);
            graph.launch().unwrap();
            assert_eq!(pinned.to_vec().unwrap(), [0]);
        }
    });
}

#[test]
fn a_buffer_from_a_helper_can_go_into_the_capture_of_a_contexts_first_stream() {
    isolated(|| {
        let context = CudaContext::new(0).unwrap();
        // An older cudarc's drop waits for the event of its own captured memset, and fails the context's next call.
        let mut kept = Vec::new();
        for first in [context.default_stream(), context.per_thread_stream()] {
            let mut buffer = mem::alloc_zeros::<u32>(&first, 1).unwrap();
            mem::fill(&first, &mut buffer, 7).unwrap();
            let stream = context.new_stream().unwrap();
            let graph = capture(&stream, || stream.memset_zeros(&mut buffer).unwrap());
            graph.launch().and(stream.synchronize()).unwrap();
            drop((graph, stream));
            assert_eq!(mem::to_host(&first, &buffer).unwrap(), [0]);
            kept.push(buffer);
        }
    });
}

#[test]
fn a_reader_leaves_alone_the_streams_that_another_thread_may_begin_to_capture() {
    on_stand_in("", || {
        let context = CudaContext::new(0).unwrap();
        let stream = context.per_thread_stream();
        let [only_for_helpers, uploaded] = [(); 2].map(|()| mem::pinned::<u32>(&stream, 1).unwrap());
        stream.clone_htod(&uploaded).unwrap();
        on_another_thread(|| {
            let mut device = ready(&stream, &[0]);
            assert!(!calls(|| _ = only_for_helpers.to_vec()).contains(&"cuStreamSynchronize".into()));
            let upload = calls(|| mem::copy(&stream, &uploaded, &mut device).unwrap());
            assert!(!upload.contains(&"cuEventCreate".into()), "it has joined another stream");
        });
    });
}

#[test]
fn a_buffer_that_is_made_during_a_capture_is_zeroed_at_once_and_adds_no_node() {
    isolated(|| {
        let stream = Gpu::open().stream;
        stream.begin_capture(GLOBAL).unwrap();
        let (pinned, managed) = (mem::pinned::<u32>(&stream, 2).unwrap(), mem::managed::<u32>(&stream, 2).unwrap());
        assert_eq!([pinned.to_vec().unwrap(), managed.to_vec().unwrap()], [[0; 2]; 2]);
        assert_eq!(end(&stream).1, 0);
    });
}

#[test]
fn a_graph_uploads_what_a_slice_of_pinned_memory_held_and_what_a_view_of_it_holds() {
    isolated(|| {
        let stream = &Gpu::open().stream;
        let (mut pinned, mut device) = (mem::pinned::<u32>(stream, 2).unwrap(), ready(stream, &[7; 2]));
        let graph = capture(stream, || unsafe {
            mem::copy(stream, &pinned.as_slice().unwrap()[..1], &mut device.slice_mut(..1)).unwrap();
            mem::copy(stream, &pinned.slice(1..), &mut device.slice_mut(1..)).unwrap();
        });
        pinned.copy_from_slice(&[1; 2]).unwrap();
        graph.launch().unwrap();
        assert_eq!(mem::to_host(stream, &device).unwrap(), [0, 1]);
    });
}

/// The stand-in runs a graph's nodes in turn, so there the record of calls shows the edge.
#[test]
fn a_use_on_one_branch_of_a_capture_comes_behind_a_use_on_another() {
    extern "C" fn nap(_: *mut std::ffi::c_void) {
        std::thread::sleep(Duration::from_millis(50));
    }
    isolated(|| {
        let stream = &Gpu::open().stream;
        let [mut shared, mut apart] = [(); 2].map(|()| ready(stream, &[0; 2]));
        let graph = capture(stream, || {
            let branch = stream.fork().unwrap();
            gpu_expect!(unsafe { sys::cuLaunchHostFunc(stream.cu_stream(), Some(nap), null_mut()) });
            mem::fill(stream, &mut shared, 1).unwrap();
            for (buffer, needs_edge) in [(&mut apart, false), (&mut shared, true)] {
                let mut fill = || mem::fill(&branch, buffer, 2).unwrap();
                if is_stand_in() {
                    assert_eq!(calls(fill).contains(&"cuStreamUpdateCaptureDependencies".into()), needs_edge);
                } else {
                    fill();
                }
            }
            stream.join(&branch).unwrap();
        });
        graph.launch().unwrap();
        assert_eq!(mem::to_host(stream, &shared).unwrap(), [2; 2]);
    });
}

#[test]
fn a_buffer_that_a_graph_allocates_goes_through_helpers_and_cudarc_alike() {
    isolated(|| {
        let stream = &Gpu::open().stream;
        let mut result = mem::pinned::<u32>(stream, 2).unwrap();
        let graph = capture(stream, || {
            let mut scratch = std::mem::ManuallyDrop::new(mem::to_device(stream, &[1u32, 2]).unwrap());
            stream.memset_zeros(&mut scratch.slice_mut(..1)).unwrap();
            mem::copy(stream, &*scratch, &mut result).unwrap();
        });
        graph.launch().unwrap();
        assert_eq!(result.to_vec().unwrap(), [0, 2]);
    });
}

#[test]
fn a_process_ends_well_while_a_graphs_buffers_are_being_freed() {
    for _ in 0..5 {
        let stderr = isolated(|| {
            let stream = other_context().new_stream().unwrap();
            let mut buffers: Vec<_> = (0..50).map(|_| mem::pinned::<u32>(&stream, 1 << 16).unwrap()).collect();
            let graph =
                capture(&stream, || buffers.iter_mut().for_each(|buffer| mem::fill(&stream, buffer, 1).unwrap()));
            drop((buffers, stream, graph));
        });
        assert_eq!(stderr, "");
    }
}
