//! A library with its own error type, whose every error carries the report after one edit.
//!
//!     cargo run --example in_a_library
//!
//! Its use of gpucheck is optional: add `--no-default-features` to see it without.

mod tensors {
    use gpucheck::cudarc::driver::{CudaSlice, CudaStream, DriverError};
    use std::sync::Arc;

    #[derive(Debug, thiserror::Error)]
    pub enum Error {
        #[error("the GPU failed: {status}")]
        Cuda {
            status: DriverError,
            #[cfg(feature = "checks")]
            #[source]
            report: gpucheck::Error,
        },
        #[error("a tensor needs at least one dimension")]
        NoShape,
    }

    /// The adaptor that the library already had. `report` is all that is new.
    trait Wrap<T> {
        fn w(self) -> Result<T, Error>;
    }

    impl<T> Wrap<T> for Result<T, DriverError> {
        fn w(self) -> Result<T, Error> {
            self.map_err(|status| Error::Cuda {
                status,
                #[cfg(feature = "checks")]
                report: gpucheck::Error::from(status),
            })
        }
    }

    pub struct Device(pub Arc<CudaStream>);

    #[cfg_attr(feature = "checks", gpucheck::gpu_checked)]
    impl Device {
        #[track_caller]
        pub fn zeros(&self, shape: &[usize]) -> Result<CudaSlice<f32>, Error> {
            if shape.is_empty() {
                return Err(Error::NoShape);
            }
            self.0.alloc_zeros(shape.iter().product()).w()
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    support::driver::load_for_example();
    let device = tensors::Device(gpucheck::cudarc::driver::CudaContext::new(0)?.default_stream());
    let cache = tokio::task::spawn_blocking(move || device.zeros(&[1 << 20, 1 << 20])).await?; // @caller
    let error = anyhow::Error::from(cache.expect_err("no card has 4 TiB")).context("starting the model");

    if let Some(tensors::Error::Cuda { status, .. }) = error.downcast_ref() {
        println!("code that matches the library's error still sees {:?}\n", status.0);
    }
    println!("{error:#}\n");
    if let Some(report) = gpucheck::Error::find(error.as_ref()) {
        println!("{report:?}");
    }
    Ok(())
}
