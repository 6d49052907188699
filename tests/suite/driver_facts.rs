//! Unchecked calls whose answers were measured. Run on both drivers, this keeps the stand-in honest.

use crate::common::*;
use gpucheck::cudarc::driver::CudaFunction;
use std::collections::{HashMap, HashSet};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;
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

const NULL: CUstream = null_mut();
const PER_THREAD: CUstream = 2 as CUstream;
const BLOCKING: u32 = 0;
const NON_BLOCKING: u32 = 1;

/// What a call gives through its pointer.
#[track_caller]
fn output<T>(call: impl FnOnce(*mut T) -> CUresult) -> T {
    let mut value = MaybeUninit::zeroed();
    assert_eq!(call(value.as_mut_ptr()), OK);
    unsafe { value.assume_init() }
}

fn new_stream(flags: u32) -> CUstream {
    output(|stream| unsafe { cuStreamCreate(stream, flags) })
}

fn new_event() -> CUevent {
    output(|event| unsafe { cuEventCreate(event, 0) })
}

fn id_of(stream: CUstream) -> u64 {
    output(|id| unsafe { cuStreamGetId(stream, id) })
}

fn current_context() -> CUcontext {
    output(|context| unsafe { cuCtxGetCurrent(context) })
}

/// On a new thread, with this context current or none.
fn elsewhere<T: Send>(context: Option<&CudaContext>, work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = scope.spawn(|| {
            context.inspect(|context| context.bind_to_thread().unwrap());
            work()
        });
        thread.join().unwrap()
    })
}

/// Keeps a stream busy with the `wait_for` kernel.
struct Holder {
    kernel: CudaFunction,
    flag: Flag,
}

impl Holder {
    fn new(gpu: &Gpu) -> Self {
        Self { kernel: gpu.kernel("wait_for"), flag: Flag::new() }
    }

    fn word(&self) -> &AtomicU32 {
        unsafe { AtomicU32::from_ptr(self.flag.0 as *mut u32) }
    }

    fn hold(&self, stream: CUstream) {
        self.word().store(0, SeqCst);
        self.launch(stream);
    }

    fn launch(&self, stream: CUstream) {
        let (kernel, mut arguments) = (self.kernel.cu_function(), [(&raw const self.flag.0).cast_mut().cast()]);
        let status = unsafe { cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments.as_mut_ptr(), null_mut()) };
        assert_eq!(status, OK);
    }

    /// Whether the flag was up when `call` returned. It goes up after `patience`.
    fn is_raised_after(&self, patience: Duration, call: impl FnOnce()) -> bool {
        let (word, (returned, has_returned)) = (self.word(), std::sync::mpsc::channel::<()>());
        std::thread::scope(|scope| {
            scope.spawn(move || {
                _ = has_returned.recv_timeout(patience);
                word.store(1, SeqCst);
            });
            call();
            let is_raised = word.load(SeqCst) == 1;
            drop(returned);
            is_raised
        })
    }

    /// However slow the machine, a call that does as expected passes.
    #[track_caller]
    fn assert_waits(&self, expected: bool, busy: CUstream, call: impl Fn() -> u32) {
        // The first call of a kind may load code, which waits.
        assert_eq!((call(), unsafe { cuCtxSynchronize() }), (0, OK));
        self.hold(busy);
        let (patience, mut status) = (Duration::from_millis(if expected { 30 } else { 20_000 }), 0);
        assert_eq!(self.is_raised_after(patience, || status = call()), expected, "whether it waited");
        assert_eq!((status, unsafe { cuCtxSynchronize() }), (0, OK));
    }
}

/// An address of each kind: pageable, pinned, device and managed.
fn memory_of_each_kind() -> [u64; 4] {
    unsafe {
        [
            Box::leak(Box::new([0u8; 128])).as_mut_ptr() as u64,
            output(|pinned| cuMemHostAlloc(pinned, 128, 0)) as u64,
            output(|device| cuMemAlloc_v2(device, 128)),
            output(|managed| cuMemAllocManaged(managed, 128, 1)),
        ]
    }
}

#[test]
fn a_streams_handle_comes_back_with_a_new_id_even_while_its_kernel_runs() {
    isolated(|| unsafe {
        let gpu = Gpu::open();
        let holder = Holder::new(&gpu);
        // The handle is a heap address, so any one round may get another.
        let mut ids_of_handles = HashMap::<_, Vec<_>>::new();
        for _ in 0..20 {
            let stream = new_stream(BLOCKING);
            ids_of_handles.entry(stream).or_default().push(id_of(stream));
            holder.hold(stream);
            assert_eq!([cuStreamDestroy_v2(stream), cuStreamQuery(NULL)], [OK, NOT_READY]);
        }
        assert!(ids_of_handles.len() < 20);
        assert_eq!(ids_of_handles.values().flatten().collect::<HashSet<_>>().len(), 20);
        assert!(holder.is_raised_after(Duration::from_millis(30), || assert_eq!(cuStreamSynchronize(NULL), OK)));
    });
}

#[test]
fn an_events_handle_comes_back() {
    isolated(|| unsafe {
        let _gpu = Gpu::open();
        let events = (0..1000).map(|_| new_event()).inspect(|&event| assert_eq!(cuEventDestroy_v2(event), OK));
        assert!(events.collect::<HashSet<_>>().len() < 1000);
    });
}

#[test]
fn a_contexts_handle_comes_back_with_a_new_null_stream() {
    isolated(|| {
        let describe = |context: Arc<CudaContext>| (context.cu_ctx(), id_of(NULL));
        let (handles, ids): (HashSet<_>, HashSet<_>) =
            (0..20).map(|_| describe(CudaContext::new_non_primary(0, 0).unwrap())).unzip();
        assert!(handles.len() < 20);
        assert_eq!(ids.len(), 20);
    });
}

#[test]
fn the_null_stream_is_the_contexts_and_the_per_thread_stream_is_the_threads_in_it() {
    isolated(|| {
        let gpu = Gpu::open();
        let ids = || [id_of(NULL), id_of(PER_THREAD)];
        let (here, there) = (ids(), elsewhere(Some(&gpu.context), ids));
        assert_eq!([id_of(1 as CUstream), there[0]], [here[0]; 2]);
        let second = CudaContext::new_non_primary(0, 0).unwrap();
        assert_eq!(HashSet::<u64>::from_iter([here, there, ids()].concat()).len(), 5);
        drop(second);
        assert_eq!(ids(), here);
    });
}

#[test]
fn a_created_stream_answers_without_its_context() {
    isolated(|| unsafe {
        let gpu = Gpu::open();
        let describe = || {
            let stream = gpu.stream.cu_stream();
            let (context, flags) =
                (output(|out| cuStreamGetCtx(stream, out)), output(|out| cuStreamGetFlags(stream, out)));
            (context as usize, flags, id_of(stream), output(|status| cuStreamIsCapturing(stream, status)) as u32)
        };
        let expected = (gpu.context.cu_ctx() as usize, NON_BLOCKING, id_of(gpu.stream.cu_stream()), 0);
        let second = CudaContext::new_non_primary(0, 0).unwrap();
        assert_eq!([elsewhere(None, describe), elsewhere(Some(&second), describe)], [expected; 2]);
        let implicit = elsewhere(None, || [NULL, PER_THREAD].map(|stream| cuStreamGetId(stream, &mut 0)));
        assert_eq!(implicit, [CUresult::CUDA_ERROR_INVALID_CONTEXT; 2]);
    });
}

#[test]
fn contexts_stack() {
    isolated(|| unsafe {
        let gpu = Gpu::open();
        let second = CudaContext::new_non_primary(0, 0).unwrap();
        let (primary, other) = (gpu.context.cu_ctx(), second.cu_ctx());
        assert_eq!([cuCtxPushCurrent_v2(other), cuCtxSetCurrent(primary)], [OK; 2]);
        assert_eq!(output(|popped| cuCtxPopCurrent_v2(popped)), primary);
        assert_eq!(current_context(), other);
        assert_eq!((cuCtxSetCurrent(null_mut()), current_context()), (OK, primary));
        assert_eq!([(); 2].map(|()| cuCtxPopCurrent_v2(&mut null_mut())), [OK, CUresult::CUDA_ERROR_INVALID_CONTEXT]);
    });
}

#[test]
fn what_a_sync_covers() {
    isolated(|| unsafe {
        let gpu = Gpu::open();
        let second = CudaContext::new_non_primary(0, 0).unwrap();
        output(|popped| cuCtxPopCurrent_v2(popped));
        let (holder, blocking, event) = (Holder::new(&gpu), new_stream(BLOCKING), new_event());
        let sync = |stream| cuStreamSynchronize(stream) as u32;
        let launch_and_sync = |stream| gpu.store_unchecked(1, gpu.good_address, stream) as u32 + sync(stream);

        holder.assert_waits(false, blocking, || elsewhere(Some(&second), || cuCtxSynchronize() as u32));
        holder.assert_waits(false, blocking, || elsewhere(Some(&second), || sync(NULL)));
        holder.assert_waits(false, blocking, || sync(PER_THREAD));
        holder.assert_waits(true, blocking, || cuEventRecord(event, NULL) as u32 + cuEventSynchronize(event) as u32);
        holder.assert_waits(false, gpu.stream.cu_stream(), || sync(NULL));

        holder.assert_waits(true, PER_THREAD, || sync(PER_THREAD));
        holder.assert_waits(false, PER_THREAD, || elsewhere(Some(&gpu.context), || sync(PER_THREAD)));
        holder.assert_waits(true, PER_THREAD, || elsewhere(Some(&gpu.context), || sync(NULL)));

        for stream in [blocking, PER_THREAD] {
            holder.assert_waits(false, NULL, || sync(stream));
            holder.assert_waits(true, NULL, || launch_and_sync(stream));
        }
    });
}

#[test]
fn which_of_the_drivers_copies_wait() {
    isolated(|| unsafe {
        let gpu = Gpu::open();
        let (holder, busy) = (Holder::new(&gpu), new_stream(BLOCKING));
        let [pageable, pinned, device, managed] = memory_of_each_kind();
        for (to, bytes, waits, async_waits) in
            [(pageable, 4, true, true), (pinned, 4, true, false), (managed, 4, true, true), (pageable, 0, false, false)]
        {
            holder.assert_waits(waits, busy, || cuMemcpyDtoH_v2(to as _, device, bytes) as u32);
            holder.assert_waits(async_waits, busy, || cuMemcpyDtoHAsync_v2(to as _, device, bytes, NULL) as u32);
        }
        for from in [pageable, pinned] {
            holder.assert_waits(true, busy, || cuMemcpyHtoD_v2(device, from as _, 4) as u32);
            holder.assert_waits(false, busy, || cuMemcpyHtoDAsync_v2(device, from as _, 4, NULL) as u32);
        }
        for (to, waits) in [(device, false), (pinned, true)] {
            holder.assert_waits(waits, busy, || cuMemcpyDtoD_v2(to, device + 64, 4) as u32);
            holder.assert_waits(waits, busy, || cuMemsetD8_v2(to, 0, 4) as u32);
        }
    });
}

#[test]
fn which_of_the_runtimes_copies_wait() {
    isolated(|| unsafe {
        let gpu = Gpu::open();
        let (holder, mut busy, mut event) = (Holder::new(&gpu), null_mut(), null_mut());
        assert_eq!([rt::cudaStreamCreate(&mut busy) as u32, rt::cudaEventCreate(&mut event) as u32], [0; 2]);
        let kinds @ [pageable, pinned, device, _] = memory_of_each_kind();
        for (to, from) in kinds.into_iter().flat_map(|to| kinds.map(|from| (to, from))) {
            let (target, source, kind) = (to as _, (from + 64) as _, rt::cudaMemcpyKind::cudaMemcpyDefault);
            let waits = (to, from) != (device, device);
            holder.assert_waits(waits, busy.cast(), || rt::cudaMemcpy(target, source, 4, kind) as u32);
            let waits = to == pageable || (to == pinned && [pageable, pinned].contains(&from));
            holder.assert_waits(waits, busy.cast(), || rt::cudaMemcpyAsync(target, source, 4, kind, busy) as u32);
        }
        holder.assert_waits(false, busy.cast(), || rt::cudaMemset(device as _, 0, 4) as u32);
        holder.assert_waits(true, busy.cast(), || rt::cudaStreamSynchronize(busy) as u32);
        let record_and_sync = || rt::cudaEventRecord(event, busy) as u32 + rt::cudaEventSynchronize(event) as u32;
        holder.assert_waits(true, busy.cast(), record_and_sync);
        assert_eq!(rt::cudaStreamDestroy(busy) as u32, 0);
    });
}

#[test]
fn a_copy_that_does_not_wait_has_already_read_its_pageable_source() {
    isolated(|| unsafe {
        let gpu = Gpu::open();
        let (flag, stream, mut word) = (Flag::new(), gpu.stream.cu_stream(), 7u32);
        flag.hold(&gpu.stream);
        assert_eq!(cuMemcpyHtoDAsync_v2(gpu.good_address, (&raw const word).cast(), 4, stream), OK);
        (&raw mut word).write_volatile(8);
        flag.raise();
        assert_eq!(output::<u32>(|out| cuMemcpyDtoHAsync_v2(out.cast(), gpu.good_address, 4, stream)), 7);
    });
}

#[test]
fn what_kind_of_memory_an_address_is() {
    isolated(|| unsafe {
        use CUpointer_attribute::*;
        let _gpu = Gpu::open();
        let answers = memory_of_each_kind().map(|address| {
            let (mut kind, mut is_managed, mut id) = (9u32, 9u32, 9u64);
            let mut asked =
                [CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_BUFFER_ID];
            let mut values = [(&raw mut kind).cast(), (&raw mut is_managed).cast(), (&raw mut id).cast()];
            assert_eq!(cuPointerGetAttributes(3, asked.as_mut_ptr(), values.as_mut_ptr(), address), OK);
            (kind, is_managed, id != 0)
        });
        assert_eq!(answers, [(0, 0, false), (1, 0, true), (2, 0, true), (2, 1, true)]);
    });
}

#[test]
fn what_an_event_answers() {
    isolated(|| unsafe {
        let gpu = Gpu::open();
        let (flag, stream, start, end) = (Flag::new(), gpu.stream.cu_stream(), new_event(), new_event());
        let answers = || [cuEventQuery(end), cuEventElapsedTime_v2(&mut 0.0, start, end)];
        assert_eq!((cuEventSynchronize(end), answers()), (OK, [OK, CUresult::CUDA_ERROR_INVALID_HANDLE]));
        assert_eq!(cuEventRecord(start, stream), OK);
        flag.hold(&gpu.stream);
        assert_eq!((cuEventRecord(end, stream), answers()), (OK, [NOT_READY; 2]));
        flag.raise();
        assert_eq!((cuEventSynchronize(end), answers()), (OK, [OK; 2]));
    });
}

#[test]
fn a_fault_reaches_finished_events_idle_streams_and_the_cards_other_contexts() {
    isolated(|| unsafe {
        let gpu = Gpu::open();
        let second = CudaContext::new_non_primary(0, 0).unwrap();
        output(|popped| cuCtxPopCurrent_v2(popped));
        let (before, idle) = (new_event(), new_stream(NON_BLOCKING));
        assert_eq!([cuEventRecord(before, gpu.stream.cu_stream()), cuEventSynchronize(before)], [OK; 2]);
        lose_context(&gpu);
        let (of_event, of_stream) = ([cuEventQuery, cuEventSynchronize], [cuStreamQuery, cuStreamSynchronize]);
        assert_eq!([of_event.map(|call| call(before)), of_stream.map(|call| call(idle))], [[FAULT; 2]; 2]);
        assert_eq!(elsewhere(Some(&second), || cuCtxSynchronize()), FAULT);
        assert_eq!(rt::cudaMemcpy(null_mut(), null_mut(), 0, rt::cudaMemcpyKind::cudaMemcpyDeviceToHost) as u32, 0);
    });
}

#[test]
fn a_blocking_launch_returns_its_own_fault() {
    Isolated::default().env("CUDA_LAUNCH_BLOCKING", "1").run(|| {
        let gpu = Gpu::open();
        let (holder, stream) = (Holder::new(&gpu), gpu.stream.cu_stream());
        assert!(holder.is_raised_after(Duration::from_millis(30), || holder.launch(stream)));
        assert_eq!(gpu.store_unchecked(1, BAD_ADDRESS, stream), FAULT);
    });
}

#[test]
fn which_questions_break_the_capture_of_a_blocking_stream() {
    isolated(|| unsafe {
        let gpu = Gpu::open();
        let (captured, event) = (new_stream(BLOCKING), new_event());
        // The call's status, and whether the capture survives it.
        let during_capture = |call: &dyn Fn() -> CUresult| {
            assert_eq!(cuStreamBeginCapture_v2(captured, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL), OK);
            (call() as u32, cuStreamEndCapture(captured, &mut null_mut()) == OK)
        };
        let ask_about = |stream| {
            [
                during_capture(&|| cuStreamIsCapturing(stream, &mut std::mem::zeroed())),
                during_capture(&|| cuStreamGetCtx(stream, &mut null_mut())),
                during_capture(&|| cuStreamGetId(stream, &mut 0)),
                during_capture(&|| cuStreamGetFlags(stream, &mut 0)),
            ]
        };
        for stream in [gpu.stream.cu_stream(), new_stream(BLOCKING), PER_THREAD] {
            assert_eq!(ask_about(stream), [(0, true); 4]);
        }
        assert_eq!(ask_about(captured), [(0, true), (0, true), (900, false), (900, false)]);
        assert_eq!(ask_about(NULL), [(906, true), (906, false), (906, false), (906, false)]);
        assert_eq!(cuEventRecord(event, gpu.stream.cu_stream()), OK);
        assert_eq!(during_capture(&|| cuEventQuery(event)), (900, false));
        let query_captured_event = || {
            assert_eq!(cuEventRecord(event, captured), OK);
            cuEventQuery(event)
        };
        assert_eq!(during_capture(&query_captured_event), (907, false));
    });
}

#[test]
fn a_graph_runs_only_when_it_is_launched() {
    isolated(|| unsafe {
        let gpu = Gpu::open();
        let stream = gpu.stream.cu_stream();
        let stored = || output::<u32>(|out| cuMemcpyDtoHAsync_v2(out.cast(), gpu.good_address, 4, stream));
        gpu.stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
        assert_eq!(gpu.store_unchecked(1, gpu.good_address, stream), OK);
        let graph = gpu
            .stream
            .end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)
            .unwrap()
            .unwrap();
        assert_eq!(stored(), 0);
        graph.launch().unwrap();
        drop(graph);
        assert_eq!((stored(), gpu.context.check_err()), (1, Ok(())));
    });
}
