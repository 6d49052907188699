//! What a program makes of a failure.

use super::*;
use gpucheck::{gpu_checked, gpu_launch};

#[test]
fn an_error_of_its_own_a_retry_and_a_fallback_are_handled() {
    let body = "CHECKED(4);\naddress out; while (cuMemAllocAsync(&out, 64, 0)) {}\nif (cuMemHostAlloc(&out, 8, 0)) out = (address)malloc(8);";
    let ran = inject(&[], body);
    let rows = [
        "1 handled program.c:3, in main | exits with 3: no memory left",
        "2 handled program.c:4, in main | recovers and succeeds",
        "3 handled program.c:5, in main | recovers and succeeds",
    ];
    assert_eq!(ran.assert_rows(0, &rows), "gpucheck: 3 places: 3 handled\n");
    inject(&["-q"], body).assert_clean();
}

#[test]
fn a_launch_with_the_null_pointer_gets_both_places() {
    let ran = inject(&[], "address out = UNCHECKED(64);\nSTORE(out + 8, 1);\nreturn cuCtxSynchronize();");
    let report = ran.assert_rows(
        1,
        &["1 ignored program.c:3, in main | kernel `store` gets the null pointer at program.c:4, in main"],
    );
    assert_has(&row(report, "failed"), &["`cuMemAlloc_v2` of 64 B", "program.c:3"]);
    assert_has(&row(report, "used"), &["by kernel `store`, in argument 1", "program.c:4"]);
    assert_has(report, &["`inject --only 1`", "1 place: 1 ignored"]);
}

#[test]
fn so_does_one_that_is_still_queued_as_the_program_exits() {
    let ran = inject(&[], "static unsigned flag; HOLD(&flag); address out = UNCHECKED(64);\nSTORE(out, 1); return 0;");
    ran.assert_rows(
        1,
        &["1 ignored program.c:3, in main | kernel `store` gets the null pointer at program.c:4, in main"],
    );
}

#[test]
fn without_a_dump_the_row_says_that_the_fault_may_be_another_kernels() {
    let row = "1 ignored program.c:3, in main | kernel `store` gets the null pointer at program.c:4, in main; \
               a kernel has faulted, and no dump shows which";
    for end in ["return 1", "abort()"] {
        let place = built(&format!("address out = UNCHECKED(64);\nSTORE(out, 1); if (cuCtxSynchronize()) {end};"));
        Ran::of(place.command("inject", &[]).env_remove("GPUCHECK_STAND_IN_DUMP").arg("./program"))
            .assert_rows(1, &[row]);
    }
}

#[test]
fn a_copy_or_a_fill_with_it_is_ignoring_too_though_that_call_is_checked() {
    for (call, function) in [
        ("cuMemcpyHtoD_v2(out, host, 8)", "cuMemcpyHtoD_v2"),
        ("cuMemcpyDtoH_v2(host, out + 32, 8)", "cuMemcpyDtoH_v2"),
        ("cuMemsetD8Async(out, 0, 8, 0)", "cuMemsetD8Async"),
    ] {
        let ran = inject(&[], &format!("address out = UNCHECKED(64);\nreturn {call};"));
        ran.assert_rows(
            1,
            &[&format!("1 ignored program.c:3, in main | `{function}` gets the null pointer at program.c:4, in main")],
        );
    }
}

#[test]
fn the_last_row_of_a_missing_pitched_buffer_counts_too() {
    let body = "address out; size_t pitch = -1; cuMemAllocPitch_v2(&out, &pitch, 1000, 1000, 4);
        cuMemsetD8Async(out + 999 * pitch, 0, 1000, 0);";
    inject(&[], body).assert_rows(
        1,
        &["1 ignored program.c:3, in main | `cuMemsetD8Async` gets the null pointer at program.c:4, in main"],
    );
}

#[test]
fn the_first_use_is_the_one_that_is_named() {
    let body = "static unsigned flag; HOLD(&flag); address out = UNCHECKED(64);\nSTORE(out, 1);\ncuMemsetD8Async(out, 0, 8, 0);";
    inject(&[], body).assert_rows(
        1,
        &["1 ignored program.c:3, in main | kernel `store` gets the null pointer at program.c:4, in main"],
    );
}

#[test]
fn a_program_that_complains_and_stops_has_not_recovered() {
    let body = r#"if (!UNCHECKED(2 << 20)) return !puts("out of memory");"#;
    inject(&[], body).assert_rows(0, &["1 handled program.c:3, in main | exits with 0: out of memory"]);
    assert_has(&inject(&["--memory-limit=1M"], body).stderr, &["it does not fit"]);
    inject(&[], r#"while (!UNCHECKED(4)) puts("out of memory");"#)
        .assert_rows(0, &["1 handled program.c:3, in main | recovers and succeeds"]);
}

#[test]
fn a_kernel_may_be_given_null_for_a_workspace_that_it_can_do_without() {
    let start = "address spare = UNCHECKED(64); SAXPY(0, spare, spare, spare ? 1 : 0);";
    inject(&[], start).assert_rows(0, &["1 handled program.c:3, in main | recovers and succeeds"]);
    inject(&[], &format!("{start} return !spare;")).assert_rows(0, &["1 handled program.c:3, in main | exits with 1"]);
}

#[test]
fn a_signal_or_another_fault_is_a_crash() {
    let ran = inject(
        &[],
        "address pinned; cuMemHostAlloc(&pinned, 8, 0); *(volatile int*)pinned = 1;\nif (!UNCHECKED(4))\nSTORE(4096, 1); cuCtxSynchronize();",
    );
    let rows = [
        "1 crashed program.c:3, in main | dies of SIGSEGV",
        "2 crashed program.c:4, in main | an illegal address in kernel `store`",
    ];
    assert_has(ran.assert_rows(1, &rows), &["gpucheck: an illegal address in kernel `store`", "launch  program.c:5"]);
}

#[test]
fn a_crash_behind_a_script_is_one_too() {
    let place = built("if (count > 1) raise(SIGKILL); if (!UNCHECKED(4)) abort();");
    let ran = Ran::of(place.command("inject", &[]).args(["sh", "-c", "./program server; ./program; exit 0"]));
    ran.assert_rows(1, &["1 crashed program.c:3, in main | a process dies of a signal, and the program exits with 0"]);
}

#[test]
fn a_process_that_fails_or_goes_on_to_another_program_behind_a_script_has_not_crashed() {
    let place = built("CHECKED(4);\nif (!UNCHECKED(4)) execlp(\"true\", \"true\", NULL);");
    let rows = [
        "1 handled program.c:3, in main | that process fails, and the program exits with 0: no memory left",
        "2 handled program.c:4, in main | recovers and succeeds",
    ];
    Ran::of(place.command("inject", &[]).args(["sh", "-c", "./program; exit 0"])).assert_rows(0, &rows);
}

#[test]
fn a_place_fails_in_each_rank() {
    let place = built("address out = UNCHECKED(4); if (!out && count == 1) return 1;\ncuMemcpyHtoD_v2(out, host, 4);");
    let ran = Ran::of(place.command("inject", &[]).args(["sh", "-c", "./program; ./program careless"]));
    ran.assert_rows(
        1,
        &["1 ignored program.c:3, in main | `cuMemcpyHtoD_v2` gets the null pointer at program.c:4, in main"],
    );
}

#[test]
fn a_panic_that_each_run_has_hides_no_crash_and_an_abort_keeps_its_message() {
    let body = r#"fprintf(stderr, "thread 'a' panicked at src/lib.rs:1:2:\nexpected %d\n", getpid());
        if (!UNCHECKED(4)) fputs("out of memory\n", stderr), abort();"#;
    inject(&[], body).assert_rows(1, &["1 crashed program.c:4, in main | dies of SIGABRT: out of memory"]);
}

#[test]
fn a_librarys_status_counts_as_the_programs_message() {
    let body = r#"if (!UNCHECKED(4)) fputs("Error: CUBLAS_STATUS_ALLOC_FAILED\n", stderr), exit(1);"#;
    inject(&[], body)
        .assert_rows(0, &["1 handled program.c:3, in main | exits with 1: Error: CUBLAS_STATUS_ALLOC_FAILED"]);
}

#[test]
fn a_null_handle_that_is_mapped_is_ignored_too() {
    let body = "int cuMemCreate(handle*, size_t, void*, long), cuMemAddressReserve(address*, size_t, size_t, long, long), cuMemMap(address, size_t, size_t, handle, long); handle physical; address start;
        cuMemCreate(&physical, 2 << 20, (unsigned[8]){1, 0, 1, 0}, 0); cuMemAddressReserve(&start, 2 << 20, 0, 0, 0);
        return cuMemMap(start, 2 << 20, 0, physical, 0);";
    inject(&[], body)
        .assert_rows(1, &["1 ignored program.c:4, in main | `cuMemMap` gets the null pointer at program.c:5, in main"]);
}

#[test]
fn a_fallback_that_allocates_is_said_to_be_untried() {
    let ran = inject(&[], "if (!UNCHECKED(8))\nUNCHECKED(4);");
    ran.assert_rows(
        0,
        &["1 handled program.c:3, in main | recovers and succeeds; its fallback allocates at 1 new place, left untested"],
    );
}

#[test]
fn a_hang_on_the_host_or_on_the_gpu_is_ended() {
    let body = "if (!UNCHECKED(4)) { if (!fork()) execlp(\"sleep\", \"sleep\", \"100\", NULL); pause(); }\nstatic unsigned flag; if (!UNCHECKED(4))\nHOLD(&flag); cuCtxSynchronize();";
    let place = built(body);
    std::fs::write(place.path().join("made"), crate::assembled::recorded("hang")).unwrap();
    let ran = inject_in(&place, &["--timeout=3"]);
    let rows = ["1 hung program.c:3, in main", "2 hung program.c:4, in main"]
        .map(|row| format!("{row} | is still running after 3.0 s"));
    assert_has(
        ran.assert_rows(1, &[&rows[0], &rows[1]]),
        &["the program hangs after", "gpucheck: a hang in kernel `relax`"],
    );
}

#[test]
fn a_place_that_a_later_run_never_reaches_is_said_to_be_so() {
    let ran = inject(&[], "if (access(\"cache\", F_OK)) { CHECKED(4); fclose(fopen(\"cache\", \"w\")); }");
    let stderr =
        ran.assert_rows(0, &["1 not reached program.c:3, in main | this run never got there, and exits with 0"]);
    assert_has(stderr, &["nothing was tested"]);
}

/// The first places are those of `Gpu::open`, and the others are the program's.
fn own_rows(program: impl FnOnce(&Gpu)) -> Vec<String> {
    let (_place, mut command) = rerun_under("inject", &[], || program(&Gpu::open()));
    let ran = Ran::of(&mut command);
    assert_eq!(ran.status.code(), Some(0), "{}{}", ran.stdout, ran.stderr);
    ran.rows().into_iter().filter(|row| !row.contains("Gpu::at")).collect()
}

#[test]
fn a_panic_gets_its_message_and_each_call_on_one_line_is_a_place() {
    let rows = own_rows(|gpu| {
        let _both = (gpu.stream.alloc_zeros::<u8>(4).expect("one"), gpu.stream.alloc_zeros::<u8>(4).expect("two"));
    });
    assert_eq!(rows.len(), 2, "{rows:?}");
    for (row, message) in rows.iter().zip(["one", "two"]) {
        assert_has(
            row,
            &[
                "panicked",
                "through cudarc::",
                "verdicts.rs:",
                &format!(": {message}: DriverError(CUDA_ERROR_OUT_OF_MEMORY"),
            ],
        );
    }
}

#[test]
fn gpuchecks_check_of_a_launcher_hears_of_the_failure_inside() {
    unsafe fn launch_with_scratch() {
        // SAFETY: the place is valid.
        _ = unsafe { sys::cuMemAlloc_v2(&mut 0, 64) };
    }
    #[gpu_checked]
    fn step() -> gpucheck::Result<()> {
        // SAFETY: it only allocates.
        gpu_launch!(unsafe { launch_with_scratch() })
    }
    let rows = own_rows(|_| {
        if let Err(error) = step() {
            eprintln!("{error}");
            std::process::exit(4);
        }
    });
    assert_has(&rows.concat(), &["handled", "exits with 4: CUDA_ERROR_OUT_OF_MEMORY"]);
}
