//! What proves that a launch has finished, and what only looks as if it did.
//!
//! Each case launches at one site and then waits in some way. A fault from unchecked work then shows
//! how many of those launches are still listed. A mark would prove them all, so this needs a build
//! without breadcrumbs.

use crate::common::*;
use gpucheck::cudarc::driver::{CudaEvent, result};
use rt::cudaMemcpyKind::{cudaMemcpyDeviceToDevice, cudaMemcpyDeviceToHost};

const GLOBAL: sys::CUstreamCaptureMode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
const AUTO_FREE: sys::CUgraphInstantiate_flags =
    sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;

#[gpu_checked(no_sync)]
fn launch(gpu: &Gpu, stream: CUstream) {
    unsafe { sys::cuLaunchKernel(gpu.nop.cu_function(), 1, 1, 1, 1, 1, 1, 0, stream, null_mut(), null_mut()) }; // @launch
}

/// The rows of the list of suspects, after a fault that nothing checked has caused.
fn suspects_of_a_fault(gpu: &Gpu) -> Vec<String> {
    gpu.context.bind_to_thread().unwrap();
    lose_context(gpu);
    let report = first_rank(&gpu_check!(gpu.stream.synchronize()).unwrap_err());
    report.lines().filter(|line| line.contains(" × ")).map(|line| line.trim().to_owned()).collect()
}

fn launches_listed(gpu: &Gpu) -> u64 {
    let (rows, place) = (suspects_of_a_fault(gpu), place!("proofs.rs", "launch"));
    rows.iter()
        .filter(|row| row.contains(&place))
        .map(|row| row.split(' ').next().unwrap().parse::<u64>().unwrap())
        .sum()
}

fn blocking_stream() -> CUstream {
    let mut stream = null_mut();
    assert_eq!(unsafe { sys::cuStreamCreate(&mut stream, 0) }, OK);
    stream
}

/// The handles of 100 that were alive at once, and have been dropped.
fn old_handles<T, H>(make: impl Fn() -> T, handle: impl Fn(&T) -> H) -> Vec<H> {
    (0..100).map(|_| make()).collect::<Vec<_>>().iter().map(handle).collect()
}

/// Makes them until one has such a handle. The others stay meanwhile, or their own would come back.
fn with_reused_handle<T>(is_reused: impl Fn(&T) -> bool, mut make: impl FnMut() -> Result<T>) -> T {
    let mut made: Vec<_> = (0..500).map(|_| make().unwrap()).collect();
    made.swap_remove(made.iter().position(is_reused).expect("the driver reuses handles"))
}

/// Each body starts with one launch on `s`, a non-blocking stream whose handle is `raw`.
macro_rules! cases {
    ($($name:ident($gpu:ident, $s:ident, $raw:ident) leaves $expected:literal $body:block)*) => {$(
        #[test]
        fn $name() {
            #[allow(unused_variables, unused_unsafe, unused_braces)]
            #[gpu_checked(no_sync)]
            fn run($gpu: &Gpu, $s: Arc<CudaStream>, $raw: CUstream) -> Result<()> {
                unsafe { $body };
                Ok(())
            }
            isolated(|| {
                let gpu = Gpu::open();
                let stream = gpu.context.new_stream().unwrap();
                let raw = stream.cu_stream();
                launch(&gpu, raw);
                run(&gpu, stream, raw).unwrap();
                assert_eq!(launches_listed(&gpu), $expected);
            });
        }
    )*};
}

cases! {
    nothing(gpu, s, raw) leaves 1 {}

    a_sync_of_its_stream(gpu, s, raw) leaves 1 { s.synchronize()?; launch(gpu, raw) }
    a_sync_through_the_runtime(gpu, s, raw) leaves 0 { rt::cudaStreamSynchronize(raw.cast()); }
    a_sync_through_the_result_layer(gpu, s, raw) leaves 0 { result::stream::synchronize(raw)? }
    a_sync_called_as_a_function(gpu, s, raw) leaves 0 { CudaStream::synchronize(&s)? }
    a_sync_in_a_macro_inside_unsafe(gpu, s, raw) leaves 0 { gpu_try!(sys::cuStreamSynchronize(raw)) }
    a_good_poll(gpu, s, raw) leaves 0 { while sys::cuStreamQuery(raw) != OK {} }
    a_poll_that_is_not_ready(gpu, s, raw) leaves 1 {
        let flag = Flag::new();
        flag.hold(&s);
        assert_eq!(sys::cuStreamQuery(raw), NOT_READY);
        assert!(!s.record_event(None)?.is_complete() && !s.record_event(None)?.try_is_complete()?);
        flag.raise();
    }
    a_sync_of_another_stream(gpu, s, raw) leaves 1 { gpu.stream.synchronize()? }
    a_later_stream_with_the_same_handle(gpu, s, raw) leaves 101 {
        let used = || gpu.context.new_stream().inspect(|stream| launch(gpu, stream.cu_stream())).unwrap();
        let handles = old_handles(used, |stream| stream.cu_stream());
        let later = with_reused_handle(|later: &Arc<CudaStream>| handles.contains(&later.cu_stream()), || Ok(gpu.context.new_stream()?));
        launch(gpu, later.cu_stream());
        later.synchronize()?;
    }

    a_sync_of_its_context(gpu, s, raw) leaves 0 { launch(gpu, null_mut()); gpu.context.synchronize()? }
    a_raw_sync_of_its_context(gpu, s, raw) leaves 0 { rt::cudaDeviceSynchronize(); }
    a_sync_of_another_context_on_the_card(gpu, s, raw) leaves 2 {
        launch(gpu, null_mut());
        let second = CudaContext::new_non_primary(0, 0)?;
        second.synchronize()?;
        second.default_stream().synchronize()?;
        sys::cuCtxSynchronize();
        std::mem::forget(second);
    }
    a_sync_of_the_null_stream_covers_only_blocking_streams(gpu, s, raw) leaves 1 {
        launch(gpu, blocking_stream());
        launch(gpu, null_mut());
        gpu.context.default_stream().synchronize()?;
    }
    a_sync_of_this_threads_own_stream(gpu, s, raw) leaves 1 {
        let own = gpu.context.per_thread_stream();
        launch(gpu, own.cu_stream());
        own.synchronize()?;
    }
    a_sync_of_other_threads_own_streams(gpu, s, raw) leaves 2 {
        launch(gpu, gpu.context.per_thread_stream().cu_stream());
        for _ in 0..130 {
            std::thread::scope(|scope| drop(scope.spawn(|| gpu.context.per_thread_stream().synchronize().unwrap())));
        }
    }

    an_event_covers_only_what_is_ahead_of_it(gpu, s, raw) leaves 2 {
        let event = s.record_event(None)?;
        (0..2).for_each(|_| launch(gpu, raw));
        event.synchronize()?;
    }
    an_event_that_is_polled(gpu, s, raw) leaves 0 {
        let event = gpu.context.new_event(None)?;
        event.record(&s)?;
        while !event.is_complete() {}
    }
    an_event_of_the_runtimes(gpu, s, raw) leaves 0 {
        let mut event = null_mut();
        rt::cudaEventCreate(&mut event);
        rt::cudaEventRecord(event, raw.cast());
        rt::cudaEventSynchronize(event);
    }
    a_timing_between_two_events(gpu, s, raw) leaves 0 {
        let timed = Some(sys::CUevent_flags::CU_EVENT_DEFAULT);
        let start = s.record_event(timed)?;
        launch(gpu, raw);
        start.elapsed_ms(&s.record_event(timed)?)?;
    }
    an_event_that_was_recorded_anew_elsewhere(gpu, s, raw) leaves 1 {
        let event = s.record_event(None)?;
        event.record(&gpu.stream)?;
        event.synchronize()?;
    }
    a_launchs_timing_events_with_the_same_handles(gpu, s, raw) leaves 1 {
        let handles = old_handles(|| s.record_event(None).unwrap(), CudaEvent::cu_event);
        let mut timed = gpu.stream.launch_builder(&gpu.nop);
        timed.record_kernel_launch(sys::CUevent_flags::CU_EVENT_DEFAULT);
        let is_reused = |(_, end): &(CudaEvent, CudaEvent)| handles.contains(&end.cu_event());
        let (start, end) = with_reused_handle(is_reused, || Ok(timed.launch(ONE_THREAD)?.unwrap()));
        start.elapsed_ms(&end)?;
    }
    the_users_own_methods_with_the_names_of_waits(gpu, s, raw) leaves 1 {
        trait NeverWaits {
            fn synchronize(&self) -> Result<(), DriverError> { Ok(()) }
            fn try_is_complete(&self) -> Result<Option<()>, DriverError> { Ok(None) }
            fn elapsed_ms(&self, _: &CudaEvent) -> Result<Option<f32>, DriverError> { Ok(None) }
        }
        impl NeverWaits for CudaStream {}
        impl NeverWaits for Gpu {}
        impl NeverWaits for gpucheck::cudarc::driver::CudaSlice<u8> {}
        s.try_is_complete()?;
        gpu.elapsed_ms(&s.record_event(None)?)?;
        s.alloc_zeros::<u8>(4)?.synchronize()?;
        gpu_try!(gpu.synchronize(), stream = s);
    }
    a_later_event_with_the_same_handle(gpu, s, raw) leaves 1 {
        let handles = old_handles(|| s.record_event(None).unwrap(), CudaEvent::cu_event);
        with_reused_handle(|later: &CudaEvent| handles.contains(&later.cu_event()), || Ok(gpu.context.new_event(None)?)).synchronize()?;
    }

    a_copy_into_a_new_vec(gpu, s, raw) leaves 0 { s.clone_dtoh(&s.alloc_zeros::<u8>(4)?)?; }
    a_copy_into_a_vec(gpu, s, raw) leaves 0 { s.memcpy_dtoh(&s.alloc_zeros::<u8>(4)?, &mut vec![0; 4])? }
    a_copy_into_an_array(gpu, s, raw) leaves 0 { s.clone().memcpy_dtoh(&s.alloc_zeros::<u8>(4)?, &mut [0; 4])? }
    a_raw_copy_into_pageable_memory(gpu, s, raw) leaves 0 { sys::cuMemcpyDtoHAsync_v2([0u8; 4].as_mut_ptr().cast(), gpu.good_address, 4, raw); }
    a_copy_of_nothing(gpu, s, raw) leaves 1 {
        s.clone_dtoh(&s.alloc_zeros::<u8>(0)?)?;
        sys::cuMemcpyDtoHAsync_v2([0u8; 4].as_mut_ptr().cast(), gpu.good_address, 0, raw);
    }
    a_copy_into_pinned_memory(gpu, s, raw) leaves 1 {
        let (pinned, buffer) = (Flag::new().0 as *mut u8, s.alloc_zeros::<u8>(4)?);
        sys::cuMemcpyDtoHAsync_v2(pinned.cast(), gpu.good_address, 4, raw);
        s.memcpy_dtoh(&buffer, std::slice::from_raw_parts_mut(pinned, 4))?;
    }
    a_blocking_copy_covers_only_blocking_streams(gpu, s, raw) leaves 1 {
        launch(gpu, blocking_stream());
        rt::cudaMemcpy(Flag::new().0 as _, gpu.good_address as _, 4, cudaMemcpyDeviceToHost);
        launch(gpu, null_mut());
        sys::cuMemcpyDtoH_v2([0u8; 4].as_mut_ptr().cast(), gpu.good_address, 4);
    }
    a_blocking_copy_within_the_device(gpu, s, raw) leaves 2 {
        launch(gpu, null_mut());
        rt::cudaMemcpy(gpu.good_address as _, (gpu.good_address + 4) as _, 4, cudaMemcpyDeviceToDevice);
    }

    a_launch_into_a_capture_never_runs(gpu, s, raw) leaves 1 {
        s.begin_capture(GLOBAL)?;
        launch(gpu, raw);
        s.end_capture(AUTO_FREE)?;
    }
}

#[test]
fn a_graph_runs_on_the_stream_that_it_was_captured_from() {
    #[gpu_checked(no_sync)]
    fn run(gpu: &Gpu) -> Result<()> {
        let stream = gpu.context.new_stream()?;
        stream.begin_capture(GLOBAL)?;
        launch(gpu, stream.cu_stream());
        let graph = stream.end_capture(AUTO_FREE)?.unwrap();
        graph.launch()?;
        stream.synchronize()?;
        graph.launch()?; // @replay
        Ok(gpu.stream.synchronize()?)
    }
    isolated(|| {
        let gpu = Gpu::open();
        run(&gpu).unwrap();
        let suspects = suspects_of_a_fault(&gpu);
        assert!(matches!(&suspects[..], [row] if row.contains(&place!("proofs.rs", "replay"))), "{suspects:?}");
    });
}

#[test]
fn work_that_returns_before_it_is_done_is_listed_and_a_refused_launch_is_not() {
    #[gpu_checked(no_sync, on_error = report)]
    fn run(gpu: &Gpu) {
        unsafe {
            rt::cudaMemset(gpu.good_address as _, 0, 4);
            sys::cuMemcpyDtoD_v2(gpu.good_address, gpu.good_address + 4, 4);
            // A stream cannot write a value to memory from a pool.
            let mut word = 0;
            sys::cuMemAlloc_v2(&mut word, 4);
            sys::cuStreamWriteValue32_v2(gpu.stream.cu_stream(), word, 1, 0);
            gpu.stream.launch_builder(&gpu.nop).launch(threads(2048)).unwrap_err();
        }
    }
    isolated(|| {
        let gpu = Gpu::open();
        run(&gpu);
        let suspects = suspects_of_a_fault(&gpu).join("\n");
        assert_has(&suspects, &["cudaMemset", "cuMemcpyDtoD_v2", "cuStreamWriteValue32_v2"]);
        assert_lacks(&suspects, &["2048"]);
    });
}

#[test]
fn a_first_launch_that_makes_its_threads_context_current_is_on_the_null_stream() {
    #[gpu_checked(no_sync)]
    fn run(address: u64) {
        unsafe { rt::cudaMemset(address as _, 0, 4) };
        unsafe { rt::cudaStreamSynchronize(null_mut()) };
    }
    isolated(|| {
        let gpu = Gpu::open();
        std::thread::scope(|scope| drop(scope.spawn(|| run(gpu.good_address))));
        assert_eq!(suspects_of_a_fault(&gpu), [""; 0]);
    });
}

#[test]
#[gpu_checked(no_sync)]
fn a_sync_of_the_primary_context_covers_a_green_contexts_stream() {
    isolated(|| {
        let gpu = Gpu::open();
        let (mut description, mut green, mut stream) = (null_mut(), null_mut(), null_mut());
        unsafe {
            let mut resource = std::mem::MaybeUninit::zeroed();
            sys::cuDeviceGetDevResource(0, resource.as_mut_ptr(), sys::CUdevResourceType::CU_DEV_RESOURCE_TYPE_SM);
            sys::cuDevResourceGenerateDesc(&mut description, resource.as_mut_ptr(), 1);
            sys::cuGreenCtxCreate(&mut green, description, 0, 1);
            sys::cuGreenCtxStreamCreate(&mut stream, green, 1, 0);
            sys::cuMemsetD32Async(gpu.good_address, 0, 1, stream);
        }
        gpu.context.synchronize().unwrap();
        assert_eq!(suspects_of_a_fault(&gpu), [""; 0]);
    });
}
