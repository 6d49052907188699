//! Where a call's work goes, as far as the call shows it.

use crate::backend::{Handle, stream};
use crate::status::Platform;

/// What a call acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Unknown,
    /// The driver may be asked about this handle.
    Stream(Handle),
    WholeContext,
}

#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub(crate) platform: Platform,
    pub(crate) scope: Scope,
    /// `None` leaves it to the stream, or else to the thread's current one.
    pub(crate) context: Option<Handle>,
    pub(crate) device: Option<usize>,
}

impl Target {
    pub(crate) const UNKNOWN: Self =
        Self { platform: Platform::Cuda, scope: Scope::Unknown, context: None, device: None };
    pub(crate) const CURRENT_CONTEXT: Self = Self { scope: Scope::WholeContext, ..Self::UNKNOWN };

    #[inline]
    pub(crate) fn raw_stream(handle: Handle) -> Self {
        Self { scope: Scope::Stream(if handle == stream::LEGACY { stream::NULL } else { handle }), ..Self::UNKNOWN }
    }

    pub(crate) fn stream(&self) -> Option<Handle> {
        match self.scope {
            Scope::Stream(handle) => Some(handle),
            Scope::Unknown | Scope::WholeContext => None,
        }
    }

    /// Its own, or else its stream's, or else the current context's.
    pub(crate) fn ask_device(mut self) -> Option<usize> {
        self.device.or_else(|| {
            self.locate();
            self.platform.device_of(self.context)
        })
    }

    /// Asks the driver whose stream this is. After a fault it no longer answers.
    pub(crate) fn locate(&mut self) {
        if self.context.is_none() {
            self.context = self.stream().and_then(|handle| self.platform.context_of(handle).ok());
        }
    }
}
