//! Wraps a nominated call.
//!
//! ```text
//! call;           match Returned(call).read().check_or_return(site, __path) { Go(v) => v, Stop(e) => return __path.carry(e) };
//! call?           the same with `check_tried`, Go(v) => __path.question_mark(&v).__operand(v), and then the user's `?`
//! call.w()        Returned(call).read().check_converted(site, &mut __offer).w()
//! anything else   Returned(call).read().check(site)
//! ```
//!
//! A call whose role needs a record stands in `{ let mut __call = Call::new(site); .. }`, and passes
//! `&mut __call` for its site. Either way it keeps its place, and its value keeps its type.

use super::support_at;
use crate::record::{self, Recorder};
use crate::site::Site;
use crate::tokens::generated_at;
use crate::{builder, statuses};
use gpucheck_syntax::walk::FoundCall;
use gpucheck_syntax::{Callee, ResultUse};
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote_spanned;
use syn::{Attribute, Expr};

pub fn rewrite(value: &mut Expr, found: &FoundCall) {
    let (span, info) = (generated_at(found.span), &found.info);
    let (support, attributes) = (support_at(span), take_attributes(value));
    let mut recorder = Recorder::new(&support, found.span);
    if info.is_recorded() {
        recorder.note_operands(value, info, found.builder.as_ref().map(builder::variable_beside).as_ref(), &found.text);
    }
    record::note_graph_stream(value, info, &support, found.span);
    let (text, result_use, is_unsafe) = (&*found.text, found.result_use, found.is_unsafe);
    let (notes, may_track_caller) = (recorder.notes, found.may_track_caller);
    let site = Site { info, text, callee: found.span, result_use, is_unsafe, notes, may_track_caller };
    let site = site.tokens(&support, &quote_spanned!(span=> __SITE));

    let checked = if info.is_recorded() {
        let (ahead, record) = recorder.declare(&site, info.callee != Callee::CFunction);
        let check = check(value, &record, found);
        quote_spanned!(span=> { #ahead #check })
    } else {
        check(value, &site, found)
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

/// ```text
/// call.w()?   { let mut __offer = Offer::NONE; call.w()? }
/// ```
pub fn declare_offer(conversion: &mut Expr, start: Option<Span>, function: Span) {
    // The block's span must contain the user's tokens, or rustc takes `let x = ..` for a later assignment.
    let span = generated_at(function);
    let (support, attributes) = (support_at(span), take_attributes(conversion));
    let block = quote_spanned!(span=> { let mut __offer = #support::Offer::NONE; #conversion });
    *conversion = Expr::Verbatim(quote_spanned!(start.unwrap_or(span)=> #(#attributes)* (#block)));
}

/// A `#[cfg]` on a call must govern whatever replaces it.
fn take_attributes(call: &mut Expr) -> Vec<Attribute> {
    match call {
        Expr::Call(call) => std::mem::take(&mut call.attrs),
        Expr::MethodCall(call) => std::mem::take(&mut call.attrs),
        Expr::Try(tried) => std::mem::take(&mut tried.attrs),
        _ => Vec::new(),
    }
}

/// `facts` is the site, or the record.
fn check(value: &Expr, facts: &TokenStream, found: &FoundCall) -> TokenStream {
    let span = generated_at(found.span);
    let support = support_at(span);
    // A panic or a warning names the line of the method's own name, which must be the call's.
    let at_call = |method: &str| Ident::new(method, found.span);
    let (is_dropped, callee) = (found.result_use == ResultUse::Dropped, found.info.callee);
    let offer = found.is_converted.then(|| quote_spanned!(Span::mixed_site()=> , &mut __offer));
    // Only in the first three is the value's type sure to be known by now.
    let read = if callee.has_c_name() && is_dropped {
        let read = at_call("__read_status_or_warn");
        quote_spanned!(span=> #read())
    } else if callee.has_c_name() || callee == Callee::Launcher {
        quote_spanned!(span=> __read_status())
    } else if found.is_used_as_result {
        quote_spanned!(span=> __read_result())
    } else if found.may_return || is_dropped {
        quote_spanned!(span=> read_any(0))
    } else {
        // As an argument, the call keeps the type that its context expects.
        let check = Ident::new(if found.is_converted { "check_any_converted" } else { "check_any" }, span);
        return quote_spanned!(span=> #support::Returned::#check(#value, 0, #facts #offer));
    };
    let listed = if callee.has_c_name() && is_dropped { &found.statuses[..] } else { &[] };
    let returned = statuses::marked(quote_spanned!(span=> #support::Returned(#value)), listed, &support, span);
    let reading = quote_spanned!(span=> #returned.#read);
    if !found.may_return {
        let method = at_call(if found.is_converted { "check_converted" } else { "check" });
        let check = quote_spanned!(found.span=> #method(#facts #offer));
        return quote_spanned!(span=> #reading.#check);
    }
    let is_tried = found.result_use == ResultUse::Tried && found.info.callee != Callee::Launcher;
    let go_on = if is_tried && found.is_used_as_result {
        let operand = at_call("__operand");
        quote_spanned!(span=> __path.question_mark(&__value).#operand(__value))
    } else {
        quote_spanned!(span=> __value)
    };
    let path = Ident::new("__path", span);
    let method = at_call(match (is_tried, found.is_converted) {
        (true, _) => "check_tried",
        (false, true) => "check_converted_or_return",
        (false, false) => "check_or_return",
    });
    let (check, error) = (quote_spanned!(found.span=> #method(#facts, #path #offer)), Ident::new("__error", span));
    let carry = quote_spanned!(found.span=> carry(#error));
    quote_spanned! {span=>
        match #reading.#check { #support::Go(__value) => #go_on, #support::Stop(#error) => return #path.#carry }
    }
}
