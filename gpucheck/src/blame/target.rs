//! Where a call's work goes, as far as the call shows it.

use crate::driver::{self, Handle, stream};
use cudarc::driver::{CudaContext, CudaStream};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Queue {
    Unknown,
    Stream(Handle),
    WholeContext,
}

#[derive(Clone, Copy)]
pub(crate) enum Kernel {
    Driver(Handle),
    /// What `cudaLaunchKernel` was given.
    Runtime(Handle),
}

impl Kernel {
    pub(crate) fn name<T>(self, read: impl FnOnce(&str) -> T) -> Option<T> {
        let function = match self {
            Self::Driver(function) => function,
            Self::Runtime(launched) => driver::runtime::driver_function(launched)?,
        };
        driver::kernel_name(function, read)
    }
}

#[derive(Clone, Copy)]
pub struct Target {
    pub(crate) queue: Queue,
    pub(crate) context: Option<Handle>,
    pub(crate) device: Option<usize>,
    pub(crate) kernel: Option<Kernel>,
    /// An error from some `Drop` that cudarc was holding as the call began.
    pub(crate) parked: Option<i32>,
}

impl Target {
    pub(crate) const UNKNOWN: Self =
        Self { queue: Queue::Unknown, context: None, device: None, kernel: None, parked: None };
    pub(crate) const CURRENT_CONTEXT: Self = Self { queue: Queue::WholeContext, ..Self::UNKNOWN };

    #[inline]
    pub(crate) fn raw_stream(handle: Handle) -> Self {
        Self { queue: Queue::Stream(if handle == stream::LEGACY { stream::NULL } else { handle }), ..Self::UNKNOWN }
    }

    #[inline]
    pub(crate) fn of_context(context: &CudaContext) -> Self {
        Self { context: Some(context.cu_ctx().addr()), device: Some(context.ordinal()), ..Self::CURRENT_CONTEXT }
    }

    #[inline]
    pub(crate) fn of_stream(stream: &CudaStream) -> Self {
        Self { queue: Self::raw_stream(stream.cu_stream().addr()).queue, ..Self::of_context(stream.context()) }
    }

    /// cudarc has no way to look without taking, so this puts the error back.
    #[inline]
    pub(crate) fn noting_parked(self, context: &CudaContext) -> Self {
        let parked = context.check_err();
        context.record_err(parked);
        Self { parked: parked.err().map(|error| error.0 as i32), ..self }
    }

    pub(crate) fn stream(&self) -> Option<Handle> {
        match self.queue {
            Queue::Stream(handle) => Some(handle),
            Queue::Unknown | Queue::WholeContext => None,
        }
    }

    /// Asks the driver whose stream this is. After a fault it no longer answers.
    pub(crate) fn locate(&mut self) {
        if self.context.is_none() {
            self.context = self.stream().and_then(|handle| stream::context(handle).ok());
        }
    }
}
