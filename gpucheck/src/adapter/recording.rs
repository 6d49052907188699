//! Makes cudarc's guard record an event on any stream.
//!
//! A buffer learns that work on it has been enqueued only through the `SyncOnDrop` that it hands out.
//! From cudarc 0.19.9 on, that records its event only if the stream's `CudaContext` has a created stream
//! alive. So for each context gpucheck keeps a handle of its own, which counts one such stream for ever.

use super::older_cudarc::{self, BorrowedStream};
use crate::backend::Handle;
use crate::lock::lock;
use cudarc::driver::{CudaContext, CudaStream, DriverError, result};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

/// None is ever dropped, which would destroy its context. They own nothing in the driver, so one also
/// serves a later context that gets the same handle.
static CONTEXTS: Mutex<BTreeMap<(Handle, usize), Arc<CudaContext>>> = Mutex::new(BTreeMap::new());

/// The same stream, under gpucheck's own handle on its context.
///
/// # Safety
///
/// Nothing may be enqueued through the result unless a live stream has its handle.
pub(crate) unsafe fn always_recording(stream: &CudaStream) -> Result<BorrowedStream, DriverError> {
    let (users, mut contexts) = (stream.context(), lock(&CONTEXTS));
    let key = (users.cu_ctx().addr(), users.ordinal());
    if !contexts.contains_key(&key) {
        contexts.extend(own_handle_on(users)?.map(|own| (key, own)));
    }
    let own = contexts.get(&key);
    if let Some(own) = own {
        // An error that it holds is from a context that was lost, and would fail the next record.
        let _ = own.check_err();
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { older_cudarc::borrow_stream(own.unwrap_or(users), stream.cu_stream()) })
}

/// A cudarc that cannot make one needs none, since its guards always record.
fn own_handle_on(context: &CudaContext) -> Result<Option<Arc<CudaContext>>, DriverError> {
    // `from_raw_context` drops its handle if it cannot bind it, so that is tried first.
    // SAFETY: the context is alive.
    unsafe { result::ctx::set_current(context.cu_ctx()) }?;
    // SAFETY: the next line keeps it for ever.
    let Some(own) = unsafe { older_cudarc::second_handle_on(context) }? else { return Ok(None) };
    std::mem::forget(own.clone());
    // SAFETY: no buffer belongs to this handle. While it tracks, its first stream would sync the context.
    unsafe { own.disable_event_tracking() };
    let counted = std::mem::ManuallyDrop::new(own.new_stream()?);
    // SAFETY: the stream is never used or dropped.
    unsafe {
        own.enable_event_tracking();
        result::stream::destroy(counted.cu_stream())?;
    }
    Ok(Some(own))
}
