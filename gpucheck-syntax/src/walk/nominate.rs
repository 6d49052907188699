//! Decides whether a call is worth a look.
//!
//! Nominating is narrow, because a wrapped call is never quite untouched: its function's
//! `#[must_use]` is hidden, and if it never returns it draws an "unreachable" warning.

use super::FoundCall;
use super::function::Walk;
use super::position::Position;
use crate::describe::{self, name_of};
use crate::tables::c;
use crate::tables::cudarc::Rarity;
use crate::{CallInfo, Callee, OnError, ResultUse, Role, Safety, builder, expr, text};
use syn::visit_mut::VisitMut;
use syn::{Expr, Ident};

/// `mem::fill` and those of gpucheck's other helpers that enqueue work.
const ENQUEUEING_HELPERS: [&str; 6] = ["alloc_zeros", "to_device", "to_host", "managed", "copy", "fill"];

impl Walk<'_> {
    pub(super) fn call(&mut self, call: &mut Expr, position: Position, starts_parent: bool) {
        if position.is_covered || self.is_const {
            return self.inside(call, position, false);
        }
        if matches!(call, Expr::MethodCall(outer) if expr::is_result_call(outer)) {
            return self.restated_call(call, position, starts_parent);
        }
        match self.nominate(call, position) {
            Some(info) => {
                // A method with a listed name is no adaptor, so a failure in its receiver goes no further.
                let inner = if info.callee == Callee::Unlisted { position } else { Position::HANDLED };
                let found = self.found(call, info, text::of(call), position, starts_parent);
                // An attribute on it would end up inside the conversion's block.
                let may_convert = found.info.callee == Callee::Unlisted && !expr::has_attribute(call);
                self.inside(call, inner, may_convert);
                self.visitor.call(call, found);
            }
            None => self.inside(call, position, true),
        }
    }

    /// `call.result()` only restates a status, so the call that gave it has this position.
    fn restated_call(&mut self, value: &mut Expr, position: Position, starts_parent: bool) {
        let Expr::MethodCall(outer) = value else { return };
        let call = expr::call_in(&outer.receiver);
        if matches!(call, Expr::If(_) | Expr::Match(_) | Expr::Loop(_) | Expr::Block(_) | Expr::Unsafe(_)) {
            return self.expression(&mut outer.receiver, position.in_branch());
        }
        let (name, is_unsafe) =
            (self.options.bindings.name_of(call), self.is_unsafe || expr::has_own_unsafe(&outer.receiver));
        let is_tried = position.result_use == ResultUse::Tried && position.is_used_as_result;
        let (info, text, inner) = match self.by_name(call, &name, is_unsafe) {
            // Here the `Result` is checked, since it is what `?` gets.
            Some(info) if info.callee.has_c_name() && is_tried => (info, text::of(call), Position::COVERED),
            Some(info) if info.callee.has_c_name() || info.callee == Callee::Launcher => {
                return self.first_operand(&mut outer.receiver, position);
            }
            // It has one of cudarc's names, and is looked at in its own right.
            Some(_) => (CallInfo::unlisted(call, String::new()), text::of(value), Position::HANDLED),
            None => (CallInfo::unlisted(call, name), text::of(value), Position::HANDLED),
        };
        let found = FoundCall { is_unsafe, ..self.found(value, info, text, position, starts_parent) };
        self.inside(value, inner, false);
        self.visitor.call(value, found);
    }

    fn by_name(&self, call: &Expr, name: &str, is_unsafe: bool) -> Option<CallInfo> {
        let is_launcher = expr::callee_path(call).is_some_and(|path| {
            // A module of bindings may hold a GPU library's own functions beside the launchers.
            let mut patterns = self.options.launchers.iter().filter(|pattern| pattern.matches(path));
            patterns.any(|pattern| !pattern.is_whole_module() || c::library_of(name).is_none())
        });
        if is_launcher {
            return Some(CallInfo::launcher(name.to_owned()));
        }
        CallInfo::listed(call, name, if is_unsafe { Safety::Unsafe } else { Safety::Safe })
    }

    fn nominate(&self, call: &Expr, position: Position) -> Option<CallInfo> {
        let name = self.options.bindings.name_of(call);
        let is_worth_a_look = |info: &CallInfo| match info.rarity {
            Some(Rarity::Common | Rarity::Everywhere) if self.is_in_doubtful_macro => {
                position.is_used_as_result && position.result_use != ResultUse::Handled
            }
            Some(Rarity::Everywhere) => position.is_used_as_result,
            // cudarc's is `unsafe`, and arenas have the name too.
            Some(_) if name == "alloc" => self.is_unsafe,
            _ => true,
        };
        if let Some(info) = self.by_name(call, &name, self.is_unsafe).filter(is_worth_a_look) {
            return Some(info);
        }
        let is_ignored = position.result_use.is_ignored();
        if let Some(info) = CallInfo::newtype(call, &name, &self.options.bindings).filter(|_| is_ignored) {
            return Some(info);
        }
        if !self.is_unsafe {
            return None;
        }
        let is_passed_on =
            position.is_used_as_result && position.result_use != ResultUse::Handled && matches!(call, Expr::Call(_));
        // A table of function pointers may well have a field called `memcpy`.
        let is_pointer = matches!(call, Expr::Call(_)) && expr::callee_path(call).is_none();
        let is_exempt = match is_pointer {
            true => describe::has_no_status(&name),
            false => {
                describe::is_never_checked(&name) || (!position.is_sure_to_return && describe::may_never_return(&name))
            }
        };
        // A launch must be listed whatever becomes of its status.
        (!is_exempt)
            .then(|| CallInfo::unlisted(call, name))
            .filter(|info| is_ignored || is_passed_on || (info.role == Role::Launch && !builder::is_step(&info.name)))
    }

    fn found(
        &mut self,
        value: &mut Expr,
        info: CallInfo,
        text: String,
        position: Position,
        starts_parent: bool,
    ) -> FoundCall {
        let should_leave = match position.result_use {
            ResultUse::Tried if info.callee != Callee::Launcher => true,
            // A launcher that returns nothing drops its failure wherever it stands.
            result_use => {
                (result_use == ResultUse::Dropped || info.callee == Callee::Launcher)
                    && self.on_error == OnError::Return
            }
        };
        let builder = self.builder_launched_by(value);
        // Before `?`, gpucheck itself returns a launcher's failure.
        let is_converted =
            position.is_converted() && (info.callee, position.result_use) != (Callee::Launcher, ResultUse::Tried);
        self.is_in_conversion |= is_converted;
        self.findings += 1;
        FoundCall {
            is_converted,
            text,
            span: expr::callee_span(expr::call_in(value)),
            result_use: position.result_use,
            is_used_as_result: position.is_used_as_result,
            is_unsafe: self.is_unsafe,
            may_track_caller: self.may_track_caller,
            on_error: self.on_error,
            may_return: should_leave && self.body.leave_by(&info, position.result_use),
            statuses: self.options.bindings.statuses.clone(),
            start_of_parent: starts_parent.then(|| expr::first_span(value)),
            builder,
            info,
        }
    }

    pub(super) fn builder_launched_by(&self, call: &mut Expr) -> Option<Ident> {
        self.builder_in(builder::chain_of_launch(call)?.0)
    }

    fn builder_in(&self, source: &Expr) -> Option<Ident> {
        let Expr::Path(variable) = source else { return None };
        self.builders.iter().find(|&known| variable.path.is_ident(known)).cloned()
    }

    /// Visits what is inside a call, and not the call itself.
    fn inside(&mut self, call: &mut Expr, position: Position, may_convert: bool) {
        let name = name_of(call);
        let pushed_text = builder::pushed_argument(call).filter(|_| !self.builders.is_empty()).map(|one| text::of(one));
        let push = pushed_text.and_then(|text| Some((self.builder_in(builder::chain(call).0)?, text)));
        let is_helper = self.options.no_sync && ENQUEUEING_HELPERS.contains(&&*name) && is_in_module(call, "mem");
        // A builder's chain has to stay in one piece.
        let may_hold_conversions = may_convert && !builder::is_step(&name);
        let place_of = |argument: &Expr, position: Position| match argument {
            Expr::Try(_) if may_hold_conversions => Position::TRY_AS_ARGUMENT,
            _ => position,
        };
        match call {
            Expr::Call(call) => {
                let mut position = match &*name {
                    "drop" | "forget" if call.args.len() == 1 => Position::DISCARDED,
                    "Some" | "Ok" => position.of_content(),
                    _ if may_convert && name != "Err" => Position::CONVERTED,
                    _ => Position::HANDLED,
                };
                self.visit_expr_mut(&mut call.func);
                for argument in &mut call.args {
                    let next = of_next_argument(position, argument);
                    self.expression(argument, place_of(argument, std::mem::replace(&mut position, next)));
                }
            }
            Expr::MethodCall(call) => {
                let (receiver, closure_tail) = (position.of_receiver(call), position.of_closure_in(call));
                let takes_errors = may_convert && receiver.is_converted() && !receiver.is_used_as_result;
                let first = if takes_errors { Position::CONVERTED } else { Position::HANDLED };
                let mut position = of_next_argument(first, &call.receiver);
                self.first_operand(&mut call.receiver, if may_convert { receiver } else { receiver.unconverted() });
                for argument in &mut call.args {
                    let next = of_next_argument(position, argument);
                    match argument {
                        Expr::Closure(closure) => self.closure(closure, closure_tail),
                        other => self.expression(other, place_of(other, position)),
                    }
                    position = next;
                }
            }
            _ => {}
        }
        if let Some((variable, text)) = push
            && let Some(argument) = builder::pushed_argument(call)
        {
            self.findings += 1;
            self.visitor.kernel_argument(&variable, argument, &text);
        }
        if is_helper && !self.is_const {
            self.findings += 1;
            self.visitor.helper_without_sync(call);
        }
    }
}

/// Behind an argument that may have failed too, a conversion could be of either's error.
fn of_next_argument(position: Position, argument: &Expr) -> Position {
    if expr::is_inert(argument) { position } else { position.unconverted() }
}

fn is_in_module(call: &Expr, module: &str) -> bool {
    expr::callee_path(call).and_then(|path| path.segments.iter().nth_back(1)).is_some_and(|last| last.ident == module)
}
