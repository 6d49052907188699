//! What expansions call. A value goes one way through it: a reader finds a failure in it, the failure
//! is gathered into an `Error`, and the policy decides what becomes of that.

pub(crate) mod builder;
pub(crate) mod call;
pub(crate) mod clues;
pub(crate) mod exit;
pub(crate) mod explicit;
mod policy;
pub(crate) mod question;
pub(crate) mod read;
pub(crate) mod receiver;
pub(crate) mod site;
