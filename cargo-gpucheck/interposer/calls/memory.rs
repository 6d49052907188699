//! Buffers, as they come and go.

use super::shortages::make_or_deny;
use crate::call::{Call, Request};
use crate::driver::{self, Handle, INVALID_VALUE, PoolProperties, Properties, SUCCESS, SharedHandle, Status, output};
use crate::holds;
use crate::injector::Owner;
use crate::lock::lock;
use crate::process::{Pool, Process};
use crate::protocol::record::{Memory, Protection, Record, Span, Step, Transfer};
use crate::quiet::quietly;
use crate::sanitizer::{Allocation, Free, Source};
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

/// `CUDA_ARRAY_DESCRIPTOR` with 2 sides, and the start of `CUDA_ARRAY3D_DESCRIPTOR` with 3.
#[repr(C)]
struct ArrayShape<const SIDES: usize> {
    sides: [usize; SIDES],
    format: u32,
    channels: u32,
}

entry_points! {
    fn cuMemAlloc_v2(out: *mut u64, bytes: usize) => |call| allocate_from(call, out, bytes, Source::Device);
    fn cuMemAllocManaged(out: *mut u64, bytes: usize, flags: u32) => |call| allocate_from(call, out, bytes, Source::Managed(flags));
    fn cuMemAllocHost_v2(out: *mut u64, bytes: usize) => |call| allocate_from(call, out, bytes, Source::Pinned(0));
    fn cuMemHostAlloc(out: *mut u64, bytes: usize, flags: u32) => |call| allocate_from(call, out, bytes, Source::Pinned(flags));
    fn cuMemHostRegister_v2(address: u64, bytes: usize, _flags: u32) => |call| {
        let status = call.make_with(Request { bytes, is_pinned: true, device: None });
        if status == SUCCESS {
            tell_of_buffer(call, address, bytes, Memory::Pinned);
        }
        status
    };
    fn cuMemAllocPitch_v2(out: *mut u64, pitch: *mut usize, width: usize, height: usize, element: u32) => |call| {
        let mut bytes = width.saturating_mul(height);
        if let Some((row, pitch)) = own_pitch(call, width, element).zip(pitch.as_mut()) {
            *pitch = row;
            bytes = row.saturating_mul(height);
            if let Some(status) = sanitize(call, out, bytes, Source::Device) {
                return status;
            }
        }
        let status = make_or_deny(call, out, Request { bytes, ..Request::default() }, Memory::Device);
        if status == SUCCESS {
            tell_of_buffer(call, *out, *pitch * height, Memory::Device);
        }
        status
    };
    fn cuMemAllocAsync | cuMemAllocAsync_ptsz(out: *mut u64, bytes: usize, stream: Handle) => |call| {
        allocate_in_order(call, out, bytes, stream, None)
    };
    fn cuMemAllocFromPoolAsync | cuMemAllocFromPoolAsync_ptsz(out: *mut u64, bytes: usize, pool: Handle, stream: Handle) => |call| {
        allocate_in_order(call, out, bytes, stream, Some(pool))
    };
    fn cuMemCreate(out: *mut Handle, bytes: usize, properties: *const Properties, _flags: u64) => |call| {
        let device = properties.as_ref().and_then(|properties| properties.location.device());
        let memory = if device.is_some() { Memory::Physical } else { Memory::Pinned };
        let status = make_or_deny(call, out, Request { bytes, is_pinned: device.is_none(), device }, memory);
        if status == SUCCESS && device.is_some() {
            write_buffer(call, *out, bytes, Memory::Physical, 0, device);
        }
        status
    };
    fn cuMemMap(address: u64, bytes: usize, _offset: usize, handle: Handle, _flags: u64) => |call| {
        if handle == 0 && call.process.injector.is_some() {
            tell_of_invalid_address(call, 0);
        }
        call.make_and(|| {
            write_buffer(call, address, bytes, Memory::Mapped, 0, None);
            call.write(Record::Backed { address, handle });
            if let Some(budget) = call.process.budget() {
                budget.map(address, handle);
            }
        })
    };
    fn cuArrayCreate_v2(out: *mut Handle, shape: *const ArrayShape<2>) => |call| {
        allocate(call, out, shape.as_ref().map_or(0, ArrayShape::bytes), Memory::Array)
    };
    fn cuArray3DCreate_v2(out: *mut Handle, shape: *const ArrayShape<3>) => |call| {
        allocate(call, out, shape.as_ref().map_or(0, ArrayShape::bytes), Memory::Array)
    };
    fn cuMipmappedArrayCreate(out: *mut Handle, shape: *const ArrayShape<3>, _levels: u32) => |call| {
        allocate(call, out, shape.as_ref().map_or(0, ArrayShape::bytes), Memory::Array)
    };

    fn cuModuleGetGlobal_v2(out: *const u64, bytes: *const usize, _module: Handle, _name: usize) => |call| find_global(call, out, bytes);
    fn cuLibraryGetGlobal(out: *const u64, bytes: *const usize, _library: Handle, _name: usize) => |call| find_global(call, out, bytes);
    fn cuLibraryGetManaged(out: *const u64, bytes: *const usize, _library: Handle, _name: usize) => |call| find_global(call, out, bytes);
    fn cuIpcOpenMemHandle_v2(out: *const u64, _handle: SharedHandle, _flags: u32) => |call| call.make_and(|| import(call, *out));
    fn cuMemPoolImportPointer(out: *const u64, _pool: Handle, _shared: usize) => |call| call.make_and(|| import(call, *out));
    fn cuExternalMemoryGetMappedBuffer(out: *const u64, _memory: Handle, _part: usize) => |call| call.make_and(|| import(call, *out));

    fn cuMemFree_v2(address: u64) => |call| free_buffer(call, address, || Free::Device);
    fn cuMemFreeHost(address: u64) => |call| free_buffer(call, address, || Free::Pinned);
    fn cuMemHostUnregister(address: u64) => |call| free(call, address, 1, false);
    fn cuIpcCloseMemHandle(address: u64) => |call| free(call, address, 1, false);
    fn cuMemFreeAsync | cuMemFreeAsync_ptsz(address: u64, stream: Handle) => |call| {
        if call.tells_order() {
            call.with_stack(|stack| call.tell_order_on(stream, |stream| Step::Freed { address, stream, stack }));
        }
        free_buffer(call, address, || Free::OnStream(call.stream(stream)))
    };
    fn cuMemUnmap(address: u64, bytes: u64) => |call| free(call, address, bytes, false);
    fn cuMemRelease(handle: Handle) => |call| free(call, handle, 1, true);
    fn cuArrayDestroy(array: Handle) => |call| free(call, array, 1, true);
    fn cuMipmappedArrayDestroy(array: Handle) => |call| free(call, array, 1, true);

    fn cuMemPoolCreate(out: *const Handle, properties: *const PoolProperties) => |call| call.make_and(|| {
        let PoolProperties { common, usage } = &*properties;
        let is_plain = common.kind == Properties::PINNED && common.handle_kinds == 0 && common.limit == 0 && *usage == 0;
        lock(&call.process.pools).insert(*out, Pool { device: common.location.device(), is_plain });
    });
    fn cuMemPoolDestroy(pool: Handle) => |call| {
        lock(&call.process.pools).remove(&pool);
        call.make()
    };
}

impl<const SIDES: usize> ArrayShape<SIDES> {
    /// It is 0 for the packed formats.
    fn bytes(&self) -> usize {
        let channel = match self.format {
            0x01 | 0x08 => 1,
            0x02 | 0x09 | 0x10 => 2,
            0x03 | 0x0a | 0x20 => 4,
            _ => 0,
        };
        self.sides.iter().fold(channel * self.channels as usize, |bytes, &side| bytes.saturating_mul(side.max(1)))
    }
}

/// Gives the status, if `sanitize` has answered the call.
///
/// # Safety
///
/// `out` is null, or the place for the buffer's address.
#[inline]
unsafe fn sanitize(call: &Call<'_>, out: *mut u64, bytes: usize, source: Source) -> Option<Status> {
    const ATTACH_GLOBAL: u32 = 1;
    const WRITE_COMBINED: u32 = 4;
    let sanitizer = call.process.sanitizer.as_ref()?;
    let may_map = match source {
        // A kernel cannot reach these by the host's address at all times, so they can have no canaries.
        Source::Managed(flags) if flags != ATTACH_GLOBAL => return None,
        Source::Pinned(flags) if flags & WRITE_COMBINED != 0 => return None,
        Source::Pool(..) => true,
        _ => !call.process.captures.is_any(),
    };
    // SAFETY: the caller's promise.
    let out = unsafe { out.as_mut() }?;
    let allocate = |stack: &[u64]| {
        sanitizer.allocate(&Allocation { source, bytes: bytes as u64, may_map, stack }, &call.process.writer)
    };
    let outcome = call.with_stack(|stack| call.wait(|| allocate(stack)))?;
    holds::before_kernel(call.process);
    Some(outcome.map(|address| *out = address).err().unwrap_or(SUCCESS))
}

/// For a call that may never reach the driver. That rounds a row up to the alignment of textures.
fn own_pitch(call: &Call<'_>, width: usize, element: u32) -> Option<usize> {
    const TEXTURE_ALIGNMENT: u32 = 14;
    if (call.process.sanitizer.is_none() && call.process.injector.is_none()) || ![4, 8, 16].contains(&element) {
        return None;
    }
    let device = device_of(call, driver::current_context())?;
    let alignment = output(|alignment| driver::cuDeviceGetAttribute(alignment, TEXTURE_ALIGNMENT, device))?;
    width.checked_next_multiple_of(alignment as usize)
}

/// # Safety
///
/// As for `sanitize`.
unsafe fn allocate_from(call: &Call<'_>, out: *mut u64, bytes: usize, source: Source) -> Status {
    // SAFETY: the caller's promise.
    unsafe { sanitize(call, out, bytes, source).unwrap_or_else(|| allocate(call, out, bytes, source.memory())) }
}

/// # Safety
///
/// As for `sanitize`.
unsafe fn allocate(call: &Call<'_>, out: *mut u64, bytes: usize, memory: Memory) -> Status {
    let request = Request { bytes, is_pinned: memory == Memory::Pinned, device: None };
    // SAFETY: the caller's promise.
    let status = unsafe { make_or_deny(call, out, request, memory) };
    if status == SUCCESS {
        // SAFETY: the call has written the address.
        tell_of_buffer(call, unsafe { out.read() }, bytes, memory);
    }
    status
}

/// # Safety
///
/// As for `sanitize`.
unsafe fn allocate_in_order(
    call: &Call<'_>,
    out: *mut u64,
    bytes: usize,
    stream: Handle,
    pool: Option<Handle>,
) -> Status {
    // SAFETY: the caller's promise.
    let status = unsafe { allocate_on_stream(call, out, bytes, stream, pool) };
    if status == SUCCESS {
        // SAFETY: the call has written the address.
        call.tell_order_on(stream, |stream| Step::Allocated { address: unsafe { out.read() }, stream });
    }
    status
}

/// # Safety
///
/// As for `sanitize`.
unsafe fn allocate_on_stream(
    call: &Call<'_>,
    out: *mut u64,
    bytes: usize,
    stream: Handle,
    pool: Option<Handle>,
) -> Status {
    let stream = call.stream(stream);
    let created = pool.and_then(|pool| lock(&call.process.pools).get(&pool).copied());
    let of_stream = device_of(call, stream.context);
    let device = created.and_then(|pool| pool.device).or(of_stream);
    if call.process.sanitizer.is_some()
        && !call.is_captured(stream)
        && of_stream.is_some_and(|device| is_plain_pool_of(call, device, pool))
        // SAFETY: the caller's promise.
        && let Some(status) = unsafe { sanitize(call, out, bytes, Source::Pool(stream, pool)) }
    {
        return status;
    }
    // SAFETY: the caller's promise.
    let status = unsafe { make_or_deny(call, out, Request { bytes, is_pinned: false, device }, Memory::Pooled) };
    if status == SUCCESS {
        let memory = if call.is_captured(stream) { Memory::OfGraph } else { Memory::Pooled };
        // SAFETY: the caller's promise.
        write_buffer(call, unsafe { out.read() }, bytes, memory, stream.context, device);
    }
    status
}

/// Whether a mapping on that device can stand for a buffer from the pool. `None` means the device's current pool.
fn is_plain_pool_of(call: &Call<'_>, device: u32, pool: Option<Handle>) -> bool {
    let ask = |question: fn(&mut Handle, u32) -> Result<(), Status>| quietly(|| output(|pool| question(pool, device)));
    let Some(pool) = pool.or_else(|| ask(driver::cuDeviceGetMemPool)) else { return false };
    let created = lock(&call.process.pools).get(&pool).copied();
    match created {
        Some(created) => created.is_plain && created.device == Some(device),
        None => ask(driver::cuDeviceGetDefaultMemPool) == Some(pool),
    }
}

/// # Safety
///
/// If the call succeeds, it has filled in each of the two that is not null.
unsafe fn find_global(call: &Call<'_>, out: *const u64, bytes: *const usize) -> Status {
    call.make_and(|| {
        // SAFETY: the caller's promise.
        if let (Some(&address), Some(&bytes)) = unsafe { (out.as_ref(), bytes.as_ref()) } {
            tell_of_buffer(call, address, bytes, Memory::Global);
        }
    })
}

fn import(call: &Call<'_>, address: u64) {
    let mut bytes = 0;
    if let Some(start) = quietly(|| output(|start| driver::cuMemGetAddressRange_v2(start, &mut bytes, address))) {
        tell_of_buffer(call, start, bytes, Memory::Imported);
    }
}

fn tell_of_buffer(call: &Call<'_>, address: u64, bytes: usize, memory: Memory) {
    let context = driver::current_context();
    write_buffer(call, address, bytes, memory, context, device_of(call, context));
}

#[inline]
fn write_buffer(call: &Call<'_>, address: u64, bytes: usize, memory: Memory, context: Handle, device: Option<u32>) {
    if address != 0 && bytes != 0 {
        let context = call.process.owner_of(context);
        let device = device.unwrap_or(0).into();
        call.with_stack(|stack| {
            call.write(Record::Allocated {
                address,
                bytes: bytes as u64,
                memory,
                protection: Protection::None,
                context,
                device,
                stack,
            })
        });
    }
}

#[inline]
fn device_of(call: &Call<'_>, context: Handle) -> Option<u32> {
    thread_local! {
        /// A context, how many had ended by then, and its device.
        static LATEST: Cell<Option<(Handle, usize, u32)>> = const { Cell::new(None) };
    }
    let ended = call.process.ended_contexts.load(Relaxed);
    match LATEST.get() {
        Some((latest, ended_then, device)) if latest == context && ended_then == ended => Some(device),
        _ => {
            let device = quietly(|| driver::in_context(context, || output(driver::cuCtxGetDevice)))??;
            LATEST.set(Some((context, ended, device)));
            Some(device)
        }
    }
}

#[inline]
fn free_buffer(call: &Call<'_>, address: u64, how: impl FnOnce() -> Free) -> Status {
    let Process { sanitizer: Some(sanitizer), captures, writer, .. } = call.process else {
        return free(call, address, 1, false);
    };
    let outcome = call.with_stack(|stack| call.wait(|| sanitizer.free(address, how(), stack, captures, writer)));
    let status = outcome.map_or_else(|| free(call, address, 1, false), |outcome| outcome.err().unwrap_or(SUCCESS));
    if status == INVALID_VALUE {
        tell_of_invalid_address(call, address);
    }
    status
}

fn tell_of_invalid_address(call: &Call<'_>, address: u64) {
    call.tell_of_invalid(Transfer { to: Span { address, bytes: 1 }, ..Transfer::default() });
}

fn free(call: &Call<'_>, address: u64, bytes: u64, is_handle: bool) -> Status {
    let began = call.now();
    let make = || {
        call.make_and(|| {
            if address != 0 {
                call.with_stack(|stack| call.write(Record::Freed { address, bytes, is_handle, began, stack }));
            }
        })
    };
    let Some(budget) = call.process.budget() else { return make() };
    let owner = if is_handle { Owner::Handle } else { Owner::Address };
    budget.free(owner(address)..owner(address.saturating_add(bytes)), make)
}
