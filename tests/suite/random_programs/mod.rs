//! Blame holds for programs that nobody wrote, in whichever build this is.
//!
//! `GPUCHECK_SEEDS` says how many to run, and `GPUCHECK_SEED` picks one. `--nocapture` shows the counts.

mod model;
mod program;
mod run;

use crate::common::*;
use program::Program;
use run::Run;
use std::collections::BTreeMap;

#[test]
fn the_culprit_is_listed_and_nothing_that_has_finished() {
    const AT_ONCE: u64 = 8;
    let in_own_process = |seed: u64| {
        let check_seed = || eprint!("\n{}", check(&Program::new(number_in("GPUCHECK_SEED").unwrap())));
        let reach = if seed.is_multiple_of(2) { "" } else { "faults-per-device" };
        let process = Isolated::default().with_math_libraries().env("GPUCHECK_STAND_IN", reach);
        let output = process.env("GPUCHECK_SEED", seed.to_string()).run(check_seed);
        output.lines().last().unwrap().to_owned()
    };
    if let Some(seed) = number_in("GPUCHECK_SEED") {
        return println!("{}", in_own_process(seed));
    }
    let (seeds, counts) = (number_in("GPUCHECK_SEEDS").unwrap_or(500), Mutex::new(BTreeMap::<_, u64>::new()));
    std::thread::scope(|scope| {
        for first in 0..AT_ONCE {
            let outcomes = (first..seeds).step_by(AT_ONCE as usize).map(in_own_process);
            scope.spawn(|| outcomes.for_each(|outcome| *counts.lock().unwrap().entry(outcome).or_default() += 1));
        }
    });
    println!("{seeds} programs: {:?}", counts.into_inner().unwrap());
}

/// Gives the kind of outcome.
fn check(program: &Program) -> &'static str {
    eprintln!("seed {:?}: {program:?}", number_in("GPUCHECK_SEED"));
    if !program.has_fault {
        let [plain, checked] = [false, true].map(|is_checked| {
            let run = Run::new(is_checked, program.has_two_devices);
            run.execute(program).unwrap_or_else(|| panic!("checked: {is_checked}, {:?}", run.failures))
        });
        assert_eq!(plain, checked);
        return "no fault, and the same results";
    }
    let run = Run::new(true, program.has_two_devices);
    assert_eq!(run.execute(program), None);
    let failures = run.failures.lock().unwrap();
    let error = gpucheck::first_fault().unwrap_or_else(|| panic!("none of these is a fault: {failures:#?}"));
    let (report, culprit) = (whole(&error), *run.culprit_line.get().unwrap());
    let (_, proven) = failures.iter().find(|(other, _)| whole(other) == report).unwrap();
    let (listed, unproven) = (launches_listed_in(&error), run.model.count_by_line(proven));
    assert!(listed.contains_key(&culprit), "line {culprit} is not in {report}");
    for (line, count) in &listed {
        assert!(unproven.get(line).is_none_or(|most| count <= most), "line {line} has finished: {report}");
    }
    match (report.contains("caused by"), listed.len()) {
        (true, 1) => "named as the cause",
        (true, _) => panic!("it is not certain: {report}"),
        (false, 1) => "listed alone",
        (false, _) => "listed with others",
    }
}

/// How many launches of each line the report suspects. One that another thread is just marking stands both
/// among the marked and the unmarked, so the larger of those two counts is taken.
fn launches_listed_in(error: &Error) -> BTreeMap<u32, u64> {
    let (report, mut counts) = (first_rank(error), BTreeMap::<u32, [u64; 2]>::new());
    if report.contains("this launch") {
        counts.insert(error.location().line(), [1, 0]);
    }
    for row in report.lines() {
        let Some((before, place)) = row.split_once("run.rs:") else { continue };
        let (count, is_marked) = match before.split_once(" × ") {
            Some((count, _)) => (count.trim().parse().unwrap(), false),
            None if before.contains("the launch at") || before.contains("stream 0x") => (1, true),
            None => continue,
        };
        counts.entry(place.split(':').next().unwrap().parse().unwrap()).or_default()[usize::from(is_marked)] += count;
    }
    counts.into_iter().map(|(line, [unmarked, marked])| (line, unmarked.max(marked))).collect()
}
