//! What the test itself knows of each launch, apart from gpucheck.

use std::collections::HashMap;
use std::sync::Mutex;

/// One stream for as long as it lives, whatever its handle.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Queue {
    pub context: usize,
    pub number: u64,
}

struct Launch {
    line: u32,
    /// `None` where the call does not show it.
    queue: Option<Queue>,
    has_returned: bool,
    is_proven: bool,
}

#[derive(Default)]
pub struct Model(Mutex<Vec<Launch>>);

/// Launches, by their place in the model.
pub type Launches = Vec<usize>;

impl Model {
    pub fn launch<T>(&self, line: u32, queue: Option<Queue>, call: impl FnOnce() -> T) -> T {
        let index = {
            let mut launches = self.0.lock().unwrap();
            launches.push(Launch { line, queue, has_returned: false, is_proven: false });
            launches.len() - 1
        };
        let value = call();
        self.0.lock().unwrap()[index].has_returned = true;
        value
    }

    fn select(&self, is_wanted: impl Fn(&Launch) -> bool) -> Launches {
        self.0.lock().unwrap().iter().enumerate().filter(|(_, launch)| is_wanted(launch)).map(|(at, _)| at).collect()
    }

    /// Those that a wait for these queues will cover, if it begins now.
    pub fn ahead(&self, is_covered: impl Fn(Queue) -> bool) -> Launches {
        self.select(|launch| launch.has_returned && launch.queue.is_some_and(&is_covered))
    }

    pub fn prove(&self, finished: &Launches) {
        let mut launches = self.0.lock().unwrap();
        finished.iter().for_each(|&index| launches[index].is_proven = true);
    }

    pub fn proven(&self) -> Launches {
        self.select(|launch| launch.is_proven)
    }

    /// How many launches each line has made, besides those.
    pub fn count_by_line(&self, except: &Launches) -> HashMap<u32, u64> {
        let mut counts = HashMap::new();
        for (index, launch) in self.0.lock().unwrap().iter().enumerate() {
            *counts.entry(launch.line).or_default() += u64::from(!except.contains(&index));
        }
        counts
    }
}
