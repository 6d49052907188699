//! A fault's whole report is not lost when the process ends.

use crate::common::*;

const PREFACE: &str = "gpucheck: at exit, the whole report of a fatal fault:\nCUDA_ERROR_ILLEGAL_ADDRESS (700)";

#[gpu_checked(no_sync)]
fn launch_five(gpu: &Gpu) -> anyhow::Result<()> {
    unsafe { gpu.stream.launch_builder(&gpu.nop).launch(ONE_THREAD) }?;
    unsafe { gpu.stream.launch_builder(&gpu.nop).launch(ONE_THREAD) }?;
    unsafe { gpu.stream.launch_builder(&gpu.nop).launch(ONE_THREAD) }?;
    unsafe { gpu.stream.launch_builder(&gpu.nop).launch(ONE_THREAD) }?;
    unsafe { gpu.stream.launch_builder(&gpu.store).arg(&BAD_ADDRESS).arg(&1u32).launch(ONE_THREAD) }?; // @bad
    Ok(())
}

fn fault() -> anyhow::Error {
    let gpu = Gpu::open();
    launch_five(&gpu).and_then(|()| Ok(gpu_check!(gpu.stream.synchronize(), "waiting")?)).unwrap_err()
}

#[test]
fn anyhow_prints_a_line_and_the_rest_follows_at_exit() {
    let stderr = isolated(|| eprintln!("Error: {:?}", fault()));
    let (line, report) = stderr.split_once(PREFACE).unwrap();
    assert_eq!(line.contains(&place!("at_exit.rs", "bad")), BREADCRUMBS, "{line}");
    assert_eq!(line.contains("suspects: 5 lines; the whole report lists all"), !BREADCRUMBS, "{line}");
    assert_has(report, &[&place!("at_exit.rs", "bad"), "\n  while   waiting", "\n  help"]);
}

#[test]
fn so_it_does_for_a_fault_that_only_cudarcs_drop_met() {
    let stderr = isolated(|| {
        let gpu = Gpu::open();
        let pinned = unsafe { gpu.context.alloc_pinned::<u8>(8) }.unwrap();
        launch_five(&gpu).unwrap();
        drop(pinned);
    });
    assert_has(stderr, &[PREFACE, "at      unchecked code\n", &place!("at_exit.rs", "bad")]);
}

#[test]
fn a_report_that_was_formatted_is_not_repeated() {
    assert_eq!(isolated(|| drop(whole(Error::find(fault().as_ref()).unwrap()))), "");
}

#[test]
fn a_program_with_a_reporter_gets_nothing_on_stderr() {
    assert_eq!(isolated(|| drop((Reports::collect(), fault()))), "");
}

#[test]
fn nor_does_one_whose_failures_were_not_fatal() {
    assert_eq!(isolated(|| drop(gpu_check!(Gpu::open().stream.alloc_zeros::<u8>(TOO_MUCH)))), "");
}

#[test]
fn a_forked_child_does_not_repeat_it() {
    unsafe extern "C" {
        fn fork() -> i32;
        fn wait(status: *mut i32) -> i32;
    }
    let stderr = on_stand_in("", || {
        drop(fault());
        match unsafe { fork() } {
            0 => std::process::exit(0),
            child => assert_eq!(unsafe { wait(&mut 0) }, child),
        }
    });
    assert_eq!(stderr.matches(PREFACE).count(), 1, "{stderr}");
}
