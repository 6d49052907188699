#[gpu_checked]
fn raw(bytes: usize) -> Result<CUdeviceptr> {
    let mut p = 0;
    unsafe {
        cuMemAlloc_v2(&mut p, bytes);
        cuMemsetD8Async(p, 0, bytes, stream).result()?;
        let status = cuStreamQuery(stream);
        let _ = cuMemFree_v2(old);
    }
    Ok(p)
}

#[gpu_checked]
fn safe(stream: &Arc<CudaStream>) -> anyhow::Result<()> {
    let buffer = stream.alloc_zeros::<f32>(n)?;
    unsafe { stream.launch_builder(&f).arg(&buffer).launch(cfg) }.unwrap();
    Ok(())
}

#[gpu_checked(on_error = report, allow(cudaErrorNotReady), launchers(ffi::*), no_sync, crate = my::gpucheck)]
unsafe fn with_options() {
    ffi::stencil(grid);
    pointer_to_function(1);
}

#[gpu_checked(statuses(hip::hipError_t), prefix(gpu = hip))]
unsafe fn other_bindings() {
    gpuSetDevice(0);
}
