//! Checks every CUDA call, in every build, and says which line, device and launch is to blame.
//!
//! Put [`macro@gpu_checked`] on a function and no status in it can be lost:
//!
//! ```no_run
//! use gpucheck::cudarc::driver::sys::*;
//! use gpucheck::{Result, gpu_checked};
//!
//! #[gpu_checked]
//! fn upload(data: &[f32]) -> Result<CUdeviceptr> {
//!     let mut p = 0;
//!     unsafe {
//!         cuMemAlloc_v2(&mut p, size_of_val(data));
//!         cuMemcpyHtoD_v2(p, data.as_ptr().cast(), size_of_val(data));
//!     }
//!     Ok(p)
//! }
//! ```
//!
//! Or check calls one by one with [`gpu_try!`], [`gpu_check!`], [`gpu_expect!`] and [`gpu_launch!`].
//! Each failure becomes an [`Error`]. The [`mem`] and [`launch`] helpers take zero as an ordinary
//! size.
//!
//! # Features
//!
//! | Feature | Effect |
//! |---|---|
//! | `breadcrumbs` | Marks each launch's end on its stream, to name the one that faulted with no sync |
//! | `sync-check` | Waits before and after each launch, so a fault comes back at its own line. Wins over `breadcrumbs` |
//! | `tracing` | Sends reports as `tracing` events |
//! | `runtime` (default), `nvrtc`, `cublas`, `cublaslt`, `curand`, `cufft`, `cusolver`, `cusparse`, `cudnn`, `nccl` | Reads that library's statuses, and turns on cudarc's feature of the same name |
//! | `cuda-auto` (default) | Takes the CUDA version from `nvcc`, or the newest, unless the application names one |

#[allow(missing_docs, reason = "public only to expansions")]
mod blame;
mod cast;
#[allow(missing_docs, reason = "public only to expansions")]
mod check;
mod driver;
mod error;
mod handlers;
mod history;
pub mod launch;
mod library;
mod macros;
pub mod mem;
mod probe;
mod report;
mod status;

pub use cudarc;
pub use error::{Error, ErrorKind, Location, Result};
pub use handlers::{set_fatal_handler, set_reporter};
pub use history::{first_fault, last_error};
pub use library::Library;
pub use probe::{Device, System, probe};
pub use status::Status;

/// Checks every GPU call in a function, an impl block, a trait or an inline module.
///
/// ```
/// # use gpucheck::cudarc::driver::sys::CUresult;
/// # #[allow(non_snake_case)]
/// # unsafe fn cuMemAlloc_v2(_: *mut u64, _: usize) -> CUresult { CUresult::CUDA_ERROR_OUT_OF_MEMORY }
/// use gpucheck::{ErrorKind, gpu_checked};
///
/// #[gpu_checked]
/// fn reserve(bytes: usize) -> gpucheck::Result<u64> {
///     let mut p = 0;
///     unsafe { cuMemAlloc_v2(&mut p, bytes) };
///     Ok(p)
/// }
///
/// let error = reserve(1 << 50).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::OutOfMemory);
/// assert_eq!(error.call(), "cuMemAlloc_v2(&mut p, bytes)");
/// ```
///
/// | The source says | On failure |
/// |---|---|
/// | `call;` | The function returns the error if its type allows, or else goes to the [fatal handler](set_fatal_handler) |
/// | `release;`, or any `call;` in `Drop::drop` | [Reported](set_reporter), and the cleanup goes on |
/// | `call?` | Returns as before, with an [`Error`] if the function accepts one; otherwise reported |
/// | `call.map_err(..)?`, `call.unwrap()`, `let _ = call;` | Unchanged, and reported |
/// | Stored, matched or passed on | Unchanged and silent; [`last_error`] has it |
///
/// | Option | Meaning |
/// |---|---|
/// | `on_error = return`, `fatal` or `report` | What a dropped failure does |
/// | `allow(STATUS, ..)` | Statuses that may be dropped in silence |
/// | `launchers(ffi::*, launch_*)` | Functions to treat as [`gpu_launch!`] does |
/// | `no_sync` | Exempt from `sync-check` |
/// | `crate = path` | Where gpucheck is, if renamed or re-exported |
///
/// Names nominate a call and its type decides. Calls inside most macros, and calls in functions
/// that lack the attribute, are not seen. [`unchecked!`] exempts one expression.
pub use gpucheck_macros::gpu_checked;

/// What expansions name. Not public API: it changes in step with the macros.
#[doc(hidden)]
pub mod __private {
    pub use crate::__gpucheck_hinted as hinted;
    pub use crate::blame::Begin;
    pub use crate::blame::launcher::last_argument;
    pub use crate::check::builder::{built, function_argument};
    pub use crate::check::call::{Call, Flow, go, seen};
    pub use crate::check::clues::*;
    pub use crate::check::exit::{Exit, NO_RETURN};
    pub use crate::check::explicit::{check, check_launcher, give_up, with_message};
    pub use crate::check::read::{Launcher, Named, Opaque, Typed, Watched};
    pub use crate::check::receiver::{Receiver, explicit_stream};
    pub use crate::check::site::{Scope, Site};
    pub use crate::library::names::statuses;
    pub use crate::mem::helper::no_sync_argument;
    pub use Flow::{Go, Return};
    pub use core::any::type_name;
    pub use core::convert::From;
    pub use core::result::Result::{Err, Ok};
    pub use gpucheck_macros::explicit;

    /// The methods that apply where the inherent ones do not.
    pub mod fallbacks {
        pub use crate::check::call::{NotGpu as _, Unread as _, Unreadable as _};
        pub use crate::check::exit::Unconvertible as _;
        pub use crate::check::question::{OnlyWhole as _, Rejected as _};
    }
}

/// Locks through poison: nothing behind these locks is left half-changed by a panic.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Scatters addresses, whose low bits are all alike, over a power-of-two number of slots.
#[inline]
fn spread(address: u64, slots: usize) -> usize {
    (address.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - slots.ilog2())) as usize
}
