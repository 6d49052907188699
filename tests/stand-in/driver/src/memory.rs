//! Finite memory. Each heap is one block of the host's that is never given back, so work that is
//! still queued can always touch what it was given.

use crate::stream::Step;
use crate::{Gpu, Handle, INVALID_VALUE, NOT_SUPPORTED, Outcome, device, has_option, record, refuse};
use std::collections::BTreeMap;

pub const CAPACITY: usize = 1 << 30;
const PINNED: usize = 2;

struct Allocation {
    bytes: usize,
    id: u64,
    heap: Option<usize>,
    device: usize,
    is_pooled: bool,
}

pub struct Memory {
    /// Where each device's heap starts, then the pinned one.
    heaps: [usize; 3],
    used: [usize; 3],
    /// Freed into the pool, which gives it back at the next sync.
    pub idle: [usize; 3],
    live: BTreeMap<usize, Allocation>,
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
        let heaps = [(); 3].map(|()| unsafe { mmap(0, CAPACITY, READ_WRITE, PRIVATE_ANONYMOUS_UNRESERVED, -1, 0) });
        Self { heaps, used: [0; 3], idle: [0; 3], live: BTreeMap::new(), last_id: 0 }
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
        heap: usize,
        device: usize,
        is_pooled: bool,
    ) -> Outcome {
        record::bytes(bytes);
        *out = 0;
        if bytes == 0 {
            return if is_pooled || heap == PINNED {
                Ok(())
            } else {
                refuse(INVALID_VALUE, "Requested 0 byte allocation")
            };
        }
        let (mut address, end) = (self.heaps[heap], self.heaps[heap] + CAPACITY);
        for (&start, taken) in self.live.range(address..end) {
            if start - address >= bytes {
                break;
            }
            address = (start + taken.bytes).next_multiple_of(256);
        }
        if end - address < bytes {
            return Err(2.into());
        }
        // Fresh memory is not zero on a real card either.
        (address as *mut u8).write_bytes(0xCD, bytes.min(4096));
        self.used[heap] += bytes;
        self.idle[heap] = self.idle[heap].saturating_sub(bytes);
        self.insert(address, Allocation { bytes, id: 0, heap: Some(heap), device, is_pooled });
        *out = address;
        Ok(())
    }

    fn free(&mut self, address: usize) -> Outcome {
        if address != 0 {
            let Some(Allocation { bytes, heap: Some(heap), is_pooled, .. }) = self.live.remove(&address) else {
                return Err(INVALID_VALUE.into());
            };
            self.used[heap] -= bytes;
            self.idle[heap] += if is_pooled { bytes } else { 0 };
        }
        Ok(())
    }

    fn around(&self, address: usize, bytes: usize) -> Option<&Allocation> {
        let (start, allocation) = self.live.range(..=address).next_back()?;
        (address + bytes <= start + allocation.bytes).then_some(allocation)
    }

    pub fn holds(&self, address: usize, bytes: usize) -> bool {
        bytes == 0 || self.around(address, bytes).is_some()
    }

    pub fn forget_registered(&mut self, device: usize) {
        self.live.retain(|_, allocation| allocation.heap.is_some() || allocation.device != device);
    }
}

impl Gpu {
    fn require(&self, address: usize, bytes: usize, operand: &str) -> Outcome {
        if self.memory.holds(address, bytes) {
            Ok(())
        } else {
            refuse(INVALID_VALUE, format!("Copy is larger than memobj size, for {operand} operand"))
        }
    }

    /// Pageable memory is copied before the call returns, and so after the stream's earlier work.
    unsafe fn copy(&mut self, to: usize, from: usize, bytes: usize, stream: Handle, is_blocking: bool) -> Outcome {
        let copy = move || {
            if bytes != 0 {
                (to as *mut u8).copy_from(from as *const u8, bytes);
            }
            Step::Done
        };
        if self.is_capturing(stream)?
            || !(is_blocking || !self.memory.holds(to, bytes) || !self.memory.holds(from, bytes))
        {
            return self.enqueue(stream, copy);
        }
        self.finish(stream)?;
        copy();
        Ok(())
    }

    unsafe fn set<T: Copy + Send + Sync + 'static>(
        &mut self,
        to: usize,
        value: T,
        count: usize,
        stream: Handle,
    ) -> Outcome {
        self.require(to, count * size_of::<T>(), "destination")?;
        self.enqueue(stream, move || {
            if count != 0 {
                std::slice::from_raw_parts_mut(to as *mut T, count).fill(value);
            }
            Step::Done
        })
    }

    /// The current device, for a call that a capture forbids.
    fn outside_capture(&mut self) -> Outcome<usize> {
        let device = self.healthy(device::current()?)?;
        self.streams.forbid_during_capture()?;
        Ok(device)
    }
}

fn require_pools() -> Outcome {
    if has_option("no-pools") { Err(NOT_SUPPORTED.into()) } else { Ok(()) }
}

entry_points! {
    fn cuMemAlloc_v2(gpu, out: *mut usize, bytes: usize) { let device = gpu.outside_capture()?; gpu.memory.allocate(out, bytes, device, device, false)? }
    fn cuMemAllocManaged(gpu, out: *mut usize, bytes: usize, _flags: u32) { let device = gpu.outside_capture()?; gpu.memory.allocate(out, bytes, device, device, false)? }
    fn cuMemHostAlloc(gpu, out: *mut usize, bytes: usize, _flags: u32) { let device = gpu.outside_capture()?; gpu.memory.allocate(out, bytes, PINNED, device, false)? }
    fn cuMemAllocAsync(gpu, out: *mut usize, bytes: usize, stream: Handle) {
        require_pools()?;
        let device = gpu.device_of(stream)?;
        gpu.memory.allocate(out, bytes, device, device, true)?;
    }
    fn cuMemFree_v2(gpu, address: usize) {
        if let Some(allocation) = gpu.memory.live.get(&address) { gpu.healthy(allocation.device)?; }
        gpu.memory.free(address)?;
    }
    fn cuMemFreeHost(gpu, address: usize) { gpu.healthy(device::current()?)?; gpu.memory.free(address)? }
    fn cuMemFreeAsync(gpu, address: usize, stream: Handle) { require_pools()?; gpu.device_of(stream)?; gpu.memory.free(address)? }
    fn cuMemHostRegister_v2(gpu, address: usize, bytes: usize, _flags: u32) {
        let device = gpu.outside_capture()?;
        gpu.memory.insert(address, Allocation { bytes, id: 0, heap: None, device, is_pooled: false });
    }
    fn cuMemHostGetDevicePointer_v2(gpu, out: *mut usize, address: usize, _flags: u32) { gpu.require(address, 1, "source")?; *out = address }
    fn cuMemGetInfo_v2(gpu, free: *mut usize, total: *mut usize) {
        let device = gpu.healthy(device::current()?)?;
        (*free, *total) = (CAPACITY - gpu.memory.used[device] - gpu.memory.idle[device], CAPACITY);
    }
    fn cuDeviceGetMemPool(_, pool: *mut Handle, device: i32) { require_pools()?; *pool = device as Handle }
    fn cuMemPoolGetAttribute(gpu, pool: Handle, attribute: u32, value: *mut usize) {
        const RESERVED: u32 = 5;
        gpu.streams.forbid_during_capture()?;
        let used: usize = gpu.memory.live.values().filter(|one| one.is_pooled && one.device == pool).map(|one| one.bytes).sum();
        *value = used + if attribute == RESERVED { gpu.memory.idle[pool] } else { 0 };
    }
    fn cuPointerGetAttributes(gpu, _count: u32, _buffer_id: *const u32, values: *mut *mut u64, address: usize) {
        **values = gpu.memory.around(address, 1).map_or(0, |allocation| allocation.id);
    }
    fn cuMemcpyHtoD_v2(gpu, to: usize, from: usize, bytes: usize) { gpu.require(to, bytes, "destination")?; gpu.copy(to, from, bytes, 0, true)? }
    fn cuMemcpyDtoH_v2(gpu, to: usize, from: usize, bytes: usize) { gpu.require(from, bytes, "source")?; gpu.copy(to, from, bytes, 0, true)? }
    fn cuMemcpyHtoDAsync_v2(gpu, to: usize, from: usize, bytes: usize, stream: Handle) { gpu.require(to, bytes, "destination")?; gpu.copy(to, from, bytes, stream, false)? }
    fn cuMemcpyDtoHAsync_v2(gpu, to: usize, from: usize, bytes: usize, stream: Handle) { gpu.require(from, bytes, "source")?; gpu.copy(to, from, bytes, stream, false)? }
    fn cuMemcpyDtoDAsync_v2(gpu, to: usize, from: usize, bytes: usize, stream: Handle) {
        gpu.require(to, bytes, "destination")?;
        gpu.require(from, bytes, "source")?;
        gpu.copy(to, from, bytes, stream, false)?;
    }
    fn cuMemsetD8Async(gpu, to: usize, value: u8, count: usize, stream: Handle) { gpu.set(to, value, count, stream)? }
    fn cuMemsetD16Async(gpu, to: usize, value: u16, count: usize, stream: Handle) { gpu.set(to, value, count, stream)? }
    fn cuMemsetD32Async(gpu, to: usize, value: u32, count: usize, stream: Handle) { gpu.set(to, value, count, stream)? }
}
