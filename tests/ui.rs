//! What the compiler says. `TRYBUILD=overwrite` rewrites the expected output.

use support::scratch;

#[test]
fn compiler_messages() {
    let cases = trybuild::TestCases::new();
    cases.pass("tests/ui/pass/*.rs");
    cases.compile_fail("tests/ui/fail/*.rs");
}

#[test]
#[ignore = "builds three packages; scripts/before-release runs it"]
fn expansions_trip_no_lint_in_any_edition() {
    let files = [("lib.rs", include_str!("ui/lints.rs"))];
    for edition in ["2018", "2021", "2024"] {
        let package = scratch::package(&format!("lints{edition}"), edition, &scratch::gpucheck_dependency(), &files);
        scratch::succeed(scratch::cargo(&package).args(["clippy", "--", "-Dwarnings"]));
    }
}
