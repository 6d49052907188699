//! What a package's manifest still needs before the attributes compile.

use super::Change;
use crate::project::dependency;
use cargo_metadata::{Dependency, DependencyKind, Package};
use std::collections::BTreeSet;

/// `changes` are those of one package, and there is at least one.
pub fn advice(changes: &[Change<'_>], feature: Option<&str>) -> Vec<String> {
    let package = changes[0].package.package;
    let is_needed = |kind: DependencyKind| changes.iter().any(|change| change.file.dependency_kind == kind);
    let mut kinds = vec![DependencyKind::Normal, DependencyKind::Development, DependencyKind::Build];
    // Tests and examples can use the library's.
    kinds
        .retain(|&kind| is_needed(kind) && !(kind == DependencyKind::Development && is_needed(DependencyKind::Normal)));

    let features = features_for(changes);
    let mut advice: Vec<_> =
        kinds.iter().filter_map(|&kind| for_dependency(package, kind, &features, feature)).collect();
    if let Some(feature) = feature.filter(|&feature| !package.features.contains_key(feature)) {
        let key = match dependency::on_gpucheck(package, kinds[0]) {
            Some(found) => found.optional.then(|| key_of(found)),
            None => (kinds[0] != DependencyKind::Development).then_some("gpucheck"),
        };
        let turns_on = key.map(|key| format!("\"dep:{key}\"")).unwrap_or_default();
        advice.push(format!(
            "{} has no such feature yet. Under `[features]`, add:\n  {feature} = [{turns_on}]",
            package.name
        ));
    }
    advice
}

/// Its name in the manifest.
fn key_of(dependency: &Dependency) -> &str {
    dependency.rename.as_deref().unwrap_or(&dependency.name)
}

/// gpucheck's, for the libraries that are called.
fn features_for(changes: &[Change<'_>]) -> BTreeSet<String> {
    let libraries = changes.iter().flat_map(|change| &change.calls).map(|call| &call.call.info.libraries[..]);
    let certain = libraries.filter_map(|libraries| if let [only] = libraries { Some(*only) } else { None });
    // That one is among the defaults.
    certain.filter(|&library| library != "Runtime").filter_map(dependency::feature_for).collect()
}

fn for_dependency(
    package: &Package,
    kind: DependencyKind,
    features: &BTreeSet<String>,
    feature: Option<&str>,
) -> Option<String> {
    let name = &package.name;
    match (dependency::on_gpucheck(package, kind), feature) {
        (Some(found), None) if found.optional => Some(format!(
            "gpucheck is optional in {name}, which now builds only with it. `--feature NAME` leaves the choice."
        )),
        (Some(found), _) => {
            let is_passed_on = |wanted: &str| {
                package
                    .features
                    .values()
                    .flatten()
                    .any(|on| on.ends_with(&format!("/{wanted}")) && on.starts_with(key_of(found)))
            };
            let missing = features.iter().filter(|wanted| !found.features.contains(wanted) && !is_passed_on(wanted));
            let list = missing.map(|wanted| format!("`{wanted}`")).collect::<Vec<_>>().join(", ");
            (!list.is_empty())
                .then(|| format!("To read each library's status, {name} needs gpucheck's features {list}."))
        }
        (None, _) => {
            let table = match kind {
                DependencyKind::Development => " --dev",
                DependencyKind::Build => " --build",
                _ => "",
            };
            let optional = if feature.is_some() && kind != DependencyKind::Development { " --optional" } else { "" };
            let list = features.iter().cloned().collect::<Vec<_>>().join(",");
            let features = if list.is_empty() { list } else { format!(" --features {list}") };
            Some(format!(
                "{name} needs the dependency. Add `--path` or `--git` if that is where this command came from:\n  \
                 cargo add gpucheck --package {name}{table}{optional}{features}"
            ))
        }
    }
}
