//! What one file gains.

use super::edit;
use crate::bindings::BindingOptions;
use crate::project::dependency;
use crate::survey::files::File;
use crate::survey::{GpuCall, SurveyedPackage};

pub struct Change<'a> {
    pub package: &'a SurveyedPackage<'a>,
    pub file: &'a File,
    /// The attribute goes above each of these.
    pub lines: Vec<usize>,
    pub calls: Vec<GpuCall<'a>>,
}

impl Change<'_> {
    pub fn write(&self, feature: Option<&str>) -> anyhow::Result<()> {
        let (root, mut needed) =
            (dependency::crate_name(self.package.package, self.file.dependency_kind), BindingOptions::default());
        self.calls.iter().for_each(|call| needed.merge(&call.missing_options));
        let renamed = (root != "gpucheck").then(|| format!("crate = ::{root}"));
        let attribute = match &renamed.into_iter().chain(needed.written()).collect::<Vec<_>>()[..] {
            [] => format!("{root}::gpu_checked"),
            options => format!("{root}::gpu_checked({})", options.join(", ")),
        };
        let attribute = match feature {
            Some(feature) => format!("#[cfg_attr(feature = \"{feature}\", {attribute})]"),
            None => format!("#[{attribute}]"),
        };
        edit::add_above(&self.file.source, &self.lines, &attribute)
    }

    /// Where a line of the old text is now.
    pub fn moved(&self, line: usize) -> usize {
        line + self.lines.partition_point(|&added| added <= line)
    }
}
