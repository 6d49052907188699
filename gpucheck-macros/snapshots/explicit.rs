fn each_macro() -> Result<()> {
    let () = gpu_try!(unsafe { cuInit(0) });
    let result = gpu_check!(stream.synchronize(), "layer {i}");
    let context = gpu_expect!(CudaContext::new(0));
    gpu_launch!(unsafe { stencil(n) }, stream = s)?;
    Ok(())
}
