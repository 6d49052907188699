use gpucheck::gpu_checked;

#[gpu_checked(nosync)]
fn unknown() {}

#[gpu_checked(on_error = panic)]
fn unknown_policy() {}

#[gpu_checked(no_sync, no_sync)]
fn twice() {}

#[gpu_checked(crate = "gpucheck")]
fn quoted_path() {}

#[gpu_checked(launchers("ffi::*"))]
fn quoted_pattern() {}

#[gpu_checked(allow = CUDA_ERROR_NOT_READY)]
fn no_list() {}

#[gpu_checked(launchers(first second))]
fn no_comma() {}

// Each item is still there.
fn main() {
    (unknown(), unknown_policy(), twice(), quoted_path(), quoted_pattern(), no_list(), no_comma());
}

#[gpu_checked(prefix(gpu = rocm))]
mod unknown_library {}

#[gpu_checked(prefix(gpu))]
mod no_library {}

#[gpu_checked(statuses = hipError_t)]
mod no_list_of_types {}
