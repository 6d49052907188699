//! A builder's arguments against its kernel's parameters.

use crate::common::*;
use gpucheck::cudarc::driver::{CudaFunction, DeviceRepr, LaunchArgs};
use gpucheck::cudarc::nvrtc::Ptx;
use support::driver::calls;

/// A kernel that does nothing, with parameters of these PTX types.
fn idle_kernel(gpu: &Gpu, name: &str, types: &[&str]) -> CudaFunction {
    let parameters: Vec<_> = types.iter().enumerate().map(|(index, ty)| format!(".param .{ty} p{index}")).collect();
    let ptx =
        format!(".version 6.3\n.target sm_75\n.address_size 64\n.entry {name}({}) {{ ret; }}", parameters.join(", "));
    gpu.context.load_module(Ptx::from_src(ptx)).unwrap().load_function(name).unwrap()
}

fn stored(gpu: &Gpu) -> u32 {
    let mut word = 0u32;
    gpu.stream.synchronize().unwrap();
    assert_eq!(unsafe { sys::cuMemcpyDtoH_v2((&raw mut word).cast(), gpu.good_address, 4) }, OK);
    word
}

fn push_target<'a>(builder: &mut LaunchArgs<'a>, gpu: &'a Gpu) {
    builder.arg(&gpu.good_address);
}

#[test]
fn a_launch_with_too_few_arguments_is_not_made_however_it_is_written() {
    #[gpu_checked]
    fn launch(gpu: &Gpu, way: usize) -> Result<()> {
        let mut followed = gpu.stream.launch_builder(&gpu.store);
        followed.arg(&gpu.good_address);
        let mut out_of_sight = gpu.stream.launch_builder(&gpu.store);
        push_target(&mut out_of_sight, gpu);
        match way {
            0 => unsafe { gpu.stream.launch_builder(&gpu.store).arg(&gpu.good_address).launch(ONE_THREAD) }?,
            1 => unsafe { followed.launch(ONE_THREAD) }?,
            2 => unsafe { followed.launch_cooperative(ONE_THREAD) }?,
            3 => unsafe { out_of_sight.launch(ONE_THREAD) }?,
            4 => gpu_try!(unsafe { followed.launch(ONE_THREAD) }),
            5 => gpu_try!(unsafe { out_of_sight.launch(ONE_THREAD) }),
            _ => gpu_try!(unsafe { gpu.stream.launch_builder(&gpu.store).arg(&gpu.good_address).launch(ONE_THREAD) }),
        };
        Ok(())
    }
    isolated(|| {
        let gpu = Gpu::open();
        // Twice, since a doubt that is settled must not let the second through.
        for way in (0..7).chain(0..7) {
            let error = launch(&gpu, way).unwrap_err();
            assert_eq!((error.kind(), error.is_fatal()), (ErrorKind::KernelArguments, false), "way {way}");
            assert_has(
                error.to_string(),
                &["kernel `store`", "takes 2 arguments, and the launch gives 1: nothing is given as argument 2"],
            );
            assert_has(whole(&error), &["sizes in bytes: 8, 4", "the launch was not made"]);
            assert_lacks(whole(&error), &["paramIndex", "threads in a block", "an earlier error"]);
        }
        lose_context(&gpu);
        assert!(gpu_check!(gpu.stream.synchronize()).unwrap_err().suspects().is_empty());
    });
}

#[test]
fn where_only_cudarcs_error_fits_the_refusal_is_invalid_value() {
    #[gpu_checked]
    fn launch(gpu: &Gpu) -> Result<(), DriverError> {
        unsafe { gpu.stream.launch_builder(&gpu.store).launch(ONE_THREAD) }?;
        Ok(())
    }
    #[gpu_checked]
    fn as_tail(gpu: &Gpu) -> Result<(), DriverError> {
        unsafe { gpu.stream.launch_builder(&gpu.store).launch(ONE_THREAD) }.map(drop)
    }
    isolated(|| {
        let (gpu, reports) = (Gpu::open(), Reports::collect());
        for launch in [launch, as_tail] {
            assert_eq!(launch(&gpu), Err(DriverError(INVALID)));
            assert_eq!(reports.take_one().kind(), ErrorKind::KernelArguments);
        }
    });
}

#[test]
fn an_address_in_an_integers_place_is_not_taken_for_a_large_number() {
    isolated(|| {
        let gpu = Gpu::open();
        // Two bytes, since under valgrind an address fits in four.
        let narrow = idle_kernel(&gpu, "narrow", &["u16"]);
        let report = |value: u64| whole(&unsafe { gpucheck::gpu_kernel!(narrow<<<1, 1>>>(value)) }.unwrap_err());
        assert_has(report(gpu.good_address), &["is an address of 8 bytes", "the arguments' order"]);
        assert_has(report(1 << 32), &["with the value 4294967296", "too large"]);
    });
}

#[test]
fn a_misfit_is_refused_each_time_with_its_position_expression_and_sizes() {
    #[gpu_checked]
    fn launch(gpu: &Gpu, way: usize) -> Result<()> {
        let (saxpy, big, target) = (gpu.kernel("saxpy"), (1usize << 32) + 7, gpu.good_address);
        let mut builder = gpu.stream.launch_builder(&gpu.store);
        builder.arg(&target);
        match way {
            0 => unsafe { builder.arg(&big).launch(ONE_THREAD) }?, // @wide
            1 => unsafe { builder.arg(&8f64).arg(&target).launch(ONE_THREAD) }?,
            2 => gpu_try!(unsafe { builder.arg(&f64::from_bits(9)).launch(ONE_THREAD) }),
            3 => unsafe {
                let (stream, words) = (&gpu.stream, [0u32; 2]);
                stream.launch_builder(&saxpy).arg(&1f32).arg(&target).arg(&target).arg(&words[0]).launch(ONE_THREAD)
            }?,
            4 => unsafe { builder.arg(&Scale(2.0)).launch(ONE_THREAD) }?,
            5 => unsafe {
                let mut from_helper = builder_for(gpu);
                let address = Address(target);
                from_helper.arg(&address).arg(&1u8);
                from_helper.launch(ONE_THREAD)
            }?,
            _ => unsafe {
                gpu.stream.launch_builder(&gpu.store).arg(&target).arg(&gpu.stream.alloc::<u8>(1)?).launch(ONE_THREAD)
            }?,
        };
        Ok(())
    }
    isolated(|| {
        let (gpu, reports) = (Gpu::open(), Reports::collect());
        let causes = [
            "argument 2, `&big`, is an integer of 8 bytes with the value 4294967303, and the kernel has 4 bytes",
            "takes 2 arguments, and the launch gives 3\n          argument 2, `&8f64`,",
            "argument 2, `&f64::from_bits(9)`, is a float of 8 bytes, and the kernel has 4 bytes",
            "argument 4, `&words[0]`, is an integer of 4 bytes with the value 0, and the kernel has 8 bytes",
            "argument 2, `&Scale(2.0)`, is a value of 8 bytes, and the kernel has 4 bytes",
            "argument 2, `&1u8`, is an integer of 1 byte",
            "argument 2, `&gpu.stream.alloc::<u8>(1)?`, is an address of 8 bytes",
        ];
        assert_eq!(gpu.store_unchecked(1, gpu.good_address, gpu.stream.cu_stream()), OK);
        let before = stored(&gpu);
        for (way, cause) in causes.into_iter().enumerate().flat_map(|case| [case; 2]) {
            let error = launch(&gpu, way).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::KernelArguments);
            assert_has(whole(&error), &[cause, "kernel  s", "the launch was not made"]);
            assert_eq!(whole(&error).contains("too large for its parameter"), way == 0);
            assert!(way > 0 || whole(&error).contains(&place!("kernel_arguments.rs", "wide")));
        }
        assert_eq!(stored(&gpu), before);
        reports.assert_none();
    });
}

#[test]
fn a_lent_builder_is_counted_on_every_launch_and_a_jump_in_the_configuration_changes_nothing() {
    macro_rules! or_continue {
        ($option:expr) => {
            match $option {
                Some(value) => value,
                None => continue,
            }
        };
    }
    #[gpu_checked]
    fn lent(builder: &mut LaunchArgs<'_>) -> Result<()> {
        unsafe { builder.launch(ONE_THREAD) }?;
        Ok(())
    }
    #[gpu_checked]
    fn in_a_loop(gpu: &Gpu, in_chain: bool) -> Result<()> {
        for config in [None, Some(ONE_THREAD)] {
            match in_chain {
                true => unsafe { builder_for(gpu).arg(or_continue!(config.and(Some(&0u64)))).launch(ONE_THREAD) }?,
                false => unsafe { builder_for(gpu).launch(or_continue!(config)) }?,
            };
        }
        Ok(())
    }
    isolated(|| {
        let gpu = Gpu::open();
        lent(builder_for(&gpu).arg(&gpu.good_address).arg(&1u32)).unwrap();
        for short in [lent(builder_for(&gpu).arg(&gpu.good_address)), in_a_loop(&gpu, true), in_a_loop(&gpu, false)] {
            assert_eq!(short.unwrap_err().kind(), ErrorKind::KernelArguments);
        }
    });
}

#[test]
fn a_builder_is_followed_under_a_raw_name_beside_a_field_and_through_rebinding() {
    struct Job {
        r#gen: f64,
    }
    #[gpu_checked]
    fn launch(gpu: &Gpu, job: &Job) -> Result<()> {
        let mut r#gen = gpu.stream.launch_builder(&gpu.store);
        let r#gen = r#gen.arg(&gpu.good_address);
        let r#gen = r#gen.arg(&job.r#gen);
        unsafe { r#gen.launch(ONE_THREAD) }?;
        Ok(())
    }
    isolated(|| {
        let error = launch(&Gpu::open(), &Job { r#gen: 1.0 }).unwrap_err();
        assert_has(whole(&error), &["argument 2, `&job.r#gen`, is a float", "a bare `1.0`"]);
    });
}

#[test]
fn a_launch_is_refused_also_where_a_macro_gives_its_configuration() {
    macro_rules! config {
        () => {
            ONE_THREAD
        };
    }
    #[gpu_checked]
    fn launch(gpu: &Gpu) -> Result<()> {
        unsafe { gpu.stream.launch_builder(&gpu.store).launch(config!()) }?;
        Ok(())
    }
    isolated(|| {
        let error = launch(&Gpu::open()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::KernelArguments);
        assert_has(error.to_string(), &["takes 2"]);
    });
}

#[test]
fn each_kind_of_buffer_keeps_the_comparison_going() {
    macro_rules! each {
        ($($buffer:ident: $make:expr => [$($argument:expr),*];)*) => {
            #[gpu_checked]
            fn launch(gpu: &Gpu) -> Result<usize> {
                let mut launches = 0;
                $(#[allow(unused_mut)]
                let mut $buffer = $make(&gpu.stream)?;
                $(unsafe { gpu.stream.launch_builder(&gpu.store).arg($argument).arg(&0f64).launch(ONE_THREAD) }.unwrap_err();
                launches += 1;)*)*
                gpu.stream.synchronize()?;
                Ok(launches)
            }
        };
    }
    each! {
        slice: |s| mem::alloc_zeros::<u32>(s, 1) => [&slice, &mut slice, &slice.as_view(), &mut slice.as_view_mut()];
        pinned: |s| mem::pinned::<u32>(s, 1) => [&pinned, &mut pinned];
        managed: |s| mem::managed::<u32>(s, 1) => [&managed, &mut managed];
        unified: |s: &Arc<CudaStream>| unsafe { s.context().alloc_unified::<u32>(1, true) }
            => [&unified, &mut unified, &unified.as_view(), &mut unified.as_view_mut()];
    }
    isolated(|| {
        let heard = Arc::new(Mutex::new(0));
        let count = heard.clone();
        gpucheck::set_observer(move |error| {
            *count.lock().unwrap() += usize::from(error.to_string().contains("argument 2"))
        });
        assert_eq!((launch(&Gpu::open()).unwrap(), *heard.lock().unwrap()), (12, 12));
    });
}

struct Pair(u64, u32);

unsafe impl<'a> PushKernelArg<&'a Pair> for LaunchArgs<'a> {
    fn arg(&mut self, pair: &'a Pair) -> &mut Self {
        self.arg(&pair.0).arg(&pair.1)
    }
}

#[repr(C)]
struct Address(u64);

unsafe impl DeviceRepr for Address {}

#[repr(C)]
struct Scale(f64);

unsafe impl DeviceRepr for Scale {}

fn builder_for(gpu: &Gpu) -> LaunchArgs<'_> {
    gpu.stream.launch_builder(&gpu.store)
}

#[gpu_checked]
fn right_in_every_way(gpu: &Gpu, flag: bool) -> Result<()> {
    macro_rules! push {
        ($call:expr) => {
            $call
        };
    }
    let (stream, store, target) = (&gpu.stream, &gpu.store, gpu.good_address);
    unsafe {
        stream.launch_builder(store).arg(&target).arg(&5usize).launch(ONE_THREAD)?;
        stream.launch_builder(store).arg(&target).arg(&-5i64).launch(ONE_THREAD)?;
        stream.launch_builder(store).arg(&target).arg(&5usize.try_into().unwrap_or(0u32)).launch(ONE_THREAD)?;
        stream.launch_builder(store).arg(&Pair(target, 5)).launch(ONE_THREAD)?;
        stream.launch_builder(store).arg(&Address(target)).arg(&5).launch(ONE_THREAD)?;
        stream.launch_builder(store).arg(&target).arg(&Address(5)).launch(ONE_THREAD)?;

        let (values, mut in_a_loop) = ([target, 5], stream.launch_builder(store));
        for value in &values {
            in_a_loop.arg(value);
        }
        in_a_loop.launch(ONE_THREAD)?;
        in_a_loop.launch(ONE_THREAD)?;

        let mut in_a_branch = stream.launch_builder(store);
        in_a_branch.arg(&target);
        if flag {
            in_a_branch.arg(&1u32)
        } else {
            in_a_branch.arg(&2u64)
        };
        in_a_branch.launch(ONE_THREAD)?;

        // In these three, the one argument in sight seems to be the first, and too narrow for that.
        let mut in_a_macro = stream.launch_builder(store);
        push!(in_a_macro.arg(&target));
        in_a_macro.arg(&5u32).launch(ONE_THREAD)?;

        let mut in_a_closure = stream.launch_builder(store);
        values.iter().take(1).for_each(|value| _ = in_a_closure.arg(value));
        in_a_closure.arg(&5u32).launch(ONE_THREAD)?;

        let mut in_a_function = stream.launch_builder(store);
        push_target(&mut in_a_function, gpu);
        in_a_function.arg(&5u32).launch(ONE_THREAD)?;
    }
    Ok(stream.synchronize()?)
}

#[test]
fn right_arguments_raise_no_alarm_wherever_they_are_added() {
    isolated(|| {
        let (gpu, reports) = (Gpu::open(), Reports::collect());
        right_in_every_way(&gpu, true).and(right_in_every_way(&gpu, false)).unwrap();
        std::thread::scope(|scope| scope.spawn(|| right_in_every_way(&gpu, true)).join().unwrap()).unwrap();
        reports.assert_none();
        assert!(last_error().is_none());
        assert_eq!(unsafe { rt::cudaPeekAtLastError() } as i32, 0);
    });
}

#[test]
fn a_handle_that_comes_back_for_another_kernel_is_held_against_that_one() {
    #[gpu_checked]
    fn launch(gpu: &Gpu, kernel: &CudaFunction, values: &[u32]) -> Result<()> {
        let mut builder = gpu.stream.launch_builder(kernel);
        for value in values {
            builder.arg(value);
        }
        unsafe { builder.launch(ONE_THREAD) }?;
        Ok(gpu.stream.synchronize()?)
    }
    isolated(|| {
        let (gpu, reports) = (Gpu::open(), Reports::collect());
        for count in [1, 3, 2, 40, 0, 1] {
            launch(&gpu, &idle_kernel(&gpu, "idle", &vec!["u32"; count]), &vec![0; count]).unwrap();
        }
        reports.assert_none();
        let error = launch(&gpu, &idle_kernel(&gpu, "idle_too", &["u32"; 2]), &[0]).unwrap_err();
        assert_has(error.to_string(), &["kernel `idle_too`", "takes 2 arguments"]);
    });
}

#[test]
fn a_launch_that_was_right_does_not_vouch_for_the_same_arguments_in_another_order() {
    #[gpu_checked]
    fn launch(gpu: &Gpu, kernel: &CudaFunction, is_swapped: bool) -> Result<()> {
        macro_rules! push_unseen {
            ($builder:ident if $condition:expr) => {
                if $condition {
                    $builder.arg(&0u64);
                }
            };
        }
        let mut builder = gpu.stream.launch_builder(kernel);
        push_unseen!(builder if is_swapped);
        builder.arg(&1f32);
        push_unseen!(builder if !is_swapped);
        unsafe { builder.launch(ONE_THREAD) }?;
        Ok(gpu.stream.synchronize()?)
    }
    isolated(|| {
        let gpu = Gpu::open();
        let kernel = idle_kernel(&gpu, "idle", &["f32", "u64"]);
        let outcomes = [false, false, true, false].map(|is_swapped| launch(&gpu, &kernel, is_swapped).is_ok());
        assert_eq!(outcomes, [true, true, false, true]);
    });
}

#[test]
fn the_first_launch_on_a_thread_is_checked_too() {
    isolated(|| {
        let gpu = Gpu::open();
        let launch = || gpu_check!(unsafe { gpu.stream.launch_builder(&gpu.store).launch(ONE_THREAD) }).map(drop);
        let error = std::thread::scope(|scope| scope.spawn(launch).join().unwrap()).unwrap_err();
        assert_has(error.to_string(), &["kernel `store`", "takes 2 arguments"]);
    });
}

fn questions_of_two_launches() -> Vec<String> {
    let gpu = Gpu::open();
    let launch = || {
        _ = gpu_expect!(unsafe {
            gpu.stream.launch_builder(&gpu.store).arg(&gpu.good_address).arg(&1).launch(ONE_THREAD)
        })
    };
    calls(|| (0..2).for_each(|_| launch())).into_iter().filter(|name| name.contains("Param")).collect()
}

#[test]
fn sizes_are_asked_for_once() {
    on_stand_in("", || assert_eq!(questions_of_two_launches(), ["cuFuncGetParamInfo"; 3]));
}

#[test]
fn a_driver_that_counts_is_not_asked_past_the_last() {
    let expected = ["cuFuncGetParamCount", "cuFuncGetParamInfo", "cuFuncGetParamInfo"];
    on_stand_in("counts-parameters", || assert_eq!(questions_of_two_launches(), expected));
}

#[test]
fn under_the_sanitizer_no_driver_is_asked_past_the_last() {
    let sanitized =
        Isolated::default().env(support::driver::VARIABLE, "stand-in").env("NV_SANITIZER_INJECTION_PORT_BASE", "1");
    sanitized.run(|| assert_eq!(questions_of_two_launches(), [""; 0]));
}

#[test]
fn a_surplus_argument_is_reported_once_however_many_streams_launch_it() {
    #[gpu_checked]
    fn request(gpu: &Gpu) -> Result<()> {
        let stream = gpu.context.new_stream()?;
        unsafe { stream.launch_builder(&gpu.nop).arg(&1u32).launch(ONE_THREAD) }?;
        Ok(())
    }
    isolated(|| {
        let (gpu, reports) = (Gpu::open(), Reports::collect());
        (0..3).for_each(|_| request(&gpu).unwrap());
        assert_has(
            whole(&reports.take_one()),
            &["wrong kernel arguments", "argument 1, `&1u32`,", "went on all the same"],
        );
    });
}

#[test]
#[gpu_checked]
fn a_launch_in_a_loop_keeps_the_temporaries_of_an_argument_with_a_macro() {
    struct Rocket;
    impl Rocket {
        unsafe fn launch<'a>(&self, name: &'a str) -> Result<&'a str, ()> {
            Ok(name)
        }
    }
    macro_rules! name {
        ($number:expr) => {
            if $number == 0 { continue } else { format!("rocket {}", $number) }
        };
    }
    let (rocket, make, mut lengths) = (Rocket, || Rocket, Vec::new());
    for number in 0..2 {
        unsafe {
            lengths.push(rocket.launch(&name!(number)).unwrap().len());
            lengths.push(make().launch(&name!(number)).unwrap().len());
        }
    }
    assert_eq!(lengths, [8, 8]);
}
