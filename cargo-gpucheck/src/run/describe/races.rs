//! A race between two streams as a report.

use super::arguments::exact_size;
use super::{Describer, GET_LINES};
use crate::explain::{demangled, kernel_in_words};
use crate::races::{Action, Race, StreamInfo, StreamKind, Use, Verdict};
use crate::report::{Kind, Report, Row};

const NULL_AGAINST_NON_BLOCKING: &str =
    "the null stream is not in order with a non-blocking one, such as any that cudarc or PyTorch creates";
const UPLOAD_RETURNS_EARLY: &str = "a synchronous upload or fill may return before its data has arrived";
const UNLESS_ON_PURPOSE: &str =
    "if a kernel does not touch those bytes, or waits for them by itself, `--ignore KERNEL` leaves it out";

impl Describer<'_> {
    pub fn race(&self, Race { verdict, uses: [first, second] }: &Race) -> Report {
        let is_warning = *verdict == Verdict::Warning;
        let trace = self.trace(&second.actor.stack);
        let kinds = [first, second].map(|one| one.moment.stream.kind);
        let [ahead, behind] = [first, second].map(|one| self.stream(&one.moment.stream));
        let elsewhere =
            if first.moment.stream.context == second.moment.stream.context { "" } else { " of the other context" };
        let mut help = vec![format!(
            "have {behind} wait for {ahead}{elsewhere}: record an event behind the first use, and wait for that ahead of the second"
        )];
        help.extend(elsewhere.is_empty().then(|| "or give both uses one stream".into()));
        if kinds.contains(&StreamKind::Null) && kinds.contains(&StreamKind::NonBlocking) {
            help.push(NULL_AGAINST_NON_BLOCKING.into());
        }
        let is_synchronous = first.actor.function.as_deref().is_some_and(|function| !function.contains("Async"));
        help.extend((is_synchronous && first.is_known_write()).then(|| UPLOAD_RETURNS_EARLY.into()));
        let has_kernel = first.actor.kernel.is_some() || second.actor.kernel.is_some();
        help.extend(has_kernel.then(|| UNLESS_ON_PURPOSE.into()));
        help.extend((trace.is_own && !trace.has_line()).then(|| GET_LINES.into()));
        let cause = if is_warning {
            "nothing orders these two, and they may touch the same bytes"
        } else {
            "nothing orders these two"
        };
        Report {
            kind: Kind::Race,
            is_warning,
            repeats: 0,
            title: format!(
                "{} between {} and {}",
                if is_warning { "a possible race" } else { "a race" },
                name_of(first),
                name_of(second)
            ),
            call: second.actor.name().map(demangled),
            place: trace.places.into_iter().next().unwrap_or_default(),
            rows: vec![
                Row::new("cause", [cause]),
                Row::new("buffer", self.buffer_lines(&first.buffer)),
                Row::new("first", self.use_lines(first, second)),
                Row::new("second", self.use_lines(second, first)),
                Row::new("on", [format!("device {}, {}", first.buffer.device, self.process())]),
                Row::new("help", help),
            ],
        }
    }

    fn use_lines(&self, one: &Use, other: &Use) -> Vec<String> {
        let may_have_met_poison = matches!(other.action, Action::Allocation | Action::Free);
        let offset = one.range.start - one.buffer.address;
        let bytes = one.range.end - one.range.start;
        let part =
            if bytes == one.buffer.bytes { "it".into() } else { format!("{} from offset {offset}", exact_size(bytes)) };
        let pointer = if offset == 0 { "it".into() } else { format!("a pointer to its byte {offset}") };
        let what = match one.action {
            Action::Allocation => "allocates it".into(),
            Action::Free => "frees it".into(),
            Action::Read { .. } => format!("reads {part}"),
            Action::Write { .. } => format!("writes {part}"),
            Action::Pointer { .. } if one.is_known_write() && !may_have_met_poison => {
                let runner = if one.actor.replay.is_some() { "this or another node" } else { "the kernel" };
                format!("is given {pointer}, which changed as {runner} ran")
            }
            Action::Pointer { is_whole_argument: true, .. } => format!("is given {pointer}"),
            Action::Pointer { is_whole_argument: false, .. } => "has its address inside a struct".into(),
        };
        let mut lines = vec![format!("{} {what}, on {}", name_of(one), self.stream(&one.moment.stream))];
        lines.extend(self.trace(&one.actor.stack).lines());
        lines.extend(one.actor.replay.iter().map(|stack| format!("replayed at {}", self.trace(stack).line())));
        lines
    }

    fn stream(&self, stream: &StreamInfo) -> String {
        let kind = match stream.kind {
            StreamKind::Null => "the null stream",
            StreamKind::PerThread => "per-thread stream",
            StreamKind::Blocking => "blocking stream",
            StreamKind::NonBlocking => "non-blocking stream",
            StreamKind::Unknown => "stream",
        };
        match (stream.kind, &stream.created) {
            (StreamKind::Null, _) => kind.into(),
            (_, None) => format!("{kind} {}", stream.number),
            (_, Some(stack)) => format!("{kind} {} (from {})", stream.number, self.trace(stack).line()),
        }
    }
}

fn name_of(one: &Use) -> String {
    match (&one.actor.kernel, &one.actor.function) {
        (Some(kernel), _) => {
            let owner = if one.actor.replay.is_some() { "a graph's " } else { "" };
            format!("{owner}{}", kernel_in_words(&kernel.name))
        }
        (None, Some(function)) => format!("`{function}`"),
        (None, None) => "a graph's copy or fill".into(),
    }
}
