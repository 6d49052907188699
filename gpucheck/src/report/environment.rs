//! The live values that advice may need.

use crate::backend::device::{self, LaunchLimits};
use crate::backend::{self, context, process};
use crate::status::code;

#[derive(Clone, Default)]
pub(crate) struct Environment {
    pub has_driver: bool,
    pub cuda_version: Option<(u32, u32)>,
    pub device_count: usize,
    /// `CUDA_VISIBLE_DEVICES`
    pub visible_devices: Option<String>,
    /// Its name in backticks, or else its id.
    pub thread: String,
    pub is_in_host_callback: bool,
    pub forked_from: Option<u32>,
    pub launch_limits: Option<LaunchLimits>,
}

impl Environment {
    pub(super) fn query(device: Option<usize>) -> Self {
        let thread = std::thread::current();
        Self {
            has_driver: backend::is_present(),
            cuda_version: backend::cuda_version().ok(),
            device_count: device::count().unwrap_or(0),
            visible_devices: std::env::var("CUDA_VISIBLE_DEVICES").ok(),
            thread: thread.name().map_or_else(|| format!("{:?}", thread.id()), |name| format!("`{name}`")),
            is_in_host_callback: context::current() == Err(code::NOT_PERMITTED),
            forked_from: process::forked_from(),
            launch_limits: device.and_then(|ordinal| LaunchLimits::query(ordinal).ok()),
        }
    }
}
