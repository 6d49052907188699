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

// In layers, each of which imports only those before it. `tests/layers.rs` holds them to that.

// Plain data.
mod cast;
mod lock;
mod settings;
#[allow(missing_docs, reason = "`Site` is public only to expansions")]
mod site;
mod status;

mod backend;

mod track;

mod report;

mod policy;

// All that names cudarc's types.
mod adapter;
pub mod launch;
pub mod mem;
mod probe;

#[allow(missing_docs, reason = "public only to expansions")]
mod support;

pub use backend::device::Device;
pub use cudarc;
pub use policy::{set_fatal_handler, set_observer, set_reporter};
pub use probe::{System, probe};
pub use report::history::{first_fault, last_error};
pub use report::{Error, Result};
pub use site::Location;
pub use status::{ErrorKind, Library, Status};
pub use track::Suspect;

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
    pub use crate::adapter::graphs::graph_on_stream;
    pub use crate::mem::helper::NoSync;
    pub use crate::policy::destructor::InDestructor;
    pub use crate::policy::offer::Offer;
    pub use crate::site::{Callee, ImpliedTarget, ResultUse, Role, Site};
    pub use crate::status::Library;
    pub use crate::status::names::statuses;
    pub use crate::support::call::Call;
    pub use crate::support::choice::{copied, discarded};
    pub use crate::support::explicit::Explicit;
    pub use crate::support::reading::Flow::{Go, Stop};
    pub use crate::support::reading::Returned;
    pub use crate::support::receiver::{Builder, Receiver};
    pub use crate::support::return_path::ReturnPath;
    pub use core::any::type_name;
    pub use core::convert::{From, identity};
    pub use core::default::Default;
    pub use core::option::Option::Some;
    pub use core::result::Result::{Err, Ok};
    pub use gpucheck_macros::explicit;

    /// The methods that apply where the inherent ones do not.
    pub mod fallbacks {
        pub use crate::support::reading::ReadOpaquely as _;
        pub use crate::support::return_path::NoConversion as _;
    }
}
