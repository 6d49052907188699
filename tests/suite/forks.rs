//! A forked child has only one thread, and must not wait for a lock that another had.

use crate::common::*;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Forks again and again while other threads run the work, and has each child run it once.
fn assert_no_child_hangs(work: impl Fn() + Sync) {
    const FORKS: usize = 200;
    let is_over = AtomicBool::new(false);
    work();
    let fork = |_: &usize| unsafe {
        let (child, mut status) = (libc::fork(), 0);
        if child == 0 {
            libc::alarm(20);
            work();
            libc::_exit(0);
        }
        libc::waitpid(child, &mut status, 0);
        status != 0
    };
    let first_bad = std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    work();
                }
            });
        }
        let first_bad = (0..FORKS).find(fork);
        is_over.store(true, Relaxed);
        first_bad
    });
    assert_eq!(first_bad, None);
}

#[gpu_checked]
fn fail() {
    let _ = unsafe { cuGives(INVALID) };
}

#[test]
fn while_other_threads_fail() {
    for backtrace in ["0", "1"] {
        Isolated::default().env("RUST_BACKTRACE", backtrace).run(|| assert_no_child_hangs(fail));
    }
}

#[test]
fn while_other_threads_fail_with_no_driver() {
    Isolated::default().without_driver().run(|| assert_no_child_hangs(fail));
}

#[test]
fn while_other_threads_launch_and_allocate() {
    #[gpu_checked]
    fn work(gpu: &Gpu) {
        let _ = unsafe { gpu.stream.launch_builder(&gpu.nop).launch(ONE_THREAD) };
        let _ = gpu.stream.alloc_zeros::<u8>(8);
        let _ = gpu.stream.synchronize();
    }
    isolated(|| {
        let gpu = Gpu::open();
        assert_no_child_hangs(|| work(&gpu));
    });
}
