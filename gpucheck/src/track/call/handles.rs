//! Reads the operands that say where a call's work goes and what it is.

use super::record::{Call, Kept, ValueType};
use crate::backend::{Handle, stream};
use crate::settings::{BlameMode, SETTINGS};
use crate::site::{Callee, Parameter, Role};
use crate::status::{Library, Platform};
use crate::track::kernel::Kernel;
use crate::track::operands::{Kind, Operand};
use crate::track::target::Target;
use std::sync::Weak;

impl Call {
    /// A raw handle may reach the driver only where the user answers for it with `unsafe`. Elsewhere nothing says
    /// whose it is by now.
    #[inline]
    pub(crate) fn trusted_stream(&self, handle: Handle) -> Option<Target> {
        (self.is_unsafe || stream::is_implicit(handle)).then(|| Target::raw_stream(handle))
    }

    /// The user's own function may take two streams, and launch on either.
    #[inline]
    pub(crate) fn note_stream_argument(&mut self, target: Target) {
        let is_only_one = !self.has_stream_argument || self.target.stream() == target.stream();
        self.target = if is_only_one { target } else { Target::UNKNOWN }.on(self.target.platform);
        self.has_stream_argument = true;
    }

    /// A launcher of the user's own may destroy the raw stream that it is given, and no question is safe after that. So
    /// its stream is known only until it is called, as if its owner had been dropped.
    pub(crate) fn note_raw_stream_argument(&mut self, handle: Handle) {
        let Some(target) = self.trusted_stream(handle) else { return };
        self.note_stream_argument(target);
        let site = self.site();
        let is_listed = || site.slot_of(Parameter::Kernel).or(site.slot_of(Parameter::Executable)).is_some();
        if site.callee() != Callee::CFunction
            && self.role == Role::Launch
            && !stream::is_implicit(handle)
            && !is_listed()
        {
            self.kept = Some(Kept::Owner(Weak::<()>::new()));
        }
    }

    /// CUDA tells a buffer's device from its address, so a good allocation or free has no use for its stream.
    #[inline]
    pub(super) fn needs_handles_only_to_fail(&self) -> bool {
        let is_free = || self.role == Role::Release && self.site().slot_of(Parameter::Freed).is_some();
        self.target.platform == Platform::Cuda && (self.role == Role::Allocate || is_free())
    }

    #[inline(never)]
    pub(super) fn read_handles(&mut self) {
        let site = self.site();
        for (parameter, slot) in site.parameters() {
            let operand = self.operands.at(slot);
            // Other bindings have handles of their own types, so where the tables have a handle any pointer will do.
            let handle = if site.callee() == Callee::CFunction { operand.pointer() } else { None };
            match parameter {
                Parameter::Stream => {
                    if let Some(target) = handle.and_then(|handle| self.trusted_stream(handle)) {
                        self.note_stream_argument(target);
                    }
                }
                Parameter::Kernel if operand.kind == Kind::Function || handle.is_some() => self.note_kernel(operand),
                Parameter::Executable => self.kernel = operand.pointer().map(Kernel::Graph),
                Parameter::Event => {
                    self.event = if operand.kind == Kind::Event { operand.word as Handle } else { handle.unwrap_or(0) };
                    self.is_certain &= self.event != 0;
                }
                // Null means the current context.
                Parameter::Context => match handle {
                    Some(context) if context == 0 || self.is_unsafe => self.target = self.target.in_context(context),
                    _ => self.is_certain = false,
                },
                _ => {}
            }
        }
    }

    fn note_kernel(&mut self, operand: Operand) {
        let handle = operand.word as Handle;
        let is_runtime_launch = operand.kind != Kind::Function && self.site().library() == Library::Runtime;
        // Other bindings may have a runtime of their own, and a default build starts no second one to ask.
        let may_ask_runtime =
            || self.value_type == ValueType::CudarcStatus || SETTINGS.blame_mode != BlameMode::Suspects;
        self.kernel = match self.target.platform {
            _ if !self.is_unsafe => None,
            Platform::Hip if handle == 0 => None,
            Platform::Hip if operand.kind == Kind::HipFunction => Some(Kernel::HipFunction(handle)),
            Platform::Hip => Some(Kernel::HipSymbol(handle)),
            Platform::Cuda if is_runtime_launch => may_ask_runtime().then_some(Kernel::OfRuntime(handle)),
            Platform::Cuda => Some(Kernel::OfDriver(handle)),
        };
    }
}
