//! The host sees a pinned or managed buffer only when the device is done with it, and waits for no more.

use crate::capture::end;
use crate::common::*;
use gpucheck::cudarc::driver::{CudaSlice, DevicePtr, DevicePtrMut, result};
use support::driver::calls;

const GLOBAL: sys::CUstreamCaptureMode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;

/// Holds a stream for a moment, so that whatever does not wait for it is caught.
fn hold_briefly(stream: &CudaStream) {
    stream.context().bind_to_thread().unwrap();
    let flag = Flag::new();
    flag.hold(stream);
    std::thread::spawn(move || {
        std::thread::sleep(std::time::Duration::from_millis(50));
        flag.raise();
    });
}

#[test]
#[gpu_checked(no_sync)]
fn host_access_waits_for_a_stream_that_has_been_dropped() {
    isolated(|| {
        let context = CudaContext::new(0).unwrap();
        let (mut pinned, temporary) =
            (mem::pinned::<u32>(&context.default_stream(), 4).unwrap(), context.new_stream().unwrap());
        hold_briefly(&temporary);
        mem::fill(&temporary, &mut pinned, 7).unwrap();
        drop(temporary);
        assert_eq!(pinned.as_slice().unwrap(), [7; 4]);
    });
}

#[test]
#[gpu_checked(no_sync)]
fn a_copy_into_a_slice_is_over_when_it_returns_even_if_the_slice_is_pinned() {
    isolated(|| {
        let stream = &Gpu::open().stream;
        let (device, mut pinned) =
            (mem::to_device(stream, &[7u32; 4]).unwrap(), mem::pinned::<u32>(stream, 4).unwrap());
        let slice = pinned.as_mut_slice().unwrap();
        hold_briefly(stream);
        mem::copy(stream, &device, slice).unwrap();
        assert_eq!(slice, [7; 4]);
    });
}

#[test]
fn dropping_a_pinned_buffer_leaves_a_parked_error_parked() {
    isolated(|| {
        let gpu = Gpu::open();
        let pinned = mem::pinned::<u8>(&gpu.stream, 1).unwrap();
        gpu.context.record_err::<()>(Err(DriverError(INVALID)));
        drop(pinned);
        assert_eq!(gpu.context.check_err(), Err(DriverError(INVALID)));
    });
}

#[test]
fn host_access_waits_for_a_kernel_on_another_stream() {
    #[gpu_checked(no_sync)]
    fn store_later(gpu: &Gpu, other: &Arc<CudaStream>, target: &mut mem::Pinned<u32>) {
        unsafe { other.launch_builder(&gpu.store).arg(target).arg(&7u32).launch(ONE_THREAD) }.unwrap();
    }
    isolated(|| {
        let gpu = Gpu::open();
        let (other, mut pinned) = (gpu.context.new_stream().unwrap(), mem::pinned::<u32>(&gpu.stream, 1).unwrap());
        hold_briefly(&other);
        store_later(&gpu, &other, &mut pinned);
        assert_eq!(pinned.as_slice().unwrap(), [7]);
    });
}

fn borrowed_stream(context: &Arc<CudaContext>, flags: u32) -> Arc<CudaStream> {
    let mut handle = null_mut();
    assert_eq!(unsafe { sys::cuStreamCreate(&mut handle, flags) }, OK);
    unsafe { context.wrap_borrowed_stream(handle) }
}

/// Each state of cudarc's in which it may record no event: a buffer's own stream, and its user's.
fn for_each_pair_of_streams(test: impl Fn(&str, &Arc<CudaStream>, &Arc<CudaStream>)) {
    let [context, second_handle] = [0, 0].map(|ordinal| CudaContext::new(ordinal).unwrap());
    test("per-thread", &context.per_thread_stream(), &context.per_thread_stream());
    test("default and per-thread", &context.per_thread_stream(), &context.default_stream());
    test("borrowed", &context.default_stream(), &borrowed_stream(&context, 1));
    test("second handle", &context.new_stream().unwrap(), &second_handle.default_stream());
    test("created", &context.new_stream().unwrap(), &context.new_stream().unwrap());
    test(
        "other context",
        &context.default_stream(),
        &CudaContext::new_non_primary(0, 0).unwrap().new_stream().unwrap(),
    );
}

fn on_another_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join().unwrap())
}

fn ready(stream: &Arc<CudaStream>, data: &[u32]) -> CudaSlice<u32> {
    (mem::to_device(stream, data).unwrap(), stream.synchronize().unwrap()).0
}

#[test]
#[gpu_checked(no_sync)]
fn reading_waits_for_a_writer_on_any_stream() {
    isolated(|| {
        for_each_pair_of_streams(|pair, own, user| {
            for way in 0..4 {
                // cudarc gives a view's user no way to be heard of there.
                if way == 3 && ["borrowed", "second handle", "other context"].contains(&pair) {
                    continue;
                }
                let (mut pinned, source) = (mem::pinned::<u32>(own, 2).unwrap(), ready(user, &[7; 2]));
                hold_briefly(user);
                match way {
                    0 => mem::copy(user, &source, &mut pinned).unwrap(),
                    1 => user.memcpy_dtoh(&source, &mut pinned).unwrap(),
                    2 => mem::fill(user, &mut pinned.slice_mut(..), 7).unwrap(),
                    _ => user.memcpy_dtod(&source, &mut pinned.slice_mut(..)).unwrap(),
                }
                assert_eq!(on_another_thread(|| pinned.as_slice().unwrap().to_vec()), [7; 2], "{pair}, way {way}");
            }
        });
    });
}

#[test]
#[gpu_checked(no_sync)]
fn writing_waits_for_a_reader_on_any_stream() {
    isolated(|| {
        for_each_pair_of_streams(|pair, own, user| {
            for is_slice in [false, true] {
                let (mut pinned, mut target) = (mem::pinned::<u32>(own, 2).unwrap(), ready(user, &[7; 2]));
                hold_briefly(user);
                match is_slice {
                    false => mem::copy(user, &pinned, &mut target).unwrap(),
                    true => mem::copy(user, pinned.as_slice().unwrap(), &mut target).unwrap(),
                }
                on_another_thread(|| pinned.as_mut_slice().unwrap().fill(1));
                assert_eq!(mem::to_host(user, &target).unwrap(), [0; 2], "{pair}, as a slice: {is_slice}");
            }
        });
    });
}

#[test]
#[gpu_checked(no_sync)]
fn writing_waits_for_every_reader_also_where_a_handle_has_come_back() {
    isolated(|| {
        let gpu = Gpu::open();
        let mut managed = mem::managed::<u32>(&gpu.stream, 2).unwrap();
        let mut targets = [(); 2].map(|()| ready(&gpu.stream, &[7; 2]));
        for (index, target) in targets.iter_mut().enumerate() {
            let reader = gpu.context.new_stream().unwrap();
            if index == 0 {
                hold_briefly(&reader);
            }
            mem::copy(&reader, &managed, target).unwrap();
        }
        managed.as_mut_slice().unwrap().fill(1);
        assert_eq!(targets.map(|target| mem::to_host(&gpu.stream, &target).unwrap()), [[0; 2]; 2]);
    });
}

#[test]
#[gpu_checked(no_sync)]
fn a_copy_into_another_context_counts_as_a_reader() {
    isolated(|| {
        let gpu = Gpu::open();
        let mut managed = mem::managed::<u32>(&gpu.stream, 2).unwrap();
        let other = CudaContext::new_non_primary(0, 0).unwrap().new_stream().unwrap();
        let (on_device, mut targets) = (ready(&gpu.stream, &[5; 2]), [(); 2].map(|()| ready(&other, &[7; 2])));
        mem::copy(&other, &on_device, &mut targets[0]).unwrap();
        hold_briefly(&other);
        mem::copy(&other, &managed, &mut targets[1]).unwrap();
        managed.as_mut_slice().unwrap().fill(1);
        assert_eq!(targets.map(|target| mem::to_host(&other, &target).unwrap()), [[5; 2], [0; 2]]);
    });
}

#[test]
#[gpu_checked(no_sync)]
fn a_kernel_or_a_view_on_another_stream_comes_after_a_copy() {
    isolated(|| {
        let gpu = Gpu::open();
        let other = gpu.context.new_stream().unwrap();
        assert_eq!(gpu.store_unchecked(1, gpu.good_address, other.cu_stream()), OK);
        for is_view in [false, true] {
            let mut pinned = mem::pinned::<u32>(&gpu.stream, 2).unwrap();
            hold_briefly(&gpu.stream);
            mem::fill(&gpu.stream, &mut pinned, 1).unwrap();
            match is_view {
                false => {
                    unsafe { other.launch_builder(&gpu.store).arg(&mut pinned).arg(&0u32).launch(ONE_THREAD) }.map(drop)
                }
                true => other.memset_zeros(&mut pinned.slice_mut(..1)),
            }
            .unwrap();
            assert_eq!(pinned.as_slice().unwrap(), [0, 1]);
        }
    });
}

#[test]
#[gpu_checked(no_sync)]
fn a_kernel_on_a_per_thread_stream_is_waited_for_from_any_thread() {
    isolated(|| {
        let Gpu { context, stream, store, .. } = Gpu::open();
        drop(stream);
        let (stream, mut pinned) =
            (context.per_thread_stream(), mem::pinned::<u32>(&borrowed_stream(&context, 1), 1).unwrap());
        for value in 1..4u32 {
            hold_briefly(&stream);
            unsafe { stream.launch_builder(&store).arg(&mut pinned).arg(&value).launch(ONE_THREAD) }.unwrap();
            let read = || pinned.as_slice().unwrap()[0];
            assert_eq!(if value < 3 { read() } else { on_another_thread(read) }, value);
        }
    });
}

#[test]
#[gpu_checked(no_sync)]
fn nothing_waits_but_host_access_and_that_not_for_other_work() {
    isolated(|| {
        let [context, second_handle] = [0, 0].map(|ordinal| CudaContext::new(ordinal).unwrap());
        let [own, user, busy] = [(); 3].map(|()| context.new_stream().unwrap());
        let (mut pinned, mut waiting) = (mem::pinned::<u32>(&own, 2).unwrap(), mem::pinned::<u32>(&own, 2).unwrap());
        let (flag, null, mut target) = (Flag::new(), second_handle.default_stream(), ready(&busy, &[0; 2]));
        mem::fill(&user, &mut pinned, 1).unwrap();
        flag.hold(&busy);
        flag.hold(&null);
        mem::fill(&null, &mut waiting, 3).unwrap();
        mem::fill(&user, &mut pinned.slice_mut(1..), 2).unwrap();
        mem::copy(&busy, &pinned, &mut target).unwrap();
        flag.hold(&user);
        assert_eq!(pinned.as_slice().unwrap(), [1, 2]);
        flag.raise();
        assert_eq!(waiting.as_slice().unwrap(), [3; 2]);
    });
}

#[test]
fn the_list_of_users_stays_short() {
    on_stand_in("", || {
        let gpu = Gpu::open();
        let mut pinned = mem::pinned::<u32>(&gpu.stream, 1).unwrap();
        let other = CudaContext::new(1).unwrap();
        let streams: Vec<_> = (0..100).map(|index| [&gpu.context, &other][index % 2].new_stream().unwrap()).collect();
        for stream in &streams {
            stream.context().bind_to_thread().unwrap();
            let _guard = pinned.device_ptr_mut(stream);
            assert_eq!(result::ctx::get_current().unwrap(), Some(stream.context().cu_ctx()));
        }
        let waits = calls(|| _ = pinned.as_slice()).iter().filter(|call| *call == "cuEventSynchronize").count();
        assert!((1..10).contains(&waits), "{waits}");
    });
}

#[test]
#[gpu_checked(no_sync)]
fn cudarcs_own_host_buffers_wait_for_a_helpers_copy() {
    isolated(|| {
        let context = CudaContext::new(0).unwrap();
        for stream in [context.default_stream(), context.per_thread_stream()] {
            let (mut pinned, mut unified) =
                unsafe { (context.alloc_pinned::<u32>(2).unwrap(), context.alloc_unified::<u32>(2, true).unwrap()) };
            let mut device = ready(&stream, &[7; 2]);
            hold_briefly(&stream);
            mem::copy(&stream, &device, &mut pinned).unwrap();
            assert_eq!(pinned.as_slice().unwrap(), [7; 2]);
            hold_briefly(&stream);
            mem::copy(&stream, &device, &mut unified).unwrap();
            assert_eq!(unified.as_slice().unwrap(), [7; 2]);
            hold_briefly(&stream);
            mem::fill(&stream, &mut unified, 8).unwrap();
            assert_eq!(unified.as_slice().unwrap(), [8; 2]);
            hold_briefly(&stream);
            mem::copy(&stream, &pinned, &mut device).unwrap();
            pinned.as_mut_slice().unwrap().fill(0);
            assert_eq!(mem::to_host(&stream, &device).unwrap(), [7; 2]);
        }
    });
}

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
        ours.as_mut_slice().unwrap().fill(3);
        step(&ours);
        let (graph, nodes) = end(&stream);
        ours.as_mut_slice().unwrap().fill(4);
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

fn is_allocated(address: u64) -> bool {
    let (mut attribute, mut id) = (sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_BUFFER_ID, 0u64);
    gpu_expect!(unsafe { sys::cuPointerGetAttributes(1, &mut attribute, &mut (&raw mut id).cast(), address) });
    id != 0
}

#[test]
fn one_that_a_capture_has_used_is_never_freed() {
    isolated(|| {
        let gpu = Gpu::open();
        let (captured, reports) = (gpu.context.new_stream().unwrap(), Reports::collect());
        for (way, is_dropped_inside) in (0..4).flat_map(|way| [(way, false), (way, way != 3)]) {
            let mut pinned = mem::pinned::<u32>(&gpu.stream, 1).unwrap();
            let address = pinned.as_slice().unwrap().as_ptr() as u64;
            captured.begin_capture(GLOBAL).unwrap();
            match way {
                0 => mem::fill(&captured, &mut pinned, 1).unwrap(),
                1 => mem::fill(&captured, &mut pinned.slice_mut(..), 1).unwrap(),
                2 => drop(
                    unsafe { captured.launch_builder(&gpu.store).arg(&mut pinned).arg(&1u32).launch(ONE_THREAD) }
                        .unwrap(),
                ),
                _ => captured.memset_zeros(&mut pinned.slice_mut(..)).unwrap(),
            }
            let pinned = Some(pinned).filter(|_| !is_dropped_inside);
            replay(end(&captured).0, &captured);
            if let Some(pinned) = pinned {
                assert_eq!(pinned.as_slice().unwrap(), [u32::from(way < 3)]);
            }
            assert!(is_allocated(address), "way {way}");
            gpu_expect!(gpu.stream.synchronize());
        }
        reports.assert_none();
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
            assert_eq!(pinned.as_slice().unwrap(), [5]);
            drop(pinned);
            assert_eq!((end(&captured).1, is_allocated(address)), (1, false));
        }
        reports.assert_none();
    });
}

#[test]
fn host_access_that_would_break_a_capture_is_refused() {
    isolated(|| {
        let stream = CudaContext::new(0).unwrap().per_thread_stream();
        let mut pinned = mem::pinned::<u32>(&stream, 1).unwrap();
        stream.memset_zeros(&mut pinned.slice_mut(..)).unwrap();
        stream.begin_capture(GLOBAL).unwrap();
        assert_has(pinned.as_slice().unwrap_err().to_string(), &["before the capture begins"]);
        assert_eq!(end(&stream).1, 0);
    });
}

#[test]
#[gpu_checked(no_sync)]
fn a_view_that_a_helper_has_used_makes_no_wait_for_other_threads() {
    isolated(|| {
        let stream = CudaContext::new(0).unwrap().per_thread_stream();
        let (mut pinned, flag) = (mem::pinned::<u32>(&stream, 2).unwrap(), Flag::new());
        mem::fill(&stream, &mut pinned.slice_mut(1..), 1).and(gpu_check!(stream.synchronize())).unwrap();
        std::thread::scope(|scope| {
            let (held, is_held) = std::sync::mpsc::channel();
            let (stream, flag) = (&stream, &flag);
            scope.spawn(move || {
                stream.context().bind_to_thread().unwrap();
                flag.hold(stream);
                held.send(()).unwrap();
                stream.synchronize().unwrap();
            });
            is_held.recv().unwrap();
            assert_eq!(pinned.as_slice().unwrap(), [0, 1]);
            flag.raise();
        });
    });
}

#[test]
#[gpu_checked(no_sync)]
fn a_view_is_waited_for_when_cudarc_has_stopped_recording() {
    isolated(|| {
        let context = CudaContext::new(0).unwrap();
        let (stream, last) = (context.per_thread_stream(), context.new_stream().unwrap());
        let mut pinned = mem::pinned::<u32>(&stream, 1).unwrap();
        pinned.as_mut_slice().unwrap().fill(7);
        let mut view = pinned.slice_mut(..);
        drop(last);
        hold_briefly(&stream);
        stream.memset_zeros(&mut view).unwrap();
        assert_eq!(on_another_thread(|| pinned.as_slice().unwrap()[0]), 0);
    });
}

#[test]
fn another_threads_capture_refuses_only_what_cannot_be_waited_for() {
    isolated(|| {
        let context = CudaContext::new(0).unwrap();
        let (stream, captured) = (context.per_thread_stream(), borrowed_stream(&context, 0));
        let mut pinned = mem::pinned::<u32>(&stream, 1).unwrap();
        stream.memset_zeros(&mut pinned.slice_mut(..)).unwrap();
        captured.begin_capture(GLOBAL).unwrap();
        assert_eq!([on_another_thread(|| pinned.as_slice().is_ok()), pinned.as_slice().is_ok()], [false, true]);
        assert_eq!(end(&captured).1, 0);
    });
}

#[test]
fn a_view_in_a_per_thread_capture_keeps_its_buffer() {
    isolated(|| {
        let context = CudaContext::new(0).unwrap();
        let (stream, mut pinned) =
            (context.per_thread_stream(), mem::pinned::<u32>(&context.default_stream(), 1).unwrap());
        let address = pinned.as_slice().unwrap().as_ptr() as u64;
        stream.begin_capture(GLOBAL).unwrap();
        stream.memset_zeros(&mut pinned.slice_mut(..)).unwrap();
        assert_eq!(end(&stream).1, 1);
        drop(pinned);
        assert!(is_allocated(address));
    });
}

#[test]
fn passing_threads_that_read_share_their_events() {
    on_stand_in("", || {
        let stream = CudaContext::new(0).unwrap().per_thread_stream();
        let mut pinned = mem::pinned::<u32>(&stream, 1).unwrap();
        (0..100).for_each(|_| on_another_thread(|| drop(mem::to_device(&stream, &pinned).unwrap())));
        assert_eq!(calls(|| _ = pinned.as_mut_slice()).iter().filter(|call| *call == "cuEventSynchronize").count(), 1);
    });
}

#[test]
fn a_kernel_that_cudarc_records_makes_no_wait_for_the_null_stream() {
    on_stand_in("", || {
        let gpu = Gpu::open();
        let (null, mut pinned) = (gpu.context.default_stream(), mem::pinned::<u32>(&gpu.stream, 1).unwrap());
        unsafe { null.launch_builder(&gpu.store).arg(&mut pinned).arg(&7u32).launch(ONE_THREAD) }.unwrap();
        Flag::new().hold(&null);
        assert_eq!(pinned.as_slice().unwrap(), [7]);
        std::mem::forget(pinned);
    });
}
