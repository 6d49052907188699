//! `--prefix` and `--statuses`, and the attribute's options of those names.

use crate::project::{BOTH, Project, all_checked, assert_has, manifest};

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
    project.write("src/cuda.rs", "unsafe fn start() { cudarc::driver::sys::cuInit(0); }\n");
    let output = project.run("fix --allow-no-vcs --feature checks --prefix gpu=hip --statuses sys::hipError_t");
    assert_eq!(output.status, 0);
    let options = "gpucheck::gpu_checked(prefix(gpu = hip), statuses(sys::hipError_t)))]\nunsafe fn allocate";
    assert_has(&project.read("src/lib.rs"), &[options]);
    assert_has(&project.read("src/cuda.rs"), &["gpucheck::gpu_checked)]"]);
    assert_eq!(project.run("audit").stdout, all_checked(2));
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
    let advice = ["add `prefix(gpu = hip)` to the attribute", "add `statuses(path::to::hipError_t)` to the attribute"];
    assert_eq!(project.found("help", ""), advice);
}

/// With stubs of the registry's bindings. HIP's with an enum are renamed to `rocm`.
fn on_all_bindings(source: &str) -> Project {
    let others = r#"
        rocm = { package = "hip-runtime-sys", path = "stubs/hip-runtime-sys" }
        cubecl-hip-sys = { path = "stubs/cubecl-hip-sys" }
        cust_raw = { path = "stubs/cust_raw" }"#;
    let project = Project::new(&format!("{BOTH}{others}"));
    for name in ["hip-runtime-sys", "cubecl-hip-sys", "cust_raw"] {
        project.stub(name, &manifest(name, "0.1.0", ""));
    }
    project.write("src/lib.rs", source);
    project
}

#[test]
fn a_known_crates_enum_is_asked_for_by_its_path() {
    let project = on_all_bindings(
        "
use rocm::{hipError_t as gpuError_t, hipFree as gpuFree, *};
unsafe fn gpuWait() -> gpuError_t { todo!() }
#[gpu_checked]
unsafe fn plain() {
    let _ = hipSetDevice(9); // !
    gpuWait(); // !
    gpuFree(p); // !
    cust_raw::cuInit(0); // !
}
",
    );
    project.assert_finds_the_marked("src/lib.rs");
    let (of_hip, of_cuda) = ("statuses(rocm::hipError_t)", "statuses(cust_raw::CUresult)");
    let options = [of_hip, of_hip, &format!("prefix(gpu = hip), {of_hip}"), of_cuda];
    assert_eq!(project.found("help", ""), options.map(|options| format!("add `{options}` to the attribute")));
}

#[test]
fn that_enum_may_be_given_by_another_name() {
    let project = on_all_bindings(
        "use rocm::hipError_t as gpuError_t;
         #[gpu_checked(statuses(crate::gpuError_t, cust_raw::cudaError_enum))]
         unsafe fn start() { rocm::hipSetDevice(9); cust_raw::cuInit(0); }",
    );
    assert_eq!(project.run("audit").stdout, all_checked(2));
}

#[test]
fn fix_writes_no_attribute_that_could_not_read_the_enum() {
    let source = "unsafe fn pick() { let _ = rocm::hipSetDevice(9); }\n";
    let project = on_all_bindings(source);
    assert_has(&project.run("fix --allow-no-vcs").stdout, &["fix --statuses rocm::hipError_t`"]);
    assert_eq!(project.read("src/lib.rs"), source);
}

#[test]
fn a_call_with_another_status_needs_no_enum() {
    let project = on_all_bindings(
        "
use cudarc::driver::sys::*;
use cubecl_hip_sys::hipFree;
mod ffi { type hipError_t = c_int; extern { pub fn hipSetDevice(device: i32) -> hipError_t; } }
#[gpu_checked]
unsafe fn plain() {
    cuInit(0);
    hipFree(p);
    cubecl_hip_sys::hipDeviceSynchronize();
    ffi::hipSetDevice(9);
    rocm::hipSetDevice(9); // !
}
",
    );
    project.assert_finds_the_marked("src/lib.rs");
}

#[test]
fn a_glob_that_may_bring_the_enum_needs_the_option() {
    for globs in ["use crate::sys::*; use gpucheck::*;", "use super::*; use cudarc::driver::sys::*;", "use sys::*;"] {
        let source = format!("{globs}\n#[gpu_checked] unsafe fn start() {{ hipInit(0); cuInit(0); }} // !!");
        on_all_bindings(&source).assert_finds_the_marked("src/lib.rs");
    }
}

#[test]
fn a_newtype_needs_no_option() {
    let project = on_all_bindings(
        "#[gpu_checked] unsafe fn under_the_attribute() { Hip(rocm::hipSetDevice(9)); }
         fn in_a_macro() { gpu_try!(unsafe { Hip(rocm::hipSetDevice(9)) }); }
         unsafe fn unchecked() { Hip(rocm::hipSetDevice(9)); } // !",
    );
    project.assert_finds_the_marked("src/lib.rs");
}

#[test]
fn bindings_count_where_the_target_can_use_them() {
    let bindings = "hip-runtime-sys = { path = \"stubs/hip-runtime-sys\" }";
    let project = Project::new(&format!("{BOTH}\n[dev-dependencies]\n{bindings}"));
    project.stub("hip-runtime-sys", &manifest("hip-runtime-sys", "0.1.0", ""));
    let source = "#[gpu_checked] unsafe fn start() { let _ = hipInit(0); }";
    project.write("src/lib.rs", source).write("tests/gpu.rs", source);
    assert_eq!(project.found("file", ""), ["tests/gpu.rs"]);
}

#[test]
fn fix_says_that_an_optional_crates_enum_needs_a_condition() {
    let project = Project::new("cust_raw = { path = \"stubs/cust_raw\", optional = true }");
    project.stub("cust_raw", &manifest("cust_raw", "0.1.0", ""));
    project.write("src/lib.rs", "unsafe fn start() { cust_raw::cuInit(0); }\n");
    let output = project.run("fix --allow-no-vcs --statuses cust_raw::CUresult");
    assert_has(&output.stdout, &["cust_raw is optional", "`cfg_attr`"]);
}

#[test]
fn fix_writes_the_prefix_that_a_status_has_its_name_by() {
    let project = Project::of("unsafe fn pick() { hipSetDevice(9); }\n");
    project.run("fix --allow-no-vcs --prefix gpu=hip --statuses gpu::gpuError_t");
    assert_has(&project.read("src/lib.rs"), &["gpu_checked(prefix(gpu = hip), statuses(gpu::gpuError_t))"]);
    assert_eq!(project.run("audit").stdout, all_checked(1));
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
         #[gpu_checked] unsafe fn of_cuda() { cudarc::driver::sys::cuInit(0); }",
    );
    assert_eq!(project.verdicts(""), ["undecided", "checked"]);
}

#[test]
fn a_wrong_value_is_named() {
    for (flag, expected) in [("--prefix gpu", "gpu=hip"), ("--prefix gpu=rocm", "`hip`"), ("--statuses a.b", "path")] {
        let output = Project::of("").run(&format!("audit {flag}"));
        assert_eq!(output.status, 2);
        assert_has(&output.stderr, &[expected]);
    }
}

#[test]
fn a_status_that_the_attribute_cannot_read_is_never_counted_as_checked() {
    let project = Project::of(
        "type CUresult = u32;
struct Api { init: unsafe extern \"C\" fn(u32) -> CUresult }
unsafe fn hipFree(p: *mut u8) -> Result<(), hipError_t> {}
#[gpu_checked(statuses(hipError_t))]
unsafe fn f(api: &Api) {
    (api.init)(0);
    let _ = hipFree(p);
}",
    );
    assert_eq!(project.verdicts(""), ["unchecked-call", "undecided"]);
    assert_has(&project.run("fix").stdout, &["`init` gives an integer", "no attribute added"]);
}
