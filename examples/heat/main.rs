//! Heat spreading along a rod with cold ends: heat.cu, line for line, on the runtime API.
//!
//!     cargo run --example heat [points]
//!
//! The attribute stands for every `CudaSafeCall`, and `gpu_kernel!` for each launch with its `CudaCheckError`.

use gpucheck::cudarc::runtime::sys::{cudaMemcpyKind::cudaMemcpyDeviceToHost, *};
use gpucheck::{gpu_checked, gpu_expect, gpu_kernel};
use std::f64::consts::PI;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

const STEPS: u32 = 2000;
const BLOCK: usize = 256;
/// dt / dx², stable up to 0.5.
const R: f64 = 0.4;

/// What nvcc does for the C++ program before `main`.
#[gpu_checked]
fn load_kernels<const N: usize>(names: [&CStr; N]) -> [*const c_void; N] {
    let (ptx, mut library) = (concat!(include_str!("kernels.ptx"), "\0"), null_mut());
    unsafe {
        cudaLibraryLoadData(&mut library, ptx.as_ptr().cast(), null_mut(), null_mut(), 0, null_mut(), null_mut(), 0)
    };
    names.map(|name| {
        let mut kernel = null_mut();
        unsafe { cudaLibraryGetKernel(&mut kernel, library, name.as_ptr()) };
        kernel.cast_const().cast()
    })
}

#[gpu_checked]
fn main() {
    support::driver::load_for_example();
    gpucheck::set_fatal_handler(|error| {
        eprintln!("{error:?}\naborting the job");
        std::process::exit(1) // MPI_Abort(MPI_COMM_WORLD, 1) on a cluster
    });

    let n: usize = std::env::args().nth(1).map_or(257, |points| points.parse().unwrap_or(0));
    if n < 3 {
        eprintln!("usage: heat [points, at least 3]");
        std::process::exit(2);
    }
    unsafe {
        cudaSetDevice(0);
        let [initial_profile, diffuse, cool_ends] = load_kernels([c"initial_profile", c"diffuse", c"cool_ends"]);

        let (mut u, mut next) = (null_mut(), null_mut());
        cudaMalloc(&mut u, n.saturating_mul(size_of::<f64>()));
        cudaMalloc(&mut next, n * size_of::<f64>());

        let grid = n.div_ceil(BLOCK);
        gpu_expect!(gpu_kernel!(initial_profile<<<grid, BLOCK>>>(u, n)));
        for _ in 0..STEPS {
            gpu_expect!(gpu_kernel!(diffuse<<<grid, BLOCK>>>(u, next, n, R)));
            gpu_expect!(gpu_kernel!(cool_ends<<<1, 1>>>(next, n)));
            std::mem::swap(&mut u, &mut next);
        }

        let mut result = vec![0f64; n];
        cudaMemcpy(result.as_mut_ptr().cast(), u, n * size_of::<f64>(), cudaMemcpyDeviceToHost);
        cudaFree(u);
        cudaFree(next);

        let dx = 1.0 / (n - 1) as f64;
        let (decay, mut sum, mut worst) = ((-PI * PI * f64::from(STEPS) * R * dx * dx).exp(), 0.0, 0f64);
        for (i, value) in result.iter().enumerate() {
            sum += value;
            worst = worst.max((value - decay * (PI * i as f64 * dx).sin()).abs());
        }
        println!("centre {:.12}, sum {sum:.12}, largest error {worst:.10}", result[n / 2]);
    }
}
