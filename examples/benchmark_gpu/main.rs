//! What checking costs on a GPU, and how often a fault is blamed rightly, in this build.
//! `gpu-bundle/run` runs it for each build.

mod blame;
mod costs;
mod framework;
mod overlap;
mod timing;
mod tracking;

use support::driver::{self, Driver};

fn main() {
    let argument = std::env::args().nth(1);
    if let Some(seed) = argument.as_deref().and_then(|argument| argument.parse().ok()) {
        driver::load(driver::requested().unwrap_or(Driver::Real));
        return blame::plant_one_fault(seed);
    }
    let driver = driver::load_for_example();
    let build = match (cfg!(feature = "sync-check"), cfg!(feature = "breadcrumbs")) {
        (true, _) => "sync-check",
        (_, true) => "breadcrumbs",
        _ => "default",
    };
    println!("Build: {build}, with GPUCHECK={}", std::env::var("GPUCHECK").unwrap_or_default());
    match argument.as_deref() {
        Some("launches") => costs::launches(&support::Gpu::open()),
        Some("framework") => costs::framework(&support::Gpu::open()),
        Some("others") => costs::others(&support::Gpu::open()),
        // The stand-in's allocator is linear.
        Some("retries") => costs::retries(&support::Gpu::open(), if driver == Driver::Real { 100_000 } else { 10_000 }),
        Some("first-failure") => {
            costs::first_failure(&support::Gpu::open(), if driver == Driver::Real { 1_000_000 } else { 10_000 });
        }
        Some("overlap") => overlap::run(&support::Gpu::open()),
        Some("tracking") => tracking::run(&support::Gpu::open()),
        Some("blame") => blame::count_right_answers(driver),
        _ => {
            eprintln!(
                "usage: benchmark_gpu launches | framework | others | retries | first-failure | overlap | tracking | blame"
            );
            std::process::exit(2);
        }
    }
}
