//! What a call would do, if its types bear out its name.

mod c;
mod cudarc;
mod standard;

use crate::receiver::{self, ReceiverKind};
use crate::tables::Signature;
use crate::tables::cudarc::Rarity;
use crate::{Bindings, Callee, ImpliedTarget, Parameter, Role, argument, expr, words};
use syn::Expr;

/// Whether the user answers for a call with `unsafe`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Safety {
    /// It stands in an `unsafe` block or function.
    Unsafe,
    /// It does not, so it is none of the raw bindings.
    Safe,
    /// It stands in a macro, which cannot see what is around it.
    Unknown,
}

/// A call, as far as its name and its arguments show it.
#[derive(Clone, Debug)]
pub struct CallInfo {
    /// The function's or method's, with the library's prefix for the program's own. Empty for a callee that has none.
    pub name: String,
    /// Whose it seems to be.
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
    /// Where, if no operand says.
    pub implied_target: ImpliedTarget,
    /// The arguments that its role depends on, by position.
    pub operands: Vec<(usize, Parameter)>,
}

impl CallInfo {
    fn plain(name: String, callee: Callee) -> Self {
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

    /// For a call that has a GPU library's prefix or one of cudarc's names.
    #[must_use]
    pub fn listed(call: &Expr, name: &str, safety: Safety) -> Option<Self> {
        Some(c::describe(call, name, safety).or_else(|| cudarc::describe(call, name))?.without_unseen_operands(call))
    }

    /// For the user's own functions. Two guesses hold for them, both by whole words.
    pub(crate) fn unlisted(call: &Expr, name: String) -> Self {
        let words = words::words_of(&name);
        let mut info = Self::plain(name, Callee::Unlisted);
        if words::name_a_release(&words) {
            info.role = Role::Release;
        } else if words.iter().any(|word| word == "launch") {
            (info.role, info.operands) = (Role::Launch, possible_streams(call));
        }
        info.without_unseen_operands(call)
    }

    /// For `Hip(hipFree(p))`, where the user's own type makes a status of another crate's.
    pub(crate) fn newtype(call: &Expr, name: &str, bindings: &Bindings) -> Option<Self> {
        let content = content_of_newtype(call)?;
        let (inner, inner_name) = (expr::call_in(content), bindings.name_of(expr::call_in(content)));
        let is_unsafe_call = expr::has_own_unsafe(content) && matches!(inner, Expr::Call(_));
        let unlisted = || is_unsafe_call.then(|| Self::unlisted(inner, inner_name.clone()));
        let role = c::describe(inner, &inner_name, Safety::Unknown).or_else(unlisted)?.role;
        let role = if role.is_recorded() { Role::Plain } else { role };
        Some(Self { role, ..Self::plain(name.to_owned(), Callee::Unlisted) })
    }

    pub(crate) fn launcher(name: String) -> Self {
        Self { libraries: vec!["Runtime"], role: Role::Launch, ..Self::plain(name, Callee::Launcher) }
    }

    /// For `gpu_kernel!`, which makes the call itself.
    #[must_use]
    pub fn kernel_launch() -> Self {
        Self { libraries: vec!["Driver"], role: Role::Launch, ..Self::plain(String::new(), Callee::CFunction) }
    }

    /// For the argument of `gpu_try!` and its kin, which is checked whatever its name.
    #[must_use]
    pub fn explicit(
        value: &Expr,
        bindings: &Bindings,
        safety: Safety,
        is_launcher: bool,
        has_stream_option: bool,
    ) -> Self {
        let call = expr::call_in(value);
        let name = bindings.name_of(call);
        let mut info = match Self::listed(call, &name, safety) {
            Some(info) if info.callee.has_c_name() && is_launcher => Self { callee: Callee::Launcher, ..info },
            _ if is_launcher => Self::launcher(name),
            Some(info) => info,
            None => Self::unlisted(call, name),
        };
        if has_stream_option && matches!(info.callee, Callee::Unlisted | Callee::CName) {
            info.operands.clear();
        }
        // All of it is the launcher.
        if is_launcher && expr::has_statements_before_call(value) {
            info.forget_target();
        }
        if (is_launcher || has_stream_option) && info.role == Role::Plain {
            info.role = if is_launcher { Role::Launch } else { Role::Enqueue };
        }
        info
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
            _ => ReceiverKind::Other,
        }
    }

    /// Whether what is learnt of it depends on the user's `unsafe`.
    pub(crate) fn takes_raw_handles(&self) -> bool {
        let is_handle = |(_, parameter): &(usize, Parameter)| {
            !matches!(parameter, Parameter::Bytes | Parameter::Elements | Parameter::Device) && !parameter.is_shape()
        };
        self.callee != Callee::CudarcMethod
            && (self.implied_target != ImpliedTarget::Unknown || self.operands.iter().any(is_handle))
    }

    fn apply(&mut self, signature: &Signature) {
        (self.role, self.implied_target, self.operands) =
            (signature.role, signature.implied_target, operands_of(signature));
    }

    /// A call with an operand out of sight still enqueues its work, but proves nothing.
    fn without_unseen_operands(mut self, call: &Expr) -> Self {
        let Some(arguments) = expr::arguments(call).filter(|_| !self.operands.is_empty()) else { return self };
        // A library's own operands are neither closures nor `&mut`s that a later argument could read.
        let may_be_users = self.callee != Callee::CFunction && self.rarity != Some(Rarity::Distinctive);
        let is_bare = |&(position, _): &(usize, Parameter)| argument::must_stay_bare(call, position);
        self.operands
            .retain(|operand| self.callee == Callee::CFunction || !(operand.1.only_explains() && is_bare(operand)));
        // A buffer's note would have to find the element's type without that help.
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

    fn forget_target(&mut self) {
        (self.implied_target, self.operands) = (ImpliedTarget::Unknown, Vec::new());
    }
}

pub(crate) fn name_of(call: &Expr) -> String {
    expr::callee_name(call).map(ToString::to_string).unwrap_or_default()
}

/// What stands inside `Hip(..)`, or another type's name.
#[must_use]
pub fn content_of_newtype(call: &Expr) -> Option<&Expr> {
    let (Expr::Call(syn::ExprCall { args, .. }), name) = (call, name_of(call)) else { return None };
    let is_type = name.starts_with(char::is_uppercase) && !standard::is_standard(&name);
    args.first().filter(|_| is_type && args.len() == 1)
}

/// Whether the name is surely not that of a call with a GPU status.
pub(crate) fn is_never_checked(name: &str) -> bool {
    standard::is_standard(name) || has_no_status(name)
}

pub(crate) use c::has_no_status;
pub(crate) use standard::may_never_return;

fn operands_of(signature: &Signature) -> Vec<(usize, Parameter)> {
    let Signature { role, parameters, .. } = signature;
    let may_wait = matches!(role, Role::Copy | Role::CopyToHost);
    let is_sized_copy = parameters.iter().any(|parameter| parameter.is_exact_size())
        && (parameters.contains(&Parameter::Destination) || parameters.contains(&Parameter::Source));
    let matters = |&(position, parameter): &(usize, Parameter)| match parameter {
        Parameter::Value | Parameter::Pointer => false,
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
fn possible_streams(call: &Expr) -> Vec<(usize, Parameter)> {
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
