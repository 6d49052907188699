//! The tables of C functions.

use crate::hip;
use crate::source::{self, LIBRARIES};
use gpucheck_syntax::tables::c::{self, Listing};
use gpucheck_syntax::{ImpliedTarget, Parameter, Role, words};
use std::collections::{BTreeMap, BTreeSet};
use syn::{Item, Signature};

fn starts_with_any(action: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| action.starts_with(start))
}

/// For the driver, the runtime and HIP. `action` is the name without its prefix and version.
fn core_role(action: &str) -> Role {
    match action {
        "LaunchHostFunc" | "StreamAddCallback" | "StreamWaitValue32" | "StreamWaitValue64" | "StreamBatchMemOp" => {
            Role::BlockStream
        }
        "WaitExternalSemaphoresAsync" => Role::BlockStream,
        "StreamSynchronize" | "CtxSynchronize" | "DeviceSynchronize" | "ThreadSynchronize" => Role::Wait,
        "StreamQuery" | "EventQuery" | "EventSynchronize" | "EventElapsedTime" => Role::Wait,
        "EventCreate" | "EventCreateWithFlags" => Role::CreateEvent,
        "EventRecord" | "EventRecordWithFlags" => Role::RecordEvent,
        "MemAlloc" | "MemAllocAsync" | "MemAllocFromPoolAsync" | "MemAllocManaged" => Role::Allocate,
        "Malloc" | "MallocAsync" | "MallocFromPoolAsync" | "MallocManaged" => Role::Allocate,
        "MemAllocPitch" | "MallocPitch" | "Malloc3D" => Role::Allocate,
        "MemAllocHost" | "MemHostAlloc" | "MallocHost" | "HostAlloc" => Role::AllocatePinned,
        "MallocWithFlags" => Role::Allocate,
        "HostMalloc" => Role::AllocatePinned,
        "GetLastError" => Role::GetLastError,
        "PeekAtLastError" => Role::PeekAtLastError,
        "MemcpyDtoH" | "MemcpyDtoHAsync" | "MemcpyAtoH" | "MemcpyAtoHAsync" => Role::CopyToHost,
        "Memcpy" | "MemcpyAsync" | "MemcpyFromSymbol" | "MemcpyFromSymbolAsync" => Role::Copy,
        // The driver checks both ranges, and has read the host's before it returns.
        "MemcpyHtoD" | "MemcpyHtoA" => Role::Plain,
        "StreamWriteValue32" | "StreamWriteValue64" => Role::Enqueue,
        _ if starts_with_any(action, &["Launch", "GraphLaunch", "ModuleLaunch"]) => Role::Launch,
        _ if starts_with_any(action, &["Memcpy", "Memset", "MemPrefetch", "MemDiscard", "MemBatch"]) => Role::Enqueue,
        _ => Role::Plain,
    }
}

/// A math library has thousands of routines, and a few dozen words for managing them.
fn math_role(action: &str) -> Role {
    const MANAGING: [&str; 24] = [
        "create",
        "get",
        "set",
        "init",
        "plan",
        "estimate",
        "query",
        "version",
        "logger",
        "buffer",
        "backend",
        "derive",
        "reset",
        "params",
        "infos",
        "restore",
        "descriptor",
        "copy",
        "save",
        "update",
        "migrate",
        "access",
        "populate",
        "build",
    ];
    const ROUTINES: [&str; 5] =
        ["BackendExecute", "SetTensor", "SetDropoutDescriptor", "CreateIdentityPermutation", "CopyEx"];
    let words = words::words_of(action);
    let is_routine = ROUTINES.iter().any(|routine| action == *routine || action == format!("{routine}_64"))
        || words.iter().any(|word| word == "async")
        || words.iter().all(|word| !MANAGING.contains(&&**word))
        || action == "SpGEMM_copy"
        || action == "SpGEMMreuse_copy"
        || action.ends_with("updateMatrix");
    if is_routine { Role::Enqueue } else { Role::Plain }
}

fn role_of(module: &str, action: &str, has_stream: bool) -> Role {
    match module {
        _ if words::name_a_release(&words::words_of(action)) => Role::Release,
        "driver" | "runtime" | "hip" => core_role(action),
        "nccl" if has_stream || action == "GroupEnd" => Role::BlockStream,
        "nccl" if action == "MemAlloc" => Role::Allocate,
        "cublaslt" if matches!(action, "Matmul" | "MatrixTransform") => Role::Enqueue,
        "cublas" | "curand" | "cufft" | "cusolver" | "cusparse" | "cudnn" => math_role(action),
        _ => Role::Plain,
    }
}

/// For the driver's and the runtime's functions that have operands beyond those of their role.
fn special_parameter(action: &str, position: usize, (name, ty): &(String, String)) -> Option<Parameter> {
    let is_instantiation = action.starts_with("GraphInstantiate");
    Some(match (action, position, &**name, &**ty) {
        ("MemFree" | "MemFreeAsync" | "Free" | "FreeAsync", 0, ..) => Parameter::Freed,
        ("MemFreeHost" | "FreeHost" | "HostFree", 0, ..) => Parameter::FreedPinned,
        ("Memset" | "MemsetAsync", 0, ..) => Parameter::Destination,
        ("MemsetD8" | "MemsetD8Async", 2, ..) => Parameter::Bytes,
        ("MemsetD16" | "MemsetD16Async", 2, ..) => Parameter::HalfWords,
        ("MemsetD32" | "MemsetD32Async", 2, ..) => Parameter::Words,
        (.., "cudaMemcpyKind" | "hipMemcpyKind") if action.starts_with("Memcpy") => Parameter::CopyKind,
        ("DevicePrimaryCtxRetain" | "CtxCreate" | "CtxCreate_v4", .., "CUdevice") => Parameter::Device,
        ("ModuleGetFunction", 1, ..) => Parameter::Module,
        ("LibraryGetKernel", 1, ..) => Parameter::Library,
        ("ModuleGetFunction" | "LibraryGetKernel" | "ModuleGetGlobal" | "LibraryGetGlobal", _, "name" | "kname", _) => {
            Parameter::Name
        }
        ("ModuleLoadData" | "ModuleLoadDataEx", 1, ..) => Parameter::Image,
        ("ModuleLoad", 1, ..) => Parameter::ImageFile,
        ("GraphLaunch" | "GraphExecUpdate", 0, ..) => Parameter::Executable,
        (_, 0, ..) if is_instantiation => Parameter::NewExecutable,
        (_, 1, ..) if is_instantiation || action == "GraphExecUpdate" => Parameter::Graph,
        _ => return None,
    })
}

fn is_stream(ty: &str) -> bool {
    matches!(ty, "CUstream" | "cudaStream_t" | "hipStream_t")
}

fn parameter_of(
    role: Role,
    action: &str,
    position: usize,
    (name, ty): &(String, String),
    is_pointer: bool,
) -> Parameter {
    let is_sized = role.allocates() || role.enqueues_work() || action.starts_with("Memcpy");
    match (&**name, &**ty) {
        _ if is_stream(ty) => Parameter::Stream,
        (_, "CUevent" | "cudaEvent_t" | "hipEvent_t") => Parameter::Event,
        (_, "* mut CUevent" | "* mut cudaEvent_t" | "* mut hipEvent_t") if role == Role::CreateEvent => {
            Parameter::NewEvent
        }
        (_, "CUcontext") => Parameter::Context,
        (_, "* const CUlaunchConfig" | "* const cudaLaunchConfig_t") => Parameter::LaunchConfig,
        ("f" | "func" | "function_address" | "fPtr", _) if role == Role::Launch => Parameter::Kernel,
        ("numBlocks" | "gridDim" | "gridDimX" | "gridDimY" | "gridDimZ", _) if role == Role::Launch => Parameter::Grid,
        ("dimBlocks" | "blockDim" | "blockDimX" | "blockDimY" | "blockDimZ", _) if role == Role::Launch => {
            Parameter::Block
        }
        ("sharedMem" | "sharedMemBytes", _) if role == Role::Launch => Parameter::SharedBytes,
        _ if role.allocates() && position == 0 => Parameter::NewPointer,
        (_, "cudaArray_t" | "cudaArray_const_t" | "hipArray_t" | "hipArray_const_t") => Parameter::Pointer,
        ("bytesize" | "size" | "sizeBytes" | "ByteCount" | "count", "usize") if is_sized => Parameter::Bytes,
        ("dest" | "dst" | "dstHost" | "dstDevice", _) if is_pointer && is_sized => Parameter::Destination,
        ("src" | "srcHost" | "srcDevice", _) if is_pointer && is_sized => Parameter::Source,
        _ if is_pointer => Parameter::Pointer,
        _ => Parameter::Value,
    }
}

struct Bindings {
    module: String,
    aliases: BTreeMap<String, String>,
}

impl Bindings {
    fn is_pointer(&self, ty: &str) -> bool {
        ty.starts_with('*') || ty == "CUdeviceptr" || self.aliases.get(ty).is_some_and(|target| self.is_pointer(target))
    }

    fn row(&self, function: &Signature) -> String {
        let (name, returned) = (function.ident.to_string(), source::returned(function));
        if !["Result", "result", "Status", "cudaError_t", "hipError_t", "CUfileError"]
            .iter()
            .any(|word| returned.contains(word))
        {
            return format!("{name} NoStatus");
        }
        let action = c::library_of(&name).unwrap_or_else(|| panic!("{name} has no known prefix")).1;
        let action = action.split("_v2").next().unwrap().trim_end_matches("_v3");
        let is_hip = self.module == "hip";
        let variant = ["Ext", "Drv"].iter().find_map(|word| action.strip_prefix(word));
        let action = variant.filter(|rest| is_hip && rest.starts_with(char::is_uppercase)).unwrap_or(action);
        let declared = source::parameters(function);
        let has_stream = declared.iter().any(|(_, ty)| is_stream(ty));
        let role = role_of(&self.module, action, has_stream);
        let is_core = matches!(&*self.module, "driver" | "runtime" | "hip");
        let special = |position: usize| special_parameter(action, position, &declared[position]).filter(|_| is_core);
        let ordinary = |position: usize| {
            parameter_of(role, action, position, &declared[position], self.is_pointer(&declared[position].1))
        };
        let parameter = |position: usize| match special(position).unwrap_or_else(|| ordinary(position)) {
            // In a math library or a batch, these names mean other things.
            Parameter::Bytes if !role.allocates() && (!is_core || action.contains("Batch")) => Parameter::Value,
            Parameter::Destination | Parameter::Source if !is_core => Parameter::Pointer,
            // These would be shown to CUDA's driver.
            Parameter::Module | Parameter::Library | Parameter::Image if is_hip => Parameter::Pointer,
            parameter => parameter,
        };
        let parameters: Vec<_> = (0..declared.len()).map(parameter).collect();
        let implied_target = match role {
            Role::Wait if parameters.is_empty() || parameters == [Parameter::Context] => ImpliedTarget::CurrentContext,
            // A copy between devices is ordered with the work of both.
            _ if is_core && !has_stream && action.starts_with("Mem") && !action.ends_with("Peer") => {
                if role.enqueues_work() { ImpliedTarget::NullStream } else { ImpliedTarget::Unknown }
            }
            _ => ImpliedTarget::Unknown,
        };
        format!("{name} {}", crate::signature_columns(role, implied_target, &parameters))
    }
}

/// Each function of a `sys` module, and its row.
fn rows_of(module: &str) -> Vec<(Signature, String)> {
    let (mut functions, mut aliases) = (Vec::new(), BTreeMap::new());
    let items =
        if module == "hip" { hip::items() } else { source::sys_items(module, &["pub unsafe fn ", "pub type "]) };
    for item in items {
        match item {
            Item::Fn(function) if !function.sig.ident.to_string().contains("culib") => functions.push(function.sig),
            Item::Type(alias) => drop(aliases.insert(alias.ident.to_string(), source::text(&alias.ty))),
            _ => {}
        }
    }
    assert!(functions.len() > 10, "the bindings' layout has changed: {module} has {} functions", functions.len());
    let bindings = Bindings { module: module.to_owned(), aliases };
    functions.into_iter().map(|function| (function.clone(), bindings.row(&function))).collect()
}

#[test]
fn every_c_function_is_in_its_librarys_table() {
    let modules = LIBRARIES.map(str::to_lowercase).into_iter().chain(["cufile", "cutensor", "hip"].map(String::from));
    for module in modules {
        let rows = rows_of(&module);
        let table: BTreeSet<_> = rows.iter().map(|(_, row)| row.clone()).collect();
        crate::assert_table_is(&format!("c/{module}.txt"), &table);
        if std::env::var_os("GPUCHECK_BLESS").is_none() {
            rows.iter().for_each(|(function, row)| assert_is_read_back(&module, function, row));
        }
    }
}

/// The library finds the row under the function's name, and it has what its role needs.
fn assert_is_read_back(module: &str, function: &Signature, row: &str) {
    let name = function.ident.to_string();
    let library = c::library_of(&name).unwrap().0;
    assert!(library.variant.is_none_or(|variant| variant.to_lowercase() == module), "{name}");
    let Some(signature) = library.signature(&name, function.inputs.len()) else {
        return assert_eq!((library.listing(&name), row), (Some(Listing::NoStatus), &*format!("{name} NoStatus")));
    };
    let has = |parameter: Parameter| signature.parameters.contains(&parameter);
    let has_target = has(Parameter::Stream) || signature.implied_target != ImpliedTarget::Unknown;
    let is_complete = match signature.role {
        Role::Allocate | Role::AllocatePinned => {
            has(Parameter::NewPointer) && (has(Parameter::Bytes) || name.contains("Pitch") || name.contains("3D"))
        }
        Role::Copy | Role::CopyToHost => has(Parameter::Bytes) && has(Parameter::Destination) && has_target,
        Role::Wait => has_target || has(Parameter::Event),
        Role::CreateEvent => has(Parameter::NewEvent),
        Role::RecordEvent => has(Parameter::Event) && has(Parameter::Stream),
        Role::Plain if has(Parameter::Stream) && (name.contains("Launch") || name.contains("Async")) => {
            ["Attach", "Signal", "MapArray", "cuFile"].iter().any(|runs_no_kernel| name.contains(runs_no_kernel))
        }
        _ => true,
    };
    assert!(is_complete, "{row}");
}
