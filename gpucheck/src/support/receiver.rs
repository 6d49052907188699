//! Looks at a method's receiver, which may be one of cudarc's objects or anything else.
//!
//! `Receiver` has inherent methods for cudarc's objects, and derefs to `NotCudarc` for the rest. Each
//! gives a token, whose type says what may be assumed of the method's arguments.

use super::builder::{self, Arguments};
use crate::adapter::operands::{self, DeviceBuffer, HostBuffer};
use crate::adapter::resource::{Event, Resource, SharedStream};
use crate::site::Role;
use crate::track::operands::Kind;
use crate::track::{Call, Kept};
use std::ops::Deref;

/// The slots of a copy to the host.
const DESTINATION: usize = 0;
const BYTES: usize = 1;

pub struct Receiver<'a, T: ?Sized>(pub &'a T);

#[derive(Clone, Copy, Default)]
pub struct Cudarc;

#[derive(Clone, Copy, Default)]
pub struct NotCudarc;

impl<T: Resource + ?Sized> Receiver<'_, T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn __look(&self, call: &mut Call) -> Cudarc {
        call.is_certain = T::CAN_WAIT;
        if !T::IS_REMEMBERED {
            call.prepare_method();
        }
        // A method of the user's own may consume its receiver. Nothing is asked about an allocation's stream afterwards.
        if call.role != Role::Allocate {
            self.keep_owner(call);
        }
        self.0.describe(call);
        Cudarc
    }

    #[inline]
    fn keep_owner(&self, call: &mut Call) {
        if let Some(owner) = self.0.owner() {
            call.kept = Some(Kept::Owner(owner));
        }
    }

    #[inline]
    pub fn __look_at_builder(&self, call: &mut Call, list: &Arguments<'_>) -> Cudarc {
        builder::look_at(self.0, call, list.in_sight());
        Cudarc
    }
}

impl<T: SharedStream + ?Sized> Receiver<'_, T> {
    #[inline]
    pub fn __look_before_download(&self, call: &mut Call) -> Cudarc {
        self.__look(call)
    }
}

impl<T: Resource<Object = Event> + ?Sized> Receiver<'_, T> {
    #[inline]
    pub fn __look_at_event(&self, call: &mut Call) -> Cudarc {
        self.__look(call)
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
    pub fn __source<'a, T, Buffer: DeviceBuffer<T>>(self, buffer: &'a Buffer, call: &mut Call) -> &'a Buffer {
        call.operands.set(DESTINATION, Kind::NewVec, 0);
        call.operands.set(BYTES, Kind::Integer, buffer.num_bytes() as u64);
        buffer
    }

    pub fn __destination<'a, T, Buffer: HostBuffer<T> + ?Sized>(
        self,
        buffer: &'a mut Buffer,
        call: &mut Call,
    ) -> &'a mut Buffer {
        if let Some(address) = operands::host_address(buffer) {
            call.operands.set(DESTINATION, Kind::Pointer, address as u64);
        }
        call.operands.set(BYTES, Kind::Integer, buffer.len().saturating_mul(size_of::<T>()) as u64);
        buffer
    }
}

impl NotCudarc {
    #[inline]
    pub fn __look(&self, _: &mut Call) -> Self {
        Self
    }

    #[inline]
    pub fn __look_at_builder(&self, _: &mut Call, _: &Arguments<'_>) -> Self {
        Self
    }

    #[inline]
    pub fn __look_before_download(&self, _: &mut Call) -> Self {
        Self
    }

    #[inline]
    pub fn __look_at_event(&self, _: &mut Call) -> Self {
        Self
    }

    #[inline]
    pub fn __source<T>(self, argument: T, _: &mut Call) -> T {
        argument
    }

    #[inline]
    pub fn __destination<T>(self, argument: T, _: &mut Call) -> T {
        argument
    }
}
