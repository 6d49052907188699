//! What gpucheck asks of HIP. Streams have the same special handles as CUDA's, and the same traps.

mod answers;
mod ffi;
mod last_error;

pub(super) use answers::Hip;
pub(crate) use answers::{current_device, device_count, is_loaded, kernel_name, memory_figures};
