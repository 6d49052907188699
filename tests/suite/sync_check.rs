//! What makes `sync-check` safe to leave on.

use crate::common::*;
use support::driver::calls;

fn launch(gpu: &Gpu, stream: &CudaStream, block: u32) -> Result<()> {
    gpu_check!(unsafe { stream.launch_builder(&gpu.nop).launch(threads(block)) }).map(drop)
}

fn waits(work: impl FnOnce()) -> usize {
    calls(work).iter().filter(|name| name.contains("Query") || name.contains("Synchronize")).count()
}

#[test]
fn a_sync_never_replaces_the_calls_own_failure() {
    isolated(|| {
        let gpu = Gpu::open();
        assert_eq!(launch(&gpu, &gpu.stream, 2048).unwrap_err().code(), Some(1));
        assert_eq!(gpu_check!(gpu.stream.alloc_zeros::<u8>(TOO_MUCH)).unwrap_err().code(), Some(2));
    });
}

#[test]
fn a_stored_result_holds_the_fault() {
    #[gpu_checked]
    fn stored(gpu: &Gpu) -> Option<DriverError> {
        let result = unsafe { gpu.stream.launch_builder(&gpu.kernel("trap")).launch(ONE_THREAD) };
        result.err()
    }
    let stderr = isolated(|| assert_eq!(stored(&Gpu::open()).unwrap().0, CUresult::CUDA_ERROR_LAUNCH_FAILED));
    assert_has(stderr, &["caused by this launch, unless by unchecked work on another stream", "trap"]);
}

#[test]
fn it_waits_before_and_after_a_launch_and_nowhere_else() {
    #[gpu_checked(no_sync)]
    fn exempt(gpu: &Gpu) {
        gpu_expect!(mem::fill(&gpu.stream, &mut mem::alloc_zeros(&gpu.stream, 1).unwrap(), 1u8));
        unsafe { gpu.stream.launch_builder(&gpu.nop).launch(ONE_THREAD) }.unwrap();
        gpu_expect!(unsafe { gpu.stream.launch_builder(&gpu.nop).launch(ONE_THREAD) });
    }
    on_stand_in("", || {
        let gpu = Gpu::open();
        assert_eq!(waits(|| launch(&gpu, &gpu.stream, 1).unwrap()), 2);
        assert_eq!(waits(|| gpu_expect!(unsafe { sys::cuMemAlloc_v2(&mut 0, 8) })), 0);
        assert_eq!(waits(|| exempt(&gpu)), 0);
    });
}

#[test]
fn a_checked_wait_for_a_value_is_no_deadlock() {
    isolated(|| {
        let gpu = Gpu::open();
        let (flag, follower) = (Flag::new(), gpu.context.new_stream().unwrap());
        gpu_expect!(unsafe { sys::cuStreamWaitValue32_v2(gpu.stream.cu_stream(), flag.0, 1, 0) });
        launch(&gpu, &gpu.stream, 1).unwrap();
        follower.join(&gpu.stream).unwrap();
        launch(&gpu, &follower, 1).unwrap();
        flag.raise();
        gpu_expect!(gpu.context.synchronize());
        let trapped = gpu_check!(unsafe { gpu.stream.launch_builder(&gpu.kernel("trap")).launch(ONE_THREAD) });
        assert_has(trapped.unwrap_err().to_string(), &[": caused by this launch"]);
    });
}

#[test]
fn a_kernel_that_waits_for_the_host_is_no_deadlock_and_stays_a_suspect() {
    isolated(|| {
        let (gpu, source) = (Gpu::open(), include_str!("sync_check.rs"));
        let (flag, wait_for) = (Flag::new(), gpu.kernel("wait_for"));
        gpu_expect!(unsafe { gpu.stream.launch_builder(&wait_for).arg(&flag.0).launch(ONE_THREAD) }); // @persistent
        flag.raise();
        lose_context(&gpu);
        let suspect = format!("× {}:{}:", file!(), line_of(source, "persistent"));
        assert_has(whole(&gpu_check!(gpu.stream.synchronize()).unwrap_err()), &[&suspect, "not seen to finish"]);
    });
}

#[test]
fn with_an_unknown_stream_the_null_stream_covers_a_blocking_one() {
    isolated(|| {
        let (gpu, mut blocking) = (Gpu::open(), null_mut());
        gpu_expect!(unsafe { sys::cuStreamCreate(&mut blocking, 0) });
        let error = gpu_launch!(gpu.foreign_launcher()(1, BAD_ADDRESS, blocking)).unwrap_err();
        assert_has(error.to_string(), &["caused by this launch"]);
    });
}
