//! A failure's facts, as data. `gather` collects them once; `help` and `render` work from those alone.

mod amounts;
mod cause;
mod describe;
mod environment;
mod error;
mod facts;
mod gather;
mod help;
mod hip;
pub(crate) mod history;
mod incident;
pub(crate) mod latest;
mod other_processes;
mod process;
mod reason;
mod render;
mod request;
mod trace;
mod usage;

pub(crate) use cause::Cause;
pub use error::{Error, Result};
pub(crate) use facts::Report;
pub(crate) use gather::{gather, refuse, stalled};
pub(crate) use incident::Incident;
pub(crate) use request::Request;
pub use usage::Usage;
