//! Every GPU call of the chosen packages, and what checks it.

mod evidence;
pub mod files;
mod options;
mod package_names;

use crate::bindings::BindingOptions;
use crate::finding::Finding;
use crate::project::{Project, dependency};
use crate::scan::candidate::{Candidate, Place};
use crate::scan::items::Item;
use cargo_metadata::Package;
use evidence::Evidence;
use files::{File, Reader};
pub use package_names::PackageNames;

pub struct Survey<'a> {
    pub packages: Vec<SurveyedPackage<'a>>,
    /// The files that are missing or do not parse.
    pub errors: Vec<Finding>,
}

pub struct SurveyedPackage<'a> {
    pub package: &'a Package,
    pub names: PackageNames,
    /// From the command line, and from all of its attributes.
    pub bindings: BindingOptions,
    pub files: Vec<File>,
}

pub struct GpuCall<'a> {
    pub file: &'a File,
    pub call: &'a Candidate,
    /// The innermost one around it, among its file's.
    pub item: Option<usize>,
    pub coverage: Coverage,
    /// What the attribute must say to check it, and none around it does.
    pub missing_options: BindingOptions,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    Checked,
    Unchecked,
    /// It is under the attribute, which does not say all that it must.
    OptionMissing,
    Exempt,
}

impl<'a> Survey<'a> {
    pub fn of(project: &'a Project, given: &BindingOptions) -> Self {
        let mut reader = Reader::new(project, given);
        let survey = |package: &'a Package| {
            let (files, bindings) = reader.read_package(package);
            SurveyedPackage { package, names: PackageNames::of(package, &files), bindings, files }
        };
        Self { packages: project.packages.iter().map(survey).collect(), errors: reader.errors }
    }
}

impl SurveyedPackage<'_> {
    pub fn calls(&self) -> impl Iterator<Item = GpuCall<'_>> {
        self.files.iter().flat_map(|file| self.calls_in(file))
    }

    pub fn calls_in<'a>(&'a self, file: &'a File) -> impl Iterator<Item = GpuCall<'a>> {
        let (evidence, items) = (Evidence::new(&self.names, &self.bindings, &file.scan), &file.scan.items);
        let mut known = self.bindings.clone();
        known.statuses.extend(dependency::statuses(self.package, file.dependency_kind));
        file.scan.candidates.iter().filter_map(move |call| {
            let item = items.around(call.extent.start);
            let has_own_check = call.given_to.as_ref().is_some_and(|argument| self.names.is_checked(argument));
            let missing_options = options::missing(call, item.map(|item| &items.0[item]), &known, &evidence);
            let coverage =
                match &call.place {
                    _ if has_own_check => Coverage::Checked,
                    Place::InSight if item.is_some_and(|item| items.0[item].is_covered) => {
                        if missing_options.is_empty() { Coverage::Checked } else { Coverage::OptionMissing }
                    }
                    Place::UnderOwnAttribute => Coverage::Checked,
                    Place::Exempt => Coverage::Exempt,
                    Place::Invocation(name) if name == "unchecked" && !self.names.has_macro(name) => Coverage::Exempt,
                    Place::InSight | Place::Invocation(_) | Place::Definition(_) => Coverage::Unchecked,
                };
            (has_own_check || evidence.is_gpu_call(call)).then_some(GpuCall {
                file,
                call,
                item,
                coverage,
                missing_options,
            })
        })
    }
}

impl GpuCall<'_> {
    pub fn item(&self) -> Option<&Item> {
        self.item.map(|index| &self.file.scan.items.0[index])
    }

    /// Whether one more line, with the attribute, would check it.
    pub fn is_fixable(&self) -> bool {
        let items = &self.file.scan.items;
        let mut around = self.item.into_iter().flat_map(|item| items.outwards_from(item));
        (self.coverage, &self.call.place) == (Coverage::Unchecked, &Place::InSight)
            && around.any(|item| items.0[item].attribute_line.is_some())
    }
}
