//! What a package's manifest still needs before the attributes compile.

use super::change::Change;
use crate::project::dependency;
use crate::project::graph::CUDARC_SERIES;
use cargo_metadata::semver::Version;
use cargo_metadata::{Dependency, DependencyKind, Package};
use std::collections::BTreeSet;

const DEFAULT_FEATURE: &str = "runtime";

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
    advice.extend(feature.and_then(|feature| for_feature(package, kinds[0], feature)));
    advice.extend(for_cudarc(package, feature));
    advice.extend(package.dependencies.iter().filter_map(|bindings| for_optional_bindings(changes, bindings)));
    advice
}

fn for_optional_bindings(changes: &[Change<'_>], bindings: &Dependency) -> Option<String> {
    let name = bindings.optional.then(|| dependency::name_in_source(bindings))?;
    let mut statuses = changes.iter().flat_map(|change| &change.calls).flat_map(|call| &call.missing_options.statuses);
    let path = &statuses.find(|status| status.root() == name)?.path;
    Some(format!(
        "{name} is optional, and `statuses({path})` does not compile without it. Where such an item is built either way, \
         put that option behind `cfg_attr`."
    ))
}

fn for_feature(package: &Package, kind: DependencyKind, feature: &str) -> Option<String> {
    let key = match dependency::on_gpucheck(package, kind) {
        Some(found) => found.optional.then(|| key_of(found)),
        None => (kind != DependencyKind::Development).then_some("gpucheck"),
    };
    let (name, entry) = (&package.name, key.map(|key| format!("\"dep:{key}\"")).unwrap_or_default());
    match (package.features.contains_key(feature), key) {
        // `cargo add --optional` makes that one.
        (false, Some(key)) if key == feature => None,
        (false, _) => {
            Some(format!("{name} has no such feature yet. Under `[features]`, add:\n  {feature} = [{entry}]"))
        }
        (true, Some(key)) if !turns_on(package, feature, key) => Some(format!(
            "{name}'s feature `{feature}` must turn gpucheck on. Under `[features]`, add to its list:\n  {entry}"
        )),
        (true, _) => None,
    }
}

/// Itself, or through other features.
fn turns_on(package: &Package, feature: &str, key: &str) -> bool {
    let (mut reached, mut waiting) = (BTreeSet::new(), vec![feature]);
    while let Some(entry) = waiting.pop() {
        let more = package.features.get(entry).filter(|_| !reached.contains(entry));
        waiting.extend(more.into_iter().flatten().map(String::as_str));
        reached.insert(entry);
    }
    reached.iter().any(|entry| *entry == format!("dep:{key}") || entry.starts_with(&format!("{key}/")))
}

fn for_cudarc(package: &Package, feature: Option<&str>) -> Option<String> {
    let cudarc = package.dependencies.iter().find(|dependency| dependency.name == "cudarc")?;
    let (name, wanted, (major, minor)) = (&package.name, &cudarc.req, CUDARC_SERIES);
    if !(0..100).any(|patch| wanted.matches(&Version::new(major, minor, patch))) {
        return Some(format!(
            "{name} asks for cudarc {wanted}, whose errors gpucheck cannot see. Move it to {major}.{minor}."
        ));
    }
    let is_new = dependency::on_gpucheck(package, cudarc.kind).is_none();
    (cudarc.optional && is_new && feature.is_none()).then(|| {
        format!("cudarc is optional in {name}, and gpucheck brings it in. To keep it so, undo this and pass `--feature NAME`.")
    })
}

/// Its name in the manifest.
fn key_of(dependency: &Dependency) -> &str {
    dependency.rename.as_deref().unwrap_or(&dependency.name)
}

/// gpucheck's, for the libraries that are called.
fn features_for(changes: &[Change<'_>]) -> BTreeSet<String> {
    let libraries = changes.iter().flat_map(|change| &change.calls).map(|call| &call.call.info.libraries[..]);
    let certain = libraries.filter_map(|libraries| if let [only] = libraries { Some(*only) } else { None });
    certain.filter_map(dependency::feature_for).collect()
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
            let is_on = |wanted: &String| {
                found.features.contains(wanted)
                    || is_passed_on(wanted)
                    || (found.uses_default_features && wanted == DEFAULT_FEATURE)
            };
            let missing = features.iter().filter(|wanted| !is_on(wanted));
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
            let list =
                features.iter().filter(|wanted| *wanted != DEFAULT_FEATURE).cloned().collect::<Vec<_>>().join(",");
            let features = if list.is_empty() { list } else { format!(" --features {list}") };
            Some(format!(
                "{name} needs the dependency. Add `--path` or `--git` if that is where this command came from:\n  \
                 cargo add gpucheck --package {name}{table}{optional}{features}"
            ))
        }
    }
}
