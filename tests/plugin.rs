//! The driver keeps calling gpucheck's listener after the plugin that registered it is closed.

use gpucheck::cudarc::driver::{CudaContext, sys};
use support::driver::{self, Driver};
use support::scratch::{self, succeed};

const PLUGIN: &str = r#"
#[unsafe(no_mangle)]
pub extern "C" fn start_listening() -> bool {
    gpucheck::gpu_launch!(()).is_ok()
}
"#;

#[test]
#[ignore = "builds a package; scripts/before-release runs it"]
fn a_driver_error_after_the_plugin_is_closed_is_harmless() {
    let manifest = format!("{}\n[lib]\ncrate-type = [\"cdylib\"]", scratch::gpucheck_dependency());
    succeed(scratch::cargo(&scratch::package("plugin", "2024", &manifest, &[("lib.rs", PLUGIN)])).arg("build"));
    driver::load(Driver::StandIn);
    let _context = CudaContext::new(0).unwrap();

    let plugin = unsafe { libloading::Library::new(scratch::target().join("debug/libplugin.so")) }.unwrap();
    let start_listening = *unsafe { plugin.get::<extern "C" fn() -> bool>("start_listening") }.unwrap();
    // On a thread that ends, since the destructors of its thread-locals would keep the plugin loaded.
    assert!(std::thread::spawn(move || start_listening()).join().unwrap());
    plugin.close().unwrap();
    assert_eq!(unsafe { sys::cuMemAlloc_v2(&mut 0, 0) }, sys::CUresult::CUDA_ERROR_INVALID_VALUE);
}
