//! Programs that lack a wait. Each gets the right result here, and is found from the order of its calls.

use super::*;

pub(super) const TWO_KERNELS: &str = "a race between kernel `blend` and kernel `blend`";
const WRITER_AND_READER: &str = "BLEND(a, b); settle();\nON(other, BLEND(b, c));";
const NULL_STREAM_HELP: &str = "the null stream is not in order with a non-blocking one";

#[test]
fn a_kernel_that_reads_what_another_streams_kernel_writes_gets_the_buffer_both_uses_and_the_cure() {
    let ran = with_buffers(&[], WRITER_AND_READER);
    let report = ran.assert_found(1, &[TWO_KERNELS]);
    assert_has(&row(report, "buffer"), &["4096 bytes", "program.c:5"]);
    assert_has(&row(report, "first"), &["changed as the kernel ran, on non-blocking stream 1", "program.c:7, in main"]);
    assert_has(
        &row(report, "second"),
        &["is given it, on non-blocking stream 2 (from prelude.c", "program.c:8, in main"],
    );
    assert_has(&row(report, "help"), &["have non-blocking stream 2 ", " wait for non-blocking stream 1 "]);
    assert!(!report.contains(NULL_STREAM_HELP), "{report}");
}

#[test]
fn round_floats_on_zeros_look_like_one_channel_and_give_a_warning() {
    let body = "float* ones = (float*)PINNED(BYTES); for (int word = 0; word < WORDS; word++) ones[word] = 1;
        COPY(a, ones, BYTES); cuMemsetD8Async(b, 0, BYTES, stream); cuCtxSynchronize();
        SAXPY(2, a, b, WORDS); settle(); ON(other, BLEND(b, c));";
    with_buffers(&[], body).assert_found(0, &["warning: a possible race between kernel `saxpy` and kernel `blend`"]);
}

#[test]
fn bytes_that_stay_by_chance_still_give_an_error() {
    let body =
        "unsigned* large = (unsigned*)PINNED(BYTES); for (int word = 0; word < WORDS; word++) large[word] = 0x50505050;
        large[0] = large[WORDS - 1] = 0x50503f50;
        COPY(a, large, BYTES); cuCtxSynchronize(); SAXPY(1, a, b, WORDS); settle(); ON(other, BLEND(b, c));";
    with_buffers(&[], body).assert_found(1, &["a race between kernel `saxpy` and kernel `blend`"]);
}

#[test]
fn streams_are_numbered_in_the_order_of_their_creation() {
    let body = "ON(0, FILL(c, 4)); cuCtxSynchronize(); BLEND(a, b); settle(); ON(new_stream(), BLEND(b, c));";
    assert_has(&row(with_buffers(&[], body).assert_found(1, &[TWO_KERNELS]), "second"), &["non-blocking stream 3 "]);
}

#[test]
fn a_synchronous_upload_or_fill_that_a_non_blocking_stream_outruns_is_explained() {
    for (call, function) in
        [("cuMemcpyHtoD_v2(a, host, BYTES)", "cuMemcpyHtoD_v2"), ("cuMemsetD8_v2(a, 0, BYTES)", "cuMemsetD8_v2")]
    {
        let ran = with_buffers(&[], &format!("{call}; settle(); BLEND(a, b);"));
        let report = ran.assert_found(1, &[&format!("a race between `{function}` and kernel `blend`")]);
        assert_has(report, &["writes it, on the null stream", NULL_STREAM_HELP, "may return before its data"]);
    }
}

#[test]
fn a_launcher_on_the_null_stream_beside_a_non_blocking_one_is_explained() {
    let ran = with_buffers(&[], "BLEND(a, b); settle(); ON(0, BLEND(b, c));");
    assert_has(ran.assert_found(1, &[TWO_KERNELS]), &["have the null stream wait for", NULL_STREAM_HELP]);
}

#[test]
fn a_free_in_stream_order_needs_every_other_streams_use_ahead_of_it() {
    let body =
        "address d = ZEROS(BYTES); order(stream, other); ON(other, BLEND(d, a)); settle();\ncuMemFreeAsync(d, stream);";
    let ran = with_buffers(&[], body);
    let report = ran.assert_found(1, &["a race between kernel `blend` and `cuMemFreeAsync`"]);
    assert_has(&row(report, "second"), &["frees it", "program.c:8"]);
}

#[test]
fn a_use_on_another_stream_needs_the_allocation_ahead_of_it() {
    let ran = with_buffers(&[], "address d = FROM_POOL(BYTES); ON(other, FILL(d, BYTES));");
    ran.assert_found(1, &["a race between `cuMemAllocAsync` and `cuMemsetD8Async`"]);
}

#[test]
fn a_download_needs_the_writer_ahead_of_it() {
    for part in ["b, 4", "b + BYTES - 4, 4", "b + 8, BYTES / 4"] {
        let ran = with_buffers(&[], &format!("BLEND(a, b); settle(); cuMemcpyDtoH_v2(host, {part});"));
        ran.assert_found(1, &["a race between kernel `blend` and `cuMemcpyDtoH_v2`"]);
    }
}

#[test]
fn a_download_of_a_whole_buffer_needs_the_writer_of_any_chunk_ahead_of_it() {
    for offset in ["0", "BYTES / 2"] {
        let body = format!("SAXPY(1, a, b + {offset}, WORDS / 4); settle(); cuMemcpyDtoH_v2(host, b, BYTES);");
        with_buffers(&[], &body).assert_found(1, &["a race between kernel `saxpy` and `cuMemcpyDtoH_v2`"]);
    }
}

#[test]
fn a_download_of_a_part_that_no_sample_shows_is_only_a_warning() {
    let ran = with_buffers(&[], "BLEND(a, b); settle(); cuMemcpyDtoH_v2(host, b + 8, 4);");
    let report = ran.assert_found(0, &["warning: a possible race between kernel `blend` and `cuMemcpyDtoH_v2`"]);
    assert_has(report, &["reads 4 bytes from offset 8"]);
}

#[test]
fn a_replay_may_be_on_either_side() {
    let ran = with_buffers(
        &[],
        "handle graph = CAPTURE(BLEND(a, b));\ncuGraphLaunch(graph, stream); settle(); ON(other, BLEND(b, c));",
    );
    let report = ran.assert_found(1, &["a race between a graph's kernel `blend` and kernel `blend`"]);
    assert_has(
        &row(report, "first"),
        &["changed as this or another node ran", "program.c:7", "replayed at program.c:8"],
    );

    let ran = with_buffers(&[], "BLEND(a, b); settle(); cuGraphLaunch(CAPTURE(COPY(c, b, BYTES)), other);");
    ran.assert_found(1, &["a race between kernel `blend` and a graph's copy or fill"]);
}

#[test]
fn a_sync_of_one_context_does_not_cover_another() {
    let body = "BLEND(a, b); settle(); handle second; cuCtxCreate_v4(&second, 0, 0, 0); cuCtxSynchronize(); ON(0, COPY(host, b, BYTES));";
    let ran = with_buffers(&[], body);
    assert_has(ran.assert_found(1, &["a race between kernel `blend` and `cuMemcpyAsync`"]), &["of the other context"]);
}

#[test]
fn two_kernels_that_both_change_a_buffer_may_keep_to_their_parts() {
    let ran = with_buffers(&[], "BLEND(a, c); settle(); ON(other, BLEND(b, c));");
    let report = ran.assert_found(0, &["warning: a possible race between kernel `blend` and kernel `blend`"]);
    assert_has(report, &["`--ignore KERNEL`"]);
}

#[test]
fn a_race_that_repeats_is_told_of_once_and_counted() {
    let ran = with_buffers(
        &[],
        "for (int round = 0; round < 9; round++) { FILL(a, BYTES); ON(other, FILL(a, 4)); cuCtxSynchronize(); }",
    );
    let title = "a race between `cuMemsetD8Async` and `cuMemsetD8Async`";
    ran.assert_found(1, &[title, &format!("9 times in all: {title}, at program.c:7, in main")]);
}

#[test]
fn the_marks_of_a_timeout_are_no_waits_of_the_programs() {
    let ran = with_buffers(&["--timeout=60"], "BLEND(a, b); settle(); usleep(500000); ON(other, BLEND(b, c));");
    ran.assert_found(1, &[TWO_KERNELS]);
}

#[test]
fn options_choose_the_check_and_leave_kernels_out() {
    let body = format!("{WRITER_AND_READER} cuCtxSynchronize(); STORE(READY(1000) + 1000, 1);");
    let overrun = "kernel `store` wrote past the end of a buffer";
    with_buffers(&[], &body).assert_found(1, &[overrun, TWO_KERNELS]);
    with_buffers(&["--only=streams"], &body).assert_found(1, &[TWO_KERNELS]);
    with_buffers(&["--only=memory"], &body).assert_found(1, &[overrun]);
    with_buffers(&["--ignore=ble*"], &body).assert_found(1, &[overrun]);
}

#[test]
fn a_race_is_in_the_json() {
    let body = "address a = READY(BYTES); FILL(a, 8);\nON(new_stream(), FILL(a + 4, 8));";
    let (place, mut command) = prepared(&["--json=found"], body);
    Ran::of(&mut command);
    let found: serde_json::Value = serde_json::from_slice(&std::fs::read(place.path().join("found")).unwrap()).unwrap();
    assert_eq!([&found["kind"], &found["level"], &found["call"]], ["race", "error", "cuMemsetD8Async"]);
    assert_eq!(found["line"], 4);
}

#[test]
fn many_other_uses_do_not_hide_a_race() {
    let reads = "for (int round = 0; round < 500; round++) { SAXPY(0, b, a, 1); order(new_stream(), stream); }";
    let body = format!("{reads} BLEND(a, b); {reads} settle(); ON(other, BLEND(b, c)); cuStreamSynchronize(other);");
    assert_has(&with_buffers(&[], &body).stderr, &[TWO_KERNELS]);

    let body = "for (int word = 0; word < 200; word++) FILL(a + 4 * word, 4); ON(other, FILL(a + 400, 4));";
    with_buffers(&[], body).assert_found(1, &["a race between `cuMemsetD8Async` and `cuMemsetD8Async`"]);
}

#[test]
fn a_look_at_the_last_word_or_a_readers_offset_does_not_hide_a_race() {
    let body = "BLEND(a, b); COPY(PINNED(4), b + BYTES - 4, 4); settle(); ON(other, BLEND(b, c));";
    with_buffers(&[], body).assert_found(1, &[TWO_KERNELS]);
    let ran = with_buffers(&[], "BLEND(a, b); settle(); ON(other, SAXPY(1, b + 4, c, 8));");
    ran.assert_found(0, &["warning: a possible race between kernel `blend` and kernel `saxpy`"]);
}

#[test]
fn either_use_may_be_left_out_by_its_call_or_its_caller() {
    let body =
        "__attribute__((noinline)) void clear(void) { cuMemsetD8_v2(a, 0, BYTES); } clear(); settle(); BLEND(a, b);";
    for option in ["--ignore=cuMemsetD8_v2", "--ignore=clear*"] {
        with_buffers(&[option], body).assert_nothing_found();
    }
}

#[test]
fn each_of_a_queue_of_launches_on_the_same_buffers_answers_for_its_own_writes() {
    let beside_a_reader = |between: &str, factor: u32| {
        // The first launch of `saxpy` loads it, which would wait for the held stream.
        let body = format!(
            "alarm(30); unsigned* flag = (unsigned*)PINNED(4); *flag = 0; SAXPY(1, a, b, WORDS); cuCtxSynchronize();
            HOLD(flag); SAXPY(1, a, b, WORDS); {between}; SAXPY({factor}, b, a, WORDS);
            *flag = 1; settle(); ON(other, COPY(c, a, BYTES));"
        );
        with_buffers(&[], &body)
    };
    beside_a_reader("", 1).assert_found(1, &["a race between kernel `saxpy` and `cuMemcpyAsync`"]);
    beside_a_reader("", 0).assert_nothing_found();
    beside_a_reader("cuMemsetD8Async(a, 1, BYTES, stream); order(stream, other)", 0).assert_nothing_found();
}
