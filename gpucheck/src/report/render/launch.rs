//! A launch as text.

use crate::site::{Origin, Role};
use crate::track::Suspect;
use crate::track::operands::Shape;
use gpucheck_syntax::shortened;
use std::collections::{BTreeSet, HashMap};

/// How many launches fit in the one-line form.
pub(super) const BRIEF: usize = 3;
const LONGEST_CALL: usize = 80;
const LONGEST_KERNEL: usize = 100;

pub(super) fn call(origin: Origin) -> String {
    format!("`{}`", shortened(origin.site.call(), LONGEST_CALL))
}

pub(super) fn kernel(name: &str) -> String {
    format!("kernel `{}`", shortened(name, LONGEST_KERNEL))
}

pub(super) fn shape(shape: &Shape) -> String {
    let [grid, block] = [shape.grid, shape.block].map(|[x, y, z]| format!("({x}, {y}, {z})"));
    format!("grid {grid}, block {block}, {} bytes of dynamic shared memory", shape.shared_bytes)
}

fn called_from(origin: Origin) -> Option<String> {
    origin.caller().map(|caller| format!("called from {caller}"))
}

fn in_function(origin: Origin) -> Option<String> {
    origin.site.function.name().map(|function| format!("in {function}"))
}

/// `text (a, b)`
fn with_details(text: impl ToString, details: impl IntoIterator<Item = Option<String>>) -> String {
    let details = details.into_iter().flatten().collect::<Vec<_>>().join(", ");
    if details.is_empty() { text.to_string() } else { format!("{} ({details})", text.to_string()) }
}

pub(super) fn place(origin: Origin) -> String {
    with_details(origin.location(), [called_from(origin)])
}

pub(super) fn call_and_place(origin: Origin) -> String {
    format!("{} at {}", call(origin), place(origin))
}

/// Its place and kernel, and perhaps one more fact.
pub(super) fn brief(launch: &Suspect, more: Option<String>) -> String {
    with_details(
        launch.location(),
        [launch.kernel().map(kernel), kernels_in_graph(launch), more, called_from(launch.origin)],
    )
}

fn kernels_in_graph(replay: &Suspect) -> Option<String> {
    let names: BTreeSet<_> = replay.captured.iter().filter_map(Suspect::kernel).collect();
    let shown: Vec<_> = names.iter().take(BRIEF).map(|name| format!("`{}`", shortened(name, LONGEST_KERNEL))).collect();
    let more = if names.len() > BRIEF { format!(" and {} more", names.len() - BRIEF) } else { String::new() };
    (!shown.is_empty()).then(|| format!("a graph with {}{more}", shown.join(", ")))
}

/// For each replay among these, the launches that its graph holds.
pub(super) fn graph_rows(suspects: &[Suspect]) -> impl Iterator<Item = String> {
    suspects.iter().filter(|suspect| !suspect.captured.is_empty()).flat_map(|replay| {
        let heading = format!("the graph that is replayed at {} holds these checked launches:", place(replay.origin));
        [heading].into_iter().chain(replay.captured.iter().map(row))
    })
}

/// What `brief` leaves out.
pub(super) fn call_and_function(origin: Origin) -> String {
    with_details(call(origin), [in_function(origin)])
}

pub(super) fn row(suspect: &Suspect) -> String {
    let Suspect { origin, count, .. } = *suspect;
    let details = [suspect.kernel().map(kernel), in_function(origin), called_from(origin)];
    format!("{count:>7} × {}  {}", origin.location(), with_details(call(origin), details))
}

/// Kernels come before copies and fills, and each kernel once before any comes again.
pub(super) fn most_telling_first(suspects: &[Suspect]) -> Vec<&Suspect> {
    let (mut ranked, mut times_seen) = (suspects.iter().collect::<Vec<_>>(), HashMap::<&str, usize>::new());
    ranked.sort_by_cached_key(|&suspect| {
        let repeats =
            suspect.kernel().map_or(0, |name| *times_seen.entry(name).and_modify(|times| *times += 1).or_default());
        (suspect.origin.site.role() != Role::Launch, repeats)
    });
    ranked
}
