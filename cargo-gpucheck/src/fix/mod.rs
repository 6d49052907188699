//! `cargo gpucheck fix`

mod change;
mod edit;
mod git;
mod manifest;
mod panics;
mod placement;

use crate::audit;
use crate::cli::{Fix, Format};
use crate::finding::{self, counted};
use crate::outcome::Outcome;
use crate::project::Project;
use crate::survey::{Coverage, GpuCall, Survey};
use change::Change;
use std::fmt::Write as _;
use std::io::Write;

pub fn run(options: &Fix) -> anyhow::Result<Outcome> {
    let project = Project::load(&options.selection)?;
    let given = options.bindings.options();
    let survey = Survey::of(&project, &given);
    // What another attribute says may hold only under its `cfg`, or name a type that is not in scope here.
    let is_fixable = |call: &GpuCall<'_>| call.is_fixable() && given.includes(&call.missing_options);
    let (mut changes, mut left) = (Vec::new(), Vec::new());
    for (package, file) in
        survey.packages.iter().flat_map(|package| package.files.iter().map(move |file| (package, file)))
    {
        let unchecked = package
            .calls_in(file)
            .filter(|call| matches!(call.coverage, Coverage::Unchecked | Coverage::OptionMissing));
        let (calls, unfixable): (Vec<_>, Vec<_>) = unchecked.partition(is_fixable);
        left.extend(unfixable.iter().map(audit::unchecked));
        if !calls.is_empty() {
            let lines = placement::lines(&file.scan.items, calls.iter().filter_map(|call| call.item));
            changes.push(Change { package, file, lines, calls });
        }
    }
    if !changes.is_empty() && !options.allow_dirty {
        git::ensure_clean(&project.root, options.allow_no_vcs)?;
        if !options.allow_no_vcs {
            changes.iter().try_for_each(|change| git::ensure_tracked(&change.file.source))?;
        }
    }

    // Nothing is printed before all is written, so that a closed pipe cannot stop the work halfway.
    let planned = changes.len();
    changes.retain(|change| change.write(options.feature.as_deref()).inspect_err(finding::print_error).is_ok());
    let mut text = String::new();
    for finding in left.iter().chain(&survey.errors) {
        writeln!(text, "{}", finding.render(Format::Human))?;
    }
    describe(&mut text, &changes, options.feature.as_deref())?;
    if !left.is_empty() {
        writeln!(text, "left to do by hand: {}, shown above", counted(left.len(), "GPU call"))?;
    }
    anstream::stdout().write_all(text.as_bytes())?;
    Ok(if survey.errors.is_empty() && changes.len() == planned { Outcome::Clean } else { Outcome::CouldNotRun })
}

fn describe(text: &mut String, changes: &[Change<'_>], feature: Option<&str>) -> std::fmt::Result {
    for change in changes {
        writeln!(text, "{}: {}", change.file.source.name, counted(change.lines.len(), "attribute"))?;
    }
    let panics: Vec<_> = changes.iter().flat_map(panics::functions).collect();
    if !panics.is_empty() {
        writeln!(text, "\nA dropped failure will now panic in these functions:")?;
        panics.iter().try_for_each(|function| writeln!(text, "  {function}"))?;
        writeln!(text, "To return it, give the function a `gpucheck::Result`. To go on, add `on_error = report`.")?;
    }
    for of_package in changes.chunk_by(|left, right| std::ptr::eq(left.package, right.package)) {
        manifest::advice(of_package, feature).iter().try_for_each(|advice| writeln!(text, "\n{advice}"))?;
    }
    let attributes = counted(changes.iter().map(|change| change.lines.len()).sum(), "attribute");
    match changes.iter().map(|change| change.calls.len()).sum() {
        0 => writeln!(text, "no attribute added"),
        calls => writeln!(text, "\nadded {attributes}, for {}", counted(calls, "GPU call")),
    }
}
