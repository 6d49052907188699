//! A stand-in for HIP's runtime, with two devices of 1 GiB. It follows HIP's documentation; nothing
//! here was measured on a card.
//!
//! It is ROCm 7.0, where only a failure changes the last error. With `rocm-6` in `GPUCHECK_STAND_IN`,
//! every call does.

#![allow(non_snake_case, unsafe_op_in_unsafe_fn, clippy::missing_safety_doc)]

mod device;
mod memory;
mod stream;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex, MutexGuard};

type Status = Result<(), i32>;

const INVALID_VALUE: i32 = 1;
const NOT_READY: i32 = 600;

static IS_ROCM_6: LazyLock<bool> =
    LazyLock::new(|| std::env::var("GPUCHECK_STAND_IN").is_ok_and(|options| options.contains("rocm-6")));

#[derive(Default)]
struct State {
    /// It fails every later call, on any device.
    fault: Option<i32>,
    buffers: BTreeMap<u64, memory::Buffer>,
    streams: BTreeMap<usize, stream::Stream>,
    serial: u64,
    waits: usize,
}

thread_local! {
    static LAST_ERROR: Cell<i32> = const { Cell::new(0) };
}

fn state() -> MutexGuard<'static, State> {
    static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);
    STATE.lock().unwrap()
}

impl State {
    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }
}

fn call(body: impl FnOnce(&mut State) -> Status) -> i32 {
    let mut state = state();
    let status = state.fault.or_else(|| body(&mut state).err()).unwrap_or(0);
    if *IS_ROCM_6 || ![0, NOT_READY].contains(&status) {
        LAST_ERROR.set(status);
    }
    status
}

/// Each body gives a `Status`, and finds the `State` under the name in front.
macro_rules! entry_points {
    ($state:ident: $(fn $name:ident($($argument:tt: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_variables)]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> i32 {
            crate::call(|$state| $body)
        }
    )*};
}
use entry_points;

unsafe fn give<T>(place: *mut T, value: T) -> Status {
    place.write(value);
    Ok(())
}

#[unsafe(no_mangle)]
pub extern "C" fn hipPeekAtLastError() -> i32 {
    state().fault.unwrap_or(LAST_ERROR.get())
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetLastError() -> i32 {
    state().fault.unwrap_or(LAST_ERROR.take())
}

entry_points! {
    state:
    fn hipRuntimeGetVersion(version: *mut i32) {
        give(version, if *IS_ROCM_6 { 60_342_134 } else { 70_051_831 })
    }
}

/// How many waits and polls there have been.
#[unsafe(no_mangle)]
pub extern "C" fn stand_in_waits() -> usize {
    state().waits
}
