//! Notes the arguments that may explain a failure.

use super::{Notes, size_in};
use crate::adapter::subjects::{self, MayBeGemm, MayBePtx, MayBeSlice};
use crate::backend::module::Container;
use crate::cast;
use crate::report::subject::{CopyEnds, Expected, Image, Pointer, Subject};
use crate::site::Role;
use crate::status::Library;
use crate::track::CopyDestination;
use std::ffi::{CStr, CString};

/// Takes one axis, or all three. Says whether it knows the type.
#[inline(always)]
fn note_axes<T>(axes: &mut [u32; 3], argument: &T, axis: usize) -> bool {
    let one = cast::view::<T, u32>(argument).map(|&size| axes[axis] = size);
    one.or_else(|| subjects::axes(argument).map(|all| *axes = all)).is_some()
}

// These four come down to a store each.
impl Notes {
    #[inline(always)]
    pub fn grid<T>(argument: T, axis: usize, notes: &mut Self) -> T {
        note_axes(&mut notes.shape.grid, &argument, axis);
        argument
    }

    #[inline(always)]
    pub fn block<T>(argument: T, axis: usize, notes: &mut Self) -> T {
        notes.shape.is_known = note_axes(&mut notes.shape.block, &argument, axis);
        argument
    }

    #[inline(always)]
    pub fn shared_bytes<T>(argument: T, _axis: usize, notes: &mut Self) -> T {
        let narrow = cast::view::<T, u32>(&argument).map(|&bytes| bytes as usize);
        notes.shape.shared_bytes = narrow.or(size_in(&argument)).unwrap_or(0);
        argument
    }

    #[inline(always)]
    pub fn shape<T>(argument: T, _axis: usize, notes: &mut Self) -> T {
        if let Some(shape) = subjects::shape(&argument) {
            notes.shape = shape;
        }
        argument
    }
}

impl Notes {
    /// Only where the user answers for it.
    #[inline]
    fn address<T>(&self, argument: &T) -> Option<u64> {
        let address = cast::pointer(argument).map(|address| address as u64).or(cast::view::<T, u64>(argument).copied());
        address.filter(|_| self.site().is_unsafe && self.counts)
    }

    /// The driver's API tells the two kinds of memory by their types, and the runtime's by a later argument.
    #[inline]
    fn end_of_copy<T>(&self, argument: &T) -> Option<Pointer> {
        let expected = match (self.site().role, self.site().library, cast::is::<T, u64>()) {
            (Role::Copy, ..) | (_, Library::Hip, _) => Expected::Either,
            (_, Library::Driver, false) => Expected::Host,
            _ => Expected::Device,
        };
        Some(Pointer { address: self.address(argument)?, expected })
    }

    fn ends(&self) -> CopyEnds {
        if let Subject::Copy(ends) = self.subject { ends } else { CopyEnds::default() }
    }

    #[inline(never)]
    pub fn __destination<T>(&mut self, argument: T) -> T {
        let to = self.end_of_copy(&argument);
        if let (Some(to), CopyDestination::Unknown) = (to, self.record.destination) {
            self.record.destination = CopyDestination::Address(to.address);
        }
        self.subject = Subject::Copy(CopyEnds { to, from: None });
        self.noted(argument)
    }

    #[inline(never)]
    pub fn __source<T>(&mut self, argument: T) -> T {
        self.subject = Subject::Copy(CopyEnds { from: self.end_of_copy(&argument), ..self.ends() });
        self.noted(argument)
    }

    #[inline(never)]
    pub fn __half_words<T>(&mut self, argument: T) -> T {
        self.record.bytes = size_in(&argument).map(|count| count.saturating_mul(size_of::<u16>()));
        self.noted(argument)
    }

    #[inline(never)]
    pub fn __words<T>(&mut self, argument: T) -> T {
        self.record.bytes = size_in(&argument).map(|count| count.saturating_mul(size_of::<u32>()));
        self.noted(argument)
    }

    /// See `choice` for the tag.
    #[inline(never)]
    pub fn __host_slice<T: MayBeSlice<Tag>, Tag>(&mut self, argument: T, _: Tag) -> T {
        self.record.bytes = T::bytes(&argument);
        self.noted(argument)
    }

    #[inline(never)]
    pub fn __copy_kind<T>(&mut self, argument: T) -> T {
        if let Subject::Copy(CopyEnds { to, from }) = &mut self.subject {
            for (end, expected) in [from, to].into_iter().zip(subjects::direction(&argument)) {
                *end = end.map(|end| Pointer { expected, ..end });
            }
        }
        self.noted(argument)
    }

    #[inline]
    fn freed<T>(&mut self, argument: T, expected: Expected) -> T {
        self.subject =
            self.address(&argument).map_or(Subject::Nothing, |address| Subject::Free(Pointer { address, expected }));
        self.noted(argument)
    }

    #[inline(never)]
    pub fn __freed<T>(&mut self, argument: T) -> T {
        self.freed(argument, Expected::Device)
    }

    #[inline(never)]
    pub fn __freed_pinned<T>(&mut self, argument: T) -> T {
        self.freed(argument, Expected::Pinned)
    }

    #[inline(never)]
    pub fn __device<T>(&mut self, argument: T) -> T {
        let of_driver = cast::view::<T, i32>(&argument).and_then(|&ordinal| ordinal.try_into().ok());
        self.device_for_context = of_driver.or_else(|| size_in(&argument)?.try_into().ok());
        self.noted(argument)
    }

    #[inline]
    fn container<T>(&mut self, argument: T, kind: fn(usize) -> Container) -> T {
        let handle = cast::pointer(&argument).filter(|_| self.site().is_unsafe && self.counts);
        self.subject = Subject::Lookup(handle.map(kind), None);
        self.noted(argument)
    }

    #[inline(never)]
    pub fn __module<T>(&mut self, argument: T) -> T {
        self.container(argument, Container::Module)
    }

    #[inline(never)]
    pub fn __library<T>(&mut self, argument: T) -> T {
        self.container(argument, Container::Library)
    }

    /// A copy, since a temporary may be gone by the time of the check.
    #[inline]
    fn text<T>(&self, argument: &T) -> Option<CString> {
        let raw = cast::pointer(argument).filter(|&address| address != 0 && self.site().is_unsafe);
        let raw = raw.filter(|_| self.counts && self.record.is_certain);
        // SAFETY: the pointer is on its way into a call that the user answers for, which reads at least
        // as far. A binary image has a NUL in its header.
        let raw = raw.map(|address| unsafe { CStr::from_ptr(std::ptr::with_exposed_provenance(address)) });
        let owned = cast::view::<T, CString>(argument).map(CString::as_c_str);
        raw.or(owned).map(CStr::to_owned)
    }

    #[inline(never)]
    pub fn __name<T>(&mut self, argument: T) -> T {
        let of_c = || self.text(&argument).map(|name| name.to_string_lossy().into_owned());
        let name = cast::view_borrow::<T, str>(&argument).filter(|_| self.counts).map(str::to_owned).or_else(of_c);
        let container = if let Subject::Lookup(container, _) = self.subject { container } else { None };
        self.subject = Subject::Lookup(container, name);
        self.noted(argument)
    }

    /// See `choice` for the tag.
    #[inline(never)]
    pub fn __image<T: MayBePtx<Tag>, Tag>(&mut self, argument: T, _: Tag) -> T {
        let raw =
            || self.text(&argument).map(|text| Subject::Image(Box::new(|| Some(Image::Bytes(text.into_bytes())))));
        self.subject = T::kept(&argument).map(subjects::KeptPtx::into_subject).or_else(raw).unwrap_or_default();
        self.noted(argument)
    }

    #[inline(never)]
    pub fn __image_file<T>(&mut self, argument: T) -> T {
        if let Some(path) = self.text(&argument) {
            self.subject = Subject::Image(Box::new(|| Some(Image::File(path.into_string().ok()?.into()))));
        }
        self.noted(argument)
    }

    /// See `choice` for the tag.
    #[inline(never)]
    pub fn __matrices<T: MayBeGemm<Tag>, Tag>(&mut self, argument: T, _: Tag) -> T {
        self.subject = T::matrices(&argument).map_or(Subject::Nothing, Subject::Matrices);
        self.noted(argument)
    }
}
