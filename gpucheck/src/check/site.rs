//! What the macros know about a call.
//!
//! Sites are read only off the successful path, so they are shaped for build time: tuple structs
//! that become constants without a `static`, and one string of words in place of many enum paths.

use crate::{Library, Location};
use std::panic;

/// The call's text, its words, its line and column, and its scope.
pub struct Site(pub &'static str, pub &'static str, pub u32, pub u32, pub Scope);

/// The file, the `type_name` of an item declared inside the function, and the allowed statuses.
pub struct Scope(pub &'static str, pub fn() -> &'static str, pub &'static [&'static str]);

/// What the source does with a call's value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    /// `call;`
    Dropped,
    /// `call?`
    Tried,
    /// `call.unwrap()`, `call.map_err(..)?`
    Escalated,
    /// `let _ = call;`
    Discarded,
    /// Anything else.
    Handled,
}

/// The other words of a site.
#[derive(Clone, Copy)]
pub(crate) enum Word {
    /// It has a CUDA name, so its text shows the library's own function.
    Named,
    /// A method of cudarc's safe layer.
    Method,
    Release,
    /// `cudaGetLastError`.
    Clears,
    /// It returns an earlier call's error.
    LastError,
    Launch,
    /// A launch that can hold its stream until the host or a peer acts.
    Holds,
    /// It leaves its stream or context with `blame::begin`.
    Begins,
    /// It leaves the bytes it asks for with `size_argument`.
    Bytes,
    /// Likewise, a count of elements.
    Elements,
    /// It allocates host memory.
    Host,
    NoSync,
    /// A dropped failure is reported, and the code goes on.
    Report,
}

impl Site {
    /// A site for one of gpucheck's own functions. Its location comes from `Origin::caller_of`.
    pub(crate) const fn helper(name: &'static str, words: &'static str) -> Self {
        Self(name, words, 0, 0, Scope("", || "", &[]))
    }

    pub(crate) fn call(&self) -> &'static str {
        self.0
    }

    fn words(&self) -> impl Iterator<Item = &'static str> {
        self.1.split(' ')
    }

    pub(crate) fn is(&self, word: Word) -> bool {
        let spelling = match word {
            Word::Named => "named",
            Word::Method => "method",
            Word::Release => "release",
            Word::Clears => "clears",
            Word::LastError => "last_error",
            Word::Launch => "launch",
            Word::Holds => "holds",
            Word::Begins => "begins",
            Word::Bytes => "bytes",
            Word::Elements => "elements",
            Word::Host => "host",
            Word::NoSync => "no_sync",
            Word::Report => "report",
        };
        self.words().any(|word| word == spelling)
    }

    pub(crate) fn fate(&self) -> Fate {
        let fate = |word| match word {
            "dropped" => Some(Fate::Dropped),
            "tried" => Some(Fate::Tried),
            "escalated" => Some(Fate::Escalated),
            "discarded" => Some(Fate::Discarded),
            _ => None,
        };
        self.words().find_map(fate).unwrap_or(Fate::Handled)
    }

    /// The library that the call's name points to.
    pub(crate) fn library(&self) -> Library {
        self.words().find_map(Library::from_word).unwrap_or(Library::Other)
    }

    pub(crate) fn function(&self) -> Option<String> {
        let (function, _item) = (self.4.1)().rsplit_once("::")?;
        Some(function.replace("::{{closure}}", ""))
    }

    pub(crate) fn allows(&self, status: &str) -> bool {
        self.4.2.contains(&status)
    }
}

/// A site, and for a helper the place that called it.
#[derive(Clone, Copy)]
pub struct Origin {
    pub(crate) site: &'static Site,
    caller: Option<&'static panic::Location<'static>>,
}

impl Origin {
    #[inline]
    pub(crate) fn of(site: &'static Site) -> Self {
        Self { site, caller: None }
    }

    #[inline]
    #[track_caller]
    pub(crate) fn caller_of(site: &'static Site) -> Self {
        Self { site, caller: Some(panic::Location::caller()) }
    }

    pub(crate) fn with_site(self, site: &'static Site) -> Self {
        Self { site, ..self }
    }

    pub(crate) fn location(self) -> Location {
        match self.caller {
            Some(caller) => Location { file: caller.file(), line: caller.line(), column: caller.column() },
            None => Location { file: self.site.4.0, line: self.site.2, column: self.site.3 },
        }
    }

    /// A quick key. One place may have several, since the compiler is free to copy constants.
    #[inline]
    pub(crate) fn address(self) -> (usize, usize) {
        (std::ptr::from_ref(self.site).addr(), self.caller.map_or(0, |caller| std::ptr::from_ref(caller).addr()))
    }
}
