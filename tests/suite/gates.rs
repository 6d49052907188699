//! A stream that waits for the host, in whichever build this is.

use crate::blame::assert_blames;
use crate::common::*;
use std::ffi::c_void;
use std::time::Duration;

#[gpu_checked]
fn gate(stream: &CudaStream, flag: &Flag) {
    unsafe { sys::cuStreamWaitValue32_v2(stream.cu_stream(), flag.0, 1, 0) };
}

#[gpu_checked]
fn launch(gpu: &Gpu, stream: &CudaStream, count: usize) {
    for _ in 0..count {
        unsafe { stream.launch_builder(&gpu.nop).launch(ONE_THREAD) }.unwrap();
    }
}

#[gpu_checked]
fn fault(gpu: &Gpu, stream: &CudaStream) -> Result<()> {
    unsafe { stream.launch_builder(&gpu.store).arg(&BAD_ADDRESS).arg(&1u32).launch(ONE_THREAD) }?; // @fault
    Ok(())
}

/// Loading a kernel waits for the whole card, so it must not happen behind a gate.
fn warm_gpu() -> Gpu {
    let gpu = Gpu::open();
    launch(&gpu, &gpu.stream, 1);
    assert_eq!(gpu.store_unchecked(1, gpu.good_address, gpu.stream.cu_stream()), OK);
    gpu_expect!(gpu.context.synchronize());
    gpu
}

#[test]
fn as_many_launches_fit_behind_it_as_without_checks() {
    isolated(|| {
        let (gpu, flag) = (warm_gpu(), Flag::new());
        gate(&gpu.stream, &flag);
        launch(&gpu, &gpu.stream, 1020);
        flag.raise();
        gpu_expect!(gpu.stream.synchronize());
        let error = fault(&gpu, &gpu.stream).and_then(|()| gpu_check!(gpu.stream.synchronize())).unwrap_err();
        assert_blames(&error, &place!("gates.rs", "fault"));
    });
}

#[test]
fn nearly_as_many_fit_on_a_stream_that_is_tied_to_it() {
    isolated(|| {
        let (gpu, flag) = (warm_gpu(), Flag::new());
        let follower = gpu.context.new_stream().unwrap();
        gate(&gpu.stream, &flag);
        follower.join(&gpu.stream).unwrap();
        launch(&gpu, &follower, 990);
        flag.raise();
        gpu_expect!(follower.synchronize());
    });
}

#[test]
fn a_culprit_behind_it_is_listed_and_no_other_launch_is_called_the_cause() {
    isolated(|| {
        let (gpu, flag, unseen) = (warm_gpu(), Flag::new(), Flag::new());
        let other = gpu.context.new_stream().unwrap();
        gate(&gpu.stream, &flag);
        fault(&gpu, &gpu.stream).unwrap();
        unseen.hold(&other);
        launch(&gpu, &other, 1);
        flag.raise();
        let report = whole(&gpu_check!(gpu.stream.synchronize()).unwrap_err());
        assert_has(&report, &[&format!("× {}", place!("gates.rs", "fault"))]);
        assert_lacks(report, &["caused by"]);
    });
}

#[test]
fn a_later_launch_that_has_finished_clears_those_behind_it() {
    isolated(|| {
        let (gpu, flag) = (warm_gpu(), Flag::new());
        gate(&gpu.stream, &flag);
        launch(&gpu, &gpu.stream, 3);
        flag.raise();
        assert_eq!(unsafe { sys::cuStreamSynchronize(gpu.stream.cu_stream()) }, OK);
        launch(&gpu, &gpu.stream, 1);
        let error = fault(&gpu, &gpu.stream).and_then(|()| gpu_check!(gpu.stream.synchronize())).unwrap_err();
        assert_blames(&error, &place!("gates.rs", "fault"));
    });
}

#[test]
fn no_number_of_held_streams_is_waited_for() {
    on_stand_in("", || {
        let (gpu, flag) = (warm_gpu(), Flag::new());
        let streams: Vec<_> = (0..200).map(|_| gpu.context.new_stream().unwrap()).collect();
        streams.iter().for_each(|stream| gate(stream, &flag));
        let made = support::driver::calls(|| streams.iter().for_each(|stream| launch(&gpu, stream, 1)));
        let count = |name: &str| made.iter().filter(|call| call.starts_with(name)).count();
        assert_eq!((count("cuStreamQuery"), count("cuStreamWriteValue")), (if SYNC_CHECK { 400 } else { 0 }, 0));
        flag.raise();
    });
}

#[test]
fn a_callback_that_has_finished_holds_nothing_even_with_its_stream_gone_unsynced() {
    unsafe extern "C" fn sleep(milliseconds: *mut c_void) {
        std::thread::sleep(Duration::from_millis(milliseconds.addr() as u64));
    }
    isolated(|| {
        let (gpu, milliseconds) = (warm_gpu(), std::ptr::without_provenance_mut);
        let other = gpu.context.new_stream().unwrap();
        gpu_expect!(unsafe { sys::cuLaunchHostFunc(other.cu_stream(), Some(sleep), milliseconds(20)) });
        drop(other);
        // Longer than `sync-check` waits near a held stream.
        assert_eq!(unsafe { sys::cuLaunchHostFunc(gpu.stream.cu_stream(), Some(sleep), milliseconds(600)) }, OK);
        let error = fault(&gpu, &gpu.stream).and_then(|()| gpu_check!(gpu.stream.synchronize())).unwrap_err();
        // Near a hold that lasts when it is launched, `breadcrumbs` cannot rule the callback out.
        if BREADCRUMBS {
            assert_has(whole(&error), &[&format!("the launch at {}", place!("gates.rs", "fault"))]);
        } else {
            assert_blames(&error, &place!("gates.rs", "fault"));
        }
    });
}

#[test]
fn a_hold_ends_with_its_context() {
    isolated(|| {
        for _ in 0..3 {
            let (gpu, flag) = (warm_gpu(), Flag::new());
            gate(&gpu.context.default_stream(), &flag);
            flag.raise();
            gpu_expect!(gpu.context.synchronize());
        }
        let gpu = warm_gpu();
        let error = fault(&gpu, &gpu.context.default_stream()).and_then(|()| gpu_check!(gpu.context.synchronize()));
        assert_blames(&error.unwrap_err(), &place!("gates.rs", "fault"));
    });
}
