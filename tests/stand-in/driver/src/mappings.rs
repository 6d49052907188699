//! Memory that the program maps by itself. What is unmapped cannot be touched, so queued work that still has it crashes.

use crate::{Handle, INVALID_VALUE, has_option};
use std::collections::BTreeMap;

const GRANULE: usize = 2 << 20;
const NO_ACCESS: i32 = 0;
const READ_WRITE: i32 = 3;
const PRIVATE_ANONYMOUS_UNRESERVED: i32 = 0x4022;
const FIXED: i32 = 0x10;

unsafe extern "C" {
    fn mmap(at: usize, bytes: usize, protection: i32, flags: i32, file: i32, offset: i64) -> usize;
    fn munmap(at: usize, bytes: usize) -> i32;
}

struct Physical {
    device: usize,
    bytes: usize,
    /// Its handle, and its mappings.
    owners: usize,
}

#[derive(Default)]
pub struct Mappings {
    physical: BTreeMap<Handle, Physical>,
    by_start: BTreeMap<usize, Handle>,
}

impl crate::Gpu {
    fn let_go(&mut self, handle: Handle) -> crate::Outcome {
        let physical = self.mappings.physical.get_mut(&handle).ok_or(INVALID_VALUE)?;
        physical.owners -= 1;
        if physical.owners == 0 {
            self.memory.physical[physical.device] -= physical.bytes;
            self.mappings.physical.remove(&handle);
        }
        Ok(())
    }
}

entry_points! {
    fn cuMemGetAllocationGranularity(_, bytes: *mut usize, _properties: usize, _option: u32) {
        if has_option("no-mappings") { return Err(crate::NOT_SUPPORTED.into()) }
        *bytes = GRANULE;
    }
    fn cuMemCreate(gpu, out: *mut Handle, bytes: usize, properties: *const [u32; 4], _flags: u64) {
        let device = (*properties)[3] as usize;
        if bytes == 0 || !bytes.is_multiple_of(GRANULE) { return Err(INVALID_VALUE.into()) }
        if bytes > gpu.memory.free_on(device) { return Err(2.into()) }
        gpu.memory.physical[device] += bytes;
        *out = gpu.new_handle();
        gpu.mappings.physical.insert(*out, Physical { device, bytes, owners: 1 });
    }
    fn cuMemRelease(gpu, handle: Handle) { gpu.let_go(handle)? }
    fn cuMemAddressReserve(_, out: *mut usize, bytes: usize, _alignment: usize, _wanted: usize, _flags: u64) {
        let start = mmap(0, bytes + GRANULE, NO_ACCESS, PRIVATE_ANONYMOUS_UNRESERVED, -1, 0);
        *out = start.next_multiple_of(GRANULE);
        munmap(start, *out - start);
        munmap(*out + bytes, start + GRANULE - *out);
    }
    fn cuMemAddressFree(_, start: usize, bytes: usize) { munmap(start, bytes); }
    fn cuMemMap(gpu, start: usize, bytes: usize, _offset: usize, handle: Handle, _flags: u64) {
        let physical = gpu.mappings.physical.get_mut(&handle).ok_or(INVALID_VALUE)?;
        physical.owners += 1;
        gpu.memory.add_mapping(start, bytes, physical.device);
        gpu.mappings.by_start.insert(start, handle);
        mmap(start, bytes, READ_WRITE, PRIVATE_ANONYMOUS_UNRESERVED | FIXED, -1, 0);
    }
    fn cuMemSetAccess(gpu, start: usize, _bytes: usize, _list: usize, _count: usize) { gpu.mappings.by_start.get(&start).ok_or(INVALID_VALUE)?; }
    fn cuMemUnmap(gpu, start: usize, bytes: usize) {
        let handle = gpu.mappings.by_start.remove(&start).ok_or(INVALID_VALUE)?;
        gpu.memory.remove_mapping(start);
        mmap(start, bytes, NO_ACCESS, PRIVATE_ANONYMOUS_UNRESERVED | FIXED, -1, 0);
        gpu.let_go(handle)?;
    }
    fn cuTexObjectCreate(gpu, out: *mut Handle, resource: *const [usize; 2], _texture: usize, _view: usize) {
        if !(*resource)[1].is_multiple_of(512) { return Err(INVALID_VALUE.into()) }
        *out = gpu.new_handle();
    }
    fn cuIpcGetMemHandle(gpu, out: *mut [usize; 8], address: usize) {
        if !gpu.memory.holds(address, 1) || gpu.mappings.by_start.range(..=address).next_back().is_some_and(|(start, handle)| address < start + gpu.mappings.physical[handle].bytes) {
            return Err(INVALID_VALUE.into());
        }
        *out = [address; 8];
    }
}
