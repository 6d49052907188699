//! A kernel that is given two buffers, and the step by which it chooses one.

use super::*;

const RACE: &str = "a race between `cuMemcpyAsync` and kernel `nop`";
const BUFFER_IS_FREE: &str = "cuStreamWaitEvent(other, used[step % 2], 0)";
const UPLOAD_IS_DONE: &str = "order(other, stream)";

const UPLOAD: &str = "COPY(inputs[step % 2], staging, BYTES)";
const FROM_TWO_LINES: &str = "if (step % 2) COPY(b, staging, BYTES);\nelse COPY(a, staging, BYTES)";

fn take_turns(steps: u32, ahead_of_upload: &str, ahead_of_launch: &str) -> Ran {
    take_turns_with(UPLOAD, steps, ahead_of_upload, ahead_of_launch)
}

fn take_turns_with(upload: &str, steps: u32, ahead_of_upload: &str, ahead_of_launch: &str) -> Ran {
    let body = format!(
        r#"handle own, choose; cuModuleLoadData(&own, ".version 7.0\n.target sm_52\n.address_size 64\n"
          ".entry nop(.param .u64 a, .param .u64 b, .param .u64 c, .param .u32 step) {{ ret; }}");
        EXPECT(!cuModuleGetFunction(&choose, own, "nop"));
        address staging = PINNED(BYTES), inputs[] = {{a, b}}; handle used[] = {{new_event(), new_event()}};
        for (int step = 0; step < {steps}; step++) {{
          {ahead_of_upload}; ON(other, {upload});
          {ahead_of_launch}; LAUNCH(choose, 1, &a, &b, &c, &step); cuEventRecord(used[step % 2], stream);
        }}"#
    );
    with_buffers(&[], &body)
}

#[test]
fn each_buffer_may_be_filled_from_a_line_of_its_own() {
    for steps in [3, 20] {
        take_turns_with(FROM_TWO_LINES, steps, BUFFER_IS_FREE, UPLOAD_IS_DONE).assert_nothing_found();
        assert_has(&take_turns_with(FROM_TWO_LINES, steps, BUFFER_IS_FREE, "").stderr, &[RACE]);
    }
}

#[test]
fn a_single_turn_is_no_error() {
    for upload in [UPLOAD, FROM_TWO_LINES] {
        take_turns_with(upload, 2, BUFFER_IS_FREE, UPLOAD_IS_DONE)
            .assert_found(0, &["warning: a possible race between kernel `nop` and `cuMemcpyAsync`"]);
    }
}

#[test]
fn a_race_at_each_step_on_one_buffer_is_an_error() {
    let ran = take_turns_with("COPY(b, staging, BYTES)", 5, "if (!step) COPY(a, staging, BYTES)", UPLOAD_IS_DONE);
    assert_has(&ran.stderr, &["gpucheck: a race between kernel `nop` and `cuMemcpyAsync`", "1 error"]);
}

#[test]
fn the_last_of_two_uploads_is_an_error_beside_a_kernel_with_no_index() {
    let body = "address staging = PINNED(BYTES); ON(other, COPY(b, staging, BYTES)); order(other, stream);
        ON(other, COPY(a, staging, BYTES)); settle(); BLEND(a, b); cuCtxSynchronize(); BLEND(a, b);";
    with_buffers(&[], body).assert_found(1, &["a race between `cuMemcpyAsync` and kernel `blend`"]);
}

#[test]
fn an_upload_may_fill_the_buffer_that_it_leaves_alone() {
    for steps in [3, 4, 20, 2000] {
        let ran = take_turns(steps, BUFFER_IS_FREE, UPLOAD_IS_DONE);
        assert_has(ran.assert_nothing_found(), &["overlaps looked like double buffering"]);
        take_turns(steps, "cuStreamSynchronize(other); cuEventSynchronize(used[step % 2])", UPLOAD_IS_DONE)
            .assert_nothing_found();
    }
}

#[test]
fn either_missing_wait_is_found() {
    for steps in [3, 20, 2000] {
        assert_has(&take_turns(steps, BUFFER_IS_FREE, "").stderr, &[RACE]);
        let ran = take_turns(steps, "", UPLOAD_IS_DONE);
        assert_has(&ran.stderr, &["a race between kernel `nop` and `cuMemcpyAsync`"]);
    }
}

#[test]
fn a_race_on_its_third_buffer_is_found() {
    let ran = take_turns(20, &format!("{BUFFER_IS_FREE}; ON(other, FILL(c, BYTES))"), UPLOAD_IS_DONE);
    let title = "a race between kernel `nop` and `cuMemsetD8Async`";
    assert_has(&ran.stderr, &[title]);
    assert!(!ran.stderr.contains("cuMemcpyAsync"), "{}", ran.stderr);
}

#[test]
fn two_missing_waits_do_not_excuse_each_other() {
    let body = "ON(other, COPY(a, PINNED(BYTES), BYTES)); settle();
        for (int step = 0; step < 3; step++) { SAXPY(1 + step, a, b, WORDS); if (step < 2) cuCtxSynchronize(); }
        settle(); ON(other, COPY(host, b, BYTES));";
    with_buffers(&[], body).assert_found(
        1,
        &["a race between kernel `saxpy` and `cuMemcpyAsync`", "a race between `cuMemcpyAsync` and kernel `saxpy`"],
    );
}

#[test]
fn a_download_of_what_the_kernel_has_written_is_never_excused() {
    let body = r#"address staging = PINNED(BYTES), outputs[] = {a, b};
        for (int step = 0; step < 6; step++) {
          BLEND(outputs[1 - step % 2], outputs[step % 2]); settle();
          ON(other, COPY(staging, outputs[step % 2], BYTES)); cuCtxSynchronize();
        }"#;
    assert_has(&with_buffers(&[], body).stderr, &["3 times in all: a race between kernel `blend`", "2 errors"]);
}

#[test]
fn each_buffer_may_have_a_stream_whose_kernel_sees_the_other_change() {
    let body = r#"handle own, choose; cuModuleLoadData(&own, ".version 7.0\n.target sm_52\n.address_size 64\n"
          ".entry wait_for(.param .u64 flag, .param .u64 a, .param .u64 b, .param .u32 step) {"
          ".reg .u64 place; .reg .u32 value; .reg .pred is_zero; ld.param.u64 place, [flag];"
          "again: ld.volatile.u32 value, [place]; setp.eq.u32 is_zero, value, 0; @is_zero bra again; ret; }");
        EXPECT(!cuModuleGetFunction(&choose, own, "wait_for"));
        address staging = PINNED(BYTES), inputs[] = {a, b}; handle streams[] = {stream, other};
        volatile unsigned *open = (unsigned*)PINNED(2 * BYTES), *shut = (unsigned*)PINNED(2 * BYTES);
        memset((void*)staging, 0x40, BYTES); *shut = 0;
        for (int step = 0; step < 4; step++) {
          stream = streams[step % 2]; COPY(inputs[step % 2], staging, BYTES);
          LAUNCH(choose, 1, step ? &open : &shut, &a, &b, &step); usleep(20000);
        }
        *shut = 1; cuCtxSynchronize();"#;
    let ran = with_buffers(&[], body);
    assert!(ran.status.success() && !ran.stderr.contains("`cuMemcpyAsync`"), "{}", ran.stderr);
}
