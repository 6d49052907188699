//! Which checked launches each graph holds.

use super::suspect::{LaunchKey, Suspect};
use super::{Kernel, Target, journal};
use crate::backend::Handle;
use crate::lock::lock;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex};

/// Nothing says when a graph is destroyed, so beyond this many the oldest are forgotten.
const MOST_GRAPHS: usize = 4096;

/// The launches that went into one graph.
pub(super) struct Captured {
    /// The driver's id for the capture. It counts up.
    id: u64,
    counts: FxHashMap<LaunchKey, u64>,
}

impl Captured {
    pub(super) fn launches(&self) -> Vec<Suspect> {
        Suspect::merged(self.counts.iter().map(|(key, &count)| Suspect::new(key, count)))
    }
}

impl PartialEq for Captured {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Captured {}

impl Hash for Captured {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.id.hash(hasher);
    }
}

/// By the graph that a capture gives, until that is instantiated.
static BY_GRAPH: Mutex<FxHashMap<Handle, Captured>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));
static BY_EXECUTABLE: Mutex<FxHashMap<Handle, Arc<Captured>>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

fn make_room<T>(graphs: &mut FxHashMap<Handle, T>, id_of: impl Fn(&T) -> u64) {
    if graphs.len() >= MOST_GRAPHS {
        let mut ids: Vec<_> = graphs.values().map(&id_of).collect();
        let median = *ids.select_nth_unstable(MOST_GRAPHS / 2).1;
        graphs.retain(|_, graph| id_of(graph) > median);
    }
}

/// For a launch that has gone into its stream's capture.
pub(super) fn add(target: &Target, key: LaunchKey, kernel: Option<Kernel>) {
    let Some(Ok((id, graph))) = target.stream().map(|stream| target.platform.capture(stream)) else { return };
    let key = LaunchKey { kernel: kernel.and_then(|kernel| kernel.name(|name| name.into())), ..key };
    journal::note(&key, key.kernel.as_deref());
    let mut graphs = lock(&BY_GRAPH);
    make_room(&mut graphs, |captured| captured.id);
    let captured = graphs.entry(graph).or_insert(Captured { id, counts: FxHashMap::default() });
    // An older graph had this handle.
    if std::mem::replace(&mut captured.id, id) != id {
        captured.counts.clear();
    }
    *captured.counts.entry(key).or_default() += 1;
}

/// The executable graph has been made or updated from that one.
pub(crate) fn instantiate(executable: Handle, graph: Handle) {
    let (captured, mut executables) = (lock(&BY_GRAPH).remove(&graph), lock(&BY_EXECUTABLE));
    make_room(&mut executables, |captured| captured.id);
    match captured {
        Some(captured) => executables.insert(executable, Arc::new(captured)),
        None => executables.remove(&executable),
    };
}

pub(super) fn held_by(executable: Handle) -> Option<Arc<Captured>> {
    lock(&BY_EXECUTABLE).get(&executable).cloned()
}
