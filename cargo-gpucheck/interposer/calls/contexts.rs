//! Contexts, modules and streams, as they come and go.

use crate::call::{Call, Request};
use crate::driver::{self, Handle, SUCCESS, Status, output};
use crate::holds;
use crate::lock::lock;
use crate::protocol::record::{Record, Step};
use crate::quiet::quietly;
use std::sync::atomic::Ordering::Relaxed;

entry_points! {
    fn cuInit(_flags: u32) => |call| call.process.dumps.turn_on_during(|| call.make());

    fn cuCtxCreate_v2(_out: usize, _flags: u32, device: u32) => |call| create(call, device);
    fn cuCtxCreate_v3(_out: usize, _affinities: usize, _count: i32, _flags: u32, device: u32) => |call| create(call, device);
    fn cuCtxCreate_v4(_out: usize, _parameters: usize, _flags: u32, device: u32) => |call| create(call, device);
    fn cuCtxDestroy(context: Handle) => |call| end(call, context);
    fn cuCtxDestroy_v2(context: Handle) => |call| end(call, context);
    fn cuDevicePrimaryCtxRetain(_out: usize, device: u32) => |call| retain(call, device);
    fn cuDevicePrimaryCtxRelease(device: u32) => |call| release(call, device);
    fn cuDevicePrimaryCtxRelease_v2(device: u32) => |call| release(call, device);
    fn cuDevicePrimaryCtxReset(device: u32) => |call| reset(call, device);
    fn cuDevicePrimaryCtxReset_v2(device: u32) => |call| reset(call, device);

    fn cuModuleLoad(out: *const Handle, _path: usize) => |call| call.make_and(|| note_module(call, *out));
    fn cuModuleLoadData(out: *const Handle, _image: usize) => |call| call.make_and(|| note_module(call, *out));
    fn cuModuleLoadDataEx(out: *const Handle, _image: usize, _count: u32, _options: usize, _values: usize) => |call| {
        call.make_and(|| note_module(call, *out))
    };
    fn cuModuleLoadFatBinary(out: *const Handle, _image: usize) => |call| call.make_and(|| note_module(call, *out));
    fn cuModuleUnload(module: Handle) => |call| {
        let context = lock(&call.process.modules).remove(&module);
        unload(call, context)
    };
    // It waits only in the contexts that have loaded it, and those are not known.
    fn cuLibraryUnload(_library: Handle) => |call| unload(call, None);

    // Each of these may load a kernel, which waits for all that run.
    fn cuModuleGetFunction(_out: usize, _module: Handle, _name: usize) => |call| call.make();
    fn cuLibraryLoadData(
        _out: usize, _image: usize, _options: usize, _values: usize, _count: u32, _own_options: usize, _own_values: usize,
        _own_count: u32,
    ) => |call| call.make();
    fn cuLibraryGetModule(_out: usize, _library: Handle) => |call| call.make();
    fn cuKernelGetFunction(_out: usize, _kernel: Handle) => |call| call.make();
    fn cuKernelGetAttribute(_out: usize, _attribute: u32, _kernel: Handle, _device: u32) => |call| call.make();
    fn cuKernelSetAttribute(_attribute: u32, _value: i32, _kernel: Handle, _device: u32) => |call| call.make();
    fn cuFuncLoad(_function: Handle) => |call| call.make();
    fn cuFuncGetAttribute(_out: usize, _attribute: u32, _function: Handle) => |call| call.make();
    fn cuFuncSetAttribute(_function: Handle, _attribute: u32, _value: i32) => |call| call.make();
    fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        _out: usize, _function: Handle, _threads: i32, _shared_bytes: usize, _flags: u32,
    ) => |call| call.make();

    fn cuStreamCreate(out: *const Handle, flags: u32) => |call| call.make_and(|| tell_of_stream(call, *out, flags));
    fn cuStreamCreateWithPriority(out: *const Handle, flags: u32, _priority: i32) => |call| call.make_and(|| tell_of_stream(call, *out, flags));
    fn cuStreamDestroy(stream: Handle) => |call| destroy_stream(call, stream);
    fn cuStreamDestroy_v2(stream: Handle) => |call| destroy_stream(call, stream);
}

fn create(call: &Call<'_>, device: u32) -> Status {
    call.make_with(Request { device: Some(device), ..Request::default() })
}

pub(super) fn retain(call: &Call<'_>, device: u32) -> Status {
    let status = create(call, device);
    if status == SUCCESS {
        *lock(&call.process.primary_users).entry(device).or_default() += 1;
    }
    status
}

/// Only the last release ends the context, and only that one waits for its work.
pub(super) fn release(call: &Call<'_>, device: u32) -> Status {
    let users = lock(&call.process.primary_users).get_mut(&device).map(|users| {
        *users = users.saturating_sub(1);
        *users
    });
    if users != Some(0) {
        return call.make();
    }
    let Some(context) = primary_context(device) else { return call.make() };
    before_end(call, context);
    let status = call.process.kernels.unload(|| call.make());
    // Another thread may have retained it meanwhile.
    if primary_context(device).is_none() {
        after_end(call, context);
    }
    status
}

fn reset(call: &Call<'_>, device: u32) -> Status {
    primary_context(device).map_or_else(|| call.make(), |context| end(call, context))
}

fn end(call: &Call<'_>, context: Handle) -> Status {
    before_end(call, context);
    call.process.kernels.unload(|| call.make_and(|| after_end(call, context)))
}

/// `None` unless it is active.
pub(super) fn primary_context(device: u32) -> Option<Handle> {
    quietly(|| {
        output(|is_active| driver::cuDevicePrimaryCtxGetState(device, &mut 0, is_active))
            .filter(|&is_active| is_active != 0)?;
        let context = output(|context| driver::cuDevicePrimaryCtxRetain(context, device))?;
        _ = driver::cuDevicePrimaryCtxRelease_v2(device);
        Some(context)
    })
}

fn before_end(call: &Call<'_>, context: Handle) {
    holds::before_teardown(call, Some(context));
    if let Some(sanitizer) = &call.process.sanitizer
        && !call.process.holds.is_exiting()
    {
        call.wait(|| sanitizer.before_context_end(context, &call.process.writer));
    }
    if let Some(marks) = &call.process.marks {
        marks.forget(context);
    }
}

fn after_end(call: &Call<'_>, context: Handle) {
    call.process.ended_contexts.fetch_add(1, Relaxed);
    call.process.captures.forget(|origin| origin.context == context);
    lock(&call.process.modules).retain(|_, &mut home| home != context);
    call.write(Record::ContextEnded { context });
    if let Some(budget) = call.process.budget() {
        budget.end_context(context);
    }
    if let Some(sanitizer) = &call.process.sanitizer {
        sanitizer.end_context(context);
    }
}

fn note_module(call: &Call<'_>, module: Handle) {
    lock(&call.process.modules).insert(module, call.process.owner_of(driver::current_context()));
}

fn unload(call: &Call<'_>, context: Option<Handle>) -> Status {
    holds::before_teardown(call, context);
    call.process.kernels.unload(|| call.make())
}

pub(super) fn tell_of_stream(call: &Call<'_>, handle: Handle, flags: u32) {
    const NON_BLOCKING: u32 = 1;
    if call.tells_order() {
        if let Some(sanitizer) = &call.process.sanitizer {
            sanitizer.note_new_stream();
        }
        let stream = call.stream(handle);
        call.with_stack(|stack| {
            call.tell_order(Step::StreamCreated { stream, is_blocking: flags & NON_BLOCKING == 0, stack })
        });
    }
}

fn destroy_stream(call: &Call<'_>, handle: Handle) -> Status {
    // Once the call has returned, another thread's new stream may have the handle.
    if handle > crate::streams::PER_THREAD {
        let stream = call.stream(handle);
        call.process.captures.forget(|&origin| origin == stream);
        if let Some(sanitizer) = &call.process.sanitizer {
            sanitizer.end_stream(stream);
        }
        call.write(Record::StreamEnded { stream });
    }
    call.make()
}
