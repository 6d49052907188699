//! `gpu_kernel!`

use crate::common::*;
use gpucheck::cudarc::driver::DeviceRepr;
use std::ffi::c_void;

fn word(gpu: &Gpu) -> u32 {
    let mut word = 0u32;
    gpu.context.synchronize().unwrap();
    assert_eq!(unsafe { sys::cuMemcpyDtoH_v2((&raw mut word).cast(), gpu.good_address, 4) }, OK);
    word
}

fn runtimes_store() -> rt::cudaKernel_t {
    let (ptx, mut library, mut kernel) = (format!("{}\0", support::PTX), null_mut(), null_mut());
    let image = ptx.leak().as_ptr().cast();
    gpu_expect!(unsafe {
        rt::cudaLibraryLoadData(&mut library, image, null_mut(), null_mut(), 0, null_mut(), null_mut(), 0)
    });
    gpu_expect!(unsafe { rt::cudaLibraryGetKernel(&mut kernel, library, c"store".as_ptr()) });
    kernel
}

#[test]
fn it_takes_each_kind_of_kernel_size_stream_and_argument() {
    #[derive(Clone, Copy)]
    #[repr(C, packed)]
    struct Packed(u8, u32);
    #[repr(C)]
    struct Value(u32);
    unsafe impl DeviceRepr for Value {}
    static mut VALUE: u32 = 9;

    isolated(|| {
        let (gpu, kernel, packed) = (Gpu::open(), runtimes_store(), Packed(0, 8));
        let (target, raw, shared) = (gpu.good_address, gpu.stream.cu_stream(), Arc::new(gpu.store.clone()));
        let (one, pointer) = (rt::dim3 { x: 1, y: 1, z: 1 }, target as *mut u32);
        let launches: [&dyn Fn() -> Result<()>; 10] = unsafe {
            [
                &|| gpu_kernel!(gpu.store<<<1, 1>>>(target, 1)),
                &|| gpu_kernel!(&gpu.store<<<1usize, 4u8 >> 2, 16>>>(pointer, 2u32,)),
                &|| gpu_kernel!(shared<<<(1, 2), (2i64, 1u16, 2usize), 0, gpu.stream>>>(pointer.cast_const(), 3usize)),
                &|| gpu_kernel!(gpu.store.cu_function()<<<one, one, 0u64, raw>>>(target, 4)),
                &|| gpu_kernel!(kernel<<<1, 1, 0, 0>>>(target, 5)),
                &|| gpu_kernel!(kernel as sys::CUkernel<<<1, 1, 0, null_mut()>>>(target, 6)),
                &|| gpu_kernel!(kernel.cast_const().cast::<c_void>()<<<1, 1, 0, raw as rt::cudaStream_t>>>(target, 7)),
                &|| gpu_kernel!(gpu.store.clone()<<<1, size_of::<u8>()>>>(target, packed.1)),
                &|| gpu_kernel!(gpu.store<<<1, 1>>>(target, VALUE)),
                &|| gpu_kernel!(gpu.store<<<1, 1>>>(target, Value(10))),
            ]
        };
        for (expected, launch) in (1..).zip(launches) {
            launch().unwrap();
            assert_eq!(word(&gpu), expected);
        }
    });
}

#[test]
fn it_works_on_a_thread_that_has_no_context() {
    isolated(|| {
        let gpu = Gpu::open();
        let launches: [&(dyn Fn() -> Result<()> + Sync); 3] = unsafe {
            [
                &|| gpu_kernel!(gpu.store<<<1, 1>>>(gpu.good_address, 1)),
                &|| gpu_kernel!(gpu.store<<<1, 1, 0, gpu.stream>>>(gpu.good_address, 2)),
                &|| gpu_kernel!(gpu.store<<<1, 1, 0, gpu.stream.cu_stream()>>>(gpu.good_address, 3)),
            ]
        };
        for (expected, launch) in (1..).zip(launches) {
            std::thread::scope(|scope| scope.spawn(launch).join().unwrap()).unwrap();
            assert_eq!(word(&gpu), expected);
        }
    });
}

#[test]
fn it_refuses_every_misfit_and_every_size_that_would_wrap() {
    isolated(|| {
        let (gpu, host_symbol) = (Gpu::open(), runtimes_store().cast::<c_void>());
        let (store, target) = (&gpu.store, gpu.good_address);
        let (arguments, overflow) = (ErrorKind::KernelArguments, ErrorKind::SizeOverflow);
        let cases = unsafe {
            [
                (gpu_kernel!(store<<<1, 1>>>(target)), arguments, "takes 2 arguments, and the launch gives 1"),
                (gpu_kernel!(host_symbol<<<1, 1>>>()), arguments, "takes 2 arguments, and the launch gives 0"),
                (gpu_kernel!(store<<<1, 1>>>(target, 1, 2)), arguments, "takes 2 arguments, and the launch gives 3"),
                (gpu_kernel!(store<<<1, 1>>>(target, 1.0)), arguments, "argument 2, `1.0`, is a float of 8 bytes"),
                (gpu_kernel!(store<<<1, 1>>>(target, 1u8)), arguments, "argument 2, `1u8`, is an integer of 1 byte"),
                (gpu_kernel!(store<<<1, 1>>>(target, u64::MAX)), arguments, "with the value 18446744073709551615"),
                (
                    gpu_kernel!(store<<<1, 1>>>(target, [1u32; 3])),
                    arguments,
                    "is a value of 12 bytes, and the kernel has 4",
                ),
                (gpu_kernel!(store<<<(1usize << 32) + 1, 1>>>(target, 1)), overflow, "the grid is 4294967297"),
                (gpu_kernel!(store<<<1, (1, -1)>>>(target, 1)), overflow, "the block is -1"),
                (gpu_kernel!(store<<<1, 1, 1u64 << 32>>>(target, 1)), overflow, "shared memory's size is 4294967296"),
            ]
        };
        for (outcome, kind, cause) in cases {
            let error = outcome.unwrap_err();
            assert_eq!((error.kind(), error.location().file()), (kind, file!()), "{error:?}");
            assert_has(error.to_string(), &[cause]);
        }
        assert_eq!(word(&gpu), 0);
    });
}

#[test]
fn a_refused_launch_has_its_line_kernel_and_shape_and_leaves_no_last_error() {
    isolated(|| {
        let (gpu, store) = (Gpu::open(), runtimes_store().cast::<c_void>());
        let error = unsafe { gpu_kernel!(store<<<3, 2048>>>(gpu.good_address, 1)) }.unwrap_err(); // @refused
        assert_eq!(error.call(), "store<<<3, 2048>>>(gpu.good_address, 1)");
        assert_has(
            whole(&error),
            &[&place!("gpu_kernel.rs", "refused"), "kernel  store", "grid (3, 1, 1), block (2048, 1, 1)"],
        );
        assert_eq!(unsafe { rt::cudaPeekAtLastError() } as i32, 0);
        assert_has(whole(&unsafe { gpu_kernel!(gpu.nop<<<0, 1>>>()) }.unwrap_err()), &["a grid or block of 0"]);
    });
}

#[test]
fn its_fault_is_blamed_on_it_and_on_its_caller() {
    #[track_caller]
    fn store(gpu: &Gpu) -> Result<()> {
        unsafe { gpu_kernel!(gpu.store<<<1, 1, 0, gpu.stream>>>(BAD_ADDRESS, 1)) } // @faults
    }
    isolated(|| {
        let gpu = Gpu::open();
        let error = store(&gpu).and_then(|()| gpu_check!(gpu.stream.synchronize())).unwrap_err();
        let [suspect] = error.suspects() else { panic!("{error:?}") };
        assert_eq!((suspect.kernel(), suspect.caller().unwrap().line()), (Some("store"), line!() - 2));
        assert_has(suspect.location().to_string(), &[&place!("gpu_kernel.rs", "faults")]);
        assert_eq!(error.culprit().is_some(), SYNC_CHECK || BREADCRUMBS);
    });
}

#[test]
fn the_attribute_reports_its_discarded_error_and_no_sync_covers_it() {
    #[gpu_checked(no_sync)]
    fn launch(gpu: &Gpu, block: u32) {
        let _ = unsafe { gpu_kernel!(gpu.nop<<<1, block, 0, gpu.stream>>>()) };
    }
    on_stand_in("", || {
        let (gpu, reports) = (Gpu::open(), Reports::collect());
        assert_lacks(support::driver::calls(|| launch(&gpu, 1)).join(" "), &["Query", "Synchronize"]);
        launch(&gpu, 2048);
        assert_eq!(reports.take_one().code(), Some(1));
    });
}
