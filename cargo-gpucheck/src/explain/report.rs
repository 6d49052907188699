//! An incident as text, in the rows that gpucheck's other reports have.

use super::code::{Line, demangled};
use super::dump::{Fault, Grid, Warp};
use super::exception;
use super::incident::{CodeLocation, Frame, Incident};
use super::launches::Launches;
use crate::finding::counted;
use gpucheck_syntax::printable;

const WARP_SIZE: u128 = 32;
/// Of frames and of launches.
const MOST_LISTED: usize = 12;
const LONGEST_TEXT: usize = 160;

const GET_LINES: &str = "for the line, build the kernel with `nvcc -lineinfo`, or give NVRTC that option: with cudarc, \
                         `CompileOptions { options: vec![\"-lineinfo\".into()], ..Default::default() }`";
const GET_TEXT: &str = "for a line's text, its file must be at that path, as it was compiled. \
                        NVRTC takes the path from the program's name, which is `CompileOptions::name`";

/// `place` is the device and the process.
pub fn of(incident: &Incident<'_>, place: &str, launches: &Launches) -> String {
    let Incident { fault, grid, kernel, frames, .. } = incident;
    let name = kernel.as_deref().map_or("a kernel".into(), |kernel| format!("kernel `{}`", demangled(kernel)));
    let shape = grid.map(|grid| format!("grid {}, block {}", triple(grid.blocks), triple(grid.threads)));
    let unknown = fault.error_pc.filter(|_| frames.is_empty()).map(|pc| format!("{pc:#x}, which is in no module"));
    [
        format!("gpucheck: {} in {}\n", exception::name(fault.exception), printable(&name)),
        row("at", stack_rows(frames).into_iter().chain(unknown)),
        row("on", [place.into()]),
        row("shape", shape),
        row("warp", [whose(incident)]),
        row("launch", launch_rows(kernel.as_deref(), launches)),
        row("help", help(fault, frames).map(Into::into)),
    ]
    .concat()
}

fn row(label: &str, lines: impl IntoIterator<Item = String>) -> String {
    let labels = std::iter::once(label).chain(std::iter::repeat(""));
    labels.zip(lines).map(|(label, line)| format!("  {label:7} {}\n", printable(&line))).collect()
}

fn more(listed: usize) -> Option<String> {
    (listed > MOST_LISTED).then(|| format!("and {} more", listed - MOST_LISTED))
}

fn triple([x, y, z]: [u32; 3]) -> String {
    format!("({x}, {y}, {z})")
}

/// The middle of a long one is left out: the user's own line is often the outermost.
fn stack_rows(frames: &[Frame]) -> Vec<String> {
    let mut rows: Vec<_> = frames.iter().enumerate().map(|(depth, frame)| frame_rows(frame, depth)).collect();
    if let Some(more) = more(frames.len()) {
        rows.splice(MOST_LISTED / 2..frames.len() - MOST_LISTED / 2, [vec![more]]);
    }
    rows.concat()
}

fn frame_rows(frame: &Frame, depth: usize) -> Vec<String> {
    let function = frame.function.as_deref().map(demangled);
    let link = match (depth, frame.inlines) {
        (0, _) => "",
        (_, true) => "inlined at ",
        (_, false) => "called at ",
    };
    match &frame.place {
        CodeLocation::Offset(offset) => vec![format!("{link}{}+{offset:#x}", function.unwrap_or_default())],
        CodeLocation::Line(line) => {
            let function = function.map(|function| format!(", in {function}")).unwrap_or_default();
            let text = text_of(line).map(|text| format!("    {text}"));
            [format!("{link}{}:{}{function}", line.file.display(), line.number)].into_iter().chain(text).collect()
        }
    }
}

/// A file of another size has been edited, and its line would mislead.
fn text_of(line: &Line) -> Option<String> {
    line.file.metadata().ok().filter(|file| file.is_file() && [0, file.len()].contains(&line.file_size))?;
    let content = std::fs::read(&line.file).ok()?;
    let text = content.split(|&byte| byte == b'\n').nth(line.number as usize - 1)?;
    Some(String::from_utf8_lossy(text).trim().chars().take(LONGEST_TEXT).collect())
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

fn warp_number(thread: [u32; 3], grid: &Grid) -> u128 {
    let ([x, y, z], [width, height, _]) = (thread.map(u128::from), grid.threads.map(u128::from));
    (x + width * (y + height * z)) / WARP_SIZE
}

fn launch_rows(kernel: Option<&str>, launches: &Launches) -> Vec<String> {
    let (by_name, unknown) =
        (kernel.map(|kernel| launches.of(kernel)).unwrap_or_default(), launches.of_unknown_kernels());
    let heading = (by_name.is_empty() && !unknown.is_empty())
        .then(|| "no checked call launched it by name. These launch kernels that gpucheck cannot see:".into());
    let listed = if by_name.is_empty() { unknown } else { by_name };
    heading
        .into_iter()
        .chain(listed.iter().take(MOST_LISTED).map(ToString::to_string))
        .chain(more(listed.len()))
        .collect()
}

fn help(fault: &Fault, frames: &[Frame]) -> impl Iterator<Item = &'static str> {
    let lines =
        frames.iter().filter_map(|frame| if let CodeLocation::Line(line) = &frame.place { Some(line) } else { None });
    let (has_lines, has_text) = (lines.clone().next().is_some(), lines.clone().any(|line| text_of(line).is_some()));
    let is_late = fault.error_pc.is_none() && !exception::stops_at_once(fault.exception) && !frames.is_empty();
    [
        is_late.then_some("the card has not kept the faulting instruction, so it is at that place or before it"),
        exception::help(fault.exception),
        (!frames.is_empty() && !has_lines).then_some(GET_LINES),
        (has_lines && !has_text).then_some(GET_TEXT),
    ]
    .into_iter()
    .flatten()
}
