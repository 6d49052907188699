//! A map for facts about things whose end nobody tells us of, such as events and graphs.

use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::Hash;

/// Keeps at least the `LIMIT` keys that were used last, and at most twice as many.
pub(crate) struct BoundedMap<K, V, const LIMIT: usize> {
    recent: FxHashMap<K, V>,
    older: FxHashMap<K, V>,
}

impl<K: Copy + Eq + Hash, V, const LIMIT: usize> Default for BoundedMap<K, V, LIMIT> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: Copy + Eq + Hash, V, const LIMIT: usize> BoundedMap<K, V, LIMIT> {
    pub(crate) const fn new() -> Self {
        Self { recent: FxHashMap::with_hasher(FxBuildHasher), older: FxHashMap::with_hasher(FxBuildHasher) }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.older.is_empty()
    }

    pub(crate) fn remove(&mut self, key: K) -> Option<V> {
        self.recent.remove(&key).or_else(|| self.older.remove(&key))
    }

    /// A look-up counts as a use.
    pub(crate) fn get(&mut self, key: K) -> Option<&mut V> {
        if !self.recent.contains_key(&key) {
            let value = self.older.remove(&key)?;
            self.insert(key, value);
        }
        self.recent.get_mut(&key)
    }

    pub(crate) fn get_or_insert_with(&mut self, key: K, new: impl FnOnce() -> V) -> &mut V {
        if self.get(key).is_none() {
            self.make_room();
        }
        self.recent.entry(key).or_insert_with(new)
    }

    pub(crate) fn insert(&mut self, key: K, value: V) {
        if !self.recent.contains_key(&key) {
            self.older.remove(&key);
            self.make_room();
        }
        self.recent.insert(key, value);
    }

    fn make_room(&mut self) {
        if self.recent.len() >= LIMIT {
            self.older = std::mem::take(&mut self.recent);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::BoundedMap;

    #[test]
    fn a_key_in_use_outlasts_any_number_of_others() {
        let mut map = BoundedMap::<u32, u32, 4>::new();
        map.insert(0, 7);
        for key in 1..100 {
            map.insert(key, key);
            assert_eq!(map.get(0), Some(&mut 7));
            assert!(map.recent.len() + map.older.len() <= 8);
        }
        assert_eq!([map.get(1).copied(), map.get(99).copied()], [None, Some(99)]);
    }

    #[test]
    fn a_key_is_found_again_whichever_half_has_it() {
        let mut map = BoundedMap::<u32, u32, 2>::new();
        for key in 0..4 {
            map.insert(key, key);
        }
        assert_eq!(*map.get_or_insert_with(0, || 9), 0);
    }
}
