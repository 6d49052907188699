//! Finds one failure's lines in the driver's error log.
//!
//! A failure logs its reasons and then `Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuLaunchKernel`.
//! One that the runtime catches itself logs a reason alone, or nothing. NVIDIA does not promise this
//! format, so a line that does not parse is left out, and the report is only shorter.

use super::Incident;
use crate::Library;
use crate::check::site::Word;
use crate::driver::log;
use crate::library::code;
use std::time::{SystemTime, UNIX_EPOCH};

/// The log's clock is local time, so only its seconds can be compared with ours.
const MINUTE_MS: u32 = 60_000;
/// The longest that a failure's lines are taken to lie apart, and to lie behind its check.
/// A busy machine can pause a thread between two lines.
const TOGETHER_MS: u32 = 250;
const FRESH_MS: u32 = 2_000;

/// One failure's lines.
#[derive(Default)]
pub(crate) struct Group<'a> {
    reasons: Vec<&'a str>,
    /// The code, and the driver function that returned it.
    returning: Option<(i32, &'a str)>,
}

impl Group<'_> {
    pub(crate) fn code(&self) -> Option<i32> {
        let is_bad_ordinal = || self.reasons.iter().any(|line| is_bad_ordinal(line));
        self.returning.map(|(code, _)| code).or_else(|| is_bad_ordinal().then_some(code::INVALID_DEVICE))
    }

    pub(crate) fn explains(&self, code: i32) -> bool {
        match self.code() {
            // Runtimes before 13 renumber a bad launch.
            Some(code::INVALID_VALUE) | None => matches!(code, code::INVALID_VALUE | code::INVALID_CONFIGURATION),
            Some(logged) => logged == code,
        }
    }

    fn function(&self) -> &str {
        self.returning.map_or("", |(_, function)| function)
    }

    pub(crate) fn is_about_a_launch(&self) -> bool {
        self.function().contains("Launch")
    }

    fn is_about_a_release(&self) -> bool {
        ["Free", "Destroy", "Unload"].iter().any(|word| self.function().contains(word))
    }

    pub(crate) fn reason(&self) -> Vec<String> {
        self.reasons.iter().filter(|line| **line != "Sticky error detected").map(|&line| line.to_owned()).collect()
    }
}

/// The runtime's line for this has no `Returning` after it, and must not run into the next failure.
fn is_bad_ordinal(line: &str) -> bool {
    line.starts_with("Invalid device number")
}

pub(crate) fn groups<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<Group<'a>> {
    let (mut groups, mut open) = (Vec::new(), Group::default());
    for line in lines {
        let returning = line
            .strip_prefix("Returning ")
            .and_then(|rest| Some((rest.split(' ').next()?.parse().ok()?, rest.rsplit(' ').next()?)));
        match returning {
            Some(_) => open.returning = returning,
            None => open.reasons.push(line),
        }
        if returning.is_some() || is_bad_ordinal(line) {
            groups.push(std::mem::take(&mut open));
        }
    }
    // With no `Returning` between them, each of these is a failure of its own.
    groups.extend(open.reasons.into_iter().map(|line| Group { reasons: vec![line], returning: None }));
    groups
}

struct Line<'a> {
    millisecond: u32,
    thread: u64,
    text: &'a str,
}

impl<'a> Line<'a> {
    /// `[08:43:12.589][139633177505792][CUDA][E] text`
    fn parse(line: &'a str) -> Option<Self> {
        let (tags, text) = line.strip_prefix('[')?.split_once("][E] ")?;
        let mut tags = tags.split("][");
        let (seconds, milliseconds) = tags.next()?.rsplit(':').next()?.split_once('.')?;
        let millisecond = u32::from(seconds.parse::<u8>().ok()?) * 1000 + u32::from(milliseconds.parse::<u16>().ok()?);
        Some(Self { millisecond: millisecond % MINUTE_MS, thread: tags.next()?.parse().ok()?, text })
    }

    fn age_at(&self, millisecond: u32) -> u32 {
        (millisecond + MINUTE_MS - self.millisecond) % MINUTE_MS
    }
}

#[derive(Default)]
pub(super) struct Logged {
    pub reason: Vec<String>,
    /// The code was logged by a release, so the method that returned it only passed it on.
    pub is_parked: bool,
}

/// Must run before gathering makes any call that could fail and be logged.
pub(super) fn find(incident: &Incident) -> Logged {
    let (site, failure) = (incident.origin.site, &incident.failure);
    let Some(dump) = failure.cuda_code().and_then(|_| log::read_new().ok()) else { return Logged::default() };
    let lines: Vec<_> = dump.lines().filter_map(Line::parse).collect();
    let own: Vec<_> = lines.iter().filter(|line| Some(line.thread) == log::thread_tag()).collect();

    let now =
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |now| (now.as_millis() % u128::from(MINUTE_MS)) as u32);
    let last = own.last().filter(|last| last.age_at(now) <= FRESH_MS || site.is(Word::LastError));
    let latest = last.and_then(|last| {
        let together = own.iter().rev().take_while(|line| line.age_at(last.millisecond) <= TOGETHER_MS).count();
        groups(own[own.len() - together..].iter().map(|line| line.text)).pop()
    });
    // The runtime and the safe layer call the driver under other names, but of the same family.
    let is_of_family = |group: &Group<'_>, families: &[&str]| {
        let (logged, called) = (group.function().to_lowercase(), site.call().to_lowercase());
        families.iter().all(|family| !logged.contains(family) || called.contains(family))
    };
    let is_this_call = |group: &Group<'_>| match failure.library {
        Library::Driver if site.is(Word::Named) => {
            group.function().split('_').next().is_some_and(|name| !name.is_empty() && site.call().contains(name))
        }
        Library::Driver => group.returning.is_some() && (!site.is(Word::Method) || is_of_family(group, &["launch"])),
        _ if site.is(Word::Named) && !site.is(Word::LastError) => {
            is_of_family(group, &["launch", "alloc", "memcpy", "memset", "free"])
        }
        _ => true,
    };
    let latest = latest.filter(|group| group.explains(failure.code) && is_this_call(group));

    // A method of the safe layer never releases anything, and a `Drop` may be on any thread.
    let is_parked = site.is(Word::Method)
        && match &latest {
            Some(group) => group.is_about_a_release(),
            None => groups(lines.iter().map(|line| line.text))
                .iter()
                .any(|group| group.code() == Some(failure.code) && group.is_about_a_release()),
        };
    Logged { reason: latest.map(|group| group.reason()).unwrap_or_default(), is_parked }
}
