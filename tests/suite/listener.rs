//! The one listener on the driver's log.

use crate::common::*;
use std::cell::OnceCell;
use support::driver::calls;

fn refused_launch(gpu: &Gpu, block: u32) {
    gpu.context.bind_to_thread().unwrap();
    assert_eq!(gpu.store_unchecked(block, 0, null_mut()), INVALID);
}

#[test]
fn it_is_registered_once() {
    on_stand_in("", || {
        let gpu = Gpu::open();
        let made = calls(|| {
            for _ in 0..3 {
                gpu_launch!(refused_launch(&gpu, 2048)).unwrap_err();
                gpu_check!(INVALID).unwrap_err();
            }
        });
        let about_the_log: Vec<_> = made.iter().filter(|name| name.starts_with("cuLogs")).collect();
        assert_eq!(about_the_log, ["cuLogsRegisterCallback", "cuLogsDumpToMemory"]);
    });
}

#[test]
fn failures_from_before_it_started_have_their_reasons_on_each_thread() {
    isolated(|| {
        let (gpu, barrier) = (&Gpu::open(), &std::sync::Barrier::new(2));
        let fail_then_check = move |block: u32| {
            refused_launch(gpu, block);
            barrier.wait();
            assert_has(gpu_check!(INVALID).unwrap_err().to_string(), &[&format!("({block},1,1)")]);
        };
        std::thread::scope(|scope| [2001, 2002].map(|block| drop(scope.spawn(move || fail_then_check(block)))));
    });
}

#[test]
fn a_reason_outlasts_a_flood_on_another_thread() {
    isolated(|| {
        let gpu = Gpu::open();
        gpu_launch!(()).unwrap();
        refused_launch(&gpu, 2001);
        std::thread::scope(|scope| drop(scope.spawn(|| (0..300).for_each(|_| refused_launch(&gpu, 2002)))));
        assert_has(gpu_check!(INVALID).unwrap_err().to_string(), &["(2001,1,1)"]);
    });
}

#[test]
fn a_refused_launch_outlasts_a_flood_in_its_own_launcher() {
    isolated(|| {
        let gpu = Gpu::open();
        let flood = || (0..300).for_each(|_| assert_eq!(unsafe { sys::cuMemAlloc_v2(&mut 0, 0) }, INVALID));
        let launcher = || (flood(), refused_launch(&gpu, 2001), flood(), 0).3;
        assert_has(gpu_launch!(launcher()).unwrap_err().to_string(), &["(2001,1,1)"]);
    });
}

#[test]
fn a_launch_takes_no_line_from_before_it_began() {
    isolated(|| {
        let gpu = Gpu::open();
        gpu_launch!(()).unwrap();
        refused_launch(&gpu, 2001);
        let error = gpu_check!(unsafe { gpu.stream.launch_builder(&gpu.nop).launch(threads(2002)) }).unwrap_err();
        let report = whole(&error);
        let reason = report.split("  reason  ").nth(1).unwrap().split("\n  help").next().unwrap();
        assert!(reason.contains("(2002,1,1)") && reason.lines().count() == 1, "{report}");
    });
}

#[test]
fn a_launcher_with_a_checked_one_inside_keeps_its_own_failure() {
    isolated(|| {
        let gpu = Gpu::open();
        let inner = || gpu_launch!(gpu.foreign_launcher()(1, gpu.good_address, null_mut())).unwrap();
        let fails_first = || (refused_launch(&gpu, 2001), inner()).1;
        let fails_last = || (inner(), refused_launch(&gpu, 2002)).1;
        assert_has(gpu_launch!(fails_first()).unwrap_err().to_string(), &["(2001,1,1)"]);
        assert_has(gpu_launch!(fails_last()).unwrap_err().to_string(), &["(2002,1,1)"]);
    });
}

#[test]
fn gpuchecks_own_questions_are_no_failures_of_a_launcher() {
    isolated(|| {
        let _gpu = Gpu::open();
        // With no context here, several of the questions behind this report fail.
        let gathers_a_report = || drop(gpu_check!(CUresult::CUDA_ERROR_NOT_FOUND));
        std::thread::scope(|scope| drop(scope.spawn(|| gpu_launch!(gathers_a_report()).unwrap())));
    });
}

#[test]
fn a_launcher_is_heard_in_a_thread_locals_destructor() {
    static HEARD: Mutex<String> = Mutex::new(String::new());
    struct Flush(&'static Gpu);
    impl Drop for Flush {
        fn drop(&mut self) {
            *HEARD.lock().unwrap() = gpu_launch!(refused_launch(self.0, 2002)).unwrap_err().to_string();
        }
    }
    thread_local!(static FLUSH: OnceCell<Flush> = const { OnceCell::new() });
    isolated(|| {
        let gpu = &*Box::leak(Box::new(Gpu::open()));
        let thread = std::thread::spawn(|| {
            // Made first, so that it is dropped after gpucheck's own.
            FLUSH.with(|flush| _ = flush.set(Flush(gpu)));
            gpu_launch!(refused_launch(gpu, 2001)).unwrap_err();
        });
        thread.join().unwrap();
        assert_has(&*HEARD.lock().unwrap(), &["(2002,1,1)"]);
    });
}

#[gpu_checked(no_sync)]
fn store(gpu: &Gpu, target: u64) -> Result<()> {
    unsafe { gpu.stream.launch_builder(&gpu.store).arg(&target).arg(&1u32).launch(ONE_THREAD) }?;
    Ok(())
}

#[test]
fn a_blocking_launch_that_returns_a_fault_has_caused_it() {
    Isolated::default().env("CUDA_LAUNCH_BLOCKING", "1").run(|| {
        let gpu = Gpu::open();
        (0..3).for_each(|_| store(&gpu, gpu.good_address).unwrap());
        assert_has(store(&gpu, BAD_ADDRESS).unwrap_err().to_string(), &[": caused by this launch"]);
    });
}

#[test]
fn unless_the_listener_had_heard_it_already() {
    Isolated::default().env("CUDA_LAUNCH_BLOCKING", "1").run(|| {
        let gpu = Gpu::open();
        assert_eq!(gpu.store_unchecked(1, BAD_ADDRESS, gpu.stream.cu_stream()), FAULT);
        let on_null_stream =
            gpu_check!(unsafe { gpu.context.default_stream().launch_builder(&gpu.nop).launch(ONE_THREAD) });
        assert_lacks(on_null_stream.unwrap_err().to_string(), &["caused by"]);
    });
}
