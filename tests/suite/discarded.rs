//! A failure that the code throws away is reported once, in whichever way it does so.

#![allow(unused_must_use, unused_unsafe, non_snake_case, clippy::let_unit_value, clippy::no_effect)]
#![allow(
    clippy::unnecessary_operation,
    clippy::suspicious_map,
    clippy::forget_non_drop,
    clippy::map_collect_result_unit
)]

use crate::common::*;
use gpucheck::cudarc::driver::result;

fn own_result(status: CUresult) -> Result<Vec<u8>, DriverError> {
    status.result().map(|()| Vec::new())
}

fn own_checked(status: CUresult) -> Result<String> {
    gpu_check!(status).map(|()| String::new())
}

trait Wrap {
    fn w(self) -> Result<(), String>;
}

impl<T> Wrap for Result<T, DriverError> {
    fn w(self) -> Result<(), String> {
        self.map(drop).map_err(|_| String::new())
    }
}

/// Each body must go on, and make this many reports if its call fails.
macro_rules! reports {
    ($count:literal: $($name:ident($status:ident) { $($body:tt)* })*) => {$(
        #[test]
        fn $name() {
            #[gpu_checked]
            fn run($status: CUresult) -> Result<()> {
                $($body)*
                Ok(())
            }
            isolated(|| {
                let reports = Reports::collect();
                run(OK).and(run(NOT_READY)).unwrap();
                reports.assert_none();
                run(INVALID).unwrap();
                assert_eq!(reports.take().iter().map(|error| error.code().unwrap()).collect::<Vec<_>>(), [1; $count]);
            });
        }
    )*};
}

reports! { 1:
    in_an_array(status) { unsafe { [cuGives(status)] }; }
    in_some(status) { let _ = Some(unsafe { cuGives(status) }); }
    repeated(status) { let _ = [unsafe { cuGives(status) }; 2]; }
    by_a_rest_pattern(status) { let (_kept, ..) = (1, unsafe { cuGives(status) }); }
    by_a_leading_rest_pattern(status) { let (.., kept) = unsafe { (cuGives(status), 1, cuGives(status)) }; assert_eq!(kept, status); }
    by_a_tuple_of_wildcards(status) { let (_, _) = unsafe { (cuGives(status), 1) }; }
    by_one_wildcard_of_several(status) { let (_, kept, ..) = unsafe { (cuGives(status), cuGives(status), 1) }; assert_eq!(kept, status); }
    by_a_destructuring_assignment(status) { let kept; [kept, _] = unsafe { [cuGives(status), cuGives(status)] }; assert_eq!(kept, status); }
    by_forget(status) { std::mem::forget(own_checked(status)); }
    by_unwrap_or_default(status) { unsafe { cuGives(status) }.result().unwrap_or_default(); }
    by_unwrap_or(status) { let _ = unsafe { cuGives(status) }.result().unwrap_or(()); }
    in_a_dropped_map(status) { Some(status).map(|status| unsafe { cuGives(status) }); }
    in_a_dropped_then(status) { true.then(|| unsafe { cuGives(status) }); }
    in_a_discarded_try_for_each(status) { let _ = (0..2).try_for_each(|_| unsafe { cuGives(status) }.result()); }
    in_a_dropped_collect(status) { (0..1).map(|_| unsafe { cuGives(status) }).collect::<Vec<_>>(); }
    in_and_then_before_ok(status) { OK.result().and_then(|()| unsafe { cuGives(status) }.result()).ok(); }
    behind_an_adaptor_in_unsafe_code(status) { unsafe { let _ = cuGives(status).result().inspect_err(|_| ()); } }
    behind_an_own_adaptor_in_unsafe_code(status) { unsafe { let _ = own_result(status).w(); } }
    own_unsafe_result(status) { let _ = unsafe { own_result(status) }; }
    own_checked_result_in_a_map(status) { Some(status).map(|status| own_checked(status).map(drop)); }
    own_checked_result_in_an_array(status) { [own_checked(status)]; }
    own_checked_result_in_a_branch(status) { let _ = if status == OK { Ok(String::new()) } else { own_checked(status) }; }
    own_checked_result_from_try_for_each(status) { let _ = (0..2).try_for_each(|_| own_checked(status).map(drop)); }
    own_checked_result_converted_first(status) { let _ = own_checked(status).map_err(|error| error.to_string()).is_ok(); }
    own_checked_result_turned_into_none(status) { fn inner(status: CUresult) -> Option<String> { Some(own_checked(status).ok()? + "") } inner(status); }
    where_it_was_returned_and_not_again(status) { fn inner(status: CUresult) -> Result<(), DriverError> { status.result()?; Ok(()) } let _ = inner(status); }
    own_checked_result(status) { let _ = own_checked(status); }
    explicit_check_with_ok(status) { gpu_check!(unsafe { cuGives(status) }).ok(); }
    explicit_check_with_a_wildcard(status) { unsafe { let _ = gpu_check!(cuGives(status), "message").map(drop); } }
    explicit_launch(status) { _ = gpu_launch!(unsafe { cuGives(status) }); }
    name_with_a_final_word(status) { use cuGives as comm_abort; if status != NOT_READY { let _ = unsafe { comm_abort(status) }; } }
}

reports! { 0:
    kept_by_a_pattern(status) { let (.., kept) = unsafe { (1, cuGives(status)) }; assert_eq!(kept, status); }
    kept_from_a_map(status) { assert!(Some(status).map(|status| unsafe { cuGives(status) }).is_some()); }
    looked_at_behind_a_map(status) { let _ = (0..1).map(|_| unsafe { cuGives(status) }).position(|status| status != OK); }
    handled_by_a_closure(status) { unsafe { cuGives(status) }.result().unwrap_or_else(drop); }
    stored_earlier(status) { let mut kept = vec![status]; let _ = kept.swap_remove(0); }
    made_by_safe_code(status) { let _ = std::convert::identity(status); }
    only_clearing(status) { let cudaGetLastError = || status; gpu_check!(unsafe { cudaGetLastError() }).ok(); }
}

#[test]
fn a_helpers_error_is_reported_with_its_own_line() {
    use gpucheck::mem::copy;
    #[gpu_checked(allow(CUDA_ERROR_OUT_OF_MEMORY))]
    fn allows(stream: &Arc<CudaStream>) {
        mem::alloc_zeros::<u8>(stream, TOO_MUCH).ok();
    }
    #[gpu_checked]
    fn run(stream: &Arc<CudaStream>) -> Result<()> {
        let mut buffer = mem::alloc_zeros::<u8>(stream, 2)?;
        let _ = mem::copy(stream, &[1], &mut buffer); // @first
        let _ = copy(stream, &[1], &mut buffer);
        drop(mem::copy(stream, &[1], &mut buffer));
        mem::alloc_zeros::<u8>(stream, TOO_MUCH).ok();
        let _ = unsafe { mem::raw::free(12345) };
        Ok(())
    }
    isolated(|| {
        let (gpu, reports) = (Gpu::open(), Reports::collect());
        allows(&gpu.stream);
        run(&gpu.stream).unwrap();
        let first = line_of(include_str!("discarded.rs"), "first") as u32;
        assert_eq!(
            reports.take().iter().map(|error| error.location().line() - first).collect::<Vec<_>>(),
            [0, 1, 2, 3, 4]
        );
    });
}

#[test]
fn a_result_of_cudarcs_is_seen_whatever_it_holds() {
    #[gpu_checked]
    fn run() -> Result<()> {
        let _ = unsafe { result::module::load_data(c"junk".as_ptr().cast()) };
        unsafe { result::module::load_data(c"junk".as_ptr().cast()) };
        Ok(())
    }
    isolated(|| {
        let (_gpu, reports) = (Gpu::open(), Reports::collect());
        assert_eq!(run().unwrap_err().location().line(), reports.take_one().location().line() + 1);
    });
}

#[test]
fn a_newtype_makes_another_crates_status_count() {
    #[derive(Clone, Copy)]
    enum Foreign {
        Failure = 2,
    }
    struct Hip(Foreign);
    impl gpucheck::Status for Hip {
        fn code(&self) -> i32 {
            self.0 as i32
        }
    }
    unsafe fn hipMalloc() -> Foreign {
        Foreign::Failure
    }
    use hipMalloc as hipFree;
    #[gpu_checked]
    fn run(is_inside: bool) -> Result<()> {
        Hip(unsafe { hipFree() });
        if is_inside {
            unsafe { Hip(hipMalloc()) };
        } else {
            Hip(unsafe { hipMalloc() });
        }
        Ok(())
    }
    isolated(|| {
        let reports = Reports::collect();
        for is_inside in [true, false] {
            assert_has(run(is_inside).unwrap_err().call(), &["hipMalloc"]);
            assert_has(reports.take_one().call(), &["hipFree"]);
        }
    });
}

#[test]
fn a_newtype_counts_around_an_unsafe_call_of_any_name() {
    struct Roc(i32);
    impl gpucheck::Status for Roc {
        fn code(&self) -> i32 {
            self.0
        }
    }
    unsafe fn rocblas_sscal() -> i32 {
        4
    }
    use rocblas_sscal as rocblas_destroy_handle;
    #[gpu_checked]
    fn run() -> Result<()> {
        Roc(unsafe { rocblas_destroy_handle() });
        Roc(unsafe { rocblas_sscal() });
        Ok(())
    }
    isolated(|| {
        let reports = Reports::collect();
        assert_has(run().unwrap_err().call(), &["rocblas_sscal"]);
        assert_has(reports.take_one().call(), &["rocblas_destroy_handle"]);
    });
}

#[test]
fn closures_in_constants_are_checked() {
    #[gpu_checked(on_error = report)]
    mod constants {
        use super::*;
        use std::sync::LazyLock;
        pub static LAZY: LazyLock<u8> = LazyLock::new(|| {
            unsafe { cuGives(INVALID) };
            1
        });
        pub const TABLE: &[fn()] = &[|| _ = unsafe { cuGives(INVALID) }];
        pub struct Holder;
        impl Holder {
            pub const CALL: fn() = || _ = unsafe { cuGives(INVALID) };
            pub const fn make() -> fn() {
                || _ = unsafe { cuGives(INVALID) }
            }
        }
        pub fn inside() {
            static LOCAL: fn() = || _ = unsafe { cuGives(INVALID) };
            LOCAL();
            (const { || _ = unsafe { cuGives(INVALID) } })();
        }
    }
    #[gpu_checked]
    static ANNOTATED: fn() = || _ = unsafe { cuGives(INVALID) };
    isolated(|| {
        let reports = Reports::collect();
        assert_eq!(*constants::LAZY, 1);
        assert_has(reports.take_one().function().unwrap(), &["constants::LAZY"]);
        for call in
            [constants::TABLE[0], constants::Holder::CALL, constants::Holder::make(), constants::inside, ANNOTATED]
        {
            call();
        }
        assert_eq!(reports.take().len(), 6);
    });
}
