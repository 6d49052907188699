//! A program written against gpucheck 0.1.0. It uses every public item, macro form, option and feature.
//!
//! This folder is frozen. If a change to gpucheck breaks it, that change breaks users' programs too.
//! A later release adds its own program beside this one.
//!
//! It asserts only what the documentation of 0.1.0 promises, and never a report's wording. It is as
//! valid on a GPU as on the stand-in driver, where `scripts/check-released` runs it.

mod buffers;
mod copies;
mod errors;
mod faults;
mod fixtures;
mod handlers;
mod items;
mod launchers;
mod launches;
mod libraries;
mod macros;
mod memory;
mod options;
mod policy;
#[cfg(feature = "runtime-is-on")]
mod runtime;
mod statuses;
mod system;
#[cfg(feature = "tracing")]
mod traced;
mod traits;

use fixtures::Gpu;

fn main() -> gpucheck::Result<()> {
    if let Some(scenario) = std::env::args().nth(1) {
        faults::run_scenario(&scenario);
    }
    assert!(gpucheck::last_error().is_none());
    system::run()?;

    let gpu = Gpu::open()?;
    // First, since it needs the default handlers, and nothing brings those back.
    handlers::run();
    fixtures::install_handlers();

    traits::run();
    errors::run(&gpu);
    statuses::run();
    libraries::run();
    macros::run(&gpu)?;
    policy::run(&gpu)?;
    options::run(&gpu)?;
    items::run(&gpu);
    launches::run(&gpu)?;
    launchers::run(&gpu)?;
    memory::run(&gpu)?;
    buffers::run(&gpu)?;
    copies::run(&gpu)?;
    #[cfg(feature = "runtime-is-on")]
    runtime::run(&gpu)?;
    #[cfg(feature = "tracing")]
    traced::run();
    assert!(gpucheck::first_fault().is_none(), "every failure so far was recoverable");

    faults::run();
    println!("ok");
    Ok(())
}
