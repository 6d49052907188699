//! Bad input, and the settings that cargo's users expect.

use crate::project::{Project, assert_has, gpucheck, output_of};
use std::process::Command;
use support::scratch::succeed;

const ONE_CALL: &str = "fn f() { cuInit(0); }\n";

#[test]
fn nesting_is_read_up_to_the_limit_and_refused_beyond_it() {
    let nestings: [fn(usize) -> String; 5] = [
        |levels| format!("{}0{}", "(".repeat(levels), ")".repeat(levels)),
        |levels| format!("{}0{}", "{".repeat(levels), "}".repeat(levels)),
        |levels| format!("{}{{}}", "if a {} else ".repeat(10 * levels)),
        |levels| format!("a{}", ".b()".repeat(10 * levels)),
        |levels| "return ".repeat(10 * levels),
    ];
    for nested in nestings {
        let project = |levels: usize| Project::of(&format!("fn f() {{ {}; cuInit(0); }}", nested(levels)));
        assert_eq!(project(990).found("call", ""), ["cuInit"]);
        let output = project(50_000).run("audit");
        assert_eq!(output.status, 2);
        assert_has(&output.stdout, &["src/lib.rs does not parse: this is nested more deeply", "1000 brackets"]);
    }
}

#[test]
fn a_long_line_is_not_repeated_for_each_finding() {
    const CALLS: usize = 2000;
    let project = Project::of(&format!("/* é */ {}", ONE_CALL.replace('\n', " ").repeat(CALLS)));
    let output = project.run("audit");
    assert!(output.stdout.len() < 400 * CALLS);
    let last = format!("src/lib.rs:1:{}", 18 + ONE_CALL.len() * (CALLS - 1));
    assert_has(&output.stdout, &[&last]);
    assert_has(&project.run("audit --message-format short").stdout, &[&format!("{last}: warning: the status")]);
}

#[test]
fn no_control_character_reaches_the_terminal() {
    let project = Project::of("#[path = \"a\\x1b[2J.rs\"] mod a; #[path = \"gone\\x1b[2J.rs\"] mod b;");
    project.write("src/a\x1b[2J.rs", "fn f() { cuInit(0); } // \x1b[2J \u{9b}2J \u{202e}");
    for command in ["audit", "audit --message-format short", "fix", "fix --allow-no-vcs", "audit -p \x1b[2J"] {
        let output = project.run(&format!("{command} --color always"));
        let text = output.stdout + &output.stderr;
        assert!(!text.contains("\x1b[2J") && !text.contains(['\u{9b}', '\u{202e}']), "{command}: {text:?}");
    }
    assert_has(&project.run("audit").stdout, &[r"src/gone\u{1b}[2J.rs"]);
}

#[test]
fn a_pipe_in_a_source_files_place_is_refused() {
    let project = Project::new("[lib]\npath = \"pipe.rs\"");
    succeed(Command::new("mkfifo").arg(project.path().join("pipe.rs")));
    assert_has(&project.run("audit").stdout, &["cannot read pipe.rs: it is no ordinary file"]);
}

#[test]
fn colours_follow_the_flag_and_then_cargos_variable() {
    let project = Project::of(ONE_CALL);
    let has_colours = |variable: &str, flags: &[&str]| {
        let mut command = gpucheck(project.path());
        output_of(command.args(["audit", "--offline"]).args(flags).env("CARGO_TERM_COLOR", variable))
            .stdout
            .contains('\x1b')
    };
    assert!(has_colours("always", &[]) && has_colours("never", &["--color=always"]));
    assert!(!has_colours("auto", &[]) && !has_colours("always", &["--color", "never"]));
}

#[test]
fn quiet_leaves_only_findings_advice_and_errors() {
    let project = Project::new("there-is-no-such-crate = \"1\"");
    let output = project.write("src/lib.rs", ONE_CALL).run("audit -q --message-format short");
    assert_eq!((output.status, output.stdout.lines().count(), &*output.stderr), (1, 1, ""));
    let output = project.run("--quiet fix --allow-no-vcs");
    assert!(output.stdout.contains("cargo add") && !output.stdout.contains("1 attribute"), "{}", output.stdout);
    assert_has(&project.run("audit -q -p gone").stderr, &["no package `gone`"]);
}

#[test]
fn frozen_writes_no_lock_file() {
    let project = Project::of(ONE_CALL);
    let output = output_of(gpucheck(project.path()).args(["audit", "--frozen"]));
    assert_eq!((output.status, project.path().join("Cargo.lock").exists()), (1, false));
    assert_has(&output.stderr, &["--frozen"]);
}
