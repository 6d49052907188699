//! A call's description, and which of its arguments matter.

use crate::receiver::{self, ReceiverKind};
use crate::tables::Signature;
use crate::tables::cudarc::Rarity;
use crate::{Callee, ImpliedTarget, Parameter, Role, argument, expr};
use syn::Expr;

/// Whether the user answers for a call with `unsafe`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Safety {
    /// The call stands in an `unsafe` block or function.
    Unsafe,
    /// The call stands in safe code, so it is none of the raw bindings.
    Safe,
    /// The call stands in a macro, which cannot see what is around it.
    Unknown,
}

/// A call, as far as its name and its arguments show it.
#[derive(Clone, Debug)]
pub struct CallInfo {
    /// The callee's name, after `prefix(..)` has been applied. Empty for a callee that has none.
    pub name: String,
    /// Whose function the callee seems to be.
    pub callee: Callee,
    /// For one of cudarc's names, how likely it is to be something else.
    pub rarity: Option<Rarity>,
    /// The variants of `gpucheck::Library` that it may belong to. Empty where the name does not say.
    pub libraries: Vec<&'static str>,
    /// Whether it is from a library on top of HIP, such as hipBLAS.
    pub is_on_hip: bool,
    /// Whether only cudarc's events have a method of this name.
    pub is_event_method: bool,
    /// What it does.
    pub role: Role,
    /// Where the call acts, if no operand says.
    pub implied_target: ImpliedTarget,
    /// The arguments that its role depends on, by position.
    pub operands: Vec<(usize, Parameter)>,
}

impl CallInfo {
    pub(super) fn plain(name: String, callee: Callee) -> Self {
        Self {
            name,
            callee,
            rarity: None,
            libraries: Vec::new(),
            is_on_hip: false,
            is_event_method: false,
            role: Role::Plain,
            implied_target: ImpliedTarget::Unknown,
            operands: Vec::new(),
        }
    }

    /// Whether it needs a record while it runs, for its role or for its operands.
    #[must_use]
    pub fn is_recorded(&self) -> bool {
        let gives_graph = self.role == Role::EndCapture && self.callee == Callee::CudarcMethod;
        self.role.is_recorded() || !self.operands.is_empty() || gives_graph
    }

    /// How its receiver can be looked at, if it is a method with one of cudarc's names.
    #[must_use]
    pub fn receiver_kind(&self, call: &Expr) -> ReceiverKind {
        match call {
            Expr::MethodCall(call) if self.callee == Callee::CudarcMethod => receiver::kind_of(&call.receiver),
            Expr::Call(_) => crate::builder::launched(call).map_or(ReceiverKind::Other, receiver::kind_of),
            _ => ReceiverKind::Other,
        }
    }

    /// Whether what is learnt of it depends on the user's `unsafe`.
    #[must_use]
    pub fn takes_raw_handles(&self) -> bool {
        let is_handle = |(_, parameter): &(usize, Parameter)| {
            !matches!(parameter, Parameter::Bytes | Parameter::Elements | Parameter::Device) && !parameter.is_shape()
        };
        self.callee != Callee::CudarcMethod
            && (self.implied_target != ImpliedTarget::Unknown || self.operands.iter().any(is_handle))
    }

    pub(super) fn apply(&mut self, signature: &Signature) {
        self.role = signature.role;
        self.implied_target = signature.implied_target;
        self.operands = operands_of(signature);
    }

    /// The routines of these libraries take their handle first.
    pub(super) fn with_library_handle(mut self) -> Self {
        let has_handle =
            matches!(self.libraries[..], ["Cublas" | "Cudnn" | "Cusolver" | "Cusparse"]) && !self.is_on_hip;
        let is_function = matches!(self.callee, Callee::CFunction | Callee::CudarcFunction);
        if has_handle && is_function && self.role == Role::Enqueue && self.operands.is_empty() {
            self.operands.push((0, Parameter::LibraryHandle));
        }
        self
    }

    /// A call with an operand out of sight still enqueues its work, but proves nothing.
    pub(super) fn without_unseen_operands(mut self, call: &Expr) -> Self {
        if self.operands.is_empty() {
            return self;
        }
        let Some(arguments) = expr::arguments(call) else { return self };
        // A library's own operands are neither closures nor `&mut`s that a later argument could read.
        let may_be_users = self.callee != Callee::CFunction && self.rarity != Some(Rarity::Distinctive);
        let is_bare = |&(position, _): &(usize, Parameter)| argument::must_stay_bare(call, position);
        self.operands
            .retain(|operand| self.callee == Callee::CFunction || !(operand.1.only_explains() && is_bare(operand)));
        // The expansion's note of the buffer would have to infer the element's type without the turbofish.
        let needs_turbofish =
            self.role == Role::CopyToHost && matches!(call, Expr::MethodCall(call) if call.turbofish.is_some());
        if arguments.iter().any(expr::has_attribute)
            || (may_be_users && self.operands.iter().any(is_bare))
            || needs_turbofish
        {
            self.forget_target();
        }
        self
    }

    pub(super) fn forget_target(&mut self) {
        self.implied_target = ImpliedTarget::Unknown;
        self.operands.clear();
    }
}

pub(super) fn operands_of(signature: &Signature) -> Vec<(usize, Parameter)> {
    let Signature { role, parameters, .. } = signature;
    let may_wait = matches!(role, Role::Copy | Role::CopyToHost);
    let is_sized_copy = parameters.iter().any(|parameter| parameter.is_exact_size())
        && (parameters.contains(&Parameter::Destination) || parameters.contains(&Parameter::Source));
    let matters = |&(position, parameter): &(usize, Parameter)| match parameter {
        Parameter::Value | Parameter::Pointer => false,
        // A failed free's device is its stream's.
        Parameter::Stream if parameters.contains(&Parameter::Freed) => true,
        Parameter::Stream | Parameter::Kernel | Parameter::LaunchConfig | Parameter::NewEvent => role.is_recorded(),
        // Of the two events that a timing takes, the second is the later.
        Parameter::Event => role.is_recorded() && !parameters[position + 1..].contains(&Parameter::Event),
        Parameter::Context => *role == Role::Wait,
        Parameter::Bytes | Parameter::HalfWords | Parameter::Words | Parameter::Elements => {
            is_sized_copy || role.allocates()
        }
        Parameter::Destination | Parameter::Source | Parameter::CopyKind => is_sized_copy || may_wait,
        Parameter::NewPointer | Parameter::Graph | Parameter::Executable | Parameter::NewExecutable => true,
        other => other.only_explains(),
    };
    parameters.iter().copied().enumerate().filter(matters).collect()
}

/// The arguments of an unlisted launch that could have a stream's type.
pub(super) fn possible_streams(call: &Expr) -> Vec<(usize, Parameter)> {
    let arguments: Vec<_> = expr::arguments(call).into_iter().flatten().collect();
    let could_be_a_stream = |&position: &usize| match arguments[position] {
        _ if argument::must_stay_bare(call, position) => false,
        Expr::Reference(reference) => reference.mutability.is_none(),
        Expr::Path(_) | Expr::Field(_) | Expr::Index(_) | Expr::Unary(_) => true,
        Expr::Call(_) | Expr::MethodCall(_) | Expr::Cast(_) => true,
        _ => false,
    };
    (0..arguments.len()).filter(could_be_a_stream).map(|position| (position, Parameter::Stream)).collect()
}
