//! The stream of a launch's builder, which cudarc keeps private.

use super::debug_output;
use cudarc::driver::{CudaFunction, CudaStream, LaunchArgs};
use std::sync::OnceLock;

/// `None` with a cudarc whose builder no longer holds a plain reference to its stream.
pub(crate) fn stream_of<'a>(builder: &LaunchArgs<'a>) -> Option<&'a CudaStream> {
    static STREAM_WORD: OnceLock<Option<usize>> = OnceLock::new();
    // SAFETY: every builder has its reference to the stream in the word where ours had it.
    let stream_at = |index: usize| unsafe { &*word(builder, index).cast::<CudaStream>() };
    let is_confirmed = |&index: &usize| {
        let (printed, _) = debug_output::stream_and_kernel(builder);
        printed.stream() == super::resource::stream_target(stream_at(index)).stream()
    };
    STREAM_WORD.get_or_init(|| find_stream_word().filter(is_confirmed)).map(stream_at)
}

/// Makes a builder from two decoys, and looks for the first one's address in it.
fn find_stream_word() -> Option<usize> {
    let mut decoys = [0usize; 64];
    let start = decoys.as_mut_ptr();
    // SAFETY: both decoys lie within the array, and `launch_builder` only stores the two references. Should it ever
    // follow a pointer in them, each of those leads back into the array.
    let builder = unsafe {
        std::slice::from_raw_parts_mut(start, 64).fill(start.expose_provenance());
        (*start.cast::<CudaStream>()).launch_builder(&*start.add(32).cast::<CudaFunction>())
    };
    (0..size_of_val(&builder) / size_of::<usize>()).find(|&index| word(&builder, index).addr() == start.addr())
}

fn word(builder: &LaunchArgs<'_>, index: usize) -> *const () {
    assert!(index < size_of_val(builder) / size_of::<usize>());
    // SAFETY: the word is within the builder, which is aligned as a pointer is.
    unsafe { std::ptr::from_ref(builder).cast::<*const ()>().add(index).read_volatile() }
}
