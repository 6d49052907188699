//! What `audit` counts, and how it prints.

use crate::project::{Project, all_checked, assert_has, manifest, run_in};
use serde_json::json;

const MIXED: &str = "\
use cudarc::driver::{CudaStream, sys::*};

fn wait(stream: &CudaStream) -> Result<()> {
    stream.synchronize()?;
    unsafe { /* é */ sys::cuMemFree_v2(p) };
    gpucheck::unchecked!(stream.synchronize());
    gpu_try!(stream.synchronize());
}
";

#[test]
fn it_prints_as_rustc_does_with_dropped_statuses_first() {
    let output = Project::of(MIXED).run("audit");
    let expected = "\
warning: the status of `cuMemFree_v2` is dropped
 --> src/lib.rs:5:22
  |
5 |     unsafe { /* é */ sys::cuMemFree_v2(p) };
  |                      ^^^^^^^^^^^^^^^^^
  |
  = help: put `#[gpu_checked]` on `wait`, or run `cargo gpucheck fix`

warning: `synchronize` is not checked by gpucheck
 --> src/lib.rs:4:12
  |
4 |     stream.synchronize()?;
  |            ^^^^^^^^^^^
  |
  = help: put `#[gpu_checked]` on `wait`, or run `cargo gpucheck fix`

not counted: 1 call in `unchecked!`
1 of 3 GPU calls are checked, 2 unchecked, 0 undecided
";
    assert_eq!((output.status, &*output.stdout, &*output.stderr), (1, expected, ""));
}

#[test]
fn json_has_an_object_for_each_finding_and_a_summary() {
    let (findings, summary) = Project::of(MIXED).audit("");
    assert_eq!(
        summary,
        json!({"reason": "summary", "checked": 1, "unchecked": 2, "undecided": 0, "total": 3, "exempt": 1, "unread": 0})
    );
    let fields = ["kind", "file", "line", "column", "call", "function"].map(|field| findings[0][field].clone());
    assert_eq!(json!(fields), json!(["dropped-status", "src/lib.rs", 5, 22, "cuMemFree_v2", "wait"]));
    assert_has(findings[1]["rendered"].as_str().unwrap(), &[" --> src/lib.rs:4:12\n"]);
}

#[test]
fn every_way_to_write_the_attribute_counts() {
    let project = Project::of(
        r#"
use cudarc::driver::sys::*;
use gpucheck::{gpu_checked as checked, gpu_try as attempt, unchecked as bare};
#[gpu_checked] unsafe fn a() { cuInit(0); fn inner() { cuInit(0); } let _ = || cuInit(0); }
#[::checks::gpu_checked(crate = checks, launchers(ffi::*))] unsafe fn b() { ffi::step(); }
#[cfg_attr(feature = "x", inline, cfg_attr(unix, gpucheck::gpu_checked(no_sync)))] fn c() { cuInit(0); }
#[checked] fn d() { cuInit(0); }
#[gpu_checked] mod e { impl E { fn f() { cuInit(0); } } }
#[gpu_checked] trait T { fn f() { cuInit(0); } }
#[gpu_checked] static S: LazyLock<()> = LazyLock::new(|| { cuInit(0); });
fn f() { attempt!(cuInit(0)); bare!(cuInit(0)); }
"#,
    );
    let output = project.run("audit");
    assert_eq!((output.status, output.stdout.ends_with(&all_checked(10))), (0, true), "{}", output.stdout);
}

#[test]
fn an_attribute_covers_only_its_own_item_and_a_macro_only_its_own_call() {
    Project::of(
        "
use cudarc::driver::CudaStream;
impl A {
    #[gpu_checked]
    fn first() { cuInit(0); }
    fn second() { cuInit(0); } // !
}
fn outer(s: &CudaStream) {
    #[gpu_checked]
    fn inner() { cuInit(0); }
    cuInit(0); // !
    gpu_try!(unsafe { cuInit(0) }.result());
    gpu_try!(s.memcpy_dtod(&s.alloc_zeros(4)?, d)); // !
    assert_eq!(cuInit(0), OK); // !
}
// #[gpu_checked]
#[doc = \"#[gpu_checked] cuInit(0);\"]
fn commented() { cuInit(0); } // !
",
    )
    .assert_finds_the_marked("src/lib.rs");
}

fn workspace() -> Project {
    let project = Project::new("");
    project.write("Cargo.toml", "[workspace]\nmembers = [\"gpu-*\"]\ndefault-members = [\"gpu-a\"]\nresolver = \"2\"");
    for name in ["gpu-a", "gpu-b"] {
        project.write(&format!("{name}/Cargo.toml"), manifest(name, "0.1.0", ""));
        project.write(&format!("{name}/src/lib.rs"), "fn f() { cuInit(0); }");
    }
    project
}

#[test]
fn packages_are_chosen_as_cargo_does() {
    let (project, [a, b]) = (workspace(), ["gpu-a/src/lib.rs", "gpu-b/src/lib.rs"]);
    for (arguments, expected) in [
        ("", &[a][..]),
        ("-p gpu-b", &[b]),
        ("-p gpu-b@0.1.0 --package gpu-a", &[a, b]),
        ("-p gpu-b@0.1", &[b]),
        ("-p gpu-*", &[a, b]),
        ("--workspace", &[a, b]),
        ("--workspace --exclude gpu-a", &[b]),
        ("--manifest-path gpu-b/Cargo.toml", &[b]),
    ] {
        assert_eq!(project.found("file", arguments), expected, "{arguments}");
    }
    assert_has(&run_in(&project.path().join("gpu-b/src"), "audit").stdout, &[b]);
    let output = project.run("audit --workspace --exclude gone");
    assert_eq!(output.status, 1);
    assert_has(&output.stderr, &["warning: the workspace has no package `gone`"]);
}

#[test]
fn a_file_that_ends_too_soon_is_named_with_the_place() {
    for (source, message) in [
        ("fn f() {}\n\nfn g()\n", "src/lib.rs:3:7: error: src/lib.rs does not parse: unexpected end of input"),
        (
            "\nfn f() {\n",
            "src/lib.rs:2:8: error: src/lib.rs does not parse: a bracket, quote or comment has no partner",
        ),
    ] {
        assert_has(&Project::of(source).run("audit --message-format short").stdout, &[message]);
    }
}

#[test]
fn what_keeps_it_from_running_is_named_with_status_2() {
    let project = workspace();
    for (arguments, cause) in [
        ("audit -p gpu-c", "no package `gpu-c`; it has gpu-a, gpu-b"),
        ("audit --manifest-path absent/Cargo.toml", "absent/Cargo.toml"),
        ("audit --message-format xml", "human, short, json"),
        ("fix --feature a\"b", "a feature's name"),
    ] {
        let output = project.run(arguments);
        assert_eq!((output.status, &*output.stdout), (2, ""));
        assert_has(&output.stderr, &[cause]);
    }
}

#[test]
fn a_file_that_cannot_be_read_is_named_and_the_others_are_still_audited() {
    let project =
        Project::of("mod broken;\nmod latin;\nmod absent;\n#[cfg(windows)]\nmod elsewhere;\nfn f() { cuInit(0); }");
    project.write("src/broken.rs", "fn f() {\n    let = 1;\n}").write("src/latin.rs", b"// caf\xe9");
    let output = project.run("audit");
    assert_eq!(output.status, 2);
    assert_has(
        &output.stdout,
        &[
            "src/broken.rs does not parse",
            "--> src/broken.rs:2:9",
            "cannot read src/latin.rs: stream did not contain valid UTF-8",
            "cannot find src/absent.rs or src/absent/mod.rs\n --> src/lib.rs:3:5",
            "not counted: 3 files that could not be read\n0 of 1 GPU calls are checked, 1 unchecked",
        ],
    );
}
