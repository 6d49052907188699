//! A job that ends, with its report, when one rank fails.
//!
//!     mpiexec -n 2 mpi-job [returned | fatal | panic]
//!
//! The argument says how rank 1 fails, while the others wait for it in a collective.

use gpucheck::cudarc::runtime::sys::*;
use gpucheck::{Error, Result, gpu_checked};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use std::io::Write;
use std::time::Duration;

const TOO_MUCH: usize = 1 << 46;

fn abort_job(status: i32) -> ! {
    // `MPI_Abort` can overtake the output that mpiexec has yet to forward.
    std::thread::sleep(Duration::from_secs(1));
    SimpleCommunicator::world().abort(status)
}

fn fail(error: &Error) -> ! {
    // In one piece, so that other ranks' output cannot come between.
    let _ = std::io::stderr().write_all(format!("{error:?}\n").as_bytes());
    abort_job(1)
}

fn main() {
    let universe = mpi::initialize().expect("MPI starts once");
    gpucheck::set_fatal_handler(fail);
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print_panic(panic);
        abort_job(101)
    }));
    if let Err(error) = run(&universe.world()) {
        fail(&error);
    }
}

#[gpu_checked]
fn run(world: &SimpleCommunicator) -> Result<()> {
    let mut cells = std::ptr::null_mut();
    let failure = std::env::args().nth(1).filter(|_| world.rank() == 1);
    let bytes = if failure.as_deref() == Some("returned") { TOO_MUCH } else { 1 << 20 };
    unsafe { cudaMalloc(&mut cells, bytes) };
    match failure.as_deref() {
        Some("fatal") => cannot_return(),
        Some("panic") => gpucheck::mem::raw::malloc(TOO_MUCH).map(drop).unwrap(),
        _ => {}
    }
    world.barrier();
    unsafe { cudaFree(cells) };
    println!("rank {} is done", world.rank());
    Ok(())
}

#[gpu_checked]
fn cannot_return() {
    unsafe { cudaMalloc(&mut std::ptr::null_mut(), TOO_MUCH) };
}
