//! A stack as a report shows it: from the user's own frame outwards.

use crate::report::{LONGEST_NAME, Place, at_most, clipped};
use crate::symbols::{Frame, Owner};

const MOST_CALLERS: usize = 8;

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Trace {
    /// The user's frames, the innermost first. Where there is none, they are those of the libraries.
    pub places: Vec<Place>,
    pub is_own: bool,
    /// The library's function that the first of them has called.
    pub through: Option<String>,
}

impl Trace {
    pub fn of(mut frames: Vec<Frame>) -> Self {
        drop_c_main(&mut frames);
        let places_of = |owner: Owner| -> Vec<Place> {
            frames.iter().filter(|frame| frame.owner == owner).map(|frame| frame.place.clone()).collect()
        };
        let Some(first_own) = frames.iter().position(|frame| frame.owner == Owner::User) else {
            // The runtime's inner frames have no names, and tell less than the framework's behind them.
            let mut places = places_of(Owner::Library);
            places.drain(..places.iter().position(has_name).unwrap_or(0));
            return Self { places, is_own: false, through: None };
        };
        let called = frames[..first_own].iter().rfind(|frame| frame.owner == Owner::Library);
        Self {
            places: places_of(Owner::User),
            is_own: true,
            through: called.and_then(|frame| frame.place.function.as_deref()).map(|name| clipped(name, LONGEST_NAME)),
        }
    }

    /// Whether the two are in one function of the user's, with the same callers.
    pub fn is_in_same_call_as(&self, other: &Self) -> bool {
        let parts = self.places.split_first().zip(other.places.split_first());
        parts.is_some_and(|((one, its_callers), (another, callers))| {
            one.function == another.function && its_callers == callers
        })
    }

    pub fn has_line(&self) -> bool {
        self.places.first().is_some_and(|place| place.line.is_some())
    }

    /// The first place alone.
    pub fn line(&self) -> String {
        self.places.first().map_or("an unknown place".into(), text_of)
    }

    pub fn lines(&self) -> Vec<String> {
        let through = self.through.iter().map(|function| format!("    through {function}"));
        let callers = self.places.iter().skip(1).map(|place| format!("called from {}", text_of(place)));
        [self.line()].into_iter().chain(through).chain(at_most(MOST_CALLERS, callers.collect())).collect()
    }
}

/// One that has none has its object and an offset in that name's place.
fn has_name(place: &Place) -> bool {
    place.function.as_deref().is_some_and(|function| !function.contains("+0x"))
}

/// rustc writes a `main` with no line, which calls the standard library, which calls the user's.
fn drop_c_main(frames: &mut Vec<Frame>) {
    let is_named =
        |frame: &Frame, start: &str| frame.place.function.as_deref().is_some_and(|name| name.starts_with(start));
    if let Some(start_of_rust) = frames.iter().position(|frame| is_named(frame, "std::rt::lang_start")) {
        frames.truncate(start_of_rust);
    }
}

pub fn text_of(place: &Place) -> String {
    let function = place.function.as_deref().map(|name| clipped(name, LONGEST_NAME));
    let Some(file) = &place.file else { return function.unwrap_or_default() };
    let line = place.line.map(|line| format!(":{line}")).unwrap_or_default();
    format!("{file}{line}{}", function.map(|function| format!(", in {function}")).unwrap_or_default())
}
