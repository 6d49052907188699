//! A right program does under `sanitize` what it does without.

use super::*;

#[test]
fn questions_about_a_buffer_are_answered_for_it_and_not_for_its_mapping() {
    let body = "use_up_early_unmappings();
        address out = FROM_POOL(1000), first, id, later_id; size_t bytes;
        EXPECT(!cuMemGetAddressRange_v2(&first, &bytes, out + 999) && first == out && bytes == 1000);
        EXPECT(cuMemGetAddressRange_v2(&first, &bytes, out - 1));
        #define ID(place) cuPointerGetAttributes(1, &(int){7}, &(void*){&place}, out)
        EXPECT(!ID(id) && id);
        cuMemFreeAsync(out, stream);
        EXPECT(!ID(later_id) && !later_id);
        for (address again; (again = FROM_POOL(1000)) != out;) cuMemFreeAsync(again, stream);
        EXPECT(!ID(later_id) && later_id && later_id != id);";
    sanitize(&[], body).assert_nothing_found();
}

#[test]
fn the_quarantine_counts_as_free_and_gives_way_to_any_allocation() {
    let body = "size_t before, after, total; cuMemGetInfo_v2(&before, &total);
        use_up_early_unmappings();
        cuMemGetInfo_v2(&after, &total); EXPECT(after == before);
        cuMemFree_v2(ALLOCATE(before - (4 << 20)));
        use_up_early_unmappings();
        address managed; EXPECT(!cuMemAllocManaged(&managed, before - (4 << 20), 2));";
    sanitize(&[], body).assert_nothing_found();
}

#[test]
fn a_program_that_no_longer_fits_is_told_what_the_guards_take() {
    let ran = sanitize(
        &[],
        "for (int index = 0; index < 20; index++) ALLOCATE(4); address out; return !!cuMemAlloc_v2(&out, 1000 << 20);",
    );
    assert_has(
        ran.assert_found(1, &["out of memory in `cuMemAlloc_v2`"]),
        &["42.00 MiB  taken by `sanitize`'s guards"],
    );
}

#[test]
fn a_mapping_goes_to_another_stream_only_once_its_own_has_finished_with_it() {
    let body = "static unsigned flag; use_up_early_unmappings();
        handle held = stream; address late = ZEROS(64), result = ZEROS(64);
        STORE(late, 0x3f800000); HOLD(&flag); SAXPY(1, late, result, 1); cuMemFreeAsync(late, held);
        cuStreamDestroy_v2(held); stream = new_stream();
        for (int round = 0; round < 300; round++) { address other = ZEROS(64); EXPECT(other != late); cuMemFreeAsync(other, stream); }
        flag = 1; cuCtxSynchronize();
        cuMemcpyDtoH_v2(host, result, 4); EXPECT(*(float*)host == 1);";
    sanitize(&[], body).assert_nothing_found();
}

#[test]
fn a_word_that_a_kernel_does_not_use_may_point_into_a_buffer_that_another_stream_makes_and_frees() {
    for options in [&[][..], &["--no-guards"]] {
        let body = r#"static unsigned first, second; handle idle, own, owner = stream, stranger = new_stream();
            cuModuleLoadData(&own, ".version 7.0 .entry nop(.param .align 8 .b8 all[16])");
            cuModuleGetFunction(&idle, own, "nop");
            HOLD(&first); address all[] = {FROM_POOL(100), 0};
            stream = stranger; LAUNCH(idle, 1, all); HOLD(&second); LAUNCH(idle, 1, all);
            stream = owner; first = 1; cuMemFreeAsync(all[0], stream); cuStreamSynchronize(stream);
            for (int round = 0; round < 300; round++) cuMemFreeAsync(ZEROS(2000), stream);
            second = 1; cuCtxSynchronize();"#;
        sanitize(options, body).assert_nothing_found();
    }
}

#[test]
fn sizes_in_demand_and_frees_in_stream_order_keep_every_check() {
    let body = "use_up_early_unmappings(); address all[40];
        for (int round = 0; round < 30; round++) {
          for (int index = 0; index < 40; index++) all[index] = FROM_POOL(100 + index % 2 * 8);
          if (round == 29) cuStreamSynchronize(stream), cuMemcpyDtoH_v2(host, all[7], 108), STORE(all[8] + 100, 1);
          for (int index = 0; index < 40; index++) cuMemFreeAsync(all[index], stream);
        }";
    let (_place, mut command) = prepared(&[], body);
    let titles = [
        "`cuMemcpyDtoH_v2` downloads memory that nothing has written",
        "kernel `store` wrote past the end of a buffer",
    ];
    Ran::of(command.env("GPUCHECK_STAND_IN", "large-card")).assert_found(1, &titles);
}

#[test]
fn a_capture_gets_no_node_and_stays_whole_while_other_streams_allocate() {
    let body = "address out = ZEROS(64), in = ZEROS(64); handle graph, captured = stream; size_t nodes;
        cuStreamBeginCapture_v2(captured, 2); SAXPY(1, in, out, 16);
        stream = new_stream(); cuMemFreeAsync(ZEROS(64), stream); cuMemFree_v2(ALLOCATE(64));
        EXPECT(!cuStreamEndCapture(captured, &graph) && !cuGraphGetNodes(graph, 0, &nodes) && nodes == 1);";
    sanitize(&[], body).assert_nothing_found();
}

#[test]
fn a_contexts_end_gives_back_its_mappings_and_a_new_one_is_checked() {
    let body =
        "size_t before, after, total; cuMemGetInfo_v2(&before, &total); use_up_early_unmappings(); ALLOCATE(100 << 20);
        cuDevicePrimaryCtxReset_v2(0); stream = new_stream();
        cuMemGetInfo_v2(&after, &total); EXPECT(after >= before);
        STORE(ALLOCATE(1000) + 1000, 1);";
    sanitize(&[], body).assert_found(1, &["kernel `store` wrote past the end of a buffer"]);
}

#[test]
fn threads_on_their_own_streams_and_on_a_shared_one_get_their_own_results() {
    let body = r#"handle shared = stream;
        void* work(void* is_sharing) {
          cuCtxSetCurrent(context);
          for (int step = 0; step < 400; step++) {
            handle stream = is_sharing ? shared : new_stream();
            unsigned value = 0;
            address out = FROM_POOL(4 + step % 7 * 4);
            STORE(out, step); cuStreamSynchronize(stream); cuMemcpyDtoH_v2(&value, out, 4); EXPECT(value == step);
            cuMemFreeAsync(out, stream);
            if (!is_sharing) cuStreamDestroy_v2(stream);
          }
          return 0;
        }
        pthread_t threads[4];
        for (long index = 0; index < 4; index++) pthread_create(&threads[index], 0, work, (void*)(index % 2));
        for (int index = 0; index < 4; index++) pthread_join(threads[index], 0);"#;
    assert_has(sanitize(&[], body).assert_nothing_found(), &["1600 launches and 1601 buffers"]);
}

#[test]
fn the_programs_memory_and_the_commands_stay_flat() {
    let body = "for (int step = 1; step <= 120000; step++) {
          address passing = FROM_POOL(4 + step % 1000);
          STORE(passing, step);
          cuMemFreeAsync(passing, stream);
          if (step == 40000 || step == 120000) print_memory();
        }";
    sanitize(&[], body).assert_flat();
}

#[test]
fn no_call_waits_for_a_stream_that_waits_for_the_host() {
    for work in [
        "cuMemFreeAsync(FROM_POOL(64), stream); address large; EXPECT(cuMemAllocAsync(&large, 2ull << 30, stream) == 2);",
        "cuMemFreeAsync(FROM_POOL(64), stream); address large; EXPECT(cuMemAllocAsync(&large, 1020 << 20, stream) == 2);",
        "address out = FROM_POOL(64); for (int step = 0; step < 1000; step++) STORE(out, 1);",
        "EXPECT(!cuMemFree_v2(FROM_POOL(100)));",
        "for (int index = 0; index < 300; index++) { stream = 0; address out = FROM_POOL(4); stream = new_stream(); HOLD(&flag); STORE(out, 1); EXPECT(!cuMemFreeAsync(out, stream)); }",
        "stream = 0; address out = FROM_POOL(4); handle other; cuDevicePrimaryCtxRetain(&other, 1); cuCtxSetCurrent(other); stream = new_stream(); HOLD(&flag); EXPECT(!cuMemFreeAsync(out, stream));",
    ] {
        let body = format!(
            "static unsigned flag; alarm(20); use_up_early_unmappings(); for (int index = 0; index < 4; index++) ALLOCATE(4); HOLD(&flag); {work} flag = 1; cuCtxSynchronize();"
        );
        sanitize(&["--only=memory"], &body).assert_nothing_found();
    }
}

#[test]
fn a_green_context_leaves_nothing_behind() {
    let body = "size_t free[3], total;
        for (int round = 0; round < 3; round++) {
          handle green = enter_green_context(); stream = new_stream();
          cuMemFreeAsync(ZEROS(64), stream); cuStreamDestroy_v2(stream);
          cuCtxSetCurrent(context); EXPECT(!cuGreenCtxDestroy(green));
          cuMemGetInfo_v2(&free[round], &total);
        }
        EXPECT(free[2] == free[0]);";
    assert_has(sanitize(&[], body).assert_nothing_found(), &["4 buffers"]);
}

#[test]
fn a_green_context_may_be_the_last_user_of_the_primary_one() {
    let body = r#"handle green = enter_green_context(); cuDevicePrimaryCtxRelease_v2(0);
        ALLOCATE(64); EXPECT(!cuGreenCtxDestroy(green));
        enter_green_context(); EXPECT(!cuModuleLoad(&module, "kernels.ptx")); stream = new_stream();
        EXPECT(!STORE(ZEROS(1000) + 1000, 1)); cuCtxSynchronize();"#;
    sanitize(&[], body).assert_found(1, &["kernel `store` wrote past the end of a buffer"]);
}

#[test]
fn the_unload_of_a_module_that_outlasts_its_green_context_waits_in_the_primary_one() {
    let body = r#"handle green = enter_green_context(), own; EXPECT(!cuModuleLoad(&own, "kernels.ptx"));
        cuCtxSetCurrent(context); EXPECT(!cuGreenCtxDestroy(green));
        static volatile unsigned* flag; flag = (void*)PINNED(4); *flag = 0; HOLD((void*)flag);
        void* release(void* unused) { usleep(500000); *flag = 1; return 0; }
        pthread_t thread; pthread_create(&thread, 0, release, 0);
        EXPECT(!cuModuleUnload(own) && *flag);"#;
    sanitize(&[], body).assert_nothing_found();
}

#[test]
fn the_poison_does_not_land_on_what_another_stream_has_written_meanwhile() {
    let through_a_struct = r#"handle own, function; unsigned long all[] = {out, 0};
        cuModuleLoadData(&own, ".version 7.0 .entry store(.param .align 8 .b8 all[16], .param .u32 value)");
        cuModuleGetFunction(&function, own, "store"); LAUNCH(function, 1, all, &(unsigned){0x07070707})"#;
    for write in ["cuMemsetD8Async(out, 7, 4, stream)", "STORE(out, 0x07070707)", through_a_struct] {
        let body = format!(
            "static unsigned flag; HOLD(&flag); address out = FROM_POOL(4); stream = new_stream(); {write};
            flag = 1; cuCtxSynchronize(); cuMemcpyDtoH_v2(host, out, 4); EXPECT(host[0] == 7);"
        );
        sanitize(&["--only=memory"], &body).assert_nothing_found();
    }
}

#[test]
fn a_large_free_gives_its_memory_back_at_once() {
    let body = r#"use_up_early_unmappings(); cuMemFree_v2(ALLOCATE(500 << 20));
        size_t card[4]; ((void (*)(size_t, size_t*))dlsym(0, "stand_in_card"))(0, card); EXPECT(card[0] > 900 << 20);"#;
    sanitize(&[], body).assert_nothing_found();
}
