//! Wraps a nominated call.
//!
//! ```text
//! call;            match Returned(call).read().check_or_return(site, __path) { Go(v) => v, Stop(e) => return __path.carry(e) };
//! call?            the same with `check_tried`, Go(v) => __path.question_mark(&v).__operand(v), and then the user's `?`
//! call.w()         Returned(call).read().check_converted(site, &mut __guard).w()
//! call.result()?   TriedResult(the same up to `.w()`.result(), __path).__operand(&mut __guard)?
//! anything else    Returned(call).read().check(site)
//! ```
//!
//! A call whose role needs a record stands in `{ let mut __call = TypedCall::new(site); .. }`, and passes
//! `&mut __call` for its site. Either way it keeps its place, and its value keeps its type.

use crate::record::Record;
use crate::site::{self, Site};
use crate::tokens::{generated_at, support_at};
use crate::{builder, statuses};
use gpucheck_syntax::walk::FoundCall;
use gpucheck_syntax::{expr, Callee, ResultUse};
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote_spanned;
use syn::{Attribute, Expr};

/// Adds the call's entry to those of its function.
pub fn rewrite(value: &mut Expr, found: &FoundCall, entries: &mut Vec<TokenStream>) {
    let span = generated_at(found.span);
    let support = support_at(span);
    let info = &found.info;
    let attributes = take_attributes(value);
    let innermost = if info.is_recorded() { expr::innermost_value(value) } else { &mut *value };
    let mut record = Record::new(&support, found.span);
    if info.is_recorded() {
        let followed = found.builder.as_ref().map(builder::list_beside);
        let call = expr::call_in_mut(innermost);
        // cudarc's `launch` is unsafe.
        let is_launch = found.is_unsafe && gpucheck_syntax::builder::is_launch(call);
        let launch = builder::Launch { followed: followed.as_ref(), text: &found.text, may_jump: found.may_jump };
        record.note_operands(call, info, is_launch.then_some(launch));
    }
    let index = entries.len() as u32;
    let FoundCall { result_use, is_unsafe, .. } = *found;
    let site =
        Site { info, text: &found.text, callee: found.span, result_use, is_unsafe, parameters: &record.parameters };
    entries.push(site.entry());
    let origin = match found.may_track_caller {
        true => site::with_caller(&quote_spanned!(span=> __SITES), index, found.span),
        false => quote_spanned!(span=> (__SITES, #index)),
    };

    *innermost = Expr::Verbatim(if info.is_recorded() {
        let (declaration, facts) = record.declare(&origin, info.callee != Callee::CFunction);
        let (ahead, check) = (&record.ahead, check(innermost, &facts, found));
        quote_spanned!(span=> { #declaration #ahead #check })
    } else {
        check(innermost, &origin, found)
    });
    *value = Expr::Verbatim(match found.start_of_parent {
        // At the user's span, the parent stays the user's, for lints and for `#[track_caller]`.
        Some(start) => quote_spanned!(start=> (#value)),
        // It may be an unused `Result`, and that warning belongs at the user's span too.
        None if result_use == ResultUse::Dropped && !info.callee.has_c_name() => {
            let support = support_at(found.span);
            quote_spanned!(found.span=> #(#attributes)* #support::identity(#value))
        }
        None => quote_spanned!(span=> #(#attributes)* (#value)),
    });
}

/// Has the `?` behind `call.result()` return the call's whole report, if the function takes one.
pub fn hand_report_to_question_mark(value: &mut Expr, call: Span) {
    let span = generated_at(call);
    let (support, guard) = (support_at(span), Ident::new("__guard", span));
    let operand = quote_spanned!(call=> __operand(&mut #guard));
    let tried = quote_spanned!(span=> #support::TriedResult(#value, __path).#operand);
    // At the user's span, the `?` stays the user's.
    *value = Expr::Verbatim(quote_spanned!(expr::first_span(value)=> (#tried)));
}

/// A `#[cfg]` on a call must govern whatever replaces it.
fn take_attributes(call: &mut Expr) -> Vec<Attribute> {
    match call {
        Expr::Call(call) => std::mem::take(&mut call.attrs),
        Expr::MethodCall(call) => std::mem::take(&mut call.attrs),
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
    let guard = found.is_converted.then(|| quote_spanned!(span=> , &mut __guard));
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
        return quote_spanned!(span=> #support::Returned::#check(#value, 0, #facts #guard));
    };
    let listed = if callee.has_c_name() && is_dropped { &found.statuses[..] } else { &[] };
    let returned = statuses::marked(quote_spanned!(span=> #support::Returned(#value)), listed, &support, span);
    let reading = quote_spanned!(span=> #returned.#read);
    if !found.may_return {
        let method = at_call(if found.is_converted { "check_converted" } else { "check" });
        let check = quote_spanned!(found.span=> #method(#facts #guard));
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
    let (check, error) = (quote_spanned!(found.span=> #method(#facts, #path #guard)), Ident::new("__error", span));
    let carry = quote_spanned!(found.span=> carry(#error));
    quote_spanned! {span=>
        match #reading.#check { #support::Go(__value) => #go_on, #support::Stop(#error) => return #path.#carry }
    }
}
