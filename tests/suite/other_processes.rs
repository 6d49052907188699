//! Memory that another process holds.

use crate::common::*;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use support::driver;

const MIB: usize = 1 << 20;
const LEFT: &str = "GPUCHECK_TEST_LEFT";

/// Another process takes all but this much of the card, until the value is dropped.
fn crowd(left: usize) -> Option<Child> {
    if driver::is_stand_in() {
        driver::crowd_stand_in(left);
        return None;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--exact", "other_processes::the_other_process", "--nocapture", "--ignored"])
        .env(LEFT, left.to_string());
    let mut other = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(other.stdout.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().ends_with("crowded")));
    Some(other)
}

fn end(other: Option<Child>) {
    // That closes its stdin.
    other.into_iter().for_each(|other| assert!(other.wait_with_output().unwrap().status.success()));
}

#[test]
#[ignore = "only a part of the other tests"]
fn the_other_process() {
    let Ok(left) = std::env::var(LEFT) else { return };
    let (left, mut piece): (usize, usize) = (left.parse().unwrap(), 16 << 30);
    while piece >= MIB {
        if mem::raw::usage().unwrap().free() < left + piece || mem::raw::malloc(piece).is_err() {
            piece /= 2;
        }
    }
    println!("crowded");
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn an_allocation_that_another_process_crowds_out_says_so() {
    Isolated::default().alone_on_the_card().run(|| {
        let gpu = Gpu::open();
        let other = crowd(128 * MIB);
        let error = mem::alloc_zeros::<u8>(&gpu.stream, 512 * MIB).unwrap_err();
        assert_has(whole(&error), &["NVML shows", "iB  process "]);
        assert!(
            ["held by other processes", "shared by 2 processes"].iter().any(|words| error.to_string().contains(words)),
            "{error}"
        );
        end(other);
    });
}

#[test]
fn a_context_that_cannot_be_made_gets_the_cards_figures() {
    Isolated::default().alone_on_the_card().env("CUDA_VISIBLE_DEVICES", "0").run(|| {
        let other = crowd(64 * MIB);
        let error = gpu_check!(CudaContext::new(0)).unwrap_err();
        assert_eq!((error.kind(), error.device()), (ErrorKind::OutOfMemory, Some(0)));
        assert_has(error.to_string(), &["MiB free of", "held by other processes"]);
        let of_runtime = gpu_check!(unsafe { rt::cudaMalloc(&mut null_mut(), 8) }).unwrap_err();
        assert_has(whole(&of_runtime), &["iB on device 0", "NVML shows other processes"]);
        end(other);
    });
}

#[test]
fn nvml_is_not_asked_while_little_is_unaccounted_for() {
    Isolated::default().alone_on_the_card().run(|| {
        let gpu = Gpu::open();
        assert_lacks(whole(&mem::alloc_zeros::<u8>(&gpu.stream, TOO_MUCH).unwrap_err()), &["NVML"]);
        assert_lacks(std::fs::read_to_string("/proc/self/maps").unwrap(), &["libnvidia-ml"]);
    });
}

#[test]
fn this_process_is_never_called_another() {
    fn picture() -> String {
        let gpu = Gpu::open();
        let _unchecked = gpu.stream.alloc_zeros::<u8>(512 * MIB).unwrap();
        mem::usage(&gpu.stream).unwrap().to_string()
    }
    for options in ["", "container"] {
        on_stand_in(options, || {
            let is_contained = std::env::var("GPUCHECK_STAND_IN").unwrap() == "container";
            assert_has(
                picture(),
                &[if is_contained { "may be this one under another id" } else { "no other compute process" }],
            );
        });
    }
}

#[test]
fn in_a_container_the_list_is_said_to_have_this_process_too() {
    on_stand_in("container", || {
        let gpu = Gpu::open();
        driver::crowd_stand_in(MIB);
        assert_has(mem::usage(&gpu.stream).unwrap().to_string(), &["may be one of them under another id"]);
    });
}

#[test]
fn under_mig_the_figures_are_the_instances_own() {
    on_stand_in("mig", || {
        driver::crowd_stand_in(MIB);
        assert_has(gpu_check!(CudaContext::new(0)).unwrap_err().to_string(), &["1.00 MiB free of 1.00 GiB"]);
    });
}
