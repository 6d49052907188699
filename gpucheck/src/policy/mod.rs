//! What becomes of a failure: it is returned, it is reported, or it stops the program.

mod action;
#[allow(missing_docs, reason = "public only to expansions")]
pub(crate) mod conversion;
#[allow(missing_docs, reason = "public only to expansions")]
pub(crate) mod destructor;
mod handlers;
mod intake;
mod process;

pub(crate) use action::{
    always_leaves, apply, apply_before_conversion, cannot_return, give_up_unless_cleaning_up, report_ignored,
};
pub(crate) use handlers::{fatal, report};
pub use handlers::{set_fatal_handler, set_observer, set_reporter};
pub(crate) use intake::{converted, gather, refusal, refuse, should_have_been_cleared, take_over, wrong_arguments};
pub(crate) use process::start;
