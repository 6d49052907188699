//! The sizes of each kernel's parameters.
//!
//! Each thread keeps its own, so that a launch takes no lock for them. A handle may come back for
//! another kernel, so they are kept with the kernel's name, and asked for again before any alarm.

use crate::backend::kernel::KernelHandle;
use crate::backend::{ContextGuard, DriverResult, Handle, log};
use crate::settings::SETTINGS;
use crate::site::Origin;
use crate::status::code;
use crate::track::Kernel;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::cell::RefCell;

/// Later parameters are only counted.
const MOST_SIZES: usize = 32;
/// Programs that compile kernels as they run make new ones without end.
const MOST_KERNELS: usize = 4096;

#[derive(Clone, Copy)]
pub(crate) struct Parameters {
    pub count: usize,
    sizes: [u16; MOST_SIZES],
    kernel: KernelHandle,
}

/// A line, how many arguments were seen there, and the position and size of one that did not fit.
pub(super) type ApparentMismatch = (Origin, Option<usize>, Option<(usize, usize)>);

struct Known {
    name: Box<str>,
    /// `None` if the driver cannot say.
    parameters: Option<Parameters>,
    examined: FxHashSet<ApparentMismatch>,
}

thread_local! {
    static KNOWN: RefCell<FxHashMap<KernelHandle, Known>> = const { RefCell::new(FxHashMap::with_hasher(FxBuildHasher)) };
}

/// In a thread-local's destructor nothing is kept.
fn with_known<T>(work: impl FnOnce(&mut FxHashMap<KernelHandle, Known>) -> Option<T>) -> Option<T> {
    KNOWN.try_with(|known| work(&mut known.borrow_mut())).ok()?
}

impl Parameters {
    /// `context` is the kernel's, if it may not be current.
    pub(super) fn of(kernel: Kernel, context: Option<Handle>) -> Option<Self> {
        let kept = |handle: KernelHandle, name: &str| {
            with_known(|all| all.get(&handle).filter(|known| *known.name == *name).map(|known| known.parameters))
        };
        kernel.look_up(kept).flatten().unwrap_or_else(|| Self::ask_again(kernel, context))
    }

    #[cold]
    pub(super) fn ask_again(kernel: Kernel, context: Option<Handle>) -> Option<Self> {
        // A refused question from before the listener started would be taken for the program's.
        log::listen();
        let _guard = ContextGuard::enter(context).ok()?;
        let (handle, name) = kernel.look_up(|handle, name| (handle, Box::<str>::from(name)))?;
        let parameters = match Self::ask(handle) {
            Err(code::NOT_SUPPORTED) => None,
            answer => Some(answer.ok()?),
        };
        with_known(|all| {
            if all.len() == MOST_KERNELS {
                all.clear();
            }
            let is_same = |old: &Known| old.name == name && old.parameters.map(Self::key) == parameters.map(Self::key);
            let examined = all.remove(&handle).filter(is_same).map(|old| old.examined).unwrap_or_default();
            all.insert(handle, Known { name, parameters, examined })
        });
        parameters
    }

    fn key(self) -> (usize, [u16; MOST_SIZES]) {
        (self.count, self.sizes)
    }

    fn ask(kernel: KernelHandle) -> DriverResult<Self> {
        let told_count = match kernel.parameter_count() {
            // The sanitizer would count the question past the last as an error of the program's.
            Err(code::NOT_SUPPORTED) if !SETTINGS.is_sanitized => None,
            count => Some(count?),
        };
        let mut parameters = Self { count: 0, sizes: [0; MOST_SIZES], kernel };
        while Some(parameters.count) != told_count {
            let size = match kernel.parameter_size(parameters.count) {
                Err(code::INVALID_VALUE) if told_count.is_none() => break,
                size => size?,
            };
            if let Some(kept) = parameters.sizes.get_mut(parameters.count) {
                // All of a kernel's parameters together have less than 32 KiB.
                *kept = size as u16;
            }
            parameters.count += 1;
        }
        Ok(parameters)
    }

    /// In bytes, of the first ones.
    pub(crate) fn sizes(&self) -> &[u16] {
        &self.sizes[..self.count.min(MOST_SIZES)]
    }

    pub(super) fn was_examined(&self, apparent: &ApparentMismatch) -> bool {
        with_known(|all| Some(all.get(&self.kernel)?.examined.contains(apparent))) == Some(true)
    }

    pub(super) fn mark_examined(&self, apparent: ApparentMismatch) {
        with_known(|all| Some(all.get_mut(&self.kernel)?.examined.insert(apparent)));
    }
}
