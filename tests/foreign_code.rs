//! Puts the attribute on every function of crates from the registry, then builds and tests them.
//! `scripts/before-release` runs these; they need the network and a minute or two.

use support::outside::{self, annotate};
use support::scratch::{self, succeed, warnings};

fn own_tests_still_pass(name: &str, version: &str, arguments: &[&str]) {
    let folder = outside::library(name, version);
    let before = warnings(&folder, arguments);
    let functions = annotate(&folder.join("src")) + annotate(&folder.join("tests"));
    assert_eq!(warnings(&folder, arguments), before);
    let passed = succeed(scratch::cargo(&folder).arg("test").args(arguments)).matches("... ok").count();
    println!("{name} {version}: {functions} functions annotated, {passed} of its tests pass");
    assert!(functions > 100 && passed > 50);
}

#[test]
#[ignore = "needs the registry"]
fn smallvec() {
    own_tests_still_pass("smallvec", "1.15.1", &["--lib"]);
}

#[test]
#[ignore = "needs the registry"]
fn hashbrown() {
    own_tests_still_pass("hashbrown", "0.15.5", &["--lib"]);
}

#[test]
#[ignore = "needs the registry"]
fn bytes() {
    own_tests_still_pass("bytes", "1.10.1", &["--lib", "--tests"]);
}

/// `scripts/bundle` takes the package that this leaves behind to a real GPU.
#[test]
#[ignore = "needs the registry"]
fn cudarcs_examples() {
    let folder = outside::cudarcs_examples();
    let before = warnings(&folder, &["--examples"]);
    let functions = annotate(&folder.join("examples"));
    assert_eq!(warnings(&folder, &["--examples"]), before);
    println!("cudarc's examples: {functions} functions annotated");
    assert!(functions >= 14);
}
