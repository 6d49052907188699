//! Other crates' bindings: `statuses(..)`, `prefix(..)`, HIP's names, and a newtype around a call.

use crate::fixtures::silent;
use gpucheck::{gpu_check, gpu_checked, ErrorKind, Library, Result, Status};
use std::ffi::c_void;
use std::ptr::null_mut;

/// Stands for a crate whose status is an enum.
#[allow(non_camel_case_types, non_snake_case, clippy::enum_variant_names)]
mod hip {
    #[derive(Clone, Copy)]
    #[repr(u32)]
    pub enum hipError_t {
        hipSuccess = 0,
        hipErrorOutOfMemory = 2,
        hipErrorNotReady = 600,
    }

    pub unsafe fn hipMalloc(_: *mut *mut std::ffi::c_void, bytes: usize) -> hipError_t {
        match bytes {
            0 => hipError_t::hipSuccess,
            _ => hipError_t::hipErrorOutOfMemory,
        }
    }

    pub unsafe fn hipStreamQuery(_: *mut std::ffi::c_void) -> hipError_t {
        hipError_t::hipErrorNotReady
    }
}

/// Stands for a crate whose status is an integer.
#[allow(non_snake_case)]
unsafe fn hipMalloc(_: *mut *mut c_void, _: usize) -> u32 {
    2
}

use hip::hipMalloc as gpuMalloc;

#[repr(transparent)]
struct Checked(u32);

impl Status for Checked {
    const LIBRARY: Library = Library::Hip;

    fn code(&self) -> i32 {
        self.0 as i32
    }
}

#[gpu_checked]
unsafe fn with_integers() -> Result<()> {
    hipMalloc(&mut null_mut(), 8);
    Ok(())
}

#[gpu_checked]
unsafe fn with_a_newtype() -> Result<()> {
    Checked(hipMalloc(&mut null_mut(), 8));
    Ok(())
}

#[gpu_checked(statuses(crate::bindings::hip::hipError_t))]
mod with_an_enum {
    use super::*;

    pub unsafe fn drops(bytes: usize) -> Result<()> {
        hip::hipStreamQuery(null_mut());
        hip::hipMalloc(&mut null_mut(), bytes);
        Ok(())
    }

    pub unsafe fn in_a_macro() -> Result<()> {
        gpu_check!(hip::hipMalloc(&mut null_mut(), 8))
    }

    #[gpu_checked(prefix(gpu = hip))]
    pub unsafe fn renamed() -> Result<()> {
        gpuMalloc(&mut null_mut(), 8);
        Ok(())
    }

    #[gpu_checked(prefix(gpu = hip), allow(gpuErrorOutOfMemory))]
    pub unsafe fn allows() -> Result<()> {
        gpuMalloc(&mut null_mut(), 8);
        Ok(())
    }
}

pub fn run() {
    use with_an_enum::{allows, drops, in_a_macro, renamed};
    silent(|| unsafe { drops(0).and(allows()) }).unwrap();
    for outcome in unsafe { [with_integers(), with_a_newtype(), drops(8), in_a_macro(), renamed()] } {
        let error = outcome.unwrap_err();
        assert_eq!((error.library(), error.kind()), (Some(Library::Hip), ErrorKind::OutOfMemory));
        assert_eq!(error.name(), Some("hipErrorOutOfMemory"));
    }
}
