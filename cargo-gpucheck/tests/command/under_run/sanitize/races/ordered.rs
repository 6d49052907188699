//! Right programs with several streams.

use super::*;

/// Four chunks of `whole`, each on a stream of its own, for three rounds.
fn pipeline(launch: &str) -> String {
    format!(
        "address whole = READY(4 * BYTES), staging = PINNED(4 * BYTES); handle lanes[] = {{stream, other, new_stream(), new_stream()}};
        for (int step = 0; step < 12; step++) {{
          address offset = step % 4 * BYTES, chunk = whole + offset;
          ON(lanes[step % 4], COPY(chunk, staging + offset, BYTES); {launch}; COPY(staging + offset, chunk, BYTES));
        }}"
    )
}

#[test]
fn weights_may_be_read_by_many_streams() {
    let body = "address outputs[8]; for (int index = 0; index < 8; index++) outputs[index] = READY(BYTES);
        for (int index = 0; index < 8; index++) ON(new_stream(), BLEND(a, outputs[index]); COPY(outputs[index], a, BYTES));";
    with_buffers(&[], body).assert_nothing_found();
}

#[test]
fn chunks_may_go_through_one_buffer() {
    with_buffers(&[], &pipeline("BLEND(a, chunk)")).assert_nothing_found();
}

#[test]
fn a_chunk_may_be_given_as_a_range_or_as_the_start_and_an_offset() {
    let load = r#"handle own, idle; cuModuleLoadData(&own, ".version 7.0\n.target sm_52\n.address_size 64\n.entry nop(.param .u64 a, .param .u64 b) { ret; }");
        EXPECT(!cuModuleGetFunction(&idle, own, "nop"));"#;
    for arguments in ["&chunk, &(address){chunk + BYTES}", "&whole, &offset"] {
        with_buffers(&[], &format!("{load} {}", pipeline(&format!("LAUNCH(idle, 1, {arguments})"))))
            .assert_nothing_found();
    }
}

#[test]
fn chunks_may_pass_from_a_stream_for_uploads_to_one_for_kernels() {
    let body = "address whole = READY(4 * BYTES), staging = PINNED(BYTES); handle used[4];
        for (int step = 0; step < 12; step++) {
          if (step >= 4) cuStreamWaitEvent(other, used[step % 4], 0);
          ON(other, COPY(whole + step % 4 * BYTES, staging, BYTES)); order(other, stream);
          SAXPY(0, whole, a, 1); cuEventRecord(used[step % 4] = new_event(), stream);
        }";
    with_buffers(&[], body).assert_nothing_found();
}

#[test]
fn two_buffers_may_take_turns() {
    let body = "address staging = PINNED(BYTES), inputs[] = {a, b}; handle used[] = {new_event(), new_event()};
        for (int step = 0; step < 20; step++) {
          cuStreamWaitEvent(other, used[step % 2], 0); ON(other, COPY(inputs[step % 2], staging, BYTES)); order(other, stream);
          BLEND(inputs[step % 2], c); cuEventRecord(used[step % 2], stream);
        }";
    with_buffers(&[], body).assert_nothing_found();
}

#[test]
fn a_programs_own_pool_may_serve_two_streams() {
    let body = "address pool = READY(16 * BYTES), large = pool + BYTES;
        SAXPY(1, READY(15 * BYTES), large, 15 * WORDS); ON(other, BLEND(pool, a)); cuCtxSynchronize();
        SAXPY(1, pool, large, WORDS); ON(other, BLEND(pool, a); COPY(host, pool, BYTES); COPY(host, pool + 2 * BYTES, 4));";
    with_buffers(&[], body).assert_nothing_found();
}

#[test]
fn a_halo_exchange_beside_the_interior_is_at_most_a_warning() {
    let body = "for (int step = 0; step < 4; step++) {
          SAXPY(1, a + 4, b + 4, WORDS - 2);
          ON(other, STORE(b, step); STORE(b + BYTES - 4, step); COPY(c, b, 4); COPY(c + 4, b + BYTES - 4, 4));
          cuCtxSynchronize();
          BLEND(a, c); ON(other, COPY(a, b, 4); COPY(a + BYTES - 4, b + BYTES - 4, 4)); cuCtxSynchronize();
        }";
    let ran = with_buffers(&[], body);
    assert!(ran.status.success() && ran.stderr.contains("gpucheck: no errors"), "{}", ran.stderr);
}

#[test]
fn each_kind_of_wait_gives_its_order() {
    for wait in [
        "order(stream, other)",
        "handle third = new_stream(); order(stream, third); order(third, other); cuStreamDestroy_v2(third)",
        "while (cuStreamQuery(stream)) {}",
        "handle event = new_event(); cuEventRecord(event, stream); while (cuEventQuery(event)) {}",
        "COPY(host, a, 4)",
        "cuMemFree_v2(ALLOCATE(4))",
        "cuMemFreeHost(flag)",
        "STORE(flag, 1); while (*(volatile unsigned*)flag != 1) {}",
        "handle second; cuCtxCreate_v4(&second, 0, 0, 0); cuMemcpyDtoD_v2(ALLOCATE(BYTES), b, BYTES); cuCtxSetCurrent(context)",
        "cuStreamWriteValue32_v2(stream, flag, 0x40000000, 0); cuStreamWaitValue32_v2(other, flag, 0x40000000, 0)",
        "static volatile int is_done; void tell(void* unused) { is_done = 1; } cuLaunchHostFunc(stream, tell, 0); while (!is_done) {}",
        "void* wait(void* own) { cuCtxSetCurrent(context); cuStreamSynchronize(own); return 0; }
        pthread_t thread; pthread_create(&thread, 0, wait, stream); pthread_join(thread, 0)",
    ] {
        with_buffers(&[], &format!("address flag = PINNED(4); BLEND(a, b); {wait}; ON(other, BLEND(b, c));"))
            .assert_nothing_found();
    }
}

#[test]
fn a_wait_on_a_value_may_be_enqueued_ahead_of_what_ends_it() {
    let body = "address flag = PINNED(4); BLEND(a, c); cuCtxSynchronize();
        cuStreamWaitValue32_v2(other, flag, 0x40000000, 0); ON(other, BLEND(b, c));
        FILL(b, BYTES); cuStreamWriteValue32_v2(stream, flag, 0x40000000, 0);";
    with_buffers(&[], body).assert_nothing_found();
}

#[test]
fn kernels_that_add_to_one_buffer_are_no_error_if_one_adds_nothing() {
    let ran = with_buffers(&[], "BLEND(a, c); settle(); ON(other, BLEND_CHANNELS(b, c, 0));");
    ran.assert_found(0, &["warning: a possible race between kernel `blend` and kernel `blend`"]);
    with_buffers(&[], &pipeline("BLEND(chunk, c)")).assert_nothing_found();
}

#[test]
fn a_graph_keeps_the_order_of_its_own_branches() {
    let body =
        "handle graph = CAPTURE(BLEND(a, b); order(stream, other); ON(other, BLEND(b, c)); order(other, stream));
        cuGraphLaunch(graph, stream); cuGraphLaunch(graph, stream); order(stream, other); ON(other, BLEND(c, a));";
    with_buffers(&[], body).assert_nothing_found();
}

#[test]
fn memory_stays_flat_where_streams_come_and_go_and_nothing_waits() {
    let body = "for (int step = 1; step <= 30000; step++) {
          handle passing = new_stream();
          order(stream, passing); ON(passing, COPY(b, a, 4)); order(passing, stream); cuStreamDestroy_v2(passing);
          SAXPY(0, a, b, 1); ON(other, SAXPY(0, a, c, 1));
          if (step == 20000 || step == 30000) print_memory();
        }";
    with_buffers(&[], body).assert_flat();
}

#[test]
fn a_kernel_that_leaves_some_words_alone_is_no_error_beside_a_reader() {
    let body = "float* steps = (float*)PINNED(BYTES); for (int word = 1; word < WORDS - 1; word += 2) steps[word] = 0;
        COPY(a, steps, BYTES); cuCtxSynchronize(); SAXPY(1000.1, a, b, WORDS); settle(); ON(other, BLEND(b, c));";
    with_buffers(&[], body).assert_found(0, &["warning: a possible race between kernel `saxpy` and kernel `blend`"]);
}

#[test]
fn a_kernel_that_writes_some_channels_of_an_image_is_no_error_beside_a_reader() {
    let masks = ["0xff", "0xff00", "0xff000000", "0xffff0000", "0x00ffffff", "0xffffff00"];
    for (background, channels) in masks.into_iter().flat_map(|mask| [(0x3f, mask), (0, mask)]) {
        let body = format!(
            "cuMemsetD8_v2(b, {background}, BYTES); cuCtxSynchronize();
            BLEND_CHANNELS(a, b, {channels}); settle(); ON(other, BLEND(b, c));"
        );
        with_buffers(&[], &body)
            .assert_found(0, &["warning: a possible race between kernel `blend` and kernel `blend`"]);
    }
}

#[test]
fn a_copy_that_may_pick_another_channel_is_an_error_only_if_all_were_written() {
    // That is a `CUDA_MEMCPY2D` of each word's first byte, from the card to the host.
    let rows = "int cuMemcpy2D_v2(size_t*);
        EXPECT(!cuMemcpy2D_v2((size_t[]){0, 0, 2, 0, b, 0, 4, 0, 0, 1, (size_t)host, 0, 0, 1, 1, WORDS}))";
    for (copy, function) in [(rows, "cuMemcpy2D_v2"), ("cuMemcpyDtoH_v2(host, b, 1)", "cuMemcpyDtoH_v2")] {
        let beside =
            |channels: &str| with_buffers(&[], &format!("BLEND_CHANNELS(a, b, {channels}); settle(); {copy};"));
        let race = format!("race between kernel `blend` and `{function}`");
        beside("0xff00").assert_found(0, &[&format!("warning: a possible {race}")]);
        beside("~0u").assert_found(1, &[&format!("a {race}")]);
    }
}
