//! `cargo gpucheck audit`

use crate::cli::{Audit, Format, Selection};
use crate::finding::{self, Finding, Kind, counted};
use crate::outcome::Outcome;
use crate::project::Project;
use crate::project::graph::{CUDARC_SERIES, Graph, Reach};
use crate::scan::candidate::Place;
use crate::survey::{Coverage, GpuCall, Survey};
use annotate_snippets::Level;
use cargo_metadata::semver::Version;
use gpucheck_syntax::ResultUse;
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

#[derive(Default)]
struct Counts {
    checked: usize,
    /// Without the exempt ones.
    total: usize,
    exempt: usize,
}

pub fn run(options: &Audit) -> anyhow::Result<Outcome> {
    let project = Project::load(&options.selection)?;
    let survey = Survey::of(&project, &options.bindings.options());
    let (mut findings, counts) = judge(&survey, &options.selection);
    let (format, unread) = (options.message_format, survey.errors.len());
    findings.extend(survey.errors);
    findings.sort_by_key(|finding| finding.kind);

    let mut out = anstream::stdout().lock();
    findings.iter().try_for_each(|finding| writeln!(out, "{}", finding.render(format)))?;
    writeln!(out, "{}", counts.render(unread, format))?;
    Ok(match (unread, findings.len()) {
        (0, 0) => Outcome::Clean,
        (0, _) => Outcome::Findings,
        _ => Outcome::CouldNotRun,
    })
}

fn judge(survey: &Survey<'_>, selection: &Selection) -> (Vec<Finding>, Counts) {
    let (mut findings, mut counts) = (Vec::new(), Counts::default());
    let mut other_cudarcs = BTreeMap::<_, BTreeSet<_>>::new();
    // It may have to download, which a crate with no GPU code is spared.
    let graph = std::cell::LazyCell::new(|| resolve(selection));
    for surveyed in &survey.packages {
        let calls: Vec<_> = surveyed.calls().collect();
        let graph = (!calls.is_empty() || surveyed.names.uses_gpu_crates()).then(|| graph.as_ref()).flatten();
        let reach = graph.map_or_else(Reach::default, |graph| graph.reach_of(surveyed.package));
        for call in &calls {
            let finding = match call.coverage {
                Coverage::Exempt => {
                    counts.exempt += 1;
                    continue;
                }
                Coverage::Unchecked | Coverage::OptionMissing => Some(unchecked(call)),
                // Its status is not cudarc's.
                Coverage::Checked if surveyed.bindings.statuses.iter().any(|status| status.fits(&call.call.info)) => {
                    None
                }
                Coverage::Checked => {
                    reach.missing_feature(&call.call.info.libraries).map(|name| unreadable(call, &name))
                }
            };
            counts.total += 1;
            counts.checked += usize::from(finding.is_none());
            findings.extend(finding);
        }
        for (version, users) in reach.other_cudarcs {
            other_cudarcs.entry(version).or_default().extend(users);
        }
    }
    findings.extend(other_cudarcs.iter().map(|(version, users)| other_cudarc(version, users)));
    (findings, counts)
}

fn resolve(selection: &Selection) -> Option<Graph> {
    let warn = |error: &anyhow::Error| {
        let message =
            format!("cudarc's version and features are not looked at, since cargo cannot resolve them: {error:#}");
        finding::print_aside(Level::WARNING, &message);
    };
    Graph::resolve(selection).inspect_err(warn).ok()
}

fn about(call: &GpuCall<'_>, kind: Kind, message: String, help: String) -> Finding {
    let mut finding = Finding::new(kind, message).at(&call.file.source, &call.call.extent);
    finding.help = Some(help);
    finding.call = Some(call.call.name.clone());
    finding.function = call.item().map(|item| item.name.clone());
    finding
}

pub fn unchecked(call: &GpuCall<'_>) -> Finding {
    const EXPLICIT: &str = "wrap the call in `gpu_try!`, `gpu_check!` or `gpu_expect!`";
    let (name, options) = (&call.call.name, call.missing_options.written().join(", "));
    if call.coverage == Coverage::OptionMissing {
        let message = format!("`{name}` is under the attribute, but not checked");
        return about(call, Kind::OptionMissing, message, format!("add `{options}` to the attribute"));
    }
    let attribute = if options.is_empty() { "#[gpu_checked]".into() } else { format!("#[gpu_checked({options})]") };
    let (kind, message) = match (call.call.result_use, &call.call.place) {
        (ResultUse::Dropped | ResultUse::Discarded, _) => {
            (Kind::DroppedStatus, format!("the status of `{name}` is dropped"))
        }
        (_, Place::InSight) => (Kind::UncheckedCall, format!("`{name}` is not checked by gpucheck")),
        _ => (Kind::InMacro, format!("`{name}` is not checked by gpucheck")),
    };
    let (place, help) = match (&call.call.place, call.item()) {
        (Place::Invocation(outer), _) => (
            format!(", inside `{outer}!`"),
            format!("the attribute cannot see into `{outer}!`: {EXPLICIT}, or annotate a function inside the macro"),
        ),
        (Place::Definition(outer), _) => (
            format!(", in the definition of `{outer}!`"),
            format!(
                "the attribute cannot see what a macro expands to: {EXPLICIT}, or annotate a function that the macro defines"
            ),
        ),
        (_, Some(item)) if call.is_fixable() => {
            let flags = call.missing_options.flags();
            (String::new(), format!("put `{attribute}` on `{}`, or run `cargo gpucheck fix{flags}`", item.name))
        }
        _ => (
            String::new(),
            format!("no item around it can take the attribute on a line of its own: add it by hand, or {EXPLICIT}"),
        ),
    };
    about(call, kind, message + &place, help)
}

fn unreadable(call: &GpuCall<'_>, feature: &str) -> Finding {
    let message = format!("gpucheck cannot read the status of `{}`", call.call.name);
    about(call, Kind::FeatureOff, message, format!("turn on gpucheck's `{feature}` feature"))
}

fn other_cudarc(version: &Version, users: &BTreeSet<String>) -> Finding {
    let (users, (major, minor)) = (users.iter().cloned().collect::<Vec<_>>().join(", "), CUDARC_SERIES);
    let message = format!("cudarc {version} is not the cudarc that gpucheck uses, so its errors pass unseen");
    let mut finding = Finding::new(Kind::OtherCudarc, message);
    finding.help =
        Some(format!("use one version: move {users} to cudarc {major}.{minor}, from the same source as gpucheck's"));
    finding
}

impl Counts {
    fn render(&self, unread: usize, format: Format) -> String {
        let Self { checked, total, exempt } = *self;
        if let Format::Json = format {
            let summary =
                json!({"reason": "summary", "checked": checked, "total": total, "exempt": exempt, "unread": unread});
            return summary.to_string();
        }
        let exempt = (exempt > 0).then(|| format!("not counted: {} in `unchecked!`\n", counted(exempt, "call")));
        let unread = (unread > 0).then(|| format!("not counted: {} that could not be read\n", counted(unread, "file")));
        [unread, exempt, Some(format!("{checked} of {total} GPU calls are checked"))].into_iter().flatten().collect()
    }
}
