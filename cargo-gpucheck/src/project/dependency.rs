//! How a package depends on gpucheck.

use cargo_metadata::{Dependency, DependencyKind, Package, Target};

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
    let renamed = on_gpucheck(package, kind).and_then(|dependency| dependency.rename.as_deref());
    renamed.unwrap_or("gpucheck").replace('-', "_")
}

pub fn is_cudarc_or_gpucheck(dependency: &Dependency) -> bool {
    dependency.name == "cudarc" || dependency.name == "gpucheck"
}

/// gpucheck's feature for a variant of `gpucheck::Library`. The driver and HIP need none.
pub fn feature_for(library: &str) -> Option<String> {
    (!matches!(library, "Driver" | "Hip")).then(|| library.to_lowercase())
}
