//! A body that `return` leaves: the function's, a closure's or an async block's.

use crate::names::LIBRARIES;
use crate::syntax::{self, generated_at, has_ident};
use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, GenericArgument, Ident, Pat, PathArguments, ReturnType, Signature, Stmt, Type};

#[derive(Default)]
pub struct Frame {
    /// The declared type, if it could be a `Result` that an expression can name.
    returns: Option<Type>,
    has_holes: bool,
    is_used: bool,
    /// Those whose errors the calls in it may need to return.
    libraries: Vec<&'static str>,
    /// Where `on_error = return` stands.
    pub required: Option<Span>,
    /// The launch builders in scope that have been followed.
    pub builders: Vec<Ident>,
}

impl Frame {
    pub fn returning(declared: Option<&Type>) -> Self {
        let Some(mut returns) = declared.and_then(bare_path).cloned() else { return Self::default() };
        let mut holes = Holes(0);
        if let Some(success) = first_type_argument(&mut returns) {
            holes.visit_type_mut(success);
        }
        let in_success = holes.0;
        // An error type that is still to be inferred would be drawn to whichever is asked about first.
        let mut all = Holes(0);
        all.visit_type_mut(&mut returns.clone());
        Self { returns: (all.0 == in_success).then_some(returns), has_holes: in_success > 0, ..Self::default() }
    }

    /// The variable that holds the way out, for a call that may belong to these libraries.
    pub fn exit(&mut self, libraries: &[&'static str], span: Span) -> Option<Ident> {
        self.returns.as_ref()?;
        self.is_used = true;
        self.libraries.extend(libraries);
        Some(Ident::new("__exit", span))
    }

    /// Declares that variable at the top of the block.
    pub fn declare_in(&self, block: &mut Block, support: &TokenStream) {
        if !self.is_used && self.required.is_none() {
            return;
        }
        let span = Span::mixed_site();
        let returns = self
            .returns
            .as_ref()
            .map_or_else(|| quote_spanned!(span=> ()), |returns| quietly(returns.to_token_stream()));
        let steps = LIBRARIES
            .iter()
            .filter(|library| self.libraries.contains(library))
            .map(|library| Ident::new(library, span));
        let mut declaration =
            quote_spanned!(span=> let __exit = #support::Exit::<#returns>::NEW #(.#steps())*.whole(););
        if self.has_holes {
            declaration.extend(quote_spanned!(span=> if false { return __exit.tie(); }));
        }
        declaration.extend(self.required.map(|option| quote_spanned!(generated_at(option)=> __exit.required();)));
        // An item in the block could shadow a name in the type. The braces are the user's own, since
        // their edition decides when the tail's temporaries are dropped.
        if block.stmts.len() > 1 && block.stmts.iter().any(|statement| matches!(statement, Stmt::Item(_))) {
            let inner = Block { brace_token: block.brace_token, stmts: std::mem::take(&mut block.stmts) };
            block
                .stmts
                .push(Stmt::Expr(Expr::Block(syn::ExprBlock { attrs: Vec::new(), label: None, block: inner }), None));
        }
        prepend(block, declaration);
    }
}

pub fn prepend(block: &mut Block, statements: TokenStream) {
    block.stmts.insert(0, Stmt::Item(syn::Item::Verbatim(statements)));
}

pub fn declared(output: &ReturnType) -> Option<&Type> {
    match output {
        ReturnType::Type(_, declared) => Some(declared),
        ReturnType::Default => None,
    }
}

fn bare_path(ty: &Type) -> Option<&Type> {
    match ty {
        Type::Group(inner) => bare_path(&inner.elem),
        Type::Paren(inner) => bare_path(&inner.elem),
        Type::Path(_) | Type::Macro(_) => Some(ty),
        _ => None,
    }
}

fn first_type_argument(ty: &mut Type) -> Option<&mut Type> {
    let Type::Path(path) = ty else { return None };
    let PathArguments::AngleBracketed(generics) = &mut path.path.segments.last_mut()?.arguments else { return None };
    generics.args.iter_mut().find_map(|argument| if let GenericArgument::Type(ty) = argument { Some(ty) } else { None })
}

/// Turns each `impl Trait` into `_`, and counts the `_`s.
struct Holes(usize);

impl VisitMut for Holes {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        if matches!(ty, Type::ImplTrait(_) | Type::Infer(_)) {
            *ty = syn::parse_quote!(_);
            self.0 += 1;
        }
        visit_mut::visit_type_mut(self, ty);
    }
}

/// Marks a copy of the user's tokens as macro output, so that no lint fires on them twice.
fn quietly(tokens: TokenStream) -> TokenStream {
    let respan = |mut token: TokenTree| {
        if let TokenTree::Group(group) = &token {
            token = Group::new(group.delimiter(), quietly(group.stream())).into();
        }
        // `$crate` means nothing without its own span.
        if !matches!(&token, TokenTree::Ident(ident) if ident == "$crate") {
            token.set_span(Span::call_site().located_at(token.span()));
        }
        token
    };
    tokens.into_iter().map(respan).collect()
}

/// The type that the function's real body gives, wherever that body has been moved.
pub fn output_of(signature: &Signature) -> Option<Type> {
    struct FutureOutput(Option<Type>);
    impl VisitMut for FutureOutput {
        fn visit_assoc_type_mut(&mut self, binding: &mut syn::AssocType) {
            self.0 = self.0.take().or_else(|| (binding.ident == "Output").then(|| binding.ty.clone()));
        }
    }

    let mut declared = declared(&signature.output)?.clone();
    let is_future = match bare_path(&declared) {
        Some(Type::Path(boxed)) => syntax::is_named(&boxed.path, "Pin"),
        _ => matches!(declared, Type::ImplTrait(_)),
    };
    if !is_future || signature.asyncness.is_some() {
        return Some(declared);
    }
    let mut output = FutureOutput(None);
    output.visit_type_mut(&mut declared);
    output.0
}

/// The async block that `tokio::main`, `async_trait` or the author has made of a function's body.
pub fn moved_body<'a>(signature: &Signature, block: &'a Block) -> Option<&'a syn::ExprAsync> {
    let returns_future =
        declared(&signature.output).is_some_and(|declared| has_ident(declared.to_token_stream(), "Output"));
    match (block.stmts.first()?, block.stmts.last()?) {
        _ if signature.asyncness.is_some() => None,
        (_, Stmt::Expr(Expr::Async(body), None)) if returns_future => Some(body),
        (_, Stmt::Expr(Expr::Call(pin), None))
            if returns_future && matches!(&*pin.func, Expr::Path(name) if syntax::is_named(&name.path, "pin")) =>
        {
            if let Some(Expr::Async(body)) = pin.args.first() {
                Some(body)
            } else {
                None
            }
        }
        (Stmt::Local(first), Stmt::Expr(last, _)) if binds(&first.pat, "body") && blocks_on_body(last) => {
            if let Expr::Async(body) = &*first.init.as_ref()?.expr {
                Some(body)
            } else {
                None
            }
        }
        _ => None,
    }
}

fn blocks_on_body(expr: &Expr) -> bool {
    match expr {
        Expr::Block(inner) => matches!(inner.block.stmts.last(), Some(Stmt::Expr(last, _)) if blocks_on_body(last)),
        Expr::Return(exit) => matches!(exit.expr.as_deref(), Some(Expr::MethodCall(call)) if call.method == "block_on"),
        _ => false,
    }
}

fn binds(pattern: &Pat, name: &str) -> bool {
    match pattern {
        Pat::Type(typed) => binds(&typed.pat, name),
        Pat::Ident(binding) => binding.ident == name,
        _ => false,
    }
}

/// Whether this is the function's body after `tracing::instrument` or `async_trait`, each of which
/// starts it with a variable of the function's type.
pub fn has_body_marker(block: &Block) -> bool {
    block.stmts.iter().any(|statement| match statement {
        Stmt::Local(local) => binds(&local.pat, "__tracing_attr_fake_return") || binds(&local.pat, "__ret"),
        Stmt::Expr(Expr::Block(inner), _) => has_body_marker(&inner.block),
        Stmt::Expr(Expr::If(edge), _) => matches!(&*edge.cond, Expr::Lit(_)) && has_body_marker(&edge.then_branch),
        _ => false,
    })
}
