//! Marks the buffers between which a kernel may choose by an index.

use crate::history::Launch;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

const MOST_REMEMBERED: usize = 4096;

#[derive(Default)]
pub struct Indices {
    /// A hash of a launch's arguments, by one of its kernel and its pointers.
    first_launches: HashMap<u64, u64>,
    hasher: RandomState,
}

impl Indices {
    pub fn note(&mut self, launch: &Launch) {
        let pointers: Vec<_> = launch.pointers().map(|(_, _, pointer)| pointer).collect();
        if pointers.len() < 2 {
            return;
        }
        if self.first_launches.len() == MOST_REMEMBERED {
            self.first_launches.clear();
        }
        let places: Vec<_> = pointers.iter().map(|pointer| (pointer.buffer.position, pointer.address)).collect();
        let arguments: Vec<_> = launch.parameters().map(|parameter| parameter.bytes).collect();
        let arguments = self.hasher.hash_one(arguments);
        let key = self.hasher.hash_one((&launch.kernel.name, places));
        if *self.first_launches.entry(key).or_insert(arguments) != arguments {
            pointers.iter().for_each(|pointer| pointer.buffer.comes_with_an_index.set(true));
        }
    }
}
