//! What is learnt about one call, from its first argument to its outcome.
//!
//! A `Call` is plain data in its caller's frame, so calls can nest, and an `.await` can come between two arguments.

mod effects;
mod handles;
mod record;
mod stages;
mod waits;

pub use record::Call;
pub(crate) use record::{Kept, ValueType};
