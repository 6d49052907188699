//! Which calls are nominated, what each does, and what becomes of its value.

use gpucheck_syntax::walk::{FoundCall, calls_in};

fn found_in(item: &str, options: &str) -> Vec<FoundCall> {
    calls_in(&syn::parse_str(item).unwrap(), &syn::parse_str(options).unwrap())
}

/// Each call as `Callee Role ImpliedTarget [operands]`.
fn described(body: &str, options: &str) -> String {
    let describe = |found: &FoundCall| {
        let info = &found.info;
        format!("{:?} {:?} {:?} {:?}", info.callee, info.role, info.implied_target, info.operands)
    };
    found_in(&format!("fn f() {{ {body} }}"), options).iter().map(describe).collect::<Vec<_>>().join("; ")
}

#[track_caller]
fn assert_described(cases: &[(&str, &str)]) {
    for (call, expected) in cases {
        assert_eq!(described(&format!("unsafe {{ {call}; }}"), ""), *expected, "{call}");
    }
}

#[test]
fn a_c_function_is_known_by_its_exact_name_and_arity() {
    assert_described(&[
        (
            "cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, s, a, b)",
            "CFunction Launch Unknown [(0, Kernel), (1, Grid), (2, Grid), (3, Grid), (4, Block), (5, Block), (6, Block), (7, SharedBytes), (8, Stream)]",
        ),
        ("cudaMemset(p, 0, n)", "CFunction Enqueue NullStream [(0, Destination), (2, Bytes)]"),
        ("cuMemsetD32(p, 0, n)", "CFunction Enqueue NullStream [(0, Destination), (2, Words)]"),
        ("cuMemAlloc(&mut p, n)", "CFunction Allocate Unknown [(0, NewPointer), (1, Bytes)]"),
        ("cuMemcpyDtoH_v2(h, d, n)", "CFunction CopyToHost NullStream [(0, Destination), (1, Source), (2, Bytes)]"),
        ("cudaEventElapsedTime(&mut t, a, b)", "CFunction Wait Unknown [(2, Event)]"),
        ("api.cuCtxSynchronize()", "CFunction Wait CurrentContext []"),
        ("cuGraphAddMemFreeNode(a, b, c, d, e)", "CFunction Plain Unknown []"),
        ("cudaStreamSynchronize_ptsz(s)", "CFunction Wait Unknown []"),
        ("cuStreamSynchronize(s, extra)", "CName Plain Unknown []"),
        ("cuStreamSynchronizeAll(s)", "CName Plain Unknown []"),
        ("cudaMemcpyMineAsync(a, s)", "CName Plain Unknown []"),
        ("hipblasDestroy(h)", "CFunction Release Unknown []"),
        ("hipfftExecC2C(plan, a, b, 1)", "CFunction Enqueue Unknown []"),
        ("hiprandGenerateUniform(generator, p, n)", "CFunction Enqueue Unknown []"),
        ("hipfftExecC2C(plan)", "CName Plain Unknown []"),
        ("hiprtcDestroyProgram(p)", "CName Release Unknown []"),
        ("cudaGetErrorString(e)", ""),
        ("hipsparseGetMatIndexBase(description)", ""),
        ("nvtxRangePop()", ""),
    ]);
}

#[test]
fn a_safe_function_with_a_c_name_shows_no_handle_and_proves_nothing() {
    for call in ["cuLaunchKernelEx(c, f, a, b);", "cuCtxSynchronize();"] {
        assert_eq!(described(call, ""), "CName Plain Unknown []");
    }
}

#[test]
fn an_operand_behind_cfg_is_not_trusted() {
    assert_described(&[("cuStreamWriteValue32_v2(#[cfg(a)] s, #[cfg(b)] t, p, 1)", "CFunction Enqueue Unknown []")]);
}

#[test]
fn cudarcs_functions_need_their_module_to_prove_anything() {
    assert_described(&[
        ("result::ctx::synchronize()", "CudarcFunction Wait CurrentContext []"),
        ("synchronize()", "CudarcFunction Wait Unknown []"),
        ("event::synchronize(e)", "CudarcFunction Wait Unknown [(0, Event)]"),
        ("synchronize(x)", "CudarcFunction Wait Unknown []"),
        ("CudaStream::alloc_zeros(&s, n)", "CudarcFunction AllocateFilled Unknown [(0, Stream), (1, Elements)]"),
        ("CudaStream::synchronize(&s)", "CudarcFunction Wait Unknown [(0, Stream)]"),
        ("s.memcpy_dtoh(&d, &mut h)", "CudarcMethod CopyToHost Unknown [(1, Destination)]"),
    ]);
}

#[test]
fn the_users_own_functions_go_by_whole_words() {
    assert_described(&[
        ("free_buffer(p)", "Unlisted Release Unknown []"),
        ("freestream(p)", "Unlisted Plain Unknown []"),
        ("launch_freestream(3, s, |x| x)", "Unlisted Launch Unknown [(1, Stream)]"),
        ("launch_all(v, v.len())", "Unlisted Launch Unknown [(1, Stream)]"),
        ("relaunch(s)", "Unlisted Plain Unknown []"),
    ]);
    assert_eq!(described("free_and_launch(p);", "launchers(free_*)"), "Launcher Launch Unknown []");
    assert_eq!(described("ffi::cudaFree(p);", "launchers(ffi::*)"), "CFunction Release Unknown []");
    assert_eq!(described("free_buffer(p); launch_it();", ""), "");
}

#[test]
fn each_use_of_a_value_is_told_apart() {
    let body = "unsafe fn f() -> Result<()> {
        cuInit(0);
        if a { cuInit(1) } else { cuInit(2) };
        let _ = cuInit(3);
        cuInit(4).result().ok();
        cuInit(5).result()?;
        cuInit(6).result().map_err(mine)?;
        assert_eq!(cuInit(7), OK);
        let run = || { cuInit(8); };
        cuInit(9).result()
    }";
    let uses: Vec<_> =
        found_in(body, "").iter().map(|found| format!("{:?} {}", found.result_use, found.may_return)).collect();
    let expected = "Dropped true, Dropped true, Dropped true, Discarded false, Discarded false, Tried false, \
                    Escalated false, Handled false, Dropped false, Handled false";
    assert_eq!(uses.join(", "), expected);
}

#[test]
fn inner_calls_come_first_and_keep_their_text() {
    let found = found_in("fn f() { s.memcpy_dtod(&s.alloc_zeros(4)?, d)?; }", "");
    let texts: Vec<_> = found.iter().map(|found| &*found.text).collect();
    assert_eq!(texts, ["s.alloc_zeros(4)", "s.memcpy_dtod(&s.alloc_zeros(4)?, d)"]);
}

#[test]
fn an_inner_attribute_adds_its_options() {
    let module = "mod m { #[cfg_attr(x, gpu_checked(launchers(go)))] fn f() { go(); } fn g() { go(); } }";
    assert_eq!(found_in(module, "no_sync").len(), 1);
}
