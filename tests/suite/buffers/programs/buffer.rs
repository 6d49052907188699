//! Every kind of buffer, and each helper on whichever kinds it takes.

use super::*;
use gpucheck::cudarc::driver::{CudaView, CudaViewMut, DeviceRepr, PinnedHostSlice, UnifiedSlice, ValidAsZeroBits};
use mem::{Managed, Pinned};
use std::ops::Range;

pub const LEN: usize = 8;

pub trait Element: DeviceRepr + ValidAsZeroBits + From<u32> + Copy + PartialEq + Send + Sync + std::fmt::Debug {}
impl Element for u32 {}
impl Element for u64 {}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Kind {
    Vec,
    Pinned,
    Managed,
    Device,
    CudarcPinned,
    Unified,
}

impl Kind {
    pub const ALL: [Self; 6] =
        [Self::Vec, Self::Pinned, Self::Managed, Self::Device, Self::CudarcPinned, Self::Unified];

    pub fn is_gpuchecks(self) -> bool {
        matches!(self, Self::Pinned | Self::Managed)
    }

    /// Whether it, or a part of it, is a plain slice to a helper.
    pub fn is_plain(self, is_part: bool) -> bool {
        self == Self::Vec || (self == Self::CudarcPinned && is_part)
    }

    pub fn is_on_host(self, is_part: bool) -> bool {
        matches!(self, Self::Vec | Self::CudarcPinned) || (self == Self::Pinned && !is_part)
    }
}

pub enum Buffer<T> {
    Vec(Vec<T>),
    Pinned(Pinned<T>),
    Managed(Managed<T>),
    Device(CudaSlice<T>),
    CudarcPinned(PinnedHostSlice<T>),
    Unified(UnifiedSlice<T>),
}

/// `None` is the whole buffer. A `UnifiedSlice` has no parts that `mem::copy` takes.
pub type Part = Option<Range<usize>>;

enum Source<'a, T> {
    Slice(&'a [T]),
    Pinned(&'a Pinned<T>),
    CudarcPinned(&'a PinnedHostSlice<T>),
    Managed(&'a Managed<T>),
    Device(&'a CudaSlice<T>),
    Unified(&'a UnifiedSlice<T>),
    View(CudaView<'a, T>),
}

enum Target<'a, T> {
    Slice(&'a mut [T]),
    Pinned(&'a mut Pinned<T>),
    CudarcPinned(&'a mut PinnedHostSlice<T>),
    Managed(&'a mut Managed<T>),
    Device(&'a mut CudaSlice<T>),
    Unified(&'a mut UnifiedSlice<T>),
    View(CudaViewMut<'a, T>),
}

impl<T: Element> Buffer<T> {
    /// The only `unsafe` that cudarc's host buffers need is for being made unset.
    pub fn new(kind: Kind, stream: &Arc<CudaStream>, data: &[T]) -> Result<Self> {
        stream.context().bind_to_thread()?;
        let mut buffer = match kind {
            Kind::Vec => return Ok(Self::Vec(data.to_vec())),
            Kind::Device => return mem::to_device(stream, data).map(Self::Device),
            Kind::Pinned => Self::Pinned(mem::pinned(stream, LEN)?),
            Kind::Managed => Self::Managed(mem::managed(stream, LEN)?),
            Kind::CudarcPinned => Self::CudarcPinned(unsafe { stream.context().alloc_pinned(LEN) }?),
            Kind::Unified => Self::Unified(unsafe { stream.context().alloc_unified(LEN, true) }?),
        };
        buffer.write(stream, data)?;
        Ok(buffer)
    }

    /// Of gpucheck's own kinds, which no stream has been given yet.
    pub fn address(&self) -> Option<u64> {
        match self {
            Self::Pinned(buffer) => Some(address_of(buffer)),
            Self::Managed(buffer) => Some(unsafe { buffer.as_slice() }.unwrap().as_ptr() as u64),
            _ => None,
        }
    }

    pub fn read(&self, stream: &Arc<CudaStream>) -> Result<Vec<T>> {
        match self {
            Self::Vec(buffer) => Ok(buffer.clone()),
            Self::Pinned(buffer) => buffer.to_vec(),
            Self::Managed(buffer) => buffer.to_vec(),
            Self::Device(buffer) => mem::to_host(stream, buffer),
            Self::CudarcPinned(buffer) => Ok(buffer.as_slice()?.to_vec()),
            Self::Unified(buffer) => Ok(buffer.as_slice()?.to_vec()),
        }
    }

    pub fn write(&mut self, stream: &Arc<CudaStream>, data: &[T]) -> Result<()> {
        match self {
            Self::Vec(buffer) => buffer.copy_from_slice(data),
            Self::Pinned(buffer) => buffer.copy_from_slice(data)?,
            Self::Managed(buffer) => buffer.copy_from_slice(data)?,
            Self::Device(buffer) => mem::copy(stream, data, buffer)?,
            Self::CudarcPinned(buffer) => buffer.as_mut_slice()?.copy_from_slice(data),
            Self::Unified(buffer) => buffer.as_mut_slice()?.copy_from_slice(data),
        }
        Ok(())
    }

    /// A view of gpucheck's kinds goes only to helpers, which is all that its contract asks.
    fn source(&self, part: Part) -> Result<Source<'_, T>> {
        Ok(match (self, part) {
            (Self::Vec(buffer), part) => Source::Slice(&buffer[part.unwrap_or(0..LEN)]),
            (Self::Pinned(buffer), None) => Source::Pinned(buffer),
            (Self::Pinned(buffer), Some(part)) => Source::View(unsafe { buffer.slice(part) }),
            (Self::Managed(buffer), None) => Source::Managed(buffer),
            (Self::Managed(buffer), Some(part)) => Source::View(unsafe { buffer.slice(part) }),
            (Self::Device(buffer), None) => Source::Device(buffer),
            (Self::Device(buffer), Some(part)) => Source::View(buffer.slice(part)),
            (Self::CudarcPinned(buffer), None) => Source::CudarcPinned(buffer),
            (Self::CudarcPinned(buffer), Some(part)) => Source::Slice(&buffer.as_slice()?[part]),
            (Self::Unified(buffer), _) => Source::Unified(buffer),
        })
    }

    fn target(&mut self, part: Part) -> Result<Target<'_, T>> {
        Ok(match (self, part) {
            (Self::Vec(buffer), part) => Target::Slice(&mut buffer[part.unwrap_or(0..LEN)]),
            (Self::Pinned(buffer), None) => Target::Pinned(buffer),
            (Self::Pinned(buffer), Some(part)) => Target::View(unsafe { buffer.slice_mut(part) }),
            (Self::Managed(buffer), None) => Target::Managed(buffer),
            (Self::Managed(buffer), Some(part)) => Target::View(unsafe { buffer.slice_mut(part) }),
            (Self::Device(buffer), None) => Target::Device(buffer),
            (Self::Device(buffer), Some(part)) => Target::View(buffer.slice_mut(part)),
            (Self::CudarcPinned(buffer), None) => Target::CudarcPinned(buffer),
            (Self::CudarcPinned(buffer), Some(part)) => Target::Slice(&mut buffer.as_mut_slice()?[part]),
            (Self::Unified(buffer), _) => Target::Unified(buffer),
        })
    }

    /// At most one of the two is on the host.
    pub fn copy(
        stream: &Arc<CudaStream>,
        (from, from_part): (&Self, Part),
        (to, to_part): (&mut Self, Part),
    ) -> Result<()> {
        let target = to.target(to_part)?;
        macro_rules! into {
            ($from:expr $(, $host:ident)*) => {
                match target {
                    $(Target::$host(to) => mem::copy(stream, $from, to),)*
                    Target::Managed(to) => mem::copy(stream, $from, to),
                    Target::Device(to) => mem::copy(stream, $from, to),
                    Target::Unified(to) => mem::copy(stream, $from, to),
                    Target::View(mut to) => mem::copy(stream, $from, &mut to),
                    #[allow(unreachable_patterns)]
                    _ => unreachable!("both are on the host"),
                }
            };
        }
        match from.source(from_part)? {
            Source::Slice(from) => into!(from),
            Source::Pinned(from) => into!(from),
            Source::CudarcPinned(from) => into!(from),
            Source::Managed(from) => into!(from, Slice, Pinned, CudarcPinned),
            Source::Device(from) => into!(from, Slice, Pinned, CudarcPinned),
            Source::Unified(from) => into!(from, Slice, Pinned, CudarcPinned),
            Source::View(from) => into!(&from, Slice, Pinned, CudarcPinned),
        }
    }

    pub fn fill(&mut self, stream: &Arc<CudaStream>, part: Part, value: T) -> Result<()> {
        match self.target(part)? {
            Target::Pinned(buffer) => mem::fill(stream, buffer, value),
            Target::Managed(buffer) => mem::fill(stream, buffer, value),
            Target::Device(buffer) => mem::fill(stream, buffer, value),
            Target::Unified(buffer) => mem::fill(stream, buffer, value),
            Target::View(mut buffer) => mem::fill(stream, &mut buffer, value),
            Target::Slice(_) | Target::CudarcPinned(_) => unreachable!("`mem::fill` takes neither"),
        }
    }

    pub fn zero_through_cudarc(&mut self, stream: &Arc<CudaStream>) -> Result<()> {
        match self {
            Self::Pinned(buffer) => Ok(stream.memset_zeros(buffer)?),
            Self::Managed(buffer) => Ok(stream.memset_zeros(buffer)?),
            _ => unreachable!("what cudarc does with its own buffers is not gpucheck's"),
        }
    }

    pub fn upload_through_cudarc(stream: &Arc<CudaStream>, from: &Self, to: &mut Self) -> Result<()> {
        match (from, to) {
            (Self::Pinned(from), Self::Managed(to)) => Ok(stream.memcpy_htod(from, to)?),
            _ => unreachable!("what cudarc does with its own buffers is not gpucheck's"),
        }
    }
}
