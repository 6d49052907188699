//! The host sees a pinned or managed buffer only when the device is done with it, and waits for no more.

use super::*;
use gpucheck::cudarc::driver::{DevicePtrMut, result};
use support::driver::calls;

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
        assert_eq!(pinned.to_vec().unwrap(), [7; 4]);
    });
}

#[test]
#[gpu_checked(no_sync)]
fn a_copy_into_a_slice_is_over_when_it_returns_even_if_the_slice_is_pinned() {
    isolated(|| {
        let stream = &Gpu::open().stream;
        let (device, mut pinned) =
            (mem::to_device(stream, &[7u32; 4]).unwrap(), mem::pinned::<u32>(stream, 4).unwrap());
        let slice = unsafe { pinned.as_mut_slice() }.unwrap();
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
        assert_eq!(pinned.to_vec().unwrap(), [7]);
    });
}

#[test]
#[gpu_checked(no_sync)]
fn reading_waits_for_a_writer_on_any_stream() {
    isolated(|| {
        for_each_pair_of_streams(|pair, own, user| {
            for way in 0..4 {
                let (mut pinned, source) = (mem::pinned::<u32>(own, 2).unwrap(), ready(user, &[7; 2]));
                hold_briefly(user);
                match way {
                    0 => mem::copy(user, &source, &mut pinned).unwrap(),
                    1 => user.memcpy_dtoh(&source, &mut pinned).unwrap(),
                    2 => mem::fill(user, &mut unsafe { pinned.slice_mut(..) }, 7).unwrap(),
                    _ => user.memcpy_dtod(&source, &mut pinned).unwrap(),
                }
                assert_eq!(on_another_thread(|| pinned.to_vec().unwrap()), [7; 2], "{pair}, way {way}");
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
                    true => mem::copy(user, unsafe { pinned.as_slice() }.unwrap(), &mut target).unwrap(),
                }
                on_another_thread(|| pinned.copy_from_slice(&[1; 2]).unwrap());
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
        managed.copy_from_slice(&[1; 2]).unwrap();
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
        managed.copy_from_slice(&[1; 2]).unwrap();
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
                true => other.memset_zeros(&mut unsafe { pinned.slice_mut(..1) }),
            }
            .unwrap();
            assert_eq!(pinned.to_vec().unwrap(), [0, 1]);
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
            let read = || pinned.to_vec().unwrap()[0];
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
        let uploaded = mem::pinned::<u32>(&own, 2).unwrap();
        let (flag, null, mut target) = (Flag::new(), second_handle.default_stream(), ready(&busy, &[0; 2]));
        mem::fill(&user, &mut pinned, 1).unwrap();
        flag.hold(&busy);
        flag.hold(&null);
        mem::fill(&null, &mut waiting, 3).unwrap();
        mem::fill(&user, &mut unsafe { pinned.slice_mut(1..) }, 2).unwrap();
        mem::copy(&busy, &uploaded, &mut target).unwrap();
        flag.hold(&user);
        assert_eq!(pinned.to_vec().unwrap(), [1, 2]);
        flag.raise();
        assert_eq!(waiting.to_vec().unwrap(), [3; 2]);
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

#[test]
#[gpu_checked(no_sync)]
fn a_view_that_a_helper_has_used_makes_no_wait_for_other_threads() {
    isolated(|| {
        let stream = CudaContext::new(0).unwrap().per_thread_stream();
        let (mut pinned, flag) = (mem::pinned::<u32>(&stream, 2).unwrap(), Flag::new());
        mem::fill(&stream, &mut unsafe { pinned.slice_mut(1..) }, 1).and(gpu_check!(stream.synchronize())).unwrap();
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
            assert_eq!(pinned.to_vec().unwrap(), [0, 1]);
            flag.raise();
        });
    });
}

#[test]
#[gpu_checked(no_sync)]
fn a_kernel_that_cudarc_records_makes_no_wait_for_the_null_stream() {
    on_stand_in("", || {
        let gpu = Gpu::open();
        let (null, mut pinned) = (gpu.context.default_stream(), mem::pinned::<u32>(&gpu.stream, 1).unwrap());
        unsafe { null.launch_builder(&gpu.store).arg(&mut pinned).arg(&7u32).launch(ONE_THREAD) }.unwrap();
        let flag = Flag::new();
        flag.hold(&null);
        assert_eq!(pinned.to_vec().unwrap(), [7]);
        flag.raise();
    });
}

#[test]
#[gpu_checked(no_sync)]
fn a_kernel_on_another_contexts_default_stream_is_waited_for() {
    isolated(|| {
        let mut pinned = mem::pinned::<u32>(&Gpu::open().stream, 1).unwrap();
        let other = other_context();
        let store = other.load_module(Ptx::from_src(support::PTX)).unwrap().load_function("store").unwrap();
        let stream = other.default_stream();
        hold_briefly(&stream);
        unsafe { stream.launch_builder(&store).arg(&mut pinned).arg(&7u32).launch(ONE_THREAD) }.unwrap();
        assert_eq!(pinned.to_vec().unwrap(), [7]);
    });
}

#[test]
#[gpu_checked(no_sync)]
fn a_view_or_a_raw_pointer_on_the_buffers_own_stream_is_waited_for_from_any_thread() {
    isolated(|| {
        let stream = CudaContext::new(0).unwrap().per_thread_stream();
        let [mut viewed, mut pointed_to] = [(); 2].map(|()| mem::pinned::<u8>(&stream, 1).unwrap());
        let address = pointed_to.device_ptr_mut(&stream).0;
        for buffer in [&mut viewed, &mut pointed_to] {
            buffer.copy_from_slice(&[7]).unwrap();
        }
        hold_briefly(&stream);
        stream.memset_zeros(&mut unsafe { viewed.slice_mut(..) }).unwrap();
        assert_eq!(on_another_thread(|| viewed.to_vec().unwrap()), [0]);
        hold_briefly(&stream);
        unsafe { sys::cuMemsetD8Async(address, 0, 1, stream.cu_stream()) };
        assert_eq!(on_another_thread(|| pointed_to.to_vec().unwrap()), [0]);
    });
}

#[test]
#[gpu_checked(no_sync)]
fn a_buffer_that_only_helpers_use_makes_no_thread_wait_for_its_makers_stream() {
    isolated(|| {
        let stream = CudaContext::new(0).unwrap().per_thread_stream();
        let (mut pinned, flag) = (mem::pinned::<u32>(&stream, 2).unwrap(), Flag::new());
        mem::fill(&stream, &mut pinned, 1).unwrap();
        flag.hold(&stream);
        assert_eq!(on_another_thread(|| pinned.to_vec().unwrap()), [1; 2]);
        flag.raise();
    });
}

#[test]
#[gpu_checked(no_sync)]
fn writing_waits_for_two_readers_that_cudarc_has_enqueued() {
    isolated(|| {
        let context = CudaContext::new(0).unwrap();
        let [own, slow, fast] = [(); 3].map(|()| context.new_stream().unwrap());
        for is_at_once in [false, true] {
            let mut pinned = mem::pinned::<u32>(&own, 2).unwrap();
            let [mut first, mut second] = [&slow, &fast].map(|stream| ready(stream, &[7; 2]));
            hold_briefly(&slow);
            // Another thread has taken its guard, and drops it only behind the slow read.
            let early_guard = is_at_once.then(|| on_another_thread(|| pinned.device_ptr(&fast).1));
            slow.memcpy_htod(&pinned, &mut first).unwrap();
            drop(early_guard);
            if !is_at_once {
                fast.memcpy_htod(&pinned, &mut second).unwrap();
            }
            pinned.copy_from_slice(&[1; 2]).unwrap();
            assert_eq!(mem::to_host(&slow, &first).unwrap(), [0; 2], "at once: {is_at_once}");
        }
    });
}

#[test]
fn host_access_costs_the_same_however_many_threads_have_read_the_buffer() {
    on_stand_in("", || {
        let stream = CudaContext::new(0).unwrap().per_thread_stream();
        let pinned = mem::pinned::<u32>(&stream, 1).unwrap();
        let calls_after = |threads: usize| {
            for _ in 0..threads {
                on_another_thread(|| {
                    drop((mem::to_device(&stream, &pinned).unwrap(), stream.clone_htod(&pinned).unwrap()))
                });
            }
            calls(|| _ = pinned.to_vec())
        };
        let objects = support::driver::objects_in_stand_in();
        assert_eq!(calls_after(2), calls_after(200));
        assert!(holds_no_more_than(Some(objects)));
    });
}

#[test]
fn a_use_leaves_the_current_context_as_it_was() {
    on_stand_in("", || {
        let gpu = Gpu::open();
        let mut pinned = mem::pinned::<u32>(&gpu.stream, 1).unwrap();
        drop(pinned.device_ptr_mut(&other_context().default_stream()));
        // This forgets that use, and so drops the last owner of its context.
        mem::fill(&gpu.stream, &mut pinned, 1).unwrap();
        assert_eq!(result::ctx::get_current().unwrap(), Some(gpu.context.cu_ctx()));
    });
}

#[test]
fn a_slice_of_another_length_is_refused_and_nothing_is_written() {
    isolated(|| {
        let mut managed = mem::managed::<u32>(&Gpu::open().stream, 2).unwrap();
        let (error, line) = (managed.copy_from_slice(&[1; 3]).unwrap_err(), line!());
        assert_eq!((error.kind(), error.location().line()), (ErrorKind::LengthMismatch, line));
        assert_eq!(managed.to_vec().unwrap(), [0; 2]);
    });
}

#[test]
fn the_driver_copies_managed_memory_that_the_host_may_not_touch() {
    on_stand_in("no-concurrent-access", || {
        let mut managed = mem::managed::<u32>(&Gpu::open().stream, 2).unwrap();
        assert!(calls(|| managed.copy_from_slice(&[1, 2]).unwrap()).contains(&"cuMemcpyHtoDAsync_v2".into()));
        assert!(calls(|| assert_eq!(managed.to_vec().unwrap(), [1, 2])).contains(&"cuMemcpyDtoHAsync_v2".into()));
    });
}

#[test]
#[gpu_checked(no_sync)]
fn a_helper_comes_behind_what_cudarc_has_enqueued_on_another_threads_stream() {
    isolated(|| {
        let context = CudaContext::new(0).unwrap();
        let (null, per_thread) = (context.default_stream(), context.per_thread_stream());
        let mut pinned = mem::pinned::<u32>(&null, 2).unwrap();
        null.memset_zeros(&mut pinned).unwrap();
        on_another_thread(|| {
            hold_briefly(&per_thread);
            per_thread.memset_zeros(&mut pinned).unwrap();
        });
        mem::fill(&per_thread, &mut pinned, 7).unwrap();
        assert_eq!(pinned.to_vec().unwrap(), [7; 2]);
    });
}

#[test]
#[gpu_checked(no_sync)]
fn a_write_waits_for_a_kernel_that_reads_after_another_threads_has() {
    isolated(|| {
        let gpu = Gpu::open();
        let (home, saxpy) = (gpu.context.new_stream().unwrap(), gpu.kernel("saxpy"));
        let (mut x, mut y) = (mem::managed::<f32>(&home, 1).unwrap(), mem::alloc_zeros::<f32>(&gpu.stream, 1).unwrap());
        x.copy_from_slice(&[1.0]).unwrap();
        let mut add = || unsafe {
            gpu.stream.launch_builder(&saxpy).arg(&1f32).arg(&x).arg(&mut y).arg(&1usize).launch(ONE_THREAD).unwrap();
        };
        on_another_thread(&mut add);
        hold_briefly(&gpu.stream);
        add();
        x.copy_from_slice(&[5.0]).unwrap();
        assert_eq!(mem::to_host(&gpu.stream, &y).unwrap(), [2.0]);
    });
}
