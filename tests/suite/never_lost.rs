//! Neither a function's name nor the form of the code around it makes a failure vanish.

use crate::common::*;

macro_rules! failing {
    ($($name:ident($($type:ty),*)),*) => {$(
        unsafe fn $name($(_: $type),*) -> CUresult {
            INVALID
        }
    )*};
}
failing!(comm_abort(), abort(), fail_over(), copy(), write(u8, u8), read(u8, u8), map(), launch_free_surface());

struct Buffer;

impl Buffer {
    unsafe fn set(&self, _: u8) -> CUresult {
        INVALID
    }

    unsafe fn map(&self, _: u8) -> CUresult {
        INVALID
    }
}

mod core {
    use crate::common::*;

    pub unsafe fn drop(_: u8) -> CUresult {
        INVALID
    }
}

macro_rules! bodies {
    ($($body:block)*) => {[$({
        #[allow(unused_assignments, unused_braces, unused_variables, unused_mut, clippy::needless_late_init)]
        #[gpu_checked]
        unsafe fn body() -> Result<()> {
            unsafe { $body }
            Ok(())
        }
        (stringify!($body), body as unsafe fn() -> Result<()>)
    }),*]};
}

#[test]
fn whatever_its_name_a_dropped_failure_stops_its_function() {
    let bodies = bodies! {
        { if std::hint::black_box(true) { comm_abort(); } }
        { match std::hint::black_box(1) { 0 => OK, _ => fail_over() }; }
        { if std::hint::black_box(true) { abort(); } }
        { copy(); }
        { write(1, 2); }
        { read(1, 2); }
        { map(); }
        { Buffer.set(1); }
        { let buffer = Buffer; buffer.map(1); }
        { core::drop(1); }
        { launch_free_surface(); }
    };
    isolated(|| {
        for (source, body) in bodies {
            assert_eq!(unsafe { body() }.expect_err(source).code(), Some(1));
        }
    });
}

#[test]
#[deny(warnings)]
#[gpu_checked]
fn a_function_that_does_never_return_draws_no_warning() {
    unsafe fn abort_job() -> ! {
        panic!("aborted")
    }
    let choose = |number: Option<u8>| unsafe {
        let Some(number) = number else {
            abort_job();
        };
        if number == 0 {
            std::process::exit(1);
        }
        number
    };
    assert_eq!((choose(Some(1)), panic_message(|| choose(None))), (1, "aborted".into()));
}

#[test]
fn a_variable_that_is_never_read_is_a_discard() {
    let bodies = bodies! {
        { let _status = cuGives(INVALID); }
        { let status: CUresult = cuGives(INVALID); }
        { let status = cuGives(INVALID); let status = cuGives(OK); assert_eq!(status, OK); }
        { let status = cuGives(INVALID); let more = [1].map(|status| status + 1); assert_eq!(more, [2], "status"); }
        { let (_status, one) = (cuGives(INVALID), 1); assert_eq!(one, 1); }
        { let _status = &cuGives(INVALID); }
        { let _status; cuGives(OK); _status = cuGives(INVALID); }
        { let _result = cuGives(INVALID).result(); }
        { let _checked = gpu_check!(cuGives(INVALID)); }
        { let mut status = cuGives(INVALID); status = cuGives(OK); assert_eq!(status, OK); }
        { let mut status; status = cuGives(INVALID); status = cuGives(OK); assert_eq!(status, OK); }
    };
    let read = bodies! {
        { let _status = cuGives(INVALID); assert_ne!(format!("{_status:?}"), ""); }
        { let mut status = cuGives(INVALID); status = cuGives(status); assert_ne!(status, OK); }
    };
    isolated(|| {
        let reports = Reports::collect();
        for (source, body) in read {
            unsafe { body() }.unwrap();
            assert!(reports.take().is_empty(), "{source}");
        }
        for (source, body) in bodies {
            unsafe { body() }.unwrap();
            assert_eq!(reports.take().len(), 1, "{source}");
        }
    });
}

#[test]
fn a_result_method_of_the_crates_own_is_checked_too() {
    #[allow(non_snake_case)]
    unsafe fn cuOwn() -> u32 {
        2
    }
    trait Convert {
        fn result(self) -> Result<(), u32>;
    }
    impl Convert for u32 {
        fn result(self) -> Result<(), u32> {
            if self == 0 { Ok(()) } else { Err(self) }
        }
    }
    #[gpu_checked]
    fn call() -> Result<(), u32> {
        unsafe { cuOwn() }.result()?;
        Ok(())
    }
    isolated(|| {
        let reports = Reports::collect();
        assert_eq!(call(), Err(2));
        assert_eq!(reports.take_one().kind(), ErrorKind::OutOfMemory);
    });
}

#[test]
fn a_conversion_takes_the_report_whatever_its_other_arguments_are() {
    fn check<T>(_label: String, result: Result<T, DriverError>) -> Result<T> {
        Ok(result?)
    }
    #[gpu_checked]
    fn allocate(gpu: &Gpu, layer: usize) -> Result<usize> {
        Ok(check(format!("layer {layer}"), gpu.stream.alloc_zeros::<u8>(TOO_MUCH))?.len())
    }
    isolated(|| assert_has(allocate(&Gpu::open(), 1).unwrap_err().call(), &["alloc_zeros"]));
}

#[test]
fn an_allocation_is_a_holder_on_whichever_side_of_the_macro_its_unsafe_stands() {
    isolated(|| {
        let gpu = Gpu::open();
        let (mut pointer, mut runtimes) = (0, null_mut());
        let held = || mem::usage(&gpu.stream).unwrap().holders().iter().map(|holder| holder.bytes()).sum::<usize>();
        let before = held();
        gpu_expect!(unsafe { sys::cuMemAlloc_v2(&mut pointer, 1024) });
        unsafe { gpu_expect!(sys::cuMemAlloc_v2(&mut pointer, 2048)) };
        unsafe { gpu_expect!(rt::cudaMalloc(&mut runtimes, 4096)) };
        assert_eq!(held() - before, 7168);
        unsafe { gpu_expect!(sys::cuMemFree_v2(pointer)) };
        assert_has(whole(&unsafe { gpu_check!(sys::cuMemFree_v2(pointer)) }.unwrap_err()), &["already freed"]);
    });
}
