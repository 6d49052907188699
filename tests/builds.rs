//! Runs the suite again with the features that change what a launch does.

use support::scratch;

fn suite_passes_with(features: &str) {
    // The examples of one build would overwrite another's while its tests run them.
    static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let run = |arguments: &[&str]| {
        scratch::succeed(scratch::cargo(scratch::repository()).args(arguments).args(["--features", features]))
    };
    run(&["build", "--examples"]);
    let summary = run(&["test", "--test", "suite"]);
    assert!(summary.contains("test result: ok") && !summary.contains(" 0 passed"), "{summary}");
}

#[test]
fn with_breadcrumbs() {
    suite_passes_with("breadcrumbs");
}

#[test]
fn with_sync_check_and_every_other_feature() {
    suite_passes_with("sync-check,breadcrumbs,libraries,tracing");
}
