//! Unchecked calls whose answers were measured. Run on both drivers, this keeps the stand-in honest.

use crate::common::*;
use sys::*;

#[test]
fn zero_sizes_and_misuse() {
    isolated(|| unsafe {
        let gpu = Gpu::open();
        let (stream, mut p, mut host) = (gpu.stream.cu_stream(), 1, std::ptr::dangling_mut());
        assert_eq!([cuMemAlloc_v2(&mut p, 0), cuMemAllocManaged(&mut p, 0, 1), cuMemFree_v2(64)], [INVALID; 3]);
        assert_eq!([cuMemAllocAsync(&mut p, 0, stream), cuMemHostAlloc(&mut host, 0, 0)], [OK; 2]);
        assert_eq!((p, host), (0, null_mut()));
        assert_eq!(
            [cuMemFree_v2(0), cuMemFreeAsync(0, stream), cuMemFreeHost(host), cuMemsetD8Async(0, 0, 0, stream)],
            [OK; 4]
        );
    });
}

#[test]
fn the_runtime_keeps_its_last_error_until_it_is_read() {
    isolated(|| unsafe {
        let (gpu, mut p) = (Gpu::open(), null_mut());
        let answers = [
            rt::cudaMalloc(&mut p, TOO_MUCH),
            rt::cudaMalloc(&mut p, 8),
            rt::cudaPeekAtLastError(),
            rt::cudaGetLastError(),
            rt::cudaGetLastError(),
        ];
        assert_eq!(answers.map(|status| status as u32), [2, 0, 2, 2, 0]);
        assert_eq!(rt::cudaGetFuncBySymbol(&mut null_mut(), gpu.nop.cu_function().cast()) as u32, 98);
    });
}

#[test]
fn what_answers_after_a_fault() {
    isolated(|| unsafe {
        let gpu = Gpu::open();
        let (stream, p, mut status) = (gpu.stream.cu_stream(), mem::raw::malloc(8).unwrap(), std::mem::zeroed());
        lose_context(&gpu);
        assert_eq!(
            [cuCtxGetCurrent(&mut null_mut()), cuCtxGetDevice(&mut 0), cuDeviceGetName([0; 64].as_mut_ptr(), 64, 0)],
            [OK; 3]
        );
        let name = cuFuncGetName(&mut std::ptr::null(), gpu.nop.cu_function());
        let refused = [
            name,
            cuMemGetInfo_v2(&mut 0, &mut 0),
            cuStreamGetCtx(stream, &mut null_mut()),
            cuStreamIsCapturing(stream, &mut status),
            cuMemFree_v2(p),
        ];
        assert_eq!(refused, [FAULT; 5]);
    });
}

#[test]
fn what_breaks_a_global_capture() {
    isolated(|| unsafe {
        let gpu = Gpu::open();
        let (stream, other) = (gpu.stream.cu_stream(), gpu.context.new_stream().unwrap());
        let survives = |call: &dyn Fn() -> CUresult| {
            assert_eq!(cuStreamBeginCapture_v2(stream, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL), OK);
            [call(), cuStreamEndCapture(stream, &mut null_mut())] == [OK; 2]
        };
        let breakers: [&dyn Fn() -> CUresult; 4] =
            [&|| cuCtxSynchronize(), &|| cuStreamQuery(other.cu_stream()), &|| cuMemAlloc_v2(&mut 0, 8), &|| {
                cuStreamGetId(stream, &mut 0)
            }];
        assert_eq!(breakers.map(survives), [false; 4]);
        assert!(survives(&|| cuMemGetInfo_v2(&mut 0, &mut 0)));
        cuThreadExchangeStreamCaptureMode(&mut CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED);
        assert_eq!(breakers.map(survives), [false, true, true, false]);
    });
}
