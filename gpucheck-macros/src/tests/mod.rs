mod cudarc_source;
mod snapshots;
mod text;

use std::path::Path;

/// Compares with a file in the tree, or rewrites it under `GPUCHECK_BLESS=1`.
fn assert_matches_file(path: &Path, actual: &str) {
    if std::env::var_os("GPUCHECK_BLESS").is_some() {
        std::fs::write(path, actual).unwrap();
    }
    let expected = std::fs::read_to_string(path).unwrap_or_default();
    let missing: Vec<_> = actual.lines().filter(|line| !expected.lines().any(|known| known == *line)).collect();
    assert!(
        expected == actual,
        "{} is out of date (GPUCHECK_BLESS=1 rewrites it). New lines: {missing:#?}",
        path.display()
    );
}
