//! Which launch a fault is blamed on, in whichever build this is.

use crate::allocations;
use crate::common::*;
use std::ffi::c_void;

#[gpu_checked]
fn good(gpu: &Gpu, stream: &CudaStream) -> Result<()> {
    unsafe { stream.launch_builder(&gpu.nop).launch(ONE_THREAD) }?; // @good
    Ok(())
}

#[gpu_checked]
fn bad(gpu: &Gpu, stream: &CudaStream) -> Result<()> {
    let mut builder = stream.launch_builder(&gpu.store);
    builder.arg(&BAD_ADDRESS).arg(&1u32);
    unsafe { builder.launch(ONE_THREAD) }?; // @bad
    Ok(())
}

#[gpu_checked]
fn wait(stream: &CudaStream) -> Result<()> {
    stream.synchronize()?; // @wait
    Ok(())
}

/// What each build promises about a fault from the launch at `culprit`.
#[track_caller]
pub fn assert_blames(error: &Error, culprit: &str) {
    assert!(error.is_fatal(), "{error:?}");
    let line = error.to_string();
    if SYNC_CHECK {
        assert_has(error.location().to_string(), &[culprit]);
        assert_has(line, &[": caused by this launch"]);
    } else if BREADCRUMBS {
        assert_has(line, &[&format!("only noticed here; caused by the launch at {culprit}")]);
    } else {
        assert_has(whole(error), &["only noticed here", &format!("× {culprit}"), "GPUCHECK=breadcrumbs"]);
    }
}

#[test]
fn a_builders_launch_is_blamed_and_synced_launches_are_not() {
    #[gpu_checked]
    fn long_ago(gpu: &Gpu) -> Result<()> {
        unsafe { gpu.stream.launch_builder(&gpu.nop).launch(ONE_THREAD) }?; // @long_ago
        wait(&gpu.stream)
    }
    isolated(|| {
        let gpu = &Gpu::open();
        long_ago(gpu).and((0..5).try_for_each(|_| good(gpu, &gpu.stream))).unwrap();
        // Holds the fault back, so that the launches after it are accepted.
        let flag = Flag::new();
        if !SYNC_CHECK {
            flag.hold(&gpu.stream);
        }
        let launches = bad(gpu, &gpu.stream).and_then(|()| (0..3).try_for_each(|_| good(gpu, &gpu.stream)));
        flag.raise();
        let error = launches.and_then(|()| wait(&gpu.stream)).unwrap_err();
        assert_blames(&error, &place!("blame.rs", "bad"));
        assert_lacks(whole(&error), &[&place!("blame.rs", "long_ago")]);
        let detail = match (SYNC_CHECK, BREADCRUMBS) {
            (true, _) => "of kernel `store`".into(),
            (_, true) => "(kernel `store`, 3 launches ago)".into(),
            _ => format!("8 × {}", place!("blame.rs", "good")),
        };
        assert_has(format!("{error} {error:?}"), &[&detail]);
    });
}

#[test]
fn two_live_builders_keep_their_own_streams_under_the_macros() {
    isolated(|| {
        let gpu = Gpu::open();
        let other = gpu.context.new_stream().unwrap();
        let (mut faulty, mut harmless) = (gpu.stream.launch_builder(&gpu.store), other.launch_builder(&gpu.nop));
        faulty.arg(&BAD_ADDRESS).arg(&1u32);
        gpu_expect!(unsafe { harmless.launch(ONE_THREAD) }); // @harmless
        gpu_expect!(other.synchronize());
        let launched = gpu_check!(unsafe { faulty.launch(ONE_THREAD) }); // @faulty
        let error = launched.and_then(|_| wait(&gpu.stream)).unwrap_err();
        assert_blames(&error, &place!("blame.rs", "faulty"));
        assert_lacks(whole(&error), &[&place!("blame.rs", "harmless")]);
    });
}

#[rustfmt::skip]
#[gpu_checked]
fn bad_raw(gpu: &Gpu, way: &str) -> Result<()> {
    let (mut target, mut value) = (BAD_ADDRESS, 1u32);
    let arguments = &mut [(&raw mut target).cast::<c_void>(), (&raw mut value).cast()];
    let (f, s, arguments, one) = (gpu.store.cu_function(), gpu.stream.cu_stream(), arguments.as_mut_ptr(), rt::dim3 { x: 1, y: 1, z: 1 });
    unsafe {
        let config = sys::CUlaunchConfig { gridDimX: 1, gridDimY: 1, gridDimZ: 1, blockDimX: 1, blockDimY: 1, blockDimZ: 1, hStream: s, ..std::mem::zeroed() };
        match way {
            "driver" => sys::cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, s, arguments, null_mut()).result()?, // @driver
            "extended" => sys::cuLaunchKernelEx(&config, f, arguments, null_mut()).result()?, // @extended
            "null" => sys::cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, null_mut(), arguments, null_mut()).result()?, // @null
            _ => rt::cudaLaunchKernel(f.cast(), one, one, arguments, 0, s.cast()).result()?, // @runtime
        }
        rt::cudaDeviceSynchronize();
    }
    Ok(())
}

#[test]
fn raw_launches_of_both_apis_are_blamed() {
    for way in ["driver", "extended", "null", "runtime"] {
        Isolated::default().env("WAY", way).run(|| {
            let way = std::env::var("WAY").unwrap();
            let error = bad_raw(&Gpu::open(), &way).unwrap_err();
            assert_blames(&error, &format!("{}:{}:", file!(), line_of(include_str!("blame.rs"), &way)));
            assert_has(error.to_string(), &["kernel `store`"]);
        });
    }
}

#[test]
fn a_fault_from_another_thread_is_blamed_after_hundreds_of_launches() {
    isolated(|| {
        let gpu = &Gpu::open();
        let launched = std::thread::scope(|scope| scope.spawn(|| bad(gpu, &gpu.stream)).join().unwrap());
        let error = launched
            .and_then(|()| (0..2000).try_for_each(|_| good(gpu, &gpu.stream)))
            .and_then(|()| wait(&gpu.stream))
            .unwrap_err();
        assert_blames(&error, &place!("blame.rs", "bad"));
    });
}

#[test]
fn a_graph_launch_is_blamed_and_not_the_launch_that_was_captured() {
    isolated(|| {
        let gpu = Gpu::open();
        gpu.stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        bad(&gpu, &gpu.stream).unwrap();
        let graph = crate::capture::end(&gpu.stream).0;
        let launched = gpu_check!(unsafe { sys::cuGraphLaunch(graph, gpu.stream.cu_stream()) }); // @graph
        assert_blames(&launched.and_then(|()| wait(&gpu.stream)).unwrap_err(), &place!("blame.rs", "graph"));
    });
}

#[test]
fn unchecked_work_is_called_unchecked() {
    isolated(|| {
        let gpu = Gpu::open();
        good(&gpu, &gpu.stream).and(wait(&gpu.stream)).unwrap();
        lose_context(&gpu);
        let error = good(&gpu, &gpu.stream).unwrap_err();
        assert_has(error.to_string(), &["only noticed here", "earlier, unchecked work"]);
        assert_eq!(
            error.to_string().contains(&format!("after the checked launch at {}", place!("blame.rs", "good"))),
            SYNC_CHECK
        );
    });
}

#[test]
fn the_first_cause_wins() {
    struct Buffer(u64);
    #[gpu_checked]
    impl Drop for Buffer {
        fn drop(&mut self) {
            unsafe { sys::cuMemFree_v2(self.0) };
        }
    }
    let stderr = isolated(|| {
        let gpu = Gpu::open();
        let buffers: Vec<_> = (0..200).map(|_| Buffer(mem::raw::malloc(64).unwrap())).collect();
        assert!(gpucheck::first_fault().is_none());
        let first = bad(&gpu, &gpu.stream).and_then(|()| wait(&gpu.stream)).unwrap_err();
        drop(buffers);
        let later = good(&gpu, &gpu.stream).unwrap_err();
        assert_has(
            whole(&later),
            &[&format!("follows from the fatal CUDA_ERROR_ILLEGAL_ADDRESS (700) first seen at {}", first.location())],
        );
        assert_eq!(whole(&std::thread::spawn(gpucheck::first_fault).join().unwrap().unwrap()), whole(&first));
    });
    assert_eq!(stderr.lines().count(), 4, "{stderr}");
}

#[gpu_checked(no_sync)]
fn unsynced(gpu: &Gpu, stream: CUstream, is_first: bool) {
    let nop = gpu.nop.cu_function();
    match is_first {
        true => unsafe { sys::cuLaunchKernel(nop, 1, 1, 1, 1, 1, 1, 0, stream, null_mut(), null_mut()) }, // @first
        false => unsafe { sys::cuLaunchKernel(nop, 1, 1, 1, 1, 1, 1, 0, stream, null_mut(), null_mut()) }, // @second
    };
}

/// Which of the two `unsynced` sites are suspects of a fault now.
#[cfg(not(feature = "breadcrumbs"))]
fn suspected(gpu: &Gpu) -> [bool; 2] {
    gpu.context.bind_to_thread().unwrap();
    lose_context(gpu);
    let report = whole(&wait(&gpu.stream).unwrap_err());
    [place!("blame.rs", "first"), place!("blame.rs", "second")].map(|place| report.contains(&format!("× {place}")))
}

#[cfg(not(feature = "breadcrumbs"))]
#[test]
fn a_sync_on_another_device_clears_nothing() {
    on_stand_in("", || {
        let (second, first) = (Gpu::at(1), Gpu::at(0));
        unsynced(&first, first.stream.cu_stream(), true);
        unsynced(&first, null_mut(), false);
        gpu_expect!(second.context.synchronize());
        gpu_expect!(second.context.default_stream().synchronize());
        gpu_expect!(unsafe { sys::cuCtxSynchronize() });
        assert_eq!(suspected(&first), [true, true]);
    });
}

#[test]
fn memory_stays_bounded_as_launches_and_streams_come_and_go() {
    on_stand_in("", || {
        let gpu = Gpu::open();
        let churn = || {
            for _ in 0..6000 {
                unsynced(&gpu, gpu.context.new_stream().unwrap().cu_stream(), true);
            }
            (0..4000).for_each(|_| unsynced(&gpu, gpu.stream.cu_stream(), false));
        };
        // The thread's table is full after these. To keep a slot for each later stream would take 30 MB.
        (0..6).for_each(|_| churn());
        let growth = allocations::growth(|| (0..12).for_each(|_| churn()));
        assert!(growth < 8 << 20, "{growth} bytes");
        let error = bad(&gpu, &gpu.stream).and_then(|()| wait(&gpu.stream)).unwrap_err();
        assert_has(whole(&error), &[&place!("blame.rs", "bad")]);
        assert_eq!(
            whole(&error).contains(&format!("108000 × {}", place!("blame.rs", "first"))),
            !BREADCRUMBS,
            "{error:?}"
        );
    });
}

#[cfg(not(feature = "breadcrumbs"))]
#[test]
fn counts_are_exact_however_launches_and_syncs_interleave() {
    on_stand_in("", || {
        let (gpu, mut random) = (Gpu::open(), fastrand::Rng::with_seed(3));
        // Some of them are busier than others.
        let streams: Vec<_> = (0..300).map(|_| gpu.context.new_stream().unwrap()).collect();
        let mut unsynced_launches = vec![[0; 2]; streams.len()];
        for _ in 0..20_000 {
            let (pool, site) = ([4, streams.len()][random.usize(..2)], random.usize(..2));
            let stream = random.usize(..pool);
            if random.u8(..200) == 0 {
                wait(&streams[stream]).unwrap();
                unsynced_launches[stream] = [0; 2];
            } else {
                unsynced(&gpu, streams[stream].cu_stream(), site == 0);
                unsynced_launches[stream][site] += 1;
            }
        }
        lose_context(&gpu);
        let [first, second] = [0, 1].map(|site| unsynced_launches.iter().map(|counts| counts[site]).sum::<u64>());
        let rows = [
            format!(" {first} × {}", place!("blame.rs", "first")),
            format!(" {second} × {}", place!("blame.rs", "second")),
        ];
        assert_has(whole(&wait(&gpu.stream).unwrap_err()), &[&rows[0], &rows[1]]);
    });
}

#[cfg(all(feature = "breadcrumbs", not(feature = "sync-check")))]
#[test]
fn breadcrumbs_name_a_candidate_for_each_busy_stream() {
    isolated(|| {
        let gpu = Gpu::open();
        let (busy, idle, flag) = (gpu.context.new_stream().unwrap(), gpu.context.new_stream().unwrap(), Flag::new());
        unsynced(&gpu, idle.cu_stream(), false);
        idle.synchronize().unwrap();
        let wait_for = gpu.kernel("wait_for");
        gpu_expect!(unsafe { busy.launch_builder(&wait_for).arg(&flag.0).launch(ONE_THREAD) }); // @busy
        let error = bad(&gpu, &gpu.stream).and_then(|()| wait(&gpu.stream)).unwrap_err();
        assert_has(
            error.to_string(),
            &["2 launches were in flight", &place!("blame.rs", "busy"), &place!("blame.rs", "bad")],
        );
        assert_has(whole(&error), &["each busy stream", "kernel `wait_for`", "unchecked work"]);
    });
}

#[test]
fn blame_survives_a_context_that_was_dropped_and_made_again() {
    isolated(|| {
        for _ in 0..2 {
            let gpu = Gpu::open();
            good(&gpu, &gpu.context.default_stream()).and(gpu_check!(gpu.context.synchronize())).unwrap();
        }
        let gpu = Gpu::open();
        let stream = gpu.context.default_stream();
        assert_blames(&bad(&gpu, &stream).and_then(|()| wait(&stream)).unwrap_err(), &place!("blame.rs", "bad"));
    });
}

#[test]
fn a_fault_on_a_device_that_is_not_current_is_found_there() {
    on_stand_in("faults-per-device", || {
        let second = Gpu::at(1);
        let launched = bad(&second, &second.stream);
        let first = Gpu::at(0);
        let synced = gpu_check!(unsafe { sys::cuStreamSynchronize(second.stream.cu_stream()) });
        assert_eq!(synced.clone().unwrap_err().device(), Some(1));
        assert_blames(&launched.and(synced).unwrap_err(), &place!("blame.rs", "bad"));
        // Another device's fault is a new one.
        assert_blames(
            &bad(&first, &first.stream).and_then(|()| wait(&first.stream)).unwrap_err(),
            &place!("blame.rs", "bad"),
        );
    });
}

#[test]
fn with_other_threads_launching_the_culprit_is_never_left_out() {
    for _ in 0..3 {
        isolated(|| {
            let gpu = &Gpu::open();
            let streams: Vec<_> = (0..3).map(|_| gpu.context.new_stream().unwrap()).collect();
            // Work that runs for a while and then faults, so that any thread may be the first to hear.
            let (flag, wait_for) = (Flag::new(), gpu.kernel("wait_for"));
            gpu.stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
            unsafe { gpu.stream.launch_builder(&wait_for).arg(&flag.0).launch(ONE_THREAD) }.unwrap();
            gpu.store_unchecked(1, BAD_ADDRESS, gpu.stream.cu_stream());
            let (graph, stream) = (crate::capture::end(&gpu.stream).0, gpu.stream.cu_stream());
            std::thread::scope(|scope| {
                for stream in &streams {
                    scope.spawn(move || while good(gpu, stream).and_then(|()| wait(stream)).is_ok() {});
                }
                scope.spawn(|| {
                    std::thread::sleep(std::time::Duration::from_millis(700));
                    flag.raise();
                });
                let launched = gpu_check!(unsafe { sys::cuGraphLaunch(graph, stream) }); // @slow
                launched.and_then(|()| wait(&gpu.stream)).unwrap_err();
            });
            assert_has(whole(&gpucheck::first_fault().unwrap()), &[&place!("blame.rs", "slow")]);
        });
    }
}

#[test]
fn the_culprit_is_listed_where_its_contexts_handle_was_another_devices() {
    #[gpu_checked]
    unsafe fn test_card(device: i32, kernel: &std::ffi::CStr) -> Result<()> {
        let (mut context, mut module, mut function) = (null_mut(), null_mut(), null_mut());
        let ptx = std::ffi::CString::new(support::PTX).unwrap();
        unsafe {
            sys::cuInit(0);
            sys::cuCtxCreate_v4(&mut context, null_mut(), 0, device);
            sys::cuModuleLoadData(&mut module, ptx.as_ptr().cast());
            sys::cuModuleGetFunction(&mut function, module, kernel.as_ptr());
            sys::cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, null_mut(), null_mut(), null_mut());
            sys::cuCtxSynchronize();
            sys::cuCtxDestroy_v2(context);
        }
        Ok(())
    }
    on_stand_in("", || {
        unsafe { test_card(0, c"nop") }.unwrap();
        let error = unsafe { test_card(1, c"trap") }.unwrap_err();
        assert_eq!(error.suspects().iter().map(|suspect| suspect.kernel()).collect::<Vec<_>>(), [Some("trap")]);
    });
}
