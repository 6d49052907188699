//! What the build and the environment ask for, read once.

use std::sync::LazyLock;

/// How a fault is traced to its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BlameMode {
    /// Unfinished launches are listed.
    Suspects,
    /// Each launch's stream writes a mark behind it.
    Breadcrumbs,
    /// Each launch is waited for.
    SyncCheck,
}

pub(crate) struct Settings {
    pub blame_mode: BlameMode,
    /// `CUDA_LAUNCH_BLOCKING=1`: a launch returns its own kernel's fault.
    pub launches_block: bool,
    /// Under compute-sanitizer, which counts each refused call as an error of the program's.
    pub is_sanitized: bool,
}

pub(crate) static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings {
    blame_mode: match (cfg!(feature = "sync-check"), cfg!(feature = "breadcrumbs")) {
        (true, _) => BlameMode::SyncCheck,
        (false, true) => BlameMode::Breadcrumbs,
        (false, false) => BlameMode::Suspects,
    },
    launches_block: std::env::var_os("CUDA_LAUNCH_BLOCKING").is_some_and(|value| value == "1"),
    is_sanitized: std::env::vars_os().any(|(name, _)| name.as_encoded_bytes().starts_with(b"NV_SANITIZER_INJECTION_")),
});
