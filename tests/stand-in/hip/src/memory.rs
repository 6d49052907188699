//! Buffers are only addresses, with nothing behind them.

use crate::device::CURRENT;
use crate::{INVALID_VALUE, State, entry_points, give};

const TOTAL: usize = 1 << 30;
const OUT_OF_MEMORY: i32 = 2;
const NOT_FOUND: i32 = 500;

pub struct Buffer {
    bytes: usize,
    device: i32,
    id: u64,
}

fn address_of(id: u64) -> u64 {
    (1 << 44) + id * TOTAL as u64
}

impl State {
    fn allocate(&mut self, bytes: usize) -> Result<u64, i32> {
        if bytes > self.free_bytes() {
            return Err(OUT_OF_MEMORY);
        }
        let id = self.next_serial();
        self.buffers.insert(address_of(id), Buffer { bytes, device: CURRENT.get(), id });
        Ok(address_of(id))
    }

    fn free_bytes(&self) -> usize {
        let held = self.buffers.values().filter(|buffer| buffer.device == CURRENT.get());
        TOTAL - held.map(|buffer| buffer.bytes).sum::<usize>()
    }

    fn buffer_around(&self, address: u64) -> Option<(u64, &Buffer)> {
        let (&start, buffer) = self.buffers.range(..=address).next_back()?;
        (address - start < buffer.bytes as u64).then_some((start, buffer))
    }
}

entry_points! {
    state:
    fn hipMalloc(place: *mut u64, bytes: usize) {
        state.forbid_while_capturing()?;
        give(place, state.allocate(bytes)?)
    }

    fn hipMallocAsync(place: *mut u64, bytes: usize, stream: usize) {
        // A graph's allocation has no memory until the graph runs.
        let address = if state.is_capturing(stream)? { address_of(state.next_serial()) } else { state.allocate(bytes)? };
        give(place, address)
    }

    fn hipFree(address: u64) {
        if address == 0 || state.buffers.remove(&address).is_some() { Ok(()) } else { Err(INVALID_VALUE) }
    }

    fn hipMemcpy(destination: u64, source: u64, bytes: usize, kind: u32) {
        let overruns = |address: u64| {
            state.buffer_around(address).is_some_and(|(start, buffer)| (address - start) as usize + bytes > buffer.bytes)
        };
        if overruns(destination) || overruns(source) { Err(INVALID_VALUE) } else { state.wait_for(0) }
    }

    fn hipMemGetInfo(free: *mut usize, total: *mut usize) {
        give(free, state.free_bytes()).and(give(total, TOTAL))
    }

    fn hipMemGetAddressRange(start: *mut u64, bytes: *mut usize, address: u64) {
        let (found, buffer) = state.buffer_around(address).ok_or(NOT_FOUND)?;
        give(start, found).and(give(bytes, buffer.bytes))
    }

    fn hipPointerGetAttribute(value: *mut u32, attribute: u32, address: u64) {
        const BUFFER_ID: u32 = 7;
        let (_, buffer) = state.buffer_around(address).ok_or(INVALID_VALUE)?;
        give(value, if attribute == BUFFER_ID { buffer.id as u32 } else { 0 })
    }
}
