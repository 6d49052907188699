//! The calls in a file that have a launcher's path and lead elsewhere, as a closure in a variable of the same name does.

use crate::scan::candidate::Candidate;
use crate::scan::imports::Steps;
use crate::source::Extent;
use proc_macro2::LineColumn;
use std::collections::HashMap;

/// The places of each path's calls, in the order of the text.
#[derive(Default)]
pub struct Namesakes(HashMap<Steps, Vec<LineColumn>>);

impl Namesakes {
    pub fn add(&mut self, call: &Candidate) {
        self.0.entry(call.path()).or_default().push(call.extent.start);
    }

    pub fn has_any(&self, launcher: &Candidate) -> bool {
        self.0.contains_key(&launcher.path())
    }

    pub fn has_any_within(&self, launcher: &Candidate, extent: &Extent) -> bool {
        let Some(places) = self.0.get(&launcher.path()) else { return false };
        places.get(places.partition_point(|&place| place < extent.start)).is_some_and(|place| extent.contains(place))
    }
}
