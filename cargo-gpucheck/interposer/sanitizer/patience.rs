//! Waits on the host that can give up.

use std::time::{Duration, Instant};

/// A stream that is otherwise idle finishes a check within this time.
pub const MOMENT: Duration = Duration::from_millis(1);

/// Returns whether it came true in time.
pub fn wait_until(is_true: impl Fn() -> bool, patience: Duration) -> bool {
    let start = Instant::now();
    while !is_true() {
        match start.elapsed() {
            waited if waited >= patience => return false,
            waited if waited >= MOMENT => std::thread::sleep(MOMENT / 10),
            _ => std::thread::yield_now(),
        }
    }
    true
}

/// Returns whether it came true. It gives up once the progress stands still, since that work may wait for the host.
pub fn wait_while_work_gets_on(is_true: impl Fn() -> bool, progress: impl Fn() -> u64) -> bool {
    const PATIENCE: Duration = Duration::from_secs(1);
    while !is_true() {
        let so_far = progress();
        if !wait_until(|| progress() != so_far || is_true(), PATIENCE) {
            return false;
        }
    }
    true
}
