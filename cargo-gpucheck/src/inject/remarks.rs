//! The lines of a program's output that may tell how its run has ended.

const MOST_REMARKS: usize = 1000;
const LONGEST_REMARK: usize = 200;

#[derive(Default)]
pub struct Remarks {
    panics: Vec<Panic>,
    /// The lines that speak of memory.
    complaints: Vec<String>,
}

pub struct Panic {
    pub place: String,
    /// Its first line.
    pub message: String,
}

impl Remarks {
    pub fn add(&mut self, line: &str, previous_line: &str) {
        let clipped = |text: &str| text.trim().chars().take(LONGEST_REMARK).collect::<String>();
        // An indented line is mostly a report's row or a traceback's source. An uncaught exception's text is one too.
        let is_a_message = !line.starts_with(' ') || line.contains("what():");
        if let Some((_, place)) = previous_line.split_once(" panicked at ") {
            if self.panics.len() < MOST_REMARKS {
                self.panics.push(Panic { place: clipped(place), message: clipped(line) });
            }
        } else if is_a_message && speaks_of_memory(line) && self.complaints.len() < MOST_REMARKS {
            self.complaints.push(clipped(line));
        }
    }

    /// Of those that a run with no failure does not have, it prefers one about memory. A message may differ from run to run.
    pub fn new_panic(&self, usual: &Self) -> Option<&Panic> {
        let new = self.panics.iter().filter(|panic| usual.panics.iter().all(|other| other.place != panic.place));
        new.min_by_key(|panic| !speaks_of_memory(&panic.message))
    }

    pub fn new_complaint(&self, usual: &Self) -> Option<&String> {
        self.complaints.iter().find(|complaint| !usual.complaints.contains(complaint))
    }
}

/// The second word is that of `bad_alloc` and of the libraries' statuses.
pub fn speaks_of_memory(line: &str) -> bool {
    let line = line.to_lowercase();
    line.contains("memory") || line.contains("alloc")
}
