//! Waits for a stream without breaking a capture and without deadlock.
//!
//! It polls where a program would block. A stream may be waiting for the very thread that waits for
//! it, through work that gpucheck never saw, and only a wait that can give up is safe against that.

use super::Target;
use crate::backend::{ContextGuard, DriverResult, Handle, stream};
use crate::lock::lock;
use crate::site::Origin;
use crate::status::code;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// How long work may run before it is taken for stuck.
const PATIENCE: Duration = Duration::from_secs(5);
/// The same while another stream is held, since events may tie this one to it.
const PATIENCE_NEAR_A_HOLD: Duration = Duration::from_millis(200);
const SPIN: Duration = Duration::from_millis(1);
const MOST_HOLDS: usize = 64;

#[derive(Clone, Copy)]
pub(super) enum Waited {
    Idle,
    Faulted(i32),
    Capturing,
    Skipped,
}

/// Streams that may be stuck, and when each was last seen so. They get one look and no wait.
static HOLDS: Mutex<Vec<(Key, Instant)>> = Mutex::new(Vec::new());
static HAS_HELD: AtomicBool = AtomicBool::new(false);
static LAST_VERIFIED: Mutex<Option<Origin>> = Mutex::new(None);

type Key = (Handle, Option<Handle>);

/// An unknown stream gets the null stream, which also covers every blocking stream.
fn key(target: &Target) -> Key {
    let stream = target.stream().unwrap_or(stream::NULL);
    (stream, target.context.filter(|_| stream::is_implicit(stream)))
}

pub(super) fn hold(target: &Target) {
    let mut holds = lock(&HOLDS);
    holds.retain(|(held, _)| *held != key(target));
    if holds.len() == MOST_HOLDS {
        holds.remove(0);
    }
    HAS_HELD.store(true, Relaxed);
    holds.push((key(target), Instant::now()));
}

fn patience(target: &Target) -> Duration {
    let holds = lock(&HOLDS);
    if holds.iter().any(|(held, _)| *held == key(target)) {
        Duration::ZERO
    } else if holds.last().is_some_and(|(_, seen)| seen.elapsed() < PATIENCE) {
        PATIENCE_NEAR_A_HOLD
    } else {
        PATIENCE
    }
}

pub(super) fn wait(target: &Target) -> Waited {
    let (stream, context) = key(target);
    let Ok(_guard) = ContextGuard::enter(context) else { return Waited::Skipped };
    let outcome = match stream::is_capturing(stream) {
        Ok(true) => return Waited::Capturing,
        Ok(false) => poll(stream, target),
        Err(code) => Err(code),
    };
    match outcome {
        Ok(()) => {
            if HAS_HELD.load(Relaxed) {
                lock(&HOLDS).retain(|(held, _)| *held != key(target));
            }
            Waited::Idle
        }
        Err(code) if code::is_stuck(code) => Waited::Faulted(code),
        Err(code::NOT_READY) => {
            hold(target);
            Waited::Skipped
        }
        // A bad handle, say. That is for the call itself to find.
        Err(_) => Waited::Skipped,
    }
}

fn poll(stream: Handle, target: &Target) -> DriverResult<()> {
    let mut began = None;
    loop {
        let status = stream::query(stream);
        if status != Err(code::NOT_READY) {
            return status;
        }
        let (start, patience) = *began.get_or_insert_with(|| (Instant::now(), patience(target)));
        let waited = start.elapsed();
        if waited >= patience {
            return status;
        }
        if waited > SPIN {
            std::thread::sleep((waited / 64).min(SPIN));
        }
    }
}

pub(super) fn note_verified(origin: Origin) {
    *lock(&LAST_VERIFIED) = Some(origin);
}

/// The latest launch that was waited for and ended well.
pub(super) fn last_verified() -> Option<Origin> {
    *lock(&LAST_VERIFIED)
}
