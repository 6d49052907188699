//! `#[track_caller]` wrappers name their callers, and suspects their kernels.

use crate::common::*;
use gpucheck::cudarc::driver::{CudaFunction, CudaSlice, LaunchArgs};
use gpucheck::cudarc::nvrtc::Ptx;

#[track_caller]
#[gpu_checked]
fn allocate(stream: &Arc<CudaStream>) -> Result<CudaSlice<u8>> {
    Ok(stream.alloc_zeros(TOO_MUCH)?) // @allocate
}

#[gpu_checked]
#[cfg_attr(test, track_caller)]
fn drop_status() -> Result<()> {
    unsafe { cuGives(INVALID) };
    Ok(())
}

#[track_caller]
fn with_macro(stream: &Arc<CudaStream>) -> Result<CudaSlice<u8>> {
    gpu_check!(stream.alloc_zeros(TOO_MUCH))
}

#[track_caller]
fn with_plain_macro() -> Result<()> {
    gpu_try!(INVALID, "a message");
    Ok(())
}

trait Backend {
    #[track_caller]
    fn fail(&self) -> Result<()>;
}

#[gpu_checked]
impl Backend for () {
    fn fail(&self) -> Result<()> {
        Ok(unsafe { cuGives(INVALID) }.result()?)
    }
}

fn caller_line<T>(outcome: Result<T>) -> Option<u32> {
    Some(outcome.err().unwrap().caller()?.line())
}

#[test]
fn a_wrapper_names_its_caller_and_keeps_its_own_location() {
    isolated(|| {
        let gpu = Gpu::open();
        let error = allocate(&gpu.stream).unwrap_err(); // @caller
        let (own, caller) = (place!("callers.rs", "allocate"), place!("callers.rs", "caller"));
        assert_has(error.location().to_string(), &[&own]);
        assert_has(error.to_string(), &[&format!("at {own}"), &format!("(called from {caller}")]);
        assert_has(whole(&error), &[&format!("\n  caller  {caller}")]);
        assert_eq!(caller_line(drop_status()), Some(line!()));
        assert_eq!(caller_line(with_macro(&gpu.stream)), Some(line!()));
        assert_eq!(caller_line(with_plain_macro()), Some(line!()));
        assert_eq!(caller_line(().fail()), Some(line!()));
    });
}

#[test]
fn no_other_function_has_a_caller() {
    macro_rules! own_check {
        ($call:expr) => {
            gpu_check!($call)
        };
    }
    macro_rules! own_call {
        () => {
            gpu_check!(unsafe { cuGives(INVALID) })
        };
    }
    #[gpu_checked]
    #[track_caller]
    fn in_closure() -> Result<()> {
        let closure = || -> Result<()> { Ok(unsafe { cuGives(INVALID) }.result()?) };
        closure()
    }
    isolated(|| {
        let gpu = Gpu::open();
        #[rustfmt::skip]
        let outcomes = [
            gpu_check!(
                gpu.stream
                    .alloc_zeros::<u8>(TOO_MUCH)
            ).map(drop),
            own_check!(
                unsafe { cuGives(INVALID) }
            ),
            own_call!(),
            in_closure(),
            mem::raw::malloc(TOO_MUCH).map(drop),
            Err(DriverError(INVALID).into()),
        ];
        assert_eq!(outcomes.map(caller_line), [None; 6]);
    });
}

#[test]
fn each_caller_is_reported_in_its_own_right() {
    #[gpu_checked]
    #[track_caller]
    fn discard() {
        let _ = unsafe { cuGives(INVALID) };
    }
    isolated(|| {
        let reports = Reports::collect();
        for _ in 0..5 {
            discard();
        }
        discard();
        assert_eq!(reports.take().len(), 4);
    });
}

/// One line for every launch, whose builder comes from elsewhere, as in a library.
#[gpu_checked(no_sync)]
#[track_caller]
fn launch(builder: &mut LaunchArgs<'_>) -> Result<()> {
    unsafe { builder.launch(ONE_THREAD) }?; // @launch
    Ok(())
}

#[test]
fn suspects_are_kept_apart_by_caller_and_kernel() {
    isolated(|| {
        let (gpu, flag) = (Gpu::open(), Flag::new());
        let (trap, stream) = (gpu.kernel("trap"), &gpu.stream);
        // Behind a checked wait, no build can tell more than the default one.
        gpu_expect!(unsafe { sys::cuStreamWaitValue32_v2(stream.cu_stream(), flag.0, 1, 0) });
        let first = line!() + 2;
        for kernel in [&gpu.nop, &gpu.nop, &trap] {
            launch(&mut stream.launch_builder(kernel)).unwrap();
        }
        launch(&mut stream.launch_builder(&gpu.nop)).unwrap(); // @second
        flag.raise();
        let error = gpu_check!(stream.synchronize()).unwrap_err();
        let kernels = error.suspects().iter().filter(|suspect| suspect.call() == "builder.launch(ONE_THREAD)");
        let listed: Vec<_> = kernels.map(|one| (one.caller().unwrap().line(), one.kernel(), one.count())).collect();
        assert_eq!(listed, [(first, Some("nop"), 2), (first, Some("trap"), 1), (first + 2, Some("nop"), 1)]);
        assert!(error.culprit().is_none());
        let row = format!("(kernel `nop`, in suite::callers::launch, called from {}", place!("callers.rs", "second"));
        assert_has(whole(&error), &[&format!("2 × {}", place!("callers.rs", "launch")), &row]);
        let later = gpu_check!(stream.synchronize()).unwrap_err();
        assert_eq!(later.suspects().len(), error.suspects().len());
    });
}

#[test]
fn holders_are_kept_apart_by_caller() {
    #[track_caller]
    fn tensor(stream: &Arc<CudaStream>) -> CudaSlice<u8> {
        mem::alloc_zeros(stream, 1 << 20).unwrap()
    }
    isolated(|| {
        let gpu = Gpu::open();
        let (_weights, first) = ([tensor(&gpu.stream), tensor(&gpu.stream)], line!());
        let _cache = tensor(&gpu.stream);
        let usage = mem::usage(&gpu.stream).unwrap();
        let holders: Vec<_> = usage.holders().iter().map(|holder| (holder.location().line(), holder.count())).collect();
        assert_eq!(holders, [(first, 2), (first + 1, 1)]);
    });
}

fn cpp_kernel(gpu: &Gpu) -> CudaFunction {
    const MANGLED: &str = "_ZN6solver4trapIfEEvv";
    let ptx = support::PTX.replace(".entry trap(", &format!(".entry {MANGLED}("));
    gpu.context.load_module(Ptx::from_src(ptx)).unwrap().load_function(MANGLED).unwrap()
}

#[test]
fn a_cpp_kernel_is_demangled_and_named_on_a_fresh_thread_after_its_module_is_gone() {
    isolated(|| {
        let gpu = Gpu::open();
        let kernel = cpp_kernel(&gpu);
        let refused = gpu_check!(unsafe { gpu.stream.launch_builder(&kernel).launch(threads(2048)) }).unwrap_err();
        assert_has(refused.to_string(), &["kernel `solver::trap<float>`"]);
        let on_fresh_thread = || launch(&mut gpu.stream.launch_builder(&kernel));
        std::thread::scope(|scope| scope.spawn(on_fresh_thread).join().unwrap()).unwrap();
        drop(kernel);
        let error = gpu_check!(gpu.stream.synchronize()).unwrap_err();
        assert_eq!(error.suspects()[0].kernel(), Some("solver::trap<float>"));
    });
}

#[test]
fn there_is_a_culprit_only_with_proof() {
    for (variable, value) in [("GPUCHECK", ""), ("GPUCHECK", "breadcrumbs"), ("CUDA_LAUNCH_BLOCKING", "1")] {
        Isolated::default().env(variable, value).env("PROOF", value).run(|| {
            let (gpu, has_proof) = (Gpu::open(), std::env::var("PROOF").unwrap() != "" || SYNC_CHECK || BREADCRUMBS);
            assert!(gpu_check!(INVALID).unwrap_err().suspects().is_empty());
            let launched = gpu_check!(unsafe { gpu.stream.launch_builder(&gpu.kernel("trap")).launch(ONE_THREAD) });
            let error = launched.and_then(|_| gpu_check!(gpu.stream.synchronize())).unwrap_err();
            assert_eq!(error.suspects().iter().map(|one| one.kernel()).collect::<Vec<_>>(), [Some("trap")]);
            assert_eq!(error.culprit().map(|one| one.location()), has_proof.then(|| error.suspects()[0].location()));
        });
    }
}

#[test]
fn a_long_call_is_shortened_in_the_line_and_whole_in_the_report() {
    isolated(|| {
        let (gpu, a_very_long_name_for_an_address, a_very_long_name_for_a_value) = (Gpu::open(), 0u64, 1u32);
        let error = gpu_check!(unsafe {
            gpu.stream
                .launch_builder(&gpu.store)
                .arg(&a_very_long_name_for_an_address)
                .arg(&a_very_long_name_for_a_value)
                .launch(threads(2048))
        })
        .unwrap_err();
        assert_has(error.to_string(), &["`gpu.stream.launch_builder(&gpu.store)", "…", ".launch(threads(2048))`"]);
        assert_has(whole(&error), &[error.call()]);
    });
}
