//! The public face of a report.

use super::{Report, render};
use crate::site::Location;
use crate::status::{ErrorKind, Library};
use std::fmt;
use std::sync::Arc;

/// `Result` with [`Error`] as its default error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed GPU call, with everything that was known when it failed. One word in size.
///
/// `Display` is one line that stands alone. `Debug` is the whole report, so
/// `fn main() -> gpucheck::Result<()>` prints it. Neither calls the driver, and their wording may
/// change between releases: programs should use the accessors.
///
/// cudarc's errors convert into it with `From`. The way back is [`driver_error`](Self::driver_error)
/// and its kin, or [`source`](std::error::Error::source).
#[derive(Clone)]
pub struct Error(Arc<Report>);

impl Error {
    pub(crate) fn new(report: Report) -> Self {
        Self(Arc::new(report))
    }

    pub(crate) fn report(&self) -> &Report {
        &self.0
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// What the failure means.
    #[must_use]
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether the context is lost. If not, the program can go on using the GPU.
    #[must_use]
    pub fn is_fatal(&self) -> bool {
        self.kind() == ErrorKind::Fault
    }

    /// Whether this only says that the work has not finished.
    #[must_use]
    pub fn is_not_ready(&self) -> bool {
        self.kind() == ErrorKind::NotReady
    }

    /// The status number. `None` where gpucheck refused the request itself, as for an overflow.
    #[must_use]
    pub fn code(&self) -> Option<i32> {
        Some(self.0.failure.as_ref()?.code)
    }

    /// The status name, such as `CUDA_ERROR_OUT_OF_MEMORY`, if the number has one.
    #[must_use]
    pub fn name(&self) -> Option<&str> {
        self.0.failure.as_ref()?.name.as_deref()
    }

    /// The library whose number [`code`](Self::code) is.
    #[must_use]
    pub fn library(&self) -> Option<Library> {
        Some(self.0.failure.as_ref()?.library)
    }

    /// The call as written, or a helper's name. Empty for an error made with `From`.
    #[must_use]
    pub fn call(&self) -> &str {
        self.0.origin.site.call
    }

    /// Where the call stands. For a fault, this may be a call that only noticed it; the report says.
    #[must_use]
    pub fn location(&self) -> Location {
        self.0.origin.location()
    }

    /// The path of the function around the call. Helpers and `From` do not know it.
    #[must_use]
    pub fn function(&self) -> Option<&str> {
        self.0.function.as_deref()
    }

    /// The ordinal of the resource's device where that is known, or else of the current context's.
    #[must_use]
    pub fn device(&self) -> Option<usize> {
        Some(self.0.place.device()?.ordinal())
    }

    /// The name of that device, such as `NVIDIA H200`.
    #[must_use]
    pub fn device_name(&self) -> Option<&str> {
        Some(self.0.place.device()?.name())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        render::line(&self.0, f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        render::whole(&self.0, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.failure.as_ref()?.source.as_deref()?)
    }
}
