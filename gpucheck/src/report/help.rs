//! Advice, from a report's facts alone. A new hint is one function and one entry in `HINTS`.

use super::render::Size;
use super::{Cause, Place, Report};
use crate::site::{Callee, Role};
use crate::status::{ErrorKind, Library, code};
use crate::track::allocations::Memory;

const HINTS: &[fn(&Report) -> Option<String>] = &[
    no_driver,
    devices,
    context,
    module,
    zero_size,
    arguments,
    launch_shape,
    capture,
    host_callback,
    out_of_memory,
    fault,
    last_error,
];

pub(super) fn advise(report: &Report) -> Vec<String> {
    if report.is_deferred {
        return Vec::new();
    }
    HINTS.iter().filter_map(|hint| hint(report)).collect()
}

fn reason_mentions(report: &Report, words: &[&str]) -> bool {
    report.reason.iter().any(|line| words.iter().any(|word| line.to_lowercase().contains(word)))
}

fn no_driver(report: &Report) -> Option<String> {
    Some(match report.cuda_code() {
        Some(code::STUB_LIBRARY) => {
            "the toolkit's stub was loaded as the driver: take its `stubs` folder off LD_LIBRARY_PATH".into()
        }
        Some(code::INSUFFICIENT_DRIVER) if report.environment.has_driver => {
            let (major, minor) = report.environment.cuda_version?;
            format!(
                "the driver supports CUDA {major}.{minor}, which is older than this runtime: update it, or use an older toolkit"
            )
        }
        code if report.kind == ErrorKind::NoDriver
            || (code == Some(code::NOT_INITIALIZED) && !report.environment.has_driver) =>
        {
            "install the NVIDIA driver; in a container, pass the GPU through".into()
        }
        _ => return None,
    })
}

fn devices(report: &Report) -> Option<String> {
    if !matches!(report.cuda_code()?, code::NO_DEVICE | code::INVALID_DEVICE) {
        return None;
    }
    let visible =
        report.environment.visible_devices.as_ref().map_or("is not set".into(), |list| format!("is {list:?}"));
    let count = match report.environment.device_count {
        0 => "no device".into(),
        1 => "1 device, ordinal 0".into(),
        count => format!("{count} devices, ordinals 0 to {}", count - 1),
    };
    Some(format!("this process sees {count}; CUDA_VISIBLE_DEVICES {visible}"))
}

fn context(report: &Report) -> Option<String> {
    Some(match (report.cuda_code()?, &report.place) {
        (code::NOT_INITIALIZED, Place::NoContext) => {
            "call `CudaContext::new`, `cudaSetDevice` or `cuInit` first; a forked child cannot use its parent's CUDA"
                .into()
        }
        (code::INVALID_CONTEXT, Place::NoContext) => {
            let name = &report.environment.thread;
            format!(
                "a context is current on one thread at a time, and thread {name} has none: call `bind_to_thread` or `cudaSetDevice` on it"
            )
        }
        (code::CONTEXT_IS_DESTROYED, _) => "the context was dropped or reset while this thread still used it".into(),
        _ => return None,
    })
}

fn module(report: &Report) -> Option<String> {
    Some(match report.cuda_code()? {
        code::UNSUPPORTED_PTX_VERSION => {
            let (major, minor) = report.environment.cuda_version?;
            format!(
                "the PTX is from a toolkit newer than this driver's CUDA {major}.{minor}: build with {major}.{minor} or older, ship a cubin, or update the driver"
            )
        }
        code::NO_BINARY_FOR_GPU => {
            let (major, minor) = report.place.device()?.compute_capability();
            format!(
                "the module has no code for this card's compute capability {major}.{minor}: build with `-arch=sm_{major}{minor}`"
            )
        }
        code::INVALID_PTX => {
            let (major, minor) = report.place.device()?.compute_capability();
            format!(
                "the PTX did not compile for compute capability {major}.{minor}: `ptxas -arch=sm_{major}{minor}` on it shows why"
            )
        }
        code::INVALID_IMAGE => "this is not PTX, a cubin or a fatbin; PTX text must end with a NUL byte".into(),
        code::NOT_FOUND => "C++ mangles names: declare the kernel or global `extern \"C\"`".into(),
        _ => return None,
    })
}

fn zero_size(report: &Report) -> Option<String> {
    (report.cuda_code()? == code::INVALID_VALUE && report.request.as_ref()?.bytes == Some(0)).then(|| {
        "this call rejects 0 bytes; `gpucheck::mem::raw::malloc` and the other `gpucheck::mem` helpers accept them"
            .into()
    })
}

fn arguments(report: &Report) -> Option<String> {
    let Cause::Arguments { mismatch, .. } = report.cause.as_ref()?;
    let advice = match mismatch.misfit {
        Some(_) if mismatch.given == mismatch.parameters.count => {
            "give the argument its parameter's type: a bare `1.0` is an `f64`, and a bare `1` an `i32`"
        }
        _ => "hold the arguments against the kernel's declaration, in the build of it that was loaded",
    };
    Some(advice.into())
}

fn launch_shape(report: &Report) -> Option<String> {
    if report.kind == ErrorKind::KernelArguments {
        return None;
    }
    let (code, limits, site) = (report.cuda_code()?, report.environment.block_limits?, report.origin.site);
    let (threads, shared) = (limits.threads, limits.shared_bytes);
    if code == code::LAUNCH_OUT_OF_RESOURCES {
        let registers = limits.registers;
        return Some(format!(
            "a block has {registers} registers for all its threads: use fewer threads, and check the argument count"
        ));
    }
    if !matches!(code, code::INVALID_VALUE | code::INVALID_CONFIGURATION) {
        return None;
    }
    Some(if reason_mentions(report, &["shared memory"]) {
        let most = limits.shared_bytes_on_request;
        format!(
            "a block gets {shared} bytes of shared memory, or up to {most} once the kernel's MAX_DYNAMIC_SHARED_SIZE_BYTES is raised"
        )
    } else if reason_mentions(report, &["nonzero"]) {
        "a grid or block of 0 is an error: `gpucheck::launch::config_for` gives `None` for no work, and does not wrap at 2^32 elements".into()
    } else if reason_mentions(report, &["block dim", "block size", "threads"]) {
        format!("use at most {threads} threads in a block")
    } else if report.reason.is_empty() && site.role == Role::Launch && site.callee != Callee::Launcher {
        format!(
            "a launch needs a grid and block above 0, at most {threads} threads in a block, and at most {shared} bytes of shared memory"
        )
    } else {
        return None;
    })
}

fn capture(report: &Report) -> Option<String> {
    let advice = match report.cuda_code()? {
        code::CAPTURE_UNSUPPORTED => {
            "a graph capture is under way, which forbids syncs and plain allocations, and this call has broken it: move the call outside the capture, or use its `Async` form"
        }
        code::CAPTURE_INVALIDATED if !report.capture_breakers.is_empty() => {
            "a capture forbids that call, on any thread in global mode: move it, or the drop that makes it, outside the capture"
        }
        code::CAPTURE_INVALIDATED => {
            "an earlier call that is forbidden during capture broke this one, on this thread or another: end the capture and look for that call's failure"
        }
        code::CAPTURE_IMPLICIT => {
            "the null stream cannot be used while a blocking stream captures: use a non-blocking stream for one of them"
        }
        _ => return None,
    };
    Some(advice.into())
}

fn host_callback(report: &Report) -> Option<String> {
    (report.cuda_code()? == code::NOT_PERMITTED && report.environment.is_in_host_callback)
        .then(|| "a host callback may not call CUDA: hand the work to another thread".into())
}

fn out_of_memory(report: &Report) -> Option<String> {
    if report.kind != ErrorKind::OutOfMemory {
        return None;
    }
    let request = report.request.as_ref()?;
    if request.memory == Memory::Pinned {
        return Some(
            "pinned memory is the host's RAM and cannot be swapped: pin less, or stage the copy in pieces".into(),
        );
    }
    let (bytes, usage) = (request.bytes?, report.usage.as_ref()?);
    Some(if bytes > usage.total() as u128 {
        format!(
            "the whole card has {}: check the size, which may have been multiplied twice or gone negative",
            Size::of(usage.total())
        )
    } else if bytes > usage.free() as u128 && bytes <= usage.available() as u128 {
        "the pool's idle memory would cover it: sync the streams that freed it, or trim the pool".into()
    } else {
        "the context is unharmed: free something, or ask for less".into()
    })
}

fn fault(report: &Report) -> Option<String> {
    let advice = match report.underlying_fault.or(report.cuda_code()).filter(|_| report.kind == ErrorKind::Fault)? {
        code::ILLEGAL_ADDRESS => {
            "a kernel used a bad pointer: out of bounds, freed, or the host's. `compute-sanitizer` finds the line"
        }
        code::MISALIGNED_ADDRESS => {
            "a kernel's load or store was not aligned to its size: look for pointer casts and byte offsets"
        }
        code::ASSERT => "an `assert` in a kernel failed, and the driver printed which to stderr",
        code::LAUNCH_TIMEOUT => "a kernel outran the watchdog of a card that drives a display: split the work",
        code::HARDWARE_STACK_ERROR => {
            "a kernel overran its stack: look for deep recursion, or raise CU_LIMIT_STACK_SIZE"
        }
        code::ILLEGAL_INSTRUCTION => {
            "a kernel ran an illegal instruction: look for a bad function pointer, or a barrier that not all threads reach"
        }
        code::INVALID_ADDRESS_SPACE => {
            "a kernel used an instruction on the wrong kind of memory, such as an atomic on a local variable"
        }
        code::INVALID_PC => {
            "a kernel jumped to a bad address: look for a host function pointer or an overwritten stack"
        }
        code::LAUNCH_FAILED => {
            "a kernel trapped, or reached outside its shared memory. `compute-sanitizer` finds the line"
        }
        code::TENSOR_MEMORY_LEAK => "a kernel ended without freeing all its tensor memory",
        code::CONTAINED => {
            "the GPU contained a fault, such as a bad peer access or a hardware error: see the Xid lines in `dmesg`"
        }
        code::MPS_CLIENT_TERMINATED => "the MPS server ended this client: see its log",
        code::ECC_UNCORRECTABLE | code::NVLINK_UNCORRECTABLE => {
            "the hardware reported an error, which is no bug of the program's: see `nvidia-smi -q` and the Xid lines in `dmesg`"
        }
        code::EXTERNAL_DEVICE => "a device outside CUDA reported an error that CUDA was waiting on",
        _ => return None,
    };
    Some(advice.into())
}

fn last_error(report: &Report) -> Option<String> {
    let is_runtime = report.failure.as_ref()?.library == Library::Runtime;
    let only_reads = matches!(report.origin.site.role, Role::GetLastError | Role::PeekAtLastError);
    (is_runtime && only_reads && report.kind != ErrorKind::Fault)
        .then(|| "this only reads the error of an earlier runtime call or launch on this thread".into())
}
