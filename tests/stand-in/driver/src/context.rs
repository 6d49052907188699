//! Contexts, and each thread's stack of them.

use crate::{Gpu, Handle, Outcome, device, dump, refuse, this_thread};
use std::cell::Cell;
use std::collections::BTreeMap;

const INVALID_CONTEXT: i32 = 201;
const CONTEXT_IS_DESTROYED: i32 = 709;
/// A real one takes about 500 MiB, and could not be made in this much.
const ROOM_FOR_A_CONTEXT: usize = 65 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Context {
    pub handle: Handle,
    pub device: usize,
    pub is_green: bool,
}

impl Context {
    pub fn primary(device: usize) -> Self {
        Self { handle: 0x1000 * (device + 1), device, is_green: false }
    }

    /// A green context's memory and events are its primary one's.
    pub fn owner(self) -> Self {
        if self.is_green { Self::primary(self.device) } else { self }
    }
}

#[derive(Default)]
pub struct Contexts {
    primary_users: [usize; 2],
    non_primary: BTreeMap<Handle, Context>,
    /// A real handle comes back after a while. Here it does so at once, so that a test can count on it.
    destroyed: Vec<Context>,
    /// Each living context's, from when it is first asked for. None is used again.
    ids: BTreeMap<Context, u64>,
    /// What lies under each thread's current context. It is not thread-local, since a `Vec` there
    /// would be gone for the calls that a thread's other destructors make.
    pushed_aside: BTreeMap<u64, Vec<Handle>>,
}

thread_local! {
    static CURRENT: Cell<Handle> = const { Cell::new(0) };
}

impl Contexts {
    pub fn get(&self, handle: Handle) -> Outcome<Context> {
        let primary = [0, 1].map(Context::primary).into_iter().find(|primary| primary.handle == handle);
        Ok(primary.or_else(|| self.non_primary.get(&handle).copied()).ok_or(CONTEXT_IS_DESTROYED)?)
    }

    pub fn current(&self) -> Outcome<Context> {
        match CURRENT.get() {
            0 => refuse(INVALID_CONTEXT, "No CUDA context is current to the calling thread"),
            handle => self.get(handle),
        }
    }

    fn push(&mut self, handle: Handle) {
        match CURRENT.replace(handle) {
            0 => {}
            covered => self.pushed_aside.entry(this_thread()).or_default().push(covered),
        }
    }

    fn pop(&mut self) -> Handle {
        CURRENT.replace(self.pushed_aside.get_mut(&this_thread()).and_then(Vec::pop).unwrap_or(0))
    }
}

impl Gpu {
    pub fn healthy_context(&self) -> Outcome<Context> {
        let context = self.contexts.current()?;
        self.healthy(context.device)?;
        Ok(context)
    }

    fn synchronize(&mut self, context: Context) -> Outcome {
        self.surface(context.device)?;
        self.captures.break_if(|captured| captured.context == context)?;
        self.memory.idle[context.device] = 0;
        self.wait_for_streams(context.device, move |stream| [stream.context, stream.context.owner()].contains(&context))
    }

    fn release_primary(&mut self, device: usize) {
        self.contexts.primary_users[device] -= 1;
        if self.contexts.primary_users[device] == 0 {
            self.forget(Context::primary(device));
        }
    }

    fn forget(&mut self, context: Context) {
        dump::spoil();
        self.contexts.ids.remove(&context);
        self.memory.forget_registered(context);
        self.streams.forget(context);
        self.queues.forget(context);
        self.events.forget(context);
        self.captures.forget_if(|captured| captured.context == context);
    }
}

entry_points! {
    fn cuDevicePrimaryCtxRetain(gpu, context: *mut Handle, device: usize) {
        let device = device::valid(device)?;
        if gpu.contexts.primary_users[device] == 0 && gpu.memory.free_on(device) < ROOM_FOR_A_CONTEXT { return Err(2.into()) }
        gpu.contexts.primary_users[device] += 1;
        dump::listen_for_requests();
        *context = Context::primary(device).handle;
    }
    fn cuDevicePrimaryCtxRelease_v2(gpu, device: usize) { gpu.release_primary(device::valid(device)?) }
    fn cuDevicePrimaryCtxReset_v2(gpu, device: usize) { gpu.forget(Context::primary(device::valid(device)?)) }
    fn cuDevicePrimaryCtxGetState(gpu, device: usize, _flags: *mut u32, active: *mut i32) { *active = i32::from(gpu.contexts.primary_users[device::valid(device)?] > 0) }
    fn cuCtxCreate_v4(gpu, out: *mut Handle, _parameters: usize, _flags: u32, device: usize) {
        let device = gpu.healthy(device::valid(device)?)?;
        let context = Context { device, is_green: false, handle: gpu.contexts.destroyed.pop().map_or_else(|| gpu.new_handle(), |old| old.handle) };
        gpu.contexts.non_primary.insert(context.handle, context);
        gpu.contexts.push(context.handle);
        *out = context.handle;
    }
    fn cuDeviceGetDevResource(_, _device: usize, _resource: usize, _kind: u32) {}
    fn cuDevResourceGenerateDesc(gpu, description: *mut Handle, _resources: usize, _count: u32) { *description = gpu.new_handle() }
    fn cuGreenCtxCreate(gpu, out: *mut Handle, _description: Handle, device: usize, _flags: u32) {
        let context = Context { device: gpu.healthy(device::valid(device)?)?, handle: gpu.new_handle(), is_green: true };
        gpu.contexts.non_primary.insert(context.handle, context);
        gpu.contexts.primary_users[context.device] += 1;
        *out = context.handle;
    }
    fn cuCtxFromGreenCtx(gpu, out: *mut Handle, green: Handle) { *out = gpu.contexts.get(green)?.handle }
    fn cuGreenCtxDestroy(gpu, green: Handle) {
        let context = gpu.contexts.non_primary.remove(&green).ok_or(INVALID_CONTEXT)?;
        gpu.release_primary(context.device);
    }
    fn cuCtxDestroy_v2(gpu, handle: Handle) {
        let context = gpu.contexts.non_primary.remove(&handle).ok_or(INVALID_CONTEXT)?;
        if CURRENT.get() == handle { gpu.contexts.pop(); }
        // It waits for the context's work, but does not return its fault.
        gpu.wait_until(move |gpu| {
            let is_over = gpu.devices[context.device].fault.is_some() || gpu.queues.are_idle(|stream| stream.context == context);
            if is_over {
                gpu.forget(context);
                gpu.contexts.destroyed.push(context);
            }
            Ok(is_over)
        })?;
    }
    fn cuCtxGetCurrent(_, context: *mut Handle) { *context = CURRENT.get() }
    fn cuCtxGetId(gpu, context: Handle, id: *mut u64) {
        let (context, fresh) = (gpu.contexts.get(context)?, gpu.new_handle() as u64);
        *id = *gpu.contexts.ids.entry(context).or_insert(fresh);
    }
    fn cuCtxSetCurrent(gpu, context: Handle) { if context == 0 { gpu.contexts.pop(); } else { CURRENT.set(context) } }
    fn cuCtxPushCurrent_v2(gpu, context: Handle) { gpu.contexts.push(context) }
    fn cuCtxPopCurrent_v2(gpu, context: *mut Handle) {
        let popped = gpu.contexts.pop();
        if popped == 0 { return Err(INVALID_CONTEXT.into()) }
        if !context.is_null() { *context = popped }
    }
    fn cuCtxGetDevice(gpu, device: *mut i32) {
        let destroyed = gpu.contexts.destroyed.iter().copied().find(|context| context.handle == CURRENT.get());
        *device = destroyed.map_or_else(|| gpu.contexts.current(), Ok)?.device as i32;
    }
    fn cuCtxSynchronize(gpu) { gpu.synchronize(gpu.contexts.current()?)? }
    fn cuCtxSynchronize_v2(gpu, context: Handle) { gpu.synchronize(if context == 0 { gpu.contexts.current()? } else { gpu.contexts.get(context)? })? }
}
