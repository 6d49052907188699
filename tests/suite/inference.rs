//! Ordinary Rust that happens to have cudarc's names still builds, with no warning, and does the same.

#![deny(warnings)]

use crate::common::*;

#[test]
fn a_generic_return_takes_its_type_from_the_context() {
    struct Library;
    struct Holder(Library);
    impl Library {
        fn load_function<T: Default>(&self, _: &str) -> T {
            T::default()
        }
    }
    fn launch<T: std::ops::Mul>(left: T, right: T) -> T::Output {
        left * right
    }
    #[gpu_checked]
    fn run() -> u32 {
        let make = || Holder(Library);
        let of_temporary: u32 = std::convert::identity(Library).load_function("");
        let of_field = make().0.load_function("");
        let of_unit: u8 = Library.load_function("");
        let _ = (launch(2, 3), launch(2.0, 3.0));
        [of_temporary, of_field, of_unit.into()].iter().sum()
    }
    assert_eq!(run(), 0);
}

#[test]
fn an_index_is_not_moved_twice() {
    struct Key(String);
    struct Pool;
    impl std::ops::Index<Key> for Pool {
        type Output = [u8];
        fn index(&self, key: Key) -> &[u8] {
            key.0.leak().as_bytes()
        }
    }
    trait Impostor {
        fn memset_zeros(&mut self, value: u8);
        fn synchronize(&self) -> usize;
    }
    impl Impostor for [u8] {
        fn memset_zeros(&mut self, value: u8) {
            self.fill(value);
        }
        fn synchronize(&self) -> usize {
            self.len()
        }
    }
    static mut ROW: usize = 0;
    #[gpu_checked]
    fn run(rows: &mut [Vec<u8>], range: std::ops::Range<usize>, pool: &Pool, keys: (Key,)) -> usize {
        let row = 0;
        rows[row][range].memset_zeros(7);
        pool[keys.0].synchronize() + unsafe { rows[ROW].synchronize() }
    }
    let mut rows = [vec![0; 2]];
    assert_eq!(run(&mut rows, 0..1, &Pool, (Key("abc".into()),)), 5);
    assert_eq!(rows, [[7, 0]]);
}

#[test]
fn indices_arguments_and_promotions_are_left_to_the_compiler() {
    #[repr(C, packed)]
    struct Header(u8, u32);
    struct Job;
    impl Job {
        fn launch(&self, measure: impl Fn(&str) -> usize) -> usize {
            measure("four")
        }
    }
    struct Jobs;
    impl std::ops::Index<String> for Jobs {
        type Output = Job;
        fn index(&self, _: String) -> &Job {
            &Job
        }
    }
    macro_rules! length {
        () => {
            |text| text.len()
        };
    }
    #[gpu_checked]
    unsafe fn run(jobs: &[Job], header: &Header, by_name: &Jobs) -> usize {
        let _: &'static Header = &Header(0, 0);
        let name = "a".into();
        jobs[header.1 as usize].launch(length!()) + by_name[name].launch(str::len) + usize::from(header.0)
    }
    assert_eq!(unsafe { run(&[Job], &Header(1, 0), &Jobs) }, 9);
}

#[test]
fn a_blanket_trait_takes_none_of_the_expansions_calls() {
    macro_rules! blanket {
        ($($name:ident)*) => {
            #[allow(dead_code)]
            trait Everything: Sized { $(fn $name(self) {})* }
            impl<T> Everything for T {}
        };
    }
    blanket!(value stream kernel bytes event note function operand check carry read_any read_result or_driver_error copied);
    #[gpu_checked]
    fn run(gpu: &Gpu, streams: &[Arc<CudaStream>], index: usize) -> Result<()> {
        unsafe { streams[index].launch_builder(&gpu.nop).launch(ONE_THREAD) }?;
        unsafe { sys::cuMemAlloc_v2(&mut 0, 4) };
        unsafe { sys::cuStreamSynchronize(gpu.stream.cu_stream()) };
        gpu_try!(streams[index].synchronize());
        Ok(())
    }
    isolated(|| {
        let gpu = Gpu::open();
        run(&gpu, std::slice::from_ref(&gpu.stream), 0).unwrap();
    });
}

#[test]
fn the_users_own_logging_macros_get_their_tokens_as_written() {
    macro_rules! debug {
        ($($format:literal,)? $receiver:ident . $($rest:tt)*) => {
            stringify!($receiver.$($rest)*)
        };
    }
    macro_rules! trace {
        ($value:expr) => {
            stringify!($value)
        };
    }
    #[gpu_checked]
    fn run() -> [&'static str; 3] {
        [debug!(words.join(",")), debug!("{}", words.join(",")), trace!(cuInit(0))]
    }
    assert_eq!(run(), [r#"words.join(",")"#, r#"words.join(",")"#, "cuInit(0)"]);
}

#[test]
fn a_function_that_never_returns_draws_no_warning() {
    unsafe fn fatal_error() -> ! {
        panic!("fatal")
    }
    fn quit(_: u8) -> ! {
        panic!("quit")
    }
    #[gpu_checked]
    fn run(value: Option<u8>, problem: Option<u8>) -> u8 {
        problem.map(|code| -> u8 { quit(code) });
        problem.map(|_| unreachable!());
        let _ = if problem.is_some() { quit(1) } else { 0 };
        let Some(value) = value else {
            #[cfg(not(any()))]
            unsafe {
                fatal_error();
            }
            #[cfg(any())]
            unsafe {
                other_error();
            }
        };
        value
    }
    assert_eq!((run(Some(1), None), &*panic_message(|| run(None, None))), (1, "fatal"));
}

#[test]
fn a_future_stays_send() {
    type NotSend = Box<dyn std::error::Error>;
    async fn reply<T>(_: T) {}
    #[gpu_checked]
    async fn serve(stream: Arc<CudaStream>, len: impl Future<Output = usize>) -> Result<(), NotSend> {
        let buffer = stream.alloc_zeros::<u8>(len.await)?;
        reply(stream.clone_dtoh(&buffer)?).await;
        reply(std::fs::File::open(std::env::current_exe()?)?).await;
        let _ = (mem::to_host(&stream, &buffer), reply(()).await);
        Ok(())
    }
    fn run(future: impl Future<Output = Result<(), NotSend>> + Send) {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future).unwrap();
    }
    isolated(|| run(serve(Gpu::open().stream, async { 4 })));
}

#[test]
fn a_checked_call_may_end_a_link_of_a_let_chain() {
    #[gpu_checked]
    fn chain(stream: &Arc<CudaStream>, is_wanted: bool) -> Result<usize, DriverError> {
        if let Ok(first) = stream.alloc_zeros::<u8>(1)
            && is_wanted
            && let Ok(second) = &stream.alloc_zeros::<u8>(2)
            && let () = stream.synchronize()?
            && let Ok(()) = stream.synchronize().map_err(drop)
            && let true = OK == unsafe { sys::cuCtxSynchronize() }
        {
            return Ok(first.len() + second.len());
        }
        Ok(0)
    }
    isolated(|| assert_eq!(chain(&Gpu::open().stream, true), Ok(3)));
}
