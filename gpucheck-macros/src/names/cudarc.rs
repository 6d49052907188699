//! The names of cudarc's `result` and safe layers.

use super::{Effect, Naming, Nominee, Rarity, Stream, is_release};
use std::collections::HashMap;
use std::sync::LazyLock;

/// Each line is `function` or `method`, then name, arity, library, and the place of a raw stream
/// argument or `-`; or else `type` or `module`, and a name. A test derives it from cudarc's source.
const LIST: &str = include_str!("cudarc.txt");

type Rest = Vec<&'static str>;

static BY_NAME: LazyLock<HashMap<&str, Vec<(&str, Rest)>>> = LazyLock::new(|| {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for line in LIST.lines() {
        if let [kind, name, rest @ ..] = &line.split(' ').collect::<Rest>()[..] {
            by_name.entry(*name).or_default().push((*kind, rest.to_vec()));
        }
    }
    by_name
});

fn is_listed(kind: &str, name: &str) -> bool {
    BY_NAME.get(name).is_some_and(|entries| entries.iter().any(|entry| entry.0 == kind))
}

fn listed(kind: &str, name: &str, arity: usize) -> Option<Nominee> {
    let mut nominee = Nominee { naming: Naming::Cudarc(rarity(name)), ..Nominee::default() };
    for (_, rest) in
        BY_NAME.get(name)?.iter().filter(|(its_kind, rest)| *its_kind == kind && rest[0].parse() == Ok(arity))
    {
        if !nominee.libraries.contains(&rest[1]) {
            nominee.libraries.push(rest[1]);
        }
        nominee.stream = rest[2].parse().map_or(nominee.stream, Stream::Argument);
    }
    nominee.words.extend(is_release(name).then_some("release"));
    nominee.effect = effect(name, kind == "method", nominee.libraries.first()?);
    Some(nominee)
}

fn rarity(name: &str) -> Rarity {
    match name {
        "new" | "null" | "name" | "uuid" | "get" | "set" | "fill" | "try_clone" | "error_name" | "error_string" => {
            Rarity::Everywhere
        }
        _ if name.starts_with("as_") => Rarity::Everywhere,
        _ if name.contains('_') && !["get_", "set_", "load_data"].iter().any(|start| name.starts_with(start)) => {
            Rarity::Distinctive
        }
        _ => Rarity::Common,
    }
}

fn effect(name: &str, is_method: bool, library: &str) -> Effect {
    let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    let is_launch = match library {
        _ if name == "synchronize" => return Effect::Sync,
        _ if name == "launch_host_function" => return Effect::Holds,
        "nccl" if starts(&["send", "recv", "broadcast", "all_", "reduce"]) && !starts(&["reduce_op"]) => {
            return Effect::Holds;
        }
        _ if starts(&["memcpy_", "memset_"]) => is_method || name.ends_with("_async"),
        _ if starts(&["launch", "clone_", "alloc_zeros", "try_clone", "prefetch", "mem_prefetch"]) => true,
        "cublas" => ["gemm", "gemv", "asum"].iter().any(|routine| name.contains(routine)),
        "cublaslt" => name == "matmul",
        "cufft" => starts(&["exec_"]),
        "curand" => starts(&["fill", "uniform_", "normal_", "log_normal_", "poisson_"]),
        "cudnn" => name.ends_with("_forward") || starts(&["convolution_backward", "reduce_tensor"]),
        _ => false,
    };
    if is_launch { Effect::Launch } else { Effect::None }
}

pub fn method(name: &str, arity: usize) -> Option<Nominee> {
    let mut nominee = listed("method", name, arity)?;
    nominee.words.push("method");
    if name.starts_with("alloc") {
        nominee.size = Some(0);
        nominee.words.push("elements");
        nominee.words.extend(name.contains("pinned").then_some("host"));
    }
    nominee.stream =
        if nominee.effect != Effect::None || nominee.size.is_some() { Stream::Receiver } else { Stream::Unknown };
    Some(nominee)
}

pub fn function(qualifier: Option<&str>, name: &str, arity: usize) -> Option<Nominee> {
    let is_on_cudarc_type = qualifier.is_some_and(|qualifier| is_listed("type", qualifier));
    let method_as_function = || listed("method", name, arity.checked_sub(1).filter(|_| is_on_cudarc_type)?);
    let mut nominee = listed("function", name, arity).or_else(method_as_function)?;
    let is_in_cudarc_module = qualifier.is_some_and(|qualifier| is_listed("module", qualifier));
    nominee.naming = Naming::Cudarc(match (qualifier, rarity(name)) {
        // Names such as `Id`, `Workspace` and `stream` are everyone's.
        (Some(qualifier), _) if is_on_cudarc_type && qualifier.starts_with("Cud") => Rarity::Distinctive,
        (_, Rarity::Everywhere) if is_on_cudarc_type || is_in_cudarc_module => Rarity::Common,
        (_, rarity) if is_on_cudarc_type || is_in_cudarc_module => rarity,
        (Some(qualifier), _) if qualifier.starts_with(char::is_uppercase) => Rarity::Everywhere,
        // With no module to go by, it may be the user's own, and generic in what it returns.
        (_, Rarity::Distinctive) => Rarity::Common,
        (_, rarity) => rarity,
    });
    nominee.size = match name {
        "malloc_sync" | "malloc_managed" | "malloc_host" => Some(0),
        "malloc_async" | "alloc_async" => Some(1),
        _ => None,
    };
    nominee.words.extend(nominee.size.map(|_| "bytes"));
    nominee.words.extend((name == "malloc_host").then_some("host"));
    nominee.kernel = name.ends_with("_kernel").then_some(0);
    if nominee.effect == Effect::Sync && arity == 0 && qualifier == Some("ctx") {
        nominee.stream = Stream::WholeContext;
    } else if nominee.effect == Effect::None && nominee.size.is_none() {
        nominee.stream = Stream::Unknown;
    }
    Some(nominee)
}
