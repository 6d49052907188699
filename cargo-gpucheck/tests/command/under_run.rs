//! What happens inside a CUDA program under `run`. Each test runs itself there, on the stand-in.

use crate::project::{assert_has, output_of};
use crate::run::Place;
use gpucheck::cudarc::driver::{PushKernelArg, sys};
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::Duration;
use support::{BAD_ADDRESS, Gpu, ONE_THREAD, driver};

/// `None` in the program itself, which then has the stand-in.
fn this_test_under_run(place: &Place) -> Option<Command> {
    if std::env::var_os("CUDA_COREDUMP_FILE").is_some() {
        driver::load(driver::Driver::StandIn);
        return None;
    }
    let mut command = place.run(&["--"]);
    command.arg(std::env::current_exe().unwrap()).args(["--exact", std::thread::current().name().unwrap()]);
    Some(command)
}

/// As the driver does once it has noticed a fault. Any library will do.
fn load_dumper() {
    std::fs::copy(driver::built_file("libstand_in_nvml.so"), "libcudadebugger.so.1").unwrap();
    // SAFETY: the stand-in has no initialisers.
    std::mem::forget(unsafe { libloading::Library::new("./libcudadebugger.so.1") }.unwrap());
}

/// The test's end is then the program's.
fn dump_late() {
    load_dumper();
    std::thread::spawn(|| {
        std::thread::sleep(Duration::from_millis(200));
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
        let pattern = std::env::var("CUDA_COREDUMP_FILE").unwrap();
        let dump = pattern.replace("%h", host.trim()).replace("%p", &std::process::id().to_string());
        std::fs::copy("made", dump).unwrap();
        std::process::abort();
    });
}

#[track_caller]
fn report_of_abort(mut command: Command) -> String {
    let output = command.output().unwrap();
    let report = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.signal(), Some(libc::SIGABRT), "{report}");
    assert_has(&report, &["an illegal address in kernel `store`"]);
    report
}

#[test]
fn an_exit_waits_for_a_dump_that_no_call_has_told_of() {
    let place = Place::new();
    let Some(command) = this_test_under_run(&place) else {
        return dump_late();
    };
    report_of_abort(command);
}

#[test]
fn output_that_the_exit_would_have_flushed_is_not_lost_to_the_abort() {
    let place = Place::new();
    let Some(mut command) = this_test_under_run(&place) else {
        // SAFETY: it is a C string.
        unsafe { libc::puts(c"the result".as_ptr()) };
        return dump_late();
    };
    assert_has(&String::from_utf8_lossy(&command.output().unwrap().stdout), &["the result"]);
}

#[test]
fn a_forks_exit_does_not_wait_for_its_parents_dump() {
    let source = r#"
        int main() {
            if (!dlopen("./libcudadebugger.so.1", RTLD_NOW)) return 1;
            if (!fork()) exit(5);
            int status;
            alarm(30);
            wait(&status);
            _exit(WEXITSTATUS(status));
        }"#;
    let build = "cc -shared -xc /dev/null -o libcudadebugger.so.1 && \
                 echo \"$0\" | cc -include dlfcn.h -include stdlib.h -include unistd.h -include sys/wait.h -xc - -ldl";
    let output = output_of(&mut Place::new().run(&["sh", "-c", &format!("{build} && exec ./a.out"), source]));
    assert_eq!(output.status, 5, "{}", output.stderr);
}

#[test]
fn a_dump_that_never_begins_is_told_of() {
    let place = Place::new();
    let Some(mut command) = this_test_under_run(&place) else {
        load_dumper();
        std::thread::sleep(Duration::from_secs(120));
        std::process::abort();
    };
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let said = BufReader::new(child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_has(&said, &["has not begun its dump", "`cudaDeviceReset`"]);
}

fn context_outlives_its_drop() -> bool {
    let (gpu, mut is_active) = (Gpu::open(), 0);
    // SAFETY: `nop` takes no argument.
    gpucheck::gpu_expect!(unsafe { gpu.stream.launch_builder(&gpu.nop).launch(ONE_THREAD) });
    drop(gpu);
    // SAFETY: both places are valid.
    unsafe { sys::cuDevicePrimaryCtxGetState(0, &mut 0, &mut is_active) }.result().unwrap();
    is_active == 1
}

#[test]
fn a_context_with_a_checked_launch_is_kept_there_and_nowhere_else() {
    let place = Place::new();
    let Some(mut command) = this_test_under_run(&place) else { return assert!(context_outlives_its_drop()) };
    let output = command.output().unwrap();
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""));
    driver::load(driver::Driver::StandIn);
    assert!(!context_outlives_its_drop());
}

#[gpucheck::gpu_checked]
fn launch_and_fault(gpu: &Gpu) -> gpucheck::Result<()> {
    gpu.stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
    // SAFETY: these are the arguments of `store`, and the stand-in only imitates a bad address.
    unsafe { gpu.stream.launch_builder(&gpu.store).arg(&gpu.good_address).arg(&1u32).launch(ONE_THREAD) }?; // listed
    gpu.stream.end_capture(sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?;
    // SAFETY: `nop` takes no argument.
    unsafe { gpu.stream.launch_builder(&gpu.nop).launch(ONE_THREAD) }?;
    for target in [gpu.good_address, BAD_ADDRESS] {
        // SAFETY: these are the arguments of `store`, and the stand-in only imitates a bad address.
        unsafe { gpu.stream.launch_builder(&gpu.store).arg(&target).arg(&1u32).launch(ONE_THREAD) }?; // listed
    }
    Ok(gpu.stream.synchronize()?)
}

#[test]
fn a_program_with_gpucheck_has_its_launches_listed() {
    let place = Place::new();
    let Some(command) = this_test_under_run(&place) else {
        let report = format!("{:?}", launch_and_fault(&Gpu::open()).unwrap_err());
        assert_has(&report, &["`cargo gpucheck run -- PROGRAM`"]);
        return dump_late();
    };
    let report = report_of_abort(command);
    let listed: Vec<usize> =
        report.split("under_run.rs:").skip(1).map(|rest| rest.split(':').next().unwrap().parse().unwrap()).collect();
    let marked = include_str!("under_run.rs").lines().zip(1..).filter(|(line, _)| line.ends_with("// listed"));
    assert_eq!(listed, marked.map(|(_, number)| number).collect::<Vec<_>>(), "{report}");
    assert_has(&report, &[", in command::under_run::launch_and_fault"]);
}
