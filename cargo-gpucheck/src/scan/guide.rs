//! What a scan is told beyond the file's own text.

use super::written::steps_of;
use gpucheck_syntax::{Bindings, Pattern, expr};
use std::collections::HashSet;
use syn::Expr;

/// The functions to list as launchers, whatever the attribute around a call says.
#[derive(Default)]
pub struct LauncherNames {
    pub names: HashSet<String>,
    pub patterns: Vec<Pattern>,
}

pub(super) struct Guide<'a> {
    pub bindings: Bindings,
    pub launchers: &'a LauncherNames,
}

impl Guide<'_> {
    pub fn is_launcher(&self, call: &Expr, name: &str) -> bool {
        let LauncherNames { names, patterns } = self.launchers;
        let Some(path) = expr::callee_path(call) else { return false };
        names.contains(name) || patterns.iter().any(|pattern| pattern.covers(&steps_of(path), name))
    }
}
