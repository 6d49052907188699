//! The externs that take a stream, and so most likely launch kernels.

use super::files::File;
use super::package_names::{PackageNames, merge};
use crate::scan::Scan;
use crate::scan::candidate::Candidate;
use crate::scan::names::Declarations;
use crate::scan::variables::Origin;
use crate::scan::written::Written;
use cargo_metadata::Package;
use gpucheck_syntax::tables::c;
use gpucheck_syntax::{Safety, words};
use std::collections::HashSet;

/// An integer that a function with one of these words gives is more likely a count than a status.
const COUNTING: [&str; 6] = ["bytes", "count", "len", "max", "num", "size"];
const GPU_WORDS: [&str; 8] = ["cuda", "cudarc", "gpu", "gpucheck", "hip", "kernel", "kernels", "launch"];

#[derive(Clone, Default)]
pub struct Launchers(Declarations);

impl Launchers {
    /// A parameter's name alone counts only in a package that has some other word for a GPU.
    pub fn declared_in(package: &Package, files: &[File]) -> Self {
        let all_names = || files.iter().map(|file| &file.scan.names);
        let mut launchers = Self::default();
        all_names().for_each(|names| merge(&mut launchers.0, &names.launchers));
        let in_manifest = package.dependencies.iter().map(|dependency| &dependency.name).chain(package.features.keys());
        let in_source = all_names().flat_map(|names| &names.mentioned);
        let mut vocabulary = in_manifest.chain([&*package.name]).chain(in_source);
        let has_candidates = all_names().any(|names| !names.likely_launchers.is_empty());
        if has_candidates && vocabulary.any(|name| has_word(&name.replace('-', "_"), &GPU_WORDS)) {
            all_names().for_each(|names| merge(&mut launchers.0, &names.likely_launchers));
        }
        launchers
    }

    pub fn add_all(&mut self, other: &Self) {
        merge(&mut self.0, &other.0);
    }

    /// A GPU library's own functions take streams too.
    fn has(&self, name: &str) -> bool {
        self.0.contains_key(name) && c::library_of(name).is_none_or(|(library, _)| library.listing(name).is_none())
    }

    /// The names by which a file may call one: its own, an import's, or a variable's.
    pub fn names_in(&self, scan: &Scan) -> HashSet<String> {
        let own = scan.names.mentioned.iter().filter(|name| self.has(name));
        let renamed = scan.names.imports.renames().filter(|(_, original)| self.has(original)).map(|(name, _)| name);
        let variables = scan.variables.all().filter(|(_, origin)| self.is_held_by(origin)).map(|(name, _)| name);
        own.chain(renamed).chain(variables).cloned().collect()
    }

    pub fn is_held_by(&self, variable: &Origin) -> bool {
        matches!(variable, Origin::Declared(ty, _) if ty.takes_stream)
            || variable.function().is_some_and(|name| self.has(name))
    }

    /// For a call that is through no variable. A safe wrapper or a type's function may have the extern's name.
    pub fn may_be_called_by(&self, call: &Candidate, names: &PackageNames) -> bool {
        let is_of_type = call.path().iter().nth_back(1).is_some_and(|owner| owner.starts_with(char::is_uppercase));
        let declarations = self.0.get(&call.name).map_or(0, Vec::len);
        let has_namesake = names.members.get(&call.name).is_some_and(|all| all.len() > declarations);
        let is_extern = names.spelt_out(&call.name).any(|name| self.has(name));
        is_extern && !is_of_type && !(has_namesake && (call.safety == Safety::Safe || call.is_used_as_result))
    }

    /// Each declaration's result.
    pub fn returned_by(&self, name: &str) -> &[Written] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    /// An unsigned integer is more often a count than a status.
    pub fn may_give_count(&self, name: &str) -> bool {
        self.returned_by(name).iter().any(|ty| match ty.name() {
            "u32" | "c_uint" => true,
            "i32" | "c_int" => has_word(name, &COUNTING),
            _ => false,
        })
    }
}

fn has_word(name: &str, wanted: &[&str]) -> bool {
    words::words_of(name).iter().any(|word| wanted.contains(&&**word))
}
