//! Notes a launch builder's arguments, and lets its launch be refused.
//!
//! ```text
//! b.arg(x)      b.arg(note_argument(x, 0, "x", &mut __arguments_b))
//! b.launch(c)   '__launch: { b.launch({ if let Some(v) = __call.__refusal() { break '__launch v }; c }) }
//! ```

use crate::receiver::look_at_receiver;
use crate::tokens::{generated_at, replace, Support, SUPPORT};
use gpucheck_syntax::receiver::{self, ReceiverKind};
use gpucheck_syntax::{builder, expr, text};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote_spanned, ToTokens};
use syn::{Expr, Lifetime};

/// The list of the arguments that the user's variable has got.
pub fn list_beside(users_variable: &Ident) -> Ident {
    format_ident!("__arguments_{}", users_variable, span = generated_at(users_variable.span()))
}

pub fn declare_list(list: &Ident, capacity: usize, support: &Support) -> TokenStream {
    quote_spanned! {list.span()=>
        let mut #list = #support::Arguments::room::<#capacity>();
        let mut #list = #support::Arguments::new(&mut #list);
    }
}

pub fn note_argument(argument: &mut Expr, text: &str, list: &Ident, support: &Support) {
    let rest = quote_spanned!(list.span()=> , 0, #text, &mut #list);
    // The parentheses start the call at the user's span, where the error belongs if cudarc rejects the argument.
    let span = expr::first_span(argument);
    replace(argument, |argument| quote_spanned!(span=> (#support::note_argument)(#argument #rest)));
}

/// A call that may be a builder's launch.
pub struct Launch<'a> {
    /// The list beside the builder's variable.
    pub followed: Option<&'a Ident>,
    /// The call as it was written.
    pub text: &'a str,
    pub refusal: Refusal,
}

/// How a launch that must not be made is avoided.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    /// By leaving a labelled block, which changes nothing about the call. But a `break` or a `continue` cannot leave one.
    Break,
    /// By a `match` around the call, whose receiver and argument go ahead of that. This can upset their coercions.
    Branch,
    /// By the fatal handler, for a call that may jump and is most likely no builder's at all.
    Stop,
}

impl Refusal {
    pub fn choose(may_jump: bool, is_likely_builder: bool) -> Self {
        match (may_jump, is_likely_builder) {
            (false, _) => Self::Break,
            (true, true) => Self::Branch,
            (true, false) => Self::Stop,
        }
    }
}

impl Launch<'_> {
    /// Takes the launch's configuration out and leaves a variable in its place, if the launch will stand in a `match`
    /// arm. The arm would end the configuration's temporaries early.
    pub fn take_configuration(&self, call: &mut Expr, span: Span) -> Option<Expr> {
        let argument = configuration_of(call);
        if self.refusal != Refusal::Branch || expr::has_attribute(argument) || expr::is_inert(argument) {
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
        support: &Support,
        span: Span,
    ) -> TokenStream {
        let Self { followed, text, refusal } = self;
        let list = followed.cloned().unwrap_or_else(|| Ident::new("__arguments", span));
        let mut ahead = TokenStream::new();
        if followed.is_none() {
            let count = note_arguments_in_chain(builder_of(call), &list, text, support);
            ahead = declare_list(&list, count, support);
        }
        let look = quote_spanned!(span=> __look_at_builder(&mut __call, &#list));
        let variable = configuration.as_ref().map(|_| Ident::new("__configuration", span));
        if refusal == Refusal::Stop {
            let then = quote_spanned!(span=> #support::stop_if_refused(&mut __call); #then);
            ahead.extend(look_at_receiver(call, &look, Some(then), support, span));
        } else if refusal == Refusal::Break && !expr::has_attribute(configuration_of(call)) {
            let label = Lifetime::new("'__launch", span);
            let refuse = quote_spanned! {span=>
                if let #support::Some(__refusal) = __call.__refusal() { break #label __refusal; }
            };
            replace(configuration_of(call), |config| quote_spanned!(span=> { #refuse; #config }));
            ahead.extend(look_at_receiver(call, &look, then, support, span));
            replace(call, |call| quote_spanned!(span=> (#label: { #call })));
        } else if receiver::kind_of(builder_of(call)) == ReceiverKind::Place {
            ahead.extend(look_at_receiver(call, &look, then, support, span));
            let launch = unless_refused(call, support, span);
            replace(call, |_| quote_spanned!(span=> (match (0, #configuration) { (_, #variable) => #launch })));
        } else {
            let builder = std::mem::replace(builder_of(call), syn::parse_quote_spanned!(span=> __builder));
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

fn builder_of(launch: &mut Expr) -> &mut Expr {
    receiver::of(launch).expect("a launch has a builder")
}

fn configuration_of(launch: &mut Expr) -> &mut Expr {
    let (Expr::Call(syn::ExprCall { args, .. }) | Expr::MethodCall(syn::ExprMethodCall { args, .. })) = launch else {
        unreachable!("a launch is a call")
    };
    args.last_mut().expect("a launch has a configuration")
}

fn unless_refused(launch: &Expr, support: &Support, span: Span) -> TokenStream {
    quote_spanned!(span=> (match __call.__refusal() { #support::Some(__refusal) => __refusal, _ => #launch }))
}

/// Returns the number of arguments.
fn note_arguments_in_chain(chain: &mut Expr, list: &Ident, launch_text: &str, support: &Support) -> usize {
    let arguments = builder::arguments_in_chain(chain);
    let count = arguments.len();
    for (position, argument) in arguments.into_iter().enumerate() {
        let text = as_written(argument, position, launch_text).unwrap_or_default();
        note_argument(argument, &text, list, support);
    }
    count
}

/// The argument's text as the user wrote it. The attribute may have rewritten a call inside the argument.
fn as_written(argument: &Expr, position: usize, launch_text: &str) -> Option<String> {
    if !expr::has_ident(argument.to_token_stream(), SUPPORT) {
        return Some(text::of(argument));
    }
    let mut launch: Expr = syn::parse_str(launch_text).ok()?;
    Some(text::of(builder::arguments_in_chain(receiver::of(&mut launch)?).get(position)?))
}
