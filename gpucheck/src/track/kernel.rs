//! The kernel that a call launches, and its name.
//!
//! The name is asked for at each launch: after a fault the driver no longer says, and a handle may
//! come back for another kernel.

use crate::backend::kernel::KernelHandle;
use crate::backend::{Handle, context, hip};
use crate::lock::shard_of;
use crate::settings::SETTINGS;
use cpp_demangle::{DemangleOptions, Symbol};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const KNOWN_HANDLES: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub enum Kernel {
    Function(Handle),
    /// A raw launch of the driver's takes a function or a library's kernel.
    OfDriver(Handle),
    /// One of the runtime's also takes a host symbol. With it goes the way to the driver's handle.
    OfRuntime(Handle, fn(Handle) -> Option<Handle>),
    /// A `hipFunction_t`, or else a host symbol. It has a name only once its launch has succeeded.
    OfHip {
        handle: Handle,
        is_module_function: bool,
    },
    /// An executable graph, whose handle is only a label.
    Graph(Handle),
}

/// Some of the handles that were found to be of one kind. A handle's kind shows only by the questions
/// that are refused, and each refusal is slow and goes into the driver's log.
struct KnownHandles([AtomicUsize; KNOWN_HANDLES]);

static LIBRARY_KERNELS: KnownHandles = KnownHandles::new();
static NOT_SYMBOLS: KnownHandles = KnownHandles::new();

impl KnownHandles {
    const fn new() -> Self {
        Self([const { AtomicUsize::new(0) }; KNOWN_HANDLES])
    }

    fn slot(&self, handle: Handle) -> &AtomicUsize {
        &self.0[shard_of(handle as u64, self.0.len())]
    }

    fn contains(&self, handle: Handle) -> bool {
        self.slot(handle).load(Relaxed) == handle
    }

    fn insert(&self, handle: Handle) {
        self.slot(handle).store(handle, Relaxed);
    }
}

impl Kernel {
    /// `read` gets the name as it stands in the module.
    pub(crate) fn name<T>(self, read: impl Fn(&str) -> T) -> Option<T> {
        match self {
            Self::OfHip { handle, is_module_function } => hip::kernel_name(handle, is_module_function, read),
            _ => self.look_up(|_, name| read(name)),
        }
    }

    /// As `name`, with the handle that the driver knows it by.
    pub(crate) fn look_up<T>(self, read: impl Fn(KernelHandle, &str) -> T) -> Option<T> {
        match self {
            Self::Graph(_) | Self::OfHip { .. } => None,
            // The sanitizer counts each refusal as an error of the program's.
            Self::Function(_) if SETTINGS.is_sanitized && context::current().unwrap_or(0) == 0 => None,
            Self::Function(handle) => look_up_as(KernelHandle::Function(handle), &read),
            _ if SETTINGS.is_sanitized => None,
            Self::OfDriver(handle) => look_up_either_kind(handle, &read),
            Self::OfRuntime(handle, _) if NOT_SYMBOLS.contains(handle) => look_up_either_kind(handle, &read),
            Self::OfRuntime(handle, to_driver_handle) => {
                let driver_handle = to_driver_handle(handle)?;
                let found = look_up_either_kind(driver_handle, &read)?;
                if driver_handle == handle {
                    NOT_SYMBOLS.insert(handle);
                }
                Some(found)
            }
        }
    }
}

fn look_up_as<T>(kernel: KernelHandle, read: &impl Fn(KernelHandle, &str) -> T) -> Option<T> {
    kernel.name(|name| read(kernel, name))
}

fn look_up_either_kind<T>(handle: Handle, read: &impl Fn(KernelHandle, &str) -> T) -> Option<T> {
    let as_function = || look_up_as(KernelHandle::Function(handle), read);
    let as_kernel = || look_up_as(KernelHandle::InLibrary(handle), read);
    match LIBRARY_KERNELS.contains(handle) {
        true => as_kernel().or_else(as_function),
        false => as_function().or_else(|| as_kernel().inspect(|_| LIBRARY_KERNELS.insert(handle))),
    }
}

/// A C++ name as its source spells it, without parameters. Any other stays as it is.
pub(crate) fn demangled(name: &str) -> String {
    // Without the prefix, a kernel called `f` would be read as the type `float`.
    let symbol = name.starts_with("_Z").then(|| Symbol::new(name).ok()).flatten();
    let options = DemangleOptions::new().no_params().no_return_type();
    symbol.and_then(|symbol| symbol.demangle_with_options(&options).ok()).unwrap_or_else(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_cpp_names_are_demangled() {
        for (name, expected) in [
            ("_ZN6solver4stepIfLi256EEEvPT_i", "solver::step<float, 256>"),
            ("_Z5saxpyfPKfPfm", "saxpy"),
            ("f", "f"),
            ("saxpy", "saxpy"),
            ("_Zebra", "_Zebra"),
        ] {
            assert_eq!(super::demangled(name), expected);
        }
    }
}
