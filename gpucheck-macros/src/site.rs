//! Writes the constant that describes a call. The runtime crate's `check::site` reads it.

use crate::names::{Effect, Nominee};
use crate::syntax::generated_at;
use proc_macro2::{Span, TokenStream};
use quote::quote_spanned;

pub struct Site {
    /// As the user wrote it, before anything inside was rewritten.
    pub text: String,
    pub callee: Span,
    pub words: Vec<&'static str>,
}

impl Site {
    pub fn new(text: String, callee: Span, nominee: &Nominee, no_sync: bool) -> Self {
        let mut words = if let [library] = nominee.libraries[..] { vec![library] } else { Vec::new() };
        words.extend(&nominee.words);
        match nominee.effect {
            Effect::Launch if no_sync => words.extend(["launch", "no_sync"]),
            Effect::Launch => words.push("launch"),
            Effect::Holds => words.push("holds"),
            Effect::Sync | Effect::None => {}
        }
        Self { text, callee, words }
    }

    /// `support` is the path of `gpucheck::__private`.
    pub fn tokens(&self, support: &TokenStream, scope: &TokenStream) -> TokenStream {
        let (text, words) = (&self.text, self.words.join(" "));
        // These two answer for the span that they stand at, or for the macro that the span is from.
        let position = quote_spanned!(self.callee=> ::core::line!(), ::core::column!());
        quote_spanned!(generated_at(self.callee)=> &#support::Site(#text, #words, #position, #scope))
    }
}

/// Declares an item whose type name shows the function around it, and gives the scope that uses it.
pub fn scope(support: &TokenStream, file_of: Span, allowed: &[TokenStream]) -> (TokenStream, TokenStream) {
    let file = quote_spanned!(file_of=> ::core::file!());
    let span = Span::mixed_site();
    (
        quote_spanned!(span=> enum __Here {}),
        quote_spanned!(span=> #support::Scope(#file, #support::type_name::<__Here>, &[#(#allowed),*])),
    )
}
