//! Walks statements and expressions, carrying down what becomes of each value.

use super::body::{self, Body};
use super::function::put_in_block;
use super::position::Position;
use super::state::{BreakTarget, Walk};
use super::{discard, items, known_macros};
use crate::reads::Reads;
use crate::{ResultUse, builder, expr};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprAssign, Ident, Lifetime, Local, Pat, Stmt, Type};

impl Walk<'_> {
    fn block(&mut self, block: &mut Block, position: Position) {
        let mut declarations_of_builders = Vec::new();
        for index in 0..block.stmts.len() {
            let [statement, later @ ..] = &mut block.stmts[index..] else { break };
            let is_conditional_tail =
                |next: &Stmt| matches!(next, Stmt::Expr(next, None) if expr::is_conditional(next));
            let is_followed = position.is_sure_to_return || later.iter().any(always_runs);
            match statement {
                Stmt::Expr(Expr::Assign(assignment), Some(_))
                    if variable_set_by(assignment)
                        .zip(later.first())
                        .is_some_and(|(name, next)| overwrites(next, name)) =>
                {
                    self.expression(&mut assignment.right, Position::DISCARDED_IN_PLACE);
                }
                Stmt::Expr(expr, Some(_)) => self.expression(expr, Position::DROPPED.followed_if(is_followed)),
                Stmt::Expr(expr, None) if later.is_empty() && !expr::is_conditional(expr) => {
                    self.expression(expr, position);
                }
                // Of several tails under `#[cfg]`, any may be the one that is left.
                Stmt::Expr(expr, None) if later.iter().all(is_conditional_tail) => {
                    self.expression(expr, position.in_branch());
                }
                Stmt::Expr(expr, None) => self.expression(expr, Position::HANDLED.followed_if(is_followed)),
                Stmt::Local(local) => {
                    if self.local(local, later.first()) {
                        declarations_of_builders.push(index + 1);
                    }
                }
                Stmt::Item(item) => items::walk(item, &self.options.inherited(), self.visitor),
                Stmt::Macro(statement) => self.visit_macro_mut(&mut statement.mac),
            }
        }
        // Nothing is inserted earlier, since `moved_body` knows its block by address.
        for index in declarations_of_builders.into_iter().rev() {
            self.stop_following(block, index);
        }
    }

    /// Says whether it declares a builder, which is followed from now on.
    fn local(&mut self, local: &mut Local, next: Option<&Stmt>) -> bool {
        let keeps_its_builder = builder::is_rebound_to_itself(local);
        let Some(init) = local.init.as_mut() else { return false };
        let is_overwritten =
            builder::variable_of(&local.pat).zip(next).is_some_and(|(name, next)| overwrites(next, name));
        let position = if self.reads.may_read_binding(&local.pat) && !is_overwritten {
            Position::bound_to(&local.pat, &init.expr)
        } else {
            Position::bound_and_never_read(&local.pat, &init.expr)
        };
        self.expression(&mut init.expr, position);
        if let Some((_, otherwise)) = &mut init.diverge {
            self.visit_expr_mut(otherwise);
        }
        !keeps_its_builder && builder::variable_of(&local.pat).is_some_and(|variable| self.follow(variable))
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
            return self.parts(expr, position, starts_parent);
        }
        let start = (starts_parent || position.result_use == ResultUse::Dropped).then(|| expr::first_span(expr));
        self.parts(expr, position, false);
        self.findings += 1;
        self.visitor.discarded(expr, start);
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
            Expr::Loop(inner) => {
                self.in_loop(|walk| walk.break_target(inner.label.as_ref(), true, position, &mut inner.body));
            }
            Expr::ForLoop(_) | Expr::While(_) => self.in_loop(|walk| visit_mut::visit_expr_mut(walk, expr)),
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
                let body = if is_moved_body {
                    Body::returning(self.output.as_ref(), self.must_return)
                } else if body::has_body_marker(&inner.block) {
                    Body::returning(self.output.as_ref(), None)
                } else {
                    Body::returning(None, None)
                };
                self.body_block(body, &mut inner.block, Vec::new(), Position::HANDLED);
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
            // A `try` block is unstable, and a `?` there does not leave the function.
            Expr::TryBlock(_) => {}
            Expr::Repeat(array) => self.expression(&mut array.expr, position.of_content()),
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    pub fn closure(&mut self, closure: &mut syn::ExprClosure, tail: Position) {
        let outside = std::mem::replace(&mut self.is_const, false);
        match &mut *closure.body {
            Expr::Block(inner) if inner.label.is_none() => {
                let marked = if body::has_body_marker(&inner.block) { self.output.as_ref() } else { None };
                let body = Body::returning(body::declared(&closure.output).or(marked), None);
                self.body_block(body, &mut inner.block, Vec::new(), tail);
            }
            value => {
                let body = self.in_body(Body::default(), |walk| walk.expression(value, tail));
                if body.has_converted_call {
                    self.visitor.body(put_in_block(value), &body);
                }
            }
        }
        self.is_const = outside;
    }

    pub fn body_block(&mut self, body: Body, block: &mut Block, parameters: Vec<Ident>, tail: Position) {
        let body = self.in_body(body, |walk| {
            for parameter in &parameters {
                walk.follow(parameter);
            }
            walk.block(block, tail);
            while !walk.builders.is_empty() {
                walk.stop_following(block, 0);
            }
        });
        if body.is_left_by_a_failure || body.must_return.is_some() || body.has_converted_call {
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

fn variable_set_by(assignment: &ExprAssign) -> Option<&Ident> {
    if let Expr::Path(variable) = &*assignment.left { variable.path.get_ident() } else { None }
}

/// Whether the statement gives the variable a new value, with no look at the old one and no way to leave before.
fn overwrites(statement: &Stmt, variable: &Ident) -> bool {
    let Stmt::Expr(Expr::Assign(assignment), Some(_)) = statement else { return false };
    let is_plain_call =
        matches!(expr::call_in(&assignment.right), Expr::Call(call) if call.args.iter().all(expr::is_inert));
    assignment.attrs.is_empty()
        && variable_set_by(assignment) == Some(variable)
        && is_plain_call
        && !Reads::in_expression(&assignment.right).may_read(variable)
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
        self.nested(|walk| known_macros::walk(walk, invocation));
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
