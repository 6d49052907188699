// The fixed part of the program that generated_bodies.rs writes.
#![allow(warnings)]

use gpucheck::cudarc::driver::{DriverError, sys::CUresult, sys::CUstream};
use std::cell::{Cell, RefCell};

const OK: CUresult = CUresult::CUDA_SUCCESS;

thread_local! {
    static TRACE: RefCell<Vec<String>> = RefCell::default();
    static CALLS: Cell<usize> = Cell::new(0);
    static FAILING_CALL: Cell<usize> = Cell::new(0);
    static FAILED_AT: Cell<u32> = Cell::new(0);
}

fn effect(id: u32) -> usize {
    TRACE.with_borrow_mut(|trace| trace.push(format!("effect {id}")));
    id as usize
}

fn stream(id: u32) -> CUstream {
    effect(id);
    std::ptr::null_mut()
}

struct Temporary(u32);

fn temporary(id: u32) -> Temporary {
    Temporary(effect(id) as u32)
}

impl Drop for Temporary {
    fn drop(&mut self) {
        TRACE.with_borrow_mut(|trace| trace.push(format!("drop {}", self.0)));
    }
}

impl Temporary {
    fn len(&self) -> usize {
        effect(self.0)
    }
    fn wait(&self, number: usize) -> Result<(), DriverError> {
        unsafe { cuCall(self, number) }.result()
    }
    fn record(&self, number: usize) -> Result<(), DriverError> {
        self.wait(number)
    }
    fn launch(&self, number: usize) -> Result<(), DriverError> {
        self.wait(number)
    }
}

unsafe fn cuCall(temporary: &Temporary, number: usize) -> CUresult {
    TRACE.with_borrow_mut(|trace| trace.push(format!("call {} {number}", temporary.0)));
    CALLS.set(CALLS.get() + 1);
    if CALLS.get() != FAILING_CALL.get() {
        return OK;
    }
    FAILED_AT.set(temporary.0);
    CUresult::CUDA_ERROR_INVALID_VALUE
}

use {cuCall as cuMemAlloc_v2, cuCall as cuMemFree_v2};

unsafe fn cuMemsetD8Async(temporary: &Temporary, _: u8, number: usize, _: CUstream) -> CUresult {
    cuCall(temporary, number)
}

unsafe fn launch_own(temporary: &Temporary, number: usize, _: CUstream) -> CUresult {
    cuCall(temporary, number)
}

fn pointer() -> unsafe fn(&Temporary, usize) -> CUresult {
    cuCall
}

/// On a thread of its own, so that `last_error` starts empty. Call 0 never comes.
fn run(body: fn(), failing_call: usize) -> (Vec<String>, usize, u32, Option<gpucheck::Error>) {
    let run = move || {
        FAILING_CALL.set(failing_call);
        let _ = std::panic::catch_unwind(body);
        (TRACE.take(), CALLS.get(), FAILED_AT.get(), gpucheck::last_error())
    };
    std::thread::spawn(run).join().unwrap()
}

fn main() {
    gpucheck::set_reporter(|_| {});
    gpucheck::set_fatal_handler(|_| std::panic::resume_unwind(Box::new(())));
    let mut planted = 0;
    for (index, &[plain, checked]) in PAIRS.iter().enumerate() {
        let (trace, calls, _, error) = run(checked, 0);
        assert_eq!(trace, run(plain, 0).0, "body {index}");
        assert!(error.is_none());
        for call in 1..=calls {
            let (_, _, id, error) = run(checked, call);
            let error = error.unwrap_or_else(|| panic!("body {index} lost the failure at temporary({id})"));
            let owner = if id == 0 { "held.".into() } else { format!("temporary({id})") };
            let is_conversion = error.call().is_empty();
            assert!(is_conversion || error.call().contains(&owner), "body {index} blames {error} for {owner}");
            planted += 1;
        }
    }
    println!("{planted}");
}
