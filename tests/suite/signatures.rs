//! Every kind of function, alone and under other attribute macros.

use crate::common::*;
use std::future::Future;

fn block_on<T>(future: impl Future<Output = T> + Send) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

#[track_caller]
fn assert_returned<T, E: std::fmt::Display>(result: Result<T, E>) {
    assert_has(result.err().expect("the failure must come back").to_string(), &["in `cuGives(INVALID)`"]);
}

#[gpu_checked]
mod kinds {
    use crate::common::*;

    pub type Alias<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

    pub fn anyhow() -> anyhow::Result<u8> {
        unsafe { cuGives(INVALID) };
        Ok(1)
    }

    pub fn alias(text: &str) -> Alias<&str> {
        unsafe { cuGives(INVALID) }.result()?;
        Ok(text)
    }

    pub fn opaque_success() -> Result<impl Iterator<Item = u8>> {
        unsafe { cuGives(INVALID) }.result()?;
        Ok(0..3)
    }

    pub fn generic<T: Default, E: From<Error>>() -> Result<T, E> {
        unsafe { cuGives(INVALID) };
        Ok(T::default())
    }

    pub fn shadowed() -> Result<()> {
        #[allow(dead_code)]
        struct Result;
        unsafe { cuGives(INVALID) };
        Ok(())
    }

    pub async fn asynchronous(stream: Option<Arc<CudaStream>>) -> Result<()> {
        if let Some(stream) = stream {
            stream.alloc_zeros::<u8>(async { 1 }.await)?;
        }
        unsafe { cuGives(INVALID) };
        Ok(())
    }

    #[allow(clippy::manual_async_fn)]
    pub fn future() -> impl Future<Output = Result<()>> {
        async {
            unsafe { cuGives(INVALID) };
            Ok(())
        }
    }

    pub fn future_after_a_builder(gpu: Option<&Gpu>) -> impl Future<Output = Result<()>> + use<> {
        let mut builder = gpu.launch_builder(0);
        builder.launch(0);
        async {
            unsafe { cuGives(INVALID) };
            Ok(())
        }
    }

    trait Builds: Sized {
        fn launch_builder(self, _: u8) -> Self {
            self
        }
        fn launch(&mut self, _: u8) {}
    }
    impl Builds for Option<&Gpu> {}

    pub trait Provided {
        fn provided(&self) -> Result<()> {
            unsafe { cuGives(INVALID) };
            Ok(())
        }
    }
    impl Provided for () {}

    pub fn unbounded<E>() -> Result<(), E> {
        unsafe { cuGives(INVALID) };
        Ok(())
    }

    pub fn opaque_error() -> Result<(), impl std::error::Error> {
        unsafe { cuGives(INVALID) };
        Ok::<_, std::fmt::Error>(())
    }

    pub fn opaque() -> impl Fn() -> u8 {
        unsafe { cuGives(INVALID) };
        || 1
    }

    pub fn option() -> Option<u8> {
        unsafe { cuGives(INVALID) };
        Some(1)
    }

    pub fn never() -> ! {
        unsafe { cuGives(INVALID) };
        std::process::abort()
    }

    pub async fn plain_async_block() -> Result<()> {
        async {
            unsafe { cuGives(INVALID) };
        }
        .await;
        Ok(())
    }

    pub extern "C" fn from_c() -> CUresult {
        unsafe { cuGives(INVALID) }
    }

    pub const fn constant() -> u8 {
        1
    }
}

#[test]
fn functions_that_can_return_the_error_do() {
    use kinds::Provided;
    assert_returned(kinds::anyhow());
    assert_returned(kinds::alias(""));
    assert_returned(kinds::opaque_success());
    assert_returned(kinds::generic::<u8, anyhow::Error>());
    assert_returned(kinds::shadowed());
    assert_returned(block_on(kinds::asynchronous(None)));
    assert_returned(block_on(kinds::future()));
    assert_returned(block_on(kinds::future_after_a_builder(None)));
    assert_returned(().provided());
    assert_eq!((kinds::from_c(), const { kinds::constant() }), (INVALID, 1));
}

#[test]
fn the_others_go_to_the_fatal_handler() {
    let messages = [
        panic_message(kinds::unbounded::<Error>),
        panic_message(kinds::opaque_error),
        panic_message(kinds::opaque),
        panic_message(kinds::option),
        panic_message(kinds::never),
        panic_message(|| block_on(kinds::plain_async_block())),
    ];
    messages.iter().for_each(|message| assert_has(message, &["in `cuGives(INVALID)`"]));
}

/// The same function under two attributes, in both orders.
macro_rules! stacked {
    ($($name:ident: #[$other:meta] $($async:ident)?, $run:expr;)*) => {$(
        #[test]
        fn $name() {
            #[gpu_checked]
            #[$other]
            $($async)? fn outside() -> Result<u8> {
                unsafe { cuGives(INVALID) };
                Ok(1)
            }
            #[$other]
            #[gpu_checked]
            $($async)? fn inside() -> Result<u8> {
                unsafe { cuGives(INVALID) };
                Ok(1)
            }
            assert_returned($run(outside()));
            assert_returned($run(inside()));
        }
    )*};
}

stacked! {
    with_tokio_main: #[tokio::main(flavor = "current_thread")] async, std::convert::identity;
    with_instrument: #[tracing::instrument], std::convert::identity;
    with_instrument_in_a_closure: #[tracing::instrument(err, ret)], std::convert::identity;
    with_instrument_on_async: #[tracing::instrument] async, block_on;
    with_instrument_in_two_async_blocks: #[tracing::instrument(err)] async, block_on;
}

#[test]
fn with_async_trait() {
    #[async_trait::async_trait]
    trait Step {
        async fn step(&self, name: &str) -> Result<usize>;
    }
    macro_rules! implement {
        ($type:ty, $(#[$on_impl:meta])*; $(#[$on_method:meta])*) => {
            $(#[$on_impl])*
            impl Step for $type {
                $(#[$on_method])*
                async fn step(&self, name: &str) -> Result<usize> {
                    unsafe { cuGives(INVALID) };
                    Ok(name.len())
                }
            }
            assert_returned(block_on(<$type>::default().step("")));
        };
    }
    implement!(u8, #[gpu_checked] #[async_trait::async_trait];);
    implement!(u16, #[async_trait::async_trait] #[gpu_checked];);
    implement!(u32, #[async_trait::async_trait]; #[gpu_checked]);
    implement!(u64, #[async_trait::async_trait]; #[tracing::instrument(err)] #[gpu_checked]);
}

#[test]
#[gpu_checked]
#[should_panic = "in `cuGives(INVALID)`"]
fn under_test() {
    unsafe { cuGives(INVALID) };
}

#[gpu_checked]
#[test]
#[should_panic = "in `cuGives(INVALID)`"]
fn over_test() {
    unsafe { cuGives(INVALID) };
}

#[test]
fn a_method_is_named_with_its_type() {
    struct Solver;
    #[gpu_checked]
    impl Solver {
        async fn step(&self) -> Result<()> {
            unsafe { cuGives(INVALID) };
            Ok(())
        }
    }
    assert!(block_on(Solver.step()).unwrap_err().function().unwrap().ends_with("::Solver::step"));
}

#[test]
fn a_macro_may_give_any_return_type() {
    macro_rules! returns {
        (numbers) => { impl Iterator<Item = u8> };
        (result) => { Result<impl std::fmt::Debug> };
        (plain) => { Result<(), DriverError> };
        (debug) => { impl std::fmt::Debug };
    }
    #[gpu_checked]
    mod with_macros {
        use super::*;

        pub fn numbers(status: CUresult) -> returns!(numbers) {
            unsafe { cuGives(status) };
            0..3
        }

        pub fn number() -> returns!(debug) {
            unsafe { cuGives(OK) };
            3
        }

        pub fn result(dropped: CUresult, tried: CUresult) -> returns!(result) {
            unsafe { cuGives(dropped) };
            unsafe { cuGives(tried) }.result()?;
            Ok(1)
        }

        pub fn inside() -> Result<returns!(debug)> {
            unsafe { cuGives(INVALID) };
            Ok("")
        }

        pub fn plain() -> returns!(plain) {
            unsafe { cuGives(INVALID) };
            Ok(())
        }
    }
    isolated(|| {
        use with_macros::*;
        assert_eq!((numbers(OK).count(), format!("{:?}", number())), (3, "3".into()));
        assert_has(panic_message(|| numbers(INVALID).count()), &["cuGives(status)"]);
        assert_eq!(result(INVALID, OK).unwrap_err().call(), "cuGives(dropped)");
        assert_eq!(result(OK, INVALID).unwrap_err().call(), "cuGives(tried)");
        assert_eq!((inside().unwrap_err().code(), plain()), (Some(1), Err(DriverError(INVALID))));
    });
}
