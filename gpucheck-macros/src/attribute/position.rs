//! What the source does with an expression's value.

use proc_macro2::Span;

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    /// `call;`
    Dropped,
    /// `let _ = call;`, `call.ok();`
    Discarded,
    /// `call?`
    Tried,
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
            Self::Tried => Some("tried"),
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

    /// For one of several branches. Its type must go on matching the others', and may come from them.
    pub fn in_branch(self) -> Self {
        Self::of(if self.fate == Fate::Tried { Fate::Escalated } else { self.fate })
    }

    /// For the receiver of a method whose own value is in this position.
    pub fn of_receiver(self, method: &str) -> Self {
        let leaves = matches!(self.fate, Fate::Tried | Fate::Escalated);
        let (fate, as_result) = match method {
            "unwrap" | "expect" => (Fate::Escalated, true),
            // These pass a failure along, or forget it.
            "map" | "map_err" | "and" | "and_then" | "inspect" | "inspect_err" | "ok" | "context" | "with_context"
            | "is_ok" | "is_err" | "err" => (
                if self.fate.is_ignored() {
                    Fate::Discarded
                } else if leaves && !matches!(method, "is_ok" | "is_err" | "err") {
                    Fate::Escalated
                } else {
                    Fate::Handled
                },
                true,
            ),
            "unwrap_or" | "unwrap_or_else" | "unwrap_or_default" | "or" | "or_else" | "map_or" | "map_or_else"
            | "is_ok_and" | "is_err_and" | "unwrap_err" | "expect_err" => (Fate::Handled, true),
            // The project's own adaptor, as in `call.w()?`.
            _ => (if leaves { Fate::Escalated } else { Fate::Handled }, false),
        };
        Self { as_result, ..Self::of(fate) }
    }
}
