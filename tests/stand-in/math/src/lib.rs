//! A stand-in for cuBLAS and cuRAND, with one routine each, on top of the stand-in driver. A handle is a box with its stream.
//!
//! A library has only one soname, so this one is found by a link of each name on `LD_LIBRARY_PATH`.

#![allow(non_snake_case, unsafe_op_in_unsafe_fn, clippy::missing_safety_doc)]

use libloading::Library;
use std::ffi::c_char;

macro_rules! entry_points {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> i32 {
            $body;
            0
        }
    )*};
}

/// A routine runs kernels, so a bad address is a later fault, and no refusal as it is for a memset.
unsafe fn try_fill(start: u64, value: f32, len: usize, stream: usize) -> bool {
    type Launch = unsafe extern "C" fn(usize, u32, u32, u32, u32, u32, u32, u32, usize, *const *const u8, usize) -> i32;
    let driver = Library::new("libcuda.so").unwrap();
    let load = driver.get::<unsafe extern "C" fn(&mut usize, *const c_char) -> i32>("cuModuleLoadData").unwrap();
    let find = driver.get::<unsafe extern "C" fn(&mut usize, usize, *const c_char) -> i32>("cuModuleGetFunction");
    let launch = driver.get::<Launch>("cuLaunchKernel").unwrap();
    let mut module = 0;
    let mut kernel = 0;
    let store_at = |kernel: usize, address: u64| {
        let arguments = [(&raw const address).cast(), (&raw const value).cast()];
        launch(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments.as_ptr(), 0) == 0
    };
    load(&mut module, c".version 8.0 .entry store(.param .u64 target, .param .u32 value)".as_ptr()) == 0
        && find.unwrap()(&mut kernel, module, c"store".as_ptr()) == 0
        && (0..len as u64).all(|index| store_at(kernel, start + 4 * index))
}

entry_points! {
    fn cublasCreate_v2(handle: *mut *mut usize) { *handle = Box::into_raw(Box::new(0)) }
    fn cublasDestroy_v2(handle: *mut usize) { drop(Box::from_raw(handle)) }
    fn cublasSetStream_v2(handle: *mut usize, stream: usize) { *handle = stream }
    fn cublasGetStream_v2(handle: *mut usize, stream: *mut usize) { *stream = *handle }
    fn cublasSscal_v2(handle: *mut usize, len: i32, factor: *const f32, x: u64, step: i32) {
        const EXECUTION_FAILED: i32 = 13;
        assert_eq!((*factor, step), (0.0, 1), "the stand-in only clears");
        if !try_fill(x, 0.0, len as usize, *handle) { return EXECUTION_FAILED }
    }

    fn curandCreateGenerator(generator: *mut *mut usize, _kind: u32) { *generator = Box::into_raw(Box::new(0)) }
    fn curandDestroyGenerator(generator: *mut usize) { drop(Box::from_raw(generator)) }
    fn curandSetStream(generator: *mut usize, stream: usize) { *generator = stream }
    fn curandSetPseudoRandomGeneratorSeed(_generator: usize, _seed: u64) {}
    fn curandGenerateUniform(generator: *mut usize, numbers: u64, len: usize) {
        const LAUNCH_FAILURE: i32 = 201;
        if !try_fill(numbers, 0.5, len, *generator) { return LAUNCH_FAILURE }
    }
}
