//! Compares a launch's arguments with its kernel's parameters.

mod argument;
mod parameters;

use super::Kernel;
use crate::backend::Handle;
use crate::site::Origin;
pub(crate) use argument::{Argument, Value};
use parameters::Parameters;

/// How a launch differs from what its kernel takes.
#[derive(Clone, Copy)]
pub(crate) struct Mismatch {
    pub parameters: Parameters,
    /// How many arguments the launch has.
    pub given: usize,
    /// The first that does not fit or is one too many, and its position from 0.
    pub misfit: Option<(usize, Argument)>,
}

impl Mismatch {
    fn found(parameters: Parameters, given: usize, misfit: Option<(usize, Argument)>) -> Option<Self> {
        (given != parameters.count || misfit.is_some()).then_some(Self { parameters, given, misfit })
    }

    /// For a launch whose arguments are all in sight.
    pub(crate) fn find(kernel: Kernel, arguments: impl ExactSizeIterator<Item = Argument> + Clone) -> Option<Self> {
        let against = |parameters: Parameters| {
            let misfit =
                arguments.clone().enumerate().find(|(position, argument)| is_misfit(&parameters, *position, argument));
            Self::found(parameters, arguments.len(), misfit)
        };
        against(Parameters::of(kernel, None)?).and_then(|_| against(Parameters::ask_again(kernel, None)?))
    }

    /// The driver would read past the end of the list.
    pub(crate) fn is_short(&self) -> bool {
        self.given < self.parameters.count
    }
}

fn is_misfit(parameters: &Parameters, position: usize, argument: &Argument) -> bool {
    position >= parameters.count || parameters.sizes().get(position).is_some_and(|&size| !argument.fits(size.into()))
}

/// Follows the arguments of a launch builder, some of which may be pushed out of sight.
#[derive(Clone, Copy)]
pub(crate) struct Comparison {
    kernel: Kernel,
    context: Option<Handle>,
    parameters: Parameters,
    /// `None` for a builder that is out of sight altogether.
    seen: Option<usize>,
    /// Until an argument's type is one that may push any number.
    is_in_step: bool,
    /// With the place that the builder got for it, if that is known.
    misfit: Option<(usize, Argument, Option<usize>)>,
}

impl Comparison {
    pub(crate) fn begin(kernel: Kernel, context: Option<Handle>, is_in_sight: bool) -> Option<Self> {
        let (parameters, seen) = (Parameters::of(kernel, context)?, is_in_sight.then_some(0));
        Some(Self { kernel, context, parameters, seen, is_in_step: true, misfit: None })
    }

    pub(crate) fn add(&mut self, argument: Option<Argument>, place: Option<usize>) {
        let Some(position) = self.seen else { return };
        self.seen = Some(position + 1);
        self.is_in_step &= argument.is_some();
        if let Some(argument) = argument.filter(|_| self.is_in_step && self.misfit.is_none())
            && is_misfit(&self.parameters, position, &argument)
        {
            self.misfit = Some((position, argument, place));
        }
    }

    /// `pushed` gives the place of each argument that the builder has. That is slow, so each apparent mismatch is
    /// examined once, unless the launch has to be refused.
    #[inline]
    pub(crate) fn conclude(&self, origin: Origin, pushed: impl FnOnce() -> Option<Vec<usize>>) -> Option<Mismatch> {
        if self.seen == Some(self.parameters.count) && self.misfit.is_none() {
            return None;
        }
        let apparent = (origin, self.seen, self.misfit.map(|(position, argument, _)| (position, argument.size)));
        if self.parameters.was_examined(&apparent) {
            return None;
        }
        let mismatch = pushed().and_then(|pushed| self.confirm(&pushed));
        if !mismatch.is_some_and(|mismatch| mismatch.is_short()) {
            self.parameters.mark_examined(apparent);
        }
        mismatch
    }

    #[cold]
    fn confirm(&self, pushed: &[usize]) -> Option<Mismatch> {
        let parameters = Parameters::ask_again(self.kernel, self.context)?;
        let misfit = self.misfit.filter(|(position, argument, place)| {
            let is_there = place.map_or(self.seen == Some(pushed.len()), |place| pushed.get(*position) == Some(&place));
            is_there && is_misfit(&parameters, *position, argument)
        });
        Mismatch::found(parameters, pushed.len(), misfit.map(|(position, argument, _)| (position, argument)))
    }
}
