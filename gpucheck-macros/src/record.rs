//! Makes a call note its operands in its record, `__call`, as they are evaluated.
//!
//! ```text
//! cuStreamSynchronize(s)   cuStreamSynchronize(__call.__stream(s))
//! cuMemsetD8(p, 0, n()?)   cuMemsetD8(p, 0, __call.__last_argument(n()?))
//! stream.synchronize()     let __receiver = match &stream { r => Receiver(r).__note(&mut __call) }; stream.synchronize()
//! make().synchronize()     (match make() { r => (__receiver = Receiver(&r).__note(&mut __call), r).1 }).synchronize()
//! ```
//!
//! Each operand stays in its place, inside an identity function: binding it to a name first would
//! change coercions. The record begins the call at its last note, which stands as late as it can.

use crate::builder;
use crate::tokens::{generated_at, replace};
use gpucheck_syntax::receiver::{self, ReceiverKind};
use gpucheck_syntax::{argument, expr, CallInfo, Callee, Parameter, Role};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote_spanned};
use syn::Expr;

pub struct Recorder<'a> {
    support: &'a TokenStream,
    span: Span,
    /// Statements for ahead of the call, after the one that makes the record.
    pub ahead: TokenStream,
    pub notes: u8,
}

impl<'a> Recorder<'a> {
    pub fn new(support: &'a TokenStream, callee: Span) -> Self {
        Self { support, span: generated_at(callee), ahead: TokenStream::new(), notes: 0 }
    }

    /// `followed` is the variable that has followed a launch's builder, and `text` the call as it was written.
    pub fn note_operands(&mut self, value: &mut Expr, info: &CallInfo, followed: Option<&Ident>, text: &str) {
        let has_statements = expr::has_statements_before_call(value);
        let is_in_block = !std::ptr::eq(expr::call_in(value), value);
        let call = expr::call_in_mut(value);
        let (span, receiver_kind) = (self.span, info.receiver_kind(call));
        // Whether nothing but the arguments can come between the notes ahead of the call and the call itself.
        let is_callee_passed = match &*call {
            Expr::Call(call) => expr::is_inert(&call.func),
            Expr::MethodCall(call) => receiver_kind != ReceiverKind::Other || expr::is_inert(&call.receiver),
            _ => true,
        };
        let has_cfg = expr::arguments(call).is_some_and(|arguments| arguments.iter().any(expr::has_attribute));
        let has_noted_argument = !has_cfg && self.note_arguments(call, info, receiver_kind, !is_callee_passed);
        if info.role == Role::Launch && (has_statements || (is_in_block && builder::has_temporary_kernel(call))) {
            self.ahead.extend(quote_spanned!(span=> __call.__may_drop_kernel();));
        }
        if receiver_kind != ReceiverKind::Other {
            let builder = builder::of_launch(call, followed, text, self.support, span, &mut self.ahead);
            let label = builder.as_ref().and_then(|_| builder::allow_refusal(call, self.support, span));
            if builder.is_some() && label.is_none() {
                self.ahead.extend(quote_spanned!(span=> __call.__cannot_refuse();));
            }
            let note = match builder {
                Some(builder) => quote_spanned!(span=> __note_launch(&mut __call, &#builder)),
                None if info.role == Role::CopyToHost => quote_spanned!(span=> __note_download(&mut __call)),
                None if info.is_event_method => quote_spanned!(span=> __note_event(&mut __call)),
                None => quote_spanned!(span=> __note(&mut __call)),
            };
            self.look_at_receiver(call, receiver_kind, &quote_spanned!(span=> __receiver), &note, has_statements);
            if let Some(label) = label {
                replace(call, |call| quote_spanned!(span=> (#label: { #call })));
            }
            self.notes += 1;
        } else if has_statements && !has_noted_argument {
            replace(call, |call| quote_spanned!(span=> (__call.__last_argument(()), #call).1));
            self.notes += 1;
        }
        if info.role.allocates() && matches!(info.callee, Callee::CudarcMethod | Callee::CudarcFunction) {
            let support = self.support;
            replace(call, |call| quote_spanned!(span=> #support::Notes::buffer(#call, 0, &mut __call)));
        }
        if self.notes == 0 && !has_cfg && is_callee_passed {
            self.note_ahead();
        }
        // With no place for the last note, the record waits for it until the call is over.
        self.notes += u8::from(has_cfg || !(is_callee_passed || has_noted_argument));
    }

    /// Gives the statements that go ahead of the call, and how its check gets the record.
    pub fn declare(self, site: &TokenStream, needs_drop: bool) -> (TokenStream, TokenStream) {
        let (support, span, ahead) = (self.support, self.span, self.ahead);
        let (make, record) = match needs_drop {
            true => (quote_spanned!(span=> new), quote_spanned!(span=> &mut __call)),
            false => (quote_spanned!(span=> without_drop), quote_spanned!(span=> &mut *__call)),
        };
        (quote_spanned!(span=> let mut __call = #support::Call::#make(#site); #ahead), record)
    }

    /// Begins the call before any of its value is evaluated.
    pub fn note_ahead(&mut self) {
        self.ahead.extend(quote_spanned!(self.span=> __call.__last_argument(());));
        self.notes += 1;
    }

    /// Notes the operands, and the last argument that may leave the function. With `needs_one`, any
    /// argument will do for that. Says whether it has noted one.
    fn note_arguments(
        &mut self,
        call: &mut Expr,
        info: &CallInfo,
        receiver_kind: ReceiverKind,
        needs_one: bool,
    ) -> bool {
        let count = expr::arguments(call).map_or(0, |arguments| arguments.len());
        let stays_bare: Vec<_> = (0..count).map(|position| argument::must_stay_bare(call, position)).collect();
        let arguments = match call {
            Expr::Call(call) => &mut call.args,
            Expr::MethodCall(call) => &mut call.args,
            _ => return false,
        };
        let (span, mut has_noted) = (self.span, false);
        for (position, argument) in arguments.iter_mut().enumerate().rev() {
            let operand = info.operands.iter().find(|(at, _)| *at == position).map(|&(_, parameter)| parameter);
            let operand = operand.filter(|operand| !operand.is_shape());
            let note = Ident::new(operand.map_or("__last_argument", note_of), span);
            let is_buffer = matches!(operand, Some(Parameter::Source | Parameter::Destination));
            let is_last = !has_noted && !stays_bare[position] && (needs_one || !expr::is_inert(argument));
            *argument = Expr::Verbatim(match (info.callee == Callee::CudarcMethod && is_buffer, receiver_kind) {
                // Only the receiver's type tells whether these are cudarc's buffers.
                (true, ReceiverKind::Other) => quote_spanned!(span=> __call.__last_argument(#argument)),
                (true, _) => quote_spanned!(span=> __receiver.#note(#argument, &mut __call)),
                // See `choice` for the tag.
                _ if matches!(operand, Some(Parameter::Image | Parameter::Matrices | Parameter::HostSlice)) => {
                    quote_spanned!(span=> __call.#note(#argument, 0))
                }
                (false, _) if operand.is_some() || is_last => quote_spanned!(span=> __call.#note(#argument)),
                (false, _) => continue,
            });
            self.notes += 1;
            has_noted = true;
        }
        // A launch has up to seven of these. They are plain stores, and do not count as notes.
        for (index, &(position, part)) in info.operands.iter().enumerate().filter(|(_, (_, part))| part.is_shape()) {
            let (note, support) = (Ident::new(note_of(part), span), self.support);
            let axis = info.operands[..index].iter().filter(|(_, earlier)| *earlier == part).count();
            replace(
                &mut arguments[position],
                |size| quote_spanned!(span=> #support::Notes::#note(#size, #axis, &mut __call)),
            );
        }
        has_noted
    }

    /// Declares `variable`, and gives it what `Receiver(&receiver).method` gives.
    fn look_at_receiver(
        &mut self,
        call: &mut Expr,
        kind: ReceiverKind,
        variable: &TokenStream,
        method: &TokenStream,
        must_stay_beside_call: bool,
    ) {
        let (support, span) = (self.support, self.span);
        let Expr::MethodCall(syn::ExprMethodCall { receiver, .. }) = call else { return };
        if kind == ReceiverKind::Temporary {
            self.ahead.extend(quote_spanned!(span=> let #variable;));
            look_in_passing(receiver, span, &quote_spanned!(span=> #variable = #support::Receiver(&__passing).#method));
        } else if must_stay_beside_call {
            // The receiver may be declared in the block around the call.
            self.ahead.extend(quote_spanned!(span=> let #variable;));
            let look = look_at(receiver, support, span, method);
            replace(call, |call| quote_spanned!(span=> (#variable = #look, #call).1));
        } else {
            let look = look_at(receiver, support, span, method);
            self.ahead.extend(quote_spanned!(span=> let #variable = #look;));
        }
    }
}

fn note_of(parameter: Parameter) -> &'static str {
    match parameter {
        Parameter::Stream => "__stream",
        Parameter::Event => "__event",
        Parameter::Context => "__context",
        Parameter::Kernel => "__kernel",
        Parameter::LaunchConfig => "__launch_config",
        Parameter::Bytes => "__bytes",
        Parameter::HalfWords => "__half_words",
        Parameter::Words => "__words",
        Parameter::HostSlice => "__host_slice",
        Parameter::Elements => "__elements",
        Parameter::Destination => "__destination",
        Parameter::Source => "__source",
        Parameter::CopyKind => "__copy_kind",
        Parameter::NewEvent | Parameter::NewPointer | Parameter::NewExecutable => "__place",
        Parameter::Freed => "__freed",
        Parameter::FreedPinned => "__freed_pinned",
        Parameter::Grid => "grid",
        Parameter::Block => "block",
        Parameter::SharedBytes => "shared_bytes",
        Parameter::Shape => "shape",
        Parameter::Device => "__device",
        Parameter::Module => "__module",
        Parameter::Library => "__library",
        Parameter::Name => "__name",
        Parameter::Image => "__image",
        Parameter::ImageFile => "__image_file",
        Parameter::Matrices => "__matrices",
        Parameter::Graph => "__graph",
        Parameter::Executable => "__executable",
        Parameter::Value | Parameter::Pointer => "__last_argument",
    }
}

/// The `match` ends the borrow at once, so that no future holds it across an `.await`.
pub fn look_at(place: &Expr, support: &TokenStream, span: Span, method: &TokenStream) -> TokenStream {
    let (mut place, mut copies, mut patterns) = (place.clone(), Vec::new(), Vec::new());
    for variable in receiver::variables_in_indices(&mut place) {
        let copy = format_ident!("__index{}", copies.len(), span = span);
        copies.push(quote_spanned!(span=> #support::copied(&#variable, 0)));
        patterns.push(quote_spanned!(span=> #support::Some(#copy)));
        replace(variable, |_| quote_spanned!(span=> #copy));
    }
    let look = quote_spanned!(span=> match &#place { __place => #support::Receiver(__place).#method });
    if copies.is_empty() {
        return look;
    }
    // Indexing would move a variable that is not `Copy`, so then there is no look.
    quote_spanned!(span=> match (#(#copies,)*) { (#(#patterns,)*) => #look, _ => #support::Default::default() })
}

/// Runs `look` while the temporary is bound to `__passing`, on its way to its method.
pub fn look_in_passing(receiver: &mut Expr, span: Span, look: &TokenStream) {
    replace(receiver, |receiver| quote_spanned!(span=> (match (#receiver) { __passing => (#look, __passing).1 })));
}

/// Has `stream.end_capture(..)` tie the graph that it gives to the stream.
pub fn note_graph_stream(value: &mut Expr, info: &CallInfo, support: &TokenStream, callee: Span) {
    let call = expr::call_in_mut(value);
    let (kind, mut recorder) = (info.receiver_kind(call), Recorder::new(support, callee));
    let span = recorder.span;
    if info.role == Role::EndCapture && kind == ReceiverKind::Other {
        // The graph may have an older one's handle, and must not get that one's stream.
        replace(call, |call| quote_spanned!(span=> #support::graph_on_stream(#call, ::core::option::Option::None)));
    } else if info.role == Role::EndCapture {
        let (stream, method) = (quote_spanned!(span=> __stream), quote_spanned!(span=> __weak_stream()));
        recorder.look_at_receiver(call, kind, &stream, &method, false);
        let ahead = recorder.ahead;
        replace(call, |call| quote_spanned!(span=> ({ #ahead #support::graph_on_stream(#call, #stream) })));
    }
}
