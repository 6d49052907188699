//! Wraps a nominated call.
//!
//! ```text
//! call;           match Returned(call).read().check_or_return(site, __path) { Go(v) => v, Stop(e) => return __path.carry(e) };
//! call?           the same with `check_tried`, Go(v) => __path.question_mark(&v).operand(v), and then the user's `?`
//! anything else   Returned(call).read().check(site)
//! ```
//!
//! A call whose role needs a record stands in `{ let mut __call = Call::new(site); .. }`, and passes
//! `&mut __call` for its site. Either way it keeps its place, and its value keeps its type.

use super::support_at;
use crate::record::{self, Recorder};
use crate::site::Site;
use crate::tokens::generated_at;
use gpucheck_syntax::expr::ReceiverKind;
use gpucheck_syntax::tables::cudarc::Rarity;
use gpucheck_syntax::walk::FoundCall;
use gpucheck_syntax::{Callee, ResultUse};
use proc_macro2::{Ident, TokenStream};
use quote::quote_spanned;
use syn::{Attribute, Expr};

/// How much can be assumed of the value's type without disturbing inference.
enum Reader {
    Status,
    Result,
    /// The receiver's type decides between `Result` and `Opaque`. This gives the token that knows which.
    ByReceiver(TokenStream),
    Opaque,
}

pub fn rewrite(value: &mut Expr, found: &FoundCall) {
    let (span, info) = (generated_at(found.span), &found.info);
    let (support, attributes) = (support_at(span), take_attributes(value));
    let reader = reader_for(value, found, &support);
    let mut recorder = Recorder::new(&support, found.span);
    if info.role.is_recorded() {
        recorder.note_operands(value, info, found.builder.as_ref());
    }
    record::note_graph_stream(value, info, &support, found.span);
    let (text, result_use, is_unsafe) = (&*found.text, found.result_use, found.is_unsafe);
    let site = Site { info, text, callee: found.span, result_use, is_unsafe, notes: recorder.notes };
    let site = site.tokens(&support, &quote_spanned!(span=> __SITE));

    let checked = if info.role.is_recorded() {
        let (ahead, check) = (recorder.ahead, check(value, reader, &quote_spanned!(span=> &mut __call), found));
        quote_spanned!(span=> { let mut __call = #support::Call::new(#site); #ahead #check })
    } else {
        check(value, reader, &site, found)
    };
    *value = Expr::Verbatim(match found.start_of_parent {
        // At the user's span, the parent stays the user's, for lints and for `#[track_caller]`.
        Some(start) => quote_spanned!(start=> (#checked)),
        // It may be an unused `Result`, and that warning belongs at the user's span too.
        None if result_use == ResultUse::Dropped && !info.callee.has_c_name() => {
            let support = support_at(found.span);
            quote_spanned!(found.span=> #(#attributes)* #support::identity(#checked))
        }
        None => quote_spanned!(span=> #(#attributes)* (#checked)),
    });
}

/// A `#[cfg]` on a call must govern whatever replaces it.
fn take_attributes(call: &mut Expr) -> Vec<Attribute> {
    match call {
        Expr::Call(call) => std::mem::take(&mut call.attrs),
        Expr::MethodCall(call) => std::mem::take(&mut call.attrs),
        _ => Vec::new(),
    }
}

fn reader_for(value: &Expr, found: &FoundCall, support: &TokenStream) -> Reader {
    let (span, info) = (generated_at(found.span), &found.info);
    // `alloc` is nominated only where it can be cudarc's, and gives a type that `Opaque` cannot list.
    let is_distinctive =
        info.rarity == Some(Rarity::Distinctive) || (info.callee == Callee::CudarcMethod && info.role.allocates());
    match (value, info.receiver_kind(value)) {
        _ if info.callee.has_c_name() || info.callee == Callee::Launcher => Reader::Status,
        _ if found.is_used_as_result => Reader::Result,
        (_, ReceiverKind::Place) if info.role.is_recorded() => Reader::ByReceiver(quote_spanned!(span=> __receiver)),
        (Expr::MethodCall(call), ReceiverKind::Place) if is_distinctive => {
            let look = record::look_at(&call.receiver, support, span, &quote_spanned!(span=> token()));
            Reader::ByReceiver(quote_spanned!(span=> (#look)))
        }
        _ if is_distinctive => Reader::Result,
        _ => Reader::Opaque,
    }
}

/// `facts` is the site, or the record.
fn check(value: &Expr, reader: Reader, facts: &TokenStream, found: &FoundCall) -> TokenStream {
    let span = generated_at(found.span);
    let support = support_at(span);
    // A panic or a warning names the line of the method's own name, which must be the call's.
    let at_call = |method: &str| Ident::new(method, found.span);
    let reading = match reader {
        Reader::Status if found.result_use == ResultUse::Dropped && found.info.callee.has_c_name() => {
            let read = at_call("read_status_or_warn");
            quote_spanned!(span=> #support::Returned(#value).#read())
        }
        Reader::Status => quote_spanned!(span=> #support::Returned(#value).read_status()),
        Reader::Result => quote_spanned!(span=> #support::Returned(#value).read_result()),
        Reader::ByReceiver(token) => quote_spanned!(span=> #token.returned(#value).read_result()),
        // As an argument, the call keeps the type that its context expects.
        Reader::Opaque if !found.may_return && found.result_use != ResultUse::Dropped => {
            return quote_spanned!(span=> #support::Returned::check_opaque(#value, #facts));
        }
        Reader::Opaque => quote_spanned!(span=> #support::Returned(#value).read_opaque()),
    };
    if !found.may_return {
        let check = quote_spanned!(found.span=> check(#facts));
        return quote_spanned!(span=> #reading.#check);
    }
    let is_tried = found.result_use == ResultUse::Tried && found.info.callee != Callee::Launcher;
    let go_on = if is_tried && found.is_used_as_result {
        let operand = at_call("operand");
        quote_spanned!(span=> __path.question_mark(&__value).#operand(__value))
    } else {
        quote_spanned!(span=> __value)
    };
    let path = Ident::new("__path", span);
    let method = at_call(if is_tried { "check_tried" } else { "check_or_return" });
    let (check, error) = (quote_spanned!(found.span=> #method(#facts, #path)), Ident::new("__error", span));
    let carry = quote_spanned!(found.span=> carry(#error));
    quote_spanned! {span=>
        match #reading.#check { #support::Go(__value) => #go_on, #support::Stop(#error) => return #path.#carry }
    }
}
