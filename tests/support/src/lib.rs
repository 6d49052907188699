//! What the tests, examples and benchmarks share.

pub mod driver;
mod gpu;
pub mod hip;
mod isolate;
pub mod older_cudarc;
pub mod outside;
pub mod scratch;

pub use gpu::{BAD_ADDRESS, Gpu, ONE_THREAD, PTX, threads};
pub use isolate::{Isolated, isolated, on_hip, on_stand_in, take_turn};
