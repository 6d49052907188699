//! Writes the table of a function's sites.
//!
//! ```text
//! enum __Here {}
//! const __SITES: &Function = &Function { file: file!(), sites: &[("cuInit(0)", line!(), column!(), 0x1234), ..], .. };
//! ```

use crate::tokens::{generated_at, Support};
use gpucheck_syntax::{CallInfo, Fact, Parameter, ResultUse, SiteFlags, LIBRARY_VARIANTS};
use proc_macro2::{Literal, Span, TokenStream};
use quote::quote_spanned;

pub struct Site<'a> {
    pub info: &'a CallInfo,
    /// The call as the user wrote it, before anything inside was rewritten.
    pub text: &'a str,
    pub callee: Span,
    pub result_use: ResultUse,
    pub is_unsafe: bool,
    pub loses_error: bool,
    /// What the slots of its record mean.
    pub parameters: &'a [Parameter],
}

impl Site<'_> {
    fn flags(&self) -> SiteFlags {
        let info = self.info;
        let library = if let [only] = info.libraries[..] { only } else { "Other" };
        let number = LIBRARY_VARIANTS.iter().position(|&variant| variant == library).expect("the tables have no other");
        let names_driver_function = info.callee.has_c_name() && library == "Driver" && self.text.contains(&info.name);
        SiteFlags::new(info.role, info.callee, info.implied_target, self.result_use, number)
            .with_fact(Fact::IsOnHip, info.is_on_hip)
            .with_fact(Fact::IsUnsafe, self.is_unsafe)
            .with_fact(Fact::NamesDriverFunction, names_driver_function)
            .with_fact(Fact::LosesError, self.loses_error)
            .with_parameters(self.parameters)
    }

    /// The site's entry in the table. `line!()` and `column!()` answer for the span that they stand at, or for the
    /// macro that the span is from.
    pub fn entry(&self) -> TokenStream {
        let text = self.text;
        let flags = Literal::u64_unsuffixed(self.flags().0);
        quote_spanned!(self.callee=> (#text, ::core::line!(), ::core::column!(), #flags))
    }
}

/// The value that describes a function. `__Here` must be declared inside that function, since the name of its type is
/// how the function's name is found. `options` is fields of `Options`.
pub fn function(support: &Support, file_of: Span, entries: &[TokenStream], options: &TokenStream) -> TokenStream {
    let file = quote_spanned!(file_of=> ::core::file!());
    let options = if options.is_empty() {
        quote_spanned!(Span::mixed_site()=> #support::NO_OPTIONS)
    } else {
        quote_spanned!(Span::mixed_site()=> &#support::Options { #options ..*#support::NO_OPTIONS })
    };
    quote_spanned! {Span::mixed_site()=>
        #support::Function {
            file: #file,
            item_inside: #support::type_name::<__Here>,
            sites: &[#(#entries),*],
            options: #options,
        }
    }
}

/// The origin of a call in a macro, which cannot see whether its function is `#[track_caller]`. The block keeps its
/// item away from the names in the user's call.
pub fn origin_of_its_own(site: &Site<'_>, support: &Support, options: &TokenStream) -> TokenStream {
    let span = generated_at(site.callee);
    let mut function = function(support, site.callee, &[site.entry()], options);
    // A plain value is made a constant without being asked, which is quicker to compile.
    if !options.is_empty() {
        function = quote_spanned!(span=> const { #function });
    }
    // The parentheses have the callee's span too, or `Location::caller()` would give the macro's line.
    let call = quote_spanned!(site.callee=> __only_site());
    let origin = quote_spanned!(span=> (&#function).#call);
    quote_spanned!(Span::mixed_site()=> { enum __Here {} #origin })
}

/// For a site in a function that may be `#[track_caller]`.
pub fn with_caller(function: &TokenStream, index: u32, callee: Span) -> TokenStream {
    let call = quote_spanned!(callee=> __with_caller(#index));
    quote_spanned!(generated_at(callee)=> #function.#call)
}
