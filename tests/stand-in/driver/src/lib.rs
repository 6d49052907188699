//! A stand-in for `libcuda`: two devices whose memory is the host's and whose kernels are Rust.
//!
//! It imitates what was measured on real cards (docs/driver-facts.md) and has only the entry points
//! that the tests and examples use. `GPUCHECK_STAND_IN` may list `no-pools`, `no-log` and `no-device`.

#![allow(non_snake_case, unsafe_op_in_unsafe_fn, clippy::missing_safety_doc, clippy::too_many_arguments)]

/// Exports entry points. Each body runs under the one lock, and its failure goes to the log.
macro_rules! entry_points {
    ($(fn $name:ident($gpu:pat_param $(, $argument:ident: $type:ty)*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> i32 {
            crate::enter(stringify!($name), &mut |$gpu: &mut crate::Gpu| { $body; #[allow(unreachable_code)] Ok(()) })
        }
    )*};
}

mod device;
mod kernels;
mod log;
mod memory;
mod record;
mod stream;

use std::cell::Cell;
use std::sync::{LazyLock, Mutex};

type Handle = usize;
type Outcome<T = ()> = Result<T, Refusal>;

enum Refusal {
    /// A status, and the reason that the log gets.
    Status(i32, Option<String>),
    /// The call has to wait, so it lets go of the lock and starts again.
    Busy,
}

impl From<i32> for Refusal {
    fn from(code: i32) -> Self {
        Self::Status(code, None)
    }
}

fn refuse<T>(code: i32, reason: impl Into<String>) -> Outcome<T> {
    Err(Refusal::Status(code, Some(reason.into())))
}

const INVALID_VALUE: i32 = 1;
const INVALID_HANDLE: i32 = 400;
const NOT_READY: i32 = 600;
const NOT_SUPPORTED: i32 = 801;

#[derive(Default)]
struct Gpu {
    is_initialized: bool,
    devices: [device::Device; 2],
    memory: memory::Memory,
    streams: stream::Streams,
    modules: kernels::Modules,
    handles: Handle,
}

impl Gpu {
    fn new_handle(&mut self) -> Handle {
        self.handles += 1;
        0x10_0000 + self.handles * 16
    }
}

fn has_option(name: &str) -> bool {
    static OPTIONS: LazyLock<String> = LazyLock::new(|| std::env::var("GPUCHECK_STAND_IN").unwrap_or_default());
    OPTIONS.split(',').any(|option| option == name)
}

thread_local! {
    static IN_HOST_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

fn enter(name: &'static str, body: &mut dyn FnMut(&mut Gpu) -> Outcome) -> i32 {
    static GPU: LazyLock<Mutex<Gpu>> = LazyLock::new(Mutex::default);
    record::call(name);
    let needs_nothing =
        ["cuInit", "cuGetError", "cuDriverGetVersion", "cuLogs"].iter().any(|start| name.starts_with(start));
    loop {
        let mut gpu = GPU.lock().unwrap();
        let outcome = if !gpu.is_initialized && !needs_nothing {
            Err(3.into())
        } else if IN_HOST_CALLBACK.get() && !needs_nothing && !matches!(name, "cuStreamIsCapturing" | "cuStreamQuery") {
            refuse(800, "CUDA driver does not allow certain callbacks to invoke its APIs")
        } else {
            gpu.run_what_can_run();
            body(&mut gpu)
        };
        gpu.run_what_can_run();
        drop(gpu);
        match outcome {
            Ok(()) => return 0,
            Err(Refusal::Busy) => std::thread::sleep(std::time::Duration::from_micros(100)),
            Err(Refusal::Status(code, reason)) => {
                if code != NOT_READY && !name.starts_with("cuLogs") {
                    reason.iter().for_each(|reason| log::write(reason));
                    log::write(&format!("Returning {code} ({}) from {name}", log::status_name(code).to_string_lossy()));
                }
                return code;
            }
        }
    }
}
