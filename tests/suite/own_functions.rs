//! The user's own functions that launch, or have one of cudarc's names, do things that cudarc's never do.

use crate::blame::assert_blames;
use crate::common::*;
use support::driver::calls;

#[test]
fn the_driver_hears_no_more_of_a_stream_that_the_call_has_dropped() {
    fn launch(_: Arc<CudaStream>, _: u32) -> Result<(), DriverError> {
        Ok(())
    }
    trait Finish: Sized {
        fn synchronize(self) -> Result<(), DriverError> {
            Ok(())
        }
    }
    impl Finish for Box<Arc<CudaStream>> {}
    #[gpu_checked]
    fn run(s: Arc<CudaStream>, way: u8) {
        match way {
            0 => launch(s, 1).unwrap(),
            1 => gpu_check!(launch(s, 1), stream = s).unwrap(),
            _ => Box::new(s).synchronize().unwrap(),
        }
    }
    on_stand_in("", || {
        let gpu = Gpu::open();
        for way in 0..3 {
            let stream = gpu.context.new_stream().unwrap();
            let made = calls(|| run(stream, way));
            let destroyed = made.iter().position(|name| name.starts_with("cuStreamDestroy")).unwrap();
            // `sync-check` still waits for the null stream, as it does for any unknown one.
            let allowed: &[&str] = if SYNC_CHECK && way < 2 { &["cuStreamIsCapturing", "cuStreamQuery"] } else { &[] };
            let later: Vec<_> = made[destroyed + 1..].iter().filter(|name| name.starts_with("cuStream")).collect();
            assert_eq!(later, allowed, "way {way}");
        }
    });
}

#[test]
fn a_sync_that_skips_a_capturing_stream_leaves_the_capture_whole() {
    mod stream {
        pub unsafe fn synchronize(_: super::CUstream) -> Result<(), super::DriverError> {
            Ok(())
        }
    }
    #[gpu_checked]
    fn run(s: &Arc<CudaStream>) -> Result<()> {
        s.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
        unsafe { stream::synchronize(s.cu_stream()) }?;
        s.end_capture(sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?;
        Ok(())
    }
    isolated(|| run(&Gpu::open().stream).unwrap());
}

#[test]
fn a_mutable_argument_may_be_read_by_a_later_one() {
    struct Counts<'a> {
        step: usize,
        all: &'a mut [usize],
    }
    unsafe fn launch_step(counts: &mut Counts<'_>, step: usize) {
        counts.step += step;
    }
    fn launch(all: &mut [usize], length: usize) {
        all[0] += length;
    }
    fn record(all: &mut [usize], length: usize) {
        all[1] += length;
    }
    #[gpu_checked]
    impl Counts<'_> {
        fn run(&mut self, nested: &mut [&mut [usize]; 1]) {
            unsafe { launch_step(self, self.step) };
            launch(self.all, self.all.len());
            record(self.all, self.all.len());
            launch(nested[0], nested[0].len());
        }
    }
    let (mut counts, mut nested) = (Counts { step: 1, all: &mut [0, 0] }, [0]);
    counts.run(&mut [&mut nested]);
    assert_eq!((counts.step, &*counts.all, nested), (2, &[2, 2][..], [1]));
}

#[test]
fn a_closure_in_a_block_gets_its_signature_from_the_callee() {
    struct Pool;
    impl Pool {
        fn launch(&self, job: impl Fn(&str) -> usize) -> usize {
            job("four")
        }
    }
    #[gpu_checked]
    fn run(pool: &Pool, shared: &Arc<usize>) -> usize {
        pool.launch({
            let shared = shared.clone();
            move |text| text.len() + *shared
        })
    }
    assert_eq!(run(&Pool, &Arc::new(1)), 5);
}

#[test]
fn a_download_may_be_the_users_own_or_need_its_turbofish() {
    use gpucheck::cudarc::driver::{DevicePtr, DeviceRepr};
    trait RawDownload {
        fn clone_dtoh(&self, address: u64) -> u64 {
            address
        }
    }
    impl RawDownload for CudaStream {}
    #[gpu_checked]
    fn run<T: DeviceRepr, B: DevicePtr<T> + DevicePtr<u8>>(s: &Arc<CudaStream>, buffer: &B) -> Result<(u64, usize)> {
        let bare: &CudaStream = s;
        Ok((bare.clone_dtoh(7), s.clone_dtoh::<T, B>(buffer)?.len()))
    }
    isolated(|| {
        let stream = Gpu::open().stream;
        assert_eq!(run::<u8, _>(&stream, &stream.alloc_zeros(3).unwrap()).unwrap(), (7, 3));
    });
}

#[test]
fn a_macro_covers_the_calls_ahead_of_its_last() {
    isolated(|| {
        let gpu = Gpu::open();
        let (launch_store, address, raw) = (gpu.foreign_launcher(), gpu.good_address, gpu.stream.cu_stream());
        let in_a_block = gpu_launch!(
            {
                launch_store(1500, address, raw);
                launch_store(1, address, raw)
            },
            stream = gpu.stream
        );
        assert_has(whole(&in_a_block.unwrap_err()), &["(1500,1,1)"]);

        let mut builder = gpu.stream.launch_builder(&gpu.nop);
        let mapped = gpu_check!(unsafe { builder.launch(threads(1600)) }.map(drop), stream = gpu.stream);
        assert_has(whole(&mapped.unwrap_err()), &["(1600,1,1)"]);
        let stored = unsafe { builder.launch(threads(1700)) };
        assert_has(whole(&gpu_check!(stored, stream = gpu.stream).unwrap_err()), &["(1700,1,1)"]);
        gpu_expect!(gpu.stream.synchronize());

        let mut builder = gpu.stream.launch_builder(&gpu.store);
        builder.arg(&BAD_ADDRESS).arg(&1u32);
        let launched = gpu_check!(unsafe { builder.launch(ONE_THREAD) }.map(drop), stream = gpu.stream); // @mapped
        let error = launched.and_then(|()| gpu_check!(gpu.stream.synchronize())).unwrap_err();
        assert_blames(&error, &place!("own_functions.rs", "mapped"));
    });
}

#[test]
fn a_launch_that_never_returns_is_cleared_by_a_sync() {
    fn refuse() -> Result<Result<(), DriverError>> {
        Err(gpu_check!(unsafe { cuGives(INVALID) }).unwrap_err())
    }
    fn leave_early(gpu: &Gpu) -> Result<()> {
        gpu_try!(refuse()?, stream = gpu.stream);
        Ok(())
    }
    isolated(|| {
        let gpu = Gpu::open();
        let launch_and_panic = || -> Result<(), DriverError> { std::panic::resume_unwind(Box::new(())) };
        leave_early(&gpu).unwrap_err();
        let attempt = std::panic::AssertUnwindSafe(|| gpu_check!(launch_and_panic(), stream = gpu.stream));
        std::panic::catch_unwind(attempt).unwrap_err();
        gpu_expect!(gpu.stream.synchronize());
        crate::records::assert_nothing_is_unfinished(&gpu);
    });
}

#[test]
#[cfg(feature = "sync-check")]
fn neither_a_wrapper_nor_a_refused_launch_is_a_rival() {
    #[gpu_checked]
    fn launch_store(gpu: &Gpu, block: u32) -> Result<(), DriverError> {
        let mut builder = gpu.stream.launch_builder(&gpu.store);
        builder.arg(&BAD_ADDRESS).arg(&1u32);
        unsafe { builder.launch(threads(block)) }.map(drop) // @inner
    }
    isolated(|| {
        let gpu = Gpu::open();
        gpu_check!(launch_store(&gpu, 1500), stream = gpu.stream).unwrap_err();
        gpu_check!(launch_store(&gpu, 1), stream = gpu.stream).unwrap_err();
        assert_blames(&gpucheck::first_fault().unwrap(), &place!("own_functions.rs", "inner"));
    });
}

#[test]
fn a_number_is_no_fault_unless_the_context_says_so() {
    #[allow(non_snake_case)]
    extern "C" fn cudaKernelArch() -> i32 {
        700
    }
    #[gpu_checked]
    fn architecture() -> i32 {
        cudaKernelArch();
        cudaKernelArch()
    }
    isolated(|| {
        let (gpu, reports) = (Gpu::open(), Reports::collect());
        assert_eq!(architecture(), 700);
        reports.assert_none();
        assert!(gpucheck::first_fault().is_none() && last_error().is_none());
        lose_context(&gpu);
        assert!(gpu_check!(cudaKernelArch()).unwrap_err().is_fatal());
    });
}

#[test]
fn a_launcher_may_destroy_the_raw_stream_that_it_is_given() {
    unsafe fn launch_and_forget(gpu: &Gpu, stream: CUstream, status: CUresult) -> CUresult {
        assert_eq!(gpu.store_unchecked(1, gpu.good_address, stream), OK);
        assert_eq!(unsafe { [sys::cuStreamSynchronize(stream), sys::cuStreamDestroy_v2(stream)] }, [OK; 2]);
        status
    }
    #[gpu_checked]
    fn launch(gpu: &Gpu, status: CUresult) -> Result<()> {
        let mut stream = null_mut();
        unsafe { sys::cuStreamCreate(&mut stream, 1) };
        unsafe { launch_and_forget(gpu, stream, status) };
        Ok(())
    }
    Isolated::default().env("GPUCHECK", "breadcrumbs").run(|| {
        let gpu = Gpu::open();
        // The real driver crashes on a dead handle, sooner or later, and the stand-in keeps a record of each call.
        for status in [OK, INVALID].repeat(100) {
            let run = || assert_eq!(launch(&gpu, status).is_ok(), status == OK);
            if !support::driver::is_stand_in() {
                run();
                continue;
            }
            let calls = support::driver::calls(run).join(" ");
            let afterwards = calls.split_once("cuStreamDestroy").unwrap().1;
            assert_lacks(afterwards, &["cuStreamGet", "WriteValue"]);
        }
    });
}
