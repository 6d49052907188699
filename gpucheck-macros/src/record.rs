//! Makes a call note its operands in its record, `__call`, as they are evaluated.
//!
//! ```text
//! cuMemFreeAsync(p, s)     cuMemFreeAsync(__call.__untyped.__operand(p, 0), __call.__untyped.__last_operand(s, 1))
//! cuCtxSynchronize()       begin((), &mut __call); cuCtxSynchronize()
//! stream.memset(f()?)      let __receiver = look at `stream`; stream.memset(begin(f()?, &mut __call))
//! ```
//!
//! Each operand stays in its place, inside an identity function: binding it to a name first would change coercions.
//! The record begins as late as it can, so that no argument's work or early return comes between that and the call.

use crate::builder;
use crate::receiver::look_at_receiver;
use crate::tokens::{generated_at, replace, Support};
use gpucheck_syntax::receiver::ReceiverKind;
use gpucheck_syntax::{argument, expr, CallInfo, Callee, Parameter, Role};
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote_spanned;
use syn::Expr;

pub struct Record<'a> {
    support: &'a Support,
    span: Span,
    /// Statements for just ahead of the call.
    pub ahead: TokenStream,
    /// What the slots mean, in their order.
    pub parameters: Vec<Parameter>,
}

impl<'a> Record<'a> {
    pub fn new(support: &'a Support, callee: Span) -> Self {
        Self { support, span: generated_at(callee), ahead: TokenStream::new(), parameters: Vec::new() }
    }

    /// `launch` is given if the call may be a builder's.
    pub fn note_operands(&mut self, call: &mut Expr, info: &CallInfo, launch: Option<builder::Launch<'_>>) {
        let support = self.support;
        let span = self.span;
        let receiver_kind = info.receiver_kind(call);
        // A `#[cfg]` may remove the argument that would begin the call. The record then begins once the call is over.
        let has_cfg = expr::arguments(call).is_some_and(|arguments| arguments.iter().any(expr::has_attribute));
        let may_begin_ahead = match &*call {
            Expr::Call(call) => expr::is_inert(&call.func),
            Expr::MethodCall(call) => receiver_kind != ReceiverKind::Other || expr::is_inert(&call.receiver),
            _ => true,
        };
        let launch = if receiver_kind == ReceiverKind::Other { None } else { launch };
        let configuration = launch.as_ref().and_then(|launch| launch.take_configuration(call, span));
        let has_begun = has_cfg || self.note_arguments(call, info, receiver_kind, !may_begin_ahead);
        let begin = (!has_begun && may_begin_ahead).then(|| quote_spanned!(span=> #support::begin((), &mut __call)));
        if let Some(launch) = launch {
            self.ahead.extend(launch.rewrite(call, configuration, begin, support, span));
        } else if receiver_kind != ReceiverKind::Other {
            let look = match info.role {
                Role::CopyToHost => quote_spanned!(span=> __look_before_download(&mut __call)),
                _ if info.is_event_method => quote_spanned!(span=> __look_at_event(&mut __call)),
                _ => quote_spanned!(span=> __look(&mut __call)),
            };
            self.ahead.extend(look_at_receiver(call, &look, begin, support, span));
        } else if let Some(begin) = begin {
            self.ahead.extend(quote_spanned!(span=> #begin;));
        }
        if info.role.allocates() && matches!(info.callee, Callee::CudarcMethod | Callee::CudarcFunction) {
            replace(call, |call| quote_spanned!(span=> #support::new_buffer(#call, 0, &mut __call)));
        }
    }

    /// Shows the callee to the record, since a macro cannot see an `unsafe` around itself. A function of cudarc's that
    /// takes a raw handle is sure to stand in one.
    pub fn look_at_callee(&self, call: &mut Expr) {
        let Expr::Call(syn::ExprCall { func, args, .. }) = call else { return };
        // With no argument, the record begins ahead of the callee.
        if matches!(**func, Expr::Path(_)) && !args.is_empty() {
            let looked = quote_spanned!(self.span=> *__call.__untyped.__callee(&#func));
            **func = Expr::Verbatim(quote_spanned!(expr::first_span(func)=> (#looked)));
        }
    }

    /// Gives the statement that declares a C function's record, and the expression that passes the record to its check.
    /// The record has no destructor: a C function cannot unwind, and one would add half again to the code of each call.
    pub fn declare(&self, value: &TokenStream) -> (TokenStream, TokenStream) {
        (quote_spanned!(self.span=> let mut __call = #value;), quote_spanned!(self.span=> &mut __call))
    }

    /// Like `declare`, for a call that may unwind. Without `has_room`, the statement also declares the room for the
    /// record.
    pub fn declare_guarded(&self, origin: &TokenStream, has_room: bool) -> (TokenStream, TokenStream) {
        let support = self.support;
        let span = self.span;
        let room = (!has_room).then(|| declare_room(support, span));
        let declaration =
            quote_spanned!(span=> #room let mut __call = #support::GuardedCall::new(&mut __room, #origin););
        (declaration, quote_spanned!(span=> &mut *__call))
    }

    /// Notes the operands, and begins the call after the last argument that is an operand or may have an effect. With
    /// `any_will_do`, any argument may begin the call. Returns whether an argument does.
    fn note_arguments(
        &mut self,
        call: &mut Expr,
        info: &CallInfo,
        receiver_kind: ReceiverKind,
        any_will_do: bool,
    ) -> bool {
        let Some(arguments) = expr::arguments(call) else { return false };
        let last_operand = info.operands.last().map(|&(position, _)| position);
        let behind_operands = last_operand.map_or(0, |position| position + 1)..arguments.len();
        let may_begin = |&position: &usize| {
            (any_will_do || !expr::is_inert(&arguments[position])) && !argument::must_stay_bare(call, position)
        };
        let Some(last) = behind_operands.rev().find(may_begin).or(last_operand) else { return false };
        let (Expr::Call(syn::ExprCall { args, .. }) | Expr::MethodCall(syn::ExprMethodCall { args, .. })) = call else {
            return false;
        };
        let support = self.support;
        let span = self.span;
        for (index, &(position, parameter)) in info.operands.iter().enumerate() {
            let argument = &mut args[position];
            if info.callee == Callee::CudarcMethod && matches!(parameter, Parameter::Source | Parameter::Destination) {
                self.note_download(argument, parameter, receiver_kind);
                continue;
            }
            let slot = self.slot_of(parameter, &info.operands[..index]);
            if position != last && is_what_an_empty_slot_means(argument, parameter, &info.operands[..index]) {
                continue;
            }
            // The last argument of these three is the tag that the runtime crate's `choice` explains.
            replace(argument, |value| match parameter {
                Parameter::HostSlice => quote_spanned!(span=> __call.__untyped.__slice(#value, #slot, 0)),
                Parameter::Matrices => quote_spanned!(span=> __call.__untyped.__matrices(#value, #slot, 0)),
                Parameter::Image => quote_spanned!(span=> __call.__untyped.__image(#value, #slot, 0)),
                _ if position != last => quote_spanned!(span=> __call.__untyped.__operand(#value, #slot)),
                _ if info.callee == Callee::CFunction => {
                    quote_spanned!(span=> __call.__untyped.__last_operand(#value, #slot))
                }
                _ => quote_spanned!(span=> __call.__last_operand(#value, #slot)),
            });
            if position == last && !matches!(parameter, Parameter::HostSlice | Parameter::Matrices | Parameter::Image) {
                return true;
            }
        }
        replace(&mut args[last], |value| quote_spanned!(span=> #support::begin(#value, &mut __call)));
        true
    }

    /// Only the receiver's type tells whether the buffer is one of cudarc's.
    fn note_download(&mut self, buffer: &mut Expr, parameter: Parameter, receiver_kind: ReceiverKind) {
        if receiver_kind != ReceiverKind::Other {
            let span = self.span;
            let note = Ident::new(if parameter == Parameter::Source { "__source" } else { "__destination" }, span);
            self.parameters = vec![Parameter::Destination, Parameter::Bytes];
            replace(buffer, |buffer| quote_spanned!(span=> __receiver.#note(#buffer, &mut __call)));
        }
    }

    /// The axes of a grid or a block follow each other. All that may be a launcher's stream share one slot.
    fn slot_of(&mut self, parameter: Parameter, earlier: &[(usize, Parameter)]) -> u8 {
        if !self.parameters.contains(&parameter) {
            self.parameters.push(parameter);
        }
        let ahead = self.parameters.iter().take_while(|&&other| other != parameter);
        let first: usize = ahead.map(|other| other.width()).sum();
        let axis = earlier.iter().filter(|&&(_, other)| other == parameter).count() % parameter.width();
        (first + axis) as u8
    }
}

pub fn declare_room(support: &Support, span: Span) -> TokenStream {
    quote_spanned!(span=> let mut __room = #support::Room::EMPTY;)
}

/// Most launches have four axes of 1 and no shared memory, and each operand costs the compiler as much as a call does.
fn is_what_an_empty_slot_means(argument: &Expr, parameter: Parameter, earlier: &[(usize, Parameter)]) -> bool {
    match parameter {
        Parameter::Grid | Parameter::Block => {
            earlier.last().is_some_and(|&(_, previous)| previous == parameter) && expr::is_integer(argument, "1")
        }
        Parameter::SharedBytes => expr::is_integer(argument, "0"),
        _ => false,
    }
}
