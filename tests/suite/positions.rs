//! The attribute finds a call wherever it stands, and however it is named.

#![allow(unused_must_use, non_snake_case)]

use crate::common::*;

/// Each body must return the failure of its `cuGives(status)`, and `Ok` when that succeeds.
macro_rules! stops {
    ($($name:ident($status:ident) { $($body:tt)* })*) => {$(
        #[test]
        fn $name() {
            #[gpu_checked]
            unsafe fn run($status: CUresult) -> Result<()> {
                unsafe { $($body)* }
                Ok(())
            }
            unsafe { run(OK) }.unwrap();
            let error = unsafe { run(INVALID) }.unwrap_err();
            assert!(error.code() == Some(1) && error.call().trim_end_matches(".result()").ends_with("(status)"), "{error:?}");
        }
    )*};
}

unsafe extern "C" fn my_kernel(status: CUresult) -> CUresult {
    status
}

struct Api {
    cuInit: unsafe fn(CUresult) -> CUresult,
}

stops! {
    tail_of_a_dropped_block(status) { { let _unused = 1; cuGives(status) }; }
    arm_of_a_dropped_if(status) { if status == NOT_READY { OK } else { cuGives(status) }; }
    arm_of_a_dropped_match(status) { match status { NOT_READY => unreachable!(), _ => cuGives(status).result() }; }
    value_of_a_dropped_loop(status) { 'outer: loop { if status != NOT_READY { break 'outer cuGives(status); } }; }
    inside_a_guard(status) { match 1 { n if cuGives(status).result().map(|()| n).is_ok() || { cuGives(status); true } => {} _ => {} } }
    inside_a_let_chain(status) { if let Some(n) = Some(1) && let () = cuGives(status).result()? && n > 1 { unreachable!() } }
    inside_a_known_macro(status) { assert_eq!(vec![cuGives(status).result()?; 2].len(), 2); }
    inside_matches(status) { assert!(matches!(1, n if cuGives(status).result().map(|()| n == 1).unwrap_or(true) && { cuGives(status); true })); }
    inside_format_arguments(status) { assert_eq!(format!("{:?}", cuGives(status).result()?), "()"); }
    closure_with_a_declared_result(status) { let run = || -> Result<()> { cuGives(status); Ok(()) }; run()?; }
    nested_function(status) { fn inner(status: CUresult) -> Result<()> { unsafe { cuGives(status) }; Ok(()) } inner(status)?; cuGives(OK); }
    users_own_extern(status) { my_kernel(status); }
    users_own_extern_with_result(status) { my_kernel(status).result()?; }
    renamed_import(status) { use cuGives as go; go(status); }
    function_pointer(status) { let pointer: unsafe fn(CUresult) -> CUresult = cuGives; pointer(status); }
    table_of_pointers(status) { let api = Api { cuInit: cuGives }; (api.cuInit)(status); }
    integer_from_a_cuda_name(status) { unsafe fn cudaThing(status: CUresult) -> i32 { status as i32 } cudaThing(status); }
    tails_that_cfg_chooses_between(status) { { let _unused = 1; #[cfg(not(any()))] { cuGives(status) } #[cfg(any())] { cuMissing() } }; }
    such_tails_before_a_question_mark(status) { let () = { #[cfg(not(any()))] { cuGives(status) } #[cfg(any())] { cuMissing() } }.result()?; }
    branches_before_a_question_mark(status) { if status == NOT_READY { OK.result() } else { cuGives(status).result() }?; }
    arms_before_result(status) { match status { NOT_READY => OK, _ => cuGives(status) }.result()?; }
    pointer_with_a_standard_name(status) { struct Table { memcpy: unsafe fn(CUresult) -> CUresult } let table = Table { memcpy: cuGives }; (table.memcpy)(status); }
    name_with_a_final_word(status) { use cuGives as comm_abort; comm_abort(status); }
    launch_with_a_final_word(status) { use cuGives as launch_early_exit; if status != NOT_READY { launch_early_exit(status); } }
    own_result_with_any_success(status) { unsafe fn make(status: CUresult) -> Result<Vec<u8>, DriverError> { status.result().map(|()| vec![]) } make(status); }
    inside_a_qualified_logging_macro(status) { drop(anyhow::anyhow!(format!("{:?}", cuGives(status).result()?))); }
    after_a_logging_macros_format(status) { use anyhow::anyhow; drop(anyhow!("{:?}", cuGives(status).result()?)); }
    query_that_sounds_like_a_release(status) { use cuGives as get_free_memory; get_free_memory(status); }
    beside_a_call_that_is_configured_out(status) { #[cfg(any())] cuMissing(); #[cfg(not(any()))] cuGives(status); }
}

#[test]
fn every_layer_however_it_is_imported() {
    mod other_crate {
        pub use gpucheck as checks;
        pub use gpucheck::cudarc::driver::*;
    }
    use other_crate::CudaContext as Context;
    use other_crate::result::{malloc_sync, malloc_sync as renamed};

    #[gpu_checked(crate = other_crate::checks)]
    fn fails(gpu: &Gpu, way: usize) -> anyhow::Result<()> {
        #[allow(dead_code)]
        mod gpucheck {}
        match way {
            0 => drop(Context::new(99)?),
            1 => _ = unsafe { malloc_sync(TOO_MUCH) }?,
            2 => _ = unsafe { renamed(TOO_MUCH)? },
            3 => _ = other_crate::result::device::get(99)?,
            4 => drop(gpu.module.load_function("missing")?),
            5 => drop(gpu.context.default_stream().alloc_zeros::<u8>(TOO_MUCH)?),
            6 => drop(CudaStream::alloc_zeros::<u8>(&gpu.stream, TOO_MUCH)?),
            7 => drop(unsafe { gpu.stream.launch_builder(&gpu.nop).launch(threads(2048)) }?),
            _ => unsafe {
                gpu.stream.launch_builder(&gpu.nop).launch(threads(0));
            },
        }
        Ok(())
    }
    isolated(|| {
        let gpu = Gpu::open();
        let errors = (0..9).map(|way| fails(&gpu, way).unwrap_err().downcast::<Error>().unwrap());
        let lines: Vec<_> = errors.map(|error| error.location().line()).collect();
        assert_eq!(lines.iter().map(|line| line - lines[0]).collect::<Vec<_>>(), [0, 1, 2, 3, 4, 5, 6, 7, 9]);
    });
}

#[test]
fn the_line_is_the_calls_own() {
    #[track_caller]
    #[gpu_checked]
    fn tracked() -> Result<()> {
        unsafe { cuGives(INVALID) }; // @tracked
        Ok(())
    }
    #[gpu_checked]
    #[rustfmt::skip]
    fn chained(gpu: &Gpu) -> Result<()> {
        unsafe {
            gpu.stream
                .launch_builder(&gpu.nop)
                .launch(threads(2048)) // @chained
        }?;
        Ok(())
    }
    isolated(|| {
        assert_has(tracked().unwrap_err().to_string(), &[&place!("positions.rs", "tracked")]);
        let call = "`gpu.stream.launch_builder(&gpu.nop).launch(threads(2048))`";
        assert_has(chained(&Gpu::open()).unwrap_err().to_string(), &[&place!("positions.rs", "chained"), call]);
    });
}
