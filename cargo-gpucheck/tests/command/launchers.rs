//! Externs that take a stream.

use crate::project::{Project, all_checked, assert_has, manifest};

const FIX: &str = "fix --allow-no-vcs";
const FFI: &str = "
use cudarc::driver::sys::CUstream;
extern \"C\" {
    pub fn blur_f32(p: *mut f32, stream: CUstream);
    pub fn blur_f64(p: *mut f64, queue: CUstream) -> i32;
    pub fn sharpen(p: *mut f32, raw_stream: *mut c_void);
    pub fn count(p: *mut f32, stream: CUstream) -> u32;
    pub fn count_cells(p: *mut f32, stream: CUstream) -> i32;
    pub fn with_own_status(stream: CUstream) -> OwnStatus;
    pub fn fflush(stream: *mut c_void) -> i32;
    pub fn size_needed(n: usize) -> i32;
    pub fn fclose(stream: *mut FILE) -> i32;
}";

fn with_ffi(source: &str) -> Project {
    let project = Project::of(&format!("mod ffi;\n{source}"));
    project.write("src/ffi.rs", FFI);
    project
}

#[test]
fn each_call_is_a_finding_until_launchers_covers_it() {
    with_ffi(
        "
use ffi::{sharpen as crisp, *};
unsafe fn plain(given: unsafe extern \"C\" fn(*mut f32, CUstream)) {
    ffi::blur_f32(p, s); // !
    assert_eq!(blur_f64(p, s), 0); // !
    crisp(p, s); // !
    let chosen = match kind { A => ffi::blur_f32, B => sharpen };
    chosen(p, s); // !
    let late = match kind { A => panic!(), B => sharpen };
    late(p, s); // !
    let typed: Launcher = if wide { sharpen } else { ffi::blur_f32 };
    typed(p, s); // !
    let (first, second): (Launcher, fn()) = (sharpen, other);
    first(p, s); // !
    second();
    given(p, s); // !
    timed!(ffi::sharpen(p, s)); // !
    gpu_launch!(ffi::sharpen(p, s));
    size_needed(1);
    fclose(file);
    fflush(file);
}
unsafe fn namesakes(chosen: fn()) { chosen(); Image::sharpen(p, s); }
#[gpu_checked]
unsafe fn without_the_option() { ffi::blur_f32(p, s); } // !
#[gpu_checked(launchers(ffi::blur_*))]
mod with_the_option {
    unsafe fn inherits() { ffi::blur_f32(p, s); }
    unsafe fn other() { ffi::sharpen(p, s); } // !
    #[gpu_checked(launchers(ffi::sharpen))]
    unsafe fn replaces() { ffi::blur_f32(p, s); } // !
}
",
    )
    .assert_finds_the_marked("src/lib.rs");
}

#[test]
fn fix_writes_the_shortest_patterns_that_take_in_nothing_else() {
    let fixed = |body: &str| {
        let project = with_ffi(&format!("unsafe fn f() {{ {body} }}"));
        project.run(FIX);
        assert_eq!(project.run("audit").status, 0);
        project.read("src/lib.rs").lines().nth(1).unwrap().replace("#[gpucheck::gpu_checked(launchers", "")
    };
    assert_eq!(fixed("ffi::sharpen(p, s);"), "(ffi::sharpen))]");
    assert_eq!(fixed("ffi::sharpen(p, s); ffi::blur_f32(p, s);"), "(ffi::*))]");
    let all = "ffi::sharpen(p, s); ffi::blur_f32(p, s); ffi::blur_f64(p, s);";
    assert_eq!(fixed(&format!("{all} ffi::size_needed(1);")), "(ffi::blur_*, ffi::sharpen))]");
    assert_eq!(fixed(&all.replace("ffi::", "")), "(blur_*, sharpen))]");
}

#[test]
fn fix_adds_the_option_to_an_attribute_that_is_there() {
    let function = "unsafe fn é() { ffi::sharpen(p, s); }";
    for (before, after) in [
        ("/* é */ #[gpu_checked] F", "/* é */ #[gpu_checked(launchers(ffi::sharpen))] F"),
        (
            "#[cfg_attr(unix, gpu_checked(no_sync))] F",
            "#[cfg_attr(unix, gpu_checked(launchers(ffi::sharpen), no_sync))] F",
        ),
        ("#[gpu_checked(launchers(a))] F", "#[gpu_checked(launchers(ffi::sharpen, a))] F"),
        (
            "#[gpu_checked(launchers(a))] mod m { #[gpu_checked] F }",
            "#[gpu_checked(launchers(a))] mod m { #[gpu_checked(launchers(a, ffi::sharpen))] F }",
        ),
    ] {
        let project = with_ffi(&before.replace('F', function));
        project.run(FIX);
        assert_eq!(project.read("src/lib.rs"), format!("mod ffi;\n{}", after.replace('F', function)));
        assert_eq!(project.run("audit").stdout, all_checked(1));
    }
}

#[test]
fn a_launcher_that_may_give_a_count_is_left_to_the_user() {
    let project = with_ffi("unsafe fn f() -> u32 { ffi::count(p, s) }");
    assert_has(&project.run(FIX).stdout, &["If it is a count", "left to do by hand: 1 GPU call"]);
    project.run(&format!("{FIX} --launchers ffi::count"));
    assert_has(&project.read("src/lib.rs"), &["launchers(ffi::count)"]);

    let signed = with_ffi("unsafe fn f() -> i32 { ffi::count_cells(p, s) + ffi::blur_f64(p, s) }");
    assert_has(&signed.run(FIX).stdout, &["`count_cells` takes a stream", "left to do by hand: 1 GPU call"]);
}

#[test]
fn a_pattern_never_takes_in_another_function_of_its_name() {
    let project = with_ffi(
        "impl Image {
    unsafe fn blur(&self) { let run = ffi::blur_f32; run(p, s); }
    unsafe fn sharpen(&self) { ffi::sharpen(p, s); }
    fn each(&self, run: impl Fn() -> i32) { run(); }
    unsafe fn both(&self, run: impl Fn() -> i32) { run(); let run = ffi::blur_f32; run(p, s); }
}",
    );
    assert_has(&project.run(FIX).stdout, &["would take in another `run` too", "left to do by hand: 1 GPU call"]);
    let fixed = project.read("src/lib.rs");
    assert_has(&fixed, &["(launchers(run))]\n    unsafe fn blur", "(launchers(ffi::sharpen))]\n    unsafe fn sharpen"]);
    assert_eq!(fixed.matches("gpu_checked").count(), 2);
}

#[test]
fn a_launcher_with_a_status_that_is_not_read_is_undecided() {
    let with_option = |option: &str| {
        let attribute = format!("#[gpu_checked(launchers(ffi::*), {option})]");
        with_ffi(&format!("{attribute} unsafe fn f() {{ ffi::with_own_status(s); }}")).verdicts("")
    };
    assert_eq!(with_option(""), ["undecided"]);
    assert_eq!(with_option("statuses(ffi::OwnStatus)"), ["checked"]);
}

#[test]
fn a_parameter_named_stream_counts_only_beside_some_word_for_a_gpu() {
    let found = |module: &str| {
        let declaration = "extern \"C\" { pub fn advance(stream: *mut c_void) -> i32; }";
        let source = format!("mod {module} {{ {declaration} }} unsafe fn f() {{ {module}::advance(s); }}");
        Project::new("").write("src/lib.rs", source).found("call", "")
    };
    assert_eq!(found("zlib"), [""; 0]);
    assert_eq!(found("gpu_solver"), ["advance"]);
}

#[test]
fn the_flag_names_launchers_that_take_no_stream() {
    let project = Project::of("unsafe fn f() { kernels::step(1); other(); }\n");
    assert_eq!(project.run("audit").stdout, all_checked(0));
    assert_eq!(project.found("call", "--launchers kernels::*"), ["step"]);
    project.run(&format!("{FIX} --launchers kernels::*,unused_*"));
    assert_has(&project.read("src/lib.rs"), &["gpu_checked(launchers(kernels::*))]"]);
    assert_eq!(project.run("audit").stdout, all_checked(1));
    assert_has(&project.run("audit --launchers a.b").stderr, &["as in `ffi::*`"]);
}

#[test]
fn the_externs_of_a_sibling_count_also_if_that_is_not_selected() {
    let project = Project::new("kernels = { path = \"kernels\" }");
    project.write("kernels/Cargo.toml", manifest("kernels", "0.1.0", "")).write("kernels/src/lib.rs", FFI);
    project.write("src/lib.rs", "unsafe fn f() { kernels::sharpen(p, s); kernels::size_needed(1); }");
    assert_eq!(project.found("call", "-p app"), ["sharpen"]);
}

#[test]
fn only_a_path_that_leads_to_the_extern_is_a_launchers() {
    let project = with_ffi(
        "
mod ops { pub unsafe fn sharpen() { crate::ffi::sharpen(p, s); } } // !
use ffi as raw;
unsafe fn f() {
    ops::sharpen();
    raw::sharpen(p, s); // !
    std::iter::count(p, s);
    let run = if wide { Err(e)? } else { ffi::blur_f32 };
    run(p, s); // !
    gpu_launch!({ cells = ffi::count(p, s); });
}
unsafe fn g() {
    let run = cudarc::driver::sys::cuInit;
    run(0); // !
}
",
    );
    project.assert_finds_the_marked("src/lib.rs");
    assert_eq!(project.audit("").1["total"], 5);
}

#[test]
fn what_a_launcher_gives_counts_under_any_of_its_names() {
    let project = with_ffi(
        "use ffi::{count as tally, with_own_status as renamed};
unsafe fn warm_up() { ffi::count(p, s); }
unsafe fn cells() -> u32 { tally(p, s) }
unsafe fn f(given: unsafe extern \"C\" fn(CUstream) -> OwnStatus) { renamed(s); given(s); }",
    );
    project.run(FIX);
    assert_eq!(project.verdicts(""), ["unchecked-call", "unchecked-call", "undecided", "undecided"]);
}

#[test]
fn a_launcher_whose_status_is_kept_does_not_panic() {
    let warns =
        |body: &str| with_ffi(&format!("unsafe fn f() {{ {body} }}")).run(FIX).stdout.contains("will now panic");
    assert!(warns("ffi::blur_f64(p, s);") && !warns("let status = ffi::blur_f64(p, s); log(status);"));
}

#[test]
fn an_integer_behind_a_stream_that_may_be_no_gpus_is_left_to_the_user() {
    let project = Project::of(
        "extern \"C\" { fn deflate(stream: *mut c_void) -> c_int; fn launch_blur(stream: *mut c_void) -> c_int; }
use cudarc::driver::sys;
unsafe fn pack() { deflate(s); }
unsafe fn blur() { launch_blur(s); }",
    );
    assert_has(&project.run(FIX).stdout, &["fix --launchers deflate`", "left to do by hand: 1 GPU call"]);
    assert_eq!(project.verdicts(""), ["unchecked-call", "checked"]);
    project.run(&format!("{FIX} --launchers deflate"));
    assert_eq!(project.run("audit").stdout, all_checked(2));
}
