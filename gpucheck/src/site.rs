//! Where a call stands, and what its source says about it.

use crate::status::foreign::ForeignStatus;
use crate::status::{Failure, Library, Platform};
pub use gpucheck_syntax::{Callee, ImpliedTarget, ResultUse, Role};
use std::hash::{Hash, Hasher};
use std::{fmt, panic, ptr};

/// One checked call. An expansion writes it as a constant.
pub struct Site {
    /// The call as written, or a helper's name.
    pub call: &'static str,
    pub file: &'static str,
    pub line: u32,
    pub column: u32,
    /// The `type_name` of an item that is declared inside the function.
    pub item_inside: fn() -> &'static str,
    /// The one that the call's name points to.
    pub library: Library,
    /// The name is from a library on top of HIP, such as hipBLAS.
    pub is_on_hip: bool,
    /// The name, if it is one of the driver API's, which its log repeats.
    pub driver_function: &'static str,
    pub callee: Callee,
    pub role: Role,
    pub implied_target: ImpliedTarget,
    pub result_use: ResultUse,
    /// The user answers for the call with `unsafe`, so its raw handles may go to the driver.
    pub is_unsafe: bool,
    /// How many notes its record gets before the call is made.
    pub notes: u8,
    /// `allow(..)`
    pub allowed: &'static [&'static str],
    /// `statuses(..)`
    pub statuses: &'static [ForeignStatus],
    /// `on_error = report`, or in a destructor.
    pub reports_and_goes_on: bool,
    /// `no_sync`
    pub no_sync: bool,
}

impl Site {
    /// The fields that an expansion leaves out.
    pub const BLANK: Self = Self {
        call: "",
        file: "",
        line: 0,
        column: 0,
        item_inside: || "",
        library: Library::Other,
        is_on_hip: false,
        driver_function: "",
        callee: Callee::Unlisted,
        role: Role::Plain,
        implied_target: ImpliedTarget::Unknown,
        result_use: ResultUse::Handled,
        is_unsafe: false,
        notes: 0,
        allowed: &[],
        statuses: &[],
        reports_and_goes_on: false,
        no_sync: false,
    };

    /// For one of gpucheck's own functions. Its location comes from `Origin::caller_of`.
    pub(crate) const fn helper(name: &'static str) -> Self {
        Self { call: name, library: Library::Driver, callee: Callee::CudarcFunction, ..Self::BLANK }
    }

    /// Stands at the call's own span. `Location::caller()` gives that very line there, unless the
    /// function is `#[track_caller]`. The optimiser works out which.
    #[inline(always)]
    #[track_caller]
    pub fn __with_caller(&'static self) -> Origin {
        let caller = panic::Location::caller();
        // Line 0 is from a build that leaves locations out.
        let is_elsewhere = caller.line() != 0 && (caller.line() != self.line || caller.file() != self.file);
        Origin { site: self, caller: if is_elsewhere { Some(caller) } else { None } }
    }

    /// The one that its name shows.
    #[inline]
    pub(crate) fn platform(&self) -> Option<Platform> {
        match (self.callee, self.library) {
            (Callee::CudarcFunction | Callee::CudarcMethod, _) => Some(Platform::Cuda),
            _ if self.is_on_hip => Some(Platform::Hip),
            // That library is only what a launcher's integer is read as by default.
            (Callee::Launcher, Library::Runtime) => None,
            (_, library) => library.platform(),
        }
    }

    pub(crate) fn allows(&self, failure: &Failure) -> bool {
        self.allowed.iter().any(|name| failure.answers_to(name))
    }

    pub(crate) fn function(&self) -> Option<String> {
        let (function, _item) = (self.item_inside)().rsplit_once("::")?;
        Some(function.replace("::{{closure}}", ""))
    }
}

/// A site, and the place that called its function, if that is a helper or `#[track_caller]`.
///
/// Two are equal if they have the same addresses. One place may have several, since the compiler is
/// free to copy constants.
#[derive(Clone, Copy)]
pub struct Origin {
    pub(crate) site: &'static Site,
    caller: Option<&'static panic::Location<'static>>,
}

impl Origin {
    #[inline]
    #[track_caller]
    pub(crate) fn caller_of(site: &'static Site) -> Self {
        Self { site, caller: Some(panic::Location::caller()) }
    }

    pub(crate) fn with_site(self, site: &'static Site) -> Self {
        Self { site, ..self }
    }

    /// A helper has no place of its own.
    pub(crate) fn location(self) -> Location {
        match (self.site, self.caller) {
            (Site { file: "", .. }, Some(caller)) => Location::of(caller),
            (&Site { file, line, column, .. }, _) => Location { file, line, column },
        }
    }

    pub(crate) fn caller(self) -> Option<Location> {
        self.caller.filter(|_| !self.site.file.is_empty()).map(Location::of)
    }

    fn addresses(self) -> (usize, usize) {
        (ptr::from_ref(self.site).addr(), self.caller.map_or(0, |caller| ptr::from_ref(caller).addr()))
    }
}

impl From<&'static Site> for Origin {
    #[inline(always)]
    fn from(site: &'static Site) -> Self {
        Self { site, caller: None }
    }
}

impl PartialEq for Origin {
    fn eq(&self, other: &Self) -> bool {
        self.addresses() == other.addresses()
    }
}

impl Eq for Origin {}

impl Hash for Origin {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.addresses().hash(hasher);
    }
}

/// A place in the source. It displays as `path:line:column`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub(crate) file: &'static str,
    pub(crate) line: u32,
    pub(crate) column: u32,
}

impl Location {
    fn of(place: &'static panic::Location<'static>) -> Self {
        Self { file: place.file(), line: place.line(), column: place.column() }
    }

    /// The path, as `file!()` gives it.
    #[must_use]
    pub fn file(&self) -> &'static str {
        self.file
    }

    /// The line, from 1. It is 0 for a fault that only unchecked code has met.
    #[must_use]
    pub fn line(&self) -> u32 {
        self.line
    }

    /// The column, from 1.
    #[must_use]
    pub fn column(&self) -> u32 {
        self.column
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str(self.file),
            line => write!(f, "{}:{line}:{}", self.file, self.column),
        }
    }
}
