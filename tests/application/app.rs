// An application outside the checkout. scripts/check-package builds it in many ways.
use checks::cudarc::driver::{CudaContext, sys};
use checks::{ErrorKind, gpu_checked, gpu_try, mem};

#[gpu_checked(crate = checks)]
fn allocate(bytes: usize) -> checks::Result<u64> {
    let mut pointer = 0;
    unsafe { sys::cuMemAlloc_v2(&mut pointer, bytes) };
    Ok(pointer)
}

#[cfg(feature = "cublas-without-gpuchecks")]
#[gpu_checked(crate = checks)]
pub unsafe fn unreadable() {
    unsafe { cudarc::cublas::sys::cublasCreate_v2(&mut std::ptr::null_mut()) };
}

fn main() -> checks::Result<()> {
    let stream = gpu_try!(CudaContext::new(0)).default_stream();
    assert_eq!(mem::to_host(&stream, &mem::to_device(&stream, &[1u8, 2])?)?, [1, 2]);
    allocate(64)?;
    let error = allocate(1 << 46).unwrap_err();
    assert_eq!((error.kind(), error.location().line(), error.device()), (ErrorKind::OutOfMemory, 8, Some(0)));
    println!("{error}");
    Ok(())
}
