//! How many marks a stream's queue has room for.
//!
//! A call blocks while the queue is full. A mark takes a place as a launch does, and a program may need all of them before
//! it lets a stream go on. So the driver is asked for longer queues, and where it may not have heard, marks are few.

use crate::backend;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const PLACES: usize = 1020;
/// This leaves a program most of an ordinary queue, and the host far enough ahead to keep the card busy.
const MARKS_IN_AN_ORDINARY_QUEUE: usize = 256;
/// The oldest driver on which longer queues have been measured.
const SCALES_QUEUES_FROM: (u32, u32) = (13, 0);

static HAS_ASKED_FOR_LONGER_QUEUES: AtomicBool = AtomicBool::new(false);

pub(super) fn most_unfinished_marks() -> usize {
    let is_doubled =
        HAS_ASKED_FOR_LONGER_QUEUES.load(Relaxed) && backend::cuda_version().is_ok_and(|own| own >= SCALES_QUEUES_FROM);
    if is_doubled { PLACES } else { MARKS_IN_AN_ORDINARY_QUEUE }
}

#[cfg(target_os = "linux")]
mod on_load {
    use crate::backend::process;
    use crate::settings;

    const VARIABLE: &str = "CUDA_SCALE_LAUNCH_QUEUES";

    extern "C" fn double_queues() {
        if !settings::asks_for_marks() || !process::is_main_program(double_queues as *const _) {
            return;
        }
        let doubled = match std::env::var(VARIABLE).as_deref() {
            Err(_) => "2x",
            Ok("2x") => "4x",
            Ok(_) => return,
        };
        // SAFETY: the program's `main` has not begun, so it has no other thread yet.
        unsafe { std::env::set_var(VARIABLE, doubled) };
        super::HAS_ASKED_FOR_LONGER_QUEUES.store(true, super::Relaxed);
    }

    // The driver reads the variable in `cuInit`, which may come before any checked call.
    // SAFETY: the section holds such functions, and this one needs nothing of Rust's runtime.
    #[used]
    #[unsafe(link_section = ".init_array")]
    static ON_LOAD: extern "C" fn() = double_queues;
}
