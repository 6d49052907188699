//! A stand-in for `libcudart`: a last-error slot for each thread, on top of the stand-in driver.

#![allow(non_snake_case, unsafe_op_in_unsafe_fn, clippy::missing_safety_doc)]

use libloading::Library;
use std::cell::Cell;
use std::ffi::{CString, c_char};
use std::sync::LazyLock;

static DRIVER: LazyLock<Library> = LazyLock::new(|| unsafe { Library::new("libcuda.so") }.unwrap());

thread_local! {
    static LAST_ERROR: Cell<i32> = const { Cell::new(0) };
}

macro_rules! driver {
    ($name:ident($($argument:expr => $type:ty),*)) => {{
        type Function = unsafe extern "C" fn($($type),*) -> i32;
        static FUNCTION: LazyLock<Function> = LazyLock::new(|| *unsafe { DRIVER.get(stringify!($name)) }.unwrap());
        match FUNCTION($($argument),*) { 0 => Ok(()), code => Err(code) }
    }};
}

/// Each of these first makes a context current, and leaves its failure in the slot.
macro_rules! entry_points {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> i32 {
            let code = start().and_then(|()| $body).err().unwrap_or(0);
            if code != 0 && code != 600 {
                LAST_ERROR.set(code);
            }
            code
        }
    )*};
}

unsafe fn select(device: i32) -> Result<(), i32> {
    let mut context = 0;
    driver!(cuDevicePrimaryCtxRetain(&mut context => *mut usize, device => i32))?;
    driver!(cuCtxSetCurrent(context => usize))
}

unsafe fn start() -> Result<(), i32> {
    let mut context = 0;
    driver!(cuInit(0 => u32))?;
    driver!(cuCtxGetCurrent(&mut context => *mut usize))?;
    if context == 0 { select(0) } else { Ok(()) }
}

const HOST_TO_HOST: u32 = 0;
const HOST_TO_DEVICE: u32 = 1;
const DEVICE_TO_HOST: u32 = 2;
const DEVICE_TO_DEVICE: u32 = 3;
const INFERRED: u32 = 4;
const INVALID_DIRECTION: i32 = 21;

#[repr(C)]
pub struct Dim3(u32, u32, u32);

entry_points! {
    fn cudaSetDevice(device: i32) {
        if (0..2).contains(&device) { return select(device) }
        let reason = CString::new(format!("Invalid device number {device} provided, must be in the range of 0 to 1")).unwrap();
        driver!(stand_in_log(reason.as_ptr() => *const c_char)).and(Err(101))
    }
    fn cudaMalloc(out: *mut usize, bytes: usize) {
        *out = 0;
        if bytes == 0 { Ok(()) } else { driver!(cuMemAlloc_v2(out => *mut usize, bytes => usize)) }
    }
    fn cudaFree(address: usize) { driver!(cuMemFree_v2(address => usize)) }
    fn cudaMallocHost(out: *mut usize, bytes: usize) { driver!(cuMemHostAlloc(out => *mut usize, bytes => usize, 0 => u32)) }
    fn cudaFreeHost(address: usize) { driver!(cuMemFreeHost(address => usize)) }
    fn cudaMemcpy(to: usize, from: usize, bytes: usize, kind: u32) {
        match kind {
            // The driver is not asked, so this succeeds even after a fault.
            HOST_TO_HOST..=INFERRED if bytes == 0 => Ok(()),
            HOST_TO_DEVICE => driver!(cuMemcpyHtoD_v2(to => usize, from => usize, bytes => usize)),
            DEVICE_TO_HOST => driver!(cuMemcpyDtoH_v2(to => usize, from => usize, bytes => usize)),
            DEVICE_TO_DEVICE => driver!(cuMemcpyDtoD_v2(to => usize, from => usize, bytes => usize)),
            HOST_TO_HOST | INFERRED => driver!(cuMemcpy(to => usize, from => usize, bytes => usize)),
            _ => Err(INVALID_DIRECTION),
        }
    }
    fn cudaMemcpyAsync(to: usize, from: usize, bytes: usize, kind: u32, stream: usize) {
        match kind {
            HOST_TO_HOST..=INFERRED if bytes == 0 => Ok(()),
            HOST_TO_DEVICE => driver!(cuMemcpyHtoDAsync_v2(to => usize, from => usize, bytes => usize, stream => usize)),
            DEVICE_TO_HOST => driver!(cuMemcpyDtoHAsync_v2(to => usize, from => usize, bytes => usize, stream => usize)),
            DEVICE_TO_DEVICE => driver!(cuMemcpyDtoDAsync_v2(to => usize, from => usize, bytes => usize, stream => usize)),
            HOST_TO_HOST | INFERRED => driver!(cuMemcpyAsync(to => usize, from => usize, bytes => usize, stream => usize)),
            _ => Err(INVALID_DIRECTION),
        }
    }
    fn cudaMemset(to: usize, value: i32, bytes: usize) { driver!(cuMemsetD8_v2(to => usize, value as u8 => u8, bytes => usize)) }
    fn cudaDeviceSynchronize() { driver!(cuCtxSynchronize_v2(0 => usize)) }
    fn cudaStreamCreate(out: *mut usize) { driver!(cuStreamCreate(out => *mut usize, 0 => u32)) }
    fn cudaStreamSynchronize(stream: usize) { driver!(cuStreamSynchronize(stream => usize)) }
    fn cudaStreamDestroy(stream: usize) { driver!(cuStreamDestroy_v2(stream => usize)) }
    fn cudaEventCreate(out: *mut usize) { driver!(cuEventCreate(out => *mut usize, 0 => u32)) }
    fn cudaEventRecord(event: usize, stream: usize) { driver!(cuEventRecord(event => usize, stream => usize)) }
    fn cudaEventSynchronize(event: usize) { driver!(cuEventSynchronize(event => usize)) }
    fn cudaLibraryLoadData(library: *mut usize, image: usize, _jit: usize, _jit_values: usize, _jit_count: u32, _options: usize, _values: usize, _count: u32) {
        driver!(cuModuleLoadData(library => *mut usize, image => usize))
    }
    fn cudaLibraryGetKernel(kernel: *mut usize, library: usize, name: usize) { driver!(cuModuleGetFunction(kernel => *mut usize, library => usize, name => usize)) }
    // Only code that nvcc compiled has host symbols.
    fn cudaGetFuncBySymbol(_function: usize, _symbol: usize) { Err::<(), _>(98) }
    fn cudaLaunchKernel(kernel: usize, grid: Dim3, block: Dim3, arguments: usize, shared: usize, stream: usize) {
        driver!(cuLaunchKernel(
            kernel => usize, grid.0 => u32, grid.1 => u32, grid.2 => u32, block.0 => u32, block.1 => u32, block.2 => u32,
            shared as u32 => u32, stream => usize, arguments => usize, 0 => usize
        ))
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn cudaGetLastError() -> i32 {
    LAST_ERROR.take()
}

#[unsafe(no_mangle)]
pub extern "C" fn cudaPeekAtLastError() -> i32 {
    LAST_ERROR.get()
}

#[unsafe(no_mangle)]
pub extern "C" fn cudaGetErrorString(_code: i32) -> *const c_char {
    c"an error".as_ptr()
}
