//! The words by which a lane's checks can be called off.
//!
//! A stream writes that it has reached a check, and waits for its lane's progress. Once the checks are called off they
//! do nothing, and the host makes that progress in their place.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// As in check.cu.
#[repr(C)]
pub struct Gate {
    /// The number of the latest checks that are done.
    pub progress: AtomicU64,
    /// The number of the latest checks that the program's stream has got to. It is only the lower half, since an old card writes no more.
    pub reached: AtomicU32,
    /// A job sets this and then asks whether it is called off, and the host does the reverse. So one of them sees the other.
    is_at_work: AtomicU32,
}

impl Gate {
    pub fn reach(&self, number: u64) {
        self.reached.store(number as u32, Release);
    }

    /// The lane's progress, if its stream waits for checks.
    pub fn waits_at(&self) -> Option<u64> {
        self.unfinished().map(|numbers| numbers.start)
    }

    /// From the lane's progress to the checks that its stream has reached, if those lie ahead.
    fn unfinished(&self) -> Option<Range<u64>> {
        let reached = self.reached.load(Acquire);
        let progress = self.progress.load(Acquire);
        let ahead = reached.wrapping_sub(progress as u32).cast_signed();
        (ahead > 0).then(|| progress..progress + ahead as u64)
    }

    pub fn is_at_work(&self) -> bool {
        self.is_at_work.load(SeqCst) != 0
    }

    /// Only for checks that are off, with no job at work.
    pub fn let_through(&self) {
        if let Some(numbers) = self.unfinished() {
            self.progress.fetch_max(numbers.end, SeqCst);
        }
    }
}
