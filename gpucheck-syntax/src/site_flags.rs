//! All that the source says about a call, in one integer. The macros write it, and the runtime crate reads it.

use crate::{Callee, ImpliedTarget, Parameter, ResultUse, Role};

/// The variants of `gpucheck::Library`, in the order of their numbers.
pub const LIBRARY_VARIANTS: [&str; 13] = [
    "Driver", "Runtime", "Nvrtc", "Cublas", "CublasLt", "Curand", "Cufft", "Cusolver", "Cusparse", "Cudnn", "Nccl",
    "Other", "Hip",
];

/// How many slots a call has for its operands. A raw launch needs the most.
pub const SLOTS: usize = 9;

/// A fact about a site that is true or false.
#[derive(Clone, Copy)]
pub enum Fact {
    /// The name is from a library on top of HIP, such as hipBLAS.
    IsOnHip,
    /// The user answers for the call with `unsafe`, so its raw handles may go to the driver.
    IsUnsafe,
    /// The call's text has the name of one of the driver API's functions, which the driver's log repeats.
    NamesDriverFunction,
    /// Some slot has a stream, a kernel, a graph, an event or a context. `with_parameters` sets this.
    HasHandles,
    /// The code around the call only tests its value, as `.is_ok()` does, and so cannot store its error.
    LosesError,
}

/// A run of bits.
#[derive(Clone, Copy)]
struct Field {
    start: u32,
    bits: u32,
}

impl Field {
    const fn then(self, bits: u32) -> Self {
        Self { start: self.start + self.bits, bits }
    }
}

const ROLE: Field = Field { start: 0, bits: 4 };
const CALLEE: Field = ROLE.then(3);
const IMPLIED_TARGET: Field = CALLEE.then(2);
const RESULT_USE: Field = IMPLIED_TARGET.then(3);
const LIBRARY: Field = RESULT_USE.then(4);
const FACTS: Field = LIBRARY.then(5);
const PARAMETER_BITS: u32 = 6;
const MOST_PARAMETERS: usize = 7;
const PARAMETERS: Field = FACTS.then(PARAMETER_BITS * MOST_PARAMETERS as u32);

/// The packed facts.
#[derive(Clone, Copy)]
pub struct SiteFlags(pub u64);

impl SiteFlags {
    /// `library` is an index into [`LIBRARY_VARIANTS`].
    #[must_use]
    pub const fn new(
        role: Role,
        callee: Callee,
        implied_target: ImpliedTarget,
        result_use: ResultUse,
        library: usize,
    ) -> Self {
        Self(0)
            .with(ROLE, role as u64)
            .with(CALLEE, callee as u64)
            .with(IMPLIED_TARGET, implied_target as u64)
            .with(RESULT_USE, result_use as u64)
            .with(LIBRARY, library as u64)
    }

    /// Adds the fact if it is true.
    #[must_use]
    pub const fn with_fact(self, fact: Fact, is_true: bool) -> Self {
        self.with(FACTS, (is_true as u64) << fact as u32)
    }

    /// Says what the call's slots mean. Each parameter takes as many as its [width](Parameter::width).
    #[must_use]
    pub const fn with_parameters(self, parameters: &[Parameter]) -> Self {
        use Parameter::{Context, Event, Executable, Kernel, Stream};
        assert!(parameters.len() <= MOST_PARAMETERS);
        let mut packed = 0;
        let mut slots = 0;
        let mut has_handles = false;
        let mut rest = parameters;
        while let [earlier @ .., last] = rest {
            packed = packed << PARAMETER_BITS | *last as u64;
            slots += last.width();
            has_handles |= matches!(last, Stream | Kernel | Executable | Event | Context);
            rest = earlier;
        }
        assert!(slots <= SLOTS);
        self.with(PARAMETERS, packed).with_fact(Fact::HasHandles, has_handles)
    }

    const fn with(self, field: Field, value: u64) -> Self {
        assert!(value >> field.bits == 0);
        Self(self.0 | value << field.start)
    }

    #[inline(always)]
    fn read(self, field: Field) -> u64 {
        self.0 >> field.start & ((1 << field.bits) - 1)
    }

    /// What the call does.
    #[inline(always)]
    #[must_use]
    pub fn role(self) -> Role {
        Role::from_number(self.read(ROLE))
    }

    /// Whose function it calls.
    #[inline(always)]
    #[must_use]
    pub fn callee(self) -> Callee {
        Callee::from_number(self.read(CALLEE))
    }

    /// Where it acts when no operand says so.
    #[inline(always)]
    #[must_use]
    pub fn implied_target(self) -> ImpliedTarget {
        ImpliedTarget::from_number(self.read(IMPLIED_TARGET))
    }

    /// What becomes of its value.
    #[inline(always)]
    #[must_use]
    pub fn result_use(self) -> ResultUse {
        ResultUse::from_number(self.read(RESULT_USE))
    }

    /// The library that its name points to, as an index into [`LIBRARY_VARIANTS`].
    #[inline(always)]
    #[must_use]
    pub fn library(self) -> usize {
        self.read(LIBRARY) as usize
    }

    /// Whether the fact is true of it.
    #[inline(always)]
    #[must_use]
    pub fn has(self, fact: Fact) -> bool {
        self.read(FACTS) >> fact as u32 & 1 == 1
    }

    /// What its slots mean, each with the first slot that it takes.
    #[inline]
    pub fn parameters(self) -> impl Iterator<Item = (Parameter, usize)> {
        let mut rest = self.read(PARAMETERS);
        let mut next_slot = 0;
        // `Parameter::Value` is number 0, and is never an operand.
        std::iter::from_fn(move || {
            if rest == 0 {
                return None;
            }
            let parameter = Parameter::from_number(rest % (1 << PARAMETER_BITS));
            let slot = next_slot;
            rest >>= PARAMETER_BITS;
            next_slot += parameter.width();
            Some((parameter, slot))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_variant_of_each_field_comes_back_beside_the_others() {
        let parameters = [Parameter::NewExecutable, Parameter::Grid, Parameter::Name, Parameter::Stream];
        let flags = SiteFlags::new(
            *Role::ALL.last().unwrap(),
            *Callee::ALL.last().unwrap(),
            *ImpliedTarget::ALL.last().unwrap(),
            *ResultUse::ALL.last().unwrap(),
            LIBRARY_VARIANTS.len() - 1,
        );
        let flags = flags.with_fact(Fact::NamesDriverFunction, true).with_parameters(&parameters);
        assert_eq!(
            (flags.role(), flags.callee(), flags.implied_target(), flags.result_use()),
            (Role::PeekAtLastError, Callee::Unlisted, ImpliedTarget::CurrentContext, ResultUse::Handled)
        );
        assert_eq!(LIBRARY_VARIANTS[flags.library()], "Hip");
        assert_eq!([Fact::IsUnsafe, Fact::NamesDriverFunction].map(|fact| flags.has(fact)), [false, true]);
        assert_eq!(
            flags.parameters().collect::<Vec<_>>(),
            parameters.into_iter().zip([0, 1, 4, 6]).collect::<Vec<_>>()
        );
    }
}
