//! `Suspect`, and the settings that name a launch. Each public function is a scenario.

use crate::fixtures::{has_reports, with_reports, Gpu, BAD_ADDRESS, ONE_THREAD};
use gpucheck::cudarc::driver::sys::{self, CUdeviceptr};
use gpucheck::cudarc::driver::PushKernelArg;
use gpucheck::{gpu_check, gpu_checked, gpu_expect, Error, ErrorKind, Location, Result, Suspect};
use std::ptr::null_mut;
use std::time::Duration;

/// A library's one line for all its launches.
#[gpu_checked]
#[track_caller]
fn store(gpu: &Gpu, target: CUdeviceptr) -> Result<()> {
    let mut builder = gpu.stream.launch_builder(&gpu.store);
    builder.arg(&target).arg(&0u32);
    unsafe { builder.launch(ONE_THREAD) }?;
    Ok(())
}

fn caller_of(suspect: &Suspect) -> u32 {
    let caller: Option<Location> = suspect.caller();
    caller.unwrap().line()
}

/// The error, and the line that has asked for the bad launch.
fn fault(gpu: &Gpu) -> (Error, u32) {
    let (launched, line) = (store(gpu, BAD_ADDRESS), line!());
    (launched.and_then(|()| gpu_check!(gpu.stream.synchronize())).unwrap_err(), line)
}

pub fn suspects(gpu: &Gpu) {
    store(gpu, gpu.word).unwrap();
    gpu_expect!(gpu.stream.synchronize());
    let (error, line) = fault(gpu);

    let suspects: &[Suspect] = error.suspects();
    assert_eq!(suspects.len(), 1, "a sync clears its stream's earlier launches");
    let (location, call): (Location, &str) = (suspects[0].location(), suspects[0].call());
    assert_eq!((location.file(), call, caller_of(&suspects[0])), (file!(), "builder.launch(ONE_THREAD)", line));
    assert_eq!((suspects[0].kernel(), suspects[0].count()), (Some("store"), 1u64));
    assert_eq!(error.culprit().is_some(), cfg!(any(feature = "breadcrumbs", feature = "sync-check")));

    let later = gpu_check!(gpu.stream.synchronize()).unwrap_err();
    assert_eq!(caller_of(&later.suspects()[0]), line, "an error that follows gives the fault's own");
}

pub fn culprit(gpu: &Gpu) {
    store(gpu, gpu.word).unwrap();
    let (error, line) = fault(gpu);
    let culprit: Option<&Suspect> = error.culprit();
    assert_eq!(caller_of(culprit.unwrap()), line);
}

/// A launch that runs too long is reported, and the program goes on.
#[gpu_checked]
pub fn stall(gpu: &Gpu) {
    let mut flag = null_mut();
    unsafe { sys::cuMemHostAlloc(&mut flag, 4, 0) };
    let (flag, address) = (flag.cast::<u32>(), flag as CUdeviceptr);
    unsafe { flag.write_volatile(0) };
    let ((), reports) = with_reports(|| {
        unsafe { gpu.stream.launch_builder(&gpu.wait_for).arg(&address).launch(ONE_THREAD) }.unwrap();
        for _ in (0..3000).take_while(|_| !has_reports()) {
            std::thread::sleep(Duration::from_millis(10));
        }
    });
    unsafe { flag.write_volatile(1) };
    gpu.stream.synchronize().unwrap();
    assert_eq!((reports[0].kind(), reports[0].is_fatal()), (ErrorKind::Stalled, false));
    assert_eq!(reports[0].suspects()[0].kernel(), Some("wait_for"));
}
