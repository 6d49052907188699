//! Writes the constant that describes a call.
//!
//! A site names only the fields in which it differs from its function's, which keeps builds quick.

use crate::tokens::{generated_at, variant};
use gpucheck_syntax::{CallInfo, Callee, ImpliedTarget, ResultUse, Role};
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::quote_spanned;

pub struct Site<'a> {
    pub info: &'a CallInfo,
    /// As the user wrote it, before anything inside was rewritten.
    pub text: &'a str,
    pub callee: Span,
    pub result_use: ResultUse,
    pub is_unsafe: bool,
    pub notes: u8,
    pub may_track_caller: bool,
}

impl Site<'_> {
    /// `support` is the path of `gpucheck::__private`, and `function` gives the other fields.
    pub fn tokens(&self, support: &TokenStream, function: &TokenStream) -> TokenStream {
        let (span, info, text) = (generated_at(self.callee), self.info, self.text);
        let mut fields = quote_spanned!(span=> call: #text,);
        // These two answer for the span that they stand at, or for the macro that the span is from.
        let (line, column) =
            (quote_spanned!(self.callee=> ::core::line!()), quote_spanned!(self.callee=> ::core::column!()));
        fields.extend(quote_spanned!(span=> line: #line, column: #column,));
        if let [library] = info.libraries[..] {
            let library = Ident::new(library, span);
            fields.extend(quote_spanned!(span=> library: #support::Library::#library,));
        }
        if info.is_on_hip {
            fields.extend(quote_spanned!(span=> is_on_hip: true,));
        }
        if info.callee.has_c_name() && info.libraries == ["Driver"] {
            let name = &info.name;
            fields.extend(quote_spanned!(span=> driver_function: #name,));
        }
        if info.callee != Callee::Unlisted {
            let callee = variant(info.callee, span);
            fields.extend(quote_spanned!(span=> callee: #support::Callee::#callee,));
        }
        if info.role != Role::Plain {
            let role = variant(info.role, span);
            fields.extend(quote_spanned!(span=> role: #support::Role::#role,));
        }
        if info.implied_target != ImpliedTarget::Unknown {
            let target = variant(info.implied_target, span);
            fields.extend(quote_spanned!(span=> implied_target: #support::ImpliedTarget::#target,));
        }
        if self.result_use != ResultUse::Handled {
            let result_use = variant(self.result_use, span);
            fields.extend(quote_spanned!(span=> result_use: #support::ResultUse::#result_use,));
        }
        if self.is_unsafe && info.is_recorded() {
            fields.extend(quote_spanned!(span=> is_unsafe: true,));
        }
        if self.notes > 0 {
            let notes = Literal::u8_unsuffixed(self.notes);
            fields.extend(quote_spanned!(span=> notes: #notes,));
        }
        let site = quote_spanned!(span=> #support::Site { #fields ..#function });
        if !self.may_track_caller {
            return quote_spanned!(span=> &#site);
        }
        // Its parentheses too, or `Location::caller()` gives the macro's line.
        let with_caller = quote_spanned!(self.callee=> __with_caller());
        quote_spanned!(span=> #site.#with_caller)
    }
}

/// Declares `__SITE`, which has what all of a function's sites share. `more` is further fields.
pub fn of_function(support: &TokenStream, file_of: Span, more: &TokenStream) -> TokenStream {
    let file = quote_spanned!(file_of=> ::core::file!());
    // An item's type name shows the function that it is declared in.
    quote_spanned! {Span::mixed_site()=>
        enum __Here {}
        const __SITE: #support::Site =
            #support::Site { file: #file, item_inside: #support::type_name::<__Here>, #more ..#support::Site::BLANK };
    }
}
