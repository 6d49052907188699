//! The exit status.

#[derive(Clone, Copy)]
pub enum Outcome {
    Clean = 0,
    Findings = 1,
    CouldNotRun = 2,
}
