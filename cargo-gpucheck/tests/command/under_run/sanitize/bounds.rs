//! Accesses outside a buffer.

use super::*;

const PAST: &str = "kernel `store` wrote past the end of a buffer";
const BEFORE: &str = "kernel `store` wrote before the start of a buffer";
const ALLOCATORS: [&str; 4] = [
    "ALLOCATE(BYTES)",
    "FROM_POOL(BYTES)",
    "({ address made; cuMemHostAlloc(&made, BYTES, 0); made; })",
    "({ address made; cuMemAllocManaged(&made, BYTES, 1); made; })",
];

#[test]
fn one_element_or_megabytes_past_the_end_faults_and_the_report_has_each_candidate() {
    for beyond in [0, 64 << 20] {
        let body = format!(
            "address other = ALLOCATE(64);\naddress out = FROM_POOL(4096);\nSTORE(out + 4092, 1);\ncuStreamSynchronize(stream);\nSTORE(out + 4096 + {beyond}, 1);"
        );
        assert_has(
            &sanitize(&[], &body).report_of_abort(),
            &["an illegal address in kernel `store`", "program.c:7, in main", "1 error in 2 launches"],
        );
    }
    let report = sanitize(&[], "cuMemFree_v2(ALLOCATE(48));\naddress out = ALLOCATE(8192);\nSTORE(out + 8192, 1);")
        .report_of_abort();
    assert_has(&row(&report, "args"), &["the end of a buffer of 8192 bytes (8.00 KiB) from program.c:4"]);
    assert_has(&row(&report, "cause"), &["4096 threads", "0 bytes for each in argument 1: a buffer of 8192 bytes"]);
    assert_has(&row(&report, "frees"), &["a buffer of 48 bytes from program.c:3", "freed at program.c:3"]);
}

#[test]
fn a_write_beside_any_kind_of_buffer_names_the_offset_and_the_first_launch() {
    for allocator in ALLOCATORS.map(|allocator| allocator.replace("BYTES", "1000")) {
        for (offset, title, cause) in [(1004, PAST, "1004 to 1007"), (-12, BEFORE, "-12 to -9")] {
            let body =
                format!("address out = {allocator};\nSTORE(out, 1);\nSTORE(out + {offset}, 0);\nSTORE(out + 996, 1);");
            let ran = sanitize(&[], &body);
            let report = ran.assert_found(1, &[title]);
            assert_has(&row(report, "cause"), &[&format!("4 bytes at offsets {cause} have changed")]);
            assert_has(&row(report, "buffer"), &["buffer of 1000 bytes from program.c:3, in main"]);
            assert_eq!(row(report, "launch"), "  launch  program.c:5, in main\n");
        }
    }
}

#[test]
fn the_last_bytes_of_a_word_that_the_buffer_ends_in_are_watched_and_the_first_are_free() {
    let body = "address out = ALLOCATE(9); cuMemsetD8Async(out, 7, 9, stream); STORE(out + 4, 1); cuMemFree_v2(out);";
    sanitize(&[], body).assert_nothing_found();
    let ran = sanitize(&[], "address out = ALLOCATE(9); STORE(out + 8, 0);");
    assert_has(ran.assert_found(1, &[PAST]), &["3 bytes at offsets 9 to 11 have changed, where the buffer ends at 9"]);
}

#[test]
fn a_write_through_a_pointer_in_memory_is_found_at_the_free_or_at_the_end() {
    let body = "address out = ALLOCATE(1000), in = ZEROS(4);\nFOLLOW(in, out + 1000);\n";
    for ending in ["cuMemFree_v2(out);", "", "cuDevicePrimaryCtxRelease_v2(0);"] {
        let ran = sanitize(&[], &format!("{body}{ending}"));
        assert_has(
            ran.assert_found(1, &["something wrote past the end of a buffer"]),
            &["1000 bytes from program.c:3"],
        );
    }
}

#[test]
fn the_hosts_overrun_is_not_blamed_on_the_next_kernel() {
    let body = "address pinned; cuMemHostAlloc(&pinned, 100, 0); ((char*)pinned)[100] = 0; STORE(pinned, 1);";
    assert_has(
        sanitize(&[], body).assert_found(1, &["something wrote past the end of a buffer"]),
        &["it was the host"],
    );
}

#[test]
fn what_the_gpu_has_seen_is_not_lost_to_an_abrupt_exit() {
    let body = "static unsigned flag; HOLD(&flag); STORE(FROM_POOL(1000) + 1000, 1); flag = 1; cuStreamCreate(&stream, 1); _exit(0);";
    sanitize(&[], body).assert_found(1, &[PAST]);
}

#[test]
fn a_graphs_overrun_names_its_node_and_its_replay() {
    let body = "address out = ALLOCATE(1000), other = ALLOCATE(8);\nhandle graph = CAPTURE(STORE(other, 1);\nSTORE(out + 1000, 1));\ncuGraphLaunch(graph, stream);";
    let ran = sanitize(&[], body);
    let report = ran.assert_found(1, &["a graph's kernel `store` wrote past the end of a buffer"]);
    assert_has(&row(report, "args"), &["the end of a buffer of 1000 bytes"]);
    assert_has(&row(report, "replay"), &["program.c:6"]);
}

#[test]
fn a_copy_beyond_a_buffer_is_refused_as_the_driver_would() {
    for (operands, cause) in [
        ("out, host, 1004", "1004 bytes from offset 0"),
        ("out - 4, host, 8", "8 bytes from offset -4"),
        ("out - 8192, host, 8", "offset -8192"),
        ("out + 5000, host, 1", "offset 5000"),
    ] {
        let ran = sanitize(&[], &format!("address out = ALLOCATE(1000);\nEXPECT(cuMemcpyHtoD_v2({operands}) == 1);"));
        assert_has(
            ran.assert_found(1, &["`cuMemcpyHtoD_v2` reaches outside a buffer"]),
            &[cause, "call    program.c:4"],
        );
    }
}

#[test]
fn pitched_memory_has_the_drivers_pitch_and_a_guard_behind_its_last_row() {
    let body = "address out; size_t pitch; cuMemAllocPitch_v2(&out, &pitch, 100, 3, 4); EXPECT(pitch == 512); STORE(out + 3 * pitch, 1);";
    assert_has(&sanitize(&[], body).report_of_abort(), &["the end of a buffer of 1536 bytes"]);
}

#[test]
fn a_finding_in_a_loop_is_printed_once_and_counted() {
    let ran = sanitize(
        &[],
        "for (int step = 0; step < 50; step++) { address out = FROM_POOL(1000); STORE(out + 1000, 0); cuMemFreeAsync(out, stream); }",
    );
    ran.assert_found(1, &[PAST, &format!("50 times in all: {PAST}, at program.c:3, in main")]);
    assert_has(&ran.stderr, &["1 error in 50 launches and 51 buffers\n"]);
}

#[test]
fn past_the_budget_buffers_have_canaries_and_a_large_one_still_has_its_guard() {
    let body = "size_t before, after, total; cuMemGetInfo_v2(&before, &total); address out;
        for (int index = 0; index < 3000; index++) out = ALLOCATE(100);
        cuMemGetInfo_v2(&after, &total); EXPECT(before - after < total / 16);
        STORE(out + 100, 1); cuStreamSynchronize(stream);
        out = ALLOCATE(3 << 20); STORE(out + (3 << 20), 1);";
    assert_has(
        &sanitize(&[], body).report_of_abort(),
        &[PAST, "an illegal address", "3002 buffers; 2977 had canaries alone"],
    );
}

#[test]
fn a_misaligned_address_in_a_narrowly_aligned_buffer_gets_the_cure() {
    let (place, mut command) = prepared(&[], "STORE(ALLOCATE(48) + 1, 1);");
    let mut dump = Dump::of(WITH_LINES, "store");
    dump.ended = Some((6, dump.entry));
    std::fs::write(place.path().join("made"), dump.bytes()).unwrap();
    assert_has(&Ran::of(&mut command).report_of_abort(), &["a misaligned address", "`--align 256`"]);
}

#[test]
fn every_seeded_write_beside_a_buffer_is_counted_and_no_other() {
    let body = r#"handle streams[] = {0, (handle)2, stream, new_stream()};
        struct { address start; size_t bytes; int kind; handle stream; } live[64] = {0};
        int planted = 0;
        for (int step = 0; step < 6000; step++) {
          __typeof__(&live[0]) one = &live[rand() % 64];
          if (!one->start) {
            one->bytes = 4 + (rand() % 2 ? rand() % 8 * 12 : rand() % (1 << rand() % 22)) / 4 * 4;
            one->kind = rand() % 8;
            stream = one->stream = streams[rand() % 4];
            if (one->kind == 0) cuMemHostAlloc(&one->start, one->bytes, 0);
            else if (one->kind == 1) cuMemAllocManaged(&one->start, one->bytes, 1);
            else one->start = one->kind == 2 ? ALLOCATE(one->bytes) : FROM_POOL(one->bytes);
            continue;
          }
          stream = one->stream;
          long beside = UNDERRUNS ? one->bytes + rand() % 8 * 4 : -4 - rand() % 8 * 4, inside = rand() % (one->bytes / 4) * 4;
          int is_planted = rand() % 10 == 0 && one->bytes < 2000000;
          planted += is_planted;
          STORE(one->start + (is_planted ? beside : inside), step);
          if (rand() % 2) continue;
          EXPECT(!(one->kind == 0 ? cuMemFreeHost(one->start) : one->kind < 3 ? cuMemFree_v2(one->start) : cuMemFreeAsync(one->start, stream)));
          one->start = 0;
        }
        printf("%d", planted);"#;
    for (seed, option, card) in [
        (1, "--align=16", ""),
        (2, "--align=256", "large-card"),
        (3, "--underruns", "large-card"),
        (4, "--no-guards", ""),
    ] {
        let underruns = u8::from(seed >= 3);
        let (place, mut command) =
            prepared(&[option, "--json=found"], &format!("srand({seed}); int UNDERRUNS = {underruns}; {body}"));
        let ran = Ran::of(command.env("GPUCHECK_STAND_IN", card));
        let mut counted = 0;
        for line in std::fs::read_to_string(place.path().join("found")).unwrap().lines() {
            let finding: serde_json::Value = serde_json::from_str(line).unwrap();
            assert_eq!(finding["message"], if seed >= 3 { PAST } else { BEFORE }, "{}", ran.stderr);
            let count = row(finding["rendered"].as_str().unwrap(), "count");
            counted += count.split_whitespace().nth(1).map_or(1, |count| count.parse().unwrap());
        }
        assert!(
            counted > 100 && counted.to_string() == ran.stdout,
            "{option}: {counted} of {}: {}",
            ran.stdout,
            ran.stderr
        );
    }
}

#[test]
fn an_overrun_that_leaves_no_dump_is_an_error_although_the_program_succeeds() {
    let (_place, mut command) = prepared(&[], "STORE(ZEROS(1024) + 1024, 1);\ncuCtxSynchronize();");
    let ran = Ran::of(command.env_remove("GPUCHECK_STAND_IN_DUMP"));
    assert_has(ran.assert_found(1, &["a kernel has faulted, and no dump shows which"]), &["program.c:4", "1 error"]);
}
