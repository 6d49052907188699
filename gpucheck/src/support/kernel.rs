//! The launch that `gpu_kernel!` makes.

use crate::adapter::kernel_operands::{Axes, Integer, KernelArgument, Launchable};
use crate::adapter::resource::StreamOption;
use crate::adapter::{self, runtime};
use crate::backend::{self, context, stream};
use crate::policy;
use crate::report::subject::Shape;
use crate::report::{Incident, Result};
use crate::site::{Origin, Role};
use crate::status::{ErrorKind, Library};
use crate::track::arguments::{Argument, Mismatch};
use crate::track::{Kernel, Record, Target};
use std::marker::PhantomData;

/// One argument, which lives to the end of the launch's statement.
pub struct Passed<'a> {
    argument: Argument,
    place: usize,
    value: PhantomData<&'a ()>,
}

impl<'a> Passed<'a> {
    #[inline]
    pub fn new<T: KernelArgument<Kind>, Kind>(value: &'a T, text: &'static str) -> Self {
        Self {
            argument: Argument::of(text, value),
            place: std::ptr::from_ref(value).expose_provenance(),
            value: PhantomData,
        }
    }
}

/// What stands between `<<<` and `>>>`.
pub struct Configuration {
    sizes: [[i128; 3]; 2],
    shared_bytes: i128,
    target: Target,
}

impl Configuration {
    #[inline]
    pub fn new(
        grid: impl Axes,
        block: impl Axes,
        shared_bytes: impl Integer,
        stream: &(impl StreamOption + ?Sized),
    ) -> Self {
        Self { sizes: [grid.axes(), block.axes()], shared_bytes: shared_bytes.widened(), target: stream.target() }
    }

    /// Otherwise it says which number does not fit.
    fn narrowed(&self) -> Result<([[u32; 3]; 2], u32), String> {
        let narrow = |what: &str, size: i128| {
            u32::try_from(size).map_err(|_| format!("{what} is {size}, and a launch takes 0 to {}", u32::MAX))
        };
        let axes =
            |what: &str, [x, y, z]: [i128; 3]| Ok::<_, String>([narrow(what, x)?, narrow(what, y)?, narrow(what, z)?]);
        let sizes = [axes("a side of the grid", self.sizes[0])?, axes("a side of the block", self.sizes[1])?];
        Ok((sizes, narrow("the shared memory's size", self.shared_bytes)?))
    }
}

/// # Safety
///
/// The kernel and the stream are live, and the kernel is sound with these arguments.
#[inline]
pub unsafe fn gpu_kernel<const COUNT: usize>(
    (origin, no_sync): (Origin, bool),
    kernel: &(impl Launchable + ?Sized),
    configuration: Configuration,
    arguments: [Passed<'_>; COUNT],
) -> Result<()> {
    let (kernel, places) = (kernel.kernel(), arguments.each_ref().map(|passed| passed.place));
    let mut record = Record::new(origin, Role::Launch, configuration.target);
    (record.no_sync, record.kernel) = (no_sync, Some(kernel));
    // SAFETY: the caller's promise, and each place is borrowed.
    unsafe { launch(record, kernel, &configuration, &arguments, &places) }
}

/// # Safety
///
/// As for `gpu_kernel`.
unsafe fn launch(
    mut record: Record,
    kernel: Kernel,
    configuration: &Configuration,
    arguments: &[Passed<'_>],
    places: &[usize],
) -> Result<()> {
    policy::start();
    let (origin, target) = (record.origin, record.target);
    let (sizes, shared_bytes) =
        configuration.narrowed().map_err(|reason| policy::refusal(origin, &target, ErrorKind::SizeOverflow, reason))?;
    let stream = target.stream().unwrap_or(stream::NULL);
    enter_context(&target)
        .map_err(|code| policy::gather(Incident::of_failed_call(&record, adapter::failure(Library::Driver, code))))?;
    if let Some(mismatch) = Mismatch::find(kernel, arguments.iter().map(|passed| passed.argument)) {
        return Err(policy::wrong_arguments(&record, mismatch, false));
    }
    record.begin();
    // SAFETY: the caller's promise.
    let (library, code) = unsafe {
        match kernel {
            Kernel::OfRuntime(symbol, _) => {
                (Library::Runtime, runtime::launch(symbol, sizes, shared_bytes, stream, places))
            }
            Kernel::Function(handle)
            | Kernel::OfDriver(handle)
            | Kernel::OfHip { handle, .. }
            | Kernel::Graph(handle) => (
                Library::Driver,
                backend::kernel::launch(handle, sizes, shared_bytes, stream, places).err().unwrap_or(0),
            ),
        }
    };
    if code == 0 {
        return adapter::end_good_call(&mut record).map_or(Ok(()), |fault| Err(adapter::take_over(fault)));
    }
    let mut incident = Incident::of_failed_call(&record, adapter::failure(library, code));
    incident.shape = Some(Shape::new(sizes[0], sizes[1], shared_bytes as usize));
    Err(adapter::take_over(incident))
}

/// As the safe layer does for its streams, and the runtime for the null stream.
fn enter_context(target: &Target) -> backend::DriverResult<()> {
    match (target.context, target.stream()) {
        (Some(own), _) => context::bind(own),
        (None, Some(handle)) if !stream::is_implicit(handle) && context::current() == Ok(0) => {
            context::bind(stream::context(handle)?)
        }
        (None, _) => context::ensure_current(),
    }
}
