//! The observer hears each failure once.

use crate::common::*;

fn observe() -> impl Fn() -> Vec<Error> {
    static HEARD: Mutex<Vec<Error>> = Mutex::new(Vec::new());
    gpucheck::set_observer(|error| HEARD.lock().unwrap().push(error.clone()));
    || std::mem::take(&mut *HEARD.lock().unwrap())
}

#[gpu_checked(allow(CUDA_ERROR_NOT_FOUND))]
fn fail(stream: &Arc<CudaStream>, way: u8) -> Result<()> {
    match way {
        0 => drop(stream.alloc_zeros::<u8>(TOO_MUCH)?),
        1 => drop(stream.alloc_zeros::<u8>(TOO_MUCH).map_err(Error::from)?),
        2 => return stream.alloc_zeros::<u8>(TOO_MUCH).map(drop).map_err(Error::from),
        3 => _ = stream.alloc_zeros::<u8>(TOO_MUCH),
        4 => assert!(stream.alloc_zeros::<u8>(TOO_MUCH).is_err()),
        5 => {
            let stored = stream.alloc_zeros::<u8>(TOO_MUCH);
            stored?;
        }
        6 => _ = gpu_check!(mem::alloc_zeros::<u8>(stream, TOO_MUCH), "a helper in a macro"),
        7 => drop(gpu_try!(stream.alloc_zeros::<u8>(TOO_MUCH), "with a message")),
        8 => drop(mem::alloc_zeros::<u64>(stream, usize::MAX)?),
        9 => _ = unsafe { cuGives(CUresult::CUDA_ERROR_NOT_FOUND) },
        _ => {
            unsafe { cuGives(INVALID) };
        }
    }
    Ok(())
}

#[test]
fn it_hears_50_of_50_failures_whatever_becomes_of_them() {
    isolated(|| {
        let (gpu, heard) = (Gpu::open(), observe());
        for way in 0..=10 {
            (0..50).for_each(|_| drop(fail(&gpu.stream, way)));
            let heard = heard();
            assert_eq!(heard.len(), 50, "way {way}");
            assert!(heard.iter().all(|error| error.location().file() == file!() && !error.call().is_empty()));
        }
    });
}

#[test]
fn it_hears_neither_not_ready_nor_a_conversion() {
    isolated(|| {
        let heard = observe();
        assert!(gpu_check!(NOT_READY).unwrap_err().is_not_ready());
        drop(Error::from(DriverError(INVALID)));
        assert!(heard().is_empty());
    });
}

#[test]
fn it_hears_a_failure_before_the_fatal_handler_and_may_itself_fail_or_panic() {
    isolated(|| {
        let heard = observe();
        assert_has(panic_message(|| gpu_expect!(INVALID)), &["INVALID_VALUE"]);
        assert_eq!(heard().len(), 1);
        gpucheck::set_observer(|_| panic!("{}", gpu_check!(CUresult::CUDA_ERROR_NOT_FOUND).unwrap_err()));
        assert_eq!(gpu_check!(INVALID).unwrap_err().code(), Some(1));
        assert_eq!(last_error().unwrap().code(), Some(1));
    });
}

#[test]
fn a_failure_that_a_second_check_meets_is_heard_once_and_keeps_its_facts() {
    struct Device<'a>(&'a Arc<CudaStream>);

    #[gpu_checked]
    impl Device<'_> {
        fn alloc_zeros(&self, len: usize) -> Result<(), DriverError> {
            self.0.alloc_zeros::<u8>(len).map(drop)
        }

        unsafe fn launch_step(&self) -> Result<(), DriverError> {
            self.alloc_zeros(TOO_MUCH)
        }

        fn fail(&self, way: u8) -> Result<()> {
            let stored = || unsafe { sys::cuMemAlloc_v2(&mut 0, TOO_MUCH) };
            match way {
                0 => stored().result()?,
                1 => gpu_try!(stored()),
                2 => self.alloc_zeros(TOO_MUCH)?,
                _ => unsafe { self.launch_step() }?,
            }
            Ok(())
        }
    }
    isolated(|| {
        let (gpu, heard) = (Gpu::open(), observe());
        for way in (0..4).chain(0..4) {
            let error = Device(&gpu.stream).fail(way).unwrap_err();
            let [first] = &heard()[..] else { panic!("way {way}") };
            assert_has(
                error.to_string(),
                &[&format!("passed on from `{}` at {}", first.call(), first.location()), "64.00 TiB"],
            );
        }
        // A new failure that only the second check sees is news.
        let unchecked = unsafe { sys::cuMemAlloc_v2(&mut 0, TOO_MUCH) };
        assert_lacks(gpu_check!(unchecked).unwrap_err().to_string(), &["passed on"]);
        assert_eq!(heard().len(), 1);
    });
}

#[test]
fn a_status_that_could_be_another_failures_borrows_no_facts() {
    #[gpu_checked]
    fn stored(stream: &Arc<CudaStream>, len: usize) -> Result<(), DriverError> {
        stream.alloc_zeros::<u8>(len).map(drop)
    }
    isolated(|| {
        let (gpu, heard) = (Gpu::open(), observe());
        stored(&gpu.stream, TOO_MUCH).unwrap_err();
        let unchecked = || gpu.stream.alloc_zeros::<u8>(2 * TOO_MUCH).map(drop);
        let of_worker = std::thread::scope(|scope| scope.spawn(unchecked).join().unwrap());
        assert_lacks(gpu_check!(of_worker).unwrap_err().to_string(), &["passed on", "asked for"]);
        assert_eq!(heard().len(), 2);

        let [earlier, _later] = [TOO_MUCH, 2 * TOO_MUCH].map(|len| stored(&gpu.stream, len));
        assert_lacks(gpu_check!(earlier).unwrap_err().to_string(), &["passed on", "asked for"]);
    });
}
