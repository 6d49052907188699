//! Green contexts. Each counts as a user of its primary context, which owns its memory and its modules.

use super::contexts::{primary_context, release, retain, tell_of_stream};
use crate::call::Call;
use crate::driver::{self, Handle, SUCCESS, Status, output};
use crate::lock::lock;
use crate::process::Green;
use crate::protocol::record::Step;
use crate::quiet::quietly;
use std::sync::atomic::Ordering::Relaxed;

entry_points! {
    fn cuGreenCtxCreate(out: *const Handle, _resources: Handle, device: u32, _flags: u32) => |call| {
        let status = retain(call, device);
        if status == SUCCESS {
            note(call, *out, device);
        }
        status
    };
    fn cuGreenCtxDestroy(green: Handle) => |call| destroy(call, green);
    fn cuGreenCtxStreamCreate(out: *const Handle, _green: Handle, flags: u32, _priority: i32) => |call| {
        call.make_and(|| tell_of_stream(call, *out, flags))
    };
}

/// The handle that a green context has as the current one, or as a stream's.
fn as_context(green: Handle) -> Option<Handle> {
    quietly(|| output(|context| driver::cuCtxFromGreenCtx(context, green)))
}

fn note(call: &Call<'_>, green: Handle, device: u32) {
    let Some((context, primary)) = as_context(green).zip(primary_context(device)) else { return };
    lock(&call.process.greens).insert(context, Green { primary, device });
    call.tell_order(Step::Green { context, primary });
    if let Some(sanitizer) = &call.process.sanitizer {
        sanitizer.add_green_context(context, primary, &call.process.writer);
    }
}

fn destroy(call: &Call<'_>, green: Handle) -> Status {
    let Some(context) = as_context(green) else { return call.make() };
    let Some(Green { device, .. }) = lock(&call.process.greens).remove(&context) else { return call.make() };
    call.process.ended_contexts.fetch_add(1, Relaxed);
    call.tell_order(Step::GreenEnded { context });
    if let Some(marks) = &call.process.marks {
        marks.forget(context);
    }
    if let Some(sanitizer) = &call.process.sanitizer {
        sanitizer.end_green_context(context);
    }
    release(call, device)
}
