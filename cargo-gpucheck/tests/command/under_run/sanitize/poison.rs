//! Memory that nothing has written, and NaNs.

use super::*;

const READ: &str = "warning: kernel `saxpy` has most likely read memory that nothing has written";
const DOWNLOADS: &str = "`cuMemcpyDtoH_v2` downloads memory that nothing has written";

#[test]
fn an_unset_input_is_named_with_the_first_kernel_that_reads_it() {
    for words in [16, 1 << 20] {
        let body = format!(
            "address energy = ZEROS(4 * {words});\naddress heating = FROM_POOL(4 * {words});\nSAXPY(1, heating, energy, {words});\nSAXPY(1, energy, ZEROS(64), 16);"
        );
        let ran = sanitize(&[], &body);
        let report = ran.assert_found(0, &[READ]);
        assert_has(&row(report, "buffer"), &["from program.c:4"]);
        assert_has(report, &["has left NaNs in a buffer of", "launch  program.c:5", "no errors and 1 warning in"]);
    }
}

#[test]
fn a_sum_into_a_buffer_that_was_never_cleared_is_a_warning_too() {
    let ran = sanitize(&[], "address in = ZEROS(64);\naddress sum = FROM_POOL(64);\nSAXPY(1, in, sum, 16);");
    let report = ran.assert_found(0, &["warning: kernel `saxpy` may have read memory that nothing has written"]);
    assert_has(&row(report, "buffer"), &["from program.c:4"]);
}

#[test]
fn a_buffer_that_a_graph_fills_itself_is_not_blamed() {
    let body = "address in = FROM_POOL(64);\naddress sum = FROM_POOL(64), out = ZEROS(64);
        cuGraphLaunch(CAPTURE(({ cuMemsetD8Async(sum, 0, 64, stream); SAXPY(1, sum, out, 16); SAXPY(1, in, out, 16); })), stream);";
    let ran = sanitize(&[], body);
    assert!(ran.stderr.contains("has most likely read") && !ran.stderr.contains("also given"), "{}", ran.stderr);
    assert_has(&row(&ran.stderr, "buffer"), &["from program.c:3"]);
}

#[test]
fn a_workspace_that_a_kernel_never_touches_is_no_bug() {
    let body = "address workspace = FROM_POOL(4096), out = ZEROS(64);
        LAUNCH(kernel(\"saxpy\"), 1, &(float){1}, &workspace, &out, &(size_t){0});
        STORE(workspace, 1); cuStreamSynchronize(stream);
        cuMemcpyDtoH_v2(host, out, 64); cuMemcpyDtoH_v2(host, workspace, 4);";
    sanitize(&[], body).assert_nothing_found();
}

#[test]
fn a_download_of_unwritten_memory_is_an_error_and_of_a_part_a_warning() {
    let ran = sanitize(&[], "address out = ALLOCATE(40000);\ncuMemcpyDtoH_v2(host, out, 40000);");
    assert_has(ran.assert_found(1, &[DOWNLOADS]), &["from program.c:3", "call    program.c:4"]);
    let ran = sanitize(
        &[],
        "address out = ALLOCATE(40000); cuMemcpyHtoD_v2(out, host, 39000); cuMemcpyDtoH_v2(host, out, 40000);",
    );
    assert_has(
        ran.assert_found(0, &[&format!("warning: {DOWNLOADS}")]),
        &["1000 of the 40000 bytes were unwritten just ahead of it, from offset 39000"],
    );
}

#[test]
fn unwritten_memory_is_followed_through_a_copy_on_the_card() {
    let ran = sanitize(
        &[],
        "address in = ALLOCATE(64), out = ALLOCATE(64); cuMemcpyDtoD_v2(out, in, 64); cuMemcpyDtoH_v2(host, out, 64);",
    );
    ran.assert_found(1, &["warning: `cuMemcpyDtoD_v2` copies memory that nothing has written", DOWNLOADS]);
}

#[test]
fn a_mapping_that_is_used_again_is_unwritten_again() {
    let body = "for (int round = 0; round < 600; round++) cuMemFreeAsync(ZEROS(64), stream);
        address out = FROM_POOL(64); cuStreamSynchronize(stream); cuMemcpyDtoH_v2(host, out, 64);";
    sanitize(&[], body).assert_found(1, &[DOWNLOADS]);
}

const MAKES_NANS: &str = "address x = ZEROS(400000), y = ZEROS(400000), z = ZEROS(400000);
    STORE(x + 280004, 0x7f800000);
    SAXPY(1, x, z, 100000);
    SAXPY(0, x, y, 100000);
    SAXPY(1, y, z, 100000);";

#[test]
fn only_the_first_launch_that_leaves_a_nan_is_named_and_only_when_asked() {
    sanitize(&[], MAKES_NANS).assert_nothing_found();
    let ran = sanitize(&["--nan"], MAKES_NANS);
    let report = ran.assert_found(1, &["kernel `saxpy` is the first to leave a NaN"]);
    assert_has(report, &["1 word with the GPU's own NaN, from offset 280004", "launch  program.c:6"]);
}

#[test]
fn an_ignored_kernels_int_max_does_not_hide_a_later_nan() {
    let body = format!("STORE(ZEROS(4), 0x7fffffff); {MAKES_NANS}");
    sanitize(&["--nan"], &body).assert_found(1, &["kernel `store` is the first to leave a NaN"]);
    sanitize(&["--nan", "--ignore", "st*"], &body).assert_found(1, &["kernel `saxpy` is the first to leave a NaN"]);
}

#[test]
fn a_later_launch_and_an_output_that_the_host_can_reach_are_watched_too() {
    let body = "address in = FROM_POOL(128), out; cuMemAllocManaged(&out, 64, 1); cuMemsetD8Async(out, 0, 64, stream);
        cuMemsetD8Async(in, 0, 64, stream); SAXPY(1, in, out, 16); SAXPY(1, in + 64, out, 16);";
    assert_has(&row(sanitize(&[], body).assert_found(0, &[READ]), "args"), &["byte 64 of"]);
}

#[test]
fn the_last_word_of_a_large_download_counts_and_one_in_its_middle_is_chance() {
    let start = "size_t bytes = 16 << 20; char* large = calloc(bytes, 1); address out = ALLOCATE(bytes);";
    let short = format!("{start} cuMemcpyHtoD_v2(out, large, bytes - 4); cuMemcpyDtoH_v2(large, out, bytes);");
    sanitize(&[], &short).assert_found(0, &[&format!("warning: {DOWNLOADS}")]);
    let random = format!(
        "{start} ((unsigned*)large)[99] = 0x7ffa7fb5; cuMemcpyHtoD_v2(out, large, bytes); cuMemcpyDtoH_v2(large, out, bytes);"
    );
    sanitize(&[], &random).assert_nothing_found();
}

#[test]
fn a_new_buffer_may_be_filled_with_int_max() {
    sanitize(&[], "STORE(FROM_POOL(4), 0x7fffffff);").assert_nothing_found();
}

#[test]
fn a_nan_that_poison_may_have_made_is_no_error() {
    let ran = sanitize(&["--nan"], "SAXPY(1, FROM_POOL(64), ZEROS(64), 16);");
    ran.assert_found(0, &["warning: kernel `saxpy` is the first to leave a NaN", READ]);
}

#[test]
fn a_download_can_be_ignored_by_the_function_that_makes_it() {
    for name in ["main", "cuMemcpyDtoH*"] {
        sanitize(&["--ignore", name], "cuMemcpyDtoH_v2(host, ALLOCATE(64), 64);").assert_nothing_found();
    }
}
