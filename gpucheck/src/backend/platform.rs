//! The questions that go to CUDA's driver or to HIP, whichever a call is for.
//!
//! HIP has one context for each device. Its ordinal plus one stands for it, which no handle of CUDA's equals.

use super::device::Device;
use super::memory::MemoryType;
use super::{ContextGuard, DriverResult, Handle, context, hip, loader, memory, stream};
use crate::site::Site;
use crate::status::{Failure, Library, Platform, code};

impl Platform {
    /// Where its name does not say, a call is HIP's in a process that has HIP and no CUDA driver, or if it goes to RCCL.
    #[inline]
    pub(crate) fn of_call(site: &Site) -> Self {
        site.platform().unwrap_or_else(|| {
            let may_be_hips = !loader::is_loaded() || (site.library == Library::Nccl && loader::has_rccl());
            if may_be_hips && hip::is_loaded() { Self::Hip } else { Self::Cuda }
        })
    }

    pub(crate) fn of_failure(site: &Site, failure: &Failure) -> Self {
        failure.library.platform().unwrap_or_else(|| Self::of_call(site))
    }

    /// 0 where there is none.
    pub(crate) fn current_context(self) -> Handle {
        match self {
            Self::Cuda => context::current().unwrap_or(0),
            Self::Hip => hip::current_device().map_or(0, |device| device + 1),
        }
    }

    /// HIP's questions need no guard from outside.
    pub(crate) fn enter(self, context: Option<Handle>) -> DriverResult<Option<ContextGuard>> {
        (self == Self::Cuda).then(|| ContextGuard::enter(context)).transpose()
    }

    /// `None` is the current context.
    pub(crate) fn device_of(self, context: Option<Handle>) -> Option<usize> {
        match self {
            Self::Cuda => {
                let elsewhere = context.filter(|&own| context::current() != Ok(own));
                let _guard = elsewhere.map(|own| ContextGuard::enter(Some(own))).transpose().ok()?;
                context::current_device().ok()
            }
            Self::Hip => {
                let ordinal = context.unwrap_or_else(|| self.current_context()).checked_sub(1)?;
                // While it still answers.
                let _ = hip::device(ordinal);
                Some(ordinal)
            }
        }
    }

    pub(crate) fn device(self, ordinal: usize) -> DriverResult<Device> {
        match self {
            Self::Cuda => Device::query(ordinal),
            Self::Hip => hip::device(ordinal),
        }
    }

    /// The fault that the current context is stuck with.
    pub(crate) fn stuck_fault(self) -> Option<i32> {
        match self {
            Self::Cuda => context::stuck_fault(),
            Self::Hip => hip::is_capturing(stream::NULL).err().filter(|&code| code::is_fatal(code)),
        }
    }

    pub(crate) fn context_of(self, stream: Handle) -> DriverResult<Handle> {
        match self {
            Self::Cuda => stream::context(stream),
            Self::Hip if stream::is_implicit(stream) => Ok(hip::current_device()? + 1),
            // The first question has the handle checked, by a HIP that does so.
            Self::Hip => hip::is_capturing(stream).and_then(|_| Ok(hip::device_of(stream)? + 1)),
        }
    }

    pub(crate) fn is_capturing(self, stream: Handle) -> DriverResult<bool> {
        match self {
            Self::Cuda => stream::is_capturing(stream),
            Self::Hip => hip::is_capturing(stream),
        }
    }

    /// For a stream that is capturing: the capture's id, which is never reused, and the graph that it will give.
    pub(crate) fn capture(self, stream: Handle) -> DriverResult<(u64, Handle)> {
        match self {
            Self::Cuda => stream::capture(stream),
            Self::Hip => hip::capture(stream),
        }
    }

    /// HIP ends a stream's work as it destroys the stream, so there a handle will do.
    pub(crate) fn stream_id(self, stream: Handle) -> DriverResult<u64> {
        match self {
            Self::Cuda => stream::id(stream),
            Self::Hip => Ok(stream as u64),
        }
    }

    pub(crate) fn is_blocking(self, stream: Handle) -> DriverResult<bool> {
        match self {
            Self::Cuda => stream::is_blocking(stream),
            Self::Hip => hip::is_blocking(stream),
        }
    }

    pub(crate) fn query(self, stream: Handle) -> DriverResult<()> {
        match self {
            Self::Cuda => stream::query(stream),
            Self::Hip => hip::query(stream),
        }
    }

    /// `None` once it is freed. A HIP that has no ids gives the same one for any address.
    pub(crate) fn buffer_id(self, pointer: u64, is_new: bool) -> Option<u64> {
        let id = match self {
            Self::Cuda => return memory::buffer_id(pointer),
            Self::Hip if is_new => hip::id_of_new_buffer(pointer),
            Self::Hip => hip::buffer_id(pointer),
        };
        if id == Err(code::NOT_SUPPORTED) { Some(0) } else { id.ok() }
    }

    /// HIP's releases number the kinds of their own memory differently, so only pageable memory is told there.
    pub(crate) fn memory_type(self, pointer: u64) -> DriverResult<MemoryType> {
        match self {
            Self::Cuda => memory::memory_type(pointer),
            Self::Hip if hip::buffer_id(pointer) == Err(code::INVALID_VALUE) => Ok(MemoryType::Pageable),
            Self::Hip => Err(code::NOT_SUPPORTED),
        }
    }

    pub(crate) fn is_managed(self, pointer: u64) -> bool {
        match self {
            Self::Cuda => memory::is_managed(pointer),
            Self::Hip => hip::is_managed(pointer),
        }
    }

    pub(crate) fn range_around(self, pointer: u64) -> DriverResult<(u64, usize)> {
        match self {
            Self::Cuda => memory::range_around(pointer),
            Self::Hip => hip::range_around(pointer),
        }
    }

    /// Runs many questions that may fail, at the price of one.
    pub(crate) fn in_one_go(self, questions: impl FnOnce() + Send) {
        match self {
            Self::Cuda => questions(),
            Self::Hip => {
                _ = hip::last_error::spare(|| {
                    questions();
                    Ok(())
                })
            }
        }
    }
}
