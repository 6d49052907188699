//! `gpu_try!`, `gpu_check!`, `gpu_expect!` and `gpu_launch!`.
//!
//! ```text
//! gpu_try!(call)   match check(Named, call, &Site(..)) { Ok(v) => v, Err(e) => return Err(From::from(e)) }
//! ```
//!
//! The call is an argument and never inside a block, so its temporaries live as long as they did.

use crate::clues::{Ahead, Clues};
use crate::fragments::Ungroup;
use crate::names::{self, Effect, Naming, Nominee, Stream};
use crate::site::{self, Site};
use crate::syntax::{self, generated_at};
use crate::text;
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::parse::{Parse, ParseStream, Parser};
use syn::visit_mut::VisitMut;
use syn::{Expr, Ident, LitBool, LitStr, Token};

pub const MACROS: [&str; 4] = ["gpu_try", "gpu_check", "gpu_expect", "gpu_launch"];

pub fn expand(input: TokenStream) -> TokenStream {
    syn::parse2(input).map_or_else(syn::Error::into_compile_error, Input::expand)
}

struct Input {
    /// `$crate`.
    root: TokenTree,
    name: Ident,
    value: Expr,
    /// From the attribute around the macro, which may have rewritten calls inside this one.
    text: Option<String>,
    no_sync: bool,
    stream: Option<Expr>,
    /// The arguments for `format_args!`.
    message: Vec<Expr>,
}

impl Parse for Input {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let (root, _, name, _): (_, Token![,], Ident, Token![,]) =
            (input.parse()?, input.parse()?, input.parse()?, input.parse()?);
        if input.is_empty() {
            return Err(syn::Error::new(
                Span::call_site(),
                format!("`{name}!` needs a GPU call, as in `{name}!(stream.synchronize())`"),
            ));
        }
        let mut parsed = Self {
            root,
            name,
            value: ungrouped(input)?,
            text: None,
            no_sync: false,
            stream: None,
            message: Vec::new(),
        };
        if let Expr::Macro(hinted) = &parsed.value
            && syntax::is_named(&hinted.mac.path, "hinted")
        {
            let hints = |input: ParseStream<'_>| {
                let (text, _, no_sync, _): (LitStr, Token![,], LitBool, Token![,]) =
                    (input.parse()?, input.parse()?, input.parse()?, input.parse()?);
                Ok((Some(text.value()), no_sync.value, ungrouped(input)?))
            };
            (parsed.text, parsed.no_sync, parsed.value) = hints.parse2(hinted.mac.tokens.clone())?;
        }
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
        let call = syntax::call_in(&mut self.value);
        let (name, callee) = (names::name_of(call), syntax::callee_span(call));
        let (root, span) = (&self.root, generated_at(callee));
        let support = quote_spanned!(span=> #root::__private);

        let mut nominee = names::lookup(call, &name).unwrap_or_else(|| Nominee::unknown(&name));
        if is_launcher && nominee.naming != Naming::Cuda {
            nominee = Nominee::launcher();
        } else if nominee.effect == Effect::None && (is_launcher || self.stream.is_some()) {
            nominee.effect = Effect::Launch;
        }
        if self.stream.is_some() {
            nominee.stream = Stream::Unknown;
        }

        let mut site = Site::new(self.text.take().unwrap_or_else(|| text::of(call)), callee, &nominee, self.no_sync);
        let clues = Clues {
            support: &support,
            nominee: &nominee,
            no_sync: self.no_sync,
            is_certain: true,
            builders: &[],
            span: callee,
        };
        let begin = clues.begin();
        let ahead = match (clues.plant(call, &mut site.words), &self.stream) {
            (_, Some(stream)) => {
                let borrowed = quote_spanned!(generated_at(syntax::first_span(stream))=> &(#stream));
                quote_spanned!(span=> #support::explicit_stream(#begin, #borrowed))
            }
            (Ahead::Note(note), None) => note,
            (Ahead::Receiver(look), None) => {
                // Beside the call, since the receiver may belong to a block around it.
                syntax::replace(call, |call| quote_spanned!(span=> (#look, #call).1));
                quote_spanned!(span=> ())
            }
            (Ahead::Nothing, None) => quote_spanned!(span=> ()),
        };
        let reader = Ident::new(if nominee.naming == Naming::Cuda { "Named" } else { "Typed" }, span);
        let check = Ident::new(if is_launcher { "check_launcher" } else { "check" }, span);
        let reader = match nominee.effect {
            _ if is_launcher => quote_spanned!(span=> #support::Launcher::listen(#ahead)),
            Effect::None => quote_spanned!(span=> #support::#reader),
            _ => quote_spanned!(span=> #support::Watched(#support::#reader, #ahead)),
        };
        let (here, scope) = site::scope(&support, callee, &[]);
        let (site, value) = (site.tokens(&support, &scope), &self.value);
        self.conclude(&support, span, quote_spanned!(span=> #support::#check(#reader, #value, { #here #site })))
    }

    fn conclude(&self, support: &TokenStream, span: Span, checked: TokenStream) -> TokenStream {
        let message = &self.message;
        let error = match message[..] {
            [] => Ident::new("__error", span).into_token_stream(),
            _ => quote_spanned!(span=> #support::with_message(__error, ::core::format_args!(#(#message),*))),
        };
        let (success, failure) = match &*self.name.to_string() {
            "gpu_try" => (
                quote_spanned!(span=> __value),
                quote_spanned!(span=> return #support::Err(#support::From::from(#error))),
            ),
            "gpu_expect" => (quote_spanned!(span=> __value), quote_spanned!(span=> #support::give_up(#error))),
            _ if message.is_empty() => return checked,
            _ => (quote_spanned!(span=> #support::Ok(__value)), quote_spanned!(span=> #support::Err(#error))),
        };
        quote_spanned!(span=> match #checked { #support::Ok(__value) => #success, #support::Err(__error) => #failure })
    }
}
