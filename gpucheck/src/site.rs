//! Where a call stands, and what its source says about it.

use crate::location::Location;
use crate::status::foreign::ForeignStatus;
use crate::status::{Failure, Library};
pub(crate) use gpucheck_syntax::{Callee, ImpliedTarget, Parameter, ResultUse, Role};
use gpucheck_syntax::{Fact, SiteFlags};
use std::hash::{Hash, Hasher};
use std::{panic, ptr};

/// A call as it is written, its line, its column and its `SiteFlags`. A tuple of literals is the quickest to compile.
pub type SiteEntry = (&'static str, u32, u32, u64);

/// The checked calls of one function, and what they share. An expansion writes it as a constant.
pub struct Function {
    pub file: &'static str,
    /// The `type_name` of an item that is declared inside the function.
    pub item_inside: fn() -> &'static str,
    pub sites: &'static [SiteEntry],
    pub options: &'static Options,
}

pub struct Options {
    /// `allow(..)`
    pub allowed: &'static [&'static str],
    /// `statuses(..)`
    pub statuses: &'static [ForeignStatus],
    /// `on_error = report`, or in a destructor.
    pub reports_and_goes_on: bool,
    /// `no_sync`
    pub no_sync: bool,
}

/// The options that an expansion leaves out.
pub const NO_OPTIONS: &Options = &Options { allowed: &[], statuses: &[], reports_and_goes_on: false, no_sync: false };

impl Function {
    pub(crate) const BLANK: Self = Self { file: "", item_inside: || "", sites: &[], options: NO_OPTIONS };

    /// Stands at the call's own span. `Location::caller()` gives that very line there, unless the function is
    /// `#[track_caller]`.
    #[inline(always)]
    #[track_caller]
    pub fn __with_caller(&'static self, index: u32) -> Origin {
        Origin::caller_of(Origin::from((self, index)).site)
    }

    /// As `__with_caller`, for a function with one site. The result is two words, which go to the failing path in
    /// registers.
    #[inline(always)]
    #[track_caller]
    pub fn __only_site(&'static self) -> OnlySite {
        (self, panic::Location::caller())
    }

    pub(crate) fn allows(&self, failure: &Failure) -> bool {
        self.options.allowed.iter().any(|name| failure.answers_to(name))
    }

    pub(crate) fn name(&self) -> Option<String> {
        let (function, _item) = (self.item_inside)().rsplit_once("::")?;
        Some(function.replace("::{{closure}}", ""))
    }
}

pub type OnlySite = (&'static Function, &'static panic::Location<'static>);

/// One checked call.
#[derive(Clone, Copy)]
pub struct Site {
    pub(crate) function: &'static Function,
    entry: &'static SiteEntry,
}

/// The site of one of gpucheck's own functions, from its name, its role and what its slots mean. Its place comes from
/// `Origin::caller_of`.
macro_rules! helper_site {
    ($name:literal) => {
        crate::site::helper_site!($name, Plain)
    };
    ($name:literal, $role:ident $(, $parameter:ident)*) => {
        crate::site::Site::outside_functions(const {
            &($name, 0, 0, crate::site::helper_flags(crate::site::Role::$role, &[$(crate::site::Parameter::$parameter),*]))
        })
    };
}
pub(crate) use helper_site;

pub(crate) const fn helper_flags(role: Role, parameters: &[Parameter]) -> u64 {
    let library = Library::Driver as usize;
    let flags = SiteFlags::new(role, Callee::CudarcFunction, ImpliedTarget::Unknown, ResultUse::Handled, library);
    flags.with_fact(Fact::IsUnsafe, true).with_parameters(parameters).0
}

impl Site {
    /// For a failure that only `Error::from` has met.
    pub(crate) const NO_CALL: Self =
        Self::outside_functions(&("", 0, 0, Self::flags_of(Callee::Unlisted, Role::Plain)));

    pub(crate) const fn flags_of(callee: Callee, role: Role) -> u64 {
        SiteFlags::new(role, callee, ImpliedTarget::Unknown, ResultUse::Handled, Library::Other as usize).0
    }

    pub(crate) const fn outside_functions(entry: &'static SiteEntry) -> Self {
        Self { function: &Function::BLANK, entry }
    }

    /// For a site that no expansion has written. It is never freed.
    pub(crate) fn leak(file: &'static str, entry: SiteEntry) -> Self {
        Self { function: Box::leak(Box::new(Function { file, ..Function::BLANK })), entry: Box::leak(Box::new(entry)) }
    }

    /// The call as written, or a helper's name.
    pub(crate) fn call(self) -> &'static str {
        self.entry.0
    }

    #[inline(always)]
    fn flags(self) -> SiteFlags {
        SiteFlags(self.entry.3)
    }

    #[inline(always)]
    pub(crate) fn role(self) -> Role {
        self.flags().role()
    }

    #[inline(always)]
    pub(crate) fn callee(self) -> Callee {
        self.flags().callee()
    }

    #[inline(always)]
    pub(crate) fn implied_target(self) -> ImpliedTarget {
        self.flags().implied_target()
    }

    #[inline(always)]
    pub(crate) fn result_use(self) -> ResultUse {
        self.flags().result_use()
    }

    /// The library that the call's name points to.
    #[inline(always)]
    pub(crate) fn library(self) -> Library {
        Library::ALL[self.flags().library()]
    }

    #[inline(always)]
    pub(crate) fn is_on_hip(self) -> bool {
        self.flags().has(Fact::IsOnHip)
    }

    /// The source shows that the call stands in an `unsafe` block or function.
    #[inline(always)]
    pub(crate) fn is_unsafe(self) -> bool {
        self.flags().has(Fact::IsUnsafe)
    }

    #[inline(always)]
    pub(crate) fn has_handles(self) -> bool {
        self.flags().has(Fact::HasHandles)
    }

    pub(crate) fn loses_error(self) -> bool {
        self.flags().has(Fact::LosesError)
    }

    pub(crate) fn names_driver_function(self) -> bool {
        self.flags().has(Fact::NamesDriverFunction)
    }

    /// What the slots of its record mean, each with the first slot that it takes.
    #[inline]
    pub(crate) fn parameters(self) -> impl Iterator<Item = (Parameter, usize)> {
        self.flags().parameters()
    }

    #[inline]
    pub(crate) fn slot_of(self, wanted: Parameter) -> Option<usize> {
        self.parameters().find(|&(parameter, _)| parameter == wanted).map(|(_, slot)| slot)
    }
}

/// A site, and the place that called its function, if that is a helper or may be `#[track_caller]`.
///
/// Two origins are equal if they have the same addresses. One place may have several origins, since the compiler is
/// free to copy constants.
#[derive(Clone, Copy)]
pub struct Origin {
    pub(crate) site: Site,
    caller: Option<&'static panic::Location<'static>>,
}

impl Origin {
    #[inline]
    #[track_caller]
    pub(crate) fn caller_of(site: Site) -> Self {
        Self { site, caller: Some(panic::Location::caller()) }
    }

    pub(crate) fn with_site(self, site: Site) -> Self {
        Self { site, ..self }
    }

    /// A helper has no place of its own.
    pub(crate) fn location(self) -> Location {
        let &(_, line, column, _) = self.site.entry;
        match (self.site.function.file, self.caller) {
            ("", Some(caller)) => Location::of(caller),
            (file, _) => Location { file, line, column },
        }
    }

    pub(crate) fn caller(self) -> Option<Location> {
        let own = self.location();
        let caller = Location::of(self.caller?);
        // Line 0 is from a build that leaves locations out.
        let is_elsewhere = caller.line != 0 && (caller.line != own.line || caller.file != own.file);
        is_elsewhere.then_some(caller)
    }

    #[inline]
    fn addresses(self) -> (usize, usize) {
        (ptr::from_ref(self.site.entry).addr(), self.caller.map_or(0, |caller| ptr::from_ref(caller).addr()))
    }

    /// One word to hash. The functions that one macro writes have equal entries, which the linker merges.
    #[inline]
    pub(crate) fn digest(self) -> u64 {
        let (entry, caller) = self.addresses();
        let function = ptr::from_ref(self.site.function).addr();
        entry as u64 ^ (caller as u64).rotate_left(24) ^ (function as u64).rotate_left(44)
    }
}

impl From<Site> for Origin {
    #[inline(always)]
    fn from(site: Site) -> Self {
        Self { site, caller: None }
    }
}

impl From<(&'static Function, u32)> for Origin {
    #[inline(always)]
    fn from((function, index): (&'static Function, u32)) -> Self {
        Site { function, entry: &function.sites[index as usize] }.into()
    }
}

impl From<OnlySite> for Origin {
    #[inline(always)]
    fn from((function, caller): OnlySite) -> Self {
        Self { caller: Some(caller), ..(function, 0).into() }
    }
}

impl PartialEq for Origin {
    /// The linker may merge the entries of two functions in different files.
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.addresses() == other.addresses() && ptr::eq(self.site.function, other.site.function)
    }
}

impl Eq for Origin {}

impl Hash for Origin {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.digest());
    }
}
