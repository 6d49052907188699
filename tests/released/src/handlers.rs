//! `set_reporter` and `set_fatal_handler`, and what happens without them.

use crate::fixtures::{cuGives, panics, INVALID};
use gpucheck::{gpu_checked, gpu_expect, set_fatal_handler, set_reporter, Error};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::Arc;

pub fn run() {
    fatal_handler();
    reporter();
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
    set_fatal_handler::<()>(handler);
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
