//! Wraps a nominated call.
//!
//! ```text
//! call;            match Returned(call).read().check_or_return(site, __path) { Go(v) => v, Stop(e) => return __path.carry(e) };
//! call?            the same with `check_tried`, Go(v) => __path.question_mark(&v).__operand(v), and then the user's `?`
//! call.w()         Returned(call).read().check_converted(site, &mut __guard).w()
//! call.result()?   TriedResult(the same up to `.w()`.result(), __path).__take_report(&mut __guard)?
//! anything else    Returned(call).read().check(site)
//! ```
//!
//! A call whose role needs a record stands in `{ let mut __call = call_at(site); .. }`, and passes
//! `&mut __call` for its site. Either way it keeps its place, and its value keeps its type.

use crate::record::Record;
use crate::site::{self, Site};
use crate::tokens::{generated_at, Support, SUPPORT};
use crate::{builder, statuses};
use gpucheck_syntax::walk::FoundCall;
use gpucheck_syntax::{expr, Callee, ResultUse};
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote_spanned;
use syn::{Attribute, Expr};

/// What the calls so far need at the top of their function.
#[derive(Default)]
pub struct Function {
    /// The entry of each call's site.
    pub entries: Vec<TokenStream>,
    pub needs_room: bool,
}

pub fn rewrite(value: &mut Expr, found: &FoundCall, function: &mut Function) {
    let span = generated_at(found.span);
    let support = Support::imported(span);
    let info = &found.info;
    let attributes = take_attributes(value);
    let innermost = if info.is_recorded() { expr::innermost_value(value) } else { &mut *value };
    let mut record = Record::new(&support, found.span);
    if info.is_recorded() {
        let followed = found.builder.as_ref().map(builder::list_beside);
        let call = expr::call_in_mut(innermost);
        // cudarc's `launch` is unsafe.
        let is_launch = found.is_unsafe && gpucheck_syntax::builder::is_launch(call);
        let refusal = builder::Refusal::choose(found.may_jump, found.is_likely_builder);
        let launch = builder::Launch { followed: followed.as_ref(), text: &found.text, refusal };
        record.note_operands(call, info, is_launch.then_some(launch));
    }
    let index = function.entries.len() as u32;
    let FoundCall { result_use, is_unsafe, loses_error, .. } = *found;
    let site = Site {
        info,
        text: &found.text,
        callee: found.span,
        result_use,
        is_unsafe,
        loses_error,
        parameters: &record.parameters,
    };
    function.entries.push(site.entry());
    // A C function's record mostly needs no origin, and tokens are slow to build.
    let origin = || {
        if found.may_track_caller {
            site::with_caller(&quote_spanned!(span=> __SITES), index, found.span)
        } else {
            quote_spanned!(span=> (__SITES, #index))
        }
    };

    *innermost = Expr::Verbatim(if info.is_recorded() {
        let (declaration, facts) = if info.callee != Callee::CFunction {
            function.needs_room |= found.is_outermost;
            record.declare_guarded(&origin(), found.is_outermost)
        } else if found.may_track_caller {
            let origin = origin();
            record.declare(&quote_spanned!(span=> #support::TypedCall::new(#origin)))
        } else {
            record.declare(&quote_spanned!(span=> #support::call_at(__SITES, #index)))
        };
        let ahead = &record.ahead;
        let check = check(innermost, &facts, found);
        quote_spanned!(span=> { #declaration #ahead #check })
    } else {
        check(innermost, &origin(), found)
    });
    *value = Expr::Verbatim(match found.start_of_parent {
        None if found.may_never_return && result_use == ResultUse::Dropped => {
            let support = Support::imported(found.span);
            let checked = quote_spanned!(found.span=> #support::identity(#value));
            quote_spanned!(span=> #(#attributes)* ({ #[allow(unreachable_code)] #checked }))
        }
        // The parentheses have the user's span, so that lints and `#[track_caller]` see the parent as the user's.
        Some(start) => quote_spanned!(start=> (#value)),
        // The value may be an unused `Result`, and that warning belongs at the user's span too.
        None if result_use == ResultUse::Dropped && !info.callee.has_c_name() => {
            let support = Support::imported(found.span);
            quote_spanned!(found.span=> #(#attributes)* #support::identity(#value))
        }
        None => quote_spanned!(span=> #(#attributes)* (#value)),
    });
}

/// Has the `?` behind `call.result()` return the call's whole report, if the function takes one.
pub fn hand_report_to_question_mark(value: &mut Expr, call: Span) {
    let span = generated_at(call);
    let [support, path, guard] = [SUPPORT, "__path", "__guard"].map(|name| Ident::new(name, span));
    let tried = quote_spanned!(call=> #support::TriedResult(#value, #path).__take_report(&mut #guard));
    // The parentheses have the user's span, so that the `?` stays the user's.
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
    let support = Support::imported(span);
    // A panic or a warning names the line of the method's own name, which must be the call's.
    let at_call = |method: &str| Ident::new(method, found.span);
    let is_dropped = found.result_use == ResultUse::Dropped;
    let callee = found.info.callee;
    if callee.has_c_name() && found.is_converted && !found.may_return {
        let check = at_call("__check_converted_status");
        return quote_spanned!(span=> #support::Returned(#value).#check(#facts, &mut __guard));
    }
    let guard = found.is_converted.then(|| quote_spanned!(span=> , &mut __guard));
    if callee.has_c_name() && is_dropped && found.may_return && !found.is_converted && found.statuses.is_empty() {
        let path = Ident::new("__path", span);
        let check = quote_spanned!(found.span=> __check_dropped_status(#facts, #path));
        return or_return(&quote_spanned!(span=> #support::Returned(#value).#check), None, found.span);
    }
    // Only in the first three branches is the value's type sure to be known by now.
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
    let go_on = (is_tried && found.is_used_as_result).then(|| {
        let operand = at_call("__operand");
        quote_spanned!(span=> __path.question_mark(&__value).#operand(__value))
    });
    let path = Ident::new("__path", span);
    let method = at_call(match (is_tried, found.is_converted) {
        (true, _) => "check_tried",
        (false, true) => "check_converted_or_return",
        (false, false) => "check_or_return",
    });
    let check = quote_spanned!(found.span=> #method(#facts, #path #guard));
    or_return(&quote_spanned!(span=> #reading.#check), go_on, found.span)
}

/// Leaves the function if the check says so. `go_on` is what becomes of the value otherwise, if anything.
fn or_return(flow: &TokenStream, go_on: Option<TokenStream>, call: Span) -> TokenStream {
    let span = generated_at(call);
    let support = Support::imported(span);
    let go_on = go_on.unwrap_or_else(|| quote_spanned!(span=> __value));
    let error = Ident::new("__error", span);
    let carry = quote_spanned!(call=> carry(#error));
    quote_spanned!(span=> match #flow { #support::Go(__value) => #go_on, #support::Stop(#error) => return __path.#carry })
}
