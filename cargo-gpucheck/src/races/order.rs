//! CUDA's order between streams, events and the host. The host is one timeline: what any thread has waited for is done.

use super::clock::{Clock, StreamId};
use crate::history::Stack;
use crate::protocol::record::{Position, Stream};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

const NULL: u64 = 0;
const PER_THREAD: u64 = 2;
/// Each step takes time for each stream with unfinished work. Beyond so many, the quietest counts as finished, which can only hide a race.
const MOST_BUSY: usize = 64;
/// Beyond so many streams, the idle null and per-thread ones are forgotten, since nothing tells of a thread's end.
const MOST_KNOWN: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StreamKind {
    Null,
    PerThread,
    Blocking,
    NonBlocking,
    /// Its making is not on record. It gets the order of a blocking one, and any context's sync covers it.
    Unknown,
}

pub struct StreamInfo {
    pub id: StreamId,
    /// The streams that the program creates are counted apart, so that it can tell those from one loop.
    pub number: u64,
    pub kind: StreamKind,
    pub context: u64,
    /// The primary context behind `context`, if that is a green one.
    primary: Option<u64>,
    pub created: Option<Rc<Stack>>,
}

/// One piece of work's place in the order.
#[derive(Clone)]
pub struct Moment {
    pub stream: Rc<StreamInfo>,
    pub position: Position,
    /// What it runs behind on other streams, apart from what the host had waited for.
    clock: Rc<Clock>,
}

enum Event {
    Recorded(Moment),
    Unseen,
}

struct Busy {
    latest: Moment,
    /// The host has waited for its work up to here.
    finished: Position,
    /// Its latest wait on a value or a semaphore.
    gate: Position,
}

#[derive(Default)]
pub struct Order {
    streams: HashMap<Stream, Rc<StreamInfo>>,
    streams_so_far: StreamId,
    created_so_far: u64,
    /// Any stream that is not here has finished all its work.
    busy: BTreeMap<StreamId, Busy>,
    events: HashMap<u64, Event>,
    /// The primary context of each live green one.
    primaries: HashMap<u64, u64>,
    has_gates: bool,
    /// Each stream that has got further, and how far. Whoever applies the steps empties it.
    pub progress: Vec<(StreamId, Position)>,
}

impl Moment {
    /// Neither may have been waited for by the host before the other was enqueued.
    pub fn is_in_order_with(&self, other: &Self) -> bool {
        let (earlier, later) = if self.position < other.position { (self, other) } else { (other, self) };
        self.stream.id == other.stream.id || later.clock.get(earlier.stream.id) >= earlier.position
    }

    pub fn has_same_waits_as(&self, other: &Self) -> bool {
        self.stream.id == other.stream.id && Rc::ptr_eq(&self.clock, &other.clock)
    }

    fn entries(&self) -> impl Iterator<Item = (StreamId, Position)> {
        self.clock.entries().chain([(self.stream.id, self.position)])
    }
}

impl StreamInfo {
    /// Whether each of the two waits for the other's earlier work.
    fn blocks(&self, other: &Self) -> bool {
        let kinds = [self.kind, other.kind];
        self.context == other.context && kinds.contains(&StreamKind::Null) && !kinds.contains(&StreamKind::NonBlocking)
    }
}

impl Order {
    pub fn create(&mut self, stream: Stream, kind: StreamKind, created: Option<Rc<Stack>>) -> Rc<StreamInfo> {
        if self.streams.len() >= MOST_KNOWN && self.streams_so_far.is_multiple_of(MOST_KNOWN as u64) {
            self.streams.retain(|_, info| info.created.is_some() || self.busy.contains_key(&info.id));
        }
        self.streams_so_far += 1;
        self.created_so_far += u64::from(created.is_some());
        let number = if created.is_some() { self.created_so_far } else { self.streams_so_far - self.created_so_far };
        let context = stream.context;
        let primary = self.primaries.get(&context).copied();
        let info = Rc::new(StreamInfo { id: self.streams_so_far, number, kind, context, primary, created });
        self.streams.insert(stream, info.clone());
        info
    }

    fn info(&mut self, stream: Stream) -> Rc<StreamInfo> {
        let kind = match stream.handle {
            NULL => StreamKind::Null,
            PER_THREAD => StreamKind::PerThread,
            _ => StreamKind::Unknown,
        };
        self.streams.get(&stream).cloned().unwrap_or_else(|| self.create(stream, kind, None))
    }

    /// Its work goes on.
    pub fn end_stream(&mut self, stream: Stream) {
        self.streams.remove(&stream);
    }

    pub fn enqueue(&mut self, stream: Stream, position: Position) -> Moment {
        self.enqueue_behind(stream, position, Vec::new())
    }

    fn enqueue_behind(&mut self, stream: Stream, position: Position, mut ahead: Vec<(StreamId, Position)>) -> Moment {
        let info = self.info(stream);
        if info.kind != StreamKind::NonBlocking {
            let blockers = self
                .busy
                .values()
                .filter(|other| other.latest.stream.id != info.id && other.latest.stream.blocks(&info));
            ahead.extend(blockers.flat_map(|other| other.latest.entries()));
        }
        let own = self.busy.get(&info.id);
        let (finished, gate) = own.map_or((0, 0), |own| (own.finished, own.gate));
        let mut clock = own.map(|own| own.latest.clock.clone()).unwrap_or_default();
        let is_unfinished =
            |id: StreamId, position: Position| self.busy.get(&id).is_some_and(|busy| busy.finished < position);
        ahead.retain(|&(id, position)| id != info.id && clock.get(id) < position && is_unfinished(id, position));
        if !ahead.is_empty() {
            let clock = Rc::make_mut(&mut clock);
            clock.retain(is_unfinished);
            for (id, position) in ahead {
                clock.raise(id, position);
            }
        }
        let moment = Moment { stream: info, position, clock };
        self.busy.insert(moment.stream.id, Busy { latest: moment.clone(), finished, gate });
        if self.busy.len() > MOST_BUSY
            && let Some(oldest) = self.busy.values().map(|busy| &busy.latest).min_by_key(|latest| latest.position)
        {
            self.finish(&oldest.clone());
        }
        moment
    }

    pub fn record(&mut self, event: u64, stream: Stream, position: Position) {
        let moment = self.enqueue(stream, position);
        self.events.insert(event, Event::Recorded(moment));
    }

    pub fn record_unseen(&mut self, event: u64) {
        self.events.insert(event, Event::Unseen);
    }

    pub fn end_event(&mut self, event: u64) {
        self.events.remove(&event);
    }

    /// An event that was never recorded counts as done.
    pub fn await_event(&mut self, event: u64, stream: Stream, position: Position) {
        match self.events.get(&event) {
            Some(Event::Recorded(moment)) => _ = self.enqueue_behind(stream, position, moment.entries().collect()),
            Some(Event::Unseen) => self.await_anything(stream, position),
            None => _ = self.enqueue(stream, position),
        }
    }

    fn await_anything(&mut self, stream: Stream, position: Position) {
        let all = self.busy.values().map(|busy| (busy.latest.stream.id, busy.latest.position)).collect();
        self.enqueue_behind(stream, position, all);
    }

    pub fn await_value(&mut self, stream: Stream, position: Position) {
        self.await_anything(stream, position);
        let id = self.info(stream).id;
        self.busy.entry(id).and_modify(|busy| busy.gate = position);
        self.has_gates = true;
    }

    /// Whether it may stand behind a wait on a value, which even work that is enqueued later can end.
    pub fn is_gated(&self, moment: &Moment) -> bool {
        let is_shut = |id: StreamId| self.busy.get(&id).is_some_and(|busy| busy.gate > busy.finished);
        self.has_gates && moment.entries().any(|(id, _)| is_shut(id))
    }

    /// The host has waited for that work.
    pub fn finish(&mut self, moment: &Moment) {
        for (id, position) in moment.entries() {
            let Some(busy) = self.busy.get_mut(&id).filter(|busy| busy.finished < position) else { continue };
            busy.finished = position;
            if position >= busy.latest.position {
                self.busy.remove(&id);
            }
            self.progress.push((id, position));
        }
    }

    /// The same for all that the work runs behind.
    pub fn finish_ahead_of(&mut self, moment: &Moment) {
        self.finish(&Moment { position: moment.position - 1, ..moment.clone() });
    }

    fn finish_all_of(&mut self, is_covered: impl Fn(&StreamInfo) -> bool) {
        let covered = self.busy.values().filter(|busy| is_covered(&busy.latest.stream));
        for latest in covered.map(|busy| busy.latest.clone()).collect::<Vec<_>>() {
            self.finish(&latest);
        }
    }

    /// A sync of the null stream covers the blocking ones, but not the other way round.
    pub fn finish_stream(&mut self, stream: Stream) {
        let info = self.info(stream);
        self.finish_all_of(|other| other.id == info.id || (info.kind == StreamKind::Null && other.blocks(&info)));
    }

    /// If another thread has recorded the event anew since `before`, the record that was waited for is no longer known.
    pub fn finish_event(&mut self, event: u64, before: Position) {
        match self.events.get(&event) {
            Some(Event::Recorded(moment)) if moment.position < before => self.finish(&moment.clone()),
            Some(_) => self.finish_everything(),
            None => {}
        }
    }

    pub fn note_green(&mut self, context: u64, primary: u64) {
        self.primaries.insert(context, primary);
    }

    /// A green context's end waits for none of its work.
    pub fn end_green(&mut self, context: u64) {
        self.primaries.remove(&context);
        self.streams.retain(|stream, _| stream.context != context);
    }

    /// A wait for a primary context covers its green ones.
    pub fn finish_context(&mut self, context: u64) {
        self.finish_all_of(|stream| {
            stream.context == context || stream.primary == Some(context) || stream.kind == StreamKind::Unknown
        });
    }

    pub fn end_context(&mut self, context: u64) {
        self.finish_context(context);
        self.streams.retain(|stream, _| stream.context != context);
        self.events.retain(|_, event| !matches!(event, Event::Recorded(moment) if moment.stream.context == context));
    }

    pub fn finish_everything(&mut self) {
        self.finish_all_of(|_| true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_context_with_the_handle_of_an_ended_green_one_is_not_covered_by_its_primary_one() {
        const PRIMARY: u64 = 0x1000;
        let stream = Stream { context: 0x2000, handle: NULL, thread: 0 };
        let mut order = Order::default();
        order.note_green(stream.context, PRIMARY);
        let of_green = order.enqueue(stream, 1);
        order.end_green(stream.context);
        order.enqueue(stream, 2);
        order.finish_context(PRIMARY);
        assert_eq!(order.progress, [(of_green.stream.id, 1)]);
    }
}
