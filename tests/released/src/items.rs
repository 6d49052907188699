//! Where the attribute may stand, and how deep it looks.

use crate::fixtures::{assert_invalid, cuGives, silent, stopped, Gpu, INVALID, NOT_FOUND, OK};
use gpucheck::cudarc::driver::sys::CUresult;
use gpucheck::cudarc::driver::CudaStream;
use gpucheck::{gpu_checked, last_error, Result};
use std::future::Future;
use std::sync::Arc;

pub fn run(gpu: &Gpu) {
    kinds_of_item();
    inside_a_body();
    asynchronous(&gpu.stream);
    with_other_attributes();
}

struct Solver;

#[gpu_checked]
impl Solver {
    const fn size() -> usize {
        1
    }

    fn step(&self) -> Result<()> {
        unsafe { cuGives(INVALID) };
        Ok(())
    }
}

#[gpu_checked]
trait Stage {
    fn required(&self) -> Result<()>;

    fn provided(&self) -> Result<()> {
        unsafe { cuGives(INVALID) };
        Ok(())
    }
}

#[gpu_checked]
impl Stage for Solver {
    fn required(&self) -> Result<()> {
        unsafe { cuGives(INVALID) };
        Ok(())
    }
}

#[gpucheck::gpu_checked]
mod module {
    pub mod nested {
        use crate::fixtures::{cuGives, INVALID};
        use gpucheck::cudarc::driver::sys::CUresult;

        type Alias<T> = Result<T, gpucheck::Error>;

        pub fn through_an_alias(text: &str) -> Alias<&str> {
            unsafe { cuGives(INVALID) };
            Ok(text)
        }

        pub fn with_an_opaque_value() -> gpucheck::Result<impl Iterator<Item = u8>> {
            unsafe { cuGives(INVALID) }.result()?;
            Ok(0..3)
        }

        pub extern "C" fn for_c() -> CUresult {
            unsafe { cuGives(INVALID) }
        }
    }
}

#[cfg_attr(unix, gpu_checked)]
fn configured() -> Result<()> {
    unsafe { cuGives(INVALID) };
    Ok(())
}

type Step = fn() -> Result<()>;

#[gpu_checked]
static IN_A_STATIC: Step = || -> Result<()> {
    unsafe { cuGives(INVALID) };
    Ok(())
};

#[gpu_checked]
const IN_A_CONSTANT: Step = || -> Result<()> {
    unsafe { cuGives(INVALID) };
    Ok(())
};

fn kinds_of_item() {
    assert_invalid(IN_A_STATIC());
    assert_invalid(IN_A_CONSTANT());
    assert_eq!(Solver.step().unwrap_err().function(), Some("released::items::Solver::step"));
    assert_eq!(const { Solver::size() }, 1);
    assert_invalid(Solver.required());
    assert_invalid(Solver.provided());
    assert_invalid(module::nested::through_an_alias(""));
    assert_invalid(module::nested::with_an_opaque_value());
    assert_eq!(silent(|| module::nested::for_c()), INVALID);
    assert_invalid(configured());
}

#[gpu_checked]
fn inside_a_body() {
    fn nested() -> Result<()> {
        unsafe { cuGives(INVALID) };
        Ok(())
    }
    assert_invalid(nested());

    let declared = || -> Result<()> {
        unsafe { cuGives(INVALID) };
        Ok(())
    };
    assert_invalid(declared());

    // These are handled, so `last_error` is how to tell that they were seen.
    let line_of_last = || -> u32 { last_error().unwrap().location().line() };
    let status: CUresult = NOT_FOUND;
    unsafe {
        assert_eq!((vec![cuGives(status); 2].len(), line_of_last()), (2, line!()));
        assert_eq!((format!("{:?}", cuGives(status)).is_empty(), line_of_last()), (false, line!()));
        assert_eq!((matches!(status, NOT_FOUND if cuGives(status) == OK), line_of_last()), (false, line!()));
    }
}

/// The future must stay `Send`.
fn block_on<T>(future: impl Future<Output = T> + Send) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

fn asynchronous(stream: &Arc<CudaStream>) {
    #[gpu_checked]
    async fn function(stream: &Arc<CudaStream>) -> Result<()> {
        let buffer = stream.alloc_zeros::<u8>(async { 4 }.await)?;
        tokio::task::yield_now().await;
        assert_eq!(buffer.len(), 4);
        unsafe { cuGives(INVALID) };
        Ok(())
    }
    assert_invalid(block_on(function(stream)));

    // The block has no declared `Result`, so it cannot return the failure.
    #[gpu_checked]
    async fn block() -> Result<()> {
        let inner = async {
            unsafe { cuGives(INVALID) };
        };
        inner.await;
        Ok(())
    }
    stopped(|| block_on(block()));
}

/// Each of these moves the body into an async block, which counts as the function in either order.
fn with_other_attributes() {
    macro_rules! in_both_orders {
        (#[$other:meta], $run:expr) => {{
            #[gpu_checked]
            #[$other]
            async fn above() -> Result<()> {
                unsafe { cuGives(INVALID) };
                Ok(())
            }
            #[$other]
            #[gpu_checked]
            async fn below() -> Result<()> {
                unsafe { cuGives(INVALID) };
                Ok(())
            }
            assert_invalid($run(above()));
            assert_invalid($run(below()));
        }};
    }
    in_both_orders!(#[tokio::main(flavor = "current_thread")], std::convert::identity);
    in_both_orders!(#[tracing::instrument], block_on);

    #[async_trait::async_trait]
    trait Task {
        async fn perform(&self) -> Result<()>;
    }
    struct Above;
    #[gpu_checked]
    #[async_trait::async_trait]
    impl Task for Above {
        async fn perform(&self) -> Result<()> {
            unsafe { cuGives(INVALID) };
            Ok(())
        }
    }
    struct Below;
    #[async_trait::async_trait]
    #[gpu_checked]
    impl Task for Below {
        async fn perform(&self) -> Result<()> {
            unsafe { cuGives(INVALID) };
            Ok(())
        }
    }
    assert_invalid(block_on(Above.perform()));
    assert_invalid(block_on(Below.perform()));
}
