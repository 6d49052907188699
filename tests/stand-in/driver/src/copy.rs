//! Copies and memsets, and which of them return only after their stream's earlier work.

use crate::memory::Kind::{self, Device, Managed, Pageable, Pinned};
use crate::queue::Step;
use crate::stream::NULL_STREAM;
use crate::{Gpu, Handle, INVALID_VALUE, Outcome, dump, refuse};

/// An asynchronous copy sets this much pageable memory aside and returns. With more, it waits.
const STAGED_BYTES: usize = 2 << 20;

fn synchronous_copy_waits(to: Kind, from: Kind) -> bool {
    (to, from) != (Device, Device)
}

fn asynchronous_copy_waits(to: Kind, from: Kind, bytes: usize) -> bool {
    matches!((to, from), (Pageable, _) | (Pinned, Pageable | Pinned)) || (from == Pageable && bytes > STAGED_BYTES)
}

/// Where an entry point's name says that an operand is. The driver looks up the rest.
#[derive(Clone, Copy)]
enum Operand {
    OnDevice(usize),
    OnHost(usize),
    Anywhere(usize),
}
use Operand::{Anywhere, OnDevice, OnHost};

/// `CUDA_MEMCPY2D`. There are no arrays here.
#[repr(C)]
pub struct Copy2D {
    from: Rows,
    to: Rows,
    width: usize,
    height: usize,
}

#[repr(C)]
struct Rows {
    x: usize,
    y: usize,
    memory_type: u32,
    host: usize,
    device: usize,
    array: Handle,
    pitch: usize,
}

impl Rows {
    fn row(&self, row: usize) -> Operand {
        const HOST: u32 = 1;
        let offset = (self.y + row) * self.pitch + self.x;
        if self.memory_type == HOST { OnHost(self.host + offset) } else { Anywhere(self.device + offset) }
    }
}

impl Gpu {
    fn locate(&self, operand: Operand, bytes: usize, role: &str) -> Outcome<(usize, Kind)> {
        let (OnDevice(address) | OnHost(address) | Anywhere(address)) = operand;
        match (operand, self.memory.kind_at(address)) {
            (OnHost(_) | Anywhere(_), Pageable) | (OnHost(_), Managed) => Ok((address, Pageable)),
            (_, kind) if self.memory.holds(address, bytes) => Ok((address, kind)),
            _ => refuse(INVALID_VALUE, format!("Copy is larger than memobj size, for {role} operand")),
        }
    }

    /// With no stream, it is the synchronous form.
    unsafe fn copy(&mut self, to: Operand, from: Operand, bytes: usize, stream: Option<Handle>) -> Outcome {
        let (is_synchronous, stream) = (stream.is_none(), self.stream(stream.unwrap_or(NULL_STREAM))?);
        if bytes == 0 {
            return Ok(());
        }
        let (to, to_kind) = self.locate(to, bytes, "destination")?;
        let is_from_managed = matches!(from, OnHost(address) if self.memory.kind_at(address) == Managed);
        let (from, from_kind) = self.locate(from, bytes, "source")?;
        let copy_from = move |from: *const u8| {
            (to as *mut u8).copy_from(from, bytes);
            Step::Done
        };
        let waits = match is_synchronous {
            true => synchronous_copy_waits(to_kind, from_kind),
            false => is_from_managed || asynchronous_copy_waits(to_kind, from_kind, bytes),
        };
        let is_captured = self.captures.of(stream).is_some();
        if from_kind == Pageable && !waits && !is_captured {
            let staged = std::slice::from_raw_parts(from as *const u8, bytes).to_vec();
            return self.enqueue(stream, move || copy_from(staged.as_ptr()));
        }
        self.enqueue(stream, move || copy_from(from as *const u8))?;
        self.captures.of(stream).into_iter().for_each(|capture| capture.describe_last_copy([to, from, bytes]));
        if waits && !is_captured { self.wait_for_stream(stream) } else { Ok(()) }
    }

    /// With no stream, it is the synchronous form, which waits for any memory but the device's own.
    unsafe fn set<T: Copy + Send + Sync + 'static>(
        &mut self,
        to: usize,
        value: T,
        count: usize,
        stream: Option<Handle>,
    ) -> Outcome {
        let (is_synchronous, stream) = (stream.is_none(), self.stream(stream.unwrap_or(NULL_STREAM))?);
        if count == 0 {
            return Ok(());
        }
        if !self.memory.holds(to, count * size_of::<T>()) {
            return refuse(INVALID_VALUE, "Memset extends beyond allocation range");
        }
        self.enqueue(stream, move || {
            if dump::has_begun() {
                return Step::Blocked;
            }
            std::slice::from_raw_parts_mut(to as *mut T, count).fill(value);
            Step::Done
        })?;
        if is_synchronous && self.memory.kind_at(to) != Device { self.wait_for_stream(stream) } else { Ok(()) }
    }
}

entry_points! {
    fn cuMemcpy(gpu, to: usize, from: usize, bytes: usize) { gpu.copy(Anywhere(to), Anywhere(from), bytes, None)? }
    fn cuMemcpyHtoD_v2(gpu, to: usize, from: usize, bytes: usize) { gpu.copy(OnDevice(to), OnHost(from), bytes, None)? }
    fn cuMemcpyDtoH_v2(gpu, to: usize, from: usize, bytes: usize) { gpu.copy(OnHost(to), OnDevice(from), bytes, None)? }
    fn cuMemcpyDtoD_v2(gpu, to: usize, from: usize, bytes: usize) { gpu.copy(OnDevice(to), OnDevice(from), bytes, None)? }
    fn cuMemcpy2D_v2(gpu, copy: *const Copy2D) {
        let Copy2D { from, to, width, height } = &*copy;
        for row in 0..*height { gpu.copy(to.row(row), from.row(row), *width, None)? }
    }
    fn cuMemcpyAsync(gpu, to: usize, from: usize, bytes: usize, stream: Handle) { gpu.copy(Anywhere(to), Anywhere(from), bytes, Some(stream))? }
    fn cuMemcpyHtoDAsync_v2(gpu, to: usize, from: usize, bytes: usize, stream: Handle) { gpu.copy(OnDevice(to), OnHost(from), bytes, Some(stream))? }
    fn cuMemcpyDtoHAsync_v2(gpu, to: usize, from: usize, bytes: usize, stream: Handle) { gpu.copy(OnHost(to), OnDevice(from), bytes, Some(stream))? }
    fn cuMemcpyDtoDAsync_v2(gpu, to: usize, from: usize, bytes: usize, stream: Handle) { gpu.copy(OnDevice(to), OnDevice(from), bytes, Some(stream))? }
    fn cuMemcpyPeerAsync(gpu, to: usize, _to_context: Handle, from: usize, _from_context: Handle, bytes: usize, stream: Handle) {
        gpu.uncaptured_stream(stream)?;
        gpu.copy(OnDevice(to), OnDevice(from), bytes, Some(stream))?;
    }
    fn cuMemsetD8_v2(gpu, to: usize, value: u8, count: usize) { gpu.set(to, value, count, None)? }
    fn cuMemsetD8Async(gpu, to: usize, value: u8, count: usize, stream: Handle) { gpu.set(to, value, count, Some(stream))? }
    fn cuMemsetD16Async(gpu, to: usize, value: u16, count: usize, stream: Handle) { gpu.set(to, value, count, Some(stream))? }
    fn cuMemsetD32Async(gpu, to: usize, value: u32, count: usize, stream: Handle) { gpu.set(to, value, count, Some(stream))? }
}
