//! The calls that allocate, on their way to the driver or to a failure that `inject` wants.

use crate::call::{Call, Request};
use crate::driver::{self, OUT_OF_MEMORY, SUCCESS, Status, output};
use crate::injector::{Injector, Owner};
use crate::protocol::record::{Memory, Record};
use crate::quiet::quietly;
use std::sync::atomic::Ordering::Relaxed;

/// # Safety
///
/// `out` is null, or the place for the new buffer's address or handle.
#[inline]
pub(super) unsafe fn make_or_deny(call: &Call<'_>, out: *mut u64, request: Request, memory: Memory) -> Status {
    match &call.process.injector {
        // SAFETY: the caller's promise.
        Some(injector) if !out.is_null() => unsafe { inject(call, injector, out, request, memory) },
        _ => call.make_with(request),
    }
}

/// # Safety
///
/// `out` is the place for the new buffer's address or handle.
unsafe fn inject(call: &Call<'_>, injector: &Injector, out: *mut u64, request: Request, memory: Memory) -> Status {
    // An empty buffer takes no memory. An array's size is not always known.
    if request.bytes == 0 && memory != Memory::Array {
        return call.make_with(request);
    }
    let writer = &call.process.writer;
    let deny = || {
        injector.has_denied.store(true, Relaxed);
        let function = call.function.as_bytes();
        let bytes = request.bytes as u64;
        call.with_stack(|stack| call.write(Record::Denied { function, bytes, stack }));
        call.process.listeners.tell_of_shortage(call.function);
        // The driver leaves a handle as it was, but only a null one shows that the program goes on to use it.
        // SAFETY: the caller's promise.
        unsafe { out.write_unaligned(0) };
        OUT_OF_MEMORY
    };
    if call.with_stack(|stack| injector.refuses(stack, writer)) {
        return deny();
    }
    // Managed memory may be larger than the card.
    if matches!(memory, Memory::Pinned | Memory::Managed) {
        return call.make_with(request);
    }
    let Some(budget) = &injector.budget else { return call.make_with(request) };
    let Some(device) = request.device.or_else(|| quietly(|| output(driver::cuCtxGetDevice))) else {
        return call.make_with(request);
    };
    let context =
        matches!(memory, Memory::Device | Memory::Array).then(|| call.process.owner_of(driver::current_context()));
    let Some(charge) = budget.charge(device, request.bytes as u64, context) else {
        call.tell_of_shortage(request);
        return deny();
    };
    let status = call.make_with(request);
    if status == SUCCESS {
        let owner = if matches!(memory, Memory::Array | Memory::Physical) { Owner::Handle } else { Owner::Address };
        // SAFETY: the call has written it.
        budget.keep(owner(unsafe { out.read_unaligned() }), charge, writer);
    }
    status
}
