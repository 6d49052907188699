//! A launch or a graph's node, with the buffers that its parameters pointed to then.

use super::buffers::{Buffer, Buffers, Pointee};
use super::stacks::Stack;
use crate::protocol::record::{KernelCall, Shape};
use crate::protocol::{ADDRESSES, word_offsets};
use std::ops::Range;
use std::rc::Rc;

#[derive(Default, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// As it stands in its module. It is empty where the driver does not say.
    pub name: String,
    /// The bytes that each parameter has among all.
    layout: Vec<Range<usize>>,
}

impl Kernel {
    pub(super) fn new(name: String, layout: &[u64]) -> Self {
        let bytes = |&word: &u64| (word >> 32) as usize..(word >> 32) as usize + word as u32 as usize;
        Self { name, layout: layout.iter().map(bytes).collect() }
    }
}

pub struct Launch {
    pub kernel: Rc<Kernel>,
    pub shape: Shape,
    pub stack: Rc<Stack>,
    bytes: Box<[u8]>,
    /// By the offset of the word that pointed there. The host runs ahead of the GPU, so by the time of a fault that
    /// address may belong to another buffer.
    pointees: Vec<(usize, Pointee)>,
}

pub struct Parameter<'a> {
    pub bytes: &'a [u8],
    start: usize,
    launch: &'a Launch,
}

/// A word of a parameter that may be a pointer.
pub struct Pointer<'a> {
    /// Within the parameter.
    pub offset: usize,
    pub address: u64,
    pub buffer: &'a Rc<Buffer>,
    pub or_end_of: Option<&'a Rc<Buffer>>,
}

impl Launch {
    pub(super) fn new(kernel: Rc<Kernel>, call: KernelCall<'_>, stack: Rc<Stack>, buffers: &Buffers) -> Self {
        let mut pointees = Vec::new();
        for bytes in &kernel.layout {
            for offset in word_offsets(bytes) {
                if let Some(address) = word_at(call.parameters, offset)
                    && ADDRESSES.contains(&address)
                    && let Some(pointee) = buffers.pointee(address)
                {
                    if (pointee.buffer.address + 1..pointee.buffer.end()).contains(&address) {
                        pointee.buffer.has_parts.set(true);
                    }
                    pointees.push((offset, pointee));
                }
            }
        }
        Self { kernel, shape: call.shape, stack, bytes: call.parameters.into(), pointees }
    }

    pub fn parameters(&self) -> impl Iterator<Item = Parameter<'_>> {
        let layout = self.kernel.layout.iter();
        layout.map_while(|bytes| {
            Some(Parameter { bytes: self.bytes.get(bytes.clone())?, start: bytes.start, launch: self })
        })
    }

    /// Each with its argument's number, and whether it is all of that argument.
    pub fn pointers(&self) -> impl Iterator<Item = (usize, bool, Pointer<'_>)> {
        (1..).zip(self.parameters()).flat_map(|(number, parameter)| {
            let is_whole = parameter.word().is_some();
            parameter.pointers().map(move |pointer| (number, is_whole, pointer))
        })
    }

    pub fn has_freed_buffer(&self) -> bool {
        self.pointees.iter().any(|(_, pointee)| pointee.buffer.free.get().is_some())
    }

    /// Whether they are those in a dump, whatever stands between them.
    pub fn has_parameters(&self, dumped: &[u8]) -> bool {
        let dumped_at = |own: &Parameter<'_>| dumped.get(own.start..own.start + own.bytes.len());
        self.parameters().all(|own| dumped_at(&own) == Some(own.bytes))
    }

    /// What makes two nodes the same.
    pub(super) fn content(&self) -> impl std::hash::Hash + PartialEq {
        (&self.kernel, self.shape, &self.bytes)
    }

    /// Whether the two are the same, down to the buffers that their pointers meant.
    pub(super) fn is_alike(&self, other: &Self) -> bool {
        let buffers =
            |launch: &Self| launch.pointees.iter().map(|(_, pointee)| Rc::as_ptr(&pointee.buffer)).collect::<Vec<_>>();
        self.content() == other.content() && buffers(self) == buffers(other)
    }

    pub(super) fn stray_addresses(&self) -> impl Iterator<Item = u64> {
        let unexplained = self.parameters().filter(|parameter| parameter.pointers().next().is_none());
        unexplained.filter_map(|parameter| parameter.word()).filter(|word| ADDRESSES.contains(word))
    }
}

impl<'a> Parameter<'a> {
    /// Its value, if it has the size of a pointer.
    pub fn word(&self) -> Option<u64> {
        self.bytes.try_into().ok().map(u64::from_ne_bytes)
    }

    pub fn word_at(&self, offset: usize) -> Option<u64> {
        word_at(self.bytes, offset)
    }

    pub fn pointers(&self) -> impl Iterator<Item = Pointer<'a>> + use<'a> {
        let Self { bytes, start, launch } = *self;
        launch.pointees.iter().filter_map(move |(offset, Pointee { buffer, or_end_of })| {
            let offset = offset.checked_sub(start)?;
            Some(Pointer { offset, address: word_at(bytes, offset)?, buffer, or_end_of: or_end_of.as_ref() })
        })
    }
}

fn word_at(bytes: &[u8], offset: usize) -> Option<u64> {
    bytes.get(offset..)?.first_chunk().copied().map(u64::from_ne_bytes)
}
