//! Follows a launch builder in a variable of its own, so that its launch knows the stream, the kernel
//! and the arguments.
//!
//! ```text
//! s.launch_builder(f)   (note s in __builder, s.launch_builder(__builder.__function(f))).1
//! b.arg(x)              b.arg(Builder::argument(x, "x", &mut __builder))
//! b.launch(c)           '__launch: { b.launch({ if let Some(v) = __call.__refusal() { break '__launch v }; c }) }
//! ```

use crate::attribute::SUPPORT;
use crate::record::{look_at, look_in_passing};
use crate::tokens::replace;
use gpucheck_syntax::receiver::{self, ReceiverKind};
use gpucheck_syntax::{argument, builder, expr, text};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote_spanned, ToTokens};
use syn::{Expr, Lifetime};

pub fn variable_beside(users_variable: &Ident) -> Ident {
    format_ident!("__builder_{}", users_variable, span = crate::tokens::generated_at(users_variable.span()))
}

/// Has `stream.launch_builder(function)` note both in `variable`, and gives the statement that declares it.
pub fn note_making(making: &mut Expr, variable: &Ident, support: &TokenStream) -> TokenStream {
    let span = variable.span();
    let note = quote_spanned!(span=> __note_builder(&mut #variable));
    if let Expr::MethodCall(call) = making {
        replace(&mut call.args[0], |function| quote_spanned!(span=> #variable.__function(#function)));
        if receiver::kind_of(&call.receiver) == ReceiverKind::Place {
            let look = look_at(&call.receiver, support, span, &note);
            replace(making, |making| quote_spanned!(span=> (#look, #making).1));
        } else {
            look_in_passing(&mut call.receiver, span, &quote_spanned!(span=> #support::Receiver(&__passing).#note));
        }
    }
    quote_spanned!(span=> let mut #variable = #support::Builder::UNKNOWN;)
}

pub fn note_argument(argument: &mut Expr, text: &str, variable: &Ident, support: &TokenStream) {
    let rest = quote_spanned!(variable.span()=> , #text, &mut #variable);
    // At the user's span, where the error belongs if cudarc rejects the argument.
    let span = expr::first_span(argument);
    replace(argument, |argument| quote_spanned!(span=> <#support::Builder>::argument(#argument #rest)));
}

/// What is known of the builder, if this may be a builder's launch. A builder that is made in the same
/// expression gets its variable in `ahead`.
pub fn of_launch(
    launch: &mut Expr,
    followed: Option<&Ident>,
    launch_text: &str,
    support: &TokenStream,
    span: Span,
    ahead: &mut TokenStream,
) -> Option<TokenStream> {
    let (source, arguments) = builder::chain_of_launch(launch)?;
    if followed.is_some() {
        return Some(followed.to_token_stream());
    }
    if !builder::is_making(source) {
        return Some(quote_spanned!(span=> #support::Builder::UNKNOWN));
    }
    let variable = Ident::new("__builder", span);
    ahead.extend(note_making(source, &variable, support));
    for (position, argument) in arguments.into_iter().enumerate() {
        let text = as_written(argument, position, launch_text).unwrap_or_default();
        note_argument(argument, &text, &variable, support);
    }
    Some(variable.into_token_stream())
}

/// Whether the launch's own expression may make its kernel, whose module then goes at the end of a block.
pub fn has_temporary_kernel(launch: &mut Expr) -> bool {
    match builder::chain_of_launch(launch) {
        Some((Expr::MethodCall(making), _)) => !making.args.iter().all(expr::is_inert),
        Some((source, _)) => !expr::is_inert(source),
        None => false,
    }
}

/// The attribute may have rewritten a call inside the argument.
fn as_written(argument: &Expr, position: usize, launch_text: &str) -> Option<String> {
    if !expr::has_ident(argument.to_token_stream(), SUPPORT) {
        return Some(text::of(argument));
    }
    Some(text::of(builder::chain_of_launch(&mut syn::parse_str(launch_text).ok()?)?.1.get(position)?))
}

/// Lets the launch be left out once its receiver has been noted, and gives the label for a block around it.
/// Unlike a `match` around the call, this keeps all temporaries alive.
pub fn allow_refusal(launch: &mut Expr, support: &TokenStream, span: Span) -> Option<Lifetime> {
    // These need a label of their own inside a labelled block, and a macro may hide one.
    let has_jump = ["break", "continue"].iter().any(|jump| expr::has_ident(launch.to_token_stream(), jump));
    let may_wrap = !has_jump && !argument::must_stay_bare(launch, 0);
    let Expr::MethodCall(call) = launch else { return None };
    let config = call.args.first_mut().filter(|config| may_wrap && !expr::has_attribute(config))?;
    let label = Lifetime::new("'__launch", span);
    let refuse =
        quote_spanned!(span=> if let #support::Some(__refusal) = __call.__refusal() { break #label __refusal; });
    replace(config, |config| quote_spanned!(span=> { #refuse; #config }));
    Some(label)
}
