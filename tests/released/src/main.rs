//! A program that uses every item, macro form, option and feature that the docs of gpucheck 0.1.1 show.
//!
//! A change to gpucheck that breaks it breaks users' programs too. So this folder changes only for a
//! break that the changelog lists with its upgrade step, and grows with each release.
//!
//! It asserts only what those docs promise, and never a report's wording. It is as valid on a GPU as
//! on the stand-in driver, where `scripts/check-released` runs it.

mod bindings;
mod blame;
mod buffers;
mod conversions;
mod copies;
mod discards;
mod errors;
mod faults;
mod fixtures;
mod graphs;
mod handlers;
mod items;
mod kernels;
mod launchers;
mod launches;
mod libraries;
mod macros;
mod memory;
mod options;
mod policy;
#[cfg(feature = "runtime-is-on")]
mod runtime;
mod scenarios;
mod statuses;
mod system;
#[cfg(feature = "tracing")]
mod traced;
mod traits;

use fixtures::Gpu;

fn main() -> gpucheck::Result<()> {
    if let Some(scenario) = std::env::args().nth(1) {
        scenarios::run_one(&scenario);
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
    bindings::run();
    libraries::run();
    macros::run(&gpu)?;
    policy::run(&gpu)?;
    discards::run(&gpu);
    conversions::run(&gpu);
    options::run(&gpu)?;
    items::run(&gpu);
    launches::run(&gpu)?;
    kernels::run(&gpu)?;
    launchers::run(&gpu)?;
    memory::run(&gpu)?;
    buffers::run(&gpu)?;
    copies::run(&gpu)?;
    graphs::run(&gpu)?;
    #[cfg(feature = "runtime-is-on")]
    runtime::run(&gpu)?;
    #[cfg(feature = "tracing")]
    traced::run();
    assert!(gpucheck::first_fault().is_none(), "every failure so far was recoverable");

    scenarios::run_all();
    println!("ok");
    Ok(())
}
