//! The driver's reason, help with live values, and which process it was.

use crate::common::*;
use gpucheck::cudarc::driver::LaunchConfig;
use gpucheck::cudarc::nvrtc::Ptx;

fn bad_launch(gpu: &Gpu, config: LaunchConfig) -> Error {
    gpu_check!(unsafe { gpu.stream.launch_builder(&gpu.nop).launch(config) }).unwrap_err()
}

#[test]
fn a_bad_launch_gets_the_limit_that_it_broke() {
    isolated(|| {
        let gpu = Gpu::open();
        let error = bad_launch(&gpu, threads(2048));
        assert_has(error.to_string(), &["(2048,1,1)"]);
        assert_has(whole(&error), &["at most 1024 threads"]);
        let error = bad_launch(&gpu, LaunchConfig { shared_mem_bytes: 1 << 20, ..ONE_THREAD });
        assert_has(whole(&error), &["1048576 bytes", "the kernel may have 49152 bytes"]);
        assert_lacks(whole(&error), &["2048"]);
        assert_has(whole(&bad_launch(&gpu, LaunchConfig::for_num_elems(0))), &["must be nonzero", "config_for"]);
    });
}

#[test]
fn a_refused_raw_launch_names_its_kernel() {
    isolated(|| {
        let gpu = Gpu::open();
        let nop = gpu.nop.cu_function();
        let error =
            gpu_check!(unsafe { sys::cuLaunchKernel(nop, 1, 1, 1, 2048, 1, 1, 0, null_mut(), null_mut(), null_mut()) })
                .unwrap_err();
        assert_has(error.to_string(), &["kernel `nop`", "(2048,1,1)"]);
        let (one, wide) = (rt::dim3 { x: 1, y: 1, z: 1 }, rt::dim3 { x: 2048, y: 1, z: 1 });
        let error =
            gpu_check!(unsafe { rt::cudaLaunchKernel(nop.cast(), one, wide, null_mut(), 0, null_mut()) }).unwrap_err();
        assert_has(error.to_string(), &["kernel `nop`", "(2048,1,1)"]);
        gpu_check!(unsafe { rt::cudaPeekAtLastError() }).unwrap();
    });
}

#[test]
fn a_refused_launch_names_its_kernel_whatever_became_of_the_builders_variable() {
    #[gpu_checked]
    fn launch(gpu: &Gpu, way: u8) -> Result<()> {
        let trap = gpu.kernel("trap");
        let mut kept = gpu.stream.launch_builder(&gpu.nop);
        let mut replaced = gpu.stream.launch_builder(&gpu.nop);
        let _first = std::mem::replace(&mut replaced, gpu.stream.launch_builder(&trap));
        let mut shadowed = gpu.stream.launch_builder(&gpu.nop);
        shadowed.arg(&1u8);
        let mut shadowed = gpu.stream.launch_builder(&trap);
        match way {
            0 => unsafe { kept.launch(threads(2048)) }?,
            1 => unsafe { gpu.context.default_stream().launch_builder(&trap).arg(&1u8).launch(threads(2048)) }?,
            2 => unsafe { shadowed.arg(&1u8).launch(threads(2048)) }?,
            _ => unsafe { replaced.launch(threads(2048)) }?,
        };
        Ok(())
    }
    isolated(|| {
        let gpu = Gpu::open();
        let kernel = |way| {
            launch(&gpu, way)
                .unwrap_err()
                .to_string()
                .split("kernel `")
                .nth(1)
                .map(|name| name.split('`').next().unwrap().to_owned())
        };
        assert_eq!(
            [0, 1, 2, 3].map(kernel).each_ref().map(Option::as_deref),
            [Some("nop"), Some("trap"), Some("trap"), Some("trap")]
        );
    });
}

#[test]
fn the_reason_is_never_an_older_failures_or_another_threads() {
    isolated(|| {
        let gpu = Gpu::open();
        let bad_free = || whole(&gpu_check!(unsafe { sys::cuMemFree_v2(64) }).unwrap_err());
        assert_eq!(gpu.store_unchecked(2000, 0, null_mut()), INVALID);
        assert_lacks(bad_free(), &["\n  reason "]);
        assert_eq!(gpu.store_unchecked(2000, 0, null_mut()), INVALID);
        assert_lacks(whole(&gpu_check!(unsafe { cuGives(INVALID) }).unwrap_err()), &["\n  reason "]);
        #[allow(non_snake_case)]
        fn cudaLogsNothing() -> rt::cudaError_t {
            rt::cudaError::cudaErrorInvalidValue
        }
        assert_eq!(gpu.store_unchecked(2000, 0, null_mut()), INVALID);
        assert_lacks(whole(&gpu_check!(cudaLogsNothing()).unwrap_err()), &["\n  reason "]);
        unsafe { rt::cudaSetDevice(99) };
        assert_lacks(bad_free(), &["\n  reason "]);

        let status = gpu.store_unchecked(2001, 0, null_mut());
        std::thread::scope(|scope| drop(scope.spawn(|| gpu.store_unchecked(2002, 0, gpu.stream.cu_stream()))));
        let report = whole(&gpu_check!(status).unwrap_err());
        assert_has(&report, &["(2001,1,1)"]);
        assert_lacks(&report, &["(2002,", "(2000,"]);
    });
}

#[test]
fn without_the_log_the_report_is_only_shorter() {
    on_stand_in("no-log", || {
        let report = whole(&bad_launch(&Gpu::open(), threads(2048)));
        assert_has(&report, &["CUDA_ERROR_INVALID_VALUE", "device 0", "at most 1024 threads"]);
        assert_lacks(&report, &["\n  reason "]);
    });
}

#[test]
fn help_uses_live_values() {
    Isolated::default().env("CUDA_VISIBLE_DEVICES", "0").run(|| {
        let (gpu, system) = (Gpu::open(), gpucheck::probe().unwrap());
        let ((major, minor), (sm_major, sm_minor)) = (system.cuda_version(), system.devices()[0].compute_capability());
        let future_ptx = Ptx::from_src(".version 99.0\n.target sm_90\n.address_size 64\n");
        let count = format!("sees {} device", system.devices().len());
        let cases = [
            (
                gpu_check!(gpu.context.load_module(future_ptx)).map(drop),
                format!("newer than this driver's CUDA {major}.{minor}"),
            ),
            (gpu_check!(CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU), format!("-arch=sm_{sm_major}{sm_minor}")),
            (gpu_check!(CudaContext::new(99)).map(drop), count),
            (gpu_check!(unsafe { rt::cudaSetDevice(99) }), "CUDA_VISIBLE_DEVICES is \"0\"".into()),
            (gpu_check!(unsafe { sys::cuMemAlloc_v2(&mut 0, 0) }), "gpucheck::mem::raw::malloc".into()),
        ];
        cases.into_iter().for_each(|(outcome, help)| assert_has(whole(&outcome.unwrap_err()), &[&help]));
    });
}

#[test]
fn every_fatal_code_is_fatal_and_has_help() {
    struct Code(i32);
    impl gpucheck::Status for Code {
        const LIBRARY: gpucheck::Library = gpucheck::Library::Driver;
        fn code(&self) -> i32 {
            self.0
        }
    }
    const FATAL: [&str; 12] = ["226", "700", "702", "710", "714", "715", "716", "717", "718", "719", "721", "810"];
    for code in FATAL {
        Isolated::default().env("CODE", code).run(|| {
            let error = gpu_check!(Code(std::env::var("CODE").unwrap().parse().unwrap())).unwrap_err();
            assert!(error.is_fatal());
            let report = whole(&error);
            assert!(report.split("  help ").nth(1).unwrap().lines().count() >= 3, "{report}");
        });
    }
}

#[test]
fn a_report_names_host_process_rank_and_pci_address() {
    Isolated::default().env("SLURM_PROCID", "0").env("OMPI_COMM_WORLD_RANK", "3").run(|| {
        let (_gpu, system) = (Gpu::open(), gpucheck::probe().unwrap());
        let host = format!("host {}", std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap().trim());
        let report = whole(&gpu_check!(INVALID).unwrap_err());
        assert_has(
            &report,
            &[&host, &format!("process {}, rank 3", std::process::id()), system.devices()[0].pci_address()],
        );
        assert_lacks(&report, &["\n  trace "]);
    });
}

#[test]
fn a_report_holds_a_backtrace_when_asked() {
    Isolated::default()
        .env("RUST_BACKTRACE", "1")
        .run(|| assert_has(whole(&gpu_check!(INVALID).unwrap_err()), &["\n  trace "]));
}

#[test]
fn a_call_inside_a_host_callback_is_explained() {
    static REPORT: Mutex<String> = Mutex::new(String::new());
    unsafe extern "C" fn callback(function: *mut std::ffi::c_void) {
        let outcome = gpu_check!(unsafe {
            sys::cuLaunchKernel(function.cast(), 1, 1, 1, 1, 1, 1, 0, null_mut(), null_mut(), null_mut())
        });
        *REPORT.lock().unwrap() = whole(&outcome.unwrap_err());
    }
    isolated(|| {
        let gpu = Gpu::open();
        gpu_expect!(unsafe {
            sys::cuLaunchHostFunc(gpu.stream.cu_stream(), Some(callback), gpu.nop.cu_function().cast())
        });
        gpu.stream.synchronize().unwrap();
        assert_has(&*REPORT.lock().unwrap(), &["CUDA_ERROR_NOT_PERMITTED", "a host callback may not call CUDA"]);
    });
}

#[test]
fn a_parked_error_is_labelled_as_earlier_and_never_consumed() {
    isolated(|| {
        let gpu = Gpu::open();
        let park = || drop(unsafe { gpu.stream.upgrade_device_ptr::<u8>(64, 1) });
        let innocent_calls: [&dyn Fn() -> Result<()>; 4] = [
            &|| gpu_check!(gpu.stream.synchronize()),
            &|| gpu_check!(gpu.context.new_event(None)).map(drop),
            &|| gpu_check!(unsafe { gpu.stream.launch_builder(&gpu.nop).launch(ONE_THREAD) }).map(drop),
            &|| mem::alloc_zeros::<u8>(&gpu.stream, 1).map(drop),
        ];
        for call in innocent_calls {
            park();
            assert_has(call().unwrap_err().to_string(), &["an earlier error", "Drop"]);
            call().unwrap();
        }
        park();
        assert_lacks(
            whole(&gpu_check!(unsafe { sys::cuMemAlloc_v2(&mut 0, TOO_MUCH) }).unwrap_err()),
            &["an earlier error"],
        );
        assert_eq!(gpu.context.check_err(), Err(DriverError(INVALID)));
    });
}

#[test]
fn no_control_character_reaches_the_terminal() {
    isolated(|| {
        let (gpu, name) = (Gpu::open(), "a\x1b[2J\u{202e}\ngpucheck: fake");
        let module = gpu.context.load_module(support::PTX.into()).unwrap();
        let errors = [
            gpu_check!(module.load_function(name)).unwrap_err(),
            gpu_check!(gpu.context.load_module(gpucheck::cudarc::nvrtc::Ptx::from_file(name))).unwrap_err(),
            gpu_check!(INVALID, "{name}").unwrap_err(),
        ];
        for error in errors {
            assert_lacks(error.to_string(), &["\x1b", "\u{202e}", "\n"]);
            assert_lacks(whole(&error), &["\x1b", "\u{202e}", "\ngpucheck: "]);
            assert_has(whole(&error), &["\\u{1b}[2J"]);
        }
    });
}

#[test]
fn a_trace_starts_and_ends_in_the_programs_own_code_unless_it_is_asked_for_in_full() {
    for setting in ["1", "full"] {
        Isolated::default().env("RUST_BACKTRACE", setting).run(|| {
            let report = whole(&gpu_check!(INVALID).unwrap_err());
            let trace = report.split_once("\n  trace ").unwrap().1;
            // A stripped build has no names to go by.
            if trace.contains("reports") {
                let is_full = std::env::var("RUST_BACKTRACE").unwrap() == "full";
                assert_eq!(trace.lines().take(2).any(|line| line.contains("reports")), !is_full, "{trace}");
                assert_eq!(trace.contains("__rust_begin_short_backtrace"), is_full, "{trace}");
            }
        });
    }
}

#[test]
fn any_launch_that_fails_names_its_kernel() {
    #[allow(non_snake_case, clippy::too_many_arguments)]
    unsafe fn cuLaunchKernel(
        _: sys::CUfunction,
        code: u32,
        _: u32,
        _: u32,
        _: u32,
        _: u32,
        _: u32,
        _: u32,
        _: CUstream,
        _: *mut u8,
        _: *mut u8,
    ) -> CUresult {
        unsafe { std::mem::transmute(code) }
    }
    isolated(|| {
        let gpu = Gpu::open();
        for code in [2, 400, 720, 901] {
            let failed = gpu_check!(unsafe {
                cuLaunchKernel(gpu.nop.cu_function(), code, 1, 1, 1, 1, 1, 0, null_mut(), null_mut(), null_mut())
            });
            assert_has(failed.unwrap_err().to_string(), &["kernel `nop`"]);
        }
    });
}

#[test]
fn a_fault_has_no_asked_row_and_many_suspects_are_counted_in_the_line_and_listed_latest_first() {
    #[gpu_checked(no_sync)]
    fn launch_from_five_lines(gpu: &Gpu) -> Result<()> {
        for round in 0..2 {
            unsafe { sys::cuMemsetD8Async(gpu.good_address, 0, 1, gpu.stream.cu_stream()) };
            unsafe { gpu.stream.launch_builder(&gpu.nop).launch(ONE_THREAD) }?; // @latest
            if round == 0 {
                unsafe { gpu.stream.launch_builder(&gpu.nop).launch(ONE_THREAD) }?; // @earliest
                unsafe { gpu.stream.launch_builder(&gpu.nop).launch(ONE_THREAD) }?;
                unsafe {
                    gpu.stream
                        .launch_builder(&gpu.store)
                        .arg(&gpu.good_address)
                        .arg(&gpu.stream.context().ordinal())
                        .launch(ONE_THREAD)
                }?;
            }
        }
        lose_context(gpu);
        gpu.stream.alloc_zeros::<u8>(1)?;
        Ok(())
    }
    isolated(|| {
        let error = launch_from_five_lines(&Gpu::open()).unwrap_err();
        assert_lacks(whole(&error), &["\n  asked "]);
        if !BREADCRUMBS {
            assert_has(error.to_string(), &["suspects: 5 lines"]);
            assert_lacks(error.to_string(), &["kernel `"]);
            let report = whole(&error);
            let rows: Vec<_> = report.lines().filter(|row| row.contains(" × ")).collect();
            assert_has(rows[0], &[&place!("reports.rs", "latest")]);
            assert_has(rows[4], &[&place!("reports.rs", "earliest")]);
            assert!(rows.iter().all(|row| row.chars().count() <= 170), "{report}");
        }
    });
}

#[test]
fn a_system_that_is_set_up_wrongly_has_help() {
    use CUresult::*;
    isolated(|| {
        for (status, cure) in [
            (CUDA_ERROR_SYSTEM_NOT_READY, "fabricmanager"),
            (CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "reboot"),
            (CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, "`compat` folder"),
        ] {
            assert_has(whole(&gpu_check!(status).unwrap_err()), &[cure]);
        }
    });
}
