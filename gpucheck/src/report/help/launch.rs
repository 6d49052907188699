//! Which limit a refused launch has run into.

use crate::report::facts::{KernelLimits, LaunchLimits, Report, SharedMemoryMode};
use crate::site::{Callee, Role};
use crate::status::{ErrorKind, code};
use crate::track::operands::Shape;

const NO_WORK: &str = "a grid or block of 0 is an error: `gpucheck::launch::config_for` gives `None` for no work, and does not wrap at 2^32 elements";

pub(super) fn advise(report: &Report) -> Option<String> {
    match exceeded_limits(report) {
        _ if matches!(report.kind, ErrorKind::KernelArguments | ErrorKind::OutOfMemory) => None,
        exceeded if !exceeded.is_empty() => Some(exceeded.join("\n")),
        _ if report.shape.is_some() && report.kernel_limits.is_some() => None,
        _ => from_the_drivers_words(report, &report.environment.launch_limits?),
    }
}

/// The limits that the shape is known to be beyond.
pub(in crate::report) fn exceeded_limits(report: &Report) -> Vec<String> {
    let (Some(shape), Some(card)) = (&report.shape, &report.environment.launch_limits) else { return Vec::new() };
    let kernel = report.kernel_limits.as_ref();
    let no_work = (shape.grid.contains(&0) || shape.block.contains(&0)).then(|| NO_WORK.into());
    let block = threads(shape, card, kernel).or_else(|| axis("block", shape.block, card.block));
    [no_work, block, axis("grid", shape.grid, card.grid), shared_memory(shape, card, kernel)]
        .into_iter()
        .flatten()
        .collect()
}

fn axis(what: &str, given: [u32; 3], most: [u32; 3]) -> Option<String> {
    let axis = (0..3).find(|&axis| given[axis] > most[axis])?;
    Some(format!("the {what} is {} long in {}, and may be at most {}", given[axis], ["x", "y", "z"][axis], most[axis]))
}

fn threads(shape: &Shape, card: &LaunchLimits, kernel: Option<&KernelLimits>) -> Option<String> {
    let given = shape.threads();
    let most = kernel.map_or(card.threads, |kernel| kernel.threads);
    (given > most.into()).then(|| format!("{}, and not {given}{}", at_most(most), why_so_few(card, kernel)))
}

fn at_most(threads: u32) -> String {
    format!("use at most {threads} threads in a block")
}

fn why_so_few(card: &LaunchLimits, kernel: Option<&KernelLimits>) -> String {
    /// Registers are handed out to 4 warps at a time, and to each thread in eights.
    const THREADS_AT_A_TIME: u32 = 128;
    let Some(kernel) = kernel.filter(|kernel| kernel.threads < card.threads) else { return String::new() };
    let each = kernel.registers_per_thread;
    let all = card.registers;
    if kernel.threads < all / each.max(1).next_multiple_of(8) / THREADS_AT_A_TIME * THREADS_AT_A_TIME {
        ": the kernel's `__launch_bounds__` says so".into()
    } else {
        format!(
            ": each takes {each} registers of the block's {all}. `__launch_bounds__` with more threads makes the compiler use fewer"
        )
    }
}

fn shared_memory(shape: &Shape, card: &LaunchLimits, kernel: Option<&KernelLimits>) -> Option<String> {
    let given = shape.shared_bytes;
    let kernel = kernel?;
    let fixed = kernel.static_shared_bytes;
    let on_request = card.shared_bytes_on_request.saturating_sub(fixed);
    let could_fit = given <= on_request as usize;
    let (allowed, cure) = match kernel.shared_memory_mode {
        SharedMemoryMode::ByAttribute if could_fit => (
            kernel.dynamic_shared_bytes,
            format!("raise its MAX_DYNAMIC_SHARED_SIZE_BYTES, which this card lets go up to {on_request}"),
        ),
        SharedMemoryMode::ByAttribute => (
            kernel.dynamic_shared_bytes,
            format!("even with its MAX_DYNAMIC_SHARED_SIZE_BYTES raised, this card allows only {on_request}"),
        ),
        SharedMemoryMode::Portable => (
            card.shared_bytes.saturating_sub(fixed),
            format!("its SHARED_MEMORY_MODE is REQUIRE_PORTABLE, and ALLOW_NON_PORTABLE gives up to {on_request}"),
        ),
        SharedMemoryMode::NonPortable => {
            (on_request, "that is all that this card gives in its SHARED_MEMORY_MODE".into())
        }
        // The driver's own reason has that limit.
        SharedMemoryMode::Oversized => return None,
    };
    let beside = if fixed == 0 { String::new() } else { format!(" beside its {fixed} bytes of static") };
    (given > allowed as usize).then(|| {
        format!("the kernel may have {allowed} bytes of dynamic shared memory{beside}, and not {given}: {cure}")
    })
}

/// For a launch whose shape or kernel is out of sight, as inside a launcher.
fn from_the_drivers_words(report: &Report, card: &LaunchLimits) -> Option<String> {
    let mentions =
        |words: &[&str]| report.reason.iter().any(|line| words.iter().any(|word| line.to_lowercase().contains(word)));
    let code = report.cuda_code()?;
    let site = report.origin.site;
    let kernel = report.kernel_limits.as_ref();
    let shared = card.shared_bytes;
    let registers = card.registers;
    let threads = match kernel {
        Some(limits) => at_most(limits.threads) + &why_so_few(card, kernel),
        None => at_most(card.threads) + ", and fewer for a kernel with `__launch_bounds__` or many registers",
    };
    Some(match code {
        code::LAUNCH_OUT_OF_RESOURCES if kernel.is_some() => threads,
        code::LAUNCH_OUT_OF_RESOURCES => {
            format!(
                "a block has {registers} registers for all its threads: use fewer threads, and check the argument count"
            )
        }
        code::INVALID_VALUE | code::INVALID_CONFIGURATION if mentions(&["shared memory"]) => format!(
            "a block gets {shared} bytes of shared memory, static and dynamic together, or up to {} once the kernel's MAX_DYNAMIC_SHARED_SIZE_BYTES is raised",
            card.shared_bytes_on_request
        ),
        code::INVALID_VALUE | code::INVALID_CONFIGURATION if mentions(&["nonzero"]) => NO_WORK.into(),
        code::INVALID_VALUE | code::INVALID_CONFIGURATION if mentions(&["block dim", "block size", "threads"]) => {
            threads
        }
        code::INVALID_VALUE | code::INVALID_CONFIGURATION
            if report.reason.is_empty() && site.role() == Role::Launch && site.callee() != Callee::Launcher =>
        {
            format!("a launch needs a grid and block above 0 and at most {shared} bytes of shared memory; {threads}")
        }
        _ => return None,
    })
}
