//! Where a call's work goes, as far as the call shows it.

use crate::backend::{self, Handle, stream};

/// What a call acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Unknown,
    /// The driver may be asked about this handle.
    Stream(Handle),
    WholeContext,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Kernel {
    pub handle: Handle,
    /// For a handle that is the runtime's: how to get the driver's.
    pub to_driver_handle: Option<fn(Handle) -> Option<Handle>>,
}

impl Kernel {
    pub(crate) fn of_driver(handle: Handle) -> Self {
        Self { handle, to_driver_handle: None }
    }

    pub(crate) fn name<T>(self, read: impl FnOnce(&str) -> T) -> Option<T> {
        backend::kernel_name(self.to_driver_handle.map_or(Some(self.handle), |convert| convert(self.handle))?, read)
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
