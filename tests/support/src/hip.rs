//! Bindings of the HIP stand-in, in bindgen's shape with integers for statuses.

#![allow(non_camel_case_types, non_snake_case, clippy::missing_safety_doc, clippy::too_many_arguments)]

use libloading::Library;
use std::ffi::{CStr, c_void};
use std::sync::LazyLock;

pub enum ihipStream_t {}
pub enum ihipModuleSymbol_t {}
pub type hipStream_t = *mut ihipStream_t;
pub type hipFunction_t = *mut ihipModuleSymbol_t;

static LIBRARY: LazyLock<Library> = LazyLock::new(|| crate::driver::open("libstand_in_hip.so"));

/// As if the program were linked with it.
pub fn load() {
    LazyLock::force(&LIBRARY);
}

/// One whose name has `stray` in it faults.
pub fn kernel(name: &'static CStr) -> hipFunction_t {
    name.as_ptr().cast_mut().cast()
}

pub fn new_stream() -> hipStream_t {
    let mut stream = std::ptr::null_mut();
    assert_eq!(unsafe { hipStreamCreate(&mut stream) }, 0);
    stream
}

/// How many waits and polls there have been.
pub fn waits() -> usize {
    unsafe { LIBRARY.get::<extern "C" fn() -> usize>("stand_in_waits") }.unwrap()()
}

macro_rules! bindings {
    ($(fn $name:ident($($argument:ident: $type:ty),*);)*) => {$(
        pub unsafe fn $name($($argument: $type),*) -> u32 {
            unsafe { LIBRARY.get::<unsafe extern "C" fn($($type),*) -> u32>(stringify!($name)).unwrap()($($argument),*) }
        }
    )*};
}

bindings! {
    fn hipGetLastError();
    fn hipPeekAtLastError();
    fn hipSetDevice(device: i32);
    fn hipDeviceSynchronize();
    fn hipMalloc(place: *mut *mut c_void, bytes: usize);
    fn hipMallocAsync(place: *mut *mut c_void, bytes: usize, stream: hipStream_t);
    fn hipFree(pointer: *mut c_void);
    fn hipMemcpy(destination: *mut c_void, source: *const c_void, bytes: usize, kind: u32);
    fn hipStreamCreate(place: *mut hipStream_t);
    fn hipStreamQuery(stream: hipStream_t);
    fn hipStreamSynchronize(stream: hipStream_t);
    fn hipStreamBeginCapture(stream: hipStream_t, mode: u32);
    fn hipStreamEndCapture(stream: hipStream_t, graph: *mut *mut c_void);
    fn hipModuleLaunchKernel(
        kernel: hipFunction_t, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: hipStream_t, arguments: *mut *mut c_void, extra: *mut *mut c_void
    );
}
