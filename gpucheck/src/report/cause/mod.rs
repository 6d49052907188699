//! What gpucheck itself has found to be wrong with a call.

pub(super) mod pointers;

use super::subject::{Image, Matrices, Subject};
use crate::backend::module::{self, Container};
use crate::settings::SETTINGS;
use crate::site::Origin;
use crate::status::{ErrorKind, Failure, code};
use crate::track::arguments::Mismatch;
use crate::track::{Record, demangled};
use pointers::BadPointer;
use std::path::PathBuf;

const NEAREST_NAMES: usize = 4;

#[derive(Clone)]
pub(crate) enum Cause {
    Arguments {
        mismatch: Mismatch,
        was_launched: bool,
    },
    Pointer(BadPointer),
    /// A copy's two addresses are each of the other's kind.
    Reversed {
        is_from_device: bool,
    },
    NotFound {
        name: String,
        kernels: Option<Kernels>,
    },
    NoFile(PathBuf),
    /// The compiler's log.
    BadPtx(Vec<String>),
    Matrices(Matrices),
    /// The call only read the runtime's last error, which this one had left.
    LeftBy(Origin),
}

/// What a module has in place of the kernel that was asked for.
#[derive(Clone)]
pub(crate) struct Kernels {
    pub count: usize,
    /// Those whose C++ name is the one asked for.
    pub mangled: Vec<String>,
    pub nearest: Vec<String>,
}

impl Cause {
    /// Asks the driver about what a failed call was given.
    #[cold]
    pub(crate) fn find(subject: Subject, call: &Record, failure: &Failure) -> Option<Self> {
        let platform = call.target.platform;
        let guard = || platform.enter(call.target.context).ok();
        match (subject, failure.common_code()) {
            (Subject::Free(pointer), Some(code::INVALID_VALUE | code::INVALID_DEVICE_POINTER)) => {
                guard().and_then(|_guard| pointers::of_free(platform, pointer))
            }
            (
                Subject::Copy(ends),
                Some(code::INVALID_VALUE | code::INVALID_DEVICE_POINTER | code::INVALID_COPY_DIRECTION),
            ) => guard().and_then(|_guard| pointers::of_copy(platform, ends, call.bytes.unwrap_or(0))),
            (Subject::Lookup(container, Some(name)), Some(code::NOT_FOUND)) => {
                let names = guard().and_then(|_guard| container.and_then(Container::kernel_names));
                Some(Self::NotFound { kernels: names.map(|names| Kernels::near(&name, names)), name })
            }
            (Subject::Image(image), Some(code::FILE_NOT_FOUND)) => match image()? {
                Image::File(path) => std::path::absolute(path).ok().map(Self::NoFile),
                Image::Bytes(_) => None,
            },
            // The sanitizer would count the second refusal as an error of the program's.
            (Subject::Image(image), Some(code::INVALID_PTX | code::UNSUPPORTED_PTX_VERSION))
                if !SETTINGS.is_sanitized =>
            {
                let log = guard().and_then(|_guard| module::compiler_log(&image()?.into_ptx()?))?;
                let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).map(str::to_owned).collect();
                (!lines.is_empty()).then_some(Self::BadPtx(lines))
            }
            (Subject::Matrices(matrices), None) if failure.kind == ErrorKind::Other => Some(Self::Matrices(matrices)),
            _ => None,
        }
    }
}

impl Kernels {
    fn near(wanted: &str, mut names: Vec<String>) -> Self {
        let count = names.len();
        let is_mangled_form = |name: &mut String| {
            let path = demangled(name);
            let without_template = path.split('<').next().unwrap_or(&path);
            path == wanted || without_template == wanted || without_template.rsplit("::").next() == Some(wanted)
        };
        let mangled = names.extract_if(.., is_mangled_form).take(NEAREST_NAMES).collect();
        names.sort_by_cached_key(|name| (strsim::damerau_levenshtein(&demangled(name), wanted), name.clone()));
        names.truncate(NEAREST_NAMES);
        Self { count, mangled, nearest: names }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_mangled_name_matches_only_by_its_whole_last_part() {
        let names = ["zero", "_ZN6solver4stepIfLi256EEEvPT_i", "_Z5steepf", "stop", "add", "mul", "_Z4stepf"];
        let found = super::Kernels::near("step", names.map(String::from).to_vec());
        assert_eq!(
            (found.count, &found.mangled[..]),
            (7, &["_ZN6solver4stepIfLi256EEEvPT_i", "_Z4stepf"].map(String::from)[..])
        );
        assert_eq!(found.nearest[..2], ["_Z5steepf", "stop"]);
    }
}
