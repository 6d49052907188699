//! A context with the shared kernels loaded.

use crate::driver;
#[allow(unused_imports)]
use crate::older_cudarc::*;
use gpucheck::cudarc::driver::sys::{self, CUstream};
use gpucheck::cudarc::driver::{CudaContext, CudaFunction, CudaModule, CudaStream, LaunchConfig};
use gpucheck::cudarc::nvrtc::Ptx;
use std::ffi::c_void;
use std::sync::{Arc, OnceLock};

pub const PTX: &str = include_str!("../kernels.ptx");

/// No allocation is ever here, so a kernel that stores to it faults.
pub const BAD_ADDRESS: u64 = 16;

pub const ONE_THREAD: LaunchConfig = threads(1);

pub const fn threads(count: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (1, 1, 1), block_dim: (count, 1, 1), shared_mem_bytes: 0 }
}

pub struct Gpu {
    pub context: Arc<CudaContext>,
    /// Non-blocking.
    pub stream: Arc<CudaStream>,
    pub module: Arc<CudaModule>,
    pub nop: CudaFunction,
    /// `store(unsigned* target, unsigned value)`
    pub store: CudaFunction,
    /// A word of device memory that `store` may write to.
    pub good_address: u64,
}

impl Gpu {
    pub fn open() -> Self {
        Self::at(0)
    }

    pub fn at(ordinal: usize) -> Self {
        let context = CudaContext::new(ordinal).unwrap();
        let module = context.load_module(Ptx::from_src(PTX)).unwrap();
        let stream = context.new_stream().unwrap();
        let good_address = stream.alloc_zeros::<u32>(2).unwrap().leak();
        stream.synchronize().unwrap();
        Self {
            nop: module.load_function("nop").unwrap(),
            store: module.load_function("store").unwrap(),
            context,
            stream,
            module,
            good_address,
        }
    }

    pub fn kernel(&self, name: &str) -> CudaFunction {
        self.module.load_function(name).unwrap()
    }

    /// Launches `store` where gpucheck cannot see it.
    #[allow(clippy::not_unsafe_ptr_arg_deref, reason = "tests pass their own streams")]
    pub fn store_unchecked(&self, block: u32, mut target: u64, stream: CUstream) -> sys::CUresult {
        let mut value = 1u32;
        let mut arguments: [*mut c_void; 2] = [(&raw mut target).cast(), (&raw mut value).cast()];
        unsafe {
            sys::cuLaunchKernel(
                self.store.cu_function(),
                1,
                1,
                1,
                block,
                1,
                1,
                0,
                stream,
                arguments.as_mut_ptr(),
                std::ptr::null_mut(),
            )
        }
    }

    /// The launcher in launcher.cu. On the stand-in, which cannot run nvcc's code, it does what that
    /// library does: it calls the driver, and no status or shared last error comes back.
    pub fn foreign_launcher(&self) -> impl Fn(u32, u64, CUstream) + '_ {
        static LIBRARY: OnceLock<libloading::Library> = OnceLock::new();
        let real = (!driver::is_stand_in()).then(|| {
            let library = LIBRARY.get_or_init(|| driver::open("liblauncher.so"));
            *unsafe { library.get::<extern "C" fn(u32, u64, CUstream)>("launch_store") }.unwrap()
        });
        move |block, target, stream| match real {
            Some(launch_store) => launch_store(block, target, stream),
            None => _ = self.store_unchecked(block, target, stream),
        }
    }
}
