//! Compiles the library that `run` preloads. `cargo install` installs only programs, so it goes inside one.

use std::env::var;
use std::process::Command;

const SOURCE: &str = "src/run/preloaded.rs";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed={SOURCE}");
    if var("CARGO_CFG_TARGET_OS")? != "linux" {
        return Ok(());
    }
    let library = format!("{}/preloaded.so", var("OUT_DIR")?);
    let mut rustc = Command::new(var("RUSTC")?);
    rustc.args([SOURCE, "--edition=2024", "--crate-type=cdylib", "--target", &var("TARGET")?, "-o", &library]);
    rustc.args(["-Copt-level=s", "-Cpanic=abort", "-Clto", "-Cstrip=symbols", "-Ctarget-feature=-crt-static"]);
    rustc.args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    if rustc.status()?.success() { Ok(()) } else { Err(format!("rustc could not compile {SOURCE}").into()) }
}
