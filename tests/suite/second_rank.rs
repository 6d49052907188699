//! Work that is unlikely to have caused a fault is counted, and listed when it matters.

use crate::common::*;

fn kernels(suspects: &[gpucheck::Suspect]) -> Vec<&str> {
    suspects.iter().filter_map(gpucheck::Suspect::kernel).collect()
}

#[gpu_checked(no_sync)]
fn launch(gpu: &Gpu, stream: &CudaStream, kernel: &str) {
    let kernel = gpu.kernel(kernel);
    unsafe { stream.launch_builder(&kernel).launch(ONE_THREAD) }.unwrap();
    std::mem::forget(kernel);
}

#[test]
#[gpu_checked(no_sync)]
fn the_culprit_is_listed_where_unchecked_code_has_recorded_an_event_anew() {
    isolated(|| {
        let (gpu, flag) = (Gpu::open(), Flag::new());
        let (other, event) = (gpu.context.new_stream().unwrap(), gpu.context.new_event(None).unwrap());
        let trap = gpu.kernel("trap");
        launch(&gpu, &gpu.stream, "nop");
        gpu.stream.synchronize().unwrap();
        flag.hold(&gpu.stream);
        unsafe { gpu.stream.launch_builder(&trap).launch(ONE_THREAD) }.unwrap();
        event.record(&gpu.stream).unwrap();
        gpucheck::unchecked!(event.record(&other)).unwrap();
        event.synchronize().unwrap();
        flag.raise();
        let error = gpu_check!(gpu.context.synchronize()).unwrap_err();
        assert_eq!(kernels(error.suspects()), ["trap"], "{error:?}");
        assert_has(error.to_string(), &["kernel `trap`"]);
    });
}

#[test]
#[cfg(any(not(feature = "breadcrumbs"), feature = "sync-check"))]
#[gpu_checked(no_sync)]
fn what_an_asynchronous_copy_has_covered_is_only_counted_beside_a_likelier_kernel() {
    isolated(|| {
        let gpu = Gpu::open();
        let buffer = gpu.stream.alloc_zeros::<u8>(1).unwrap();
        for is_proven in [true, false, false] {
            launch(&gpu, &gpu.stream, "nop");
            if is_proven { gpu.stream.synchronize() } else { gpu.stream.clone_dtoh(&buffer).map(drop) }.unwrap();
        }
        launch(&gpu, &gpu.stream, "trap");
        let error = gpu_check!(gpu.stream.synchronize()).unwrap_err();
        assert_eq!((kernels(error.suspects()), kernels(error.unlikely_suspects())), (vec!["trap"], vec!["nop"]));
        assert_has(whole(&error), &["also    2 launches are less likely"]);
        assert_lacks(whole(&error), &["`nop`"]);
    });
}

/// Device 1 has a good launch, and meets a fault first.
fn fault_on_two_devices(bad_on_second: bool) -> [Error; 2] {
    let [first, second] = [0, 1].map(Gpu::at);
    let flag = Flag::new();
    flag.hold(&first.stream);
    launch(&second, &second.stream, if bad_on_second { "trap" } else { "nop" });
    launch(&first, &first.stream, if bad_on_second { "nop" } else { "trap" });
    if !bad_on_second {
        flag.raise();
    }
    let met_first = gpu_check!(second.stream.synchronize()).unwrap_err();
    flag.raise();
    launch_bad_if_healthy(&first);
    [met_first, gpu_check!(first.stream.synchronize()).unwrap_err()]
}

fn launch_bad_if_healthy(gpu: &Gpu) {
    let _ =
        gpu_check!(unsafe { gpu.stream.launch_builder(&gpu.store).arg(&BAD_ADDRESS).arg(&1u32).launch(ONE_THREAD) });
}

#[test]
fn a_fault_that_reaches_the_whole_process_has_the_suspects_of_every_device() {
    on_stand_in("", || {
        let [met_first, later] = fault_on_two_devices(false);
        assert!(kernels(met_first.suspects()).contains(&"trap"), "{met_first:?}");
        assert_has(later.to_string(), &["follows from the fatal"]);
    });
}

#[test]
fn a_device_that_still_works_is_in_the_second_rank_and_can_have_a_fault_of_its_own() {
    on_stand_in("faults-per-device", || {
        let [met_first, later] = fault_on_two_devices(true);
        assert_eq!(kernels(met_first.suspects()), ["trap"]);
        assert!(BREADCRUMBS || kernels(met_first.unlikely_suspects()) == ["nop"], "{met_first:?}");
        assert!(SYNC_CHECK || kernels(later.suspects()).contains(&"store"), "{later:?}");
    });
}
