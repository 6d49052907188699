//! Chooses between the real driver and the stand-in.

use libloading::Library;
use std::ffi::c_void;
use std::path::PathBuf;
use std::sync::OnceLock;

/// `real` or `stand-in`.
pub const VARIABLE: &str = "GPUCHECK_DRIVER";

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Driver {
    Real,
    StandIn,
}

static STAND_IN: OnceLock<Library> = OnceLock::new();

/// What the environment asks for, if anything.
pub fn requested() -> Option<Driver> {
    match std::env::var(VARIABLE).ok()?.as_str() {
        "real" => Some(Driver::Real),
        "stand-in" => Some(Driver::StandIn),
        other => panic!("{VARIABLE} must be `real` or `stand-in`, not {other:?}"),
    }
}

/// Must come before any CUDA call.
pub fn load(driver: Driver) {
    match driver {
        Driver::Real => {
            drop(gpucheck::probe().unwrap_or_else(|error| panic!("{VARIABLE}=real, but there is no GPU: {error}")))
        }
        Driver::StandIn => {
            STAND_IN.get_or_init(|| open("libstand_in_driver.so"));
            std::mem::forget(open("libstand_in_runtime.so"));
            std::mem::forget(open("libstand_in_nvml.so"));
        }
    }
}

/// Loads the GPU's driver where there is one and the stand-in elsewhere, and prints which.
pub fn load_for_example() -> Driver {
    const PROBE: &str = "GPUCHECK_ONLY_PROBE";
    if std::env::var_os(PROBE).is_some() {
        std::process::exit(i32::from(gpucheck::probe().is_err()));
    }
    // In a process of its own: a driver without a device cannot be swapped once it is loaded.
    let has_gpu =
        || std::process::Command::new(std::env::current_exe().unwrap()).env(PROBE, "1").status().unwrap().success();
    let driver = requested().unwrap_or_else(|| if has_gpu() { Driver::Real } else { Driver::StandIn });
    load(driver);
    let kind = if driver == Driver::Real { "a real GPU" } else { "the stand-in driver, not a GPU" };
    println!("Running on {kind}: {}", gpucheck::probe().unwrap().devices()[0].name());
    driver
}

pub fn is_stand_in() -> bool {
    STAND_IN.get().is_some()
}

/// Has another process take all but this much of the stand-in's first device.
pub fn crowd_stand_in(left: usize) {
    unsafe { STAND_IN.get().expect("the stand-in").get::<extern "C" fn(usize)>("stand_in_crowd") }.unwrap()(left);
}

/// How many allocations, events and created streams the stand-in has.
pub fn objects_in_stand_in() -> [usize; 3] {
    let (library, mut counts) = (STAND_IN.get().expect("the stand-in"), [0; 3]);
    unsafe { library.get::<extern "C" fn(&mut [usize; 3])>("stand_in_objects") }.unwrap()(&mut counts);
    counts
}

/// A file beside this program, as cargo or `scripts/bundle` lays them out.
pub fn built_file(name: &str) -> PathBuf {
    let folder = std::env::current_exe().unwrap().with_file_name("");
    let places = [".", "..", "../deps", "../examples"].map(|place| folder.join(place).join(name));
    places
        .into_iter()
        .find(|path| path.is_file())
        .unwrap_or_else(|| panic!("{name} is not built near {}", folder.display()))
}

pub(crate) fn open(name: &str) -> Library {
    unsafe { Library::new(built_file(name)) }.unwrap()
}

/// The stand-in's record of the calls that this thread makes in `work`, each with the bytes it asks for.
pub fn calls_with_sizes(work: impl FnOnce()) -> Vec<(String, usize)> {
    type Each = unsafe extern "C" fn(*mut c_void, *const u8, usize, usize);
    unsafe extern "C" fn push(calls: *mut c_void, name: *const u8, length: usize, bytes: usize) {
        let (calls, name) =
            unsafe { (&mut *calls.cast::<Vec<(String, usize)>>(), std::slice::from_raw_parts(name, length)) };
        calls.push((String::from_utf8_lossy(name).into_owned(), bytes));
    }
    let (library, mut calls) = (STAND_IN.get().expect("only the stand-in keeps a record"), Vec::new());
    unsafe { library.get::<extern "C" fn()>("stand_in_start_record") }.unwrap()();
    work();
    unsafe { library.get::<extern "C" fn(Each, *mut c_void)>("stand_in_end_record") }.unwrap()(
        push,
        (&raw mut calls).cast(),
    );
    calls
}

pub fn calls(work: impl FnOnce()) -> Vec<String> {
    calls_with_sizes(work).into_iter().map(|(name, _)| name).collect()
}
