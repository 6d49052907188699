//! The table of cudarc's `result` and safe layers.

use crate::source::{self, LIBRARIES, is_public};
use gpucheck_syntax::tables::cudarc::Rarity;
use gpucheck_syntax::{ImpliedTarget, Parameter, Role, words};
use std::collections::BTreeSet;
use syn::{ImplItem, Item, Signature, TraitItem, Type};

fn rarity_of(name: &str) -> Rarity {
    let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    match name {
        "new" | "null" | "name" | "uuid" | "get" | "set" | "fill" | "try_clone" | "error_name" | "error_string" => {
            Rarity::Everywhere
        }
        _ if starts(&["as_"]) => Rarity::Everywhere,
        _ if name.contains('_') && !starts(&["get_", "set_", "is_complete", "load_data"]) => Rarity::Distinctive,
        _ => Rarity::Common,
    }
}

fn core_role(owner: &str, name: &str) -> Role {
    let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    match (owner, name) {
        (_, "synchronize") | ("event", "query" | "elapsed") => Role::Wait,
        ("CudaEvent", "is_complete" | "try_is_complete" | "elapsed_ms") => Role::Wait,
        ("event", "create") | (_, "new_event") => Role::CreateEvent,
        (_, "record" | "record_event") => Role::RecordEvent,
        ("CudaStream", "end_capture") => Role::EndCapture,
        ("CudaStream", "clone_dtoh" | "memcpy_dtov" | "memcpy_dtoh") => Role::CopyToHost,
        (_, "launch_host_function") => Role::BlockStream,
        (_, "alloc_zeros" | "clone_htod" | "clone_dtod" | "memcpy_stod" | "try_clone") => Role::AllocateFilled,
        (_, "alloc_pinned" | "alloc_pinned_with_flags" | "malloc_host") => Role::AllocatePinned,
        (_, "memcpy_htod_sync" | "memcpy_dtoh_sync") => Role::Plain,
        _ if starts(&["alloc", "malloc"]) => Role::Allocate,
        _ if starts(&["launch"]) => Role::Launch,
        _ if starts(&["memcpy_", "memset_", "prefetch", "mem_prefetch"]) => Role::Enqueue,
        _ => Role::Plain,
    }
}

fn role_of(library: &str, owner: &str, name: &str) -> Role {
    let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    let is_routine = match library {
        _ if words::name_a_release(&words::words_of(name)) => return Role::Release,
        "Driver" | "Runtime" => return core_role(owner, name),
        "Nccl" if starts(&["send", "recv", "broadcast", "all_", "reduce", "group_end"]) && !starts(&["reduce_op"]) => {
            return Role::BlockStream;
        }
        "Cublas" => ["gemm", "gemv", "asum"].iter().any(|routine| name.contains(routine)),
        "CublasLt" => name == "matmul",
        "Cufft" => starts(&["exec_"]),
        "Curand" => starts(&["fill", "uniform_", "normal_", "log_normal_", "poisson_"]),
        "Cudnn" => name.ends_with("_forward") || starts(&["launch", "convolution_backward", "reduce_tensor"]),
        _ => false,
    };
    if is_routine { Role::Enqueue } else { Role::Plain }
}

fn parameter_of(role: Role, owner: &str, function: &Signature, (name, ty): &(String, String)) -> Parameter {
    let is = |types: &[&str]| !ty.starts_with('*') && types.iter().any(|known| ty.ends_with(known));
    let takes_destination = source::parameters(function).iter().any(|(name, _)| name == "dst");
    let called = function.ident.to_string();
    let is_raw_copy =
        ["memcpy_dtod_", "memcpy_htod_", "memcpy_dtoh_", "memset_d8_"].iter().any(|start| called.starts_with(start));
    match &**name {
        _ if is(&["CUstream", "cudaStream_t"]) => Parameter::Stream,
        _ if is(&["CUevent", "cudaEvent_t"]) => Parameter::Event,
        _ if is(&["& CudaStream"]) && role == Role::RecordEvent => Parameter::Stream,
        "end" if role == Role::Wait => Parameter::Event,
        "f" if role == Role::Launch => Parameter::Kernel,
        "grid_dim" if role == Role::Launch => Parameter::Grid,
        "block_dim" if role == Role::Launch => Parameter::Block,
        "shared_mem_bytes" if role == Role::Launch => Parameter::SharedBytes,
        "cfg" if owner == "LaunchArgs" => Parameter::Shape,
        "cfg" if owner == "Gemm" => Parameter::Matrices,
        "ordinal" if owner == "CudaContext" => Parameter::Device,
        "ptx" if called == "load_module" => Parameter::Image,
        "image" if called == "load_data" => Parameter::Image,
        "module" if called == "get_function" => Parameter::Module,
        "fn_name" | "name" if matches!(&*called, "load_function" | "get_function" | "get_global") => Parameter::Name,
        "dptr" if matches!(&*called, "free_sync" | "free_async") => Parameter::Freed,
        "device_ptr" if called == "memory_free" => Parameter::Freed,
        "host_ptr" if called == "free_host" => Parameter::FreedPinned,
        "dst" | "src" if is_raw_copy && is(&["[T]"]) => Parameter::HostSlice,
        "dst" | "dptr" if is_raw_copy => Parameter::Destination,
        "src" if is_raw_copy => Parameter::Source,
        "graph_exec" if called == "launch" => Parameter::Executable,
        "num_bytes" if role.allocates() || is_raw_copy => Parameter::Bytes,
        "len" if role.allocates() => Parameter::Elements,
        // cudarc copies as much as the destination holds.
        "dst" if role == Role::CopyToHost => Parameter::Destination,
        "src" if role == Role::CopyToHost && !takes_destination => Parameter::Source,
        _ if ty.starts_with('*') || is(&["CUdeviceptr"]) => Parameter::Pointer,
        _ => Parameter::Value,
    }
}

fn row(library: &str, owner: &str, function: &Signature) -> Option<String> {
    let name = function.ident.to_string();
    let role = role_of(library, owner, &name);
    // `CudaEvent::is_complete` cannot fail, but it proves as much as any other poll.
    if !source::returned(function).contains("Result <") && role != Role::Wait {
        return None;
    }
    let parameters: Vec<_> =
        source::parameters(function).iter().map(|declared| parameter_of(role, owner, function, declared)).collect();
    assert!(
        !matches!(role, Role::Allocate | Role::AllocatePinned)
            || parameters.iter().any(|p| matches!(p, Parameter::Bytes | Parameter::Elements)),
        "{name}"
    );
    let implied_target = match role {
        Role::Wait if owner == "ctx" => ImpliedTarget::CurrentContext,
        Role::Enqueue if name.ends_with("_sync") => ImpliedTarget::NullStream,
        _ => ImpliedTarget::Unknown,
    };
    let kind = if function.receiver().is_some() { "method" } else { "function" };
    let signature = crate::signature_columns(role, implied_target, &parameters);
    Some(format!("{name} {kind} {owner} {library} {:?} {signature}", rarity_of(&name)))
}

fn list(items: &[Item], library: &str, module: &str, rows: &mut BTreeSet<String>) {
    for item in items {
        match item {
            Item::Fn(function) if is_public(&function.vis) => rows.extend(row(library, module, &function.sig)),
            Item::Impl(block) => {
                let Type::Path(ty) = &*block.self_ty else { continue };
                let owner = ty.path.segments.last().unwrap().ident.to_string();
                rows.extend(block.items.iter().filter_map(|item| match item {
                    ImplItem::Fn(method) if is_public(&method.vis) => row(library, &owner, &method.sig),
                    _ => None,
                }));
            }
            Item::Trait(definition) if is_public(&definition.vis) => {
                rows.extend(definition.items.iter().filter_map(|item| match item {
                    TraitItem::Fn(method) => row(library, &definition.ident.to_string(), &method.sig),
                    _ => None,
                }));
            }
            Item::Struct(definition) if is_public(&definition.vis) => {
                rows.insert(format!("{} type", definition.ident));
            }
            Item::Mod(syn::ItemMod { vis, ident, content: Some((_, items)), .. }) if is_public(vis) => {
                rows.insert(format!("{ident} module"));
                list(items, library, &ident.to_string(), rows);
            }
            _ => {}
        }
    }
}

#[test]
fn every_function_and_method_that_can_fail_is_listed() {
    let mut rows = BTreeSet::from(["result module".to_owned()]);
    for library in LIBRARIES {
        for (module, path) in [("result", "result.rs"), ("safe", "safe.rs"), ("safe", "safe")] {
            list(&source::items_in(format!("{}/{path}", library.to_lowercase())), library, module, &mut rows);
        }
    }
    crate::assert_table_is("cudarc.txt", &rows);
}
