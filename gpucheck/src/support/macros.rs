//! The explicit checks. They are `macro_rules!` shells so that `$crate` survives a renamed dependency.

/// Gives a GPU call's success value, or returns `Err(From::from(error))`.
///
/// ```no_run
/// # use gpucheck::cudarc::driver::{CudaContext, sys::*};
/// # use gpucheck::gpu_try;
/// # fn main() -> gpucheck::Result<()> {
/// let context = gpu_try!(CudaContext::new(0));
/// let mut p = 0;
/// for layer in 0..4 {
///     gpu_try!(unsafe { cuMemAlloc_v2(&mut p, 1 << 20) }, "layer {layer}");
/// }
/// # Ok(()) }
/// ```
///
/// The call may give a [`Status`](crate::Status), one of cudarc's `Result`s, or a
/// [`gpucheck::Result`](crate::Result), whose error keeps its first location. `NOT_READY` is an
/// error here, so that nobody reads unfinished data.
///
/// Two things may follow the call, in either order: a message, formatted only on failure, and
/// `stream = s` for a launch that does not show its stream. That is a cudarc stream, or a raw handle.
///
/// Write `unsafe` inside the macro, unless the function has the attribute. Only then does gpucheck
/// look at raw handles and pointers, to know a stream, list a buffer or find a cause.
#[macro_export]
macro_rules! gpu_try {
    ($($input:tt)*) => {
        match $crate::__private::explicit!($crate, gpu_try, $($input)*) {
            $crate::__private::Ok(__value) => __value,
            $crate::__private::Err(__error) => return $crate::__private::returned(__error),
        }
    };
}

/// Gives a GPU call's outcome as a [`gpucheck::Result`](crate::Result), to handle in place.
///
/// ```
/// # use gpucheck::cudarc::driver::sys::CUresult;
/// # #[allow(non_snake_case)]
/// # unsafe fn cuStreamQuery(_: ()) -> CUresult { CUresult::CUDA_ERROR_NOT_READY }
/// # let stream = ();
/// let finished = match gpucheck::gpu_check!(unsafe { cuStreamQuery(stream) }) {
///     Ok(()) => true,
///     Err(error) if error.is_not_ready() => false,
///     Err(error) => return Err(error),
/// };
/// # assert!(!finished);
/// # Ok(())
/// ```
///
/// This macro takes what [`gpu_try!`] takes.
#[macro_export]
macro_rules! gpu_check {
    ($($input:tt)*) => { $crate::__private::explicit!($crate, gpu_check, $($input)*) };
}

/// Gives a GPU call's success value, or goes to the [fatal handler](crate::set_fatal_handler).
///
/// ```no_run
/// # use gpucheck::cudarc::driver::sys::*;
/// gpucheck::gpu_expect!(unsafe { cuInit(0) });
/// ```
///
/// This macro takes what [`gpu_try!`] takes. While the thread is unwinding, a call whose success value is
/// `()` is reported and the program goes on, since a second panic would abort it. The same
/// holds for a known fault in a release, or in anything that an annotated `Drop` calls.
#[macro_export]
macro_rules! gpu_expect {
    ($($input:tt)*) => {
        match $crate::__private::explicit!($crate, gpu_expect, $($input)*) {
            $crate::__private::Ok(__value) => __value,
            $crate::__private::Err(__error) => $crate::__private::give_up(__error),
        }
    };
}

/// Checks a foreign function that launches kernels, and gives a `Result<(), Error>`.
///
/// ```no_run
/// # use gpucheck::cudarc::driver::sys::CUstream;
/// # unsafe fn launch_stencil(_: u32, _: CUstream) {}
/// # fn step(stream: CUstream) -> gpucheck::Result<()> {
/// gpucheck::gpu_launch!(unsafe { launch_stencil(256, stream) }, stream = stream)?;
/// # Ok(()) }
/// ```
///
/// The function may return `()`, a runtime code as an `i32` or `u32`, or a status. Failures inside
/// it are heard through the driver's error log (CUDA 12.9 and later), so it may have its own static
/// runtime. Older drivers give only the shared runtime's last error. A message and `stream = s` may
/// follow, as with [`gpu_try!`].
#[macro_export]
macro_rules! gpu_launch {
    ($($input:tt)*) => { $crate::__private::explicit!($crate, gpu_launch, $($input)*) };
}

/// Launches a kernel as C++ writes it, and gives a `Result<(), Error>`.
///
/// ```no_run
/// # use gpucheck::cudarc::driver::{CudaFunction, CudaStream};
/// # fn step(saxpy: &CudaFunction, stream: &CudaStream, x: *const f32, y: *mut f32, n: usize) -> gpucheck::Result<()> {
/// use gpucheck::gpu_kernel;
///
/// unsafe { gpu_kernel!(saxpy<<<n.div_ceil(256), 256>>>(2f32, x, y, n)) }?;
/// unsafe { gpu_kernel!(saxpy<<<(4, 4), (16, 16), 0, stream>>>(2f32, x, y, n)) }?;
/// # Ok(()) }
/// ```
///
/// | Part | What it takes |
/// |---|---|
/// | The kernel, which is borrowed | A `CudaFunction`, `CUfunction`, `CUkernel`, `cudaFunction_t` or `cudaKernel_t`; or the `*const c_void` that `cudaLaunchKernel` takes |
/// | Grid and block | An integer, a tuple of up to three, or a `dim3` |
/// | Shared memory, if given | An integer: bytes |
/// | The stream, if given; it is borrowed | A `CudaStream`, a raw handle, or `0` |
/// | The arguments | `DeviceRepr` values and raw pointers. A reference does not compile |
///
/// The stream's context becomes current. With no stream and no context, that of device 0 does.
///
/// # Errors
///
/// Whatever the driver says. The launch is not made if a size is negative or needs more than 32 bits
/// ([`SizeOverflow`](crate::ErrorKind::SizeOverflow)), or if the arguments differ from the kernel's parameters in
/// number or size ([`KernelArguments`](crate::ErrorKind::KernelArguments)). Nothing is converted, but a
/// wider integer passes while its value fits.
///
/// # Safety
///
/// Raw handles must be live, and the kernel must be sound with these arguments.
#[macro_export]
macro_rules! gpu_kernel {
    ($($input:tt)*) => { $crate::__private::kernel!($crate, $($input)*) };
}

/// Hides an expression from [`macro@crate::gpu_checked`].
///
/// ```no_run
/// # use gpucheck::cudarc::driver::sys::*;
/// #[gpucheck::gpu_checked]
/// fn warm_up() {
///     gpucheck::unchecked!(unsafe { cuInit(0) });
/// }
/// ```
#[macro_export]
macro_rules! unchecked {
    ($call:expr $(,)?) => {
        $call
    };
}

/// Carries the attribute's hints into an explicit check. If the macro around it turns out to be the
/// user's own of the same name, this expands to the bare call.
#[doc(hidden)]
#[macro_export]
macro_rules! __gpucheck_hinted {
    ($text:literal, $no_sync:literal, $is_unsafe:literal, [$($builder:ident)?], [$($bindings:tt)*], $call:expr) => {
        $call
    };
}
