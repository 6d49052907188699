//! Where a call's work goes, as far as the call shows it.

use crate::backend::{self, Handle, stream};
use crate::settings::SETTINGS;

/// What a call acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Unknown,
    /// The driver may be asked about this handle.
    Stream(Handle),
    WholeContext,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kernel {
    Function(Handle),
    /// A raw launch of the driver's takes a function or a library's kernel.
    OfDriver(Handle),
    /// One of the runtime's also takes a host symbol. With it goes the way to the driver's handle.
    OfRuntime(Handle, fn(Handle) -> Option<Handle>),
}

impl Kernel {
    pub(crate) fn name<T>(self, read: impl FnOnce(&str) -> T) -> Option<T> {
        let handle = match self {
            Self::Function(handle) => handle,
            // A handle's kind shows only by the questions that are refused.
            _ if SETTINGS.is_sanitized => return None,
            Self::OfDriver(handle) => handle,
            Self::OfRuntime(handle, to_driver_handle) => to_driver_handle(handle)?,
        };
        backend::kernel_name(handle, read)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub(crate) scope: Scope,
    /// `None` leaves it to the stream, or else to the thread's current one.
    pub(crate) context: Option<Handle>,
    pub(crate) device: Option<usize>,
}

impl Target {
    pub(crate) const UNKNOWN: Self = Self { scope: Scope::Unknown, context: None, device: None };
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

    /// Asks the driver whose stream this is. After a fault it no longer answers.
    pub(crate) fn locate(&mut self) {
        if self.context.is_none() {
            self.context = self.stream().and_then(|handle| stream::context(handle).ok());
        }
    }
}
