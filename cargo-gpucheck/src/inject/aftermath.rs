//! Listens to a run in which allocations fail, for uses of the null pointer that the program got.

use super::site::Site;
use super::survey::{Known, Slot};
use crate::explain::demangled;
use crate::history::Sent;
use crate::protocol::record::{Position, Record, Span, Stream};
use crate::report::Report;
use crate::run::{Describer, Reply, Trace};
use std::collections::{BTreeMap, HashSet};

/// For each process. Under a limit there may be any number.
const MOST_DENIALS: usize = 4;

pub struct Denial {
    pub function: String,
    pub bytes: u64,
    pub trace: Trace,
}

pub struct Misuse {
    /// The kernel, or the driver's function.
    pub call: String,
    /// A kernel's.
    pub argument: Option<usize>,
    pub trace: Trace,
    /// Under a limit, who held the memory.
    pub shortage: Option<Report>,
}

pub struct NullLaunch {
    pub misuse: Misuse,
    /// A kernel that has got through has tested for null, or has not used that argument.
    pub has_finished: bool,
    stream: Stream,
    position: Position,
}

#[derive(Default)]
pub struct OfProcess {
    /// The latest of each place, up to any refused use. The very latest is first.
    pub denials: Vec<Denial>,
    /// The first copy, fill or mapping with the null pointer. The driver has refused it.
    pub refused_use: Option<Misuse>,
    /// Each kernel's first launch with that pointer, up to any refused use.
    pub launches: Vec<NullLaunch>,
    /// Under a limit, the most that it has held on a device.
    pub peak: u64,
    /// It has allocated or launched since its latest failure.
    pub has_gone_on: bool,
    pub has_launched: bool,
    /// Under a limit, the card's shortages less the denials. Any that are left are the real card's.
    pub real_shortages: i64,
}

#[derive(Default)]
pub struct Aftermath<'a> {
    pub target: Option<&'a Known>,
    pub processes: BTreeMap<u32, OfProcess>,
    /// Every site that has allocated in this run.
    pub sites: HashSet<Site>,
}

impl<'a> Aftermath<'a> {
    pub fn of_failing(target: &'a Known) -> Self {
        Self { target: Some(target), ..Self::default() }
    }

    /// The site fails in each process, so that no verdict depends on which rank gets there first.
    pub fn listen(&mut self, record: Record<'_>, describer: &Describer<'_>) -> Reply {
        let process = self.processes.entry(describer.history.process).or_default();
        let Record::Attempt { stack } = record else {
            process.listen(record, self.target, describer);
            return Reply::None;
        };
        let Some(target) = self.target else { return Reply::None };
        let site = Site::of(describer.frames(&describer.history.stack(stack)));
        let is_target = site == target.site;
        self.sites.insert(site);
        if is_target { Reply::Refusal } else { Reply::None }
    }
}

impl OfProcess {
    fn listen(&mut self, record: Record<'_>, target: Option<&Known>, describer: &Describer<'_>) {
        self.keep_track(record);
        if self.refused_use.is_none() {
            self.look_for_misuse(record, target, describer);
        }
    }

    fn keep_track(&mut self, record: Record<'_>) {
        match record {
            Record::OutOfMemory { is_pinned: false, .. } => self.real_shortages += 1,
            Record::Denied { .. } => {
                self.real_shortages -= 1;
                self.has_gone_on = false;
            }
            Record::Allocated { .. } => self.has_gone_on = true,
            Record::Launch { .. } | Record::Replay { .. } => {
                self.has_gone_on = true;
                self.has_launched = true;
            }
            Record::Peak { bytes } => self.peak = bytes.max(self.peak),
            Record::StreamFinished { stream, before, .. } => self.finish(before, |other| other == stream),
            Record::ContextFinished { context, before } => self.finish(before, |stream| stream.context == context),
            // A context's end waits for its work.
            Record::ContextEnded { context } => self.finish(Position::MAX, |stream| stream.context == context),
            _ => {}
        }
    }

    fn look_for_misuse(&mut self, record: Record<'_>, target: Option<&Known>, describer: &Describer<'_>) {
        let history = describer.history;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        match record {
            Record::Denied { function, bytes, stack } => {
                let trace = describer.trace(&history.stack(stack));
                self.denials.retain(|earlier| earlier.trace != trace);
                self.denials.insert(0, Denial { function: text(function), bytes, trace });
                self.denials.truncate(MOST_DENIALS);
            }
            Record::Invalid { function, transfer, stack } => {
                let is_missing = |span: Span| span.bytes != 0 && self.is_in_missing_buffer(span.address, describer);
                if is_missing(transfer.to) || is_missing(transfer.from) {
                    let trace = describer.trace(&history.stack(stack));
                    let shortage = history.shortage.as_ref().and_then(|shortage| describer.shortage(shortage));
                    self.refused_use = Some(Misuse { call: text(function), argument: None, trace, shortage });
                }
            }
            Record::Launch { stream, .. } | Record::Replay { stream, .. } if !self.denials.is_empty() => {
                let Some(target) = target else { return };
                for sent in history.queues.latest(stream) {
                    self.look_at(sent, stream, &target.slots, describer);
                }
            }
            _ => {}
        }
    }

    fn finish(&mut self, before: Position, is_covered: impl Fn(Stream) -> bool) {
        for launch in &mut self.launches {
            launch.has_finished |= launch.position < before && is_covered(launch.stream);
        }
    }

    /// The program may have added an offset to its null.
    fn is_in_missing_buffer(&self, address: u64, describer: &Describer<'_>) -> bool {
        self.denials.iter().any(|denial| address < denial.bytes) && describer.history.buffers.live_at(address).is_none()
    }

    /// Any parameter may be 0, so only the slots that had the site's buffers in the first run count.
    fn look_at(&mut self, sent: Sent<'_>, stream: Stream, slots: &HashSet<Slot>, describer: &Describer<'_>) {
        let Sent { launch, position, .. } = sent;
        let is_missing = |slot: &&Slot| {
            let parameter = launch.parameters().nth(slot.argument - 1);
            let word = parameter.and_then(|parameter| parameter.word_at(slot.offset));
            word.is_some_and(|word| self.is_in_missing_buffer(word, describer))
        };
        let own_slots = slots.iter().filter(|slot| slot.kernel == launch.kernel);
        let Some(argument) = own_slots.filter(is_missing).map(|slot| slot.argument).min() else { return };
        let call = demangled(&launch.kernel.name);
        if self.launches.iter().all(|known| known.misuse.call != call) {
            let misuse =
                Misuse { call, argument: Some(argument), trace: describer.trace(&launch.stack), shortage: None };
            self.launches.push(NullLaunch { misuse, has_finished: false, stream, position });
        }
    }
}

impl Misuse {
    pub fn name(&self) -> String {
        if self.argument.is_some() { format!("kernel `{}`", self.call) } else { format!("`{}`", self.call) }
    }
}
