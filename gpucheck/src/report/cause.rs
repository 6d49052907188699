//! What gpucheck itself has found to be wrong with a call.

use crate::track::arguments::Mismatch;

#[derive(Clone)]
pub(crate) enum Cause {
    Arguments { mismatch: Mismatch, was_launched: bool },
}
