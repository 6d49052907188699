//! `gpu_kernel!`
//!
//! ```text
//! gpu_kernel!(f<<<g, b>>>(x))   gpu_kernel(site, &f, Configuration::new(g, b, 0, &NullStream), [Passed::new(&x, "x")])
//! ```

use crate::site::{self, Site};
use crate::tokens::{generated_at, Support};
use gpucheck_syntax::fragments::Ungroup;
use gpucheck_syntax::{expr, shortened, text, CallInfo, Parameter, ResultUse};
use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::{quote_spanned, ToTokens};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::visit_mut::VisitMut;
use syn::{Expr, Token};

const FORM: &str = "`gpu_kernel!` takes `kernel<<<grid, block>>>(arguments)`, with shared bytes and a stream after `block` if you like";
const NOT_A_HANDLE: &str = "before `<<<` stands a loaded kernel: for a template, load the instance by its mangled name";

pub fn expand(input: TokenStream) -> TokenStream {
    if let Err(error) = gpucheck_syntax::depth::check(input.clone()) {
        return error.into_compile_error();
    }
    let tokens: Vec<_> = input.into_iter().collect();
    let [root, _comma, launch @ ..] = &tokens[..] else { unreachable!("the shell passes `$crate`") };
    Launch::parse(launch).map_or_else(syn::Error::into_compile_error, |launch| launch.expand(root))
}

struct Launch {
    kernel: Expr,
    /// The grid and the block, and perhaps the shared bytes and the stream.
    configuration: Vec<Expr>,
    arguments: Vec<Expr>,
}

fn are_all(tokens: &[TokenTree], sign: char) -> bool {
    tokens.iter().all(|token| matches!(token, TokenTree::Punct(punct) if punct.as_char() == sign))
}

fn list(tokens: TokenStream) -> syn::Result<Vec<Expr>> {
    let mut list = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(tokens)?;
    for expr in &mut list {
        Ungroup.visit_expr_mut(expr);
    }
    Ok(list.into_iter().collect())
}

fn texts(list: &[Expr]) -> String {
    list.iter().map(text::of).collect::<Vec<_>>().join(", ")
}

/// C++ writes `0` or `nullptr`, and neither has a stream's type here.
fn is_null(stream: &Expr) -> bool {
    match stream {
        Expr::Call(call) => call.args.is_empty() && expr::callee_name(stream).is_some_and(|name| name == "null_mut"),
        _ => stream.to_token_stream().to_string() == "0",
    }
}

impl Launch {
    fn parse(tokens: &[TokenTree]) -> syn::Result<Self> {
        let misuse = || syn::Error::new(Span::call_site(), FORM);
        let not_a_handle = || syn::Error::new(Span::call_site(), NOT_A_HANDLE);
        let Some((TokenTree::Group(arguments), head)) = tokens.split_last() else { return Err(misuse()) };
        let opening = head.windows(3).position(|three| are_all(three, '<')).ok_or_else(misuse)?;
        let (inside, closing) = head[opening + 3..].split_last_chunk::<3>().ok_or_else(misuse)?;
        let mut kernel = list(head[..opening].iter().cloned().collect()).map_err(|_| not_a_handle())?;
        let configuration = list(inside.iter().cloned().collect())?;
        let is_well_formed = are_all(closing, '>') && arguments.delimiter() == Delimiter::Parenthesis;
        if !is_well_formed || kernel.len() != 1 || !(2..=4).contains(&configuration.len()) {
            return Err(misuse());
        }
        Ok(Self { kernel: kernel.remove(0), configuration, arguments: list(arguments.stream())? })
    }

    fn expand(&self, root: &TokenTree) -> TokenStream {
        let Self { kernel, configuration, arguments } = self;
        // The macro's own line, also where the kernel's name comes from another macro's caller.
        let callee = Span::call_site();
        let span = generated_at(callee);
        let support = Support::of_crate(root.clone(), span);

        let text = format!("{}<<<{}>>>({})", text::of(kernel), texts(configuration), texts(arguments));
        let info = &CallInfo::kernel_launch();
        let text = &*shortened(&text, text::MOST_CHARACTERS);
        let site = Site {
            loses_error: false,
            info,
            text,
            callee,
            result_use: ResultUse::Handled,
            is_unsafe: true,
            parameters: &[Parameter::Shape],
        };
        let origin = site::origin_of_its_own(&site, &support, &TokenStream::new());

        let borrowed = |operand: &Expr| quote_spanned!(generated_at(expr::first_span(operand))=> &(#operand));
        let kernel = borrowed(kernel);
        let grid = &configuration[0];
        let block = &configuration[1];
        let shared_bytes = configuration.get(2).map_or_else(|| quote_spanned!(span=> 0), ToTokens::to_token_stream);
        let stream = configuration.get(3).filter(|stream| !is_null(stream));
        let stream = stream.map_or_else(|| quote_spanned!(span=> &#support::NullStream), borrowed);
        let arguments = arguments.iter().map(|argument| {
            // An argument is taken by value, as in C++, so that a `static mut` or a packed field will do. It keeps the
            // user's span, where an error belongs.
            let value = quote_spanned!(expr::first_span(argument)=> &(#argument,).0);
            let text = text::of(argument);
            quote_spanned!(span=> #support::Passed::new(#value, #text))
        });
        quote_spanned! {span=>
            #support::gpu_kernel(
                (#origin, #support::NoSync::take()),
                #kernel,
                #support::Configuration::new(#grid, #block, #shared_bytes, #stream),
                [#(#arguments),*],
            )
        }
    }
}
