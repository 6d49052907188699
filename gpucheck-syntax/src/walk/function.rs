//! Walks a function's statements and expressions, carrying down what becomes of each value.

use super::body::{self, Body};
use super::position::Position;
use super::{Visitor, discard, items, known_macros};
use crate::{OnError, Options, ResultUse, builder, expr};
use proc_macro2::Span;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Ident, Lifetime, Local, Pat, Signature, Stmt, Type};

pub(super) struct Walk<'a> {
    pub visitor: &'a mut dyn Visitor,
    pub options: &'a Options,
    pub on_error: OnError,
    /// The innermost one that a `return` would leave.
    pub body: Body,
    /// The launch builders of that body that are in scope.
    pub builders: Vec<Ident>,
    pub is_unsafe: bool,
    pub may_track_caller: bool,
    /// In a constant, where only the closures can call the GPU.
    pub is_const: bool,
    /// In a macro that may be the user's own, and may print its arguments.
    pub is_in_doubtful_macro: bool,
    /// How many things the visitor has been told of in this function.
    pub findings: usize,
    /// A converted call has been found, and the end of its conversion has not.
    pub is_in_conversion: bool,
    /// What the function's real body gives, and the async block that it has been moved into.
    output: Option<Type>,
    moved_body: Option<*const syn::ExprAsync>,
    must_return: Option<Span>,
    function_block: Span,
    break_targets: Vec<BreakTarget>,
}

/// A loop or a labelled block that a `break` can give a value to.
struct BreakTarget {
    label: Option<Lifetime>,
    is_loop: bool,
    position: Position,
}

/// What a function's surroundings say about it.
#[derive(Clone, Copy)]
pub(super) struct FunctionKind {
    pub is_drop: bool,
    pub may_track_caller: bool,
}

pub(super) fn walk(
    signature: &Signature,
    block: &mut Block,
    kind: FunctionKind,
    options: &Options,
    visitor: &mut dyn Visitor,
) {
    let FunctionKind { is_drop, may_track_caller } = kind;
    let on_error = match (is_drop, options.own_on_error) {
        (true, None) => OnError::Report,
        _ => options.on_error.unwrap_or(OnError::Return),
    };
    let moved_body = body::moved_body(signature, block).map(std::ptr::from_ref);
    let must_return = options.own_on_error.filter(|_| on_error == OnError::Return);
    let mut walk = Walk {
        is_unsafe: matches!(signature.safety, syn::Safety::Unsafe(_)),
        may_track_caller,
        is_const: signature.constness.is_some(),
        output: body::output_of(signature),
        moved_body,
        must_return,
        function_block: block.brace_token.span.join(),
        ..Walk::new(visitor, options, on_error)
    };
    let body = Body::returning(body::declared(&signature.output), must_return.filter(|_| moved_body.is_none()));
    walk.body_block(body, block, Position::HANDLED);
    if is_drop && on_error == OnError::Report && !block.stmts.is_empty() {
        walk.findings += 1;
        walk.visitor.destructor(block);
    }
    let has_names_to_check = !options.allow.is_empty() || !options.bindings.statuses.is_empty();
    if walk.findings > 0 || must_return.is_some() || has_names_to_check {
        walk.visitor.function(block, options, on_error);
    }
}

/// For the value of a `static` or a `const`. It is put in a block if the visitor is told of anything.
pub(super) fn walk_constant(value: &mut Expr, options: &Options, visitor: &mut dyn Visitor) {
    let on_error = options.on_error.unwrap_or(OnError::Return);
    let mut walk = Walk { is_const: true, ..Walk::new(visitor, options, on_error) };
    walk.visit_expr_mut(value);
    if walk.findings > 0 {
        let tail = Stmt::Expr(std::mem::replace(value, Expr::PLACEHOLDER), None);
        let mut block = Block { brace_token: syn::token::Brace::default(), stmts: vec![tail] };
        walk.visitor.function(&mut block, options, on_error);
        *value = Expr::Block(syn::ExprBlock { attrs: Vec::new(), label: None, block });
    }
}

impl<'a> Walk<'a> {
    fn new(visitor: &'a mut dyn Visitor, options: &'a Options, on_error: OnError) -> Self {
        Self {
            visitor,
            options,
            on_error,
            body: Body::default(),
            builders: Vec::new(),
            is_unsafe: false,
            may_track_caller: false,
            is_const: false,
            is_in_doubtful_macro: false,
            findings: 0,
            is_in_conversion: false,
            output: None,
            moved_body: None,
            must_return: None,
            function_block: Span::call_site(),
            break_targets: Vec::new(),
        }
    }

    fn block(&mut self, block: &mut Block, position: Position) {
        let builders_outside = self.builders.clone();
        let mut insertions = Vec::new();
        for index in 0..block.stmts.len() {
            let [statement, later @ ..] = &mut block.stmts[index..] else { break };
            let is_conditional_tail =
                |next: &Stmt| matches!(next, Stmt::Expr(next, None) if expr::is_conditional(next));
            let is_followed = position.is_sure_to_return || later.iter().any(always_runs);
            match statement {
                Stmt::Expr(expr, Some(_)) => self.expression(expr, Position::DROPPED.followed_if(is_followed)),
                Stmt::Expr(expr, None) if later.is_empty() && !expr::is_conditional(expr) => {
                    self.expression(expr, position);
                }
                // Of several tails under `#[cfg]`, any may be the one that is left.
                Stmt::Expr(expr, None) if later.iter().all(is_conditional_tail) => {
                    self.expression(expr, position.in_branch());
                }
                Stmt::Expr(expr, None) => self.expression(expr, Position::HANDLED.followed_if(is_followed)),
                Stmt::Local(local) => insertions.extend(self.local(local, later).map(|before| (index, before))),
                Stmt::Item(item) => items::walk(item, &self.options.inherited(), self.visitor),
                Stmt::Macro(statement) => self.visit_macro_mut(&mut statement.mac),
            }
        }
        // Only now, since `moved_body` knows its block by address.
        for (index, statement) in insertions.into_iter().rev() {
            block.stmts.insert(index, statement);
        }
        self.builders = builders_outside;
    }

    /// Gives the visitor's statement to put before it.
    fn local(&mut self, local: &mut Local, later: &[Stmt]) -> Option<Stmt> {
        let variable = builder::variable_of(local).cloned();
        if !builder::is_rebound_to_itself(local) {
            self.builders.retain(|builder| Some(builder) != variable.as_ref());
        }
        let init = local.init.as_mut()?;
        let position = Position::bound_to(&local.pat, &init.expr);
        self.expression(&mut init.expr, position);
        init.diverge.iter_mut().for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));

        let is_builder = !self.is_const && local.attrs.is_empty() && builder::is_making(&init.expr);
        let variable = variable.filter(|variable| is_builder && builder::stays_the_same(variable, later))?;
        self.findings += 1;
        self.builders.push(variable.clone());
        self.visitor.launch_builder(&variable, &mut init.expr)
    }

    /// For an expression that its parent starts with.
    pub fn first_operand(&mut self, expr: &mut Expr, position: Position) {
        self.value(expr, position, true);
    }

    pub fn expression(&mut self, expr: &mut Expr, position: Position) {
        self.value(expr, position, false);
    }

    fn value(&mut self, expr: &mut Expr, position: Position, starts_parent: bool) {
        if self.is_const || self.is_in_doubtful_macro || !discard::may_lose_error(expr, position) {
            return self.conversion(expr, position, starts_parent);
        }
        let start = (starts_parent || position.result_use == ResultUse::Dropped).then(|| expr::first_span(expr));
        self.conversion(expr, position, false);
        self.findings += 1;
        self.visitor.discarded(expr, start);
    }

    fn conversion(&mut self, expr: &mut Expr, position: Position, starts_parent: bool) {
        let was_in_conversion = std::mem::take(&mut self.is_in_conversion);
        self.parts(expr, position, starts_parent);
        if self.is_in_conversion && position.ends_conversion(expr) {
            let start = starts_parent.then(|| expr::first_span(expr));
            self.visitor.conversion(expr, start, self.function_block);
            self.is_in_conversion = false;
        }
        self.is_in_conversion |= was_in_conversion;
    }

    fn parts(&mut self, expr: &mut Expr, position: Position, starts_parent: bool) {
        let is_ignored = position.result_use.is_ignored();
        match expr {
            Expr::Call(_) | Expr::MethodCall(_) => self.call(expr, position, starts_parent),
            Expr::Paren(inner) => self.expression(&mut inner.expr, position),
            Expr::Cast(inner) if is_ignored => self.expression(&mut inner.expr, position),
            Expr::Array(array) if is_ignored => {
                array.elems.iter_mut().for_each(|element| self.expression(element, Position::DISCARDED));
            }
            Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. }) => {
                elems
                    .iter_mut()
                    .enumerate()
                    .for_each(|(at, element)| self.expression(element, position.of_element(at)));
            }
            Expr::Try(inner) => self.first_operand(&mut inner.expr, Position::TRIED),
            Expr::Let(condition) => {
                self.visit_expr_mut(&mut condition.expr);
                self.visitor.let_condition(condition);
            }
            Expr::Assign(assignment) => {
                self.visit_expr_mut(&mut assignment.left);
                let position = Position::assigned_to(&assignment.left, &assignment.right);
                self.expression(&mut assignment.right, position);
            }
            Expr::Unsafe(inner) => {
                let outside = std::mem::replace(&mut self.is_unsafe, true);
                self.block(&mut inner.block, position);
                self.is_unsafe = outside;
            }
            Expr::Block(inner) if inner.label.is_none() => self.block(&mut inner.block, position),
            Expr::Block(inner) => self.break_target(inner.label.as_ref(), false, position, &mut inner.block),
            Expr::Loop(inner) => self.break_target(inner.label.as_ref(), true, position, &mut inner.body),
            Expr::Break(syn::ExprBreak { label, expr: Some(value), .. }) => {
                self.expression(value, self.position_after_break(label.as_ref()));
            }
            Expr::If(branch) => {
                self.visit_expr_mut(&mut branch.cond);
                self.block(&mut branch.then_branch, position.in_branch());
                if let Some((_, otherwise)) = &mut branch.else_branch {
                    self.expression(otherwise, position.in_branch());
                }
            }
            Expr::Match(choice) => {
                self.visit_expr_mut(&mut choice.expr);
                for arm in &mut choice.arms {
                    self.visit_pat_mut(&mut arm.pat);
                    self.expression(&mut arm.body, position.in_branch());
                }
            }
            Expr::Closure(closure) => self.closure(closure, Position::HANDLED),
            Expr::Async(inner) => {
                let is_moved_body = self.moved_body == Some(std::ptr::from_ref(inner));
                let returns = self.output.as_ref().filter(|_| is_moved_body || body::has_body_marker(&inner.block));
                let body = Body::returning(returns, self.must_return.filter(|_| is_moved_body));
                self.body_block(body, &mut inner.block, Position::HANDLED);
            }
            Expr::Const(inner) => {
                let outside = std::mem::replace(&mut self.is_const, true);
                self.block(&mut inner.block, Position::HANDLED);
                self.is_const = outside;
            }
            Expr::Macro(inner)
                if self.options.no_sync
                    && !self.is_const
                    && inner.attrs.is_empty()
                    && expr::is_named(&inner.mac.path, "gpu_kernel") =>
            {
                self.findings += 1;
                self.visitor.kernel_without_sync(expr);
            }
            // It is unstable, and a `?` there does not leave the function.
            Expr::TryBlock(_) => {}
            Expr::Repeat(array) => self.expression(&mut array.expr, position.of_content()),
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    pub fn closure(&mut self, closure: &mut syn::ExprClosure, tail: Position) {
        let outside = std::mem::replace(&mut self.is_const, false);
        match (&mut *closure.body, body::declared(&closure.output)) {
            (Expr::Block(inner), Some(declared)) => {
                self.body_block(Body::returning(Some(declared), None), &mut inner.block, tail);
            }
            (Expr::Block(inner), None) if body::has_body_marker(&inner.block) => {
                self.body_block(Body::returning(self.output.as_ref(), None), &mut inner.block, tail);
            }
            (inner, _) => drop(self.in_body(Body::default(), |walk| walk.expression(inner, tail))),
        }
        self.is_const = outside;
    }

    fn in_body(&mut self, body: Body, visit: impl FnOnce(&mut Self)) -> Body {
        let (outer_body, outer_builders) =
            (std::mem::replace(&mut self.body, body), std::mem::take(&mut self.builders));
        visit(self);
        self.builders = outer_builders;
        std::mem::replace(&mut self.body, outer_body)
    }

    fn body_block(&mut self, body: Body, block: &mut Block, tail: Position) {
        let body = self.in_body(body, |walk| walk.block(block, tail));
        if body.is_left_by_a_failure || body.must_return.is_some() {
            self.visitor.body(block, &body);
        }
    }

    fn break_target(&mut self, label: Option<&syn::Label>, is_loop: bool, position: Position, block: &mut Block) {
        let position = position.in_branch();
        self.break_targets.push(BreakTarget { label: label.map(|label| label.name.clone()), is_loop, position });
        self.block(block, if is_loop { Position::HANDLED } else { position });
        self.break_targets.pop();
    }

    fn position_after_break(&self, label: Option<&Lifetime>) -> Position {
        let is_target = |target: &&BreakTarget| match (label, &target.label) {
            (Some(label), Some(name)) => label.ident == name.ident,
            (label, _) => label.is_none() && target.is_loop,
        };
        self.break_targets.iter().rfind(is_target).map_or(Position::HANDLED, |target| target.position)
    }
}

fn always_runs(statement: &Stmt) -> bool {
    match statement {
        Stmt::Item(_) => false,
        Stmt::Expr(expr, _) => !expr::has_attribute(expr),
        Stmt::Local(Local { attrs, .. }) | Stmt::Macro(syn::StmtMacro { attrs, .. }) => attrs.is_empty(),
    }
}

impl VisitMut for Walk<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        self.expression(expr, Position::HANDLED);
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.block(block, Position::HANDLED);
    }

    fn visit_macro_mut(&mut self, invocation: &mut syn::Macro) {
        known_macros::walk(self, invocation);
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
