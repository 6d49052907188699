//! cudarc's types, read into gpucheck's own plain data. Only this layer and the helpers name them.

pub(crate) mod bindings;
pub(crate) mod buffers;
pub(crate) mod builder;
pub(crate) mod debug_output;
pub(crate) mod graphs;
pub(crate) mod kernel_operands;
mod launch_config;
mod library_streams;
pub(crate) mod operands;
mod private_words;
pub(crate) mod resource;
pub(crate) mod side_stream;
pub(crate) mod streams;
pub(crate) mod tagged;
pub(crate) mod values;

pub(crate) use bindings::{failure, failure_of, found_fault};
