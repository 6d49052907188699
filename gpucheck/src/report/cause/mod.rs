//! What gpucheck itself has found to be wrong with a call.

mod find;
pub(super) mod pointers;

pub(crate) use find::{Cause, Kernels};
