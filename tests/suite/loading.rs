//! gpucheck talks to the driver that the program talks to.

use crate::common::*;
use std::path::PathBuf;

fn loaded_drivers() -> Vec<String> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let mut paths: Vec<_> =
        maps.split_whitespace().filter(|word| word.contains("/libcuda.so")).map(String::from).collect();
    paths.dedup();
    paths
}

/// Has the stand-in under both of the driver's names, as two libraries that do not answer to each other's.
fn folder_with_two_drivers() -> PathBuf {
    let original = support::driver::built_file("libstand_in_driver.so");
    let folder = original.with_file_name("two-drivers");
    if !folder.exists() {
        let mut bytes = std::fs::read(original).unwrap();
        let soname = bytes.windows(11).position(|window| window == b"libcuda.so\0").unwrap();
        bytes[soname] = b'_';
        std::fs::create_dir(&folder).unwrap();
        ["libcuda.so", "libcuda.so.1"].iter().for_each(|name| std::fs::write(folder.join(name), &bytes).unwrap());
    }
    folder
}

#[test]
fn it_opens_no_second_driver() {
    for name in ["libcuda.so.1", "libcuda.so"] {
        Isolated::default().without_driver().env("LD_LIBRARY_PATH", folder_with_two_drivers()).env("NAME", name).run(
            || {
                let name = std::env::var("NAME").unwrap();
                let _programs = unsafe { libloading::Library::new(&name) }.unwrap();
                gpucheck::probe().unwrap();
                assert!(matches!(&loaded_drivers()[..], [only] if only.ends_with(&name)), "{:?}", loaded_drivers());
            },
        );
    }
}

#[test]
#[ignore = "needs a real driver, and the toolkit's stub"]
fn the_stub_does_not_take_the_place_of_a_driver_that_is_not_open_yet() {
    let others = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
    Isolated::default().without_driver().env("LD_LIBRARY_PATH", format!("/usr/local/cuda/lib64/stubs:{others}")).run(
        || {
            assert_eq!(gpucheck::probe().unwrap_err().kind(), ErrorKind::NoDevice);
            assert!(matches!(&loaded_drivers()[..], [only] if !only.contains("stubs")), "{:?}", loaded_drivers());
        },
    );
}
