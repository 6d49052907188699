//! Makes a call reveal its stream, kernel and size as its arguments are evaluated.
//!
//! ```text
//! cuStreamSynchronize(s)   cuStreamSynchronize(stream_argument(Begin::Sync, s))
//! stream.synchronize()     match &stream { r => Receiver(r).begin(Begin::Sync) }, ahead of the call
//! make().synchronize()     (match make() { r => (Receiver(&r).begin(Begin::Sync), r).1 }).synchronize()
//! ```

use crate::builder;
use crate::names::{Effect, Naming, Nominee, Stream};
use crate::syntax::{self, generated_at};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::{Expr, ExprMethodCall, Ident};

/// What must be evaluated just ahead of the call.
pub enum Ahead {
    Nothing,
    Note(TokenStream),
    /// It looks at the receiver, and gives the reader that suits the method's value.
    Receiver(TokenStream),
}

pub struct Clues<'a> {
    pub support: &'a TokenStream,
    pub nominee: &'a Nominee,
    pub no_sync: bool,
    /// The call is a GPU call for certain, so it may be waited for before its type is seen.
    pub is_certain: bool,
    /// The variables whose builder `builder::follow` has followed.
    pub builders: &'a [Ident],
    pub span: Span,
}

impl Clues<'_> {
    pub fn begin(&self) -> TokenStream {
        let variant = match self.nominee.effect {
            Effect::Launch if self.no_sync => "Unsynced",
            Effect::Launch => "Launch",
            Effect::Holds => "Holding",
            Effect::Sync => "Sync",
            Effect::None => "Allocation",
        };
        let (support, span) = (self.support, generated_at(self.span));
        let variant = Ident::new(variant, span);
        quote_spanned!(span=> #support::Begin::#variant)
    }

    /// Rewrites the arguments, and keeps the site's words true to what was planted.
    pub fn plant(&self, call: &mut Expr, words: &mut Vec<&'static str>) -> Ahead {
        let Nominee { effect, stream, kernel, size, naming, .. } = *self.nominee;
        if effect == Effect::None && size.is_none() {
            return Ahead::Nothing;
        }
        let (support, span, begin) = (self.support, generated_at(self.span), self.begin());
        let no_clue = Ahead::Note(quote_spanned!(span=> #support::no_clue()));
        let Some(arguments) = syntax::arguments(call).filter(|arguments| arguments.iter().all(keeps_notes_valid))
        else {
            words.retain(|word| !matches!(*word, "bytes" | "elements"));
            return no_clue;
        };
        let has_calls =
            arguments.iter().any(|argument| !syntax::is_simple_place(argument) && !matches!(argument, Expr::Lit(_)));
        let last = arguments.len().checked_sub(1);
        let mut mark = |index: Option<usize>, marker: TokenStream, begin: Option<&TokenStream>| {
            let (argument, begin) = (arguments.get_mut(index?)?, begin.into_iter());
            // A closure takes its parameters' types from the function that it is passed to.
            if matches!(argument, Expr::Closure(_)) {
                return None;
            }
            syntax::replace(argument, |argument| quote_spanned!(span=> #support::#marker(#(#begin,)* #argument)));
            Some(())
        };
        mark(kernel, quote_spanned!(span=> kernel_argument), None);
        if mark(size, quote_spanned!(span=> size_argument), None).is_none() {
            words.retain(|word| !matches!(*word, "bytes" | "elements"));
        }
        mark(last.filter(|_| naming == Naming::Launcher && has_calls), quote_spanned!(span=> last_argument), None);
        let planted = match stream {
            Stream::Argument(index) if self.is_certain => {
                mark(Some(index), quote_spanned!(span=> stream_argument), Some(&begin))
            }
            Stream::Argument(index) => mark(Some(index), quote_spanned!(span=> maybe_stream_argument), Some(&begin)),
            Stream::Config => mark(Some(0), quote_spanned!(span=> config_argument), Some(&begin)),
            Stream::Unknown | Stream::Receiver | Stream::WholeContext => None,
        };
        if effect == Effect::None && stream == Stream::Unknown {
            return Ahead::Nothing;
        }
        words.push("begins");
        match (stream, call) {
            _ if planted.is_some() => Ahead::Nothing,
            (Stream::Receiver, Expr::MethodCall(call)) => self.plant_on_receiver(call).unwrap_or(no_clue),
            (Stream::WholeContext, ..) => Ahead::Note(quote_spanned!(span=> #support::context_sync())),
            _ if self.is_certain => Ahead::Note(quote_spanned!(span=> #support::unknown_stream(#begin))),
            _ => no_clue,
        }
    }

    fn plant_on_receiver(&self, call: &mut ExprMethodCall) -> Option<Ahead> {
        let (support, span, begin) = (self.support, generated_at(self.span), self.begin());
        let is_launch = call.method == "launch" || call.method == "launch_cooperative";
        let method = match is_launch.then(|| builder::target_of(&mut call.receiver, self.builders, support, span)) {
            Some(Some(built)) => quote_spanned!(span=> begin_built(#begin, #built)),
            _ => quote_spanned!(span=> begin(#begin)),
        };
        if syntax::has_simple_receiver(call) {
            return Some(Ahead::Receiver(look_at(support, span, &call.receiver, &method)));
        }
        look_in_passing(support, span, &mut call.receiver, &method).then_some(Ahead::Nothing)
    }
}

/// Looks at a temporary on its way to its method. Any other receiver could not be moved so.
pub fn look_in_passing(support: &TokenStream, span: Span, receiver: &mut Expr, method: &TokenStream) -> bool {
    let is_temporary = syntax::is_temporary(receiver);
    if is_temporary {
        let arm = quote_spanned!(span=> __receiver => (#support::Receiver(&__receiver).#method, __receiver).1);
        syntax::replace(receiver, |receiver| quote_spanned!(span=> (match (#receiver) { #arm })));
    }
    is_temporary
}

/// The `match` ends the borrow at once, so that no future holds it across an `.await`.
pub fn look_at(support: &TokenStream, span: Span, place: &Expr, method: &TokenStream) -> TokenStream {
    quote_spanned!(span=> match &#place { __receiver => #support::Receiver(__receiver).#method })
}

/// A task may move to another thread at an `.await`, and a `#[cfg]` shifts the positions.
pub fn keeps_notes_valid(argument: &Expr) -> bool {
    if matches!(argument, Expr::Lit(literal) if literal.attrs.is_empty())
        || matches!(argument, Expr::Path(path) if path.attrs.is_empty())
    {
        return true;
    }
    let tokens = argument.to_token_stream();
    let has_attribute = matches!(tokens.clone().into_iter().next(), Some(proc_macro2::TokenTree::Punct(first)) if first.as_char() == '#');
    !has_attribute && !syntax::has_ident(tokens, "await")
}
