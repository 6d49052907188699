//! The examples run, and show what they say they show.

use crate::common::*;
use std::process::{Command, Output};

fn run(example: &str, arguments: &[&str]) -> Output {
    let driver = std::env::var(support::driver::VARIABLE).unwrap_or("stand-in".into());
    let _turn = support::take_turn(true);
    Command::new(support::driver::built_file(example))
        .args(arguments)
        .env(support::driver::VARIABLE, driver)
        .output()
        .unwrap()
}

fn stdout(example: &str) -> String {
    let output = run(example, &[]);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn tour() {
    let stdout = stdout("tour");
    assert!(stdout.starts_with("Running on "));
    assert_has(stdout, &["1048576 of 1048576 results match", "OUT_OF_MEMORY", "(2048,1,1)", "ILLEGAL_ADDRESS"]);
}

#[test]
fn memory() {
    assert_has(stdout("memory"), &["0 elements", "add up to 45\n", "examples/memory.rs", "batch of"]);
}

#[test]
fn find_the_kernel() {
    let culprit =
        format!("examples/find_the_kernel.rs:{}:", line_of(include_str!("../../examples/find_the_kernel.rs"), "bug"));
    assert_has(stdout("find_the_kernel"), &[&culprit]);
}

#[test]
fn in_a_library() {
    let line = line_of(include_str!("../../examples/in_a_library.rs"), "caller");
    let caller = format!("caller  examples/in_a_library.rs:{line}:");
    assert_has(
        stdout("in_a_library"),
        &["still sees CUDA_ERROR_OUT_OF_MEMORY", "the GPU failed: DriverError(CUDA_ERROR_OUT_OF_MEMORY", &caller],
    );
}

#[test]
fn the_heat_port_agrees_with_the_analytic_answer() {
    let stdout = stdout("heat");
    let error: f64 = stdout.split("largest error ").nth(1).unwrap().trim().parse().unwrap();
    assert!(error < 1e-5, "{stdout}");
}

#[test]
fn the_heat_port_stops_at_the_allocation() {
    let output = run("heat", &["1000000000000"]);
    assert_eq!(output.status.code(), Some(1));
    assert_has(
        String::from_utf8(output.stderr).unwrap(),
        &["cudaErrorMemoryAllocation", "cudaMalloc(", "7.28 TiB", "aborting the job"],
    );
}

#[test]
#[ignore = "needs a GPU and heat.cu built by nvcc"]
fn the_heat_port_agrees_with_the_original() {
    assert_eq!(stdout("heat").split_once('\n').unwrap().1, stdout("heat_cpp"));
    assert_eq!(run("heat_cpp", &["1000000000000"]).status.code(), Some(1));
}
