//! Working code stays as it was. `tests/generated_bodies.rs` tests the same at random.

#![allow(non_snake_case)]

use crate::common::*;
use std::cell::RefCell;

/// Has many of cudarc's names, with other types.
struct Impostor;

impl Impostor {
    fn alloc_zeros<T: Default>(&self, _: usize) -> T {
        T::default()
    }
    fn launch(&mut self, _: u8) -> Option<u8> {
        None
    }
    fn get_attribute<T: std::str::FromStr>(&self, text: &str) -> Result<T, T::Err> {
        text.parse()
    }
    fn synchronize(self) -> Result<(), std::fmt::Error> {
        Err(std::fmt::Error)
    }
    fn wait<T>(&self, value: T) -> T {
        value
    }
}

#[test]
fn a_call_with_the_same_name_and_another_type_is_untouched() {
    #[gpu_checked]
    fn run() -> anyhow::Result<u32> {
        let mut impostor = Impostor;
        let zero = impostor.alloc_zeros(1);
        impostor.launch(1);
        let parsed = impostor.get_attribute("2")?;
        let function: fn(u32) -> u32 = impostor.wait(|x| x.pow(2));
        let sum = [zero, parsed, "3".parse()?, 4u64.try_into()?].map(function).iter().sum();
        assert!(impostor.synchronize().is_err());
        Ok(sum)
    }
    on_stand_in("", || {
        let _gpu = Gpu::open();
        assert_eq!(support::driver::calls(|| assert_eq!(run().unwrap(), 29)), [""; 0]);
        assert!(last_error().is_none());
    });
}

#[test]
fn another_error_is_converted_where_it_was() {
    struct Located(u32);
    impl From<std::fmt::Error> for Located {
        #[track_caller]
        fn from(_: std::fmt::Error) -> Self {
            Self(std::panic::Location::caller().line())
        }
    }
    impl From<Error> for Located {
        fn from(_: Error) -> Self {
            Self(0)
        }
    }
    #[gpu_checked]
    fn run() -> Result<(), Located> {
        Impostor.synchronize()?; // @converted
        Ok(())
    }
    struct Plain(u32);
    impl From<std::fmt::Error> for Plain {
        #[track_caller]
        fn from(error: std::fmt::Error) -> Self {
            Self(Located::from(error).0)
        }
    }
    #[gpu_checked]
    fn refuses_reports() -> Result<(), Plain> {
        Impostor.synchronize()?; // @plain
        Ok(())
    }
    let lines = ["converted", "plain"].map(|label| line_of(include_str!("unchanged.rs"), label) as u32);
    assert_eq!([run().unwrap_err().0, refuses_reports().unwrap_err().0], lines);
}

#[test]
fn inference_in_unsafe_code_holds() {
    unsafe fn make<T: Default>(_: &T) -> T {
        T::default()
    }
    #[gpu_checked]
    unsafe fn run(leave: bool) -> Result<u8> {
        let mut later = Default::default();
        unsafe {
            make(&later);
            std::ptr::read(&later);
            if leave {
                std::process::exit(0);
            }
        }
        u8::clone_from(&mut later, &5);
        Ok(later)
    }
    assert_eq!(unsafe { run(false) }.unwrap(), 5);
}

#[test]
fn temporaries_and_evaluation_keep_their_order() {
    struct Noisy<'a>(&'a RefCell<Vec<String>>, u8);
    impl Drop for Noisy<'_> {
        fn drop(&mut self) {
            self.0.borrow_mut().push(format!("drop {}", self.1));
        }
    }
    fn cuUses(first: &Noisy<'_>, _: &Noisy<'_>) -> CUresult {
        first.0.borrow_mut().push("call".into());
        OK
    }
    macro_rules! run {
        ($(#[$attribute:meta])?) => {{
            $(#[$attribute])?
            fn run(log: &RefCell<Vec<String>>) -> Result<()> {
                let make = |id| (log.borrow_mut().push(format!("make {id}")), Noisy(log, id)).1;
                cuUses(&make(1), &make(2));
                let _kept = (cuUses(&make(3), &make(4)).result()?, make(5));
                if let OK = cuUses(&make(6), &make(7)) {
                    make(8);
                }
                Ok(())
            }
            let log = RefCell::default();
            run(&log).unwrap();
            log.into_inner()
        }};
    }
    assert_eq!(run!(#[gpu_checked]), run!());
}

#[test]
fn arithmetic_inside_macro_rules_holds() {
    macro_rules! define {
        ($e:expr) => {
            #[gpu_checked]
            fn doubled() -> [usize; 3] {
                unsafe { cuGives(OK) };
                [$e * 2, [0u8; $e * 2].len(), vec![(unsafe { cuGives(OK) }, $e * 2)][0].1]
            }
        };
    }
    define!(1 + 1);
    assert_eq!(doubled(), [4; 3]);
}

#[test]
fn const_contexts_are_left_alone() {
    const fn cuCount() -> u32 {
        2
    }
    #[gpu_checked]
    fn run() -> usize {
        const ITEM: u32 = cuCount();
        let array: [u8; cuCount() as usize] = [0; cuCount() as usize];
        array.len() + (ITEM + const { cuCount() }) as usize
    }
    assert_eq!(run(), 6);
}

#[test]
fn an_assertion_still_quotes_the_users_condition() {
    #[gpu_checked]
    fn run() {
        assert!(unsafe { cuGives(INVALID) } == OK);
    }
    assert_eq!(panic_message(run), "assertion failed: unsafe { cuGives(INVALID) } == OK");
}

#[test]
fn a_users_own_macro_of_the_same_name_still_works() {
    macro_rules! gpu_check {
        ($call:expr) => {
            $call as u32
        };
    }
    #[gpu_checked(no_sync)]
    fn run() -> u32 {
        gpu_check!(unsafe { cuGives(INVALID) })
    }
    assert_eq!(run(), 1);
}

#[test]
#[allow(non_upper_case_globals)]
fn the_users_names_and_inference_are_left_to_the_user() {
    const value: u64 = 1;
    const error: u64 = 2;
    fn built() -> u64 {
        3
    }
    fn device_count<T: Default>() -> T {
        T::default()
    }
    fn launch(start: u64, measure: impl Fn(&str) -> usize) -> u64 {
        start + measure("four") as u64
    }
    trait Send2 {
        fn send(&self, _: u8, _: u8) -> u64 {
            5
        }
    }
    impl Send2 for [u8] {}
    #[gpu_checked]
    fn run(range: std::ops::Range<usize>) -> Result<u64> {
        unsafe { cuGives(OK) };
        let (zero, bytes): (u64, _) = (device_count(), [0; 2]);
        Ok(value + error + built() + launch(zero, |text| text.len()) + bytes[range].send(1, 2))
    }
    assert_eq!(run(0..1).unwrap(), 15);
}
