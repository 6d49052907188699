//! Walks a function's body, carrying down what becomes of each expression's value.

use super::frame::{self, Frame};
use super::options::{OnError, Options};
use super::position::{Fate, Position};
use super::{items, known_macros};
use crate::syntax::{self, generated_at};
use crate::{builder, names, site};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Item, Lifetime, Local, Pat, Safety, Signature, Stmt, Type};

pub struct Body<'a> {
    pub options: &'a Options,
    pub on_error: OnError,
    /// The local name of `gpucheck::__private`.
    pub support: TokenStream,
    pub frame: Frame,
    pub is_unsafe: bool,
    /// How many things have been rewritten that need the function's prelude.
    pub changes: usize,
    has_changed_items: bool,
    /// What the function's real body gives, and the async block that it has been moved into.
    output: Option<Type>,
    moved_body: Option<*const syn::ExprAsync>,
    required: Option<Span>,
    /// The loops and labelled blocks that a `break` can give a value to.
    breakable: Vec<(Option<Lifetime>, bool, Position)>,
}

pub const SUPPORT: &str = "__gpucheck";

/// Says whether anything changed.
pub fn rewrite(signature: &Signature, block: &mut Block, options: &Options, is_drop: bool) -> bool {
    // A second attribute, under another name or behind `cfg_attr`, must not check everything twice.
    if matches!(block.stmts.first(), Some(Stmt::Item(Item::Use(first))) if syntax::has_ident(first.to_token_stream(), SUPPORT))
    {
        return false;
    }
    let on_error = if is_drop && options.own_on_error.is_none() {
        OnError::Report
    } else {
        options.on_error.unwrap_or(OnError::Return)
    };
    let moved_body = frame::moved_body(signature, block).map(std::ptr::from_ref);
    let required = options.own_on_error.filter(|_| on_error == OnError::Return);
    let mut body = Body {
        options,
        on_error,
        support: syn::Ident::new(SUPPORT, Span::mixed_site()).into_token_stream(),
        frame: Frame::returning(frame::declared(&signature.output)),
        is_unsafe: matches!(signature.safety, Safety::Unsafe(_)),
        changes: usize::from(required.is_some() || !options.allow.is_empty()),
        has_changed_items: false,
        output: frame::output_of(signature),
        moved_body,
        required,
        breakable: Vec::new(),
    };
    body.frame.required = required.filter(|_| moved_body.is_none());
    body.block(block, Position::HANDLED);
    if body.changes > 0 {
        body.frame.declare_in(block, &body.support);
        frame::prepend(block, body.prelude());
    }
    body.changes > 0 || body.has_changed_items
}

impl Body<'_> {
    fn prelude(&self) -> TokenStream {
        let (support, span) = (&self.support, Span::mixed_site());
        let root = self.options.root();
        let allowed = self.options.allow.iter().map(|status| match (status.get_ident(), syntax::last_name(status)) {
            (Some(name), _) => quote_spanned!(generated_at(name.span())=> #support::statuses::#name),
            // A variant of the user's own enum, known by its name.
            (None, name) => quote_spanned!(span=> (#status, ::core::stringify!(#name)).1),
        });
        let (here, scope) = site::scope(support, Span::call_site(), &allowed.collect::<Vec<_>>());
        quote_spanned! {span=>
            use #root::__private::{self as #support, fallbacks::*};
            #here
            const __SCOPE: #support::Scope = #scope;
        }
    }

    fn block(&mut self, block: &mut Block, position: Position) {
        let builders_outside = self.frame.builders.clone();
        let mut companions = Vec::new();
        for index in 0..block.stmts.len() {
            let [statement, later @ ..] = &mut block.stmts[index..] else { break };
            match statement {
                Stmt::Expr(expr, Some(_)) => self.expression(expr, Position::of(Fate::Dropped)),
                Stmt::Expr(expr, None) if later.is_empty() && !syntax::is_conditional(expr) => {
                    self.expression(expr, position)
                }
                // Of several tails under `#[cfg]`, any may be the one that is left.
                Stmt::Expr(expr, None)
                    if later
                        .iter()
                        .all(|next| matches!(next, Stmt::Expr(next, None) if syntax::is_conditional(next))) =>
                {
                    self.expression(expr, position.in_branch());
                }
                Stmt::Expr(expr, None) => self.visit_expr_mut(expr),
                Stmt::Local(local) => {
                    companions.extend(self.local(local, later).map(|companion| (index + 1, companion)))
                }
                Stmt::Item(item) => self.has_changed_items |= items::rewrite(item, &self.options.inherited()),
                Stmt::Macro(statement) => self.visit_macro_mut(&mut statement.mac),
            }
        }
        // Only now, since `moved_body` knows its block by address.
        for (index, companion) in companions.into_iter().rev() {
            block.stmts.insert(index, Stmt::Item(Item::Verbatim(companion)));
        }
        self.frame.builders = builders_outside;
    }

    /// Gives a statement to put after it, if it makes a launch builder.
    fn local(&mut self, local: &mut Local, later: &[Stmt]) -> Option<TokenStream> {
        let variable = builder::variable_of(local).cloned();
        self.frame.builders.retain(|builder| Some(builder) != variable.as_ref());
        let init = local.init.as_mut()?;
        self.expression(
            &mut init.expr,
            Position::of(if is_wildcard(&local.pat) { Fate::Discarded } else { Fate::Handled }),
        );
        init.diverge.iter_mut().for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
        let companion = builder::follow(local, later, &self.support)?;
        self.frame.builders.extend(variable);
        self.changes += 1;
        Some(companion)
    }

    /// For an expression that its parent starts with. If that is rewritten, parentheses at the user's
    /// span keep the parent the user's, for lints and for `#[track_caller]`.
    pub fn operand(&mut self, expr: &mut Expr, position: Position) {
        let start = matches!(expr, Expr::Call(_) | Expr::MethodCall(_)).then(|| syntax::first_span(expr));
        self.expression(expr, position);
        if let (Some(start), Expr::Verbatim(_)) = (start, &expr) {
            syntax::replace(expr, |rewritten| quote_spanned!(start=> (#rewritten)));
        }
    }

    pub fn expression(&mut self, expr: &mut Expr, position: Position) {
        match expr {
            Expr::Call(_) | Expr::MethodCall(_) => self.call(expr, position),
            Expr::Paren(inner) => self.expression(&mut inner.expr, position),
            Expr::Cast(inner) if position.fate.is_ignored() => self.expression(&mut inner.expr, position),
            Expr::Try(inner) => self.operand(&mut inner.expr, Position::TRIED),
            Expr::Unsafe(inner) => {
                let outside = std::mem::replace(&mut self.is_unsafe, true);
                self.block(&mut inner.block, position);
                self.is_unsafe = outside;
            }
            Expr::Block(inner) if inner.label.is_none() => self.block(&mut inner.block, position),
            Expr::Block(inner) => self.breakable(inner.label.as_ref(), false, position, |body| {
                body.block(&mut inner.block, position.in_branch())
            }),
            Expr::Loop(inner) => {
                self.breakable(inner.label.as_ref(), true, position, |body| body.visit_block_mut(&mut inner.body))
            }
            Expr::Break(syn::ExprBreak { label, expr: Some(value), .. }) => {
                let is_target = |(name, is_loop, _): &&(Option<Lifetime>, bool, Position)| match (&*label, name) {
                    (Some(label), Some(name)) => label.ident == name.ident,
                    (label, _) => label.is_none() && *is_loop,
                };
                let target = self.breakable.iter().rfind(is_target).map_or(Position::HANDLED, |target| target.2);
                self.expression(value, target);
            }
            Expr::If(branch) => {
                self.visit_expr_mut(&mut branch.cond);
                self.block(&mut branch.then_branch, position.in_branch());
                branch
                    .else_branch
                    .iter_mut()
                    .for_each(|(_, otherwise)| self.expression(otherwise, position.in_branch()));
            }
            Expr::Match(choice) => {
                self.visit_expr_mut(&mut choice.expr);
                for arm in &mut choice.arms {
                    self.visit_pat_mut(&mut arm.pat);
                    self.expression(&mut arm.body, position.in_branch());
                }
            }
            Expr::Tuple(tuple) if position.fate.is_ignored() => {
                tuple.elems.iter_mut().for_each(|element| self.expression(element, position))
            }
            Expr::Assign(assignment) if matches!(*assignment.left, Expr::Infer(_)) => {
                self.expression(&mut assignment.right, Position::of(Fate::Discarded))
            }
            Expr::Closure(closure) => match (&mut *closure.body, frame::declared(&closure.output)) {
                (Expr::Block(inner), Some(declared)) => {
                    self.in_frame(Frame::returning(Some(declared)), &mut inner.block)
                }
                (Expr::Block(inner), None) if frame::has_body_marker(&inner.block) => {
                    self.in_frame(Frame::returning(self.output.as_ref()), &mut inner.block)
                }
                (inner, _) => {
                    let outside = std::mem::take(&mut self.frame);
                    self.visit_expr_mut(inner);
                    self.frame = outside;
                }
            },
            Expr::Async(inner) => {
                let is_moved_body = self.moved_body == Some(std::ptr::from_ref(inner));
                let mut frame = Frame::returning(
                    self.output.as_ref().filter(|_| is_moved_body || frame::has_body_marker(&inner.block)),
                );
                frame.required = self.required.filter(|_| is_moved_body);
                self.in_frame(frame, &mut inner.block);
            }
            // Const contexts, and the unstable `try` block, where `?` does not leave the function.
            Expr::Const(_) | Expr::TryBlock(_) => {}
            Expr::Repeat(array) => self.visit_expr_mut(&mut array.expr),
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    /// Visits what is inside a call, and not the call itself.
    pub fn inside(&mut self, call: &mut Expr, position: Position) {
        match call {
            Expr::Call(call) => {
                let is_drop = call.args.len() == 1
                    && matches!(&*call.func, Expr::Path(name) if syntax::is_named(&name.path, "drop"));
                self.visit_expr_mut(&mut call.func);
                for argument in &mut call.args {
                    self.expression(argument, if is_drop { Position::of(Fate::Discarded) } else { Position::HANDLED });
                }
                if self.options.no_sync
                    && names::is_launching_helper(&call.func)
                    && let Some(last) = call.args.last_mut()
                {
                    let support = &self.support;
                    syntax::replace(
                        last,
                        |last| quote_spanned!(Span::mixed_site()=> #support::no_sync_argument(#last)),
                    );
                    self.changes += 1;
                }
            }
            Expr::MethodCall(call) => {
                let position = if position.fate == Fate::Checked && syntax::is_result_call(call) {
                    position
                } else {
                    position.of_receiver(call)
                };
                self.operand(&mut call.receiver, position);
                call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
            }
            _ => {}
        }
    }

    fn breakable(
        &mut self,
        label: Option<&syn::Label>,
        is_loop: bool,
        position: Position,
        visit: impl FnOnce(&mut Self),
    ) {
        self.breakable.push((label.map(|label| label.name.clone()), is_loop, position.in_branch()));
        visit(self);
        self.breakable.pop();
    }

    fn in_frame(&mut self, frame: Frame, block: &mut Block) {
        let outside = std::mem::replace(&mut self.frame, frame);
        self.block(block, Position::HANDLED);
        std::mem::replace(&mut self.frame, outside).declare_in(block, &self.support);
    }
}

fn is_wildcard(pattern: &Pat) -> bool {
    match pattern {
        Pat::Type(typed) => is_wildcard(&typed.pat),
        other => matches!(other, Pat::Wild(_)),
    }
}

impl VisitMut for Body<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        self.expression(expr, Position::HANDLED);
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.block(block, Position::HANDLED);
    }

    fn visit_macro_mut(&mut self, invocation: &mut syn::Macro) {
        known_macros::rewrite(self, invocation);
    }

    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        if let Pat::Guard(guarded) = pattern {
            self.visit_expr_mut(&mut guarded.guard);
        }
    }

    // Any expression in these is a constant.
    fn visit_type_mut(&mut self, _: &mut Type) {}
    fn visit_path_mut(&mut self, _: &mut syn::Path) {}
    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}
}
