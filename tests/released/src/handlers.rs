//! `set_reporter`, `set_fatal_handler` and `set_observer`, and what happens without them.

use crate::fixtures::{cuGives, panics, INVALID, NOT_READY};
use gpucheck::{gpu_check, gpu_checked, gpu_expect, set_fatal_handler, set_observer, set_reporter, Error};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::Arc;

pub fn run() {
    fatal_handler();
    reporter();
    observer();
}

/// A count, and a handler that adds to it.
fn counter() -> (Arc<AtomicUsize>, impl Fn(&Error) + Send + Sync + 'static) {
    let count = Arc::new(AtomicUsize::new(0));
    (count.clone(), move |error: &Error| {
        assert_eq!(error.code(), Some(INVALID as i32));
        count.fetch_add(1, Relaxed);
    })
}

fn fatal_handler() {
    assert!(panics(|| gpu_expect!(INVALID)), "the default panics");

    let (calls, handler) = counter();
    set_fatal_handler(handler);
    assert!(panics(|| gpu_expect!(INVALID)), "the panic follows a handler that returns");
    assert_eq!(calls.load(Relaxed), 1);
}

fn reporter() {
    #[gpu_checked]
    fn discard(times: usize) {
        for _ in 0..times {
            let _ = unsafe { cuGives(INVALID) };
        }
    }
    let (reports, handler) = counter();
    set_reporter(handler);

    // A site is reported 3 times, and next at its 100th failure.
    discard(99);
    assert_eq!(reports.load(Relaxed), 3);
    discard(1);
    assert_eq!(reports.load(Relaxed), 4);
}

fn observer() {
    #[gpu_checked(allow(CUDA_ERROR_INVALID_VALUE))]
    fn fails_three_times() -> gpucheck::Result<()> {
        unsafe { cuGives(INVALID) };
        assert_eq!(unsafe { cuGives(INVALID) }, INVALID);
        unsafe { cuGives(INVALID) }.result()?;
        Ok(())
    }
    let (failures, handler) = counter();
    set_observer(handler);
    for _ in 0..10 {
        fails_three_times().unwrap_err();
    }
    gpu_check!(NOT_READY).unwrap_err();
    assert_eq!(failures.load(Relaxed), 30, "each failure is heard once, with no rate limit");
    set_observer(|_| {});
}
