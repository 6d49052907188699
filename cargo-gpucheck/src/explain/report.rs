//! A fault or a hang as a report.

use super::code::{Line, demangled};
use super::dump::{Device, Grid, Warp};
use super::incident::{CodeLocation, Frame, Incident};
use super::launches::Launches;
use super::notes::Notes;
use super::standstill::Standstill;
use super::{exception, source_text, subject};
use crate::finding::counted;
use crate::protocol::DUMP_EXTENSION;
use crate::report::{Kind, LONGEST_NAME, Place, Report, Row, at_most, clipped, triple};
use std::path::Path;

const WARP_SIZE: u128 = 32;
/// So many frames are listed, and so many launches.
const MOST_LISTED: usize = 12;
pub const MOST_SPOTS: usize = 6;
const LONGEST_KERNEL: usize = 160;

const GET_LINES: &str = "for the line in a kernel of your own, build it with `nvcc -lineinfo`, or give NVRTC that option: \
                         with cudarc, `CompileOptions { options: vec![\"-lineinfo\".into()], ..Default::default() }`";
const GET_TEXT: &str = "for a line's text, its file must be at that path, as it was compiled. \
                        NVRTC takes the path from the program's name, which is `CompileOptions::name`";

const IS_LATE: &str = "the card has not kept the faulting instruction, so it is at that place or before it";
const WHY_IT_HANGS: &str = "look for a loop whose end never comes, a barrier that not all threads reach, or a wait for a \
                            block that is not on the card yet. If the kernel is only slow, raise `--timeout`";

/// Writes the reports on one device.
pub struct Reporter<'a> {
    pub device: &'a Device<'a>,
    pub dump: &'a Path,
    pub notes: &'a Notes,
    pub launches: &'a Launches,
}

impl Reporter<'_> {
    pub fn fault(&self, incident: &Incident<'_>) -> Report {
        let Incident { fault, grid, kernel, frames, .. } = incident;
        let unknown = match fault.error_pc {
            Some(pc) if frames.is_empty() => Some(format!("{pc:#x}, which is in no module")),
            _ => None,
        };
        let is_late = fault.error_pc.is_none() && !exception::stops_at_once(fault.exception) && !frames.is_empty();
        let help = [is_late.then_some(IS_LATE), exception::help(fault.exception), self.help_for(frames)];
        let report = Report {
            kind: Kind::Fault,
            is_warning: false,
            repeats: 0,
            title: format!("{} in {}", exception::name(fault.exception), name_of(kernel)),
            call: kernel.as_deref().map(demangled),
            place: place_of(frames),
            rows: vec![
                Row::new("at", self.stack_lines(frames).into_iter().chain(unknown)),
                Row::new("on", [self.device_and_process()]),
                Row::new("shape", grid.map(shape_of)),
                Row::new("warp", [whose(incident)]),
            ],
        };
        let key = subject::key(self.device, *grid, Some(fault.instruction()));
        self.with_hosts_side(report, &key, kernel.as_deref(), &help)
    }

    pub fn hang(&self, Standstill { grid, kernel, spots, warps }: &Standstill<'_>) -> Report {
        let mut lines = vec![format!("{} on the card", counted(*warps, "warp"))];
        for spot in spots.iter().take(MOST_SPOTS) {
            let mut stack = self.stack_lines(&spot.frames).into_iter();
            lines.push(format!("{:>5} × {}", spot.warps.len(), stack.next().as_deref().unwrap_or("in no module")));
            lines.extend(stack.map(|line| format!("{:8}{line}", "")));
        }
        if spots.len() > MOST_SPOTS {
            lines.push(format!("and some at {}", counted(spots.len() - MOST_SPOTS, "more place")));
        }
        let timeout = self.notes.timeout;
        let frames = spots.first().map_or(&[][..], |spot| &spot.frames);
        let report = Report {
            kind: Kind::Hang,
            is_warning: false,
            repeats: 0,
            title: match timeout {
                Some(_) => format!("a hang in {}", name_of(kernel)),
                None => format!("no fault, and {} was running", name_of(kernel)),
            },
            call: kernel.as_deref().map(demangled),
            place: place_of(frames),
            rows: vec![
                Row::new("warps", lines),
                Row::new("on", [self.device_and_process()]),
                Row::new("shape", [shape_of(grid)]),
                Row::new("cause", timeout.map(waited_for)),
            ],
        };
        let help = [timeout.and(Some(WHY_IT_HANGS)), self.help_for(frames)];
        self.with_hosts_side(report, &subject::key(self.device, Some(grid), None), kernel.as_deref(), &help)
    }

    /// The checked lines stand in for a stack that has none, as in a stripped build.
    fn with_hosts_side(&self, mut report: Report, key: &str, kernel: Option<&str>, help: &[Option<&str>]) -> Report {
        let mut help: Vec<String> = help.iter().flatten().map(ToString::to_string).collect();
        match self.notes.annotations.get(key) {
            None => report.rows.push(Row::new("launch", self.checked_lines(kernel))),
            Some(annotation) => {
                report.rows.extend_from_slice(&annotation.rows);
                help.extend_from_slice(&annotation.help);
                match annotation.place.line {
                    Some(_) => report.place = annotation.place.clone(),
                    None => report.rows.push(Row::new("checked", self.checked_lines(kernel))),
                }
            }
        }
        report.rows.push(Row::new("help", help));
        report
    }

    fn checked_lines(&self, kernel: Option<&str>) -> Vec<String> {
        const HEADING: &str = "no checked call launched it by name. These launch kernels that gpucheck cannot see:";
        let listed = |lines: Vec<&str>| at_most(MOST_LISTED, lines.into_iter().map(Into::into).collect());
        let by_name = kernel.map(|kernel| self.launches.of(kernel)).unwrap_or_default();
        let unknown = self.launches.of_unknown_kernels();
        if by_name.is_empty() && !unknown.is_empty() {
            [vec![HEADING.into()], listed(unknown)].concat()
        } else {
            listed(by_name)
        }
    }

    fn device_and_process(&self) -> String {
        let name = self.device.name.as_ref().map(|name| format!("{name}, ")).unwrap_or_default();
        let file = self.dump.file_name().unwrap_or_default().to_string_lossy();
        // `run` names a dump after its host and its process.
        let stem = file.strip_suffix(DUMP_EXTENSION).and_then(|stem| stem.strip_suffix('.')?.rsplit_once('.'));
        let process = match stem.filter(|(_, id)| id.parse::<u32>().is_ok()) {
            Some((host, id)) => format!("host {host}, process {id}"),
            None => format!("from {file}"),
        };
        format!("device {} ({name}PCI bus {:02x}), {process}", self.device.id, self.device.pci_bus)
    }

    /// The middle of a long stack is left out: the user's own line is often the outermost.
    fn stack_lines(&self, frames: &[Frame]) -> Vec<String> {
        let mut lines: Vec<_> =
            frames.iter().enumerate().map(|(depth, frame)| self.frame_lines(frame, depth)).collect();
        if frames.len() > MOST_LISTED {
            let more = format!("and {} more", frames.len() - MOST_LISTED);
            lines.splice(MOST_LISTED / 2..frames.len() - MOST_LISTED / 2, [vec![more]]);
        }
        lines.concat()
    }

    fn frame_lines(&self, frame: &Frame, depth: usize) -> Vec<String> {
        let function = frame.function.as_deref().map(|name| clipped(&demangled(name), LONGEST_NAME));
        let link = match (depth, frame.inlines) {
            (0, _) => "",
            (_, true) => "inlined at ",
            (_, false) => "called at ",
        };
        match &frame.place {
            CodeLocation::Offset(offset) => vec![format!("{link}{}+{offset:#x}", function.unwrap_or_default())],
            CodeLocation::Line(line) => {
                let function = function.map(|function| format!(", in {function}")).unwrap_or_default();
                let text = self.text_of(line).map(|text| format!("    {text}"));
                [format!("{link}{line}{function}")].into_iter().chain(text).collect()
            }
        }
    }

    /// The notes come first, since they have the line as it was at the time of the run.
    fn text_of(&self, line: &Line) -> Option<String> {
        self.notes.sources.get(&line.to_string()).cloned().or_else(|| source_text::read(line))
    }

    fn help_for(&self, frames: &[Frame]) -> Option<&'static str> {
        let lines: Vec<_> = frames.iter().filter_map(Frame::line).collect();
        if lines.is_empty() {
            (!frames.is_empty()).then_some(GET_LINES)
        } else {
            lines.iter().all(|line| self.text_of(line).is_none()).then_some(GET_TEXT)
        }
    }
}

pub fn waited_for(seconds: f64) -> String {
    format!("the program has waited {seconds} s for the GPU, which has made no progress")
}

pub fn kernel_in_words(name: &str) -> String {
    format!("kernel `{}`", clipped(&demangled(name), LONGEST_KERNEL))
}

fn name_of(kernel: &Option<String>) -> String {
    kernel.as_deref().map_or("a kernel".into(), kernel_in_words)
}

fn shape_of(grid: &Grid<'_>) -> String {
    format!("grid {}, block {}", triple(grid.blocks), triple(grid.threads))
}

fn place_of(frames: &[Frame]) -> Place {
    let line = frames.first().and_then(Frame::line);
    Place {
        file: line.map(|line| line.file.display().to_string()),
        line: line.map(|line| line.number),
        function: frames.first().and_then(|frame| frame.function.as_deref()).map(demangled),
    }
}

fn whose(&Incident { fault, others, grid, .. }: &Incident<'_>) -> String {
    let Some(Warp { block, threads: [first, last], .. }) = fault.warp else {
        return "it had ended by the time that the card stopped".into();
    };
    let number = grid.map(|grid| format!("warp {} of ", warp_number(first, grid))).unwrap_or_default();
    let threads = if first == last {
        format!("thread {}", triple(first))
    } else {
        format!("threads {} to {}", triple(first), triple(last))
    };
    let others = if others > 0 { format!(", and {}", counted(others, "other warp")) } else { String::new() };
    format!("{number}block {}, with {threads}{others}", triple(block))
}

fn warp_number(thread: [u32; 3], grid: &Grid<'_>) -> u128 {
    let [x, y, z] = thread.map(u128::from);
    let [width, height, _] = grid.threads.map(u128::from);
    (x + width * (y + height * z)) / WARP_SIZE
}
