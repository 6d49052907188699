//! `Error`, `probe`, and what happens where there is nothing to ask.

use crate::common::*;
use std::error::Error as _;

#[test]
fn an_error_is_one_word_and_travels() {
    fn travels<T: Send + Sync + 'static + std::error::Error + std::panic::UnwindSafe>() {}
    travels::<Error>();
    assert_eq!(size_of::<Result<()>>(), size_of::<usize>());
}

#[test]
fn from_notes_the_question_mark_and_the_way_back_is_open() {
    fn converts() -> Result<()> {
        INVALID.result()?; // @from
        Ok(())
    }
    isolated(|| {
        let error = converts().unwrap_err();
        assert_has(error.to_string(), &[&place!("errors.rs", "from")]);
        assert_eq!(error.driver_error(), Some(DriverError(INVALID)));
        assert_eq!(error.source().unwrap().downcast_ref(), Some(&DriverError(INVALID)));
        assert!(error.runtime_error().is_none());
    });
}

#[test]
fn without_a_driver_everything_is_a_plain_report() {
    Isolated::default().without_driver().run(|| {
        let error = gpucheck::probe().unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::NoDriver | ErrorKind::NoDevice), "{error:?}");
        let errors =
            [gpu_check!(INVALID), gpu_check!(rt::cudaError::cudaErrorInvalidValue), mem::raw::malloc(8).map(drop)];
        for error in errors.map(Result::unwrap_err) {
            // anyhow prints the whole chain of sources.
            assert_has(format!("{:?}", anyhow::Error::from(error)), &["no current context"]);
        }
    });
}

#[test]
fn without_a_device_the_report_names_the_variable() {
    Isolated::default().without_device().run(|| {
        for error in [gpucheck::probe().unwrap_err(), gpu_check!(CudaContext::new(0)).unwrap_err()] {
            assert_eq!(error.kind(), ErrorKind::NoDevice);
            assert_has(whole(&error), &["CUDA_ERROR_NO_DEVICE", "CUDA_VISIBLE_DEVICES is \"\""]);
        }
    });
}

#[test]
fn probe_describes_the_devices_and_makes_no_context() {
    isolated(|| {
        let system = gpucheck::probe().unwrap();
        assert_eq!(gpu_check!(INVALID).unwrap_err().device(), None);
        let (device, context) = (&system.devices()[0], CudaContext::new(0).unwrap());
        assert_eq!(
            (device.ordinal(), device.name(), device.total_memory()),
            (0, &*context.name().unwrap(), context.total_mem().unwrap())
        );
        assert_eq!(device.compute_capability().0 as i32, context.compute_capability().unwrap().0);
        assert!(system.cuda_version().0 >= 11);
        assert_has(system.to_string(), &[device.name(), device.pci_address()]);
    });
}

#[test]
fn a_thread_with_no_context_is_told_so() {
    isolated(|| {
        let _gpu = Gpu::open();
        let worker = std::thread::Builder::new().name("worker".into());
        let error =
            worker.spawn(|| gpu_check!(unsafe { sys::cuMemAlloc_v2(&mut 0, 8) })).unwrap().join().unwrap().unwrap_err();
        assert_eq!(error.device(), None);
        assert_has(error.to_string(), &["no current context"]);
        assert_has(whole(&error), &["`worker`", "bind_to_thread"]);
    });
}

#[test]
fn a_number_that_no_table_knows_is_still_a_failure() {
    // The way that a newer driver's code arrives: as the enum, through the C ABI.
    extern "C" fn echo(code: u32) -> u32 {
        code
    }
    #[gpu_checked]
    fn dropped(function: unsafe extern "C" fn(u32) -> CUresult, code: u32) -> Result<()> {
        unsafe { function(code) };
        Ok(())
    }
    isolated(|| {
        let function = std::hint::black_box(unsafe {
            std::mem::transmute::<extern "C" fn(u32) -> u32, unsafe extern "C" fn(u32) -> CUresult>(echo)
        });
        for code in [1000, 12345] {
            for error in [gpu_check!(unsafe { function(code) }), dropped(function, code)].map(Result::unwrap_err) {
                assert_eq!((error.code(), error.name(), error.driver_error()), (Some(code as i32), None, None));
                assert_has(format!("{:?}", anyhow::Error::from(error)), &[&format!("unknown Driver status {code}")]);
            }
        }
    });
}

#[test]
fn the_device_is_the_resources_and_the_context_stays() {
    on_stand_in("", || {
        let (second, first) = (Gpu::at(1), Gpu::at(0));
        let current = || gpucheck::cudarc::driver::result::ctx::get_current().unwrap();
        assert_eq!(gpu_check!(INVALID).unwrap_err().device(), Some(0));
        let error =
            gpu_check!(unsafe { sys::cuMemAllocAsync(&mut 0, TOO_MUCH, second.stream.cu_stream()) }).unwrap_err();
        assert_eq!((error.device(), error.device_name()), (Some(1), Some("Stand-in GPU B")));
        assert_eq!(current(), Some(first.context.cu_ctx()));
        assert_eq!(gpu_check!(second.stream.alloc_zeros::<u8>(TOO_MUCH)).unwrap_err().device(), Some(1));
    });
}

#[test]
fn a_failed_allocation_or_free_of_other_bindings_has_its_streams_device() {
    #[allow(non_snake_case, reason = "these are the driver's names")]
    mod other {
        use super::{CUresult, sys};
        use std::ffi::c_void;

        pub unsafe fn cuMemAllocAsync(out: *mut u64, bytes: usize, stream: *mut c_void) -> CUresult {
            unsafe { sys::cuMemAllocAsync(out, bytes, stream.cast()) }
        }

        pub unsafe fn cuMemFreeAsync(address: u64, stream: *mut c_void) -> CUresult {
            unsafe { sys::cuMemFreeAsync(address, stream.cast()) }
        }
    }
    on_stand_in("", || {
        let (second, _current) = (Gpu::at(1), Gpu::at(0));
        let stream = second.stream.cu_stream().cast();
        let allocation = gpu_check!(unsafe { other::cuMemAllocAsync(&mut 0, TOO_MUCH, stream) });
        let free = gpu_check!(unsafe { other::cuMemFreeAsync(BAD_ADDRESS, stream) });
        assert_eq!([allocation, free].map(|outcome| outcome.unwrap_err().device()), [Some(1); 2]);
    });
}

#[test]
fn a_message_for_an_older_error_leaves_the_last_one() {
    let older = gpu_check!(CUresult::CUDA_ERROR_OUT_OF_MEMORY);
    let latest = gpu_check!(CUresult::CUDA_ERROR_INVALID_VALUE).unwrap_err();
    assert_has(whole(&gpu_check!(older, "layer 3").unwrap_err()), &["layer 3"]);
    assert_eq!(last_error().unwrap().code(), latest.code());
}

#[test]
fn last_error_is_per_thread_and_stays() {
    let error = gpu_check!(INVALID).unwrap_err();
    gpu_check!(OK).unwrap();
    assert_eq!([last_error(), last_error()].map(|last| last.unwrap().location()), [error.location(); 2]);
    assert!(std::thread::spawn(last_error).join().unwrap().is_none());
}

#[test]
fn formatting_calls_nothing_in_the_driver() {
    on_stand_in("", || {
        let gpu = Gpu::open();
        let error = mem::alloc_zeros::<u8>(&gpu.stream, TOO_MUCH).unwrap_err();
        assert_eq!(support::driver::calls(|| drop(format!("{error} {error:?}"))), [""; 0]);
    });
}

#[test]
fn it_is_found_anywhere_in_a_chain_of_sources() {
    use std::io;
    isolated(|| {
        let error = gpu_check!(INVALID).unwrap_err();
        let chains = [
            anyhow::Error::new(error.clone()),
            anyhow::Error::new(error.clone()).context("layer 3").context("request 7"),
            anyhow::Error::new(Box::new(error.clone())),
            anyhow::Error::new(Arc::new(error.clone())).context("shared"),
            anyhow::Error::new(io::Error::other(io::Error::other(error.clone()))).context("reading"),
        ];
        for chain in chains {
            assert_eq!(Error::find(chain.as_ref()).map(Error::location), Some(error.location()), "{chain:#}");
        }
        assert!(Error::find(&DriverError(INVALID)).or(Error::find(&io::Error::other("no"))).is_none());
    });
}
