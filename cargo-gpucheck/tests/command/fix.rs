//! What `fix` writes, and what it says.

use crate::project::{CUDARC, Project, assert_has, gpucheck};
use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::{Command, Stdio};
use support::scratch::succeed;

const FIX: &str = "fix --allow-no-vcs";
const ATTRIBUTE: &str = "#[gpucheck::gpu_checked]";
const ONE_CALL: &str = "fn f() { cuInit(0); }\n";

/// Each `@` in `expected` is an attribute that it has to add to the other lines.
#[track_caller]
fn assert_fixed_to(expected: &str) {
    let before: String = expected.split_inclusive('\n').filter(|line| line.trim() != "@").collect();
    let project = Project::of(&before);
    project.write("src/outer/file.rs", "");
    assert_eq!(project.run(FIX).status, 0);
    assert_eq!(project.read("src/lib.rs"), expected.replace('@', ATTRIBUTE));
    assert_eq!(project.run("audit").status, 0);
    // With no flag, since it has nothing to write.
    assert_eq!(project.run("fix").stdout, "no attribute added\n");
    assert_eq!(project.read("src/lib.rs"), expected.replace('@', ATTRIBUTE));
}

#[test]
fn it_takes_the_fewest_items_and_of_those_the_innermost() {
    assert_fixed_to(
        "
/// Docs.
#[inline]
// A comment.
@
pub(crate) unsafe fn alone() { cuInit(0); }

fn no_gpu() {}

impl One {
    fn no_gpu() {}
\t@
\tasync fn only() { cuInit(0); }
}

@
unsafe impl Two for X {
    fn first() { cuInit(0); }
    fn second() { cuInit(0); }
}

@
mod many {
    fn first() { cuInit(0); }
    impl Three { fn second() { cuInit(0); } }
}

impl Partly {
    #[gpu_checked(no_sync)]
    fn first() { cuInit(0); }
    @
    fn second() { cuInit(0); }
}

@
static LAZY: LazyLock<()> = LazyLock::new(|| { cuInit(0); });

trait Four {
    @
    fn provided() { cuInit(0); }
}
",
    );
}

#[test]
fn it_puts_no_attribute_where_that_would_not_compile_or_would_change_a_line() {
    assert_fixed_to(
        "
mod outer {
    mod file;
    @
    fn first() { cuInit(0); }
    @
    fn second() { cuInit(0); }
}

mod exporting {
    #[cfg_attr(all(), macro_export)]
    macro_rules! shared { () => {} }
    @
    fn first() { cuInit(0); }
    @
    fn second() { cuInit(0); }
}

@
impl Table {
    const fn hook() -> fn() { || { cuInit(0); } }
}

@
impl Drop for OneLine { fn drop(&mut self) { cuMemFree_v2(self.0); } }

@
#[inline] fn behind_an_attribute() { cuInit(0); }
",
    );
}

#[test]
fn line_endings_a_byte_order_mark_and_a_shebang_stay() {
    assert_fixed_to(
        "// é\r\n@\r\nfn f() {\r\n    cuInit(0);\r\n}\r\n// mixed\n@\nfn g() { cuInit(0); }\n\r\n@\r\nfn h() { cuInit(0); }",
    );
    assert_fixed_to("#!/usr/bin/env cargo\n@\nfn f() { cuInit(0); }");
    let project = Project::of(&format!("\u{feff}{ONE_CALL}"));
    project.run(FIX);
    assert_eq!(project.read("src/lib.rs"), format!("\u{feff}{ATTRIBUTE}\n{ONE_CALL}"));
}

#[test]
fn a_feature_and_a_renamed_dependency_go_into_the_attribute() {
    let project = Project::new("gpu-checks = { package = \"gpucheck\", path = \"stubs/gpucheck\", optional = true }");
    let output = project.write("src/lib.rs", ONE_CALL).run(&format!("{FIX} --feature checks"));
    let attribute = "#[cfg_attr(feature = \"checks\", gpu_checks::gpu_checked(crate = ::gpu_checks))]";
    assert_eq!(project.read("src/lib.rs"), format!("{attribute}\n{ONE_CALL}"));
    assert_has(&output.stdout, &["checks = [\"dep:gpu-checks\"]"]);
    assert_has(&project.write("src/lib.rs", ONE_CALL).run(FIX).stdout, &["gpucheck is optional in app"]);
}

#[test]
fn it_says_how_to_add_the_dependency_only_if_that_is_missing() {
    let advice = |files: &[&str], arguments: &str| {
        let project = Project::new(CUDARC);
        files.iter().for_each(|file| _ = project.write(file, "fn f() { cublasCreate_v2(handle); cudaFree(p); }"));
        let stdout = project.run(&format!("{FIX} {arguments}")).stdout;
        stdout
            .lines()
            .filter_map(|line| line.strip_prefix("  cargo add gpucheck --package app ")?.split(" --path").next())
            .collect::<Vec<_>>()
            .join("; ")
    };
    assert_eq!(advice(&["src/lib.rs", "tests/t.rs"], ""), "--features cublas");
    assert_eq!(advice(&["src/lib.rs"], "--feature checks"), "--optional --features cublas");
    assert_eq!(advice(&["tests/t.rs", "build.rs"], ""), "--dev --features cublas; --build --features cublas");
    assert!(!Project::of(ONE_CALL).run(FIX).stdout.contains("needs"));
    assert_has(
        &Project::of("fn f() { cublasCreate_v2(handle); }").run(FIX).stdout,
        &["--package app --features cublas\n"],
    );
}

#[test]
fn it_says_what_else_the_manifest_needs() {
    let advice = |manifest: &str, arguments: &str| {
        Project::new(manifest).write("src/lib.rs", "fn f() { cudaFree(p); }").run(&format!("{FIX} {arguments}")).stdout
    };
    let optional = "gpucheck = { path = \"stubs/gpucheck\", optional = true }\n[features]\nchecks = [\"dep:gpucheck\"]";
    assert_has(&advice(&format!("{optional}\ncuda = []"), "--feature cuda"), &["cuda = [\"dep:gpucheck\"]"]);
    assert_has(&advice("[features]\ncuda = []", "--feature cuda"), &["cuda = [\"dep:gpucheck\"]"]);
    assert!(!advice(&format!("{optional}\ncuda = [\"checks\"]"), "--feature cuda").contains("[features]"));
    assert!(!advice(CUDARC, "--feature gpucheck").contains("[features]"));
    assert_has(&advice("cudarc = \"0.17\"", ""), &["asks for cudarc ^0.17"]);
    assert_has(&advice("cudarc = { version = \"=0.19.8\", optional = true }", ""), &["cudarc is optional in app"]);
    assert_has(&advice("gpucheck = { version = \"0.1\", default-features = false }", ""), &["--features runtime"]);
}

#[test]
fn it_lists_the_functions_in_which_a_dropped_failure_will_panic() {
    let project = Project::of(
        "use anyhow::Result;
unsafe fn unit() { cuInit(0); }
unsafe fn number() -> u32 { cuInit(0); 1 }
unsafe fn text() -> Result<(), String> { cuInit(0); }
unsafe fn closure() -> Result<()> { let f = || { cuInit(0); }; }
unsafe fn own() -> Result<Box<Error>, Own> { cuInit(0); }
unsafe fn other_library() -> Result<(), DriverError> { cudaSetDevice(0); }
unsafe fn imported() -> Result<String> { cuInit(0); }
unsafe fn boxed() -> Result<(), Box<dyn Error>> { cuInit(0); }
unsafe fn driver() -> Result<(), DriverError> { cuInit(0); }
unsafe fn discards() { let _ = cuInit(0); }
unsafe fn frees() { cuMemFree_v2(p); cudaGetLastError(); }
impl Drop for X { fn drop(&mut self) { unsafe { cuInit(0); } } }
unsafe fn input() -> std::io::Result<()> { cuInit(0); }
unsafe fn shown() -> fmt::Result { cuInit(0); }
unsafe fn own_boxed() -> Result<(), Box<Error>> { cuInit(0); }
unsafe fn pair() -> Result<(), (anyhow::Error, u8)> { cuInit(0); }
unsafe fn shared() -> Result<(), Arc<anyhow::Error>> { cuInit(0); }
type Fallible<T> = Result<T, Any>; type Any = Box<dyn Error>; type OwnResult = Result<(), Own>;
unsafe fn aliased() -> Fallible<()> { cuInit(0); }
unsafe fn own_aliased() -> crate::OwnResult { cuInit(0); }
",
    );
    let stdout = project.run(FIX).stdout;
    let listed: Vec<_> = stdout.lines().filter_map(|line| line.strip_prefix("  src/lib.rs:")).collect();
    let doubt = ", unless its error has `From` for gpucheck's or cudarc's";
    assert_eq!(
        listed,
        [
            "3: unit",
            "5: number",
            "7: text",
            "9: closure",
            &format!("11: own{doubt}"),
            &format!("13: other_library{doubt}"),
            "27: input",
            "29: shown",
            &format!("31: own_boxed{doubt}"),
            "33: pair",
            "35: shared",
            &format!("40: own_aliased{doubt}"),
        ]
    );
}

#[test]
fn what_no_line_can_cover_is_shown_and_left() {
    let source = "fn f() { timed!(cuInit(0)); }\nfn a() {} fn b() { cuInit(0); }\n";
    let project = Project::of(source);
    let output = project.run(FIX);
    assert_eq!((output.status, &*project.read("src/lib.rs")), (0, source));
    assert_has(&output.stdout, &["inside `timed!`", "add it by hand", "left to do by hand: 2 GPU calls"]);
}

#[test]
fn it_refuses_a_tree_whose_edits_could_not_be_undone() {
    let project = Project::of(ONE_CALL);
    let git = |arguments: &str| {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
        succeed(Command::new("git").args(identity).args(arguments.split(' ')).current_dir(project.path()))
    };
    let assert_refused = |cure: &str| {
        let output = project.run("fix");
        assert_eq!((output.status, &*project.read("src/lib.rs")), (2, ONE_CALL));
        assert_has(&output.stderr, &[cure]);
    };
    assert_refused("--allow-no-vcs");
    ["init", "add .", "commit -m first"].map(git).into_iter().for_each(drop);
    project.write("notes.txt", "");
    assert_refused("?? notes.txt");
    git("add .");
    assert_refused("--allow-dirty");
    assert_eq!(project.run("fix --allow-dirty").status, 0);

    git("reset --hard");
    project.write(".gitignore", "lib.rs");
    ["rm --cached src/lib.rs", "add .", "commit -m ignored"].map(git).into_iter().for_each(drop);
    assert_refused("git does not track src/lib.rs");

    git("reset --hard HEAD~");
    // That leaves a new lock file.
    project.run("audit");
    assert_eq!((project.run("fix").status, &*git("diff --numstat")), (0, "1\t0\tsrc/lib.rs\n"));
}

#[test]
fn a_file_that_does_not_parse_or_is_read_only_is_left_alone_and_the_others_are_fixed() {
    let (project, broken) = (Project::of("mod broken; mod good; mod locked;"), "fn f() { cuInit(0); }\nfn g( {\n");
    project.write("src/broken.rs", broken).write("src/good.rs", ONE_CALL).write("src/locked.rs", ONE_CALL);
    std::fs::set_permissions(project.path().join("src/locked.rs"), Permissions::from_mode(0o444)).unwrap();
    let output = project.run(FIX);
    assert_eq!(
        (output.status, &*project.read("src/broken.rs"), &*project.read("src/locked.rs")),
        (2, broken, ONE_CALL)
    );
    assert_has(&output.stdout, &["--> src/broken.rs:2:", "src/good.rs: 1 attribute"]);
    assert_has(&output.stderr, &["src/locked.rs is left as it was: it is read-only"]);
    assert_eq!(std::fs::read_dir(project.path().join("src")).unwrap().count(), 4);
}

#[test]
fn a_link_stays_a_link_and_a_file_keeps_its_mode() {
    let project = Project::of("mod linked;");
    let (link, file) =
        (project.path().join("src/linked.rs"), project.write("real.rs", ONE_CALL).path().join("real.rs"));
    std::os::unix::fs::symlink(&file, &link).unwrap();
    std::fs::set_permissions(&file, Permissions::from_mode(0o754)).unwrap();
    project.run(FIX);
    assert!(link.is_symlink() && project.read("real.rs").starts_with(ATTRIBUTE));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o754);
}

#[test]
fn a_file_stays_the_same_file_and_so_keeps_its_owner_its_attributes_and_its_links() {
    let project = Project::of("mod first; mod second;");
    let [first, second] = ["src/first.rs", "src/second.rs"].map(|name| project.path().join(name));
    project.write("src/first.rs", ONE_CALL);
    std::fs::hard_link(&first, &second).unwrap();
    let inode = first.metadata().unwrap().ino();
    assert_eq!(project.run(FIX).status, 0);
    assert_eq!([&first, &second].map(|file| file.metadata().unwrap().ino()), [inode; 2]);
    assert_eq!(project.read("src/second.rs"), format!("{ATTRIBUTE}\n{ONE_CALL}"));
}

#[test]
fn an_interrupt_leaves_each_file_whole_and_no_other() {
    const FILES: usize = 300;
    let project = Project::of(&(0..FILES).map(|number| format!("mod m{number:03};")).collect::<String>());
    (0..FILES).for_each(|number| _ = project.write(&format!("src/m{number:03}.rs"), ONE_CALL));
    let mut fix =
        gpucheck(project.path()).args(FIX.split(' ')).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while project.read("src/m000.rs") == ONE_CALL {
        std::thread::yield_now();
    }
    succeed(Command::new("kill").args(["-INT", &fix.id().to_string()]));
    fix.wait().unwrap();
    assert_eq!(std::fs::read_dir(project.path().join("src")).unwrap().count(), FILES + 1);
    for number in 0..FILES {
        assert_eq!(
            project.read(&format!("src/m{number:03}.rs")).trim_start_matches(&format!("{ATTRIBUTE}\n")),
            ONE_CALL
        );
    }
}

#[test]
fn it_keeps_the_errors_of_a_package_that_depends_on_their_type() {
    for (other, keeps) in [
        ("use cudarc::driver::DriverError as Gpu; fn retry(error: Error) { error.downcast_ref::<Gpu>(); }", true),
        (
            "fn retry(error: Error) { if let Some(cudarc::cublas::result::CublasError(_)) = error.downcast_ref() {} }",
            true,
        ),
        ("fn retry(error: Error) { error.is::<DriverError>(); }", true),
        ("impl From<DriverError> for Own {} impl From<gpucheck::Error> for Own {}", true),
        ("use gpucheck::Error as Report; enum Own { A(#[from] DriverError), B { #[from] source: Report } }", true),
        (
            "impl From<DriverError> for Own {} impl From<std::io::Error> for Own {} impl From<gpucheck::Error> for Other {}",
            false,
        ),
        ("fn retry(error: Error) { error.downcast_ref::<std::io::Error>(); }", false),
    ] {
        let project = Project::of(&format!("{ONE_CALL}mod other;"));
        let output = project.write("src/other.rs", other).run(FIX);
        assert_eq!(project.read("src/lib.rs").starts_with("#[gpucheck::gpu_checked(keep_errors)]"), keeps, "{other}");
        assert_eq!(output.stdout.contains("`keep_errors`, since"), keeps);
    }
}

#[test]
fn a_file_that_the_build_script_shares_needs_the_dependency_there_too() {
    let project = Project::of("mod shared;");
    project.write("src/shared/mod.rs", "mod inner;").write("src/shared/inner.rs", ONE_CALL);
    let output = project.write("build.rs", "#[path = \"src/shared/mod.rs\"] mod shared; fn main() {}").run(FIX);
    assert_has(
        &output.stdout,
        &["app's build script needs the dependency:\n  cargo add gpucheck --package app --build"],
    );
}

#[test]
fn a_doubtful_call_is_not_said_to_panic() {
    let output = Project::of("use cudarc::driver::*;\nunsafe fn f() { make().set_stream(stream); }").run(FIX);
    assert!(output.status == 0 && !output.stdout.contains("panic"), "{}", output.stdout);
}

#[test]
fn the_advice_has_the_manifests_path_and_minds_cudarcs_target() {
    let project = Project::new(&format!("[target.'cfg(unix)'.dependencies]\n{CUDARC}"));
    project.write("src/lib.rs", "fn f() { cuInit(0); }");
    let advice = project.run("fix --allow-no-vcs --manifest-path src/../Cargo.toml").stdout;
    assert_has(&advice, &[" --manifest-path 'src/../Cargo.toml'\n", "cudarc is only for `cfg(unix)` in app"]);
}

#[test]
fn a_cudarc_that_is_just_too_old_is_named_with_the_least_step() {
    assert_has(include_str!("../../../gpucheck/Cargo.toml"), &["cudarc = { version = \"0.19.5\""]);
    let project = Project::new("cudarc = \"=0.19.4\"");
    project.write("Cargo.lock", "version = 4\r\n[[package]]\r\nname = \"cudarc\"\r\nversion = \"0.19.4\"\r\n");
    let advice = project.write("src/lib.rs", "fn f() { cuInit(0); }").run("fix --allow-no-vcs").stdout;
    assert_has(&advice, &["cargo update cudarc@0.19.4 --precise 0.19.5", "Move it to 0.19.5"]);
}
