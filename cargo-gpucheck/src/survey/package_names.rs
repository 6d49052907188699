//! What all of a package's files declare.

use super::files::File;
use crate::project::dependency;
use crate::scan::names::Declarations;
use cargo_metadata::Package;
use gpucheck_syntax::walk;
use std::collections::BTreeSet;

/// Its files' `Names`, merged.
#[derive(Default)]
pub struct PackageNames {
    /// What it calls cudarc and gpucheck, if it uses either.
    pub gpu_crates: BTreeSet<String>,
    pub members: Declarations,
    pub aliases: Declarations,
    pub methods: Declarations,
    macros: Declarations,
}

impl PackageNames {
    pub fn of(package: &Package, files: &[File]) -> Self {
        let mut all = Self::default();
        for dependency in package.dependencies.iter().filter(|one| dependency::is_cudarc_or_gpucheck(one)) {
            all.gpu_crates.insert(dependency.rename.as_ref().unwrap_or(&dependency.name).replace('-', "_"));
        }
        for names in files.iter().map(|file| &file.scan.names) {
            // Another crate may pass it on.
            all.gpu_crates.extend(names.mentioned.get("cudarc").cloned());
            for (merged, own) in [
                (&mut all.members, &names.members),
                (&mut all.aliases, &names.aliases),
                (&mut all.methods, &names.methods),
                (&mut all.macros, &names.macros),
            ] {
                own.iter()
                    .for_each(|(name, types)| merged.entry(name.clone()).or_default().extend(types.iter().cloned()));
            }
        }
        all
    }

    pub fn uses_gpu_crates(&self) -> bool {
        !self.gpu_crates.is_empty()
    }

    /// Whether the macro checks its first argument: it is `gpu_try!` or its kin, or hands the argument to one.
    pub fn is_check(&self, name: &str) -> bool {
        let (mut seen, mut waiting) = (BTreeSet::new(), vec![name]);
        while let Some(name) = waiting.pop() {
            match self.macros.get(name).or(self.aliases.get(name)) {
                Some(inner) if seen.insert(name) => waiting.extend(inner.iter().map(String::as_str)),
                // The package's own macro may have that name, and wrap gpucheck's or not.
                _ if walk::EXPLICIT_CHECKS.contains(&name) => return true,
                _ => {}
            }
        }
        false
    }

    /// Those names, and what the aliases among them stand for.
    pub fn spelt_out<'a>(&'a self, names: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = &'a str> {
        let with_meaning = |name: &'a String| std::iter::once(name).chain(self.aliases.get(name).into_iter().flatten());
        names.into_iter().flat_map(with_meaning).map(String::as_str)
    }
}
