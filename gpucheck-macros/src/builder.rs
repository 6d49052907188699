//! Notes a launch builder's arguments, and lets its launch be refused.
//!
//! ```text
//! b.arg(x)      b.arg(note_argument(x, 0, "x", &mut __arguments_b))
//! b.launch(c)   '__launch: { b.launch({ if let Some(v) = __call.__refusal() { break '__launch v }; c }) }
//! ```

use crate::receiver::look_at_receiver;
use crate::tokens::{generated_at, replace, SUPPORT};
use gpucheck_syntax::receiver::{self, ReceiverKind};
use gpucheck_syntax::{builder, expr, text};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote_spanned, ToTokens};
use syn::{Expr, ExprMethodCall, Lifetime};

/// The list of the arguments that the user's variable has got.
pub fn list_beside(users_variable: &Ident) -> Ident {
    format_ident!("__arguments_{}", users_variable, span = generated_at(users_variable.span()))
}

pub fn declare_list(list: &Ident, capacity: usize, support: &TokenStream) -> TokenStream {
    quote_spanned! {list.span()=>
        let mut #list = #support::Arguments::room::<#capacity>();
        let mut #list = #support::Arguments::new(&mut #list);
    }
}

pub fn note_argument(argument: &mut Expr, text: &str, list: &Ident, support: &TokenStream) {
    let rest = quote_spanned!(list.span()=> , 0, #text, &mut #list);
    // The parentheses start the call at the user's span, where the error belongs if cudarc rejects the argument.
    let span = expr::first_span(argument);
    replace(argument, |argument| quote_spanned!(span=> (#support::note_argument)(#argument #rest)));
}

/// A call that may be a builder's launch.
pub struct Launch<'a> {
    /// The list beside the builder's variable.
    pub followed: Option<&'a Ident>,
    /// As it was written.
    pub text: &'a str,
    /// A labelled block keeps all temporaries alive, so it is the better way around the launch. But a `break` or a
    /// `continue` cannot leave one.
    pub may_jump: bool,
}

impl Launch<'_> {
    /// Where the launch must stand in a `match` arm, which would end its temporaries early, its argument goes ahead of
    /// that arm. This leaves a variable in its place.
    pub fn take_configuration(&self, call: &mut Expr, span: Span) -> Option<Expr> {
        let Expr::MethodCall(launch) = call else { return None };
        let argument = &mut launch.args[0];
        if !self.may_jump || expr::has_attribute(argument) || expr::is_inert(argument) {
            return None;
        }
        Some(std::mem::replace(argument, syn::parse_quote_spanned!(span=> __configuration)))
    }

    /// `then` is to run behind the look at the builder. Gives the statements for ahead of the call.
    pub fn rewrite(
        self,
        call: &mut Expr,
        configuration: Option<Expr>,
        then: Option<TokenStream>,
        support: &TokenStream,
        span: Span,
    ) -> TokenStream {
        let Expr::MethodCall(launch) = call else { return TokenStream::new() };
        let Self { followed, text, may_jump } = self;
        let list = followed.cloned().unwrap_or_else(|| Ident::new("__arguments", span));
        let mut ahead = TokenStream::new();
        if followed.is_none() {
            let count = note_arguments_in_chain(launch, &list, text, support);
            ahead = declare_list(&list, count, support);
        }
        let look = quote_spanned!(span=> __look_at_builder(&mut __call, &#list));
        let variable = configuration.as_ref().map(|_| Ident::new("__configuration", span));
        if !may_jump && !expr::has_attribute(&launch.args[0]) {
            let label = Lifetime::new("'__launch", span);
            let refuse = quote_spanned! {span=>
                if let #support::Some(__refusal) = __call.__refusal() { break #label __refusal; }
            };
            replace(&mut launch.args[0], |config| quote_spanned!(span=> { #refuse; #config }));
            ahead.extend(look_at_receiver(call, &look, then, support, span));
            replace(call, |call| quote_spanned!(span=> (#label: { #call })));
        } else if receiver::kind_of(&launch.receiver) == ReceiverKind::Place {
            ahead.extend(look_at_receiver(call, &look, then, support, span));
            let launch = unless_refused(call, support, span);
            replace(call, |_| quote_spanned!(span=> (match (0, #configuration) { (_, #variable) => #launch })));
        } else {
            let builder = std::mem::replace(&mut *launch.receiver, syn::parse_quote_spanned!(span=> __builder));
            let look = look_at_receiver(call, &look, then, support, span);
            let launch = unless_refused(call, support, span);
            replace(
                call,
                |_| quote_spanned!(span=> (match (#builder, #configuration) { (mut __builder, #variable) => { #look #launch } })),
            );
        }
        ahead
    }
}

fn unless_refused(launch: &Expr, support: &TokenStream, span: Span) -> TokenStream {
    quote_spanned!(span=> (match __call.__refusal() { #support::Some(__refusal) => __refusal, _ => #launch }))
}

/// Gives how many there are.
fn note_arguments_in_chain(
    launch: &mut ExprMethodCall,
    list: &Ident,
    launch_text: &str,
    support: &TokenStream,
) -> usize {
    let arguments = builder::arguments_in_chain(&mut launch.receiver);
    let count = arguments.len();
    for (position, argument) in arguments.into_iter().enumerate() {
        let text = as_written(argument, position, launch_text).unwrap_or_default();
        note_argument(argument, &text, list, support);
    }
    count
}

/// The attribute may have rewritten a call inside the argument.
fn as_written(argument: &Expr, position: usize, launch_text: &str) -> Option<String> {
    if !expr::has_ident(argument.to_token_stream(), SUPPORT) {
        return Some(text::of(argument));
    }
    let mut launch: ExprMethodCall = syn::parse_str(launch_text).ok()?;
    Some(text::of(builder::arguments_in_chain(&mut launch.receiver).get(position)?))
}
