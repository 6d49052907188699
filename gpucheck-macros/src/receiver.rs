//! Looks at a method's receiver, which may be one of cudarc's objects.
//!
//! ```text
//! stream.synchronize()   let __receiver = match &stream { r => Receiver(r).__look(..) }; stream.synchronize()
//! make().synchronize()   (match make() { r => (__receiver = Receiver(&r).__look(..), r).1 }).synchronize()
//! ```

use crate::tokens::{replace, Support};
use gpucheck_syntax::receiver::{self, ReceiverKind};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote_spanned};
use syn::Expr;

/// Has `Receiver(&receiver).look` run ahead of the arguments, and `then` behind it. Gives the statements for ahead of
/// the call, which declare `__receiver` for what the look gives.
pub fn look_at_receiver(
    call: &mut Expr,
    look: &TokenStream,
    then: Option<TokenStream>,
    support: &Support,
    span: Span,
) -> TokenStream {
    let Some(receiver) = receiver::of(call) else { return TokenStream::new() };
    if receiver::kind_of(receiver) == ReceiverKind::Place {
        let look = look_at_place(receiver, look, support, span);
        let then = then.into_iter();
        return quote_spanned!(span=> let __receiver = #look; #(#then;)*);
    }
    let look = quote_spanned!(span=> __receiver = #support::Receiver(&__passing).#look);
    replace(receiver, |value| quote_spanned!(span=> (match (#value) { __passing => ({ #look; #then }, __passing).1 })));
    quote_spanned!(span=> let __receiver;)
}

/// The `match` ends the borrow at once, so that no future keeps it across an `.await`.
fn look_at_place(place: &Expr, look: &TokenStream, support: &Support, span: Span) -> TokenStream {
    let mut place = place.clone();
    let mut copies = Vec::new();
    let mut patterns = Vec::new();
    for variable in receiver::variables_in_indices(&mut place) {
        let copy = format_ident!("__index{}", copies.len(), span = span);
        copies.push(quote_spanned!(span=> #support::copied(&#variable, 0)));
        patterns.push(quote_spanned!(span=> #support::Some(#copy)));
        replace(variable, |_| quote_spanned!(span=> #copy));
    }
    let look = quote_spanned!(span=> match &#place { __place => #support::Receiver(__place).#look });
    if copies.is_empty() {
        return look;
    }
    // Indexing would move a variable that is not `Copy`, so then there is no look.
    quote_spanned!(span=> match (#(#copies,)*) { (#(#patterns,)*) => #look, _ => #support::Default::default() })
}
