//! What the listener learns from calls that gpucheck never saw.

use crate::common::*;
use support::driver::calls;

#[gpu_checked(no_sync)]
fn bad(gpu: &Gpu) -> Result<()> {
    unsafe { gpu.stream.launch_builder(&gpu.store).arg(&BAD_ADDRESS).arg(&1u32).launch(ONE_THREAD) }?; // @bad
    Ok(())
}

#[test]
fn first_fault_has_one_that_no_checked_call_came_near() {
    isolated(|| {
        let gpu = Gpu::open();
        lose_context(&gpu);
        let fault = gpucheck::first_fault().unwrap();
        assert_eq!((fault.is_fatal(), fault.code(), fault.location().line()), (true, Some(700), 0));
        assert_has(fault.to_string(), &["(700) in `cuStreamSynchronize` in unchecked code: "]);
    });
}

#[test]
fn the_first_checked_call_to_meet_it_still_gets_the_whole_report() {
    isolated(|| {
        let gpu = Gpu::open();
        assert!(gpucheck::first_fault().is_none());
        bad(&gpu).unwrap();
        assert!(gpu.stream.synchronize().is_err());
        assert_eq!(gpucheck::first_fault().unwrap().suspects()[0].kernel(), Some("store"));
        let checked = gpu_check!(gpu.stream.synchronize()).unwrap_err();
        assert_has(whole(&checked), &[&place!("unchecked_code.rs", "bad"), "\n  on      device 0"]);
        assert_eq!(gpucheck::first_fault().unwrap().location(), checked.location());
    });
}

#[test]
fn a_health_check_calls_no_driver_once_the_listener_runs() {
    on_stand_in("", || {
        let gpu = Gpu::open();
        assert!(gpucheck::first_fault().is_none());
        lose_context(&gpu);
        assert_eq!(calls(|| drop(whole(&gpucheck::first_fault().unwrap()))), [""; 0]);
    });
}

#[test]
fn without_a_log_only_checked_calls_count() {
    on_stand_in("no-log", || {
        lose_context(&Gpu::open());
        assert!(gpucheck::first_fault().is_none());
    });
}

#[gpu_checked]
fn capture_broken_by(gpu: &Gpu, breaker: impl FnOnce()) -> Result<()> {
    gpu.stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    breaker();
    unsafe { sys::cuStreamEndCapture(gpu.stream.cu_stream(), &mut null_mut()) };
    Ok(())
}

#[test]
fn a_broken_capture_names_the_call_that_broke_it_and_not_an_older_ones() {
    isolated(|| {
        let gpu = Gpu::open();
        let unchecked = capture_broken_by(&gpu, || _ = unsafe { sys::cuCtxSynchronize() }).unwrap_err();
        assert_has(unchecked.to_string(), &["broken by `cuCtxSynchronize`, in unchecked code"]);
        let checked = capture_broken_by(&gpu, || _ = gpu_check!(gpu.stream.synchronize())).unwrap_err(); // @breaker
        assert_has(
            whole(&checked),
            &[&format!("`gpu.stream.synchronize()` at {}", place!("unchecked_code.rs", "breaker"))],
        );
        assert_lacks(whole(&checked), &["cuCtxSynchronize"]);
    });
}

#[test]
fn so_does_the_error_that_a_drop_in_a_capture_has_left_with_cudarc() {
    isolated(|| {
        let gpu = Gpu::open();
        let module = gpu.context.load_module(gpucheck::cudarc::nvrtc::Ptx::from_src(support::PTX)).unwrap();
        gpu.stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        gpu_expect!(unsafe { gpu.stream.launch_builder(&gpu.nop).launch(ONE_THREAD) });
        drop(module);
        let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        let error = gpu_check!(gpu.stream.end_capture(flags)).err().unwrap();
        assert_has(error.to_string(), &["broken by `cuModuleUnload`, in unchecked code"]);
        assert_has(whole(&error), &["parked in some Drop", "or the drop that makes it"]);
    });
}

#[test]
fn a_launch_that_only_returns_a_drops_fault_is_no_suspect() {
    isolated(|| {
        let gpu = Gpu::open();
        let null = gpu.context.default_stream();
        lose_context(&gpu);
        gpu.context.record_err(gpu.context.synchronize());
        let error = gpu_check!(unsafe { null.launch_builder(&gpu.nop).launch(ONE_THREAD) }).unwrap_err();
        assert!(error.is_fatal() && error.suspects().is_empty(), "{error:?}");
    });
}

#[test]
fn a_fault_mentions_the_failures_that_nobody_acted_on() {
    fn misses_a_failure() -> i32 {
        unsafe { sys::cuMemAlloc_v2(&mut 0, TOO_MUCH) };
        0
    }
    isolated(|| {
        let gpu = Gpu::open();
        for _ in 0..10 {
            gpu_check!(gpu.stream.alloc_zeros::<u8>(TOO_MUCH)).unwrap_err();
        }
        gpu_launch!(misses_a_failure()).unwrap(); // @launcher
        assert_eq!(gpu.store_unchecked(2048, 0, null_mut()), INVALID);
        mem::alloc_zeros::<u8>(&gpu.stream, TOO_MUCH).unwrap_err();
        let fault = bad(&gpu).and_then(|()| gpu_check!(gpu.stream.synchronize())).unwrap_err();
        let inside = format!("inside `misses_a_failure()` at {}", place!("unchecked_code.rs", "launcher"));
        assert_has(fault.to_string(), &["earlier: CUDA_ERROR_OUT_OF_MEMORY from `cuMemAlloc", &inside]);
        assert_has(whole(&fault), &["CUDA_ERROR_INVALID_VALUE from `cuLaunchKernel`, in unchecked code"]);
        assert_eq!(whole(&fault).matches("OUT_OF_MEMORY").count(), 1, "{fault:?}");
    });
}
