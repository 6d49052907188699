//! `--memory-limit`

use super::*;

#[test]
fn the_card_seems_that_small_and_the_peak_is_told() {
    let body = "size_t room, total, size; int cuDeviceTotalMem_v2(size_t*, int);
        address first = CHECKED(3 << 20); cuMemGetInfo_v2(&room, &total); cuDeviceTotalMem_v2(&size, 0);
        printf(\"%zu %zu %zu\\n\", room >> 20, total >> 20, size >> 20);
        cuMemFreeAsync(FROM_POOL(4 << 20), 0); cuMemFree_v2(first); CHECKED(6 << 20); PINNED(16 << 20);
        cuDevicePrimaryCtxReset_v2(0); CHECKED(5 << 20);";
    let place = built(body);
    for size in ["8MiB", "8 mb", "0.0078125G"] {
        let ran = inject_in(&place, &["--memory-limit", size]);
        assert_eq!(
            ran.assert_rows(0, &["5 8 8"]),
            "gpucheck: it fits in 8.00 MiB: its buffers take 7.00 MiB at most\n"
        );
    }
    assert_eq!(runs_in(&place), 3);
}

#[test]
fn a_program_that_does_not_fit_gets_who_holds_the_memory() {
    let ran = inject(&["--memory-limit=8M"], "CHECKED(5 << 20);\nCHECKED(4 << 20);");
    let report = ran.assert_rows(1, &["handled program.c:4, in main | exits with 3: no memory left"]);
    assert_has(report, &["3.00 MiB free of 8.00 MiB", "5.00 MiB  program.c:3", "it does not fit in 8.00 MiB"]);
}

#[test]
fn the_json_ends_with_the_answer() {
    let place = built("CHECKED(5 << 20); CHECKED(1 << 20);");
    for (limit, expected) in [("8M", "true 8388608 6291456"), ("5M", "false 5242880 null")] {
        inject_in(&place, &["-q", "--json=answer", "--memory-limit", limit]);
        let text = std::fs::read_to_string(place.path().join("answer")).unwrap();
        let last: serde_json::Value = serde_json::from_str(text.lines().last().unwrap()).unwrap();
        assert_eq!(last["reason"], "summary");
        assert_eq!(["fits", "limit", "peak"].map(|field| last[field].to_string()).join(" "), expected);
    }
}

#[test]
fn a_fallback_fits_and_a_failure_that_is_ignored_does_not() {
    let ran = inject(&["--memory-limit=8M"], "size_t bytes = 64 << 20; while (!UNCHECKED(bytes)) bytes /= 2;");
    let stderr = ran.assert_rows(0, &["handled program.c:3, in main | recovers and succeeds"]);
    assert_has(stderr, &["it fits in 8.00 MiB after a failed allocation: its buffers take 8.00 MiB"]);

    let ran = inject(&["--memory-limit=8M"], "CHECKED(5 << 20); cuMemcpyHtoD_v2(UNCHECKED(4 << 20), host, 4);");
    let report = ran.assert_rows(
        1,
        &["ignored program.c:3, in main | `cuMemcpyHtoD_v2` gets the null pointer at program.c:3, in main"],
    );
    assert_has(report, &["5.00 MiB  program.c:3"]);
}

#[test]
fn physical_memory_counts_for_as_long_as_a_handle_or_a_mapping_keeps_it() {
    let body = "int cuMemCreate(handle*, size_t, void*, long), cuMemRelease(handle), cuMemAddressReserve(address*, size_t, size_t, long, long);
        int cuMemMap(address, size_t, size_t, handle, long), cuMemUnmap(address, size_t);
        unsigned properties[8] = {1, 0, 1, 0}; handle physical; address start;
        EXPECT(!cuMemCreate(&physical, 6 << 20, properties, 0) && !cuMemAddressReserve(&start, 6 << 20, 0, 0, 0));
        EXPECT(!cuMemMap(start, 6 << 20, 0, physical, 0) && !cuMemRelease(physical));
        EXPECT(!UNCHECKED(4 << 20));
        EXPECT(!cuMemUnmap(start, 6 << 20) && UNCHECKED(4 << 20));";
    assert_has(&inject(&["--memory-limit=8M"], body).stderr, &["it fits in 8.00 MiB after"]);
}

#[test]
fn a_failure_that_the_limit_has_not_caused_is_no_answer() {
    let ran = inject(&["--memory-limit=8M"], "CHECKED(4); return 7;");
    assert_has(ran.assert_rows(2, &[]), &["exits with 7, though 8.00 MiB was enough"]);
    let ran =
        inject(&["--memory-limit=8M"], "size_t bytes = 64 << 20; while (!UNCHECKED(bytes)) bytes /= 2; return 7;");
    assert_has(ran.assert_rows(2, &[]), &["exits with 7 after it has got over a failed allocation"]);
}

#[test]
fn a_program_that_gives_up_at_the_cards_size_gives_no_answer() {
    let look = "size_t room, total; cuMemGetInfo_v2(&room, &total);";
    for body in [look.into(), format!("CHECKED(4); {look} puts(\"insufficient memory\");")] {
        let ran = inject(&["--memory-limit=8M"], &body);
        assert!(ran.status.code() == Some(2) && ran.stderr.contains("may have given up"), "{}", ran.stderr);
    }
    let ran = inject(&["--memory-limit=8M"], &format!("STORE(CHECKED(4), 1); {look} puts(\"memory used: 4\");"));
    assert_has(&ran.stderr, &["it fits in 8.00 MiB"]);
}

#[test]
fn a_card_that_runs_out_below_the_limit_gives_no_answer() {
    for body in [
        "UNCHECKED(2ul << 30);",
        "CHECKED(2ul << 30);",
        "size_t bytes = 16ul << 30; while (!UNCHECKED(bytes)) bytes /= 4;",
    ] {
        assert_has(inject(&["--memory-limit=8G"], body).assert_rows(2, &[]), &["cannot stand for one of 8.00 GiB"]);
    }
}

#[test]
fn several_processes_are_told_apart_and_one_that_fails_does_not_fit() {
    let place = built("CHECKED(6 << 20);");
    let under =
        |limit: &str| Ran::of(place.command("inject", &[limit]).args(["sh", "-c", "./program; ./program; exit 0"]));
    assert_has(&under("--memory-limit=8M").stderr, &["each of its 2 processes fits", "all may take 12.00 MiB"]);
    let ran = under("--memory-limit=4M");
    assert!(ran.status.code() == Some(1) && ran.stderr.ends_with("it does not fit in 4.00 MiB\n"), "{}", ran.stderr);
}

#[test]
fn a_null_pointer_may_be_from_any_of_the_failures() {
    let ran = inject(
        &["--memory-limit=1M"],
        "address out = UNCHECKED(2 << 20);\nUNCHECKED(3 << 20);\ncuMemcpyHtoD_v2(out, host, 4);",
    );
    assert_has(&ran.stdout, &["from this failure or an earlier one"]);
    assert_has(&row(&ran.stderr, "failed"), &["program.c:3", "program.c:4"]);
}

#[test]
fn a_fault_that_leaves_no_dump_does_not_fit_either() {
    let place = built("STORE(UNCHECKED(16 << 20), 1);\ncuCtxSynchronize();");
    let ran =
        Ran::of(place.command("inject", &["--memory-limit=8M"]).env_remove("GPUCHECK_STAND_IN_DUMP").arg("./program"));
    let report = ran.assert_rows(1, &["crashed program.c:3, in main | a kernel has faulted, and no dump shows which"]);
    assert_has(report, &["`cuCtxSynchronize`", "program.c:4", "it does not fit"]);
}
