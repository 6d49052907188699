//! What the source does with an expression's value.

use crate::syntax;
use proc_macro2::Span;
use syn::{Expr, ExprMethodCall};

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    /// `call;`
    Dropped,
    /// `let _ = call;`, `call.ok();`
    Discarded,
    /// `call?`
    Tried,
    /// `if .. { call } else { .. }?`, where the value's type must go on matching the other branches'.
    TriedInBranch,
    /// `call.unwrap()`, `call.map_err(..)?`
    Escalated,
    /// Stored, matched, compared, passed on or returned.
    Handled,
    /// Something else checks it.
    Checked,
}

#[derive(Clone, Copy)]
pub struct Position {
    pub fate: Fate,
    /// It is used as a `Result` would be, in a way that needs its type to be known by now.
    pub as_result: bool,
    /// A `.result()` that has been taken off, for the call to put back.
    pub result_call: Option<Span>,
}

impl Fate {
    pub fn word(self) -> Option<&'static str> {
        match self {
            Self::Dropped => Some("dropped"),
            Self::Discarded => Some("discarded"),
            Self::Tried | Self::TriedInBranch => Some("tried"),
            Self::Escalated => Some("escalated"),
            Self::Handled | Self::Checked => None,
        }
    }

    pub fn is_ignored(self) -> bool {
        matches!(self, Self::Dropped | Self::Discarded)
    }
}

impl Position {
    pub const HANDLED: Self = Self::of(Fate::Handled);
    pub const TRIED: Self = Self { as_result: true, ..Self::of(Fate::Tried) };

    pub const fn of(fate: Fate) -> Self {
        Self { fate, as_result: false, result_call: None }
    }

    /// For one of several branches. Its type may come from the others.
    pub fn in_branch(self) -> Self {
        Self::of(if self.fate == Fate::Tried { Fate::TriedInBranch } else { self.fate })
    }

    /// For the receiver of a method whose own value is in this position.
    pub fn of_receiver(self, call: &ExprMethodCall) -> Self {
        // What an adaptor that passes a failure along amounts to.
        let passed_along = match self.fate {
            Fate::Dropped | Fate::Discarded => Fate::Discarded,
            Fate::Tried | Fate::TriedInBranch | Fate::Escalated => Fate::Escalated,
            Fate::Handled | Fate::Checked => Fate::Handled,
        };
        let is_error = |argument: &Expr| syntax::callee_name(argument).is_some_and(|name| name == "Err");
        let (fate, as_result) = match &*call.method.to_string() {
            "unwrap" | "expect" => (Fate::Escalated, true),
            "map" | "map_err" | "and" | "and_then" | "inspect" | "inspect_err" | "ok" | "context" | "with_context" => {
                (passed_along, true)
            }
            "or" if call.args.iter().all(is_error) => (passed_along, true),
            "is_ok" | "is_err" | "err" if self.fate.is_ignored() => (Fate::Discarded, true),
            "is_ok" | "is_err" | "err" | "is_ok_and" | "is_err_and" | "or" | "or_else" | "map_or" | "map_or_else" => {
                (Fate::Handled, true)
            }
            "unwrap_or" | "unwrap_or_else" | "unwrap_or_default" | "unwrap_err" | "expect_err" => (Fate::Handled, true),
            // The project's own. `call.check();` deals with the failure, and `call.w()?` passes it along.
            _ => (if self.fate == Fate::Dropped { Fate::Handled } else { passed_along }, false),
        };
        Self { as_result, ..Self::of(fate) }
    }
}
