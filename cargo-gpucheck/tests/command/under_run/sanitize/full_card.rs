//! No check holds a program up, whichever of its launches fills the card and waits for the host.

use super::*;

/// Calls that need no multiprocessor. They have `early`, a buffer from before the launch.
const CALLS: [&str; 4] = [
    "ALLOCATE(64); address pinned; EXPECT(!cuMemHostAlloc(&pinned, 64, 0));",
    "cuMemcpyAsync(FROM_POOL(64), (address)host, 64, stream); cuMemFreeAsync(early, stream);",
    "cuMemcpyAsync((address)host, early, 64, stream);",
    "EXPECT(!cuMemFree_v2(early));",
];

const FILL_CARD: &str = r#"LAUNCH(kernel("wait_for"), 132 * 2048, &(void*){&flag});"#;

/// Each round has the steps, and then the stream `other` must finish before the host sets `flag`. Checks must go on behind that.
#[track_caller]
fn assert_nothing_waits(before: &str, steps: &str) {
    let body = format!(
        "static unsigned flag, gate; alarm(30); handle server = stream, other = new_stream(); {before}
        for (int round = 0; round < 2; round++) {{
          stream = other; address early = ZEROS(64); cuCtxSynchronize(); flag = gate = 0;
          {steps} cuStreamSynchronize(other);
          flag = 1; cuCtxSynchronize();
        }}
        STORE(ALLOCATE(1000) + 1000, 1);"
    );
    sanitize(&[], &body).assert_found(1, &["kernel `store` wrote past the end of a buffer"]);
}

#[test]
fn a_kernel_may_wait_from_its_first_launch_on() {
    for calls in CALLS {
        assert_nothing_waits("", &format!("stream = server; {FILL_CARD} stream = other; {calls}"));
    }
}

#[test]
fn a_kernel_may_wait_only_in_a_later_launch() {
    let warm_up = format!("flag = 1; {FILL_CARD} cuCtxSynchronize(); {FILL_CARD}");
    for calls in CALLS {
        assert_nothing_waits(&warm_up, &format!("stream = server; {FILL_CARD} usleep(50000); stream = other; {calls}"));
    }
}

#[test]
fn a_kernel_may_start_long_after_its_launch() {
    for calls in CALLS {
        let queued = format!("stream = server; HOLD(&gate); {FILL_CARD} stream = other; ALLOCATE(64); FROM_POOL(64);");
        assert_nothing_waits("", &format!("{queued} gate = 1; usleep(50000); {calls}"));
    }
}

#[test]
fn a_kernel_may_be_launched_behind_calls_that_are_still_queued() {
    let open_gate = "void* open(void*) { usleep(400000); gate = 1; }";
    let steps = format!(
        "pthread_create(&(pthread_t){{0}}, 0, open, 0); cuStreamWaitValue32_v2(other, (address)&gate, 1, 0);
        {} stream = server; {FILL_CARD}",
        CALLS[1]
    );
    assert_nothing_waits(open_gate, &steps);
}

#[test]
fn a_kernel_may_take_the_card_as_another_streams_kernel_ends() {
    let steps = format!(
        r#"LAUNCH(kernel("wait_for"), 132 * 2048, &(void*){{&gate}}); usleep(50000);
        stream = server; {FILL_CARD} gate = 1;"#
    );
    assert_nothing_waits("", &steps);
}

/// `stream` passes the gates from `first` on, which open within 2 s. A later kernel on another stream waits for that.
fn overtake(first: u32) -> Ran {
    let body = format!(
        "static unsigned flag, gates[8]; alarm(30); ZEROS(64); cuCtxSynchronize();
        void* open(void*) {{ for (int gate = 0; gate < 8; gate++) usleep(250000), gates[gate] = 1, cuStreamQuery(stream); }}
        pthread_create(&(pthread_t){{0}}, 0, open, 0);
        for (int gate = {first}; gate < 8; gate++) cuStreamWaitValue32_v2(stream, (address)&gates[gate], 1, 0), FROM_POOL(64);
        {{ handle stream = new_stream(); {FILL_CARD} }} cuStreamSynchronize(stream); flag = 1; cuCtxSynchronize();"
    );
    sanitize(&[], &body)
}

#[test]
fn a_kernel_may_be_launched_behind_a_long_queue() {
    overtake(0).assert_nothing_found();
}

#[test]
fn a_kernel_may_be_launched_behind_one_long_piece_of_work() {
    overtake(7).assert_nothing_found();
}

#[test]
fn checks_that_were_called_off_leave_the_buffer_alone_and_are_told_of() {
    for allocate in ["ALLOCATE", "FROM_POOL"] {
        let body = format!(
            "static unsigned flag; alarm(30); {FILL_CARD} usleep(50000); stream = new_stream();
            address late = {allocate}(1000); memset(host, 7, 1000); cuMemcpyAsync(late, (address)host, 1000, stream);
            cuStreamSynchronize(stream); flag = 1; cuCtxSynchronize();
            STORE(late, 0); cuStreamSynchronize(stream);
            cuMemcpyDtoH_v2(host, late, 1000); EXPECT(host[0] == 0 && host[999] == 7); cuMemFree_v2(late);"
        );
        assert_has(sanitize(&[], &body).assert_nothing_found(), &["some checks were left out"]);
    }
}

#[test]
fn a_later_launch_is_not_blamed_for_what_an_unchecked_one_has_done() {
    let body = format!(
        "static unsigned flag; alarm(30); address out = ZEROS(1000); cuCtxSynchronize(); {FILL_CARD} usleep(50000);
        stream = new_stream(); ALLOCATE(4); STORE(out + 1000, 1); flag = 1; cuCtxSynchronize();
        SAXPY(1, out, out, 1); cuCtxSynchronize();"
    );
    sanitize(&[], &body).assert_found(1, &["something wrote past the end of a buffer"]);
}

#[test]
fn a_program_that_fills_the_card_again_and_again_is_held_up_only_a_few_times() {
    let body = format!(
        "static unsigned flag; alarm(40);
        for (int round = 0; round < 100; round++) {{ flag = 0; {FILL_CARD} usleep(5000); ALLOCATE(4); flag = 1; cuCtxSynchronize(); }}"
    );
    sanitize(&[], &body).assert_nothing_found();
}

#[test]
fn freed_memory_comes_back_while_the_card_is_full() {
    let body = format!(
        "static unsigned flag; alarm(30); address large = FROM_POOL(600 << 20); cuCtxSynchronize(); {FILL_CARD} usleep(50000);
        stream = new_stream(); cuMemFreeAsync(large, stream); cuStreamSynchronize(stream);
        FROM_POOL(500 << 20); flag = 1; cuCtxSynchronize();"
    );
    sanitize(&[], &body).assert_nothing_found();
}

#[test]
fn no_stream_is_made_beside_a_running_kernel() {
    let body = "int cuStreamGetId(handle, unsigned long*); unsigned long before, after; ZEROS(4); cuStreamGetId(new_stream(), &before);
        stream = new_stream(); STORE(ZEROS(4), 1); cuStreamGetId(new_stream(), &after); EXPECT(after == before + 2);";
    sanitize(&[], body).assert_nothing_found();
}

#[test]
fn a_stream_has_room_for_as_many_launches_as_without_checks() {
    for buffer in ["ZEROS(64)", "PINNED(64)"] {
        let body = format!(
            "static unsigned gate; alarm(30); static address out[1015];
            for (int step = 0; step < 1015; step++) out[step] = step % 8 ? out[step - 1] : {buffer};
            cuCtxSynchronize(); HOLD(&gate);
            for (int step = 0; step < 1015; step++) STORE(out[step], step);
            gate = 1; cuCtxSynchronize();"
        );
        sanitize(&[], &body).assert_nothing_found();
    }
}

#[test]
fn checks_wait_with_their_stream() {
    for options in [&[][..], &["--no-guards"]] {
        let body = "static unsigned gate; address pinned = PINNED(100); HOLD(&gate);
            address unset = FROM_POOL(100), short_one = FROM_POOL(100);
            STORE(short_one + 100, 1); cuMemcpyAsync(pinned, unset, 100, stream); gate = 1; cuStreamSynchronize(stream);";
        let titles = [
            "kernel `store` wrote past the end of a buffer",
            "`cuMemcpyAsync` downloads memory that nothing has written",
        ];
        sanitize(options, body).assert_found(1, &titles);
    }
}

#[test]
fn the_last_launch_of_a_long_queue_is_sampled_too() {
    let body = "static unsigned gate; address a = READY(BYTES), b = READY(BYTES), c = READY(BYTES);
        void* open(void*) { usleep(500000); gate = 1; cuStreamQuery(stream); } pthread_create(&(pthread_t){0}, 0, open, 0);
        HOLD(&gate); for (int step = 0; step < 600; step++) SAXPY(0, a, b, 1);
        BLEND(a, c); settle(); cuMemcpyDtoH_v2(host, c, BYTES);";
    sanitize(&[], body).assert_found(1, &["a race between kernel `blend` and `cuMemcpyDtoH_v2`"]);
}

#[test]
fn a_launch_that_was_not_sampled_is_not_taken_for_a_reader() {
    let stuck = "HOLD(&gate); for (int step = 0; step < 600; step++) SAXPY(0, a, a, 1);";
    let late = "for (int step = 0; step < 1100; step++) SAXPY(0, a, a, 1);";
    for (before, has_lacked_room) in [(stuck, true), (late, false)] {
        let body = format!(
            "static unsigned gate; handle other = new_stream(); address a = READY(BYTES), b = READY(BYTES); {before}
            STORE(b, 1); gate = 1; settle(); ON(other, BLEND(a, b)); cuCtxSynchronize();"
        );
        let ran = sanitize(&[], &body);
        let report = ran.assert_found(0, &["warning: a possible race between kernel `store` and kernel `blend`"]);
        assert_eq!(report.contains("some checks were left out"), has_lacked_room);
    }
}
