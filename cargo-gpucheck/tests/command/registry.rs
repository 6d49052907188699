//! Real crates, and the real attribute. `scripts/before-release` runs these; they need the network.

use crate::project::{all_checked, run_in};
use std::path::{Path, PathBuf};
use support::outside;
use support::scratch::{cargo, repository, succeed, warnings};

const AUDIT: &str = "audit --message-format short";

#[test]
#[ignore = "needs the registry"]
fn crates_with_no_gpu_have_no_finding_even_beside_gpucheck() {
    for (name, version) in [("smallvec", "1.15.1"), ("hashbrown", "0.15.5"), ("bytes", "1.10.1")] {
        let output = run_in(&outside::library(name, version), AUDIT);
        assert_eq!((output.status, output.stdout), (0, all_checked(0)), "{name}");
    }
}

fn assert_fix_covers(folder: &Path, check: &[&str]) {
    succeed(cargo(folder).args(["add", "gpucheck", "--features=nvrtc", "--path"]).arg(repository().join("gpucheck")));
    let before = warnings(folder, check);
    assert_eq!(run_in(folder, AUDIT).status, 1);
    let fixed = run_in(folder, "fix --allow-dirty");
    assert_eq!(fixed.status, 0, "{}{}", fixed.stdout, fixed.stderr);
    assert_eq!(warnings(folder, check), before);
    let audit = run_in(folder, AUDIT);
    assert_eq!((audit.status, &*audit.stderr), (0, ""), "{}", audit.stdout);
    assert_eq!(run_in(folder, "fix").stdout, "no attribute added\n");

    let changed = fixed.stdout.lines().filter(|line| line.ends_with(" attribute") || line.ends_with(" attributes"));
    let files: Vec<PathBuf> = changed.map(|line| folder.join(line.split_once(": ").unwrap().0)).collect();
    let attributes: usize = files.iter().map(|file| assert_each_attribute_is_missed(folder, file)).sum();
    println!("{}: {attributes} attributes; {}", folder.file_name().unwrap().display(), audit.stdout.trim());
    assert!(attributes >= 10);
}

/// Gives their number.
fn assert_each_attribute_is_missed(folder: &Path, file: &Path) -> usize {
    const ATTRIBUTE: &str = "#[gpucheck::gpu_checked]";
    let whole = std::fs::read_to_string(file).unwrap();
    for (at, _) in whole.match_indices(ATTRIBUTE) {
        std::fs::write(file, [&whole[..at], &whole[at + ATTRIBUTE.len()..]].concat()).unwrap();
        let audit = run_in(folder, &format!("{AUDIT} --offline"));
        let name = file.strip_prefix(folder).unwrap().to_str().unwrap();
        assert!(audit.status == 1 && audit.stdout.starts_with(name), "{name}: {}", audit.stdout);
    }
    std::fs::write(file, &whole).unwrap();
    whole.matches(ATTRIBUTE).count()
}

#[test]
#[ignore = "needs the registry"]
fn fix_covers_cudarcs_examples() {
    assert_fix_covers(&outside::cudarcs_examples(), &["--examples"]);
}

#[test]
#[ignore = "needs the registry"]
fn fix_covers_a_tensor_library() {
    assert_fix_covers(&outside::library("kornia-tensor", "0.2.0"), &["--features=cuda", "--lib", "--profile=test"]);
}
