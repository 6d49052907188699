//! The record itself.

use crate::backend::module::Image;
use crate::backend::{Handle, log, stream};
use crate::site::{Callee, ImpliedTarget, Origin, Parameter, Role, Site};
use crate::status::{Failure, Platform};
use crate::track::arguments::Mismatch;
use crate::track::kernel::Kernel;
use crate::track::launch::Launch;
use crate::track::operands::{Operand, Operands};
use crate::track::progress::Tick;
use crate::track::target::Target;
use std::any::Any;
use std::ffi::CString;
use std::sync::{Arc, Weak};

/// The type of a call's value, as far as it is known before the call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ValueType {
    CudarcStatus,
    /// Another status, or whatever a launcher gives.
    OtherStatus,
    /// A call that gives a `bool` is a GPU call only on an event, whose `is_complete` has no status.
    Bool,
    Other,
}

/// The one thing that a call may need beyond words.
pub(crate) enum Kept {
    /// The stream or the module that the call was given, and may drop.
    Owner(Weak<dyn Any + Send + Sync>),
    /// A name that the call consumes.
    Name(CString),
    /// Gives the code that the call consumes.
    Image(Box<dyn FnOnce() -> Option<Image> + Send + Sync>),
    /// Why the launch must not be made.
    Refusal(Box<Mismatch>),
}

pub struct Call {
    pub(crate) origin: Origin,
    /// The site's role, except in a helper, which makes calls of several roles from one site.
    pub(crate) role: Role,
    pub(crate) no_sync: bool,
    pub(crate) value_type: ValueType,
    /// The user answers for the call with `unsafe`, so its raw handles may go to the driver.
    pub(crate) is_unsafe: bool,
    /// Whether the call is what its name says for certain. If not, its success proves nothing.
    pub(crate) is_certain: bool,
    pub(super) has_stream_argument: bool,
    pub(super) stage: Stage,
    pub(crate) target: Target,
    pub(crate) kernel: Option<Kernel>,
    /// The event that the call acts on, or 0.
    pub(crate) event: Handle,
    /// For the safe layer, the error from some `Drop` that its context had parked. For a launcher on HIP or on a
    /// driver with no log, what the last-error slot had.
    pub(crate) earlier_error: Option<i32>,
    /// Where this thread's log stood as the call began.
    pub(crate) log_position: log::Position,
    /// A builder's launch has this before it begins, to have its arguments compared.
    pub(super) launch: Option<Launch>,
    /// When a wait or an event's recording began. A wait for an event has the tick of that event's recording.
    pub(super) tick: Option<Tick>,
    pub(crate) kept: Option<Kept>,
    pub(crate) operands: Operands,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    NotBegun,
    /// The call is a copy or a fill of the safe layer's, which its thread has most likely made before.
    MayRepeat,
    /// The call is a method that enqueues nothing and proves nothing, or a repeat of a launch that nothing watches.
    PreparedPlainly,
    Begun,
    /// Should the call succeed, it only has to count its launch, if it has one.
    BegunPlainly,
    /// The call has succeeded plainly, and keeps nothing.
    Ended,
}

impl Call {
    #[inline(always)]
    pub(crate) fn new(origin: Origin, value_type: ValueType) -> Self {
        let site = origin.site;
        let target = implied_target(site, value_type);
        // A name is borne out by cudarc's own types, or for other bindings by the user's `unsafe`. A method's name is
        // borne out by its receiver alone, which comes later.
        let is_borne_out = site.is_unsafe() || value_type == ValueType::CudarcStatus;
        Self {
            origin,
            role: site.role(),
            no_sync: site.function.options.no_sync,
            value_type,
            is_unsafe: site.is_unsafe(),
            is_certain: is_borne_out && site.callee() != Callee::CudarcMethod,
            has_stream_argument: false,
            // A call that its type shows to be none of the GPU's has nothing to begin.
            stage: if value_type == ValueType::Other { Stage::BegunPlainly } else { Stage::NotBegun },
            target,
            kernel: None,
            event: 0,
            earlier_error: None,
            log_position: log::position(),
            launch: None,
            tick: None,
            kept: None,
            operands: Operands::NONE,
        }
    }

    /// For a call that gpucheck makes itself.
    #[inline]
    pub(crate) fn of_helper(origin: Origin, role: Role, target: Target) -> Self {
        Self { role, target, ..Self::new(origin, ValueType::CudarcStatus) }
    }

    /// For a call that needed no record until it failed.
    pub(crate) fn of_failure(origin: Origin, failure: &Failure) -> Self {
        Self::of_helper(origin, origin.site.role(), Target::UNKNOWN.on(Platform::of_failure(origin.site, failure)))
    }

    #[inline]
    pub(crate) fn site(&self) -> Site {
        self.origin.site
    }

    /// Whether its types say that this is a GPU call.
    #[inline]
    pub(crate) fn is_gpu_call(&self) -> bool {
        match self.value_type {
            ValueType::CudarcStatus | ValueType::OtherStatus => true,
            ValueType::Bool => self.event != 0 && self.site().callee() == Callee::CudarcMethod,
            ValueType::Other => false,
        }
    }

    #[inline]
    pub(crate) fn operand(&self, parameter: Parameter) -> Option<Operand> {
        self.operands.get(self.site(), parameter)
    }

    #[inline]
    pub(crate) fn take_refusal(&mut self) -> Option<Box<Mismatch>> {
        match self.kept.take_if(|kept| matches!(kept, Kept::Refusal(_)))? {
            Kept::Refusal(mismatch) => Some(mismatch),
            _ => None,
        }
    }

    /// Keeps the call's stream or module alive while the driver is asked about it. If the call has dropped its
    /// stream, that counts as unknown from now on.
    #[inline]
    pub(crate) fn take_owner(&mut self) -> Option<Arc<dyn Any + Send + Sync>> {
        let Some(Kept::Owner(owner)) = self.kept.take_if(|kept| matches!(kept, Kept::Owner(_))) else { return None };
        let owner = owner.upgrade();
        if owner.is_none() {
            self.target = Target::UNKNOWN.on(self.target.platform).on_device(self.target.device());
        }
        owner
    }
}

/// What the name of a function says of its target.
#[inline(always)]
fn implied_target(site: Site, value_type: ValueType) -> Target {
    let target = match site.implied_target() {
        ImpliedTarget::Unknown => Target::UNKNOWN,
        ImpliedTarget::NullStream => Target::raw_stream(stream::NULL),
        ImpliedTarget::CurrentContext => Target::CURRENT_CONTEXT,
    };
    if value_type == ValueType::OtherStatus { target.on(Platform::of_call(site)) } else { target }
}
