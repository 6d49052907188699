//! What all of a package's files declare.

use super::files::File;
use crate::project::dependency;
use crate::scan::names::Declarations;
use crate::scan::returned::Returned;
use crate::scan::wrappers::{Argument, Rule};
use cargo_metadata::Package;
use gpucheck_syntax::tables::cudarc;
use gpucheck_syntax::walk;
use std::collections::{BTreeSet, HashMap};

/// A macro that uses itself with ever more arguments has no end.
const MACRO_DEPTH: usize = 6;

/// Its files' `Names`, merged.
#[derive(Default)]
pub struct PackageNames {
    /// What it calls cudarc and gpucheck, if it uses either.
    pub gpu_crates: BTreeSet<String>,
    /// What it calls the bindings whose statuses need no option.
    pub readable_for_cuda: String,
    pub readable_for_hip: String,
    pub members: Declarations,
    pub aliases: Declarations,
    pub methods: Declarations,
    pub results: HashMap<String, Vec<Returned>>,
    macros: HashMap<String, Vec<Rule>>,
    /// It names one that it does not define, which another crate may pass on.
    has_cudarcs_types: bool,
}

impl PackageNames {
    pub fn of(package: &Package, files: &[File]) -> Self {
        let [for_cuda, for_hip] = [false, true].map(|is_hips| dependency::readable_bindings(package, is_hips));
        let mut all = Self { readable_for_cuda: for_cuda, readable_for_hip: for_hip, ..Self::default() };
        let gpu_crates = package.dependencies.iter().filter(|one| dependency::is_cudarc_or_gpucheck(one));
        all.gpu_crates.extend(gpu_crates.map(dependency::name_in_source));
        for names in files.iter().map(|file| &file.scan.names) {
            // Another crate may pass it on.
            all.gpu_crates.extend(names.mentioned.get("cudarc").cloned());
            merge(&mut all.members, &names.members);
            merge(&mut all.aliases, &names.aliases);
            merge(&mut all.methods, &names.methods);
            merge(&mut all.results, &names.results);
            merge(&mut all.macros, &names.macros);
        }
        let is_own = |name: &&String| files.iter().any(|file| file.scan.names.types.contains(*name));
        let mentioned = files.iter().flat_map(|file| &file.scan.names.mentioned);
        let types: BTreeSet<_> = mentioned.filter(|name| is_cudarcs_type(name)).collect();
        Self { has_cudarcs_types: !types.iter().all(is_own), ..all }
    }

    pub fn uses_gpu_crates(&self) -> bool {
        !self.gpu_crates.is_empty() || self.has_cudarcs_types
    }

    pub fn has_macro(&self, name: &str) -> bool {
        self.macros.contains_key(name)
    }

    /// Whether it is the first of `gpu_try!` or its kin, or every rule that could match hands it to one.
    pub fn is_checked(&self, argument: &Argument) -> bool {
        self.is_checked_beyond(argument, &[])
    }

    fn is_checked_beyond(&self, argument: &Argument, entered: &[&Argument]) -> bool {
        // The package's own macro may have the name of gpucheck's, and wrap that or not.
        let own = self.macros.get(&argument.of).filter(|_| !entered.contains(&argument) && entered.len() < MACRO_DEPTH);
        let rules: Vec<_> = own.into_iter().flatten().filter(|rule| rule.takes(argument.count)).collect();
        if rules.is_empty() {
            let is_check = self.spelt_out([&argument.of]).any(|name| walk::EXPLICIT_CHECKS.contains(&name));
            return is_check && argument.position == 0;
        }
        let entered = [entered, &[argument]].concat();
        rules.iter().all(|rule| rule.destinations(argument).iter().any(|next| self.is_checked_beyond(next, &entered)))
    }

    /// Those names, and what the aliases among them stand for.
    pub fn spelt_out<'a>(&'a self, names: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = &'a str> {
        let with_meaning = |name: &'a String| std::iter::once(name).chain(self.aliases.get(name).into_iter().flatten());
        names.into_iter().flat_map(with_meaning).map(String::as_str)
    }
}

/// Its other types have names such as `Id` and `Workspace`, which are everyone's.
pub fn is_cudarcs_type(name: &str) -> bool {
    name.starts_with("Cud") && cudarc::is_type(name)
}

fn merge<C: Clone + Default + IntoIterator + Extend<C::Item>>(all: &mut HashMap<String, C>, one: &HashMap<String, C>) {
    one.iter().for_each(|(name, values)| all.entry(name.clone()).or_default().extend(values.clone()));
}
