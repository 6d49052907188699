//! Declares the driver's functions that the interposer stands in for.

use crate::driver::Symbol;
use crate::{holds, process};
use std::sync::OnceLock;

/// They are listed as the library is loaded.
pub static ALL: OnceLock<Vec<&EntryPoint>> = OnceLock::new();

pub struct EntryPoint {
    pub real: Symbol,
    pub own: *const (),
}

// SAFETY: the pointer is a function's.
unsafe impl Sync for EntryPoint {}

/// For a process's first call.
pub extern "C" fn set_up() {
    if process::start() {
        holds::watch_exits();
    }
}

/// Each entry is a function of cuda.h, with its form for per-thread streams if it has one. Its body gets a `Call`, and
/// may rely on what cuda.h asks of the arguments.
macro_rules! entry_points {
    ($(fn $($name:ident)|+ ($($arguments:tt)*) => |$call:ident| $body:expr;)*) => {
        $(entry_point!([$($name)+], ($($arguments)*), $call, $body);)*

        pub static ENTRY_POINTS: &[&crate::entry_point::EntryPoint] = &[$($(&$name::ENTRY_POINT,)+)*];
    };
}

macro_rules! entry_point {
    ([$name:ident $($per_thread:ident)?], $arguments:tt, $call:ident, $body:expr) => {
        entry_point!($name, crate::streams::NULL, $arguments, $call, $body);
        $(entry_point!($per_thread, crate::streams::PER_THREAD, $arguments, $call, $body);)?
    };
    ($name:ident, $default_stream:expr, ($($argument:ident: $type:ty),* $(,)?), $call:ident, $body:expr) => {
        mod $name {
            use crate::{driver::Symbol, entry_point::EntryPoint};
            pub static ENTRY_POINT: EntryPoint = EntryPoint { real: Symbol::new(stringify!($name)), own: super::$name as _ };
        }

        // SAFETY: the command hides this symbol where the driver lacks it, and nothing else defines it here.
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, clippy::too_many_arguments)]
        unsafe extern "C" fn $name($($argument: $type),*) -> crate::driver::Status {
            // SAFETY: these are the program's own arguments, for the function that it has called.
            let real = || unsafe { crate::driver::call_symbol!($name::ENTRY_POINT.real, $($argument: $type),*) };
            let Some(process) = crate::process::current(crate::entry_point::set_up) else { return real() };
            let $call = &crate::call::Call { process, function: stringify!($name), default_stream: $default_stream, real: &real };
            // SAFETY: the program answers for its arguments, as it does to the driver.
            let status = unsafe { $body };
            if crate::driver::is_fault(status) {
                $call.tell_of_fault(status);
            }
            status
        }
    };
}
