//! Uses of freed memory.

use super::*;

const GIVEN: &str = "kernel `store` is given freed memory";

#[test]
fn a_launch_with_a_freed_argument_is_told_of_before_it_is_made() {
    let body = "use_up_early_unmappings();\naddress out = FROM_POOL(64);\ncuMemFreeAsync(out, stream);\nFROM_POOL(64);\nSAXPY(1, out + 8, ZEROS(4), 0 + 1);\nfputs(\"launched\\n\", stderr);";
    let ran = sanitize(&[], body);
    let report = ran.assert_found(1, &["kernel `saxpy` is given freed memory"]);
    assert_has(
        report,
        &["argument 2 is a pointer", "64 bytes from program.c:4", "freed   program.c:5", "launch  program.c:7"],
    );
    assert!(report.find("is given freed") < report.find("launched\n"), "{report}");
}

#[test]
fn the_first_frees_are_unmapped_so_that_a_use_faults() {
    for free in ["cuMemFree_v2(out)", "cuMemFreeAsync(out, stream)"] {
        let report = sanitize(&[], &format!("address out = FROM_POOL(64); {free}; FROM_POOL(64); STORE(out, 1);"))
            .report_of_abort();
        assert_has(&report, &[GIVEN, "an illegal address", "already freed"]);
    }
}

#[test]
fn a_free_behind_a_busy_stream_is_unmapped_once_the_program_has_waited() {
    let body = "static unsigned flag; address out = FROM_POOL(64); HOLD(&flag); cuMemFreeAsync(out, stream);
        flag = 1; cuStreamSynchronize(stream); STORE(out, 1);";
    assert_has(&sanitize(&[], body).report_of_abort(), &["an illegal address"]);
}

#[test]
fn a_replay_with_a_freed_buffer_says_where_that_was_allocated_freed_and_captured() {
    let body = "use_up_early_unmappings(); address out = ZEROS(4);\naddress plan = ZEROS(4);\nhandle graph = CAPTURE(SAXPY(0, plan, out, 1));\ncuGraphLaunch(graph, stream);\ncuMemFreeAsync(plan, stream); ZEROS(4);\ncuGraphLaunch(graph, stream);";
    let ran = sanitize(&[], body);
    let report = ran.assert_found(1, &["a graph's kernel `saxpy` is given freed memory"]);
    assert_has(
        report,
        &[
            "4 bytes from program.c:4",
            "node    program.c:5",
            "freed   program.c:7",
            "replay  program.c:8",
            "capture anew",
        ],
    );
}

#[test]
fn a_graphs_copy_from_a_freed_buffer_is_told_of_too() {
    let body = "use_up_early_unmappings(); address out = ZEROS(4);\naddress in = ZEROS(4);\nhandle graph = CAPTURE(cuMemcpyAsync(out, in, 4, stream));\ncuMemFreeAsync(in, stream);\ncuGraphLaunch(graph, stream);";
    let ran = sanitize(&[], body);
    let report = ran.assert_found(1, &["a graph's copy or fill is given freed memory"]);
    assert_has(report, &["from program.c:4", "node    program.c:5", "freed   program.c:6", "replay  program.c:7"]);
}

#[test]
fn a_free_in_stream_order_has_its_poison_by_the_next_launch_and_its_canary_checked_with_none() {
    let start = "use_up_early_unmappings(); address out = ZEROS(64), old = ZEROS(1000);";
    let body = format!("{start} address table = ALLOCATE(16); cuMemcpyAsync(table, (address)(address[]){{old, out}}, 16, stream); handle function = follow();
        use_up_early_unmappings(); cuMemFreeAsync(old, stream); LAUNCH(function, 1, &table);
        cuStreamSynchronize(stream); cuMemcpyDtoH_v2(host, out, 64);");
    sanitize(&[], &body).assert_found(0, &["warning: `cuMemcpyDtoH_v2` copies data that came from freed memory"]);
    for ending in ["", "STORE(out, 1);", "cuStreamDestroy_v2(stream);"] {
        let ran = sanitize(&[], &format!("{start} FOLLOW(out, old + 1000); cuMemFreeAsync(old, stream); {ending}"));
        assert_has(
            ran.assert_found(1, &["something wrote past the end of a buffer"]),
            &["no launch that was given the buffer"],
        );
    }
}

#[test]
fn a_pointer_just_before_a_buffer_is_not_taken_for_a_freed_one_that_was_there() {
    let body = "for (int round = 0; round < 600; round++) cuMemFreeAsync(ZEROS(8000), stream);
        LAUNCH(kernel(\"saxpy\"), 1, &(float){1}, &(address){ZEROS(64) - 4}, &(address){ZEROS(64)}, &(size_t){0});";
    sanitize(&[], body).assert_nothing_found();
}

#[test]
fn a_copy_or_a_second_free_of_freed_memory_is_refused_and_told_of() {
    for (call, function) in
        [("cuMemcpyDtoH_v2(host, out, 4)", "cuMemcpyDtoH_v2"), ("cuMemFree_v2(out)", "cuMemFree_v2")]
    {
        for start in ["", "use_up_early_unmappings();"] {
            let ran = sanitize(
                &[],
                &format!("{start} address out = ALLOCATE(64);\ncuMemFree_v2(out);\nEXPECT({call} == 1);"),
            );
            assert_has(
                ran.assert_found(1, &[&format!("`{function}` is given freed memory")]),
                &["freed   program.c:4", "call    program.c:5"],
            );
        }
    }
}

#[test]
fn a_write_through_a_freed_pointer_in_memory_is_found_when_the_mapping_is_used_again_or_at_the_end() {
    for ending in ["", "use_up_early_unmappings();"] {
        let body = format!(
            "use_up_early_unmappings(); address in = ZEROS(4);\naddress out = ALLOCATE(64);\ncuMemFree_v2(out);\nFOLLOW(in, out + 8); {ending}"
        );
        let ran = sanitize(&[], &body);
        assert_has(
            ran.assert_found(1, &["a kernel wrote to a freed buffer"]),
            &["the word at offset 8", "from program.c:4", "freed   program.c:5"],
        );
    }
}

#[test]
fn what_is_read_through_one_is_found_as_it_reaches_the_host_with_the_recent_frees() {
    let body = "use_up_early_unmappings(); address out = ZEROS(64);\naddress in = ALLOCATE(12);\ncuMemFree_v2(in);\nFOLLOW(in, out + 8); FOLLOW(in, out + 12); cuStreamSynchronize(stream);\ncuMemcpyDtoH_v2(host, out, 64);";
    let ran = sanitize(&[], body);
    let report = ran.assert_found(1, &["`cuMemcpyDtoH_v2` copies data that came from freed memory"]);
    assert_has(&row(report, "cause"), &["from offset 8"]);
    assert_has(&row(report, "frees"), &["12 bytes from program.c:4", "freed at program.c:5"]);
}

#[test]
fn a_stale_word_inside_a_struct_is_no_error() {
    let body = r#"handle own, function;
        cuModuleLoadData(&own, ".version 7.0 .entry nop(.param .align 8 .b8 all[16])");
        cuModuleGetFunction(&function, own, "nop");
        address all[] = {ALLOCATE(64), ZEROS(64)};
        cuMemFree_v2(all[0]);
        LAUNCH(function, 1, all);"#;
    sanitize(&[], body).assert_nothing_found();
}

#[test]
fn a_free_that_overtakes_a_reader_with_a_struct_is_blamed_and_not_the_readers_output() {
    let body = r#"static unsigned flag; handle own, function, owner = stream; use_up_early_unmappings();
        cuModuleLoadData(&own, ".version 7.0 .entry saxpy(.param .f32 a, .param .align 8 .b8 x[16], .param .u64 y, .param .u64 n)");
        cuModuleGetFunction(&function, own, "saxpy");
        address in[] = {ZEROS(4 << 20), 0}, out = ALLOCATE(4); cuStreamSynchronize(stream);
        stream = new_stream(); HOLD(&flag); LAUNCH(function, 1, &(float){1}, in, &out, &(size_t){1});
        cuMemFreeAsync(in[0], owner); cuStreamSynchronize(owner); flag = 1; cuCtxSynchronize();"#;
    let ran = sanitize(&[], body);
    let report = ran.assert_found(0, &["warning: kernel `saxpy` has most likely read freed memory"]);
    assert_has(
        report,
        &["argument 2", "(4.00 MiB) from program.c:6", "freed   program.c:8", "free it on the launch's own"],
    );
}

#[test]
fn a_buffer_that_went_with_its_context_is_freed_too() {
    let ran = sanitize(
        &[],
        "address old = ALLOCATE(64); cuDevicePrimaryCtxReset_v2(0); EXPECT(cuMemcpyDtoH_v2(host, old, 4) == 1);",
    );
    assert_has(ran.assert_found(1, &["`cuMemcpyDtoH_v2` is given freed memory"]), &["freed   with its context"]);
}
