//! Looks at a method's receiver, which may be one of cudarc's objects or anything else.
//!
//! `Receiver` has inherent methods for cudarc's objects, and derefs to `NotCudarc` for the rest. Each
//! gives a token, whose type says what may be assumed of the method's arguments.

use super::builder::Builder;
use super::notes::Notes;
use crate::adapter::operands::{self, DeviceBuffer, HostBuffer};
use crate::adapter::resource::{Event, Resource, SharedStream, Stream, StreamOption};
use crate::track::CopyDestination;
use std::ops::Deref;
use std::sync::Weak;

pub struct Receiver<'a, T: ?Sized>(pub &'a T);

#[derive(Clone, Copy, Default)]
pub struct Cudarc;

#[derive(Clone, Copy, Default)]
pub struct NotCudarc;

impl<T: Resource + ?Sized> Receiver<'_, T> {
    #[inline(never)]
    pub fn __note(&self, notes: &mut Notes) -> Cudarc {
        notes.record.is_certain = T::CAN_WAIT;
        notes.stream_owner = self.0.weak_stream().or(notes.stream_owner.take());
        notes.module = self.0.weak_module();
        notes.take_in(self.0.look());
        notes.noted(Cudarc)
    }

    #[inline(never)]
    pub fn __note_launch(&self, notes: &mut Notes, builder: &Builder) -> Cudarc {
        builder.note_launch(self.0, notes);
        Cudarc
    }

    pub fn __weak_stream(&self) -> Option<Weak<Stream>> {
        self.0.weak_stream()
    }
}

impl<T: Resource<Object = Stream> + StreamOption + ?Sized> Receiver<'_, T> {
    #[inline]
    pub fn __note_builder(&self, builder: &mut Builder) {
        builder.stream = Some(self.0.target());
    }
}

impl<T: SharedStream + ?Sized> Receiver<'_, T> {
    #[inline]
    pub fn __note_download(&self, notes: &mut Notes) -> Cudarc {
        self.__note(notes)
    }
}

impl<T: Resource<Object = Event> + ?Sized> Receiver<'_, T> {
    #[inline]
    pub fn __note_event(&self, notes: &mut Notes) -> Cudarc {
        self.__note(notes)
    }
}

impl<T: ?Sized> Deref for Receiver<'_, T> {
    type Target = NotCudarc;

    #[inline]
    fn deref(&self) -> &NotCudarc {
        &NotCudarc
    }
}

impl Cudarc {
    /// The source of a copy into a new `Vec`.
    pub fn __source<'a, T, Buffer: DeviceBuffer<T>>(self, buffer: &'a Buffer, notes: &mut Notes) -> &'a Buffer {
        (notes.record.bytes, notes.record.destination) = (Some(buffer.num_bytes()), CopyDestination::WaitedFor);
        notes.noted(buffer)
    }

    pub fn __destination<'a, T, Buffer: HostBuffer<T> + ?Sized>(
        self,
        buffer: &'a mut Buffer,
        notes: &mut Notes,
    ) -> &'a mut Buffer {
        notes.record.bytes = Some(buffer.len().saturating_mul(size_of::<T>()));
        notes.record.destination = operands::host_destination(buffer);
        notes.noted(buffer)
    }
}

impl NotCudarc {
    #[inline]
    pub fn __note(&self, notes: &mut Notes) -> Self {
        notes.noted(Self)
    }

    #[inline]
    pub fn __note_launch(&self, notes: &mut Notes, _: &Builder) -> Self {
        notes.noted(Self)
    }

    #[inline]
    pub fn __note_download(&self, notes: &mut Notes) -> Self {
        notes.noted(Self)
    }

    #[inline]
    pub fn __note_event(&self, notes: &mut Notes) -> Self {
        notes.noted(Self)
    }

    #[inline]
    pub fn __note_builder(&self, _: &mut Builder) {}

    #[inline]
    pub fn __weak_stream(&self) -> Option<Weak<Stream>> {
        None
    }

    #[inline]
    pub fn __source<T>(self, argument: T, notes: &mut Notes) -> T {
        notes.noted(argument)
    }

    #[inline]
    pub fn __destination<T>(self, argument: T, notes: &mut Notes) -> T {
        notes.noted(argument)
    }
}
