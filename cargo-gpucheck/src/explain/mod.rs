//! `cargo gpucheck explain`

mod access;
mod code;
mod dump;
mod exception;
mod incident;
mod instruction;
mod launches;
mod notes;
mod report;
mod source_text;
mod standstill;
mod subject;

pub use access::Access;
pub use code::demangled;
pub use launches::Launches;
pub use notes::{Annotation, Notes};
pub use report::{kernel_in_words, waited_for};
pub use subject::Subject;

use crate::cli::Explain;
use crate::finding::counted;
use crate::outcome::Outcome;
use crate::protocol::DUMP_EXTENSION;
use crate::report::Report;
use crate::terminal;
use anyhow::{Context, ensure};
use code::Code;
use dump::Device;
use gpucheck_syntax::printable;
use report::Reporter;
use std::io::Write;
use std::path::{Path, PathBuf};

/// So many are shown for each device. One bug often faults at several instructions.
const MOST_INCIDENTS: usize = 3;

pub fn run(options: &Explain) -> anyhow::Result<Outcome> {
    let mut dumps = Vec::new();
    for path in &options.files {
        let found = if path.is_dir() { processes_in(path)? } else { vec![dump_for(path)] };
        let place = path.display();
        ensure!(
            !found.is_empty(),
            "{place} has no file whose name ends in `.{DUMP_EXTENSION}`; unpack any that is packed"
        );
        dumps.extend(found);
    }
    // `explain FOLDER/*` names each process several times.
    let companions: Vec<_> =
        dumps.iter().filter(|path| has_extension(path, DUMP_EXTENSION)).map(|dump| Launches::path(dump)).collect();
    let mut seen = std::collections::HashSet::new();
    dumps.retain(|path| !companions.contains(path) && seen.insert(path.clone()));
    let mut outcome = Outcome::Clean;
    for dump in dumps {
        let explanation = Explanation::of(&dump);
        explanation.print(&mut anstream::stdout())?;
        if explanation.error.is_some() {
            outcome = Outcome::CouldNotRun;
        }
    }
    Ok(outcome)
}

/// The path of each process's dump. One that has only notes has no file there.
pub fn processes_in(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let entries = folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))?;
    let mut dumps: Vec<_> = entries.flatten().map(|entry| dump_for(&entry.path())).collect();
    dumps.retain(|path| has_extension(path, DUMP_EXTENSION));
    dumps.sort();
    dumps.dedup();
    Ok(dumps)
}

fn dump_for(path: &Path) -> PathBuf {
    if has_extension(path, notes::EXTENSION) && path.is_file() {
        path.with_extension(DUMP_EXTENSION)
    } else {
        path.into()
    }
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found == extension)
}

/// Takes findings out of the notes in that folder.
pub fn withdraw(folder: &Path, is_void: impl Fn(&Report) -> bool) {
    for dump in processes_in(folder).unwrap_or_default() {
        let Ok(mut notes) = Notes::beside(&dump) else { continue };
        notes.findings.retain(|finding| !is_void(finding));
        if notes.is_empty() {
            _ = std::fs::remove_file(Notes::path(&dump));
        } else {
            _ = notes.save_beside(&dump);
        }
    }
}

/// Each launch that a report on the dump will be about.
pub fn subjects(dump: &Path) -> anyhow::Result<Vec<Subject>> {
    with_devices(dump, |devices| {
        let mut subjects = Vec::new();
        for device in of_interest(devices) {
            let code = Code::of(&device.modules);
            for incident in incident::of(device, &code, MOST_INCIDENTS).0 {
                let instruction = Some(incident.fault.instruction());
                let subject = Subject::new(device, incident.grid, instruction, incident.kernel, incident.frames.iter());
                let accesses = access::of(incident.fault, device, &code, incident.grid.map(|grid| grid.module));
                subjects.push(Subject {
                    accesses: accesses.unwrap_or_default(),
                    is_illegal_address: exception::is_illegal_address(incident.fault.exception),
                    is_misaligned_address: exception::is_misaligned_address(incident.fault.exception),
                    ..subject
                });
            }
            for standstill in standstill::of(device, &code) {
                let frames = standstill.spots.iter().take(report::MOST_SPOTS).flat_map(|spot| &spot.frames);
                subjects.push(Subject::new(device, Some(standstill.grid), None, standstill.kernel, frames));
            }
        }
        subjects
    })
}

/// All that is known of one process.
#[derive(Default)]
pub struct Explanation {
    pub reports: Vec<Report>,
    remarks: Vec<String>,
    pub has_dumped_fault: bool,
    /// One of the process's files could not be read.
    pub error: Option<anyhow::Error>,
}

impl Explanation {
    pub fn of(dump: &Path) -> Self {
        let mut explanation = Self::default();
        let notes = match Notes::beside(dump) {
            Ok(notes) => notes,
            Err(error) => {
                explanation.error = Some(error);
                Notes::new(None)
            }
        };
        let has_only_notes = !dump.exists() && Notes::path(dump).is_file();
        if !has_only_notes && let Err(error) = with_devices(dump, |devices| explanation.add(devices, dump, &notes)) {
            explanation.error = Some(error.context(format!("cannot explain {}", dump.display())));
        }
        explanation.reports.extend(notes.findings);
        explanation
    }

    fn add(&mut self, devices: &[Device<'_>], dump: &Path, notes: &Notes) {
        let launches = Launches::beside(dump);
        for device in of_interest(devices) {
            let code = Code::of(&device.modules);
            let reporter = Reporter { device, dump, notes, launches: &launches };
            let (incidents, unshown) = incident::of(device, &code, MOST_INCIDENTS);
            self.has_dumped_fault |= !incidents.is_empty();
            self.reports.extend(incidents.iter().map(|incident| reporter.fault(incident)));
            self.reports.extend(standstill::of(device, &code).iter().map(|standstill| reporter.hang(standstill)));
            if unshown > 0 {
                self.remarks.push(format!("and faults at {}", counted(unshown, "more instruction")));
            }
        }
        if self.reports.is_empty() && notes.findings.is_empty() {
            self.remarks.push(format!("{} holds no fault, and no kernel was running", dump.display()));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.reports.is_empty() && self.remarks.is_empty() && self.error.is_none()
    }

    /// Prints in one write, so that the reports of several ranks do not mix.
    pub fn print(&self, out: &mut impl Write) -> std::io::Result<()> {
        let remarks = self.remarks.iter().map(|remark| format!("gpucheck: {}\n", printable(remark)));
        out.write_all(self.reports.iter().map(Report::text).chain(remarks).collect::<String>().as_bytes())?;
        if let Some(error) = &self.error {
            terminal::print_error(error);
        }
        Ok(())
    }
}

fn with_devices<T>(dump: &Path, work: impl FnOnce(&[Device<'_>]) -> T) -> anyhow::Result<T> {
    ensure!(dump.metadata()?.is_file(), "it is no ordinary file: save it as one first");
    let data = object::ReadCache::new(std::fs::File::open(dump)?);
    Ok(work(&dump::read(&data)?))
}

/// Leaves out the idle devices, since reading a device's code takes a while.
fn of_interest<'a, 'b>(devices: &'a [Device<'b>]) -> impl Iterator<Item = &'a Device<'b>> {
    devices.iter().filter(|device| !device.faults.is_empty() || !device.grids.is_empty())
}
