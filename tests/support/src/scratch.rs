//! Small packages that use gpucheck as an application would.

use std::path::{Path, PathBuf};
use std::process::Command;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// A dependency line for this checkout's gpucheck.
pub fn gpucheck_dependency() -> String {
    format!("gpucheck = {{ path = {:?} }}", repository().join("gpucheck"))
}

/// Cargo in `folder`. All scratch packages share one target folder, so dependencies are built once.
pub fn cargo(folder: &Path) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(folder).env("CARGO_TARGET_DIR", target()).env("CARGO_INCREMENTAL", "0");
    cargo
}

pub fn target() -> PathBuf {
    repository().join("target/scratch/target")
}

/// Gives its stdout, and panics with all of its output if it fails.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?}: {}\n{stdout}\n{stderr}", output.status);
    stdout.into_owned()
}

/// Writes a package with these files in `src`, at the versions that the workspace has locked.
pub fn package(name: &str, edition: &str, dependencies: &str, files: &[(&str, &str)]) -> PathBuf {
    let folder = repository().join("target/scratch").join(name);
    std::fs::create_dir_all(folder.join("src")).unwrap();
    let manifest =
        format!("[package]\nname = {name:?}\nedition = {edition:?}\n[workspace]\n[dependencies]\n{dependencies}\n");
    std::fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    std::fs::copy(repository().join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    files.iter().for_each(|(file, source)| std::fs::write(folder.join("src").join(file), source).unwrap());
    folder
}

/// The compiler's messages, each as its lint and text.
pub fn warnings(folder: &Path, arguments: &[&str]) -> Vec<String> {
    let output = succeed(cargo(folder).args(["check", "--message-format=json"]).args(arguments));
    let messages =
        output.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["message"].clone());
    let mut warnings: Vec<_> =
        messages.filter(|message| message["code"].is_object()).map(|message| message["message"].to_string()).collect();
    warnings.sort();
    warnings.dedup();
    warnings
}

/// Those in its folders too.
pub fn files_in(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_in(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}
