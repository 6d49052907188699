//! Times the command on generated crates and on a large dump: `cargo bench -p cargo-gpucheck`.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/command/assembled.rs"]
mod assembled;

use assembled::{Dump, GATHER, WITH_LINES};
use std::fmt::Write;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

const ROUNDS: usize = 3;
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

#[derive(Clone, Copy)]
struct Layout {
    lines_per_file: usize,
    /// Without them, `fix` has no line to put an attribute above.
    has_line_breaks: bool,
}

fn write_crate(folder: &Path, lines: usize, layout: Layout) -> std::io::Result<()> {
    std::fs::create_dir_all(folder.join("src"))?;
    std::fs::write(folder.join("Cargo.toml"), "[package]\nname = \"generated\"\nedition = \"2024\"\n[workspace]")?;
    let lines_per_file = layout.lines_per_file.min(lines);
    let function = if layout.has_line_breaks { FUNCTION.to_owned() } else { FUNCTION.lines().skip(1).collect() };
    let (mut root, mut numbers) = (String::new(), 0..);
    for file in 0..lines / lines_per_file {
        let functions = numbers.by_ref().take(lines_per_file / FUNCTION.lines().count());
        let functions: String = functions.map(|number| function.replace('N', &number.to_string())).collect();
        std::fs::write(folder.join(format!("src/m{file}.rs")), functions + "use cudarc::driver::CudaStream;")?;
        _ = writeln!(root, "mod m{file};");
    }
    std::fs::write(folder.join("src/lib.rs"), root)
}

/// The best time in seconds, and the peak memory in MB.
fn measure(arguments: &[&str], status: i32, lines: usize, layout: Layout) -> (f64, f64) {
    let round = |_: usize| {
        let folder = tempfile::tempdir().unwrap();
        write_crate(folder.path(), lines, layout).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_cargo-gpucheck"));
        command.arg("gpucheck").args(arguments).current_dir(folder.path()).stdout(Stdio::null());
        let start = Instant::now();
        let (code, kilobytes) = wait_with_peak_memory(command.spawn().unwrap());
        assert_eq!(code, status);
        (start.elapsed().as_secs_f64(), kilobytes as f64 / 1000.0)
    };
    (0..ROUNDS).map(round).min_by(|left, right| left.0.total_cmp(&right.0)).unwrap()
}

fn wait_with_peak_memory(child: Child) -> (i32, i64) {
    let mut status = 0;
    // SAFETY: zeros are a valid `rusage`, both places are valid, and nothing else waits for the child.
    let usage = unsafe {
        let mut usage = std::mem::zeroed::<libc::rusage>();
        assert!(libc::wait4(child.id() as i32, &mut status, 0, &mut usage) > 0);
        usage
    };
    assert!(libc::WIFEXITED(status));
    (libc::WEXITSTATUS(status), usage.ru_maxrss)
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
    println!("\n`explain`, {} MB: {best:.2} s", bytes.len() / 1_000_000);
}

fn main() {
    let layouts = [
        ("500 lines each", Layout { lines_per_file: 500, has_line_breaks: true }),
        ("One", Layout { lines_per_file: usize::MAX, has_line_breaks: true }),
        ("One, with no line breaks", Layout { lines_per_file: usize::MAX, has_line_breaks: false }),
    ];
    println!("| Command | Files | 50,000 lines | 500,000 lines | Time | Memory |\n|---|---|---|---|---|---|");
    for (arguments, status) in [(&["audit"][..], 1), (&["fix", "--allow-no-vcs"], 0)] {
        for (files, layout) in layouts {
            let [small, large] = [50_000, 500_000].map(|lines| measure(arguments, status, lines, layout));
            let [first, second] =
                [small, large].map(|(seconds, megabytes)| format!("{seconds:.2} s, {megabytes:.0} MB"));
            let ratios = format!("{:.1}× | {:.1}×", large.0 / small.0, large.1 / small.1);
            println!("| `{}` | {files} | {first} | {second} | {ratios} |", arguments[0]);
        }
    }
    time_explain();
}
