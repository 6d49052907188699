//! What the compiler makes of checked calls, and how long it takes.

use crate::styles::{MIX, Style, many_calls, package};
use std::path::Path;
use std::process::Command;
use std::time::Instant;
use support::outside;
use support::scratch::{self, succeed};

/// The `.text` of the crate's own object file, generic code from its dependencies included.
pub fn text_bytes(style: &Style, mix: [&str; 10]) -> f64 {
    let folder = many_calls(style, mix, 1000);
    succeed(scratch::cargo(&folder).args(["rustc", "--release", "--", "--emit=obj=calls.o", "-Ccodegen-units=1"]));
    let sections = succeed(Command::new("size").arg("-A").arg(folder.join("calls.o")));
    sections
        .lines()
        .filter(|line| line.starts_with(".text"))
        .map(|line| line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap())
        .sum()
}

fn seconds(command: &mut Command) -> f64 {
    let start = Instant::now();
    succeed(command);
    start.elapsed().as_secs_f64()
}

/// One rebuild of the crate alone.
pub fn build_seconds(style: &Style, calls: usize, action: &str) -> f64 {
    seconds(scratch::cargo(&many_calls(style, MIX, calls)).arg(action))
}

/// `cargo check` of a crate as it is, and with the attribute on every function in `sources`.
pub fn compare_outside_crate(title: &str, folder: &Path, sources: &str, arguments: &[&str]) {
    let check = |_| {
        succeed(Command::new("find").arg(folder.join(sources)).args(["-exec", "touch", "{}", "+"]));
        seconds(scratch::cargo(folder).arg("check").args(arguments))
    };
    let plain = (0..9).map(check).fold(f64::MAX, f64::min);
    let functions = outside::annotate(&folder.join(sources));
    let annotated = (0..9).map(check).fold(f64::MAX, f64::min);
    println!(
        "  {title:<20}{functions:>5} functions{plain:>7.2} plain{annotated:>7.2} annotated{:>7.2}×",
        annotated / plain
    );
}

pub fn clean_build_seconds(name: &str, dependencies: &str) -> f64 {
    let folder = scratch::package(name, "2024", dependencies, &[("lib.rs", "")]);
    let build = |target: &Path| {
        let _ = std::fs::remove_dir_all(target);
        seconds(scratch::cargo(&folder).arg("build").env("CARGO_TARGET_DIR", target))
    };
    build(&folder.join("target")).min(build(&folder.join("target")))
}

/// `cargo check` of one function that launches this many builders, each from a variable of its own. Unless each
/// `has_own_block`, all of them live to the function's end.
pub fn seconds_for_builders(builders: usize, has_own_block: bool, attribute: &str) -> f64 {
    let launch = "let mut b = s.launch_builder(f); b.arg(&n).arg(x); unsafe { b.launch(c) }?;";
    let launch = if has_own_block { format!("{{ {launch} }}\n") } else { format!("{launch}\n") };
    let source = format!(
        "use gpucheck::cudarc::driver::*;
        {attribute}
        pub fn f(s: &CudaStream, f: &CudaFunction, x: &CudaSlice<f32>, n: u32, c: LaunchConfig) -> gpucheck::Result<()> {{
            {} Ok(())
        }}",
        launch.repeat(builders)
    );
    seconds(scratch::cargo(&package("lib.rs", &source)).arg("check"))
}
