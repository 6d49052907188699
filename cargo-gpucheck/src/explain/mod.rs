//! `cargo gpucheck explain`

mod code;
mod dump;
mod exception;
mod incident;
mod launches;
mod report;

use crate::cli::Explain;
use crate::finding::counted;
use crate::outcome::Outcome;
use crate::terminal;
use anyhow::{Context, ensure};
use code::Code;
use dump::Device;
use gpucheck_syntax::printable;
use launches::Launches;
use std::io::Write;
use std::path::{Path, PathBuf};

pub const EXTENSION: &str = "nvcudmp";
/// For each device. One bug often faults at several instructions.
const MOST_INCIDENTS: usize = 3;

pub fn run(options: &Explain) -> anyhow::Result<Outcome> {
    let mut dumps = Vec::new();
    for path in &options.files {
        let found = if path.is_dir() { dumps_in(path)? } else { vec![path.clone()] };
        let place = path.display();
        ensure!(!found.is_empty(), "{place} has no file whose name ends in `.{EXTENSION}`; unpack any that is packed");
        dumps.extend(found);
    }
    // `explain FOLDER/*` names them too.
    let companions: Vec<_> = dumps.iter().filter(|path| is_named_dump(path)).map(|dump| Launches::path(dump)).collect();
    dumps.retain(|path| !companions.contains(path));
    Ok(print(&dumps, &mut anstream::stdout())?)
}

pub fn dumps_in(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let entries = folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))?;
    let mut dumps: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    dumps.retain(|path| is_named_dump(path));
    dumps.sort();
    Ok(dumps)
}

fn is_named_dump(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == EXTENSION)
}

/// Each in one write, so that those of several ranks do not mix.
pub fn print(dumps: &[PathBuf], out: &mut impl Write) -> std::io::Result<Outcome> {
    let mut outcome = Outcome::Clean;
    for path in dumps {
        match explain(path).with_context(|| format!("cannot explain {}", path.display())) {
            Ok(text) => out.write_all(text.as_bytes())?,
            Err(error) => {
                terminal::print_error(&error);
                outcome = Outcome::CouldNotRun;
            }
        }
    }
    Ok(outcome)
}

fn explain(path: &Path) -> anyhow::Result<String> {
    ensure!(path.metadata()?.is_file(), "it is no ordinary file: save it as one first");
    let data = object::ReadCache::new(std::fs::File::open(path)?);
    let (devices, launches, mut text) = (dump::read(&data)?, Launches::beside(path), String::new());
    for device in devices.iter().filter(|device| !device.faults.is_empty()) {
        let (incidents, unshown) = incident::of(device, &Code::of(&device.modules), MOST_INCIDENTS);
        text.extend(incidents.iter().map(|incident| report::of(incident, &place_of(device, path), &launches)));
        text.extend(
            (unshown > 0).then(|| format!("gpucheck: and faults at {}\n", counted(unshown, "more instruction"))),
        );
    }
    Ok(if text.is_empty() { without_fault(&devices, path) } else { text })
}

fn place_of(device: &Device<'_>, dump: &Path) -> String {
    let name = device.name.as_ref().map(|name| format!("{name}, ")).unwrap_or_default();
    let file = dump.file_name().unwrap_or_default().to_string_lossy();
    // As `run` names it.
    let stem = file.strip_suffix(EXTENSION).and_then(|stem| stem.strip_suffix('.')?.rsplit_once('.'));
    let process = match stem.filter(|(_, id)| id.parse::<u32>().is_ok()) {
        Some((host, id)) => format!("host {host}, process {id}"),
        None => format!("from {file}"),
    };
    format!("device {} ({name}PCI bus {:02x}), {process}", device.id, device.pci_bus)
}

/// As in a dump that was asked for by hand.
fn without_fault(devices: &[Device<'_>], dump: &Path) -> String {
    let mut text = format!("gpucheck: {} holds no fault\n", printable(&dump.to_string_lossy()));
    for device in devices {
        let code = Code::of(&device.modules);
        let kernels = device.grids.iter().filter_map(|grid| code.locate(grid.entry, Some(grid.module)));
        text.extend(kernels.map(|kernel| {
            format!("  running `{}`, on device {}\n", printable(&code::demangled(&kernel.function)), device.id)
        }));
    }
    text
}
