// Expansions must not lean on any name that the user can take away.
#![no_implicit_prelude]
#![allow(non_snake_case, dead_code)]

mod facade {
    pub use ::gpucheck as checks;
}
use facade::checks::cudarc::driver::sys::CUresult;

struct Ok;
struct Err;
struct From;
mod core {}
mod gpucheck {}

fn cuFails(value: u8, error: u8, __exit: u8) -> CUresult {
    ::std::assert_eq!(value + error + __exit, 6);
    CUresult::CUDA_ERROR_INVALID_VALUE
}

#[facade::checks::gpu_checked(crate = facade::checks)]
fn annotated(value: u8, error: u8, __exit: u8) -> facade::checks::Result<()> {
    cuFails(value, error, __exit);
    ::std::unreachable!()
}

fn explicit(error: u8) -> facade::checks::Result<()> {
    facade::checks::gpu_try!(cuFails(1, error, 3), "error {error}");
    ::std::unreachable!()
}

fn main() {
    ::std::assert!(annotated(1, 2, 3).is_err());
    ::std::assert!(::std::format!("{}", explicit(2).unwrap_err()).contains("error 2"));
}
