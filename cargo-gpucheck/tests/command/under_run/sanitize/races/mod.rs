//! Races between streams. With `GPUCHECK_DRIVER=real`, these tests run on a GPU.

mod choices;
mod found;
mod green;
mod on_cudarc;
mod ordered;
mod programs;

use super::*;

/// Line 3 has an `other` stream that does not block. The buffers `a`, `b` and `c` are from lines 4 to 6, and the body starts at 7.
fn with_buffers(options: &[&str], body: &str) -> Ran {
    let buffers = ["a", "b", "c"].map(|name| format!("address {name} = READY(BYTES);\n")).concat();
    sanitize(options, &format!("handle other = new_stream();\n{buffers}{body}\ncuCtxSynchronize();"))
}
