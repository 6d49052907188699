//! The real driver, and the calls that the interposer makes for itself.

use crate::protocol::REAL_DRIVER;
use crate::shapes::{Copy3D, Fill2D};
use crate::system::{RTLD_LAZY, RTLD_NOLOAD, dlerror, dlopen, dlsym};
use std::ffi::{CString, c_char, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub type Status = i32;
pub type Handle = u64;

pub const SUCCESS: Status = 0;
pub const INVALID_VALUE: Status = 1;
pub const OUT_OF_MEMORY: Status = 2;
pub const NOT_FOUND: Status = 500;
pub const NOT_READY: Status = 600;
pub const NOT_SUPPORTED: Status = 801;

#[inline]
pub fn is_fault(status: Status) -> bool {
    matches!(status, 700 | 702 | 710 | 714..=719 | 721)
}

/// One of the real driver's functions.
pub struct Symbol {
    pub name: &'static str,
    /// 0 if this driver lacks it.
    address: AtomicUsize,
}

impl Symbol {
    pub const fn new(name: &'static str) -> Self {
        Self { name, address: AtomicUsize::new(0) }
    }

    #[inline]
    pub fn address(&self) -> usize {
        self.address.load(Relaxed)
    }
}

/// Looks up the entry points in the real driver, and the functions in `own_calls!`.
pub fn find(entry_points: impl Iterator<Item = &'static Symbol>) {
    let c_string = |text: &str| CString::new(text).unwrap_or_default();
    // SAFETY: it is a C string, and no code is loaded.
    let driver = unsafe { dlopen(c_string(REAL_DRIVER).as_ptr(), RTLD_LAZY | RTLD_NOLOAD) };
    if !driver.is_null() {
        for symbol in entry_points.chain(OWN_CALLS.iter().copied()) {
            // SAFETY: the library is open, and the name is a C string.
            symbol.address.store(unsafe { dlsym(driver, c_string(symbol.name).as_ptr()) }, Relaxed);
        }
    }
    // The program must not take a missing symbol for its own error.
    dlerror();
}

/// Calls the function at a symbol, as one with these arguments.
macro_rules! call_symbol {
    ($symbol:expr, $($argument:ident: $type:ty),*) => {
        match $symbol.address() {
            0 => crate::driver::NOT_FOUND,
            address => {
                std::mem::transmute::<usize, unsafe extern "C" fn($($type),*) -> crate::driver::Status>(address)($($argument),*)
            }
        }
    };
}
pub(crate) use call_symbol;

macro_rules! own_calls {
    ($(fn $name:ident($($argument:ident: $type:ty),*);)*) => {
        $(
            mod $name {
                pub static SYMBOL: super::Symbol = super::Symbol::new(stringify!($name));
            }

            /// A handle is one that the program has just given to the driver, or got from it.
            #[inline]
            #[allow(clippy::too_many_arguments)]
            pub fn $name($($argument: $type),*) -> Result<(), Status> {
                // SAFETY: that is its signature in cuda.h, and each place that it writes is the caller's own.
                match unsafe { call_symbol!($name::SYMBOL, $($argument: $type),*) } {
                    SUCCESS => Ok(()),
                    status => Err(status),
                }
            }
        )*

        static OWN_CALLS: &[&Symbol] = &[$(&$name::SYMBOL),*];
    };
}

/// `CUDA_KERNEL_NODE_PARAMS`. Its first version ends ahead of `kernel`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct KernelNode {
    pub function: Handle,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    shared_bytes: u32,
    pub arguments: *const *const u8,
    pub extra: *const *const c_void,
    pub kernel: Handle,
    context: Handle,
}

/// `CUipcMemHandle`, and `CUipcEventHandle`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SharedHandle([u8; 64]);

/// `CUmemLocation`
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Location {
    kind: u32,
    id: u32,
}

impl Location {
    const DEVICE: u32 = 1;

    pub fn of_device(id: u32) -> Self {
        Self { kind: Self::DEVICE, id }
    }

    pub fn device(self) -> Option<u32> {
        (self.kind == Self::DEVICE).then_some(self.id)
    }
}

/// `CUmemAllocationProp`, and the start of `CUmemPoolProps`.
#[repr(C)]
#[derive(Default)]
pub struct Properties {
    pub kind: u32,
    /// The kinds of handle through which another process may get the memory.
    pub handle_kinds: u32,
    pub location: Location,
    pub for_windows: usize,
    /// For a pool, the most that it may hold.
    pub limit: usize,
}

impl Properties {
    /// The kind of a device's ordinary memory.
    pub const PINNED: u32 = 1;
}

/// The start of `CUmemPoolProps`.
#[repr(C)]
pub struct PoolProperties {
    pub common: Properties,
    pub usage: u16,
}

/// `CUmemAccessDesc`
#[repr(C)]
pub struct Access {
    pub location: Location,
    pub flags: u32,
}

own_calls! {
    fn cuCtxGetCurrent(context: &mut Handle);
    fn cuCtxGetDevice(device: &mut u32);
    fn cuCtxPushCurrent_v2(context: Handle);
    fn cuCtxPopCurrent_v2(context: &mut Handle);
    fn cuCtxSynchronize();
    fn cuCtxFromGreenCtx(context: &mut Handle, green: Handle);
    fn cuDevicePrimaryCtxGetState(device: u32, flags: &mut u32, is_active: &mut u32);
    fn cuDevicePrimaryCtxRetain(context: &mut Handle, device: u32);
    fn cuDevicePrimaryCtxRelease_v2(device: u32);
    fn cuThreadExchangeStreamCaptureMode(mode: &mut u32);
    fn cuStreamGetCtx(stream: Handle, context: &mut Handle);
    fn cuStreamIsCapturing(stream: Handle, status: &mut u32);
    fn cuStreamSynchronize(stream: Handle);
    fn cuStreamQuery(stream: Handle);
    fn cuEventCreate(event: &mut Handle, flags: u32);
    fn cuEventRecord(event: Handle, stream: Handle);
    fn cuEventQuery(event: Handle);
    fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32);
    fn cuFuncGetName(name: &mut *const c_char, function: Handle);
    fn cuFuncGetParamInfo(function: Handle, index: usize, offset: &mut usize, bytes: &mut usize);
    fn cuKernelGetName(name: &mut *const c_char, kernel: Handle);
    fn cuKernelGetParamInfo(kernel: Handle, index: usize, offset: &mut usize, bytes: &mut usize);
    fn cuGraphGetNodes(graph: Handle, nodes: *mut Handle, count: &mut usize);
    fn cuGraphNodeGetType(node: Handle, kind: &mut u32);
    fn cuGraphChildGraphNodeGetGraph(node: Handle, graph: &mut Handle);
    fn cuGraphKernelNodeGetParams_v2(node: Handle, parameters: &mut std::mem::MaybeUninit<KernelNode>);
    fn cuGraphMemcpyNodeGetParams(node: Handle, parameters: &mut Copy3D);
    fn cuGraphMemsetNodeGetParams(node: Handle, parameters: &mut Fill2D);
    fn cuStreamCreateWithPriority(stream: &mut Handle, flags: u32, priority: i32);
    fn cuStreamWriteValue32_v2(stream: Handle, address: u64, value: u32, flags: u32);
    fn cuStreamWaitValue32_v2(stream: Handle, address: u64, value: u32, flags: u32);
    fn cuModuleLoadData(module: &mut Handle, image: *const u8);
    fn cuModuleGetFunction(function: &mut Handle, module: Handle, name: *const c_char);
    fn cuLaunchKernel(
        function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32, shared_bytes: u32,
        stream: Handle, arguments: &*const c_void, extra: usize
    );
    fn cuDeviceTotalMem_v2(bytes: &mut u64, device: u32);
    fn cuDeviceGetAttribute(value: &mut u32, attribute: u32, device: u32);
    fn cuMemGetAllocationGranularity(bytes: &mut u64, properties: &Properties, option: u32);
    fn cuMemCreate(memory: &mut Handle, bytes: u64, properties: &Properties, flags: u64);
    fn cuMemRelease(memory: Handle);
    fn cuMemAddressReserve(address: &mut u64, bytes: u64, alignment: u64, wanted: u64, flags: u64);
    fn cuMemAddressFree(address: u64, bytes: u64);
    fn cuMemMap(address: u64, bytes: u64, offset: u64, memory: Handle, flags: u64);
    fn cuMemUnmap(address: u64, bytes: u64);
    fn cuMemSetAccess(address: u64, bytes: u64, access: &Access, count: usize);
    fn cuMemAlloc_v2(address: &mut u64, bytes: u64);
    fn cuMemAllocManaged(address: &mut u64, bytes: u64, flags: u32);
    fn cuMemAllocAsync(address: &mut u64, bytes: u64, stream: Handle);
    fn cuMemAllocFromPoolAsync(address: &mut u64, bytes: u64, pool: Handle, stream: Handle);
    fn cuMemFree_v2(address: u64);
    fn cuMemFreeAsync(address: u64, stream: Handle);
    fn cuMemHostRegister_v2(address: u64, bytes: usize, flags: u32);
    fn cuMemHostGetDevicePointer_v2(on_device: &mut u64, address: u64, flags: u32);
    fn cuStreamAttachMemAsync(stream: Handle, address: u64, bytes: usize, flags: u32);
    fn cuPointerGetAttributes(count: u32, attributes: *const u32, places: *const *mut u64, address: u64);
    fn cuMemHostAlloc(address: &mut u64, bytes: usize, flags: u32);
    fn cuMemFreeHost(address: u64);
    fn cuMemsetD8Async(address: u64, value: u8, bytes: usize, stream: Handle);
    fn cuMemGetInfo_v2(free: &mut u64, total: &mut u64);
    fn cuMemGetAddressRange_v2(start: &mut u64, bytes: &mut usize, address: u64);
    fn cuDeviceGetMemPool(pool: &mut Handle, device: u32);
    fn cuDeviceGetDefaultMemPool(pool: &mut Handle, device: u32);
    fn cuMemPoolGetAttribute(pool: Handle, attribute: u32, value: &mut u64);
    fn cuDeviceGetGraphMemAttribute(device: u32, attribute: u32, value: &mut u64);
}

/// The value that a call writes.
#[inline]
pub fn output<T: Default>(call: impl FnOnce(&mut T) -> Result<(), Status>) -> Option<T> {
    let mut value = T::default();
    call(&mut value).ok()?;
    Some(value)
}

/// An event of the current context, without the cost of timing.
pub fn create_event() -> Result<Handle, Status> {
    const DISABLE_TIMING: u32 = 2;
    let mut event = 0;
    cuEventCreate(&mut event, DISABLE_TIMING).map(|()| event)
}

/// Returns 0 if this thread has no context.
#[inline]
pub fn current_context() -> Handle {
    output(cuCtxGetCurrent).unwrap_or(0)
}

/// Does the work with that context current.
pub fn in_context<T>(context: Handle, work: impl FnOnce() -> T) -> Option<T> {
    try_in_context(context, || Ok(work())).ok()
}

pub fn try_in_context<T>(context: Handle, work: impl FnOnce() -> Result<T, Status>) -> Result<T, Status> {
    if context == current_context() {
        return work();
    }
    cuCtxPushCurrent_v2(context)?;
    let outcome = work();
    cuCtxPopCurrent_v2(&mut 0)?;
    outcome
}

/// Does the work in the mode in which this thread's calls break no stream's capture.
pub fn relaxed<T>(work: impl FnOnce() -> T) -> T {
    const RELAXED: u32 = 2;
    let mut mode = RELAXED;
    let is_exchanged = cuThreadExchangeStreamCaptureMode(&mut mode).is_ok();
    let value = work();
    if is_exchanged {
        _ = cuThreadExchangeStreamCaptureMode(&mut mode);
    }
    value
}
