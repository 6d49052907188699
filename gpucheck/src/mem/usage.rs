//! The picture of a device's memory.

use super::helper::{Helper, helper};
use super::holdings::{self, Holder};
use crate::driver::{self, Answer, Aside};
use crate::report::request::{Memory, Request, Size};
use crate::report::{self, Report};
use crate::{ErrorKind, Result};
use cudarc::driver::CudaStream;
use std::fmt;
use std::sync::Arc;

/// Where a device's memory has gone, from [`usage`]. All sizes are bytes.
#[derive(Clone, Debug)]
pub struct Usage {
    device: usize,
    free: usize,
    total: usize,
    idle_in_pool: usize,
    holders: Vec<Holder>,
}

/// Takes the picture that an out-of-memory report holds.
///
/// ```no_run
/// # let stream = gpucheck::cudarc::driver::CudaContext::new(0)?.default_stream();
/// println!("{}", gpucheck::mem::usage(&stream)?);
/// # Ok::<(), gpucheck::Error>(())
/// ```
///
/// # Errors
///
/// The driver does not answer, as after a fatal fault.
#[track_caller]
pub fn usage(stream: &Arc<CudaStream>) -> Result<Usage> {
    picture(helper!("mem::usage", stream)?)
}

/// Fails now, with the out-of-memory report, unless [`Usage::available`] is at least `bytes`.
///
/// It reserves nothing: rounding, fragmentation and other processes can still fail an allocation.
///
/// # Errors
///
/// [`ErrorKind::OutOfMemory`], or as for [`usage`].
#[track_caller]
pub fn ensure_available(stream: &Arc<CudaStream>, bytes: usize) -> Result<()> {
    let helper = helper!("mem::ensure_available", stream)?;
    if picture(helper)?.available() >= bytes {
        return Ok(());
    }
    let report = Report {
        request: Some(Request::bytes(Memory::Device, bytes)),
        ..Report::bare(helper.origin, ErrorKind::OutOfMemory)
    };
    Err(report::refuse(report, &helper.target()))
}

fn picture(helper: Helper<'_>) -> Result<Usage> {
    let device = helper.stream.context().ordinal();
    Aside::enter(helper.target().context)
        .and_then(|aside| Usage::query(device, &aside))
        .map_err(|code| helper.failed(code, None))
}

impl Usage {
    pub(crate) fn query(device: usize, _in_its_context: &Aside) -> Answer<Self> {
        let (free, total) = driver::memory::free_and_total()?;
        Ok(Self {
            device,
            free,
            total,
            // Older cards have no pool.
            idle_in_pool: driver::memory::idle_in_pool(device).unwrap_or(0),
            holders: holdings::holders(|holding| holding.device == device && holding.memory != Memory::Pinned),
        })
    }

    /// What the driver has not handed out.
    #[must_use]
    pub fn free(&self) -> usize {
        self.free
    }

    /// All that the device has.
    #[must_use]
    pub fn total(&self) -> usize {
        self.total
    }

    /// What the stream-ordered pool has reserved and is not using.
    #[must_use]
    pub fn idle_in_pool(&self) -> usize {
        self.idle_in_pool
    }

    /// What new buffers can draw on: free memory and the pool's idle memory.
    #[must_use]
    pub fn available(&self) -> usize {
        self.free + self.idle_in_pool
    }

    /// The lines whose device and managed buffers, made through the helpers, are live. Largest first.
    #[must_use]
    pub fn holders(&self) -> &[Holder] {
        &self.holders
    }

    /// What is in use beyond that: contexts, libraries, other allocations and other processes.
    #[must_use]
    pub fn unaccounted(&self) -> usize {
        self.total.saturating_sub(self.available()).saturating_sub(self.holders.iter().map(Holder::bytes).sum())
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} free of {} on device {}", Size::of(self.free), Size::of(self.total), self.device)?;
        holdings::table(&self.holders).iter().try_for_each(|row| writeln!(f, "{row}"))?;
        writeln!(f, "{:>11}  reserved by the pool, not in use", Size::of(self.idle_in_pool))?;
        write!(
            f,
            "{:>11}  not accounted for (contexts, libraries, other code or processes)",
            Size::of(self.unaccounted())
        )
    }
}
