//! Calls where the attribute cannot see.

use crate::project::{Project, assert_has};

#[test]
fn calls_in_other_macros_are_found_also_under_the_attribute() {
    Project::of(
        "
use cudarc::driver::*;
#[gpu_checked]
fn f(stream: &CudaStream) {
    println!(\"{:?}\", stream.synchronize());
    dbg!(stream.synchronize()); // !
    select! { _ = done => unsafe { sys::cuMemFree_v2(p); } } // !
    timed!(stream.alloc_zeros::<Pair<u8, u8>>(size::<A, B>())?); // !
    timed!(if !(cuInit(0) == OK) {}); // !
    timed!(gpu_try!(unsafe { cuInit(0) }.result(), \"layer {}\", name(1)));
    timed!(gpu_try!(stream.memcpy_dtod(&stream.alloc_zeros(4)?, d))); // !
    timed!(unchecked!(cuInit(0)));
    unsafe { gpu_kernel!(f<<<1, 1>>>(x)) }?;
    unsafe { gpu_kernel!(f<<<1, 1, 0, context.new_stream()?>>>(x)) }?; // !
    quote!(cuInit(0));
    timed!(path.join(\"x\"), values.get(0));
}
thread_local!(static CONTEXT: Context = CudaContext::new(0).unwrap()); // !
impl A { methods! { fn a() { cuInit(0); } } } // !
declare! { fn cuInit(flags: u32) -> CUresult; }
cfg_if! { if #[cfg(unix)] {
    #[gpu_checked]
    fn seen() { cuInit(0); assert!(cuInit(0) == OK); }
    fn unseen() { cuInit(0); } // !
    #[gpu_checked]
    fn partly() { dbg!(cuInit(0)); } // !
} }
",
    )
    .assert_finds_the_marked("src/lib.rs");
}

#[test]
fn calls_in_definitions_are_found() {
    Project::of(
        "
use cudarc::driver::*;
macro_rules! launch {
    ($stream:expr, $($argument:expr),*) => {{
        unsafe { cuMemFree_v2($pointer) }; // !
        unsafe { $builder.launch($config) }?; // !
        gpu_try!($stream.synchronize());
        $synchronize();
    }};
    (cuInit($pattern:expr)) => {};
}
macro_rules! define {
    ($name:ident) => {
        #[cfg_attr(feature = \"checks\", gpucheck::gpu_checked)]
        fn $name() { cuInit(0); }
    };
}
#[gpu_checked]
fn f() {
    macro_rules! local { () => { cuInit(0) }; } // !
}
",
    )
    .assert_finds_the_marked("src/lib.rs");
}

#[test]
fn a_projects_own_macro_checks_only_if_it_hands_the_call_to_gpuchecks() {
    Project::of(
        "
macro_rules! safe_call { ($call:expr) => { gpucheck::gpu_expect!(unsafe { $call }) }; }
macro_rules! twice_removed { ($($call:tt)*) => { $crate::safe_call!($($call)*) }; }
macro_rules! gpu_try { ($call:expr) => { gpucheck::gpu_try!($call) }; }
macro_rules! gpu_check { ($call:expr) => { assert_eq!($call, OK) }; }
macro_rules! endless { ($call:expr) => { endless!($call) }; }
macro_rules! labelled { ($label:expr, $call:expr) => { gpucheck::gpu_try!($call, \"{}\", $label) }; }
macro_rules! second { ($first:expr, $call:expr) => { $first; gpucheck::gpu_try!($call) }; }
macro_rules! optional {
    ($call:expr) => { optional!(\"\", $call) };
    ($label:expr, $call:expr $(,)?) => { labelled!($label, $call) };
}
macro_rules! sometimes { ($call:expr) => { safe_call!($call) }; ($call:tt) => { $call }; }
macro_rules! growing { ($($all:tt)*) => { growing!(more, $($all)*) }; }
macro_rules! unchecked { ($call:expr) => { $call }; }
fn f() {
    labelled!(\"start\", cuInit(0));
    labelled!(cuInit(0), cuInit(0)); // !
    second!(cuInit(0), other()); // !
    optional!(cuInit(0));
    optional!(\"start\", unsafe { cuInit(0) });
    twice_removed!(cuInit(0), cuInit(0)); // !!
    sometimes!(cuInit(0)); // !
    growing!(cuInit(0)); // !
    unchecked!(cuInit(0)); // !
    gpucheck::unchecked!(cuInit(0));
    safe_call!(cuInit(0));
    twice_removed!(cuInit(0));
    gpu_try!(cuInit(0));
    gpu_check!(cuInit(0)); // !
    endless!(cuInit(0)); // !
}
",
    )
    .assert_finds_the_marked("src/lib.rs");
}

#[test]
fn each_has_its_cure() {
    let output =
        Project::of("macro_rules! start { () => { let _ = cuInit(0); } }\nfn f() { timed!(cuInit(0)); }").run("audit");
    assert_has(
        &output.stdout,
        &[
            "the status of `cuInit` is dropped, in the definition of `start!`",
            "or annotate a function that the macro defines",
            "`cuInit` is not checked by gpucheck, inside `timed!`",
            "cannot see into `timed!`: wrap the call in `gpu_try!`",
        ],
    );
}
