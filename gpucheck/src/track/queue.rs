//! Which queue of work a target is. A handle does not say: a new stream may get an old one's, and the
//! null and per-thread handles mean another stream in each context.

use super::Target;
use crate::backend::{DriverResult, Handle, stream};
use crate::status::{Platform, code};
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A context's handle will do for its identity, since its work ends before the handle can come back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum QueueId {
    /// The driver's id for a created stream.
    Stream(u64),
    NullStream {
        context: Handle,
    },
    PerThreadStream {
        context: Handle,
        thread: u64,
    },
    /// Some stream of this context.
    InContext {
        context: Handle,
    },
    /// Not even the context is certain. This one was current, or 0.
    Unknown {
        current: Handle,
    },
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct QueueInfo {
    pub platform: Platform,
    pub context: Handle,
    pub device: Option<usize>,
    /// A wait for its context's null stream covers it.
    pub is_blocking: bool,
}

pub(crate) fn this_thread() -> u64 {
    static THREADS: AtomicU64 = AtomicU64::new(0);
    thread_local! {
        static NUMBER: Cell<u64> = const { Cell::new(0) };
    }
    if NUMBER.get() == 0 {
        NUMBER.set(THREADS.fetch_add(1, Relaxed) + 1);
    }
    NUMBER.get()
}

/// 0 if there is none.
pub(super) fn context_of(target: &Target) -> Handle {
    target.context.unwrap_or_else(|| target.platform.current_context())
}

impl QueueId {
    /// For a stream that is not capturing: asking one that is would break its capture.
    pub(super) fn of(target: &Target) -> DriverResult<Self> {
        match target.stream() {
            Some(handle) if !stream::is_implicit(handle) => match target.platform.stream_id(handle) {
                // Before CUDA 12.0 there is only the handle.
                Err(code::NOT_SUPPORTED) => Ok(Self::Stream(handle as u64)),
                id => id.map(Self::Stream),
            },
            Some(handle) => Ok(match (context_of(target), handle) {
                (0, _) => Self::Unknown { current: 0 },
                (context, stream::PER_THREAD) => Self::PerThreadStream { context, thread: this_thread() },
                (context, _) => Self::NullStream { context },
            }),
            None => Ok(Self::without_stream(target)),
        }
    }

    pub(super) fn without_stream(target: &Target) -> Self {
        match target.context {
            Some(context) => Self::InContext { context },
            None => Self::Unknown { current: context_of(target) },
        }
    }

    /// Asked once for each queue, while the driver still answers.
    pub(super) fn info(self, target: &Target) -> QueueInfo {
        let platform = target.platform;
        let (context, is_blocking) = match (self, target.stream()) {
            (Self::Stream(_), Some(handle)) => (
                target.context.or_else(|| platform.context_of(handle).ok()).unwrap_or(0),
                platform.is_blocking(handle) == Ok(true),
            ),
            (Self::NullStream { context } | Self::PerThreadStream { context, .. }, _) => (context, true),
            (Self::InContext { context } | Self::Unknown { current: context }, _) => (context, false),
            (Self::Stream(_), None) => (0, false),
        };
        let device = target.device.or_else(|| (context != 0).then(|| platform.device_of(Some(context)))?);
        QueueInfo { platform, context, device, is_blocking }
    }
}

/// Whether a launch on it would be recorded into a graph, and not run.
pub(crate) fn is_capturing(target: &Target) -> DriverResult<bool> {
    match target.stream() {
        None | Some(stream::NULL) => Ok(false),
        // The question would go to another context's stream, or fail.
        Some(stream::PER_THREAD) if !is_current(target) => Ok(false),
        Some(handle) => target.platform.is_capturing(handle),
    }
}

fn is_current(target: &Target) -> bool {
    let current = target.platform.current_context();
    current != 0 && target.context.is_none_or(|context| context == current)
}
