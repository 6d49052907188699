//! The reporter and the fatal handler, also under load.

use crate::common::*;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

#[gpu_checked]
fn discard(status: CUresult) {
    let _ = unsafe { cuGives(status) };
}

#[test]
fn reports_go_to_stderr_by_default() {
    assert_has(isolated(|| discard(INVALID)), &["gpucheck: CUDA_ERROR_INVALID_VALUE (1) in `cuGives(status)`\n  at "]);
}

#[test]
fn a_closed_stderr_causes_no_panic() {
    unsafe extern "C" {
        fn dup2(from: i32, to: i32) -> i32;
    }
    let stderr = isolated(|| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(unsafe { dup2(std::os::fd::AsRawFd::as_raw_fd(&writer), 2) }, 2);
        discard(INVALID);
    });
    assert_eq!(stderr, "");
}

#[test]
fn reports_from_many_threads_do_not_interleave() {
    let codes = [1, 2, 3, 100, 101, 200, 201, 400];
    let stderr = isolated(|| {
        let discard_thrice = |code| (0..3).for_each(|_| discard(unsafe { std::mem::transmute::<u32, CUresult>(code) }));
        std::thread::scope(|scope| codes.into_iter().for_each(|code| drop(scope.spawn(move || discard_thrice(code)))));
    });
    let reports: Vec<_> = stderr.split("gpucheck: ").skip(1).collect();
    assert_eq!(reports.len(), 24);
    assert!(reports.iter().all(|report| report.matches("\n  at ").count() == 1 && report.ends_with('\n')), "{stderr}");
}

#[test]
fn a_site_that_keeps_failing_is_reported_a_few_times_then_counted() {
    isolated(|| {
        let reports = Reports::collect();
        (0..1000).for_each(|_| discard(INVALID));
        let told = reports.take();
        assert_eq!(told.len(), 5);
        assert_has(whole(&told[4]), &["failed 1000 times here"]);
        discard(CUresult::CUDA_ERROR_NOT_FOUND);
        reports.take_one();
    });
}

#[test]
fn a_reporter_may_panic_or_fail_or_replace_itself() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let stderr = isolated(|| {
        gpucheck::set_reporter(|_| panic!("the reporter is broken"));
        discard(INVALID);
        gpucheck::set_reporter(|_| {
            CALLS.fetch_add(1, SeqCst);
            discard(CUresult::CUDA_ERROR_NOT_FOUND);
            gpucheck::set_reporter(|_| {});
        });
        discard(INVALID);
        assert_eq!(CALLS.load(SeqCst), 1);
    });
    assert_has(stderr, &["gpucheck: CUDA_ERROR_INVALID_VALUE", "gpucheck: CUDA_ERROR_NOT_FOUND"]);
}

#[test]
fn a_fatal_handler_can_end_the_process() {
    fn abort_the_job(error: &Error) -> ! {
        std::process::exit(40 + error.code().unwrap())
    }
    let output = Isolated::default().run_to_its_death(|| {
        gpucheck::set_fatal_handler(abort_the_job);
        gpu_expect!(INVALID);
    });
    assert_eq!(output.status.code(), Some(41));
}

#[test]
fn a_fatal_handler_that_returns_or_fails_ends_in_a_panic() {
    isolated(|| {
        gpucheck::set_fatal_handler(|_| {});
        assert_has(panic_message(|| gpu_expect!(INVALID)), &["INVALID_VALUE"]);
        gpucheck::set_fatal_handler(|_| gpu_expect!(CUresult::CUDA_ERROR_NOT_FOUND));
        assert_has(panic_message(|| gpu_expect!(INVALID)), &["NOT_FOUND"]);
    });
}

#[test]
fn sixteen_threads_each_get_their_own_failures() {
    #[gpu_checked]
    fn launch(gpu: &Gpu, block: u32) -> Result<()> {
        unsafe { gpu.stream.launch_builder(&gpu.nop).launch(threads(block)) }?; // @launch
        Ok(())
    }
    #[gpu_checked]
    fn allocate(gpu: &Gpu, len: usize) -> Result<()> {
        gpu.stream.alloc_zeros::<u8>(len)?; // @allocate
        Ok(())
    }
    fn work(seed: u32) {
        let (device, mut random) = (seed as usize % 2, fastrand::Rng::with_seed(seed.into()));
        let gpu = Gpu::at(device);
        for _ in 0..300 {
            let fails = random.u8(..4) == 0;
            let (outcome, place, own_detail) = if random.bool() {
                (
                    launch(&gpu, if fails { 2000 + seed } else { 1 }),
                    place!("handlers.rs", "launch"),
                    format!("({},1,1)", 2000 + seed),
                )
            } else {
                let len = if fails { TOO_MUCH + seed as usize } else { 64 };
                (allocate(&gpu, len), place!("handlers.rs", "allocate"), format!("{len} × u8"))
            };
            assert_eq!(outcome.is_err(), fails);
            let Err(error) = outcome else { continue };
            assert_eq!((error.device(), last_error().unwrap().location()), (Some(device), error.location()));
            assert_has(error.to_string(), &[&place]);
            // The driver's log may have rolled over, but it never gives another thread's line.
            let line = error.to_string();
            assert!(line.contains(&own_detail) || !(line.contains(",1,1)") || line.contains('×')), "{line}");
        }
    }
    let stderr =
        on_stand_in("", || std::thread::scope(|scope| (0..16).for_each(|seed| drop(scope.spawn(move || work(seed))))));
    assert_eq!(stderr, "");
}

#[cfg(feature = "tracing")]
#[test]
fn with_tracing_a_report_is_a_structured_event() {
    use tracing::{Event, Metadata, span};
    struct Fields(Arc<Mutex<Vec<String>>>);
    impl tracing::Subscriber for Fields {
        fn enabled(&self, _: &Metadata<'_>) -> bool {
            true
        }
        fn event(&self, event: &Event<'_>) {
            event.record(&mut |field: &tracing::field::Field, value: &dyn std::fmt::Debug| {
                self.0.lock().unwrap().push(format!("{field}={value:?}"))
            });
        }
        fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
            span::Id::from_u64(1)
        }
        fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
        fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
        fn enter(&self, _: &span::Id) {}
        fn exit(&self, _: &span::Id) {}
    }
    let stderr = isolated(|| {
        let (_gpu, fields) = (Gpu::open(), Arc::default());
        tracing::subscriber::with_default(Fields(Arc::clone(&fields)), || discard(INVALID));
        assert_has(
            fields.lock().unwrap().join(" "),
            &["status=\"CUDA_ERROR_INVALID_VALUE\"", "code=1", "device=0", "fatal=false", "line="],
        );
    });
    assert_eq!(stderr, "");
}
