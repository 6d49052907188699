//! How a package depends on gpucheck and on bindings.

use crate::bindings::Status;
use cargo_metadata::{Dependency, DependencyKind, Package, Target};
use std::collections::BTreeSet;

/// Bindings from the registry whose statuses are integers, and so need no option.
pub const CUDA_WITH_INTEGERS: &str = "cuda-bindings";
pub const HIP_WITH_INTEGERS: &str = "cubecl-hip-sys";

/// Bindings from the registry whose status is an enum: the crate, the enum and its library.
const WITH_ENUMS: [(&str, &str, &str); 2] =
    [("hip-runtime-sys", "hipError_t", "Hip"), ("cust_raw", "CUresult", "Driver")];

/// The table of the manifest that a target's own dependencies stand in.
pub fn kind_for(target: &Target) -> DependencyKind {
    match target {
        _ if target.is_custom_build() => DependencyKind::Build,
        _ if target.is_example() || target.is_test() || target.is_bench() => DependencyKind::Development,
        _ => DependencyKind::Normal,
    }
}

/// The dependencies that such a target can use.
fn in_reach(package: &Package, kind: DependencyKind) -> impl Iterator<Item = &Dependency> {
    let serves =
        move |own: DependencyKind| own == kind || (own, kind) == (DependencyKind::Normal, DependencyKind::Development);
    package.dependencies.iter().filter(move |dependency| serves(dependency.kind))
}

pub fn on_gpucheck(package: &Package, kind: DependencyKind) -> Option<&Dependency> {
    in_reach(package, kind).find(|dependency| dependency.name == "gpucheck")
}

/// What the source calls gpucheck.
pub fn crate_name(package: &Package, kind: DependencyKind) -> String {
    on_gpucheck(package, kind).map_or("gpucheck".into(), name_in_source)
}

/// Its name in the manifest.
pub fn key_of(dependency: &Dependency) -> &str {
    dependency.rename.as_deref().unwrap_or(&dependency.name)
}

pub fn name_in_source(dependency: &Dependency) -> String {
    key_of(dependency).replace('-', "_")
}

/// Whether this entry of a feature turns on the optional dependency with that key.
pub fn is_turned_on_by(key: &str, entry: &str) -> bool {
    entry.strip_prefix("dep:") == Some(key) || entry.split_once('/').is_some_and(|(named, _)| named == key)
}

/// The enums that `statuses(..)` must name for such a target's calls into known bindings.
pub fn statuses(package: &Package, kind: DependencyKind) -> impl Iterator<Item = Status> {
    in_reach(package, kind).filter_map(|dependency| {
        let (_, name, library) = WITH_ENUMS.iter().find(|(bindings, ..)| dependency.name == *bindings)?;
        Some(Status::new(format!("{}::{name}", name_in_source(dependency)), library))
    })
}

/// What the source calls each dependency on that package.
pub fn names_in_source(package: &Package, name: &str) -> BTreeSet<String> {
    package.dependencies.iter().filter(|dependency| dependency.name == name).map(name_in_source).collect()
}

pub fn has_other_bindings_for_cuda(package: &Package) -> bool {
    package.dependencies.iter().any(|dependency| [CUDA_WITH_INTEGERS, "cust_raw"].contains(&&*dependency.name))
}

/// gpucheck's feature for a variant of `gpucheck::Library`. The driver and HIP need none.
pub fn feature_for(library: &str) -> Option<String> {
    (!matches!(library, "Driver" | "Hip")).then(|| library.to_lowercase())
}
