//! The tables of GPU calls and the source analysis behind [gpucheck](https://docs.rs/gpucheck).
//! Depend on that crate: this one changes in step with it, and promises nothing of its own.
//!
//! Given an item, [`walk`] finds the calls that may be a GPU library's, what each would do
//! ([`CallInfo`]) and what becomes of its value ([`ResultUse`]). It sees only names, so it can only
//! nominate a call. Whether a call counts is decided by its types, in the runtime crate.

#[cfg(feature = "analysis")]
pub mod argument;
#[cfg(feature = "analysis")]
mod bindings;
#[cfg(feature = "analysis")]
pub mod builder;
#[cfg(feature = "analysis")]
pub mod depth;
#[cfg(feature = "analysis")]
mod describe;
mod display;
#[cfg(feature = "analysis")]
pub mod expr;
mod flags;
#[cfg(feature = "analysis")]
pub mod fragments;
#[cfg(feature = "analysis")]
pub mod jumps;
#[cfg(feature = "analysis")]
mod macro_names;
#[cfg(feature = "analysis")]
mod options;
#[cfg(feature = "analysis")]
pub mod receiver;
mod site_flags;
pub mod tables;
#[cfg(feature = "analysis")]
pub mod text;
#[cfg(feature = "analysis")]
mod variables;
#[cfg(feature = "analysis")]
pub mod walk;
#[cfg(feature = "analysis")]
pub mod words;

#[cfg(feature = "analysis")]
pub use bindings::{Bindings, Prefix};
#[cfg(feature = "analysis")]
pub use describe::{CallInfo, Safety, content_of_newtype};
pub use display::{printable, shortened};
pub use flags::{Callee, ImpliedTarget, Parameter, ResultUse, Role};
#[cfg(feature = "analysis")]
pub use options::{OnError, Options, Pattern};
pub use site_flags::{Fact, LIBRARY_VARIANTS, SLOTS, SiteFlags};
#[cfg(feature = "analysis")]
pub use variables::declared_by;
