//! How a package depends on gpucheck and on bindings.

use crate::bindings::Status;
use cargo_metadata::{Dependency, DependencyKind, Package, Target};

/// Bindings from the registry whose status is an enum: the crate, the enum and its library.
const WITH_ENUMS: [(&str, &str, &str); 2] =
    [("hip-runtime-sys", "hipError_t", "Hip"), ("cust_raw", "CUresult", "Driver")];

/// Those whose statuses need no option.
const READABLE: [&str; 3] = ["cubecl-hip-sys", "cudarc", "gpucheck"];

/// The table of the manifest that a target's own dependencies stand in.
pub fn kind_for(target: &Target) -> DependencyKind {
    match target {
        _ if target.is_custom_build() => DependencyKind::Build,
        _ if target.is_example() || target.is_test() || target.is_bench() => DependencyKind::Development,
        _ => DependencyKind::Normal,
    }
}

/// The dependency on gpucheck that such a target can use.
pub fn on_gpucheck(package: &Package, kind: DependencyKind) -> Option<&Dependency> {
    let serves =
        |own: DependencyKind| own == kind || (own, kind) == (DependencyKind::Normal, DependencyKind::Development);
    package.dependencies.iter().find(|dependency| dependency.name == "gpucheck" && serves(dependency.kind))
}

/// What the source calls it.
pub fn crate_name(package: &Package, kind: DependencyKind) -> String {
    on_gpucheck(package, kind).map_or("gpucheck".into(), name_in_source)
}

pub fn name_in_source(dependency: &Dependency) -> String {
    dependency.rename.as_ref().unwrap_or(&dependency.name).replace('-', "_")
}

/// The enum that `statuses(..)` must name for a call into this crate, if the package's library can reach it.
pub fn status_of(dependency: &Dependency) -> Option<Status> {
    let (_, name, library) = WITH_ENUMS.iter().find(|(bindings, ..)| dependency.name == *bindings)?;
    let path = format!("{}::{name}", name_in_source(dependency));
    (dependency.kind == DependencyKind::Normal).then(|| Status::new(path, library))
}

pub fn has_readable_statuses(dependency: &Dependency) -> bool {
    READABLE.contains(&&*dependency.name)
}

pub fn is_cudarc_or_gpucheck(dependency: &Dependency) -> bool {
    dependency.name == "cudarc" || dependency.name == "gpucheck"
}

/// gpucheck's feature for a variant of `gpucheck::Library`. The driver and HIP need none.
pub fn feature_for(library: &str) -> Option<String> {
    (!matches!(library, "Driver" | "Hip")).then(|| library.to_lowercase())
}
