//! Finite memory. Each heap is one block of the host's that is never given back, so work that is
//! still queued can always touch what it was given.

use crate::context::Context;
use crate::queue::Step;
use crate::{Gpu, Handle, INVALID_VALUE, NOT_SUPPORTED, Outcome, has_option, record, refuse};
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Weak};

pub static CAPACITY: LazyLock<usize> = LazyLock::new(|| if has_option("large-card") { 32 << 30 } else { 1 << 30 });
const PINNED: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Any address that the driver does not know.
    Pageable,
    Pinned,
    Device,
    Managed,
}

struct Allocation {
    bytes: usize,
    id: u64,
    heap: Option<usize>,
    kind: Kind,
    context: Context,
    is_pooled: bool,
}

pub struct Memory {
    /// Where each device's heap starts, then the pinned one.
    heaps: [usize; 3],
    used: [usize; 3],
    /// Freed into the pool, which gives it back at the next sync.
    pub idle: [usize; 3],
    /// What `cuMemCreate` has taken.
    pub physical: [usize; 3],
    /// What another process holds on each device.
    pub of_other_process: [usize; 3],
    live: BTreeMap<usize, Allocation>,
    /// Frees that their stream has not reached, each with its size. The stream's queue holds the token.
    queued_frees: BTreeMap<usize, (usize, Weak<()>)>,
    last_id: u64,
}

impl Default for Memory {
    fn default() -> Self {
        unsafe extern "C" {
            fn mmap(at: usize, bytes: usize, protection: i32, flags: i32, file: i32, offset: i64) -> usize;
        }
        const READ_WRITE: i32 = 0x3;
        const PRIVATE_ANONYMOUS_UNRESERVED: i32 = 0x4022;
        // Not from the allocator, whose every byte valgrind would write.
        let heaps = [(); 3].map(|()| unsafe { mmap(0, *CAPACITY, READ_WRITE, PRIVATE_ANONYMOUS_UNRESERVED, -1, 0) });
        Self {
            heaps,
            used: [0; 3],
            idle: [0; 3],
            physical: [0; 3],
            of_other_process: [0; 3],
            live: BTreeMap::new(),
            queued_frees: BTreeMap::new(),
            last_id: 0,
        }
    }
}

impl Memory {
    fn insert(&mut self, address: usize, allocation: Allocation) {
        self.last_id += 1;
        self.live.insert(address, Allocation { id: self.last_id, ..allocation });
    }

    unsafe fn allocate(
        &mut self,
        out: *mut usize,
        bytes: usize,
        kind: Kind,
        context: Context,
        is_pooled: bool,
    ) -> Outcome {
        record::bytes(bytes);
        *out = 0;
        let heap = if kind == Kind::Pinned { PINNED } else { context.device };
        if bytes == 0 {
            return if is_pooled || heap == PINNED {
                Ok(())
            } else {
                refuse(INVALID_VALUE, "Requested 0 byte allocation")
            };
        }
        let address = self.find_room(heap, bytes).ok_or(2)?;
        scribble(address, bytes);
        self.used[heap] += bytes;
        self.idle[heap] = self.idle[heap].saturating_sub(bytes);
        self.insert(address, Allocation { bytes, id: 0, heap: Some(heap), kind, context, is_pooled });
        *out = address;
        Ok(())
    }

    fn find_room(&mut self, heap: usize, bytes: usize) -> Option<usize> {
        self.queued_frees.retain(|_, (_, token)| token.strong_count() > 0);
        let mut address = self.heaps[heap];
        let end = address + *CAPACITY - self.of_other_process[heap] - self.physical[heap];
        let mut live = self.live.range(address..end).map(|(&start, taken)| (start, taken.bytes)).peekable();
        let mut queued = self.queued_frees.range(address..end).map(|(&start, &(bytes, _))| (start, bytes)).peekable();
        while let Some((start, taken)) =
            queued.next_if(|first| live.peek().is_none_or(|other| first < other)).or_else(|| live.next())
        {
            if start - address >= bytes {
                break;
            }
            address = (start + taken).next_multiple_of(256);
        }
        (end.saturating_sub(address) >= bytes).then_some(address)
    }

    /// Gives the size. Each kind of free takes only its own kind of memory.
    fn free(&mut self, address: usize, is_pinned: bool) -> Outcome<usize> {
        if address == 0 {
            return Ok(0);
        }
        if (self.kind_at(address) == Kind::Pinned) != is_pinned {
            return Err(INVALID_VALUE.into());
        }
        let Some(Allocation { bytes, heap: Some(heap), is_pooled, .. }) = self.live.remove(&address) else {
            return Err(INVALID_VALUE.into());
        };
        self.used[heap] -= bytes;
        self.idle[heap] += if is_pooled { bytes } else { 0 };
        Ok(bytes)
    }

    pub fn free_on(&self, device: usize) -> usize {
        *CAPACITY - self.used[device] - self.idle[device] - self.physical[device] - self.of_other_process[device]
    }

    fn around(&self, address: usize, bytes: usize) -> Option<&Allocation> {
        let (start, allocation) = self.live.range(..=address).next_back()?;
        (address.saturating_add(bytes) <= start + allocation.bytes).then_some(allocation)
    }

    pub fn holds(&self, address: usize, bytes: usize) -> bool {
        bytes == 0 || self.around(address, bytes).is_some()
    }

    pub fn kind_at(&self, address: usize) -> Kind {
        self.around(address, 1).map_or(Kind::Pageable, |allocation| allocation.kind)
    }

    /// It belongs to no context.
    pub fn add_mapping(&mut self, start: usize, bytes: usize, device: usize) {
        let context = Context { handle: 0, device, is_green: false };
        self.insert(start, Allocation { bytes, id: 0, heap: None, kind: Kind::Device, context, is_pooled: false });
    }

    pub fn remove_mapping(&mut self, start: usize) {
        self.live.remove(&start);
    }

    pub fn forget_registered(&mut self, context: Context) {
        self.live.retain(|_, allocation| allocation.heap.is_some() || allocation.context != context);
    }

    unsafe fn describe(&self, address: usize, attribute: u32, out: *mut u32) -> Outcome {
        const MEMORY_TYPE: u32 = 2;
        const BUFFER_ID: u32 = 7;
        const IS_MANAGED: u32 = 8;
        const DEVICE_ORDINAL: u32 = 9;
        match (attribute, self.kind_at(address)) {
            (MEMORY_TYPE, Kind::Pageable) => *out = 0,
            (MEMORY_TYPE, Kind::Pinned) => *out = 1,
            (MEMORY_TYPE, Kind::Device | Kind::Managed) => *out = 2,
            (IS_MANAGED, kind) => *out = u32::from(kind == Kind::Managed),
            (BUFFER_ID, _) => *out.cast() = self.around(address, 1).map_or(0, |allocation| allocation.id),
            (DEVICE_ORDINAL, _) => {
                *out = self.around(address, 1).map_or(0, |allocation| allocation.context.device as u32);
            }
            _ => return refuse(NOT_SUPPORTED, format!("The stand-in has no pointer attribute {attribute}")),
        }
        Ok(())
    }
}

/// Fresh or freed memory holds nothing of use on a real card either.
unsafe fn scribble(address: usize, bytes: usize) {
    (address as *mut u8).write_bytes(0xCD, bytes.min(4096));
}

impl Gpu {
    /// A free of any memory but a pool's first waits for all work in the current context.
    fn free_when_idle(&mut self, address: usize, is_pinned: bool) -> Outcome {
        let context = self.healthy_context()?;
        if self.memory.live.get(&address).is_none_or(|allocation| (allocation.kind == Kind::Pinned) != is_pinned) {
            return self.memory.free(address, is_pinned).map(drop);
        }
        let is_idle = self.when_finished(context.device, move |stream| stream.context.owner() == context.owner());
        self.wait_until(move |gpu| {
            let may_free = is_idle(gpu)?;
            if may_free {
                unsafe { scribble(address, gpu.memory.free(address, is_pinned)?) };
            }
            Ok(may_free)
        })
    }

    /// The current context, for a call that a capture forbids.
    fn outside_capture(&mut self) -> Outcome<Context> {
        let context = self.healthy_context()?;
        self.captures.forbid_unless_relaxed()?;
        Ok(context)
    }
}

fn require_pools() -> Outcome {
    if has_option("no-pools") { Err(NOT_SUPPORTED.into()) } else { Ok(()) }
}

entry_points! {
    fn cuMemAlloc_v2(gpu, out: *mut usize, bytes: usize) { let context = gpu.outside_capture()?; gpu.memory.allocate(out, bytes, Kind::Device, context, false)? }
    fn cuMemAllocManaged(gpu, out: *mut usize, bytes: usize, _flags: u32) { let context = gpu.outside_capture()?; gpu.memory.allocate(out, bytes, Kind::Managed, context, false)? }
    fn cuMemHostAlloc(gpu, out: *mut usize, bytes: usize, _flags: u32) { let context = gpu.outside_capture()?; gpu.memory.allocate(out, bytes, Kind::Pinned, context, false)? }
    fn cuMemAllocAsync(gpu, out: *mut usize, bytes: usize, stream: Handle) {
        require_pools()?;
        let context = gpu.stream(stream)?.context;
        gpu.memory.allocate(out, bytes, Kind::Device, context, true)?;
    }
    fn cuMemFree_v2(gpu, address: usize) {
        if let Some(allocation) = gpu.memory.live.get(&address) { gpu.healthy(allocation.context.device)?; }
        if gpu.memory.live.get(&address).is_some_and(|allocation| !allocation.is_pooled) { return gpu.free_when_idle(address, false) }
        gpu.memory.free(address, false)?;
    }
    fn cuMemFreeHost(gpu, address: usize) { gpu.free_when_idle(address, true)? }
    fn cuMemFreeAsync(gpu, address: usize, stream: Handle) {
        require_pools()?;
        let (stream, bytes, token) = (gpu.stream(stream)?, gpu.memory.free(address, false)?, Arc::new(()));
        if bytes == 0 { return Ok(()) }
        gpu.memory.queued_frees.insert(address, (bytes, Arc::downgrade(&token)));
        gpu.enqueue_event(stream, move || { let _until_it_is_reached = &token; scribble(address, bytes); Step::Done });
    }
    fn cuMemHostRegister_v2(gpu, address: usize, bytes: usize, _flags: u32) {
        let context = gpu.outside_capture()?;
        gpu.memory.insert(address, Allocation { bytes, id: 0, heap: None, kind: Kind::Pinned, context, is_pooled: false });
    }
    fn cuMemHostGetDevicePointer_v2(gpu, out: *mut usize, address: usize, _flags: u32) {
        if !gpu.memory.holds(address, 1) { return Err(INVALID_VALUE.into()) }
        *out = address;
    }
    fn cuMemGetAddressRange_v2(gpu, start: *mut usize, bytes: *mut usize, address: usize) {
        let (&found, allocation) = gpu.memory.live.range(..=address).next_back().filter(|_| gpu.memory.holds(address, 1)).ok_or(500)?;
        (*start, *bytes) = (found, allocation.bytes);
    }
    fn cuMemAllocPitch_v2(gpu, out: *mut usize, pitch: *mut usize, width: usize, height: usize, _element: u32) {
        *pitch = width.next_multiple_of(512);
        let context = gpu.outside_capture()?;
        gpu.memory.allocate(out, *pitch * height, Kind::Device, context, false)?;
    }
    fn cuMemGetInfo_v2(gpu, free: *mut usize, total: *mut usize) {
        let device = gpu.healthy_context()?.device;
        (*free, *total) = (gpu.memory.free_on(device), *CAPACITY);
    }
    fn cuDeviceGetMemPool(_, pool: *mut Handle, device: i32) { require_pools()?; *pool = device as Handle }
    fn cuDeviceGetDefaultMemPool(_, pool: *mut Handle, device: i32) { require_pools()?; *pool = device as Handle }
    fn cuMemPoolGetAttribute(gpu, pool: Handle, attribute: u32, value: *mut usize) {
        const RESERVED: u32 = 5;
        gpu.captures.forbid_unless_relaxed()?;
        let used: usize = gpu.memory.live.values().filter(|one| one.is_pooled && one.context.device == pool).map(|one| one.bytes).sum();
        *value = used + if attribute == RESERVED { gpu.memory.idle[pool] } else { 0 };
    }
    fn cuPointerGetAttributes(gpu, count: u32, attributes: *const u32, values: *const *mut u32, address: usize) {
        for index in 0..count as usize { gpu.memory.describe(address, *attributes.add(index), *values.add(index))? }
    }
}

/// For tests: another process takes all but this much of the first device.
#[unsafe(no_mangle)]
pub extern "C" fn stand_in_crowd(left: usize) {
    crate::with_gpu(|gpu| gpu.memory.of_other_process[0] += gpu.memory.free_on(0) - left);
}

/// For the stand-in NVML: what is free, what there is, and what this process and the other one hold.
#[unsafe(no_mangle)]
pub extern "C" fn stand_in_card(device: usize, out: &mut [usize; 4]) {
    *out = crate::with_gpu(|Gpu { memory, .. }| {
        [memory.free_on(device), *CAPACITY, memory.used[device] + memory.idle[device], memory.of_other_process[device]]
    });
}

/// For tests: how many allocations, events and created streams there are.
#[unsafe(no_mangle)]
pub extern "C" fn stand_in_objects(out: &mut [usize; 3]) {
    *out = crate::with_gpu(|gpu| {
        let allocations = gpu.memory.live.values().filter(|allocation| allocation.heap.is_some());
        [allocations.count(), gpu.events.count(), gpu.streams.count()]
    });
}
