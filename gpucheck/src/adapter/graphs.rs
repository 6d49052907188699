//! Which stream each `CudaGraph` runs on. cudarc keeps that private, but it is the stream that the
//! graph was captured from.

use super::older_cudarc::graph_handles;
use super::resource::stream_target;
use crate::backend::Handle;
use crate::bounded::BoundedMap;
use crate::cast;
use crate::lock::lock;
use crate::track::{Target, captures};
use cudarc::driver::{CudaGraph, CudaStream, DriverError};
use std::sync::{Mutex, Weak};

/// Nothing says when a graph is dropped, and its handle may come back. So these keep no stream alive,
/// and never give the handle of one that is gone.
static STREAMS: Mutex<BoundedMap<Handle, Weak<CudaStream>, 4096>> = Mutex::new(BoundedMap::new());

/// Takes the value of `stream.end_capture(..)` on its way to its check.
pub fn graph_on_stream<V>(value: V, stream: Option<Weak<CudaStream>>) -> V {
    if let Some(Ok(Some(graph))) = cast::view::<V, Result<Option<CudaGraph>, DriverError>>(&value)
        && let Some((executable, source)) = graph_handles(graph)
    {
        captures::instantiate(executable, source);
        lock(&STREAMS).insert(executable, stream.unwrap_or_default());
    }
    value
}

pub(super) fn target_of(executable: Handle) -> Target {
    let stream = lock(&STREAMS).get(executable).and_then(|stream| stream.upgrade());
    stream.map_or(Target::UNKNOWN, |stream| stream_target(&stream))
}
