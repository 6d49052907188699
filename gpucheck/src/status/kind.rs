//! The kinds of failure.

/// What a failure means for the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Too little device or host memory. A smaller request may succeed.
    OutOfMemory,
    /// A fatal fault, such as an illegal address. Every later call in its context fails too.
    Fault,
    /// The work has not finished yet.
    NotReady,
    /// A length does not fit in a byte count or a grid.
    SizeOverflow,
    /// A copy between buffers of different lengths.
    LengthMismatch,
    /// No usable CUDA driver is installed.
    NoDriver,
    /// The driver sees no device.
    NoDevice,
    /// Anything else; [`Error::code`](crate::Error::code) tells these apart.
    Other,
    /// A launch has not ended in time, by `GPUCHECK=watchdog=..` or `sync-check`. It is only ever
    /// reported, and the program goes on.
    Stalled,
    /// A launch's arguments do not fit its kernel's parameters, in number or in size.
    KernelArguments,
}
