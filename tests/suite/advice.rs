//! Advice from this kernel, this module and this process. Each has a control that must not get it.

use crate::common::*;
use gpucheck::cudarc::driver::{CudaModule, LaunchConfig};
use gpucheck::cudarc::nvrtc::Ptx;
use std::ffi::CString;
use support::driver::is_stand_in;

fn demanding(gpu: &Gpu) -> Arc<CudaModule> {
    gpu.context.load_module(Ptx::from_src(include_str!("../support/demanding.ptx"))).unwrap()
}

#[test]
fn a_missing_kernel_gets_the_nearest_names_and_only_a_mangled_one_talk_of_mangling() {
    #[gpu_checked]
    fn find(module: &Arc<CudaModule>, start: &str, end: &str) -> Result<()> {
        module.load_function(&format!("{start}{end}"))?;
        Ok(())
    }
    isolated(|| {
        let module = demanding(&Gpu::open());
        let missing = find(&module, "tile", "s").unwrap_err();
        assert_has(missing.to_string(), &["`tiles` is not among the module's 5 kernels; the nearest: `tile`, "]);
        assert_lacks(whole(&missing), &["mangled name", "mangles", "extern"]);
        assert_has(
            whole(&find(&module, "in", "_cpp").unwrap_err()),
            &["only under a mangled name: `_Z6in_cppPf`", "extern \"C\""],
        );
    });
}

#[test]
fn a_raw_look_up_gets_the_names_too_and_so_does_a_module_that_is_about_to_be_dropped() {
    isolated(|| {
        let (gpu, mut module, ptx) = (Gpu::open(), null_mut(), CString::new(support::PTX).unwrap());
        gpu_expect!(unsafe { sys::cuModuleLoadData(&mut module, ptx.as_ptr().cast()) });
        let raw = gpu_check!(unsafe { sys::cuModuleGetFunction(&mut null_mut(), module, c"daxpy".as_ptr()) });
        assert_has(raw.unwrap_err().to_string(), &["`daxpy` is not among", "nearest: `saxpy`"]);
        let dropped = gpu_check!({
            let module = demanding(&gpu);
            module.load_function("tiles")
        });
        assert_has(dropped.unwrap_err().to_string(), &["`tiles` is not among", "nearest: `tile`"]);
    });
}

#[test]
fn ptx_that_does_not_compile_gets_the_compilers_log() {
    const BAD: &str =
        ".version 6.3\n.target sm_75\n.address_size 64\n.entry idle() {\nadd.u32 nowhere, 1, 2;\nret;\n}\n";
    isolated(|| {
        let (gpu, text) = (Gpu::open(), CString::new(BAD).unwrap());
        let path = std::env::temp_dir().join(format!("gpucheck-{}.ptx", std::process::id()));
        std::fs::write(&path, BAD).unwrap();
        let loads = [
            gpu_check!(gpu.context.load_module(Ptx::from_src(BAD))).map(drop),
            gpu_check!(gpu.context.load_module(Ptx::from_file(&path))).map(drop),
            gpu_check!(unsafe { sys::cuModuleLoadData(&mut null_mut(), text.as_ptr().cast()) }),
        ];
        std::fs::remove_file(path).unwrap();
        for error in loads.map(Result::unwrap_err) {
            assert_has(error.to_string(), &["line 5; error"]);
            assert_has(whole(&error), &["Unknown symbol 'nowhere'"]);
            assert_lacks(whole(&error), &["`ptxas -arch", "cuModuleLoadDataEx"]);
        }
        assert_lacks(whole(&gpu_check!(gpu.context.load_module(Ptx::from_src("text"))).unwrap_err()), &["ptxas"]);
    });
}

#[test]
fn a_refused_binary_image_is_not_loaded_again() {
    #[allow(non_snake_case)]
    unsafe fn cuModuleLoadData(_: *mut sys::CUmodule, _: *const std::ffi::c_void) -> CUresult {
        CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION
    }
    on_stand_in("", || {
        let _gpu = Gpu::open();
        let is_loaded_again = |image: &[u8]| {
            let load = || drop(gpu_check!(unsafe { cuModuleLoadData(null_mut(), image.as_ptr().cast()) }));
            support::driver::calls(load).contains(&"cuModuleLoadDataEx".into())
        };
        assert!(!is_loaded_again(b"\x50\xed\x55\xba\x01\0\x10\0.version 99.0\0"));
        assert!(is_loaded_again(b".version 99.0\0"));
    });
}

#[test]
fn a_missing_file_is_named_with_its_whole_path() {
    isolated(|| {
        let error = gpu_check!(Gpu::open().context.load_module(Ptx::from_file("absent.ptx"))).unwrap_err();
        let path = std::env::current_dir().unwrap().join("absent.ptx");
        assert_has(error.to_string(), &[&format!("cannot open {}", path.display())]);
    });
}

fn refusal(gpu: &Gpu, name: &str, config: LaunchConfig) -> String {
    let (kernel, null) = (demanding(gpu).load_function(name).unwrap(), 0u64);
    let mut builder = gpu.stream.launch_builder(&kernel);
    if name != "bounded" {
        builder.arg(&null);
    }
    whole(&gpu_check!(unsafe { builder.launch(config) }).unwrap_err())
}

#[test]
fn a_refused_launch_shows_its_shape_and_the_one_limit_that_it_ran_into() {
    isolated(|| {
        let gpu = Gpu::open();
        let shared = |shared_mem_bytes: u32| LaunchConfig { shared_mem_bytes, ..threads(32) };
        let advice =
            ["__launch_bounds__", "shared memory beside", "is 65536 long in y", "is 128 long in z", "registers"];
        let cases = [
            (
                0,
                refusal(&gpu, "bounded", threads(512)),
                "block (512, 1, 1)",
                "at most 256 threads in a block, and not 512",
            ),
            (
                0,
                refusal(&gpu, "bounded", threads(2048)),
                "block (2048, 1, 1)",
                "at most 256 threads in a block, and not 2048",
            ),
            (
                1,
                refusal(&gpu, "tile", shared(48 << 10)),
                "49152 bytes of dynamic",
                "49024 bytes of dynamic shared memory beside its 128 bytes of static, and not 49152: raise",
            ),
            (1, refusal(&gpu, "tile", shared(1 << 20)), "1048576 bytes of dynamic", "this card allows only"),
            (
                2,
                refusal(&gpu, "tile", LaunchConfig { grid_dim: (1, 65536, 1), ..threads(32) }),
                "grid (1, 65536, 1)",
                "at most 65535",
            ),
            (
                3,
                refusal(&gpu, "tile", LaunchConfig { block_dim: (1, 1, 128), ..threads(1) }),
                "block (1, 1, 128)",
                "at most 64",
            ),
        ];
        for (own, report, shape, limit) in cases {
            assert_has(&report, &[shape, limit]);
            let help = report.split("\n  help ").nth(1).unwrap();
            assert_eq!(advice.map(|words| help.contains(words)), std::array::from_fn(|index| index == own), "{report}");
            assert_lacks(help, &["1024"]);
        }
        // The stand-in has no compiler to count registers. A unit test of the report covers its words.
        if !is_stand_in() {
            assert_has(
                refusal(&gpu, "wide", threads(1024)),
                &["and not 1024: each takes", "registers of the block's 65536"],
            );
        }
    });
}

#[test]
fn each_raw_launch_shows_its_shape() {
    isolated(|| {
        let gpu = Gpu::open();
        let (nop, dim3) = (gpu.nop.cu_function(), |x: u32, y: u32, z: u32| rt::dim3 { x, y, z });
        let mut config: sys::CUlaunchConfig = unsafe { std::mem::zeroed() };
        (config.gridDimX, config.gridDimY, config.gridDimZ) = (1, 2, 3);
        (config.blockDimX, config.blockDimY, config.blockDimZ, config.sharedMemBytes) = (40, 50, 6, 7);
        let launches = [
            gpu_check!(unsafe { sys::cuLaunchKernel(nop, 1, 2, 3, 40, 50, 6, 7, null_mut(), null_mut(), null_mut()) }),
            gpu_check!(unsafe { sys::cuLaunchKernelEx(&config, nop, null_mut(), null_mut()) }),
            gpu_check!(unsafe {
                rt::cudaLaunchKernel(nop.cast(), dim3(1, 2, 3), dim3(40, 50, 6), null_mut(), 7, null_mut())
            }),
            gpu_check!(unsafe {
                gpucheck::cudarc::driver::result::launch_kernel(nop, (1, 2, 3), (40, 50, 6), 7, null_mut(), &mut [])
            }),
        ];
        for error in launches.map(Result::unwrap_err) {
            assert_has(whole(&error), &["grid (1, 2, 3), block (40, 50, 6), 7 bytes of dynamic", "and not 12000"]);
        }
    });
}

#[test]
fn an_error_left_in_the_runtimes_slot_names_the_checked_call_that_left_it() {
    #[gpu_checked]
    fn handle_and_leave() {
        assert!(unsafe { rt::cudaMalloc(&mut null_mut(), TOO_MUCH) } != rt::cudaError::cudaSuccess); // @left
    }
    let read = || gpu_check!(unsafe { rt::cudaGetLastError() }).unwrap_err().to_string();
    let fail_unchecked = || assert_eq!(unsafe { rt::cudaMalloc(&mut null_mut(), TOO_MUCH) } as i32, 2);
    isolated(|| {
        handle_and_leave();
        assert_has(read(), &["left in the runtime's slot by `rt::cudaMalloc(", &place!("advice.rs", "left")]);
        fail_unchecked();
        assert_lacks(read(), &["left in"]);
        handle_and_leave();
        fail_unchecked();
        assert_lacks(read(), &["left in"]);
    });
}

#[test]
fn a_replay_that_faults_lists_its_own_graphs_kernels_and_sites() {
    #[gpu_checked]
    fn decode(gpu: &Gpu, is_raw: bool) -> Result<()> {
        const GLOBAL: sys::CUstreamCaptureMode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
        const FLAGS: sys::CUgraphInstantiate_flags =
            sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        let (stream, raw, trap) = (&gpu.stream, gpu.stream.cu_stream(), gpu.kernel("trap"));
        stream.begin_capture(GLOBAL)?;
        unsafe { stream.launch_builder(&trap).launch(ONE_THREAD) }?;
        let _never_replayed = stream.end_capture(FLAGS)?;
        stream.begin_capture(GLOBAL)?;
        for _ in 0..2 {
            unsafe { stream.launch_builder(&gpu.nop).launch(ONE_THREAD) }?; // @embed
        }
        unsafe { gpu_kernel!(gpu.store<<<1, 1, 0, stream>>>(BAD_ADDRESS, 1)) }?; // @attend
        if is_raw {
            let (mut graph, mut executable) = (null_mut(), null_mut());
            unsafe { sys::cuStreamEndCapture(raw, &mut graph) };
            unsafe { sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0) };
            unsafe { sys::cuGraphLaunch(executable, raw) };
        } else {
            stream.end_capture(FLAGS)?.unwrap().launch()?;
        }
        Ok(stream.synchronize()?)
    }
    for is_raw in ["0", "1"] {
        Isolated::default().env("RAW", is_raw).run(|| {
            let error = decode(&Gpu::open(), std::env::var("RAW").unwrap() == "1").unwrap_err();
            let sites =
                [format!("2 × {}", place!("advice.rs", "embed")), format!("1 × {}", place!("advice.rs", "attend"))];
            assert_has(
                whole(&error),
                &["the graph that is replayed at", &sites[0], "kernel `nop`", &sites[1], "kernel `store`"],
            );
            assert_lacks(whole(&error), &["trap`"]);
            assert!(SYNC_CHECK || error.to_string().contains("a graph with `nop`, `store`"), "{error}");
        });
    }
}

#[test]
fn an_asserts_suspects_are_kernels_and_another_faults_are_copies_too() {
    #[gpu_checked(no_sync)]
    fn run(gpu: &Gpu, name: &str) -> Result<()> {
        let kernel = if name == "asserts" { demanding(gpu).load_function(name)? } else { gpu.kernel(name) };
        let (other, flag) = (gpu.context.new_stream()?, Flag::new());
        // So that the fill's mark is missing too. A real card may need all streams idle for a first assert.
        if is_stand_in() {
            flag.hold(&other);
        }
        unsafe { sys::cuMemsetD8Async(gpu.good_address, 0, 4, other.cu_stream()) };
        unsafe { gpu.stream.launch_builder(&kernel).launch(ONE_THREAD) }?;
        Ok(gpu.stream.synchronize()?)
    }
    for name in ["asserts", "trap"] {
        Isolated::default().env("KERNEL", name).run(|| {
            let name = std::env::var("KERNEL").unwrap();
            let error = run(&Gpu::open(), &name).unwrap_err();
            let kernels: Vec<_> = error.suspects().iter().map(gpucheck::Suspect::kernel).collect();
            if name == "asserts" {
                assert_eq!((error.code(), kernels), (Some(710), vec![Some("asserts")]));
            } else {
                assert!(kernels == [None, Some("trap")] || (BREADCRUMBS && !is_stand_in()), "{error:?}");
                assert_has(whole(&error), &["trapped", "a bad pointer"]);
            }
        });
    }
}

#[test]
fn a_fork_is_stated_as_a_fact_and_only_in_a_fork() {
    unsafe extern "C" {
        fn fork() -> i32;
        fn waitpid(process: i32, status: &mut i32, options: i32) -> i32;
        fn _exit(status: i32) -> !;
    }
    isolated(|| {
        CudaContext::device_count().unwrap();
        let (expected, mut status) = (format!("this process is a fork of process {}", std::process::id()), -1);
        match unsafe { fork() } {
            0 => {
                let line = gpu_check!(CudaContext::new(0)).err().map(|error| error.to_string()).unwrap_or_default();
                unsafe { _exit(i32::from(!line.contains(&expected))) }
            }
            child => assert_eq!((unsafe { waitpid(child, &mut status, 0) }, status), (child, 0)),
        }
        assert_lacks(whole(&gpu_check!(CUresult::CUDA_ERROR_NOT_INITIALIZED).unwrap_err()), &["is a fork"]);
    });
}

#[test]
#[cfg(feature = "libraries")]
fn a_refused_gemm_shows_its_dimensions_and_the_one_that_is_wrong() {
    use gpucheck::cudarc::cublas::result::CublasError;
    use gpucheck::cudarc::cublas::sys::{cublasOperation_t::*, cublasStatus_t};
    use gpucheck::cudarc::cublas::{CudaBlas, Gemm, GemmConfig};

    /// The stand-in has no cuBLAS.
    struct Refusing;
    impl Refusing {
        fn gemm<T>(&self, _: GemmConfig<T>, _: (), _: (), _: ()) -> Result<(), CublasError> {
            Err(CublasError(cublasStatus_t::CUBLAS_STATUS_INVALID_VALUE))
        }
    }
    isolated(|| {
        let (gpu, (m, n, k)) = (Gpu::open(), (96, 48, 32));
        let wrong = GemmConfig {
            transa: CUBLAS_OP_T,
            transb: CUBLAS_OP_N,
            m,
            n,
            k,
            alpha: 1f32,
            lda: k,
            ldb: k,
            beta: 0.0,
            ldc: n,
        };
        let outcome = if is_stand_in() {
            gpu_check!(Refusing.gemm(wrong, (), (), ()))
        } else {
            let (blas, [a, mut c]) = (
                CudaBlas::new(gpu.stream.clone()).unwrap(),
                [(); 2].map(|()| gpu.stream.alloc_zeros(96 * 96).unwrap()),
            );
            gpu_check!(unsafe { blas.gemm(wrong, &a, &a, &mut c) })
        };
        let line = outcome.unwrap_err().to_string();
        assert_has(&line, &["m = 96, n = 48, k = 32; A transposed, lda = 32", "ldc is 48 and must be at least m = 96"]);
        assert_lacks(&line, &["lda is", "ldb is"]);
        let right = GemmConfig { ldc: m, ..wrong };
        assert_lacks(whole(&gpu_check!(Refusing.gemm(right, (), (), ())).unwrap_err()), &["must be"]);
    });
}
