//! The calls that would show the program that its buffers are `sanitize`'s, or that its card is larger than `inject`'s limit.

use crate::call::Call;
use crate::driver::{self, Access, Handle, INVALID_VALUE, NOT_FOUND, NOT_SUPPORTED, SUCCESS, Status, output};
use crate::protocol::record::Record;
use crate::quiet::quietly;
use crate::sanitizer::Answer;

/// The start of `CUDA_RESOURCE_DESC`.
#[repr(C)]
struct Resource {
    kind: u32,
    address: u64,
}

entry_points! {
    fn cuMemGetInfo_v2(free: *mut u64, total: *mut u64) => |call| call.make_and(|| {
        if let Some((sanitizer, free)) = call.process.sanitizer.as_ref().zip(free.as_mut()) {
            *free += output(driver::cuCtxGetDevice).map_or(0, |device| sanitizer.spare_bytes(device));
        }
        if let Some(budget) = call.process.budget()
            && let Some(device) = output(driver::cuCtxGetDevice)
        {
            budget.shrink(device, free.as_mut().unwrap_or(&mut 0), total.as_mut().unwrap_or(&mut 0));
        }
    });
    fn cuDeviceTotalMem_v2(total: *mut u64, device: u32) => |call| call.make_and(|| {
        if let Some(budget) = call.process.budget() {
            budget.shrink(device, &mut 0, &mut *total);
        }
    });
    fn cuMemGetAddressRange_v2(start: *mut u64, bytes: *mut u64, address: u64) => |call| match describe(call, address) {
        None => call.make(),
        Some(Answer { is_valid: false, .. }) => NOT_FOUND,
        Some(answer) => call.make_and(|| {
            correct(&answer, RANGE_START, start);
            correct(&answer, RANGE_SIZE, bytes);
        }),
    };
    fn cuPointerGetAttribute(place: *mut u64, attribute: u32, address: u64) => |call| match describe(call, address) {
        None => call.make(),
        Some(Answer { is_valid: false, .. }) => INVALID_VALUE,
        Some(answer) => call.make_and(|| correct(&answer, attribute, place)),
    };
    fn cuPointerGetAttributes(count: u32, attributes: *const u32, places: *const *mut u64, address: u64) => |call| {
        match describe(call, address) {
            None => call.make(),
            // The driver answers for any address that it does not know in the same way.
            Some(Answer { is_valid: false, .. }) => status_of(driver::cuPointerGetAttributes(count, attributes, places, NOWHERE)),
            Some(answer) => call.make_and(|| {
                (0..count as usize).for_each(|index| correct(&answer, *attributes.add(index), *places.add(index)));
            }),
        }
    };

    fn cuIpcGetMemHandle(_out: usize, address: u64) => |call| share(call, address);
    fn cuMemPoolExportPointer(_out: usize, address: u64) => |call| share(call, address);
    fn cuTexObjectCreate(_out: usize, resource: *const Resource, _texture: usize, _view: usize) => |call| make_texture(call, resource.as_ref());
    fn cuStreamAttachMemAsync | cuStreamAttachMemAsync_ptsz(stream: Handle, address: u64, bytes: u64, flags: u32) => |call| {
        match describe(call, address).map(|answer| answer.layout) {
            Some(layout) if layout.start == address && [0, layout.bytes].contains(&bytes) => {
                status_of(driver::cuStreamAttachMemAsync(call.stream(stream).handle, layout.first(), 0, flags))
            }
            _ => call.make(),
        }
    };

    fn cuCtxEnablePeerAccess(_peer: Handle, _flags: u32) => |call| call.make_and(|| {
        open_all_to(call, quietly(|| output(driver::cuCtxGetDevice)));
    });
    fn cuMemPoolSetAccess(_pool: Handle, list: *const Access, count: usize) => |call| call.make_and(|| {
        for access in (0..count).map(|index| &*list.add(index)).filter(|access| access.flags != 0) {
            open_all_to(call, access.location.device());
        }
    });
}

const NOWHERE: u64 = 8;
const CONTEXT: u32 = 1;
const BUFFER_ID: u32 = 7;
const RANGE_START: u32 = 11;
const RANGE_SIZE: u32 = 12;

#[inline]
fn describe(call: &Call<'_>, address: u64) -> Option<Answer> {
    call.process.sanitizer.as_ref()?.describe(address)
}

fn status_of(outcome: Result<(), Status>) -> Status {
    outcome.err().unwrap_or(SUCCESS)
}

/// # Safety
///
/// The driver has just written that attribute there, unless the place is null.
unsafe fn correct(answer: &Answer, attribute: u32, place: *mut u64) {
    /// The driver's own ids count up from 1.
    const FIRST_ID: u64 = 1 << 56;
    let value = match attribute {
        CONTEXT => answer.context,
        BUFFER_ID => FIRST_ID + answer.id,
        RANGE_START => answer.layout.start,
        RANGE_SIZE => answer.layout.bytes,
        _ => return,
    };
    if !place.is_null() {
        // SAFETY: the caller's promise, and each of those attributes has 8 bytes.
        unsafe { place.write_unaligned(value) };
    }
}

/// A handle would lead the other process to the canary in front, if the driver gave one at all.
fn share(call: &Call<'_>, address: u64) -> Status {
    let Some(answer) = describe(call, address).filter(|answer| !answer.is_as_the_driver_gave_it) else {
        return call.make();
    };
    tell_of_refusal(call, &answer, false);
    NOT_SUPPORTED
}

fn make_texture(call: &Call<'_>, resource: Option<&Resource>) -> Status {
    /// Linear memory, and pitched memory.
    const WITH_AN_ADDRESS: [u32; 2] = [2, 3];
    const ALIGNMENT: u64 = 512;
    let status = call.make();
    if status == INVALID_VALUE
        && let Some(resource) = resource.filter(|resource| WITH_AN_ADDRESS.contains(&resource.kind))
        && let Some(answer) = describe(call, resource.address)
        && !answer.layout.start.is_multiple_of(ALIGNMENT)
    {
        tell_of_refusal(call, &answer, true);
    }
    status
}

fn tell_of_refusal(call: &Call<'_>, answer: &Answer, needs_alignment: bool) {
    let function = call.function.as_bytes();
    call.with_stack(|stack| call.write(Record::Unsupported { function, buffer: answer.id, needs_alignment, stack }));
}

fn open_all_to(call: &Call<'_>, device: Option<u32>) {
    if let Some((sanitizer, device)) = call.process.sanitizer.as_ref().zip(device) {
        sanitizer.open_all_to(device);
    }
}
