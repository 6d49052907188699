//! Checks every CUDA call, in every build, and says which line, device and launch is to blame.
//!
// A page's links to other pages are defined at its end, for a browser. These come first, and so win.
#![cfg_attr(all(doc, not(doctest)), doc = include_str!("guide_links.md"), doc = include_str!("../docs/start.md"))]

#[cfg(all(doc, not(doctest)))]
pub mod guide;

// In layers, each of which imports only those before it. `tests/layers.rs` holds them to that.

// Plain data.
mod bounded;
mod cast;
mod location;
mod lock;
mod settings;
#[allow(missing_docs, reason = "`Function` is public only to expansions")]
mod site;
mod status;
mod thread;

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
pub use location::Location;
pub use policy::{set_fatal_handler, set_observer, set_reporter};
pub use probe::{System, probe};
pub use report::history::first_fault;
pub use report::latest::last_error;
pub use report::{Error, Result};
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
/// The manual has [what it does with each call, and its options](guide::attribute), and
/// [what it cannot see](guide::limits). [`unchecked!`] exempts one expression.
pub use gpucheck_macros::gpu_checked;

/// What expansions name. Not public API: it changes in step with the macros.
#[doc(hidden)]
pub mod __private {
    pub use crate::__gpucheck_hinted as hinted;
    pub use crate::adapter::streams::NullStream;
    pub use crate::mem::helper::NoSync;
    pub use crate::policy::conversion::ConversionGuard;
    pub use crate::policy::destructor::InDestructor;
    pub use crate::site::{Function, NO_OPTIONS, Options};
    pub use crate::status::Library;
    pub use crate::status::foreign::ForeignStatus;
    pub use crate::status::names::statuses;
    pub use crate::support::builder::{Arguments, note_argument, stop_if_refused};
    pub use crate::support::call::{GuardedCall, Room, TypedCall, UntypedCall, begin, call_at, new_buffer, only_call};
    pub use crate::support::choice::{copied, discarded};
    pub use crate::support::explicit::{check, check_c_function, check_launcher, give_up, returned, with_message};
    pub use crate::support::foreign::Compared;
    pub use crate::support::kernel::{Configuration, Passed, gpu_kernel};
    pub use crate::support::question_mark::TriedResult;
    pub use crate::support::reading::Flow::{Go, Stop};
    pub use crate::support::reading::Returned;
    pub use crate::support::receiver::Receiver;
    pub use crate::support::return_path::ReturnPath;
    pub use core::any::type_name;
    pub use core::convert::identity;
    pub use core::default::Default;
    pub use core::option::Option::Some;
    pub use core::result::Result::{Err, Ok};
    pub use gpucheck_macros::{explicit, kernel};

    /// The methods that apply where the inherent ones do not.
    pub mod fallbacks {
        pub use crate::support::foreign::LeaveUnmarked as _;
        pub use crate::support::question_mark::KeepResult as _;
        pub use crate::support::reading::ReadOpaquely as _;
        pub use crate::support::return_path::NoConversion as _;
    }
}
