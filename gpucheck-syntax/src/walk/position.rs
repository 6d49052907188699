//! What the source does with an expression's value. The walk carries this down to each call.

use crate::{ResultUse, expr};
use syn::{Expr, ExprMethodCall, Pat};

#[derive(Clone, Copy)]
pub(super) struct Position {
    pub result_use: ResultUse,
    /// It is used as a `Result` would be, in a way that needs its type to be known by now.
    pub is_used_as_result: bool,
    /// The check of an expression around it covers it.
    pub is_covered: bool,
    /// Code takes this very value or follows it, and would be unreachable if it never returned.
    pub is_sure_to_return: bool,
    /// For a tuple or an array, a bit for each element that a pattern throws away.
    discarded_elements: u32,
}

impl Position {
    pub const HANDLED: Self = Self::of(ResultUse::Handled);
    pub const DROPPED: Self = Self::of(ResultUse::Dropped);
    pub const DISCARDED: Self = Self::of(ResultUse::Discarded).followed_if(true);
    pub const TRIED: Self = Self { is_used_as_result: true, ..Self::of(ResultUse::Tried).followed_if(true) };
    pub const COVERED: Self = Self { is_covered: true, ..Self::HANDLED };

    const fn of(result_use: ResultUse) -> Self {
        Self {
            result_use,
            is_used_as_result: false,
            is_covered: false,
            is_sure_to_return: false,
            discarded_elements: 0,
        }
    }

    pub const fn followed_if(self, is_sure_to_return: bool) -> Self {
        Self { is_sure_to_return, ..self }
    }

    /// For the value of a `let` with this pattern.
    pub fn bound_to(pattern: &Pat) -> Self {
        match pattern {
            Pat::Wild(_) | Pat::Rest(_) => Self::DISCARDED,
            Pat::Type(syn::PatType { pat, .. }) | Pat::Paren(syn::PatParen { pat, .. }) => Self::bound_to(pat),
            Pat::Tuple(syn::PatTuple { elems, .. }) | Pat::Slice(syn::PatSlice { elems, .. }) if !elems.is_empty() => {
                let parts: Vec<_> = elems.iter().map(|part| Self::bound_to(part).result_use.is_ignored()).collect();
                let is_rest =
                    |part: &Pat| matches!(part, Pat::Rest(_) | Pat::Ident(syn::PatIdent { subpat: Some(_), .. }));
                Self::of_parts(&parts, elems.iter().position(is_rest))
            }
            _ => Self::HANDLED,
        }
    }

    /// The same for the right side of an assignment.
    pub fn assigned_to(target: &Expr) -> Self {
        match target {
            Expr::Infer(_) => Self::DISCARDED,
            Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. })
                if !elems.is_empty() =>
            {
                let parts: Vec<_> = elems.iter().map(|part| Self::assigned_to(part).result_use.is_ignored()).collect();
                Self::of_parts(&parts, elems.iter().position(|part| matches!(part, Expr::Range(_))))
            }
            _ => Self::HANDLED,
        }
    }

    /// The parts behind a `..` have no known place.
    fn of_parts(are_discarded: &[bool], rest: Option<usize>) -> Self {
        if !are_discarded.contains(&false) {
            return Self::DISCARDED;
        }
        let placed = (0..u32::BITS).zip(&are_discarded[..rest.unwrap_or(are_discarded.len())]);
        Self { discarded_elements: placed.map(|(bit, &is_set)| u32::from(is_set) << bit).sum(), ..Self::HANDLED }
    }

    /// For an element of a tuple in this position.
    pub fn of_element(self, index: usize) -> Self {
        match self.result_use.is_ignored() {
            true => Self { is_used_as_result: false, ..self },
            false if index < u32::BITS as usize && self.discarded_elements >> index & 1 == 1 => Self::DISCARDED,
            false => Self::HANDLED,
        }
    }

    /// For what an array, a `Some` or a closure in this position holds or gives.
    pub fn of_content(self) -> Self {
        if self.result_use.is_ignored() { Self::of(ResultUse::Discarded) } else { Self::HANDLED }
    }

    /// For one of several branches. Its type may come from the others.
    pub fn in_branch(self) -> Self {
        Self { is_used_as_result: false, is_sure_to_return: false, ..self }
    }

    /// For the receiver of a method whose own value is in this position.
    pub fn of_receiver(self, call: &ExprMethodCall) -> Self {
        use ResultUse::{Discarded, Dropped, Escalated, Handled, Tried};
        // What an adaptor that passes a failure along amounts to.
        let passed_along = match self.result_use {
            Dropped | Discarded => Discarded,
            Tried | Escalated => Escalated,
            Handled => Handled,
        };
        let is_error = |argument: &Expr| expr::callee_name(argument).is_some_and(|name| name == "Err");
        let result_use = match &*call.method.to_string() {
            "result" if self.is_covered && call.args.is_empty() => return self,
            "unwrap" | "expect" => Escalated,
            "map" | "map_err" | "and" | "and_then" | "inspect" | "inspect_err" | "ok" | "context" | "with_context" => {
                passed_along
            }
            "or" if call.args.iter().all(is_error) => passed_along,
            "is_ok" | "is_err" | "err" | "unwrap_or" | "unwrap_or_default" if self.result_use.is_ignored() => Discarded,
            "is_ok" | "is_err" | "err" | "is_ok_and" | "is_err_and" | "or" | "or_else" | "map_or" | "map_or_else"
            | "unwrap_or" | "unwrap_or_else" | "unwrap_or_default" | "unwrap_err" | "expect_err" => Handled,
            "collect" | "count" | "last" if self.result_use.is_ignored() => return Self::DISCARDED,
            // The project's own. `call.check();` deals with the failure, and `call.w()?` passes it along.
            _ => return Self::of(if self.result_use == Dropped { Handled } else { passed_along }),
        };
        Self { is_used_as_result: true, ..Self::of(result_use).followed_if(true) }
    }

    /// For the tail of a closure that is passed to such a method.
    pub fn of_closure_in(self, call: &ExprMethodCall) -> Self {
        let gives_it_on = ["map", "and_then", "then", "try_for_each"].iter().any(|name| call.method == name);
        // Behind a method of the project's own, or of an iterator's, something may yet look at it.
        let is_lost = self.is_sure_to_return || self.result_use == ResultUse::Dropped;
        if gives_it_on && is_lost { self.of_content() } else { Self::HANDLED }
    }
}
