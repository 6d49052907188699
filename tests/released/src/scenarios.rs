//! What needs a process of its own: a context cannot outlive a fault, and the environment is read once.

use crate::fixtures::{self, Gpu};
use crate::{blame, faults};
use std::process::{self, Command};

/// How a scenario ends well. It is not 0, so that no other way out can pass for it.
pub const PASSED: i32 = 42;

/// A name, a variable to set as `NAME=value`, and what to run.
type Scenario = (&'static str, &'static str, fn(&Gpu));

const SCENARIOS: &[Scenario] = &[
    ("checked-launch", "", faults::checked_launch),
    ("own-launch", "", faults::own_launch),
    ("no-sync", "", faults::no_sync),
    ("handled", "", faults::handled),
    ("release", "", faults::release),
    ("known-to-a-release", "", faults::known_to_a_release),
    #[cfg(feature = "runtime-is-on")]
    ("get-last-error", "", faults::get_last_error),
    ("exiting-handler", "", faults::exiting_handler),
    ("unchecked", "", faults::unchecked),
    ("suspects", "", blame::suspects),
    ("breadcrumbs", "GPUCHECK=breadcrumbs", blame::culprit),
    ("blocking", "CUDA_LAUNCH_BLOCKING=1", blame::culprit),
    ("stall", "GPUCHECK=Watchdog=0.2, sync-timeout=0.2", blame::stall),
];

pub fn run_all() {
    for (name, variable, _) in SCENARIOS {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let status = command.arg(name).envs(variable.split_once('=')).status().unwrap();
        assert_eq!(status.code(), Some(PASSED), "scenario {name}");
    }
}

pub fn run_one(wanted: &str) -> ! {
    let (_, _, scenario) = SCENARIOS.iter().find(|(name, ..)| *name == wanted).expect("no such scenario");
    let gpu = Gpu::open().unwrap();
    fixtures::install_handlers();
    assert!(gpucheck::first_fault().is_none());
    scenario(&gpu);
    process::exit(PASSED)
}
