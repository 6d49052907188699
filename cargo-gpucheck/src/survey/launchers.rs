//! The externs that take a stream, and so most likely launch kernels.

use super::package_names::{PackageNames, merge};
use crate::scan::Scan;
use crate::scan::candidate::Candidate;
use crate::scan::names::Declarations;
use crate::scan::variables::Origin;
use gpucheck_syntax::Safety;
use gpucheck_syntax::tables::c;
use std::collections::HashSet;

#[derive(Clone, Default)]
pub struct Launchers(Declarations);

impl Launchers {
    pub fn add(&mut self, scan: &Scan) {
        merge(&mut self.0, &scan.names.launchers);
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
        match variable {
            Origin::Path(path, _) => path.last().is_some_and(|name| self.has(name)),
            Origin::Declared(ty) => ty.takes_stream,
            _ => false,
        }
    }

    /// For a call that is through no variable. A safe wrapper or a type's function may have the extern's name.
    pub fn may_be_called_by(&self, call: &Candidate, names: &PackageNames) -> bool {
        let is_of_type = call.path().iter().nth_back(1).is_some_and(|owner| owner.starts_with(char::is_uppercase));
        let declarations = self.0.get(&call.name).map_or(0, Vec::len);
        let has_namesake = names.members.get(&call.name).is_some_and(|all| all.len() > declarations);
        let is_extern = names.spelt_out(&call.name).any(|name| self.has(name));
        is_extern && !is_of_type && !(has_namesake && (call.safety == Safety::Safe || call.is_used_as_result))
    }

    /// An unsigned integer is more often a count than a status.
    pub fn may_give_count(&self, name: &str) -> bool {
        self.0.get(name).into_iter().flatten().any(|ty| matches!(ty.name(), "u32" | "c_uint"))
    }
}
