//! What checking costs without a GPU: instructions, code size and build time, each beside its peers.
//! It needs valgrind and binutils.
//!
//!     cargo run --example benchmark_host             all of it
//!     cargo run --example benchmark_host -- counts   only what is the same on every run, with limits

mod builds;
#[allow(dead_code, reason = "only the names of its work are needed here")]
#[path = "../benchmark_gpu/framework.rs"]
mod framework;
mod instructions;
mod styles;

use builds::{build_seconds, clean_build_seconds, compare_outside_crate, seconds_for_builders, text_bytes};
use styles::{MIX, ORDINARY, OURS, STYLES, Style, WITH_CONTEXT};
use support::{outside, scratch};

/// For an allocation and a launch together.
const MOST_INSTRUCTIONS: f64 = 700.0;

/// The least of each style's rounds. The styles take turns, so that a slow spell hits all alike.
fn table(title: &str, rounds: usize, measure: impl Fn(&Style) -> f64) -> [f64; 6] {
    let mut values = [f64::MAX; 6];
    for (index, style) in (0..rounds).flat_map(|_| STYLES.iter().enumerate()) {
        values[index] = values[index].min(measure(style));
    }
    println!("{title}");
    for (style, value) in STYLES.iter().zip(values) {
        println!("  {:<28}{value:>10.2}{:>8.2}×", style.name, value / values[0]);
    }
    values
}

fn main() {
    let counts = table("instructions for a good ordinary call", 1, instructions::of_ordinary_call);
    assert!(counts[OURS].iter().all(|&ours| ours <= counts[0]), "more instructions than `.result()?`");
    println!("instructions that the attribute adds in a framework, without the driver's");
    for (work, added) in instructions::added_in_framework() {
        println!("  {work:<28}{added:>10}");
        assert!(added <= MOST_INSTRUCTIONS, "checking has become slower");
    }
    for (title, mix, limit) in [("ordinary calls", ORDINARY, 2.8), ("mixed calls", MIX, 4.6)] {
        let sizes = table(&format!("bytes of .text for 1,000 {title}"), 1, |style| text_bytes(style, mix));
        assert!(
            sizes[OURS].iter().all(|&ours| ours < sizes[WITH_CONTEXT] && ours <= limit * sizes[0]),
            "the code has grown"
        );
    }
    if std::env::args().nth(1).is_some_and(|argument| argument == "counts") {
        return;
    }

    for action in ["check", "build"] {
        let thousand =
            table(&format!("seconds of cargo {action} for 1,000 calls"), 9, |style| build_seconds(style, 1000, action));
        let ten_thousand = || build_seconds(&STYLES[OURS.start], 10_000, action);
        let growth = ten_thousand().min(ten_thousand()) / thousand[OURS.start];
        println!("  10,000 calls under the attribute take {growth:.1}× as long");
    }
    println!("seconds of cargo check for one function");
    for (has_own_block, lifetime) in [(true, "each in a block"), (false, "all alive at once")] {
        for builders in [100, 400] {
            let least = |attribute: &str| {
                (0..3).map(|_| seconds_for_builders(builders, has_own_block, attribute)).fold(f64::MAX, f64::min)
            };
            let [plain, annotated] = ["", "#[gpucheck::gpu_checked]"].map(least);
            println!("  {builders} builders, {lifetime:<20}{plain:>7.2} plain{annotated:>7.2} annotated");
        }
    }
    println!("seconds of cargo check for a whole crate");
    compare_outside_crate("hashbrown 0.15.5", &outside::library("hashbrown", "0.15.5"), "src", &[]);
    compare_outside_crate("cudarc's examples", &outside::cudarcs_examples(), "examples", &["--examples"]);

    let peers = r#"syn = { version = "3", features = ["full", "visit-mut"] }
        cudarc = { version = "0.19.10", default-features = false, features = ["std", "driver", "runtime", "fallback-dynamic-loading", "cuda-version-from-build-system", "fallback-latest"] }"#;
    let (peers, ours) =
        (clean_build_seconds("clean_peers", peers), clean_build_seconds("clean_ours", &scratch::gpucheck_dependency()));
    println!("seconds for a clean debug build\n  cudarc and syn {peers:.1}, gpucheck {ours:.1}: {:.2}×", ours / peers);
}
