//! The `tracing` feature: reports and fatal failures are events.

use crate::fixtures::{cuGives, stopped, INVALID};
use gpucheck::{gpu_checked, gpu_expect};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

const FIELDS: [&str; 11] =
    ["status", "code", "call", "file", "line", "column", "caller", "function", "device", "fatal", "report"];

/// The events that had the promised target, level and fields.
static EVENTS: AtomicUsize = AtomicUsize::new(0);

struct Counter;

impl Subscriber for Counter {
    fn event(&self, event: &Event<'_>) {
        let metadata = event.metadata();
        let has_fields = FIELDS.iter().all(|name| metadata.fields().field(name).is_some());
        if metadata.target() == "gpucheck" && *metadata.level() == Level::ERROR && has_fields {
            EVENTS.fetch_add(1, Relaxed);
        }
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[gpu_checked]
fn discards() {
    let _ = unsafe { cuGives(INVALID) };
}

pub fn run() {
    let _subscribed = tracing::subscriber::set_default(Counter);
    discards();
    assert_eq!(EVENTS.load(Relaxed), 1);
    stopped(|| gpu_expect!(INVALID));
    assert_eq!(EVENTS.load(Relaxed), 2);
}
