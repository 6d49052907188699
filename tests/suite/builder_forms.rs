//! A builder's arguments are compared however the code around them is written.

use crate::common::*;
use gpucheck::cudarc::driver::LaunchArgs;

macro_rules! same {
    ($value:expr) => {
        $value
    };
}

/// Each body launches `store` with `$value`, which has to have 4 bytes.
macro_rules! forms {
    (|$new:ident, $target:ident, $value:ident| $($body:block)*) => {[$({
        #[allow(unused_braces, unused_parens, clippy::all)]
        #[gpu_checked]
        fn body<T: gpucheck::cudarc::driver::DeviceRepr>(gpu: &Gpu, $value: &T) -> Result<()> {
            let $new = || gpu.stream.launch_builder(&gpu.store);
            let $target = &gpu.good_address;
            unsafe { $body }?;
            Ok(())
        }
        (stringify!($body), body as fn(&Gpu, &f32) -> Result<()>, body as fn(&Gpu, &f64) -> Result<()>)
    }),*]};
}

#[test]
fn a_misfit_is_refused_and_a_fit_is_launched() {
    let forms = forms! { |new, target, value|
        { let _ = [1].iter().fold(0, |a, b| a + b); let mut b = new(); b.arg(target).arg(value); b.launch(ONE_THREAD) }
        { let (b, c) = (1, 2); assert!(b < c); let mut b = new(); b.arg(target).arg(value); b.launch(ONE_THREAD) }
        { let mut b = 1; b += b; b = b * 2; assert_eq!(b, 4); let mut b = new(); b.arg(target).arg(value).launch(ONE_THREAD) }
        { let mut b = new(); b.arg(target).arg(value); assert_eq!(format!("{b}", b = 1), "1"); b.launch(ONE_THREAD) }
        { let mut b = new(); let c = b.arg(target).arg(value); c.launch(ONE_THREAD) }
        { let mut b = new(); b.arg(target).arg(value); let mut c = b; let d = &mut c; d.launch(ONE_THREAD) }
        { let mut b = new(); b.arg(target).arg(value); let c = &mut b; let mut b = new(); b.arg(target).arg(&1).launch(ONE_THREAD)?; c.launch(ONE_THREAD) }
        { let (mut b, config) = (new(), ONE_THREAD); b.arg(target).arg(value); b.launch(config) }
        { let Some(mut b) = Some(new()) else { panic!() }; b.arg(target).arg(value); b.launch(ONE_THREAD) }
        { if let Some(mut b) = Some(new()) { b.arg(target).arg(value); b.launch(ONE_THREAD) } else { panic!() } }
        { match new() { mut b => { b.arg(target).arg(value); b.launch(ONE_THREAD) } } }
        { for mut b in [new()] { b.arg(target).arg(value); b.launch(ONE_THREAD)?; } Ok::<(), Error>(()) }
        { Some(new()).map(|mut b| { b.arg(target).arg(value); gpu_check!(b.launch(ONE_THREAD)) }).unwrap() }
        { (new().arg(target).arg(value)).launch(ONE_THREAD) }
        { new().arg(target).arg(same!(value)).launch(ONE_THREAD) }
        { let mut b = new(); b.arg(target).arg(value); LaunchArgs::launch(&mut b, ONE_THREAD) }
        { LaunchArgs::launch(new().arg(target).arg(value), ONE_THREAD) }
    };
    isolated(|| {
        let (gpu, _reports) = (Gpu::open(), Reports::collect());
        for (source, right, wrong) in forms {
            right(&gpu, &2.0).expect(source);
            assert_eq!(wrong(&gpu, &2.0).expect_err(source).kind(), ErrorKind::KernelArguments, "{source}");
            right(&gpu, &2.0).expect(source);
        }
    });
}

#[test]
fn a_builder_that_hides_another_leaves_that_ones_list_alone() {
    #[gpu_checked]
    fn launch(gpu: &Gpu) -> Result<()> {
        let target = &gpu.good_address;
        let mut b = gpu.stream.launch_builder(&gpu.store);
        match Some(gpu.stream.launch_builder(&gpu.store)) {
            Some(mut b) => unsafe { b.arg(target).arg(&1u32).launch(ONE_THREAD) }?,
            None => None,
        };
        unsafe { b.arg(target).arg(&1f64).launch(ONE_THREAD) }?;
        Ok(())
    }
    isolated(|| assert_has(launch(&Gpu::open()).unwrap_err().to_string(), &["argument 2, `&1f64`"]));
}

macro_rules! or_continue {
    ($option:expr) => {
        match $option {
            Some(value) => value,
            None => continue,
        }
    };
}

#[test]
#[gpu_checked]
fn a_launch_of_the_programs_own_keeps_its_coercions_in_a_loop() {
    struct Queue;
    impl Queue {
        unsafe fn launch(&self, parameters: &[&dyn std::fmt::Debug]) -> Result<&usize, ()> {
            Ok(if parameters.len() == 2 { &1 } else { &0 })
        }
    }
    macro_rules! parameters {
        ($($parameter:expr),*) => { &[$(&$parameter),*] };
    }
    let (make, mut total) = (|| Queue, 0);
    for number in [None, Some(1)] {
        total += *unsafe { Queue.launch(parameters![or_continue!(number), 2f32]) }.unwrap();
        unsafe { total += *make().launch(parameters![number, 2f32]).unwrap() };
    }
    assert_eq!(total, 2);
}

#[test]
fn a_short_launch_stops_the_program_where_nothing_shows_that_it_is_a_builders() {
    fn make(gpu: &Gpu) -> LaunchArgs<'_> {
        gpu.stream.launch_builder(&gpu.store)
    }
    #[gpu_checked]
    fn launch(gpu: &Gpu) {
        for config in [None, Some(ONE_THREAD)] {
            let _ = unsafe { make(gpu).launch(or_continue!(config)) };
        }
    }
    isolated(|| assert_has(panic_message(|| launch(&Gpu::open())), &["takes 2 arguments", "was not made"]));
}
