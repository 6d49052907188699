//! Only 12 streams have unfinished checks at once, so that kernels which wait cannot block all of the card's queues.

use super::*;

const NOTHING_CHECKED: &str = "warning: no launch or download is checked";
const TWELVE_WAIT: &str =
    "static unsigned gate; alarm(30); address other = ZEROS(64), out = ZEROS(1000); cuCtxSynchronize();
    for (int index = 0; index < 12; index++) { stream = new_stream(); HOLD(&gate); SAXPY(0, other, other, 1); }";

#[test]
fn the_card_gets_all_its_queues() {
    sanitize(&[], r#"EXPECT(!strcmp(getenv("CUDA_DEVICE_MAX_CONNECTIONS"), "32"));"#).assert_nothing_found();
}

#[test]
fn a_programs_own_few_queues_are_left_to_it() {
    let with_queues = |queues: &str, body: &str| {
        let (_place, mut command) = prepared(&[], body);
        Ran::of(command.env("CUDA_DEVICE_MAX_CONNECTIONS", queues))
    };
    let body = r#"EXPECT(!strcmp(getenv("CUDA_DEVICE_MAX_CONNECTIONS"), "1")); STORE(ZEROS(1000) + 1000, 1); cuCtxSynchronize();"#;
    let ran = with_queues("1", body);
    ran.assert_found(1, &[NOTHING_CHECKED, "something wrote past the end of a buffer"]);
    with_queues("10", "STORE(ZEROS(1000) + 1000, 1); cuCtxSynchronize();")
        .assert_found(1, &["kernel `store` wrote past the end of a buffer"]);
}

#[test]
fn a_program_that_takes_the_queues_away_draws_a_warning_even_if_quiet() {
    let (place, _) = prepared(&[], "ZEROS(4);");
    let wrapped = ["env", "CUDA_DEVICE_MAX_CONNECTIONS=1", "./program"];
    let ran = Ran::of(place.command("sanitize", &["-q", "--deny-warnings"]).args(wrapped));
    assert_eq!(ran.status.code(), Some(1), "{}", ran.stderr);
    assert_has(&ran.stderr, &[NOTHING_CHECKED, "CUDA_DEVICE_MAX_CONNECTIONS=32"]);
}

#[test]
fn another_stream_waits_for_one_of_them_and_keeps_its_checks() {
    let body = format!(
        "{TWELVE_WAIT} void* open(void*) {{ usleep(100000); gate = 1; cuStreamQuery(0); }}
        pthread_create(&(pthread_t){{0}}, 0, open, 0); stream = new_stream(); STORE(out + 1000, 1); cuCtxSynchronize();"
    );
    let ran = sanitize(&[], &body);
    assert!(!ran.assert_found(1, &["kernel `store` wrote past the end of a buffer"]).contains("left out"));
}

#[test]
fn if_they_stand_still_the_others_go_unchecked_and_no_later_launch_is_blamed() {
    let body = format!(
        "{TWELVE_WAIT} for (int index = 0; index < 100; index++) {{ stream = new_stream(); STORE(out + 1000, 1); cuStreamSynchronize(stream); }}
        gate = 1; cuCtxSynchronize(); SAXPY(1, out, out, 1); cuCtxSynchronize();"
    );
    let ran = sanitize(&[], &body);
    let report = ran.assert_found(1, &["something wrote past the end of a buffer"]);
    assert_has(report, &["a launch whose checks were left out", "some checks were left out"]);
}

#[test]
fn an_unchecked_launch_is_not_taken_for_a_reader() {
    let body = format!(
        "address a = READY(BYTES), b = READY(BYTES); handle own = stream; {TWELVE_WAIT} stream = new_stream(); STORE(b, 1);
        gate = 1; cuStreamQuery(0); ON(own, BLEND(a, b)); cuCtxSynchronize();"
    );
    sanitize(&[], &body).assert_found(0, &["warning: a possible race between kernel `store` and kernel `blend`"]);
}

#[test]
fn a_buffer_from_an_unchecked_stream_has_its_guard_and_its_canaries() {
    let body = format!(
        "{TWELVE_WAIT} stream = new_stream(); address late = FROM_POOL(1000); STORE(late + 1000, 1);
        cuMemFreeAsync(late, stream); gate = 1; cuCtxSynchronize();"
    );
    let ran = sanitize(&[], &body);
    let report = ran.assert_found(1, &["something wrote past the end of a buffer"]);
    assert!(!report.contains("could not be guarded") && !report.contains("canaries alone"), "{report}");
}

#[test]
fn frees_on_streams_that_end_with_no_wait_give_their_memory_back() {
    let body = "use_up_early_unmappings(); size_t at_first, now, total; cuMemGetInfo_v2(&at_first, &total);
        for (int index = 0; index < 300; index++) {
          stream = new_stream(); cuMemFreeAsync(FROM_POOL(64 + index), stream); cuStreamDestroy_v2(stream);
          cuMemGetInfo_v2(&now, &total); EXPECT(now + total / 8 > at_first);
        }";
    sanitize(&[], body).assert_nothing_found();
}

#[test]
fn another_threads_allocations_do_not_prolong_the_wait_for_them() {
    let body = format!(
        "{TWELVE_WAIT} void* allocate(void*) {{ cuCtxSetCurrent(context); while (!gate) ALLOCATE(4), usleep(300000); }}
        pthread_t thread; pthread_create(&thread, 0, allocate, 0);
        stream = new_stream(); STORE(out, 1); gate = 1; pthread_join(thread, 0); cuCtxSynchronize();"
    );
    assert_has(sanitize(&[], &body).assert_nothing_found(), &["some checks were left out"]);
}
