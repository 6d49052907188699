//! Times the command on generated crates and on a large dump: `cargo bench -p cargo-gpucheck`.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/command/assembled.rs"]
mod assembled;

use assembled::{Dump, GATHER, WITH_LINES};
use std::fmt::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

const ROUNDS: usize = 5;
/// Ten lines, two of them GPU calls. `N` becomes a number.
const FUNCTION: &str = "\
/// One step of the solver.
pub fn step_N(stream: &Arc<CudaStream>, values: &[f32]) -> Result<Vec<f32>, Error> {
    let scale = values.iter().map(|value| value.abs()).fold(0.0, f32::max);
    let buffer = stream.clone_htod(values)?;
    if scale > 1.0 {
        println!(\"step N: {} values up to {scale}\", values.len());
    }
    stream.clone_dtoh(&buffer).map_err(Error::from)
}

";

fn write_crate(folder: &Path, lines: usize, lines_per_file: usize) -> std::io::Result<()> {
    std::fs::create_dir_all(folder.join("src"))?;
    std::fs::write(folder.join("Cargo.toml"), "[package]\nname = \"generated\"\nedition = \"2024\"\n[workspace]")?;
    let (mut root, mut numbers) = (String::new(), 0..);
    for file in 0..lines / lines_per_file {
        let functions = numbers.by_ref().take(lines_per_file / FUNCTION.lines().count());
        let functions: String = functions.map(|number| FUNCTION.replace('N', &number.to_string())).collect();
        std::fs::write(folder.join(format!("src/m{file}.rs")), functions + "use cudarc::driver::CudaStream;")?;
        _ = writeln!(root, "mod m{file};");
    }
    std::fs::write(folder.join("src/lib.rs"), root)
}

/// The best time, in seconds.
fn time(arguments: &[&str], status: i32, lines: usize, lines_per_file: usize) -> f64 {
    let round = |_: usize| {
        let folder = tempfile::tempdir().unwrap();
        write_crate(folder.path(), lines, lines_per_file).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_cargo-gpucheck"));
        command.arg("gpucheck").args(arguments).current_dir(folder.path()).stdout(Stdio::null());
        let start = Instant::now();
        assert_eq!(command.status().unwrap().code(), Some(status));
        start.elapsed().as_secs_f64()
    };
    (0..ROUNDS).map(round).fold(f64::INFINITY, f64::min)
}

/// A dump of the size that a full card gives, with every warp faulted.
fn time_explain() {
    const WARPS: usize = 10_600;
    let bytes = (0..WARPS).fold(Dump::of(WITH_LINES, GATHER), |dump, _| dump.faulted_at(0xe0)).bytes();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &bytes).unwrap();
    let round = |_: usize| {
        let start = Instant::now();
        let output =
            Command::new(env!("CARGO_BIN_EXE_cargo-gpucheck")).arg("explain").arg(file.path()).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains(&format!("{} other warps", WARPS - 1)));
        start.elapsed().as_secs_f64()
    };
    let best = (0..ROUNDS).map(round).fold(f64::INFINITY, f64::min);
    println!("`explain`, {} MB: {best:.2} s\n", bytes.len() / 1_000_000);
}

fn main() {
    time_explain();
    println!("| Command | Files | 100,000 lines | 1,000,000 lines | Ratio |\n|---|---|---|---|---|");
    for (arguments, status) in [(&["audit"][..], 1), (&["fix", "--allow-no-vcs"], 0)] {
        for (files, most_lines) in [("500 lines each", 500), ("One", usize::MAX)] {
            let [small, large] =
                [100_000, 1_000_000].map(|lines| time(arguments, status, lines, most_lines.min(lines)));
            println!("| `{}` | {files} | {small:.2} s | {large:.1} s | {:.1}× |", arguments[0], large / small);
        }
    }
}
