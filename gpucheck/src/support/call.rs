//! The record of a call, as an expansion declares and fills it.
//!
//! Each function here that takes a value is an identity function around one of the call's arguments, or around the call.

use super::checkable::Predicate;
use crate::adapter::buffers::{MayHoldBuffer, NewBuffer};
use crate::adapter::streams::StreamOption;
use crate::adapter::tagged::{MayBeGemm, MayBePtx, MayBeSlice};
use crate::adapter::{bindings, operands, values};
use crate::site::{Callee, Function, OnlySite, Origin};
use crate::track::operands::Kind;
use crate::track::{Call, Kept, Scope, ValueType};
use crate::{cast, policy};
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::{Deref, DerefMut};

/// The record of a call that will give a `V`. The types are inferred from the check, so the record knows beforehand
/// whether `V` is a GPU status. It has no destructor, since its check ends it.
#[repr(transparent)]
pub struct TypedCall<V, IsStatus> {
    /// The operands go to this field, since a method of a type that is still being inferred is slow to compile.
    pub __untyped: UntypedCall,
    value: PhantomData<fn() -> (V, IsStatus)>,
}

#[repr(transparent)]
pub struct UntypedCall {
    call: ManuallyDrop<Call>,
}

/// The record of a call that may unwind, or whose arguments may leave the function.
pub struct GuardedCall<'a, V, IsStatus>(&'a mut TypedCall<V, IsStatus>);

/// Where a `GuardedCall` has its record. A debug build gives each variable a place of its own on the stack, so the
/// calls of a function share one of these.
pub struct Room(MaybeUninit<Call>);

impl Room {
    pub const EMPTY: Self = Self(MaybeUninit::uninit());
}

impl<V, IsStatus: Predicate> TypedCall<V, IsStatus> {
    #[inline(never)]
    pub fn new(origin: impl Into<Origin>) -> Self {
        Self::in_place(origin.into())
    }

    #[inline(always)]
    fn in_place(origin: Origin) -> Self {
        let value_type = if bindings::is_status::<V>() {
            ValueType::CudarcStatus
        } else if IsStatus::is_true(origin.site) || origin.site.callee() == Callee::Launcher {
            ValueType::OtherStatus
        } else if cast::is::<V, bool>() {
            ValueType::Bool
        } else {
            ValueType::Other
        };
        if !matches!(value_type, ValueType::Bool | ValueType::Other) {
            policy::start();
        }
        Self { __untyped: UntypedCall { call: ManuallyDrop::new(Call::new(origin, value_type)) }, value: PhantomData }
    }
}

impl<'a, V, IsStatus: Predicate> GuardedCall<'a, V, IsStatus> {
    /// With its site known, this is a dozen stores. Such a call is mostly the safe layer's, which is far larger itself.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(room: &'a mut Room, origin: impl Into<Origin>) -> Self {
        // SAFETY: a `TypedCall` has the layout of a `Call`, and the room holds nothing that must be dropped.
        let place = unsafe { &mut *std::ptr::from_mut(&mut room.0).cast::<MaybeUninit<TypedCall<V, IsStatus>>>() };
        Self(place.write(TypedCall::in_place(origin.into())))
    }
}

impl<V, IsStatus> GuardedCall<'_, V, IsStatus> {
    /// As `UntypedCall::__last_operand`, but begins the call inline. That version gives up a few instructions for smaller
    /// code.
    #[inline]
    pub fn __last_operand<T>(&mut self, value: T, slot: u8) -> T {
        operands::note(self.0, &value, slot.into());
        self.0.begin_inline();
        value
    }
}

impl UntypedCall {
    #[inline]
    pub fn __operand<T>(&mut self, value: T, slot: u8) -> T {
        operands::note(&mut self.call, &value, slot.into());
        value
    }

    /// Also begins the call.
    #[inline]
    pub fn __last_operand<T>(&mut self, value: T, slot: u8) -> T {
        operands::note(&mut self.call, &value, slot.into());
        self.call.begin();
        value
    }

    /// See `choice` for the tag, here and in the next two.
    #[inline]
    pub fn __slice<T: MayBeSlice<Tag>, Tag>(&mut self, value: T, slot: u8, _: Tag) -> T {
        if let Some(bytes) = T::bytes(&value) {
            self.call.operands.set(slot.into(), Kind::Integer, bytes as u64);
        }
        value
    }

    #[inline(never)]
    pub fn __matrices<T: MayBeGemm<Tag>, Tag>(&mut self, value: T, slot: u8, _: Tag) -> T {
        if let Some(matrices) = T::matrices(&value) {
            self.call.operands.set_matrices(slot.into(), matrices);
        }
        value
    }

    #[inline(never)]
    pub fn __image<T: MayBePtx<Tag>, Tag>(&mut self, value: T, slot: u8, _: Tag) -> T {
        match T::kept(&value) {
            Some(ptx) => self.call.kept = Some(ptx.into_kept()),
            None => operands::note(&mut self.call, &value, slot.into()),
        }
        value
    }

    /// Notes the function that an explicit check calls. The macro cannot see an `unsafe` around itself, but cudarc's
    /// functions that take a raw handle all need one.
    #[inline]
    pub fn __callee<'a, F>(&mut self, function: &'a F) -> &'a F {
        self.call.is_unsafe = std::any::type_name::<F>().starts_with("cudarc::");
        function
    }

    /// Notes `stream = ..`. This runs before the arguments, so a stream that the call itself shows replaces it.
    #[inline(never)]
    pub fn __stream_option<S: StreamOption + ?Sized>(&mut self, stream: &S) {
        let call = &mut self.call;
        let target = stream.target();
        let trusted =
            if S::IS_RAW { target.stream().and_then(|handle| call.trusted_stream(handle)) } else { Some(target) };
        if let Some(target) = trusted
            && call.target.scope == Scope::Unknown
        {
            call.target = target.on(call.target.platform);
            call.kept = stream.owner().map(Kept::Owner);
        }
    }
}

impl<V, IsStatus> TypedCall<V, IsStatus> {
    /// The value to give in place of a builder's launch that must not be made.
    #[inline]
    pub fn __refusal(&self) -> Option<V> {
        if matches!(self.kept, Some(Kept::Refusal(_))) { values::refused_launch() } else { None }
    }
}

/// `TypedCall::new` for the commonest origin. With no trait to select and no type to search, it is quicker to compile.
#[inline(never)]
pub fn call_at<V, IsStatus: Predicate>(function: &'static Function, index: u32) -> TypedCall<V, IsStatus> {
    TypedCall::in_place((function, index).into())
}

/// As `call_at`, for a call in a macro.
#[inline(never)]
pub fn only_call<V, IsStatus: Predicate>(site: OnlySite) -> TypedCall<V, IsStatus> {
    TypedCall::in_place(site.into())
}

/// Stands around the last argument that matters, or around `()`.
#[inline]
pub fn begin<T>(value: T, call: &mut Call) -> T {
    call.begin();
    value
}

/// Takes the value of one of the safe or `result` layer's allocations on its way to its check. See `choice` for the tag.
#[inline]
pub fn new_buffer<V: MayHoldBuffer<Tag>, Tag>(value: V, _: Tag, call: &mut Call) -> V {
    match V::buffer(&value) {
        Some(NewBuffer { address, bytes: Some(bytes), device: Some(device) }) => {
            call.record_buffer(address, bytes, device)
        }
        Some(NewBuffer { address, bytes, .. }) if bytes.is_some() || call.site().callee() == Callee::CudarcFunction => {
            call.record_allocation(address, bytes);
        }
        _ => {}
    }
    value
}

impl<V, IsStatus> Deref for TypedCall<V, IsStatus> {
    type Target = Call;

    #[inline]
    fn deref(&self) -> &Call {
        &self.__untyped.call
    }
}

impl<V, IsStatus> DerefMut for TypedCall<V, IsStatus> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Call {
        &mut self.__untyped.call
    }
}

impl<V, IsStatus> Deref for GuardedCall<'_, V, IsStatus> {
    type Target = TypedCall<V, IsStatus>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl<V, IsStatus> DerefMut for GuardedCall<'_, V, IsStatus> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.0
    }
}

impl<V, IsStatus> Drop for GuardedCall<'_, V, IsStatus> {
    #[inline]
    fn drop(&mut self) {
        if !self.0.has_ended() {
            self.0.abandon();
        }
    }
}
