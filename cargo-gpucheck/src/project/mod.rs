//! What cargo knows of the workspace.

pub mod dependency;
pub mod graph;

use crate::cli::Selection;
use crate::finding;
use annotate_snippets::Level;
use anyhow::{Context, anyhow, ensure};
use cargo_metadata::semver::VersionReq;
use cargo_metadata::{Metadata, MetadataCommand, Package};
use std::path::PathBuf;

pub struct Project {
    pub root: PathBuf,
    /// Those that were asked for.
    pub packages: Vec<Package>,
}

impl Project {
    /// It reads the manifests alone, so it needs no network and writes no lock file.
    pub fn load(selection: &Selection) -> anyhow::Result<Self> {
        let metadata = ask_cargo(selection, "--no-deps")?;
        let members = metadata.workspace_packages();
        let named = |pattern: &String| matching(&members, pattern);
        let mut chosen = selection.package.iter().map(named).collect::<anyhow::Result<Vec<_>>>()?.concat();
        let warn = |error: &anyhow::Error| finding::print_aside(Level::WARNING, &error.to_string());
        let excluded: Vec<_> =
            selection.exclude.iter().flat_map(|one| named(one).inspect_err(warn)).flatten().collect();
        if selection.workspace {
            chosen.clone_from(&members);
        } else if chosen.is_empty() {
            chosen = metadata.workspace_default_packages();
        }
        let is_chosen = |package: &&Package| chosen.contains(package) && !excluded.contains(package);
        let packages: Vec<_> = members.iter().copied().filter(is_chosen).cloned().collect();
        ensure!(!packages.is_empty(), "no package is left to look at");
        Ok(Self { root: metadata.workspace_root.canonicalize()?, packages })
    }
}

fn matching<'a>(members: &[&'a Package], pattern: &str) -> anyhow::Result<Vec<&'a Package>> {
    let (name, version) =
        pattern.split_once('@').map_or((pattern, "*".into()), |(name, version)| (name, format!("={version}")));
    let version = VersionReq::parse(&version).with_context(|| format!("`{pattern}` has no version behind its `@`"))?;
    let glob = glob::Pattern::new(name).with_context(|| format!("`{pattern}` is no package name"))?;
    let matches = |package: &&Package| {
        let has_version = version == VersionReq::STAR || version.matches(&package.version);
        (glob.matches(&package.name) && has_version) || package.id.repr == pattern
    };
    let found: Vec<_> = members.iter().copied().filter(matches).collect();
    let names = || members.iter().map(|package| package.name.as_str()).collect::<Vec<_>>().join(", ");
    ensure!(!found.is_empty(), "the workspace has no package `{pattern}`; it has {}", names());
    Ok(found)
}

fn ask_cargo(selection: &Selection, extent: &str) -> anyhow::Result<Metadata> {
    let mut command = MetadataCommand::new();
    if let Some(path) = &selection.manifest_path {
        command.manifest_path(path);
    }
    let options = [(extent, true), ("--locked", selection.locked), ("--offline", selection.offline)];
    command.other_options(options.iter().filter(|(_, is_on)| *is_on).map(|&(name, _)| name.into()).collect::<Vec<_>>());
    command.exec().map_err(|error| match error {
        cargo_metadata::Error::CargoMetadata { stderr } => anyhow!("{}", stderr.trim().trim_start_matches("error: ")),
        other => other.into(),
    })
}
