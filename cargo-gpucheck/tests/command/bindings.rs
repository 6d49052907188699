//! `--prefix` and `--statuses`, and the attribute's options of those names.

use crate::project::{Project, assert_has};

const PORTABLE: &str = "\
unsafe fn allocate() { gpuMalloc(&mut p, 8); gpuCount(); }
macro_rules! release { () => { gpuFree(p) }; }
";

#[test]
fn a_prefix_is_a_librarys_only_once_it_is_given() {
    let project = Project::of(PORTABLE);
    assert!(project.found("call", "").is_empty());
    assert_eq!(project.found("call", "--prefix gpu=hip"), ["gpuMalloc", "gpuFree"]);
    assert_has(&project.found("help", "--prefix gpu=hip")[0], &["(prefix(gpu = hip))]`", "fix --prefix gpu=hip`"]);
}

#[test]
fn fix_writes_the_options_that_a_file_needs() {
    let project = Project::of("mod cuda;\nunsafe fn allocate() { gpuMalloc(&mut p, 8); }\n");
    project.write("src/cuda.rs", "unsafe fn start() { cuInit(0); }\n");
    let output = project.run("fix --allow-no-vcs --feature checks --prefix gpu=hip --statuses sys::hipError_t");
    assert_eq!(output.status, 0);
    let options = "gpucheck::gpu_checked(prefix(gpu = hip), statuses(sys::hipError_t)))]\nunsafe fn allocate";
    assert_has(&project.read("src/lib.rs"), &[options]);
    assert_has(&project.read("src/cuda.rs"), &["gpucheck::gpu_checked)]"]);
    assert_eq!(project.run("audit").stdout, "2 of 2 GPU calls are checked\n");
}

#[test]
fn one_attributes_options_are_missed_on_the_others() {
    let project = Project::of(
        "
extern { fn make_pool() -> sys::gpuError_t; }
#[gpu_checked(prefix(gpu = hip), statuses(sys::gpuError_t))]
mod complete {
    #[gpu_checked(no_sync)]
    unsafe fn inherits() { gpuFree(p); make_pool(); }
}
#[gpu_checked]
unsafe fn has_neither() {
    gpuFree(p); // !
    make_pool(); // !
    cuInit(0);
}
#[gpu_checked(statuses(gpuError_t), prefix(gpu = hip))]
unsafe fn by_another_path() { gpuFree(p); }
#[gpu_checked(prefix(gpu = hip))]
unsafe fn has_no_statuses() { hipFree(p); } // !
",
    );
    project.assert_finds_the_marked("src/lib.rs");
    assert_eq!(project.found("kind", ""), ["option-missing"; 3]);
    assert_eq!(project.found("help", "")[0], "add `prefix(gpu = hip), statuses(sys::gpuError_t)` to the attribute");
}

#[test]
fn hip_under_another_name_is_not_called_checked_without_its_option() {
    let project = Project::of(
        "
use sys::{hipError_t as gpuError_t, hipMalloc as gpuMalloc};
extern { fn select(device: i32) -> gpuError_t; }
#[gpu_checked]
unsafe fn plain() {
    gpuMalloc(&mut p, 8); // !
    select(1); // !
    hipFree(p);
}
",
    );
    project.assert_finds_the_marked("src/lib.rs");
    let advice = ["add `prefix(gpu = hip)` to the attribute", "add `statuses(hipError_t)` to the attribute"];
    assert_eq!(project.found("help", ""), advice);
}

#[test]
fn fix_writes_the_prefix_that_a_status_has_its_name_by() {
    let project = Project::of("unsafe fn pick() { hipSetDevice(9); }\n");
    project.run("fix --allow-no-vcs --prefix gpu=hip --statuses gpu::gpuError_t");
    assert_has(&project.read("src/lib.rs"), &["gpu_checked(prefix(gpu = hip), statuses(gpu::gpuError_t))"]);
    assert_eq!(project.run("audit").stdout, "1 of 1 GPU calls are checked\n");
}

#[test]
fn fix_does_not_copy_another_attributes_options() {
    let source = format!("#[cfg_attr(rocm, gpu_checked(prefix(gpu = hip)))]\nfn other() {{}}\n{PORTABLE}");
    let project = Project::of(&source);
    assert_has(&project.run("fix --allow-no-vcs").stdout, &["fix --prefix gpu=hip", "left to do by hand: 2"]);
    assert_eq!(project.read("src/lib.rs"), source);
}

#[test]
fn cudas_own_names_stay_cudas_outside_the_attribute_that_says_otherwise() {
    let project = Project::of(
        "#[gpu_checked(prefix(cu = hip))] unsafe fn of_hip() { cuInit(0); }
         #[gpu_checked] unsafe fn of_cuda() { cuInit(0); }",
    );
    assert_eq!(project.run("audit").stdout, "2 of 2 GPU calls are checked\n");
}

#[test]
fn a_wrong_value_is_named() {
    for (flag, expected) in [("--prefix gpu", "gpu=hip"), ("--prefix gpu=rocm", "`hip`"), ("--statuses a.b", "path")] {
        let output = Project::of("").run(&format!("audit {flag}"));
        assert_eq!(output.status, 2);
        assert_has(&output.stderr, &[expected]);
    }
}
