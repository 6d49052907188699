//! What a call's name suggests. A name only nominates: the value's type decides, in the runtime crate.

pub mod cuda;
pub mod cudarc;
pub mod standard;

use crate::syntax;
use syn::Expr;

/// Each is a step of the runtime crate's `Exit`, and a word of a site.
pub const LIBRARIES: [&str; 11] =
    ["driver", "runtime", "nvrtc", "cublas", "cublaslt", "curand", "cufft", "cusolver", "cusparse", "cudnn", "nccl"];

#[derive(Clone, Copy, PartialEq, Debug, Default)]
pub enum Naming {
    /// `cuMemAlloc_v2`, `cublasSgemm`, `hipMalloc`.
    Cuda,
    /// A function or method of cudarc's `result` or safe layer.
    Cudarc(Rarity),
    /// A match for `launchers(..)`, or the call in `gpu_launch!`.
    Launcher,
    #[default]
    Unknown,
}

/// How likely one of cudarc's names is to be something else.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Rarity {
    /// `alloc_zeros`, `CudaContext::new`
    Distinctive,
    /// `launch`, `wait`, `create`
    Common,
    /// `new`, `as_slice`: worth a look only where it is used as a `Result`.
    Everywhere,
}

#[derive(Clone, Copy, PartialEq, Debug, Default)]
pub enum Effect {
    #[default]
    None,
    Launch,
    /// A launch that can hold its stream until the host or a peer acts.
    Holds,
    Sync,
}

#[derive(Clone, Copy, PartialEq, Debug, Default)]
pub enum Stream {
    #[default]
    Unknown,
    Argument(usize),
    /// Inside the launch configuration, which is the first argument.
    Config,
    Receiver,
    WholeContext,
}

#[derive(Clone, Debug, Default)]
pub struct Nominee {
    pub naming: Naming,
    /// Those it may belong to. Empty where the name does not say.
    pub libraries: Vec<&'static str>,
    pub effect: Effect,
    pub stream: Stream,
    pub kernel: Option<usize>,
    pub size: Option<usize>,
    /// More words for its site.
    pub words: Vec<&'static str>,
    /// It is no release and never answers `NOT_READY`.
    pub always_stops: bool,
}

impl Nominee {
    pub fn launcher() -> Self {
        Self { naming: Naming::Launcher, libraries: vec!["runtime"], effect: Effect::Launch, ..Self::default() }
    }

    /// For a call that no list knows: a renamed import, a function pointer, the user's own extern.
    pub fn unknown(name: &str) -> Self {
        let effect =
            if name.to_lowercase().contains("launch") && !is_release(name) { Effect::Launch } else { Effect::None };
        Self { effect, words: Vec::from_iter(is_release(name).then_some("release")), ..Self::default() }
    }
}

pub fn is_release(name: &str) -> bool {
    let name = name.to_lowercase();
    let verbs =
        ["free", "destroy", "unregister", "deregister", "unload", "release", "unmap", "closememhandle", "dealloc"];
    // `cuGraphAddMemFreeNode` builds, and `get_free_memory` asks.
    let is_other =
        name.contains("freenode") || name == "free_mem" || name.starts_with("get") || name.starts_with("query");
    verbs.iter().any(|verb| name.contains(verb)) && !is_other
}

/// Looks a call up among the CUDA names and cudarc's.
pub fn lookup(call: &Expr, name: &str) -> Option<Nominee> {
    match call {
        Expr::MethodCall(call) => cuda::lookup(name, call.args.len()).or_else(|| cudarc::method(name, call.args.len())),
        Expr::Call(call) => cuda::lookup(name, call.args.len()).or_else(|| {
            let Expr::Path(callee) = &*call.func else { return None };
            let qualifier = callee.path.segments.iter().nth_back(1).map(|segment| segment.ident.to_string());
            cudarc::function(qualifier.as_deref(), name, call.args.len())
        }),
        _ => None,
    }
}

/// `mem::fill` and those of gpucheck's other helpers that enqueue work.
pub fn is_launching_helper(callee: &Expr) -> bool {
    let Expr::Path(callee) = callee else { return false };
    let mut names = callee.path.segments.iter().rev().map(|segment| &segment.ident);
    names.next().is_some_and(|last| {
        ["alloc_zeros", "to_device", "to_host", "managed", "copy", "fill"].iter().any(|name| last == name)
    }) && names.next().is_some_and(|module| module == "mem")
}

pub fn name_of(call: &Expr) -> String {
    syntax::callee_name(call).map(ToString::to_string).unwrap_or_default()
}
