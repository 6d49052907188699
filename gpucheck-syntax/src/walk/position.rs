//! What the source does with an expression's value. The walk carries this down to each call.

use crate::{ResultUse, expr};
use syn::{Expr, ExprMethodCall};

#[derive(Clone, Copy)]
pub(super) struct Position {
    pub result_use: ResultUse,
    /// It is used as a `Result` would be, in a way that needs its type to be known by now.
    pub is_used_as_result: bool,
    /// The check of an expression around it covers it.
    pub is_covered: bool,
}

impl Position {
    pub const HANDLED: Self = Self::of(ResultUse::Handled);
    pub const DISCARDED: Self = Self::of(ResultUse::Discarded);
    pub const TRIED: Self = Self { is_used_as_result: true, ..Self::of(ResultUse::Tried) };
    pub const COVERED: Self = Self { is_covered: true, ..Self::HANDLED };

    pub const fn of(result_use: ResultUse) -> Self {
        Self { result_use, is_used_as_result: false, is_covered: false }
    }

    /// For one of several branches. Its type may come from the others.
    pub fn in_branch(self) -> Self {
        Self { is_used_as_result: false, ..self }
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
        let (result_use, is_used_as_result) =
            match &*call.method.to_string() {
                "result" if self.is_covered && call.args.is_empty() => return self,
                "unwrap" | "expect" => (Escalated, true),
                "map" | "map_err" | "and" | "and_then" | "inspect" | "inspect_err" | "ok" | "context"
                | "with_context" => (passed_along, true),
                "or" if call.args.iter().all(is_error) => (passed_along, true),
                "is_ok" | "is_err" | "err" if self.result_use.is_ignored() => (Discarded, true),
                "is_ok" | "is_err" | "err" | "is_ok_and" | "is_err_and" | "or" | "or_else" | "map_or"
                | "map_or_else" => (Handled, true),
                "unwrap_or" | "unwrap_or_else" | "unwrap_or_default" | "unwrap_err" | "expect_err" => (Handled, true),
                // The project's own. `call.check();` deals with the failure, and `call.w()?` passes it along.
                _ => (if self.result_use == Dropped { Handled } else { passed_along }, false),
            };
        Self { is_used_as_result, ..Self::of(result_use) }
    }
}
