//! `gpu_try!`, `gpu_check!`, `gpu_expect!` and `gpu_launch!`.
//!
//! ```text
//! gpu_check!(call)   check(call, site)
//! ```
//!
//! The shells in the runtime crate add what `gpu_try!` and `gpu_expect!` do with that `Result`, which is quicker there.
//! As under the attribute, a call whose role needs a record stands in a block that declares `__call`.

use crate::builder::{Launch, Refusal};
use crate::record::Record;
use crate::site::{self, Site};
use crate::statuses;
use crate::tokens::{generated_at, Support};
use gpucheck_syntax::fragments::Ungroup;
use gpucheck_syntax::{builder, depth, expr, jumps, text, Bindings, CallInfo, Callee, Options, ResultUse, Safety};
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{quote_spanned, ToTokens};
use syn::parse::{Parse, ParseStream, Parser};
use syn::visit_mut::VisitMut;
use syn::{Expr, Ident, LitBool, LitStr, Token};

pub fn expand(input: TokenStream) -> TokenStream {
    depth::check(input.clone())
        .and_then(|()| syn::parse2(input))
        .map_or_else(syn::Error::into_compile_error, Input::expand)
}

struct Input {
    /// `$crate`.
    root: TokenTree,
    name: Ident,
    value: Expr,
    hints: Hints,
    stream: Option<Expr>,
    /// The arguments for `format_args!`.
    message: Vec<Expr>,
}

/// What the attribute around the macro has told it.
#[derive(Default)]
struct Hints {
    /// The call as written, since the attribute may have rewritten calls inside it.
    text: Option<String>,
    no_sync: bool,
    is_unsafe: bool,
    /// The variable that has followed a launch's builder.
    builder: Option<Ident>,
    bindings: Bindings,
}

/// Reads the inside of `hinted!("text", no_sync, is_unsafe, [builder], [bindings], value)`.
fn hinted(input: ParseStream<'_>) -> syn::Result<(Hints, Expr)> {
    let text: LitStr = before_comma(input)?;
    let no_sync: LitBool = before_comma(input)?;
    let is_unsafe: LitBool = before_comma(input)?;
    let builder = in_brackets(input)?;
    let Options { bindings, .. } = in_brackets(input)?;
    let hints =
        Hints { text: Some(text.value()), no_sync: no_sync.value, is_unsafe: is_unsafe.value, builder, bindings };
    Ok((hints, ungrouped(input)?))
}

fn before_comma<T: Parse>(input: ParseStream<'_>) -> syn::Result<T> {
    let value = input.parse()?;
    input.parse::<Token![,]>()?;
    Ok(value)
}

fn in_brackets<T: Parse>(input: ParseStream<'_>) -> syn::Result<T> {
    let content;
    syn::bracketed!(content in input);
    input.parse::<Token![,]>()?;
    content.parse()
}

impl Parse for Input {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let root = before_comma(input)?;
        let name: Ident = before_comma(input)?;
        if input.is_empty() {
            return Err(syn::Error::new(
                Span::call_site(),
                format!("`{name}!` needs a GPU call, as in `{name}!(stream.synchronize())`"),
            ));
        }
        let (hints, value) = match ungrouped(input)? {
            Expr::Macro(inner) if expr::is_named(&inner.mac.path, "hinted") => hinted.parse2(inner.mac.tokens)?,
            value => (Hints::default(), value),
        };
        let mut parsed = Self { root, name, value, hints, stream: None, message: Vec::new() };
        while !input.is_empty() {
            input.parse::<Token![,]>()?;
            if !input.is_empty() {
                parsed.add(ungrouped(input)?)?;
            }
        }
        Ok(parsed)
    }
}

fn ungrouped(input: ParseStream<'_>) -> syn::Result<Expr> {
    let mut expr = input.parse()?;
    Ungroup.visit_expr_mut(&mut expr);
    Ok(expr)
}

/// Whether other calls run before the value's last one. Calls in its arguments do not count, since their failures are
/// not its own.
fn has_earlier_calls(value: &Expr) -> bool {
    expr::has_statements_before_call(value)
        || matches!(expr::call_in(value), Expr::MethodCall(call) if !expr::is_inert(&call.receiver))
}

impl Input {
    fn add(&mut self, argument: Expr) -> syn::Result<()> {
        match argument {
            Expr::Assign(option) if matches!(&*option.left, Expr::Path(name) if name.path.is_ident("stream")) => {
                if self.stream.replace(*option.right).is_some() {
                    return Err(syn::Error::new_spanned(option.left, "`stream` is given twice"));
                }
            }
            argument if !self.message.is_empty() => self.message.push(argument),
            format @ (Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(_), .. }) | Expr::Macro(_)) => {
                self.message.push(format)
            }
            other => {
                return Err(syn::Error::new_spanned(
                    other,
                    "expected a message such as `\"layer {i}\"`, or `stream = ..`",
                ));
            }
        }
        Ok(())
    }

    fn expand(mut self) -> TokenStream {
        let is_launcher = self.name == "gpu_launch";
        let is_unsafe = self.hints.is_unsafe || expr::has_own_unsafe(&self.value);
        let safety = if is_unsafe { Safety::Unsafe } else { Safety::Unknown };
        let info = CallInfo::explicit(&self.value, &self.hints.bindings, safety, is_launcher, self.stream.is_some());
        let call = expr::call_in(&self.value);
        let callee = expr::callee_span(call);
        let text = self.hints.text.take().unwrap_or_else(|| text::of(call));
        let root = &self.root;
        let span = generated_at(callee);
        let support = Support::of_crate(root.clone(), span);

        let is_recorded = info.is_recorded() || self.stream.is_some() || is_launcher;
        // In `gpu_launch!({ first(); second() })` or `launch().map(drop)`, the last call is not the only one.
        let is_all_one_call = matches!(info.callee, Callee::Launcher | Callee::Unlisted)
            && info.operands.is_empty()
            && has_earlier_calls(&self.value)
            && !expr::has_ident(self.value.to_token_stream(), "await");
        let mut record = Record::new(&support, callee);
        let mut checked = &mut self.value;
        if is_recorded && is_all_one_call {
            record.ahead = quote_spanned!(span=> #support::begin((), &mut __call););
        } else if is_recorded {
            checked = expr::innermost_value(checked);
            let call = expr::call_in_mut(checked);
            let followed = self.hints.builder.as_ref();
            let launch = builder::is_launch(call).then(|| Launch {
                followed,
                text: &text,
                refusal: Refusal::choose(jumps::may_jump(call), true),
            });
            if !is_unsafe && info.takes_raw_handles() && !info.libraries.is_empty() {
                record.look_at_callee(call);
            }
            record.note_operands(call, &info, launch);
        }

        let no_sync = self.hints.no_sync.then(|| quote_spanned!(span=> no_sync: true,));
        let statuses = statuses::field(&self.hints.bindings, &support);
        let parameters = &record.parameters;
        let site = Site {
            info: &info,
            text: &text,
            callee,
            result_use: ResultUse::Handled,
            is_unsafe,
            loses_error: false,
            parameters,
        };
        let origin = site::origin_of_its_own(&site, &support, &quote_spanned!(span=> #statuses #no_sync));
        let check = match (is_launcher, info.callee.has_c_name()) {
            (true, _) => "check_launcher",
            (false, true) => "check_c_function",
            (false, false) => "check",
        };
        let check = Ident::new(check, span);
        let value = statuses::marked(checked.to_token_stream(), &self.hints.bindings.statuses, &support, span);
        if !is_recorded {
            return self.conclude(&support, span, quote_spanned!(span=> #support::#check(#value, #origin)));
        }
        let (declaration, facts) = if info.callee != Callee::CFunction || self.stream.is_some() {
            record.declare_guarded(&origin, false)
        } else {
            record.declare(&quote_spanned!(span=> #support::only_call(#origin)))
        };
        // A launcher's own value is dropped, as the macro promises `()`.
        let unit = is_launcher.then(|| quote_spanned!(span=> .map(::core::mem::drop)));
        let ahead = &record.ahead;
        let check = quote_spanned!(span=> #support::#check(#value, #facts) #unit);
        *checked = Expr::Verbatim(if ahead.is_empty() { check } else { quote_spanned!(span=> { #ahead #check }) });
        let stream = self.stream.as_ref().map(|stream| {
            let borrowed = quote_spanned!(generated_at(expr::first_span(stream))=> &(#stream));
            quote_spanned!(span=> __call.__untyped.__stream_option(#borrowed);)
        });
        let value = &self.value;
        self.conclude(&support, span, quote_spanned!(span=> ({ #declaration #stream #value })))
    }

    /// Adds the message to a failure.
    fn conclude(&self, support: &Support, span: Span, checked: TokenStream) -> TokenStream {
        let message = &self.message;
        if message.is_empty() {
            return checked;
        }
        let error = quote_spanned!(span=> #support::with_message(__error, ::core::format_args!(#(#message),*)));
        quote_spanned! {span=>
            match #checked { #support::Ok(__value) => #support::Ok(__value), #support::Err(__error) => #support::Err(#error) }
        }
    }
}
