//! The one listener on the driver's error log, from CUDA 12.9 on.
//!
//! The driver calls it on the thread that failed, whichever runtime or library made the call. It keeps
//! each thread's latest lines in order, so the lines between two positions are those of the calls
//! that the thread made in between.

mod history;
mod listener;
mod parse;
pub(crate) mod recent;

pub(crate) use history::Position;
pub(crate) use listener::*;
pub(crate) use parse::LoggedFailure;
