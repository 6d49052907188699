//! Follows a launch builder from `launch_builder` to its launch.

use super::notes::Notes;
use crate::adapter::resource::{Resource, Seen};
use crate::adapter::{debug_output, operands};
use crate::policy;
use crate::track::arguments::{Argument, Comparison};
use crate::track::{Kernel, Target};

/// What a builder was given. It is plain data, beside the user's own variable.
pub struct Builder {
    pub(super) stream: Option<Target>,
    kernel: Option<Kernel>,
    arguments: Option<Comparison>,
}

impl Builder {
    pub const UNKNOWN: Self = Self { stream: None, kernel: None, arguments: None };

    #[inline(never)]
    pub fn __function<T>(&mut self, function: T) -> T {
        self.kernel = operands::safe_function(&function).map(Kernel::Function);
        if let (Some(kernel), Some(stream)) = (self.kernel, self.stream) {
            self.arguments = Comparison::begin(kernel, stream.context, true);
        }
        function
    }

    /// The argument comes first, since it may await.
    #[inline(never)]
    pub fn argument<T>(argument: T, text: &'static str, builder: &mut Self) -> T {
        if let Some(comparison) = &mut builder.arguments {
            let (primitive, place) = Argument::behind_reference(text, &argument).unzip();
            comparison.add(primitive.or(operands::is_buffer_reference::<T>().then(|| Argument::buffer(text))), place);
        }
        argument
    }

    /// Notes the receiver of a `launch`, which need not be a builder at all.
    pub(super) fn note_launch(&self, receiver: &(impl Resource + ?Sized), notes: &mut Notes) {
        let (seen, out_of_sight);
        let comparison = if let Self { stream: Some(target), kernel: kernel @ Some(_), arguments } = self {
            seen = Seen { kernel: *kernel, ..Seen::on(*target) };
            arguments
        } else {
            seen = receiver.look();
            let kernel = seen.kernel.filter(|_| receiver.builder().is_some());
            out_of_sight = kernel.and_then(|kernel| Comparison::begin(kernel, seen.target.context, false));
            &out_of_sight
        };
        notes.take_in(seen);
        let pushed = || debug_output::pushed_arguments(receiver.builder()?);
        match comparison.as_ref().and_then(|comparison| comparison.conclude(notes.record.origin, pushed)) {
            Some(mismatch) if mismatch.is_short() && notes.may_refuse => notes.refusal = Some(Box::new(mismatch)),
            Some(mismatch) => policy::report(&policy::wrong_arguments(&notes.record, mismatch, true)),
            None => {}
        }
        notes.noted(());
    }
}
