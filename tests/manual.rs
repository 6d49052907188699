//! The manual's links work in a browser and in rustdoc, and what it quotes is what runs.

use support::scratch::repository;

fn read(path: &str) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

#[test]
fn each_link_between_pages_is_defined_for_both_readers() {
    let in_rustdoc = read("gpucheck/src/guide_links.md");
    let pages: Vec<_> = in_rustdoc.lines().map(|line| line[1..].split(']').next().unwrap()).collect();
    for name in pages.iter().chain(&["start"]) {
        let page = read(&format!("docs/{name}.md"));
        assert!(!page.contains(".md)") && !page.contains(".md#"), "{name} has a link that rustdoc cannot follow");
        for label in page.split("][").skip(1).map(|rest| rest.split(']').next().unwrap()) {
            assert!(pages.contains(&label) && page.contains(&format!("\n[{label}]: {label}.md\n")), "{name}: {label}");
        }
    }
}

#[test]
fn the_mpi_pattern_is_the_one_that_ci_runs() {
    let page = read("docs/porting.md");
    let pattern = page.split("```rust,ignore\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(read("examples/mpi/src/main.rs").contains(pattern), "{pattern}");
}
