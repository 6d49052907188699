//! Graphs that are being captured.

use super::ffi::{self, DriverResult, Handle, output};

/// Has the driver call `on_release(data)` once the graph, its clones, its executables and their replays have all
/// gone, or its capture has failed. That call comes on a thread of the driver's, and may call nothing in CUDA.
pub(crate) fn call_when_gone(graph: Handle, on_release: extern "C" fn(usize), data: usize) -> DriverResult<()> {
    const NO_DESTRUCTOR_SYNC: u32 = 1;
    const MOVE: u32 = 1;
    // SAFETY: `output` gives a valid place, and the graph takes over the object's one reference.
    unsafe {
        let object = output(|out| ffi::cuUserObjectCreate(out, data, on_release, 1, NO_DESTRUCTOR_SYNC))?;
        ffi::cuGraphRetainUserObject(graph, object, 1, MOVE)
    }
}

/// Puts the stream's next node behind every node that its graph has so far. It adds only edges.
pub(crate) fn follow_all_nodes(stream: Handle, graph: Handle) -> DriverResult<()> {
    const REPLACE: u32 = 1;
    // SAFETY: with no list, the call only writes the count.
    let mut count = output(|out| unsafe { ffi::cuGraphGetNodes(graph, std::ptr::null_mut(), out) })?;
    if count == 0 {
        return Ok(());
    }
    let mut nodes = vec![0; count];
    // SAFETY: the list has room for `count` nodes, and a capture only ever gains more.
    unsafe {
        ffi::cuGraphGetNodes(graph, nodes.as_mut_ptr(), &raw mut count)?;
        ffi::cuStreamUpdateCaptureDependencies(stream, nodes.as_ptr(), nodes.len(), REPLACE)
    }
}
