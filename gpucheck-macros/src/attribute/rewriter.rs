//! What the attribute writes for each thing that the walk finds.

use super::{body, call, nested};
use crate::tokens::{self, generated_at, root_of, Support, SUPPORT};
use crate::{builder, record, site, statuses};
use gpucheck_syntax::walk::{Body, FoundCall, Surroundings, Visitor};
use gpucheck_syntax::{expr, OnError, Options};
use proc_macro2::{Ident, Span};
use quote::{quote_spanned, ToTokens};
use syn::ext::IdentExt;
use syn::{Attribute, Block, Expr, ExprLet, Item, Stmt};

#[derive(Default)]
pub struct Rewriter {
    pub has_changed: bool,
    /// The functions that the walk is in.
    functions: Vec<call::Function>,
}

impl Visitor for Rewriter {
    fn call(&mut self, value: &mut Expr, found: FoundCall) {
        call::rewrite(value, &found, self.functions.last_mut().expect("a call is in a function"));
    }

    fn tried_result(&mut self, value: &mut Expr, call: Span) {
        call::hand_report_to_question_mark(value, call);
    }

    fn launch_builder(&mut self, variable: &Ident, capacity: usize) -> Option<Stmt> {
        let list = builder::list_beside(variable);
        Some(tokens::statements(builder::declare_list(&list, capacity, &Support::imported(list.span()))))
    }

    fn kernel_argument(&mut self, variable: &Ident, argument: &mut Expr, text: &str) {
        let list = builder::list_beside(variable);
        builder::note_argument(argument, text, &list, &Support::imported(list.span()));
    }

    /// ```text
    /// gpu_try!(call)   gpu_try!(hinted!("call", no_sync, is_unsafe, [builder], [bindings], call))
    /// ```
    fn explicit_check(&mut self, value: &mut Expr, surroundings: &Surroundings) {
        let Surroundings { text, no_sync, bindings, is_unsafe, builder } = surroundings;
        let span = Span::mixed_site();
        let support = Support::imported(span);
        let builder = builder.as_ref().map(builder::list_beside);
        tokens::replace(
            value,
            |value| quote_spanned!(span=> #support::hinted!(#text, #no_sync, #is_unsafe, [#builder], [#bindings], #value)),
        );
    }

    /// ```text
    /// mem::fill(s, b, v)   NoSync::end(mem::fill(s, b, NoSync::begin(v)))
    /// ```
    fn helper_without_sync(&mut self, call: &mut Expr) {
        let callee = expr::callee_span(call);
        let span = Span::mixed_site();
        let Expr::Call(syn::ExprCall { attrs, args, .. }) = call else { return };
        let attributes = std::mem::take(attrs);
        let support = Support::imported(span);
        if let Some(last) = args.last_mut() {
            tokens::replace(last, |last| quote_spanned!(span=> #support::NoSync::begin(#last)));
        }
        // The wrapper has the user's span, where the warning about an unused `Result` belongs.
        let support = Support::imported(callee);
        tokens::replace(call, |call| quote_spanned!(callee=> #(#attributes)* #support::NoSync::end(#call)));
    }

    /// The macro may be the user's own, so its tokens stay as they are.
    fn kernel_without_sync(&mut self, launch: &mut Expr) {
        let span = Span::mixed_site();
        let support = Support::imported(Span::mixed_site());
        tokens::replace(
            launch,
            |launch| quote_spanned!(span=> #support::NoSync::end((#support::NoSync::begin(()), #launch).1)),
        );
    }

    /// rustc judges a let chain by the edition of each `let`'s last token, which must be the user's.
    ///
    /// ```text
    /// if let Ok(x) = (checked) && b   if let Ok(x) = identity((checked)) && b
    /// ```
    fn let_condition(&mut self, condition: &mut ExprLet) {
        let span = condition.let_token.span;
        let mut last = &mut *condition.expr;
        while let Expr::Unary(syn::ExprUnary { expr, .. })
        | Expr::Reference(syn::ExprReference { expr, .. })
        | Expr::Binary(syn::ExprBinary { right: expr, .. }) = last
        {
            last = expr;
        }
        if let Expr::Verbatim(_) = last {
            let support = Support::imported(span);
            tokens::replace(last, |last| quote_spanned!(span=> #support::identity(#last)));
        }
    }

    /// ```text
    /// let _ = f();   let _ = discarded(f(), 0, __SITES);
    /// ```
    fn discarded(&mut self, value: &mut Expr, start: Option<Span>) {
        // The wrapper has the user's span, so that lints and `#[track_caller]` still see a parent that starts here as
        // the user's.
        let span = start.unwrap_or_else(Span::mixed_site);
        let support = Support::imported(span);
        let rest = quote_spanned!(Span::mixed_site()=> , 0, __SITES);
        tokens::replace(value, |value| quote_spanned!(span=> #support::discarded(#value #rest)));
    }

    fn body(&mut self, block: &mut Block, body: &Body) {
        body::declare_in(block, body);
    }

    fn destructor(&mut self, block: &mut Block) {
        let span = Span::mixed_site();
        let support = Support::imported(Span::mixed_site());
        tokens::prepend(block, quote_spanned!(span=> let __destructor = #support::InDestructor::enter();));
    }

    fn enter_function(&mut self) {
        self.functions.push(call::Function::default());
    }

    fn leave_function(&mut self) {
        self.functions.pop();
    }

    fn function(&mut self, block: &mut Block, options: &Options, on_error: OnError) {
        let span = Span::mixed_site();
        let support = Support::imported(span);
        let root = root_of(options);
        let meant = |name: &Ident| Ident::new(&options.bindings.translate(&name.unraw().to_string()), name.span());
        let allowed =
            options.allow.iter().map(|status| match (status.get_ident(), expr::last_name(status).map(meant)) {
                (Some(own), name) => quote_spanned!(generated_at(own.span())=> #support::statuses::#name),
                // A variant of the user's own enum, known by its name.
                (None, name) => quote_spanned!(span=> (#status, ::core::stringify!(#name)).1),
            });
        let allowed = (!options.allow.is_empty()).then(|| quote_spanned!(span=> allowed: &[#(#allowed),*],));
        let reports = (on_error == OnError::Report).then(|| quote_spanned!(span=> reports_and_goes_on: true,));
        let no_sync = options.no_sync.then(|| quote_spanned!(span=> no_sync: true,));
        let statuses = statuses::field(&options.bindings, &support);
        let more = quote_spanned!(span=> #allowed #statuses #reports #no_sync);
        let calls = self.functions.last().expect("the walk is in a function");
        let function = site::function(&support, Span::call_site(), &calls.entries, &more);
        let room = calls.needs_room.then(|| record::declare_room(&support, span));
        let items = quote_spanned! {span=>
            use #root::__private::{self as #support, fallbacks::*};
            enum __Here {}
            const __SITES: &#support::Function = &#function;
            #room
        };
        tokens::prepend(block, items);
        self.has_changed = true;
    }

    /// A second attribute, under another name or behind `cfg_attr`, must not check everything twice.
    fn skips_function(&mut self, block: &Block) -> bool {
        matches!(block.stmts.first(), Some(Stmt::Item(Item::Use(first))) if expr::has_ident(first.to_token_stream(), SUPPORT))
    }

    fn skips_annotated_item(&mut self, attributes: &mut Vec<Attribute>, outer: &Options) -> bool {
        nested::hand_on(attributes, outer);
        self.has_changed = true;
        true
    }
}
