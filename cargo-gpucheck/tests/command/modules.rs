//! Each file is found as rustc finds it.

use crate::project::Project;

const CALL: &str = "fn f() { cuInit(0); }";

#[track_caller]
fn assert_reaches(project: &Project, leaves: &[&str]) {
    for leaf in leaves.iter().chain(&["src/orphan.rs"]) {
        project.write(leaf, CALL);
    }
    let (mut found, mut expected) = (project.found("file", ""), leaves.to_vec());
    found.sort();
    expected.sort_unstable();
    assert_eq!(found, expected);
}

#[test]
fn every_kind_of_target_is_read() {
    let leaves =
        ["build.rs", "src/lib.rs", "src/main.rs", "src/bin/b.rs", "examples/e/main.rs", "tests/t.rs", "benches/b.rs"];
    assert_reaches(&Project::of(""), &leaves);
}

#[test]
fn modules_are_followed_by_name_and_by_path() {
    let project = Project::of(
        r#"
mod flat;
mod folder;
mod r#type;
mod inline { mod deep; #[path = "x.rs"] mod y; }
#[path = "../elsewhere/moved.rs"] mod moved;
#[path = "threads"] mod renamed { mod local; }
#[cfg_attr(unix, path = "unix.rs")] #[cfg_attr(windows, path = "windows.rs")] mod system;
cfg_if! { if #[cfg(unix)] { mod in_macro; } else { mod not_shipped; } }
fn f() { #[path = "in_function.rs"] mod inner; }
#[cfg(windows)] fn g() { #[path = "not_shipped.rs"] mod inner; }
"#,
    );
    project.write("src/flat.rs", r#"mod below; #[path = "beside.rs"] mod b; mod inline { #[path = "p.rs"] mod p; }"#);
    project.write("src/folder/mod.rs", "mod child;").write("elsewhere/moved.rs", "mod sibling;");
    assert_reaches(
        &project,
        &[
            "src/flat/below.rs",
            "src/beside.rs",
            "src/flat/inline/p.rs",
            "src/folder/child.rs",
            "src/type.rs",
            "src/inline/deep.rs",
            "src/inline/x.rs",
            "elsewhere/sibling.rs",
            "src/threads/local.rs",
            "src/unix.rs",
            "src/windows.rs",
            "src/in_macro.rs",
            "src/in_function.rs",
        ],
    );
}

#[test]
fn includes_are_followed_and_no_attribute_sees_into_them() {
    let project = Project::of(
        r#"
#[gpu_checked]
mod a { include!("parts/items.rs"); }
include!(concat!(env!("CARGO_MANIFEST_DIR"), "/generated.rs"));
include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
#[gpu_checked]
fn f() { include!("expression.in"); }
"#,
    );
    project.write("src/parts/items.rs", format!("include!(\"more.rs\"); {CALL}"));
    project
        .write("src/parts/more.rs", CALL)
        .write("generated.rs", CALL)
        .write("src/expression.in", "unsafe { cuInit(0) }");
    assert_eq!(
        project.found("file", ""),
        ["generated.rs", "src/parts/items.rs", "src/parts/more.rs", "src/expression.in"]
    );
}

#[test]
fn a_file_that_is_reached_twice_counts_once() {
    let project = Project::of("mod shared; #[path = \"link.rs\"] mod linked; #[path = \"lib.rs\"] mod itself;");
    project.write("src/main.rs", "#[path = \"../src/shared.rs\"] mod shared;");
    std::os::unix::fs::symlink("shared.rs", project.path().join("src/link.rs")).unwrap();
    assert_reaches(&project, &["src/shared.rs"]);
}
