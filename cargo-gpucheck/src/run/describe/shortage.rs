//! Who held the memory when a call ran out of it.

use super::stack::{Trace, text_of};
use super::{Describer, GET_LINES};
use crate::finding::counted;
use crate::history::Shortage;
use crate::report::{Kind, Place, Report, Row, size};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

const MOST_HOLDERS: usize = 8;
const MOST_PARTS: usize = 4;
const MOST_CALLERS: usize = 3;
/// A holder with a smaller part than this of all is not broken down.
const ONE_IN: u64 = 10;

/// The buffers of one size from one stack.
struct Share {
    trace: Rc<Trace>,
    bytes_each: u64,
    count: usize,
}

/// Shares that have something in common.
struct Group<'a, Key> {
    key: Key,
    shares: Vec<&'a Share>,
    bytes: u64,
    count: usize,
}

/// The largest first.
fn grouped<'a, Key: Ord>(shares: &[&'a Share], key_of: impl Fn(&'a Share) -> Key) -> Vec<Group<'a, Key>> {
    let mut by_key = BTreeMap::<Key, Vec<&Share>>::new();
    for &share in shares {
        by_key.entry(key_of(share)).or_default().push(share);
    }
    let group = |(key, shares): (Key, Vec<&'a Share>)| {
        let bytes = shares.iter().map(|share| share.bytes_each * share.count as u64).sum();
        Group { key, bytes, count: shares.iter().map(|share| share.count).sum(), shares }
    };
    let mut groups: Vec<_> = by_key.into_iter().map(group).collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.bytes));
    groups
}

impl Describer<'_> {
    /// `None` if a retry has worked.
    pub fn shortage(&self, shortage: &Shortage) -> Option<Report> {
        let trace = self.trace(&shortage.stack);
        let later_success = shortage.later_success.as_ref().map(|stack| self.trace(stack));
        if later_success.as_ref().is_some_and(|later| !trace.is_own || later.is_in_same_call_as(&trace)) {
            return None;
        }
        let later_success = later_success.map(|later| format!("as much was allocated later, at {}", later.line()));
        let memory = if shortage.is_pinned { "pinned host memory" } else { "memory" };
        let since = match shortage.later_launches {
            0 => None,
            1 => Some("the program went on, and made 1 launch".into()),
            count => Some(format!("the program went on, and made {count} launches. This may not be why it failed")),
        };
        let is_too_large = !shortage.is_pinned && (1..shortage.bytes).contains(&shortage.usage.total);
        let too_large = is_too_large.then_some(
            "that is more than the whole card has: use a larger one, or check the size, which may have gone negative",
        );
        let lacks_lines = trace.is_own && !trace.has_line();
        Some(Report {
            kind: Kind::OutOfMemory,
            is_warning: false,
            repeats: 0,
            title: format!("out of {memory} in `{}`", shortage.function),
            call: Some(shortage.function.clone()),
            rows: vec![
                Row::new("at", trace.lines()),
                Row::new("on", [format!("device {}, {}", shortage.device, self.process())]),
                Row::new("asked", (shortage.bytes != 0).then(|| size(shortage.bytes))),
                Row::new("memory", self.memory_lines(shortage)),
                Row::new("since", since.into_iter().chain(later_success)),
                Row::new("help", too_large.into_iter().chain(lacks_lines.then_some(GET_LINES))),
            ],
            place: trace.places.into_iter().next().unwrap_or_default(),
        })
    }

    fn memory_lines(&self, shortage: &Shortage) -> Vec<String> {
        let mut traces = HashMap::new();
        let mut shares = Vec::new();
        for holding in &shortage.holdings {
            let trace = traces.entry(Rc::as_ptr(&holding.stack)).or_insert_with(|| Rc::new(self.trace(&holding.stack)));
            shares.push(Share { trace: trace.clone(), bytes_each: holding.bytes_each, count: holding.count });
        }
        let holders = grouped(&shares.iter().collect::<Vec<_>>(), |share| share.trace.places.first());
        let held: u64 = holders.iter().map(|holder| holder.bytes).sum();

        let usage = shortage.usage;
        let has_usage = usage.total != 0 && !shortage.is_pinned;
        let mut lines = vec![match has_usage {
            true => format!("{} free of {}", size(usage.free), size(usage.total)),
            false => format!("this process holds {}", size(held)),
        }];
        for holder in holders.iter().take(MOST_HOLDERS) {
            lines.extend(holder_lines(holder, holder.bytes >= held / ONE_IN));
        }
        let rest = holders.get(MOST_HOLDERS..).unwrap_or_default();
        let mut others = vec![(rest.iter().map(|holder| holder.bytes).sum(), counted(rest.len(), "other line"))];
        if has_usage {
            let known = [usage.free, held, usage.idle_in_pools, usage.of_graphs, usage.of_guards].into_iter().sum();
            others.extend([
                (usage.idle_in_pools, "reserved by pools, not in use".into()),
                (usage.of_graphs, "reserved for graphs".into()),
                (usage.of_guards, "taken by `sanitize`'s guards, which `--no-guards` does without".into()),
                (usage.total.saturating_sub(known), "not accounted for (contexts, code, or other processes)".into()),
            ]);
        }
        lines.extend(others.iter().filter(|&&(bytes, _)| bytes != 0).map(|(bytes, what)| amount(*bytes, what)));
        lines
    }
}

fn amount(bytes: u64, what: &str) -> String {
    format!("{:>12}  {what}", size(bytes))
}

fn holder_lines(holder: &Group<'_, Option<&Place>>, is_large: bool) -> Vec<String> {
    let functions = grouped(&holder.shares, |share| share.trace.through.as_deref());
    let through = match functions.as_slice() {
        [Group { key: Some(only), .. }] => format!(", through {only}"),
        _ => String::new(),
    };
    let place = holder.key.map_or("an unknown place".into(), text_of);
    let line = amount(holder.bytes, &format!("{place} ({}{through})", counted(holder.count, "buffer")));
    let parts = if is_large && holder.count > 1 { parts_of(holder) } else { Vec::new() };
    [line].into_iter().chain(parts.into_iter().map(|part| format!("    {part}"))).collect()
}

/// One line often allocates for many callers, of which one leaks. If all came the same way, the sizes tell more.
fn parts_of(holder: &Group<'_, Option<&Place>>) -> Vec<String> {
    let callers = grouped(&holder.shares, |share| share.trace.places.get(1..).unwrap_or_default());
    let [first, _, ..] = callers.as_slice() else {
        let sizes = grouped(&holder.shares, |share| share.bytes_each);
        let shown = sizes.iter().take(MOST_PARTS);
        return shown.map(|part| amount(part.bytes, &format!("in {} × {}", part.count, size(part.key)))).collect();
    };
    let is_shared = |&depth: &usize| callers.iter().all(|other| other.key.get(depth) == first.key.get(depth));
    let shared = (0..first.key.len()).take_while(is_shared).count();
    let part = |part: &Group<'_, &[Place]>| {
        let mut own_way =
            part.key.iter().skip(shared).take(MOST_CALLERS).map(|place| format!("called from {}", text_of(place)));
        let first = own_way.next().unwrap_or_else(|| "with no further caller".into());
        let further = own_way.map(|line| format!("{:14}{line}", ""));
        [amount(part.bytes, &format!("{first} ({})", counted(part.count, "buffer")))]
            .into_iter()
            .chain(further)
            .collect::<Vec<_>>()
    };
    callers.iter().take(MOST_PARTS).flat_map(part).collect()
}
