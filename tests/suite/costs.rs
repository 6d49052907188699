//! What a check costs, in counts. Times are in docs/performance.md.

use crate::allocations;
use crate::common::*;
use support::driver::calls;

macro_rules! plain_and_checked {
    (|$gpu:ident| $body:block) => {{
        fn plain($gpu: &Gpu) -> Result<(), DriverError> $body
        #[gpu_checked]
        fn checked($gpu: &Gpu) -> Result<()> $body
        [|gpu| plain(gpu).unwrap(), |gpu| checked(gpu).unwrap()] as [fn(&Gpu); 2]
    }};
}

/// The driver calls that checking adds and the heap allocations, once the first run is over.
fn added_by_checking(gpu: &Gpu, versions: [fn(&Gpu); 2]) -> (Vec<String>, usize) {
    let [(plain_calls, plain_allocations), (mut added, allocations)] = versions.map(|version| {
        (0..100).for_each(|_| version(gpu));
        (calls(|| version(gpu)), allocations::count(|| (0..100).for_each(|_| version(gpu))))
    });
    for call in plain_calls {
        added.remove(added.iter().position(|made| *made == call).expect("the program's own calls stay"));
    }
    (added, allocations - plain_allocations)
}

#[test]
fn an_ordinary_call_adds_no_driver_call_and_no_allocation() {
    let versions = plain_and_checked!(|gpu| {
        unsafe { sys::cuCtxGetDevice(&mut 0) };
        unsafe { sys::cuDeviceGetCount(&mut 0) }.result()?;
        gpu.context.bind_to_thread()?;
        Ok(())
    });
    on_stand_in("", || assert_eq!(added_by_checking(&Gpu::open(), versions), (Vec::new(), 0)));
}

#[test]
fn an_allocation_only_asks_for_its_id_and_device_and_a_free_asks_nothing() {
    let questions = ["cuPointerGetAttributes"; 2].map(String::from).to_vec();
    let versions = plain_and_checked!(|gpu| {
        let mut p = 0;
        unsafe { sys::cuMemAlloc_v2(&mut p, 64) };
        unsafe { sys::cuMemFree_v2(p) }.result()?;
        drop(unsafe { gpu.stream.alloc::<u8>(8) }?);
        Ok(())
    });
    on_stand_in("", || assert_eq!(added_by_checking(&Gpu::open(), versions), (questions, 0)));
}

#[test]
fn a_sync_only_asks_which_stream_it_was() {
    let questions = ["cuStreamIsCapturing", "cuStreamGetId"].map(String::from).to_vec();
    let versions = plain_and_checked!(|gpu| {
        gpu.stream.synchronize()?;
        gpu.context.synchronize()?;
        Ok(())
    });
    on_stand_in("", || assert_eq!(added_by_checking(&Gpu::open(), versions), (questions, 0)));
}

#[test]
fn a_launch_adds_only_what_its_build_promises() {
    let versions = plain_and_checked!(|gpu| {
        let (nop, stream) = (gpu.nop.cu_function(), gpu.stream.cu_stream());
        unsafe { sys::cuLaunchKernel(nop, 1, 1, 1, 1, 1, 1, 0, stream, null_mut(), null_mut()) };
        unsafe { gpu.stream.launch_builder(&gpu.nop).launch(ONE_THREAD) }?;
        Ok(())
    });
    on_stand_in("", || {
        let (added, allocations) = added_by_checking(&Gpu::open(), versions);
        let count = |word| added.iter().filter(|name| name.contains(word)).count();
        assert_eq!(count("WriteValue"), if BREADCRUMBS { 2 } else { 0 });
        assert_eq!(count("Query") + count("Synchronize"), if SYNC_CHECK { 4 } else { 0 });
        if !SYNC_CHECK && !BREADCRUMBS {
            // Only a raw handle can come back for another kernel.
            let each = "cuStreamIsCapturing cuStreamGetId";
            assert_eq!((added.join(" "), allocations), (format!("{each} cuFuncGetName {each}"), 0));
        }
    });
}

#[test]
fn a_helper_does_not_ask_for_free_memory_on_success() {
    on_stand_in("", || {
        let gpu = Gpu::open();
        assert_lacks(
            calls(|| drop(mem::alloc_zeros::<u8>(&gpu.stream, 8).unwrap())).join(" "),
            &["MemGetInfo", "Pool", "Synchronize"],
        );
    });
}

#[test]
fn polling_makes_no_extra_driver_call() {
    #[gpu_checked]
    fn poll(stream: CUstream) {
        unsafe { sys::cuStreamQuery(stream) };
        assert_eq!(unsafe { sys::cuStreamQuery(stream) }, NOT_READY);
        assert!(gpu_check!(unsafe { sys::cuStreamQuery(stream) }).unwrap_err().is_not_ready());
    }
    on_stand_in("", || {
        let gpu = Gpu::open();
        Flag::new().hold(&gpu.stream);
        // The first call opens the driver.
        poll(gpu.stream.cu_stream());
        assert_eq!(calls(|| poll(gpu.stream.cu_stream())), ["cuStreamQuery"; 3]);
    });
}

#[test]
#[cfg_attr(debug_assertions, ignore = "slow without optimisation; scripts/before-release runs it in release")]
fn a_million_handled_failures_keep_memory_flat() {
    #[gpu_checked]
    fn retry() -> bool {
        unsafe { sys::cuMemAlloc_v2(&mut 0, TOO_MUCH) == OK }
    }
    on_stand_in("", || {
        let _gpu = Gpu::open();
        // Enough to fill the lines that the listener keeps.
        assert!(!(0..1000).any(|_| retry()));
        let growth = allocations::growth(|| assert!(!(0..1_000_000).any(|_| retry())));
        assert!(growth < 1024, "{growth} bytes");
    });
}

#[test]
fn a_function_with_no_gpu_call_keeps_a_small_frame_though_its_names_are_cudarcs() {
    struct Node;
    impl Node {
        fn synchronize(&self) {}
        fn launch(&self, _: usize) {}
    }
    /// Gives the address of the innermost frame.
    #[gpu_checked]
    #[inline(never)]
    fn descend(node: &Node, depth: usize) -> usize {
        node.launch(depth);
        node.synchronize();
        let own = std::hint::black_box(&raw const depth).addr();
        if depth == 0 { own } else { std::hint::black_box(descend(node, depth - 1)) }
    }
    let frame = descend(&Node, 0) - descend(&Node, 1);
    assert!(frame < 650, "{frame} bytes");
}
