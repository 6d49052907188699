//! A tensor framework in small, of candle's shape: it works on the per-thread stream, takes every builder from a helper,
//! allocates each result, and converts errors with a method of its own. Each function has a plain twin.

use gpucheck::cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, DriverError, LaunchArgs, LaunchConfig, PushKernelArg,
};
use std::sync::Arc;

const ELEMENTS: usize = 64;
const WEIGHTS: usize = 500;

pub type Work = fn(&Device) -> Result<(), Error>;

/// Each is plain first, and then under the attribute.
pub const WORK: [(&str, [Work; 2]); 3] = [
    ("an allocation", [plain::allocate_and_free, checked::allocate_and_free]),
    ("a launch", [plain::in_place, checked::in_place]),
    ("an allocation and a launch", [plain::into_new_tensor, checked::into_new_tensor]),
];

pub struct Device {
    stream: Arc<CudaStream>,
    saxpy: CudaFunction,
    input: CudaSlice<f32>,
    output: CudaSlice<f32>,
    /// They give gpucheck's table of buffers the size that a model gives it.
    _weights: Vec<CudaSlice<f32>>,
}

#[derive(Debug)]
pub struct Error(#[allow(dead_code, reason = "only `Debug` shows it")] Box<DriverError>);

trait Wrap<T> {
    fn w(self) -> Result<T, Error>;
}

impl<T> Wrap<T> for Result<T, DriverError> {
    fn w(self) -> Result<T, Error> {
        self.map_err(|error| Error(Box::new(error)))
    }
}

impl Device {
    pub fn open(ptx: &str) -> Self {
        let context = CudaContext::new(0).unwrap();
        // SAFETY: all its buffers are used on one stream.
        unsafe { context.disable_event_tracking() };
        let stream = context.per_thread_stream();
        let saxpy = context.load_module(ptx.into()).unwrap().load_function("saxpy").unwrap();
        let [input, output] = [(); 2].map(|()| stream.alloc_zeros(ELEMENTS).unwrap());
        let _weights = (0..WEIGHTS).map(|_| gpucheck::mem::alloc_zeros(&stream, ELEMENTS).unwrap()).collect();
        Self { stream, saxpy, input, output, _weights }
    }

    #[inline(never)]
    fn builder(&self) -> LaunchArgs<'_> {
        self.stream.launch_builder(&self.saxpy)
    }
}

macro_rules! operations {
    ($(#[$attribute:meta])* $module:ident) => {
        $(#[$attribute])*
        mod $module {
            use super::*;

            #[inline(never)]
            fn allocate(device: &Device) -> Result<CudaSlice<f32>, Error> {
                // SAFETY: nothing depends on the values.
                unsafe { device.stream.alloc(ELEMENTS) }.w()
            }

            #[inline(never)]
            fn saxpy(device: &Device, output: &CudaSlice<f32>) -> Result<(), Error> {
                let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (64, 1, 1), shared_mem_bytes: 0 };
                let mut builder = device.builder();
                builder.arg(&2f32);
                builder.arg(&device.input);
                builder.arg(output);
                builder.arg(&ELEMENTS);
                // SAFETY: these are the kernel's parameters, and both buffers have that many elements.
                unsafe { builder.launch(config) }.w()?;
                Ok(())
            }

            pub fn allocate_and_free(device: &Device) -> Result<(), Error> {
                allocate(device).map(drop)
            }

            pub fn in_place(device: &Device) -> Result<(), Error> {
                saxpy(device, &device.output)
            }

            pub fn into_new_tensor(device: &Device) -> Result<(), Error> {
                saxpy(device, &allocate(device)?)
            }
        }
    };
}

operations!(plain);
operations!(
    #[gpucheck::gpu_checked]
    checked
);
