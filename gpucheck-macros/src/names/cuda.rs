//! The C names of CUDA's libraries.

use super::{Effect, Naming, Nominee, Stream, is_release};

/// A capital letter must follow. `None` is a library that gpucheck has no table for.
const PREFIXES: [(&str, Option<&str>); 21] = [
    ("cuFile", None),
    ("cu", Some("driver")),
    ("cuda", Some("runtime")),
    ("nvrtc", Some("nvrtc")),
    ("cublasLt", Some("cublaslt")),
    ("cublas", Some("cublas")),
    ("curand", Some("curand")),
    ("cufft", Some("cufft")),
    ("cusolver", Some("cusolver")),
    ("cusparse", Some("cusparse")),
    ("cudnn", Some("cudnn")),
    ("nccl", Some("nccl")),
    ("cupti", None),
    ("cutensor", None),
    ("hip", None),
    ("hipblas", None),
    ("hipfft", None),
    ("hiprand", None),
    ("hiprtc", None),
    ("hipsolver", None),
    ("hipsparse", None),
];

fn split(name: &str) -> Option<(Option<&'static str>, &str)> {
    PREFIXES.iter().find_map(|&(prefix, library)| {
        let rest =
            name.strip_prefix(prefix).filter(|rest| rest.starts_with(|first: char| first.is_ascii_uppercase()))?;
        Some((library, rest.split("_v").next()?.split("_pt").next()?))
    })
}

/// A library's function that returns something else than a status, or one of its types.
pub fn has_no_status(name: &str) -> bool {
    const ENDINGS: [&str; 8] = [
        "GetErrorString",
        "GetErrorName",
        "GetLastErrorString",
        "GetStatusName",
        "GetStatusString",
        "GetCudartVersion",
        "GetMaxDeviceVersion",
        "_t",
    ];
    const OTHERS: [&str; 19] = [
        "cudaCreateChannelDesc",
        "cublasXerbla",
        "cublasLtGetVersion",
        "cudnnGetVersion",
        "cutensorGetVersion",
        "cusparseGetMatDiagType",
        "cusparseGetMatFillMode",
        "cusparseGetMatIndexBase",
        "cusparseGetMatType",
        "ncclGetLastError",
        "ncclParamDumpAll",
        "ncclResetDebugInit",
        "cuFileBatchIODestroy",
        "cuFileHandleDeregister",
        "cuFileRead",
        "cuFileReadv",
        "cuFileUseCount",
        "cuFileWrite",
        "cuFileWritev",
    ];
    name.starts_with("nvtx")
        || split(name).is_some_and(|(library, _)| {
            // The driver's `cuGetErrorName` and `cuGetErrorString` do return one.
            OTHERS.contains(&name)
                || (ENDINGS.iter().any(|ending| name.ends_with(ending))
                    && (library != Some("driver") || name.ends_with("_t")))
        })
}

pub fn lookup(name: &str, arity: usize) -> Option<Nominee> {
    let (library, action) = split(name).filter(|_| !has_no_status(name))?;
    let mut nominee = Nominee {
        naming: Naming::Cuda,
        libraries: Vec::from_iter(library),
        words: vec!["named"],
        ..Nominee::default()
    };
    let last = Stream::Argument(arity.saturating_sub(1));
    match library {
        _ if is_release(action) => nominee.words.push("release"),
        Some("driver" | "runtime") => describe_core(&mut nominee, library == Some("driver"), action, last),
        Some("nccl") if is_collective(action) => (nominee.effect, nominee.stream) = (Effect::Holds, last),
        Some("cublaslt") if matches!(action, "Matmul" | "MatrixTransform") => {
            (nominee.effect, nominee.stream) = (Effect::Launch, last)
        }
        Some("cublas") if action.contains("Async") => (nominee.effect, nominee.stream) = (Effect::Launch, last),
        Some("cublas" | "curand" | "cufft" | "cusolver" | "cusparse" | "cudnn") if is_routine(action) => {
            nominee.effect = Effect::Launch
        }
        None if action == "GetLastError" => nominee.words.push("clears"),
        _ => {}
    }
    Some(nominee)
}

fn describe_core(nominee: &mut Nominee, is_driver: bool, action: &str, last: Stream) {
    let moves_memory =
        ["Memcpy", "Memset", "MemPrefetch", "MemDiscard", "MemBatch"].iter().any(|start| action.starts_with(start));
    (nominee.effect, nominee.stream, nominee.kernel) = match action {
        "LaunchKernel" | "LaunchCooperativeKernel" => {
            (Effect::Launch, Stream::Argument(if is_driver { 8 } else { 5 }), Some(0))
        }
        "LaunchKernelEx" | "LaunchKernelExC" => (Effect::Launch, Stream::Config, Some(1)),
        "GraphLaunch" | "LaunchGridAsync" => (Effect::Launch, last, None),
        "LaunchHostFunc" | "StreamAddCallback" | "StreamWaitValue32" | "StreamWaitValue64" | "StreamBatchMemOp" => {
            (Effect::Holds, Stream::Argument(0), None)
        }
        "WaitExternalSemaphoresAsync" => (Effect::Holds, last, None),
        "StreamSynchronize" => (Effect::Sync, last, None),
        "CtxSynchronize" | "DeviceSynchronize" | "ThreadSynchronize" => (Effect::Sync, Stream::WholeContext, None),
        "MemAllocAsync" | "MemAllocFromPoolAsync" | "MallocAsync" | "MallocFromPoolAsync" => (Effect::None, last, None),
        _ if moves_memory && action.ends_with("Async") => (Effect::Launch, last, None),
        _ if action.starts_with("Launch") => (Effect::Launch, Stream::Unknown, None),
        _ => (Effect::None, Stream::Unknown, None),
    };
    let sized: &[&str] = match action {
        "MemAlloc" | "MemAllocAsync" | "MemAllocFromPoolAsync" | "Malloc" | "MallocAsync" | "MallocFromPoolAsync" => {
            &["bytes"]
        }
        "MemAllocManaged" | "MallocManaged" => &["bytes"],
        "MemAllocHost" | "MemHostAlloc" | "MallocHost" | "HostAlloc" => &["bytes", "host"],
        "GetLastError" => &["clears", "last_error"],
        "PeekAtLastError" => &["last_error"],
        _ => &[],
    };
    nominee.size = sized.contains(&"bytes").then_some(1);
    nominee.words.extend(sized);
    let never_polls = [
        "Init",
        "Mem",
        "Malloc",
        "Ctx",
        "Device",
        "Module",
        "Func",
        "Library",
        "Pointer",
        "SetDevice",
        "GetDevice",
        "EventRecord",
    ];
    nominee.always_stops = nominee.effect == Effect::None && never_polls.iter().any(|start| action.starts_with(start));
}

fn is_collective(action: &str) -> bool {
    matches!(
        action,
        "AllGather"
            | "AllReduce"
            | "AlltoAll"
            | "Bcast"
            | "Broadcast"
            | "Gather"
            | "Scatter"
            | "Reduce"
            | "ReduceScatter"
            | "Send"
            | "Recv"
            | "Signal"
            | "PutSignal"
            | "WaitSignal"
    )
}

/// A math library has thousands of routines and a few dozen ways to manage them.
fn is_routine(action: &str) -> bool {
    const MANAGING: [&str; 16] = [
        "Create",
        "Get",
        "Set",
        "Init",
        "Plan",
        "Estimate",
        "Query",
        "Version",
        "Logger",
        "ufferSize",
        "Backend",
        "Derive",
        "Reset",
        "Params",
        "Infos",
        "Restore",
    ];
    action == "BackendExecute" || !MANAGING.iter().any(|word| action.contains(word))
}
