//! What the dependencies keep gpucheck from reading.

use crate::project::{BOTH, Project, all_checked, assert_has, manifest};

#[test]
fn a_second_cudarc_is_named_with_who_asks_for_it() {
    let project = Project::new(&format!("{BOTH}\nkernels = {{ path = \"stubs/kernels\", optional = true }}"));
    project.stub("old", &manifest("cudarc", "0.17.3", ""));
    project.stub("kernels", &manifest("kernels", "1.0.0", "[dependencies]\ncudarc = { path = \"../old\" }"));
    let output = project.run("audit");
    assert_eq!(output.status, 1);
    assert_has(&output.stdout, &["cudarc 0.17.3 is not the cudarc that gpucheck uses", "move kernels to cudarc 0.19"]);
}

#[test]
fn a_cudarc_that_no_feature_turns_on_is_no_finding() {
    let found = |features: &str| {
        let project =
            Project::new(&format!("{BOTH}\nkernels = {{ path = \"stubs/kernels\", features = [{features}] }}"));
        project.stub("old", &manifest("cudarc", "0.17.3", "[features]\nhalf = []"));
        let tables = r#"
            [dependencies]
            old = { package = "cudarc", path = "../old", version = "0.17", optional = true }
            cudarc = { path = "../cudarc", version = "0.19" }
            [features]
            weak = ["old?/half"]
            strong = ["old/half"]"#;
        project.stub("kernels", &manifest("kernels", "1.0.0", tables));
        project.found("kind", "")
    };
    assert_eq!(found(r#""weak""#), [""; 0]);
    assert_eq!(found(r#""strong""#), ["other-cudarc"]);
    assert_eq!(found(r#""weak", "old""#), ["other-cudarc"]);
}

#[test]
fn an_old_cudarc_is_named_before_gpucheck_is_added() {
    let project = Project::new("cudarc = { path = \"stubs/old\" }");
    project.stub("old", &manifest("cudarc", "0.17.3", ""));
    assert_eq!(project.found("kind", ""), ["other-cudarc"]);
    project.stub("old", &manifest("cudarc", "0.19.8", ""));
    assert_eq!(project.run("audit").status, 0);
}

#[test]
fn a_call_is_not_checked_while_its_librarys_feature_is_off() {
    let audit = |features: &str| {
        let project = Project::new(&format!(
            "cudarc = {{ path = \"stubs/cudarc\", features = [\"cublas\"] }}
             gpucheck = {{ path = \"stubs/gpucheck\", features = [{features}] }}"
        ));
        project.write("src/lib.rs", "use cudarc::{cublas::sys::*, driver::sys::*}; #[gpu_checked] unsafe fn f() { cuInit(0); cublasCreate_v2(handle); }");
        project.run("audit").stdout
    };
    assert_has(&audit(""), &["status of `cublasCreate_v2`", "turn on gpucheck's `cublas` feature", "1 of 2 GPU"]);
    assert_eq!(audit("\"cublas\""), all_checked(2));
}

#[test]
fn the_calls_are_audited_even_if_the_dependencies_cannot_be_had() {
    let project = Project::new("there-is-no-such-crate = \"1\"");
    let output = project.write("src/lib.rs", "fn f() { cuInit(0); }").run("audit");
    assert_eq!(output.status, 1);
    assert_has(&output.stderr, &["cudarc's version and features are not looked at", "there-is-no-such-crate"]);
}

#[test]
fn a_call_of_another_cudarc_is_not_counted_as_checked() {
    let source = "#[gpu_checked] fn f(stream: &kernels::cudarc::driver::CudaStream) { stream.synchronize()?; }";
    let figures = |dependencies: &str| {
        let project = Project::new(&format!("gpucheck = {{ path = \"stubs/gpucheck\" }}\n{dependencies}"));
        project.stub("old", &manifest("cudarc", "0.17.3", ""));
        project.stub("older", &manifest("older", "1.0.0", "[dependencies]\ncudarc = { path = \"../old\" }"));
        let of_newer = "[dependencies]\ncudarc = { path = \"../cudarc\" }\nolder = { path = \"../older\" }";
        project.stub("newer", &manifest("newer", "1.0.0", of_newer));
        let (_, summary) = project.write("src/lib.rs", source).audit("");
        ["checked", "unchecked", "undecided"].map(|figure| summary[figure].as_u64().unwrap())
    };
    assert_eq!(figures("cudarc = { path = \"stubs/old\" }"), [0, 1, 0]);
    assert_eq!(figures("kernels = { package = \"older\", path = \"stubs/older\" }"), [0, 0, 1]);
    assert_eq!(figures("kernels = { package = \"newer\", path = \"stubs/newer\" }"), [1, 0, 0]);
}

#[test]
fn a_name_that_several_libraries_have_goes_by_its_path() {
    let project = Project::new(
        "cudarc = { path = \"stubs/cudarc\", features = [\"cublas\"] }\ngpucheck = { path = \"stubs/gpucheck\" }",
    );
    let source = "use cudarc::cublas::result; use cudarc::*;
unsafe fn f(blas: &cudarc::cublas::CudaBlas) {
    result::create_handle()?;
    blas.set_stream(stream)?;
    cudarc::cudnn::result::get_version();
}";
    assert_has(&project.write("src/lib.rs", source).run("fix --allow-no-vcs").stdout, &["--features cublas\n"]);
    assert_eq!(project.verdicts(""), ["feature-off", "feature-off"]);
}

#[test]
fn a_module_with_a_librarys_name_hides_no_call() {
    let project = Project::of("mod user; mod runtime { pub use cudarc::driver::CudaContext; }");
    project.write("src/user.rs", "use crate::runtime::CudaContext; fn f() { let _ = CudaContext::new(99); }");
    assert_eq!(project.found("call", ""), ["new"]);
}
