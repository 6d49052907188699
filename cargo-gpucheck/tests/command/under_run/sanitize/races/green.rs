//! The order between green contexts and their primary one.

use super::found::TWO_KERNELS;
use super::*;

const STREAMS: [&str; 3] = ["0", "new_stream()", "new_stream_of(green)"];

fn in_green_context(body: &str) -> Ran {
    with_buffers(&[], &format!("handle green = enter_green_context(); {body} cuCtxSetCurrent(context);"))
}

#[test]
fn a_wait_for_the_primary_context_covers_a_green_ones_streams() {
    for stream in STREAMS {
        for wait in ["cuCtxSynchronize()", "cuMemFree_v2(ALLOCATE(4))"] {
            in_green_context(&format!("ON({stream}, BLEND(a, b)); cuCtxSetCurrent(context); {wait}; BLEND(b, c);"))
                .assert_nothing_found();
        }
    }
}

#[test]
fn a_free_in_a_green_context_waits_for_the_primary_one() {
    const WRITE_COMBINED: u32 = 4;
    for flags in [0, WRITE_COMBINED] {
        let body = format!(
            "address pinned; cuMemHostAlloc(&pinned, 4, {flags}); BLEND(a, b); cuMemFreeHost(pinned); ON(0, BLEND(b, c));"
        );
        in_green_context(&body).assert_nothing_found();
    }
}

#[test]
fn a_sync_of_a_green_context_does_not_cover_another() {
    for stream in STREAMS {
        let body = format!(
            "handle second; cuCtxFromGreenCtx(&second, green); green = enter_green_context();
            ON({stream}, BLEND(a, b)); settle(); cuCtxSetCurrent(second); cuCtxSynchronize(); ON(0, BLEND(b, c));"
        );
        in_green_context(&body).assert_found(1, &[TWO_KERNELS]);
    }
}

#[test]
fn a_green_contexts_stream_does_not_block_its_null_stream() {
    let ran = in_green_context("ON(new_stream_of(green), BLEND(a, b)); settle(); ON(0, BLEND(b, c));");
    assert_has(&row(ran.assert_found(1, &[TWO_KERNELS]), "first"), &["non-blocking stream 3 (from "]);
}

#[test]
fn a_green_contexts_work_outlasts_its_end() {
    let with_wait = |wait: &str| {
        in_green_context(&format!(
            "handle own = new_stream_of(green); ON(own, BLEND(a, b)); settle(); cuStreamDestroy_v2(own);
            cuCtxSetCurrent(context); EXPECT(!cuGreenCtxDestroy(green)); {wait}; BLEND(b, c);"
        ))
    };
    with_wait("cuCtxSynchronize()").assert_nothing_found();
    with_wait("").assert_found(1, &[TWO_KERNELS]);
}
